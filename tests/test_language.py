"""Choosing a language, and laying out its text."""

import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import english
from mslab._base import columns, translation
from mslab._base.retelling import retold
from mslab._base.translation import language, listed, sentences, speaking
from mslab_course.translating import cells


@pytest.mark.once
@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh True"),
        ({"LANG": "zh_CN.UTF-8", "MSLAB_LANGUAGE": "en"}, "en False"),
        ({"LANG": "de_DE.UTF-8"}, "en False"),
    ],
)
@pytest.mark.skipif(sys.platform == "win32", reason="Windows takes its language from no variable")
def test_the_computers_language_is_the_default_and_english_loads_nothing(settings, wanted):
    code = (
        "import sys, mslab; from mslab._base.translation import *\n"
        "assert 'babel' not in sys.modules; tr('Hello'); print(language(), 'babel' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=settings, text=True)
    assert printed.strip() == wanted


def test_lists_and_sentences_are_joined_as_the_language_does_it():
    assert (listed("abc"), listed("ab", "or"), listed("a")) == ("a, b and c", "a or b", "a")
    assert sentences("One.", "", "Two.") == "One. Two."
    with speaking("zh-CN"):
        assert (listed("甲乙丙"), sentences("一。", "二。")) == ("甲、乙和丙", "一。二。")
    assert language() == "en"


def wide(text):
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


@given(st.lists(st.sampled_from(["梯度", "很小，", "层。", " nn.Dense ", "（张量）", "0.5"])))
def test_chinese_wraps_without_spaces_and_no_line_begins_with_a_stop(pieces):
    text = "网络" + "".join(pieces).replace("0.50", "0.5 0")
    lines = columns.wrapped(text, 30, "1. ", "   ")
    assert "".join(lines).replace(" ", "") == "1." + text.replace(" ", "")
    assert all(wide(line) <= 30 and line.strip()[0] not in "，。）" for line in lines)
    assert sum(line.count("nn.Dense") for line in lines) == text.count("nn.Dense")


def test_columns_line_up():
    assert [wide(columns.padded(each, 8, ">")) for each in ("张伟", "Ann", "")] == [8] * 3


def test_english_prose_is_noticed_and_names_are_not():
    assert english.left_in("损失没有下降。Lower the rate.") and english.left_in(
        "<b>no problems</b>"
    )
    assert not english.left_in(
        "链式法则（the chain rule）见 `x if a else b`，用 nn.Dense 和 Batch Norm。"
    )


def test_a_slip_in_a_translation_leaves_the_english(monkeypatch):
    monkeypatch.setattr(translation, "messages", lambda _: {"Step {n}": "第 {m} 步"})
    assert translation.tr("Step {n}", n=3) == "Step 3"
    code = 'print(f"Step {n}")'
    assert cells.translated(code, lambda _: "第 {m} 步", {}) == code
    assert cells.translated(code, lambda _: "第 {n} 步", {}) == 'print(f"第 {n} 步")'


def test_a_message_is_retold_sentence_by_sentence():
    shares = "5% of the time went into computing, 3% into waiting for data, and 4% into other "
    message = f"Data is the bottleneck. {shares}Python code, such as callbacks. Unknown [1. 2.]."
    assert retold(message) == message
    with speaking("zh"):
        assert english.left_in(retold(message)) == []
        assert "5%" in retold(message) and retold(message).endswith("。Unknown [1. 2.].")
