"""The contents page and the questions through a learner's days: restarts, renames and retakes."""

import re
import urllib.request

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from asking import released_folder
from browser.conftest import expect
from mslab_course.masters import lesson, lessons

LESSON = "00-first-network.ipynb"
DATA = (
    "import numpy as np\nfrom mslab.dataset import NumpySlicesDataset as Data\n"
    "make_dataset = lambda _, batch_size: Data((np.ones(1000),) * 2).batch(batch_size)"
)
BASE64 = re.compile(r"[A-Za-z0-9+/]{60}")


def shown(lab, selector, text=None):
    panel = current_tab(lab).get_attribute("data-id")
    return lab.page.locator(f"[id='{panel}'] {selector}", has_text=text)


def run_only(lab, text):
    """Click a folded cell and press Shift + Enter, as the first lesson advises."""
    cell = shown(lab, ".jp-CodeCell", text)
    cell.locator(".jp-InputPlaceholder .jp-Placeholder-content").click()
    expect(cell.locator(".cm-content")).to_contain_text("Press Shift + Enter")
    assert not BASE64.search(cell.inner_text())
    lab.page.keyboard.press("Shift+Enter")
    return cell.locator(".mslab-question")


def type_in(question, text):
    question.get_by_label("Your answer").fill(text)
    question.get_by_role("button").click()


def contents(lab):
    lab.page.locator(".lm-TabBar-tab.mslab-contents-tab").click()
    return lab.page.locator(".mslab-contents tr", has_text="Your first network")


def current_tab(lab):
    return lab.page.locator("#jp-main-dock-panel .lm-TabBar-tab.lm-mod-current")


def name_in_dialog(lab, name):
    lab.page.locator(".jp-Dialog input").first.fill(name)
    lab.page.locator(".jp-Dialog .jp-mod-accept").click()
    expect(current_tab(lab)).to_have_text(name.rpartition("/")[2])


def test_questions_outlive_the_kernel_and_a_fresh_copy_loses_nothing(lab):
    page = lab.page
    # The first lesson, cut down to a prediction, an ordering and an exercise.
    notebook = nbformat.reads(lessons()[LESSON].decode(), 4)
    kept = ("question-last-batch", "question-step", "prepare-solution", "prepare-check")
    notebook.cells = [new_code_cell(DATA), *(c for c in notebook.cells if c.id in kept)]
    nbformat.write(notebook, lab.folder / LESSON)
    lab.open(LESSON)

    guess = run_only(lab, "Question 1")
    type_in(guess, "100")
    expect(guess).to_contain_text("Your guess has not been used yet")
    lab.run("all-above")
    expect(shown(lab, ".jp-InputPrompt").first).to_have_text("[2]:")
    guess.get_by_label("Your answer").click(click_count=3)
    page.keyboard.type("300\n")
    expect(guess).to_contain_text("Not quiteThe code gave:100Batches are full")
    expect(guess.get_by_label("Your answer")).to_be_disabled()
    lab.run()
    order = page.locator(".mslab-question", has_text="Compute the loss")
    expect(page.get_by_text("Hint 1 of 2")).to_be_visible()
    steps = ["Take the next batch", "the scores", "the loss", "the gradients", "Move the param"]
    items = order.get_by_role("listitem")
    for step in reversed(steps):
        items.filter(has_text=step).get_by_text("↑").focus()
        for _ in steps:
            page.keyboard.press("Enter")
    order.get_by_role("button", name="Check").click()
    expect(order).to_contain_text("RightEach part needs")
    items.nth(1).drag_to(items.nth(2))
    order.get_by_role("button", name="Check").click()
    expect(order).to_contain_text(re.compile("Not quiteThe loss says how wrong.*still counts"))

    for fold in ("Hint 1 of 2", "Hint 2 of 2", "Show a solution"):
        expect(page.locator("details pre")).to_be_hidden()
        page.get_by_text(fold).click()
    expect(page.locator("details pre")).to_contain_text("images / 255")

    def shows_the_verdicts(where):
        for words in ("Not quite. Batches are full", "Right. Each part needs", "To answer, choose"):
            expect(where.get_by_text(words).first).to_be_visible()
        text = where.locator("body").inner_text()
        assert not BASE64.search(text) and "model not found" not in text and "<p>" not in text

    lab.restart_kernel()
    shows_the_verdicts(page)
    exported = lab.export()
    shows_the_verdicts(exported)
    exported.close()
    mine = nbformat.read(lab.folder / LESSON, 4)
    mine.metadata["from"] = "another computer"  # which makes it untrusted
    nbformat.write(mine, lab.folder / "handed in.ipynb")
    lab.open("handed in.ipynb", kernel=False)
    shows_the_verdicts(page)
    (lab.folder / "handed in.ipynb").unlink()

    lab.open(LESSON)
    shows_the_verdicts(page)
    lab.command("notebook:clear-all-cell-outputs")
    lab.run()
    expect(order).to_contain_text("RightEach part needs")
    expect(page.get_by_label("Your answer")).to_have_value("300")

    mine = lab.save(LESSON)
    row = contents(lab)
    expect(row).to_contain_text("1 of 6Predictions missed: 1")
    row.get_by_text("Fresh copy").click()
    expect(current_tab(lab)).to_have_text("00-first-network (2).ipynb")
    assert (lab.folder / "00-first-network (2).ipynb").read_bytes() == lessons()[LESSON]
    assert nbformat.read(lab.folder / LESSON, 4).cells == mine.cells
    shown(lab, ".jp-CodeCell .cm-content").first.click()
    page.keyboard.type("a mess that is not saved")
    contents(lab).get_by_text("Fresh copy").click()
    expect(current_tab(lab)).to_have_text("00-first-network (3).ipynb")

    page.set_viewport_size({"width": 560, "height": 800})
    tab = page.get_by_role("tab", name="Contents", exact=True)
    expect(tab.locator(".lm-TabBar-tabIcon svg")).to_be_visible()
    assert tab.locator(".lm-TabBar-tabLabel").evaluate("e => e.scrollWidth <= e.clientWidth")

    address = lab.url.split("/lab?")[0] + "/mslab/contents"
    stranger = page.context.browser.new_context()
    assert stranger.request.get(address).status == 403
    token = "?" + lab.url.split("?")[1]
    assert stranger.request.post(address + token, data={"lesson": "../x.ipynb"}).status == 400
    stranger.close()


