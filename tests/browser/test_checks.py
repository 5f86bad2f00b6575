"""An exercise through a learner's day: solve it, mistype it, rename it, restart, check alone."""

import nbformat

from browser.conftest import expect
from mslab_course import progress

LESSON = "01-tensor.ipynb"
RIGHT = "def centre_rows(x):\n    return x - ops.mean(x, 1, keep_dims=True)"


def test_a_check_judges_only_the_code_that_the_learner_sees(lab):
    page, path = lab.page, lab.folder / LESSON
    lesson = nbformat.read(path, 4)
    kept = ("load-extension", "imports", "centre-solution", "centre-check")
    lesson.cells = [cell for cell in lesson.cells if cell.id in kept]
    nbformat.write(lesson, path)
    lab.open(LESSON)
    cells = page.locator(".jp-Notebook .jp-CodeCell")
    mine, check = cells.nth(2), cells.nth(3)
    reply = check.locator(".jp-OutputArea")

    def run(cell):
        cell.locator(".jp-InputPrompt:visible, .jp-Placeholder-prompt:visible").first.click()
        page.keyboard.press("Control+Enter")

    def answer(code):
        mine.locator(".cm-content").fill(code)
        run(mine)
        if "Error" in code:
            expect(mine.locator(".jp-OutputArea")).to_contain_text("Error")
        lab.wait_until_idle()
        run(check)

    def stored():
        return progress.records(path)["exercise", "centre-rows"]["status"]

    lab.run()
    expect(reply).to_contain_text("Not attempted yet")
    answer(RIGHT)
    expect(reply).to_contain_text("✓ Right")

    answer(RIGHT.replace(":", "  # SyntaxError"))
    expect(reply).to_contain_text("Not checked, because of an error in your cell")
    expect(reply).to_contain_text("SyntaxError: expected ':' (line 1)")
    answer(RIGHT.replace("centre", "center"))
    expect(reply).to_contain_text("no longer makes centre_rows")
    answer("df (x):  # SyntaxError, and nothing in it says whose cell this is")
    expect(reply).to_contain_text("SyntaxError: invalid syntax")
    assert stored() == "right"

    lab.restart_kernel()
    lab.wait_until_idle()
    run(check)
    expect(reply).to_contain_text("Not checked. There is no centre_rows yet")
    answer(RIGHT)  # but not the imports above it
    expect(reply).to_contain_text("Not checked. There is no ops yet")
    assert stored() == "right"

    lab.run("all-above")
    run(check)
    expect(reply).to_contain_text("✓ Right")
