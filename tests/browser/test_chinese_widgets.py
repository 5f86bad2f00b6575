"""Every view in Chinese, and typing through an input method, in real JupyterLab."""

import re
from pathlib import Path

import pytest

import english
from browser.conftest import expect
from widgets.insight.samples import LeNet5, free_port, main, train

pytestmark = pytest.mark.slow

NETWORKS = (Path(__file__).parents[1] / "debug" / "networks.py").read_text(encoding="utf-8")
CELLS = [
    # Before each cell, a kernel takes on the page's language, which is English here.
    "import os\ndef speak(_):\n    os.environ['MSLAB_LANGUAGE'] = 'zh'\n"
    "get_ipython().events.register('pre_run_cell', speak)",
    NETWORKS[: NETWORKS.index("class Writer")]
    + "from mslab_course import quiz\nfrom mslab_widgets import *\n"
    "x, y, loss = normal(16, 1, 8, 8), ops.arange(16).int() % 8, nn.CrossEntropyLoss()",
    "quiz.number('sum', '六加六是多少', right={12: '正是'}, wrong={11: '少了'})",
    "step_through(Small(), x, loss=loss, label=y)",
    "show_runs('runs')",
    "show_jobs('code', 'none.py', train_url='out')",
    "net, data = Small(), ms.dataset.NumpySlicesDataset((x.asnumpy(), y.asnumpy())).batch(4)\n"
    "model = ms.Model(net, loss, nn.Adam(net.trainable_params(), 0.01), metrics={'accuracy'})\n"
    "model.fit(8, data, data, callbacks=[Dashboard(paused=True)])",
]
# All that a view says, less code. Each text is a line.
SAID = """(view) => [...view.querySelectorAll(":not(style, code, pre, dd, .mslab-listing *, tr[title])")]
    .flatMap((node) => [
        ...[...node.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE).map((child) => child.data),
        ...["title", "aria-label", "placeholder", "alt"].map((name) => node.getAttribute(name)),
    ]).filter(Boolean).join("\\n")"""  # noqa: E501


def assert_chinese(view):
    said = view.evaluate(SAID)
    assert re.search("[\u4e00-\u9fff]", said)
    assert english.left_in(said) == []


def each_tab(view):
    for tab in view.get_by_role("tab").all():
        assert not tab.inner_text().isascii()
        tab.click()
        expect(tab).to_have_attribute("aria-selected", "true")
        view.page.wait_for_function("!document.querySelector('.mslab[aria-busy=true]')")
        view.evaluate("() => new Promise(requestAnimationFrame)")
        assert_chinese(view)


def compose(field, spelling, text):
    """Type as an input method does. Enter comes as Chrome sends it, and then as Safari does."""
    session = field.page.context.new_cdp_session(field.page)
    enter = {"type": "rawKeyDown", "key": "Enter", "code": "Enter"}
    field.fill("")
    session.send(
        "Input.imeSetComposition", {"text": spelling, "selectionStart": 0, "selectionEnd": 0}
    )
    session.send("Input.dispatchKeyEvent", enter | {"windowsVirtualKeyCode": 13})
    session.send("Input.insertText", {"text": text})
    session.send("Input.dispatchKeyEvent", enter | {"windowsVirtualKeyCode": 229})
    expect(field).to_have_value(text)


def full_width(text):
    return "".join(chr(ord(each) + 0xFEE0) for each in text)


def test_every_view_speaks_chinese_and_waits_for_the_input_method(lab):
    train(lab.folder / "runs/lenet", LeNet5())
    lab.new_notebook(*CELLS)
    lab.run()
    kinds = ("question", "stepper", "insight", "jobs", "dashboard")
    question, stepper, viewer, jobs, dashboard = (lab.page.locator(f".mslab-{k}") for k in kinds)

    expect(dashboard).to_have_attribute("data-state", "paused")
    compose(rate := dashboard.get_by_label("学习率"), "ling", full_width("0.02"))
    dashboard.get_by_role("button", name="走一步").dispatch_event("click")  # the focus stays
    expect(dashboard).to_have_attribute("data-step", "2")
    assert "学习率 0.02" not in dashboard.text_content()
    rate.press("Enter")
    expect(dashboard).to_contain_text("学习率 0.02")
    dashboard.get_by_role("button", name="继续").click()
    expect(dashboard).to_have_attribute("data-state", "finished")
    each_tab(dashboard)

    compose(answer := question.get_by_label("你的答案"), "shier", full_width("12"))
    assert question.get_by_role("status", include_hidden=True).text_content() == ""
    answer.press("Enter")
    expect(question).to_contain_text("正是")
    assert_chinese(question)

    for at in ("1", "2"):
        stepper.locator("[data-move=into]").click() if at == "1" else stepper.press("ArrowDown")
        expect(stepper).to_have_attribute("data-at", at)
    stepper.locator(".mslab-pickable").first.press("Enter")
    expect(stepper).to_contain_text("是怎么来的")
    assert_chinese(stepper)

    each_tab(viewer)

    compose(jobs.get_by_label("超参数"), "mingzi", "名字=1")
    assert jobs.get_by_role("alert", include_hidden=True).text_content() == ""
    jobs.get_by_label("启动文件").fill("")
    jobs.get_by_role("button", name="提交", exact=True).click()
    expect(jobs.get_by_role("alert")).to_have_text("请填写启动文件。")
    assert_chinese(jobs)


def test_the_viewers_own_page_brings_its_font(browser, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MSLAB_LANGUAGE", "zh")
    port = str(free_port())
    assert main(["start", "--summary-base-dir", str(tmp_path), "--port", port]) == 0
    try:
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(re.search(r"http\S+", capsys.readouterr().out)[0])
            expect(page.get_by_text("还没有任何运行")).to_be_visible()
            expect(page.locator("html")).to_have_attribute("lang", "zh")
            assert page.evaluate(
                """async () => (await document.fonts.load("9px 'mslab Han'", "运")).length"""
            )
            assert_chinese(page.locator(".mslab-insight"))
    finally:
        main(["stop", "--port", port])