def test_a_lesson_of_the_first_release_keeps_its_progress_under_any_name(lab):
    lab.hand_out(released_folder)
    (lab.folder / "第一周").mkdir()
    lab.command("filebrowser:refresh")
    page = lab.page

    def goes_on_in(name, count):
        expect(contents(lab)).to_contain_text(f"{count} of 6")
        expect(page.locator(".mslab-next")).to_have_attribute("data-path", name)
        page.get_by_role("link", name="Continue ▸").click()
        expect(current_tab(lab)).to_have_text(name.rpartition("/")[2])
        lab.wait_until_idle()

    goes_on_in(LESSON, 4)
    steps = shown(lab, ".jp-CodeCell", "Question 5")
    expect(steps).to_contain_text(re.compile(r"Your answer: 3750\s*✓ Right.*To answer", re.S))
    guess = run_only(lab, "Question 1")  # on a kernel that has run nothing else
    expect(guess).to_contain_text("RightThe code gave:100")
    choice = run_only(lab, "Question 6")
    expect(choice).to_be_visible()

    # Renamed and moved, while the kernel runs and with answers that are not saved.
    lab.menu("File", "Rename Notebook…")
    name_in_dialog(lab, "入门.ipynb")
    listing = page.locator(".jp-DirListing-item")
    listing.filter(has_text="入门").click(button="right")
    page.locator(".lm-Menu-itemLabel").get_by_text("Cut", exact=True).click()
    listing.filter(has_text="第一周").dblclick()
    expect(listing).to_have_count(0)
    page.locator(".jp-DirListing-content").click(button="right")
    with page.expect_response(lambda r: r.request.method == "PATCH" and "/sessions/" in r.url):
        page.locator(".lm-Menu-itemLabel").get_by_text("Paste", exact=True).click()
    choice.get_by_label("It overfits").check()
    choice.get_by_role("button", name="Check").click()
    expect(choice).to_contain_text("Right")
    assert len(list((lab.folder / "第一周/.mslab-progress/入门").iterdir())) == 6
    goes_on_in("第一周/入门.ipynb", 5)

    listing.click(button="right")
    page.locator(".lm-Menu-itemLabel").get_by_text("Duplicate", exact=True).click()
    listing.filter(has_text="Copy1").dblclick()
    expect(current_tab(lab)).to_contain_text("Copy1")
    lab.wait_until_idle()
    expect(run_only(lab, "Question 6")).to_contain_text("RightThe test digits")

    lab.menu("File", "Save Notebook As…")
    name_in_dialog(lab, "复习.ipynb")
    page.get_by_role("button", name="Discard").click()  # JupyterLab closes the old one
    lab.wait_until_idle()
    order = run_only(lab, "Question 3")
    order.get_by_role("button", name="Check").click()
    expect(order).to_contain_text("Not quite")
    goes_on_in("复习.ipynb", 5)
    assert not (lab.folder / LESSON).exists()

    (lab.folder / "01-tensor.ipynb").rename(lab.folder / "第一周/张量.ipynb")
    contents(lab)
    page.get_by_role("link", name="Final quiz of part one").click()
    expect(current_tab(lab)).to_have_text("21-final-quiz.ipynb")
    page.locator(".jp-MarkdownCell a", has_text="Tensors").click()
    expect(current_tab(lab)).to_have_text("张量.ipynb")


