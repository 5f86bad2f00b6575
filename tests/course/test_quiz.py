import pytest

from mslab_course import quiz, typed
from mslab_course.results import MIME_TYPE


def wide(text):
    """As typed with a Chinese or Japanese keyboard."""
    return "".join(chr(ord(c) + 0xFEE0) for c in text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(t, 1875) for t in ("1875", " 1875 ", "1,875", "1 875", "1\u202f875", "1'875", "1.875")],
        *[(t, 1875) for t in (wide("1,875"), "1875.0", "1875.", "1.875E3", "\ufeff1875\u3002")],
        *[(t, 0.5) for t in ("0.5", ".5", "0,5", "1/2", "1 / 2", "50%", "50 %", "5e-1")],
        *[(t, 1234.5) for t in ("1,234.5", "1.234,5", "1 234,5")],
        ("\u22123", -3),
        ("1,200,000", 1_200_000),
    ],
)
def test_numbers_as_people_type_them(text, value):
    assert value in typed.numbers(text)


def test_a_number_gets_no_far_fetched_reading():
    assert typed.numbers("0,125") == typed.numbers("0.125") == [0.125]
    assert typed.numbers("18.75") == [18.75]


@pytest.mark.parametrize("text", ["", "ten", "1 2", "1/0", "nan", "1e999999", "1,2,3", "9" * 999])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(ValueError, match=r"one number|at most"):
        typed.numbers(text)


@pytest.mark.parametrize(
    "text",
    [
        *[
            "(32,6,28)",
            " (32, 6, 28,) ",
            "[32 6 28]",
            "32x6X28",
            "32 \u00d7 6 \u00d7 28",
            "32*6*28",
        ],
        *[wide("(32,6,28)"), "32\u30016\u300128", "32; 6; 28."],
    ],
)
def test_shapes_as_people_type_them(text):
    assert typed.shape(text) == (32, 6, 28)


@pytest.mark.parametrize("text", ["", "(n, 6)", "(2.5, 3)", "(-1, 3)", "x"])
def test_what_is_no_shape_is_refused(text):
    with pytest.raises(ValueError, match="Type a shape"):
        typed.shape(text)


def answer(view, given):
    view._handle_custom_msg({"answer": given}, [])
    return view.reply["status"], view.reply["explanations"]


def test_each_option_has_its_own_explanation_and_the_page_holds_no_answer(shown):
    quiz.choice(
        "q", "Which?", right={"a": "why a", "b": "why b"}, wrong={"c": "not c", "d": "not d"}
    )
    view = shown[1]
    assert "why" not in str({k: v for k, v in view.get_state().items() if k[0] != "_"})
    assert "- c" in view._repr_mimebundle_()[0]["text/markdown"]
    assert answer(view, []) == ("unread", [])
    assert answer(view, ["a", "d"]) == ("wrong", ["not d"])
    assert answer(view, ["a"])[0] == "wrong"
    assert answer(view, ["b", "a"]) == ("right", ["why a", "why b"])
    assert shown[0]["text/markdown"] == "Which? Choose all that apply."
    assert shown[0][MIME_TYPE]["answers"] == [["a", "d"], ["a"], ["b", "a"]]


def test_typed_answers_are_judged_and_outlive_running_the_cell_again(shown):
    def ask():
        quiz.number("n", "?", right={2.3: "yes"}, wrong={1: "no"}, otherwise="hm", tolerance=0.01)
        return shown[-1]

    view = ask()
    assert answer(view, "1") == ("wrong", ["no"])
    assert answer(view, "2.32") == ("wrong", ["hm"])
    assert answer(view, "2,303") == ("right", ["yes"])
    assert ask().reply["status"] == shown[-2][MIME_TYPE]["status"] == "right"

    quiz.shape("s", "?", right={(): "a scalar"}, wrong={(1,): "a vector"})
    assert answer(shown[-1], "(1,)") == ("wrong", ["a vector"])
    assert answer(shown[-1], "()") == ("right", ["a scalar"])


def test_an_order_names_the_pair_that_is_the_wrong_way_round(shown):
    right = {("a", "b", "c"): "yes", ("b", "a", "c"): "also"}
    quiz.order("o", "?", right=right, wrong={("c", "a"): "a first"}, otherwise="hm")
    view = shown[1]
    assert tuple(view.options) not in right
    assert answer(view, ["c", "b", "a"]) == ("wrong", ["a first"])
    assert answer(view, ["a", "c", "b"]) == ("wrong", ["hm"])
    assert answer(view, ["a", "a", "b"])[0] == "unread"
    assert answer(view, ["b", "a", "c"]) == ("right", ["also"])
    assert shown[0][MIME_TYPE]["misconceptions"] == ["a first"]
    with pytest.raises(ValueError, match="not a wrong order"):
        quiz.order("o", "?", right=right, wrong={("a", "b"): "?"})


def test_a_prediction_runs_only_after_a_guess_and_takes_no_second(shown):
    ran = []
    ask = "quiz.predict('p', '?', code=code, right={(2, 3): 'why'}, wrong={(3, 2): 'no'})"
    exec(ask, {"quiz": quiz, "ran": ran, "code": "ran.append(1)\n(2, 3)"})
    view = shown[1]
    assert "ran.append(1)" in shown[0]["text/markdown"]
    assert answer(view, "soon") == ("unread", []) and not ran
    assert answer(view, "3x2") == answer(view, "2x3") == ("wrong", ["no", "why"])
    assert view.reply["output"] == "(2, 3)" and ran == [1]
    assert shown[0][MIME_TYPE]["answers"] == ["3x2"]


@pytest.mark.parametrize(
    ("code", "expected", "guess"),
    [
        ("import mslab as ms; ms.Tensor([0.1, 0.2]).sum()", 0.3, "0,3"),
        ("x = 3\nprint(x)", 3, "3"),
        ("print('a'); print('b')", "a b", ["a b"]),
        ("[][0]", "IndexError", ["IndexError"]),
        ("1 < 2", "True", ["True"]),
    ],
)
def test_the_outcome_is_a_value_or_a_print_or_an_error(shown, code, expected, guess):
    quiz.predict("p", "?", code=code, right={expected: "why"}, wrong={type(expected)(9): "no"})
    assert answer(shown[1], guess) == ("right", ["why"])


def test_the_code_and_not_the_author_decides_a_prediction(shown):
    quiz.predict("p", "?", code="2 + 2", right={5: "why"}, wrong={4: "no"})
    status, (explanation,) = answer(shown[1], "4")
    assert status == "right" and "another outcome" in explanation
