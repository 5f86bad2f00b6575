"""The contents page and the questions, from a new kernel to a fresh copy."""

import nbformat
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from mslab_course.masters import lessons

LESSON = "00-first-network.ipynb"


def test_progress_outlives_the_kernel_and_a_fresh_copy_loses_nothing(lab):
    lab.start()
    page = lab.page
    # The first lesson, cut down to a prediction, an ordering and an exercise.
    notebook = nbformat.reads(lessons()[LESSON].decode(), 4)
    kept = ("question-last-batch", "question-step", "prepare-solution", "prepare-check")
    data = (
        "import numpy as np\nfrom mslab.dataset import NumpySlicesDataset as Data\n"
        "make_dataset = lambda _, batch_size: Data((np.ones(1000),) * 2).batch(batch_size)"
    )
    notebook.cells = [new_code_cell(data), *(c for c in notebook.cells if c.id in kept)]
    nbformat.write(notebook, lab.folder / LESSON)
    page.get_by_role("link", name="Start ▸").click()
    lab.wait_until_idle()
    lab.menu("Run", "Run All Cells")

    guess, order = (page.locator(".mslab-question").nth(n) for n in (0, 1))
    guess.get_by_label("Your answer").click()
    page.keyboard.type("300\n")
    expect(guess).to_contain_text("Not quiteThe code gave:100Batches are full")
    expect(guess.get_by_label("Your answer")).to_be_disabled()
    steps = ["Take the next batch", "the scores", "the loss", "the gradients", "Move the param"]
    items = order.get_by_role("listitem")
    for step in reversed(steps):
        items.filter(has_text=step).get_by_text("↑").focus()
        for _ in steps:
            page.keyboard.press("Enter")
    items.nth(1).drag_to(items.nth(2))
    order.get_by_role("button", name="Check").click()
    expect(order).to_contain_text("Not quiteThe loss says how wrong the scores are")
    items.nth(1).get_by_text("↓").click()
    order.get_by_role("button", name="Check").click()
    expect(order).to_contain_text("RightEach part needs")

    for fold in ("Hint 1 of 2", "Hint 2 of 2", "Show a solution"):
        expect(page.locator("details pre")).to_be_hidden()
        page.get_by_text(fold).click()
    expect(page.locator("details pre")).to_contain_text("images / 255")

    lab.menu("Kernel", "Restart Kernel and Clear Outputs of All Cells…")
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(order).to_have_count(0)
    lab.wait_until_idle()
    lab.menu("Run", "Run All Cells")
    expect(order).to_contain_text("RightEach part needs")
    expect(guess.get_by_label("Your answer")).to_have_value("300")

    mine = lab.save(LESSON)
    page.get_by_role("tab", name="Contents", exact=True).click()
    row = page.locator(".mslab-contents tr", has_text="Your first network")
    expect(row).to_contain_text("2 of 6")
    row.get_by_text("Fresh copy").click()
    expect(page.get_by_role("tab", name="00-first-network (2)")).to_be_visible()
    assert (lab.folder / "00-first-network (2).ipynb").read_bytes() == lessons()[LESSON]
    assert nbformat.read(lab.folder / LESSON, 4).cells == mine.cells

    address = lab.url.split("/lab?")[0] + "/mslab/contents"
    stranger = page.context.browser.new_context()
    assert stranger.request.get(address).status == 403
    token = "?" + lab.url.split("?")[1]
    assert stranger.request.post(address + token, data={"lesson": "../x.ipynb"}).status == 400
    stranger.close()