@pytest.mark.slow
def test_switching_the_language_keeps_unsaved_work_and_progress(lab, request):
    page, (address, token) = lab.page, lab.url.split("/lab?")
    back = urllib.request.Request(f"{address}/mslab/contents?{token}", b'{"language": "en"}')
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request.addfinalizer(lambda: opener.open(back).close())  # other tests share this server
    notebook = nbformat.reads(lessons()[LESSON].decode(), 4)
    kept = ("question-shape", "prepare-solution", "prepare-check")
    notebook.cells = [notebook.cells[0], *(c for c in notebook.cells if c.id in kept)]
    notebook.cells.append(new_code_cell("import time; print(6 * 7); time.sleep(600)"))
    nbformat.write(notebook, lab.folder / LESSON)
    lab.open(LESSON)
    lab.run()
    question = page.locator(".mslab-question")
    expect(page.get_by_text("42", exact=True)).to_be_attached()
    page.locator(".lm-TabBar-tab.mslab-contents-tab").click()
    page.get_by_role("button", name="中文").click()
    expect(page.locator(".mslab-contents [role=alert]")).to_contain_text("still running")
    page.locator(".mslab-next").click()
    lab.command("notebook:interrupt-kernel")
    lab.wait_until_idle()
    type_in(question, "（8，6，24，24）")
    expect(question).to_contain_text("Right")
    shown(lab, ".jp-CodeCell .cm-content", "def prepare_images").click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type("  # not saved")
    assert "not saved" not in (lab.folder / LESSON).read_text("utf-8")

    def switch(name, code, menu, count):
        page.locator(".lm-TabBar-tab.mslab-contents-tab").click()
        page.get_by_role("button", name=name, exact=True).click()
        expect(page.locator(".lm-MenuBar-itemLabel").get_by_text(menu, exact=True)).to_be_visible()
        page.locator(".lm-TabBar-tab.mslab-contents-tab").click()
        expect(page.locator(".mslab-contents tr").nth(1)).to_contain_text(count)
        assert not re.search("new edition|新版", page.locator(".mslab-contents").inner_text())
        page.locator(".mslab-next").click()
        expect(current_tab(lab)).to_have_text(LESSON)
        title = nbformat.reads(lesson(LESSON, code).decode(), 4).cells[0].source.split("\n")[0]
        expect(shown(lab, "h1")).to_contain_text(title.removeprefix("# "))
        expect(shown(lab, ".cm-content", "# not saved")).to_be_visible()

    switch("中文", "zh", "运行", "1 / 6")
    expect(page.get_by_role("tab", name="课程目录")).to_be_visible()
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| 空闲")
    shown(lab, ".cm-content", "time.sleep").click()
    lab.run("all-above")  # in the kernel that was started in English
    expect(question).to_contain_text("正确")
    expect(page.get_by_text("提示 1（共 2 条）")).to_be_visible()
    expect(shown(lab, ".jp-OutputArea", "还没开始做")).to_be_visible()
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| 空闲")
    switch("English", "en", "Run", "1 of 6")
