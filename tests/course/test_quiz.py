import pytest

from asking import Asked
from mslab_course import quiz, results, running, typed


@pytest.fixture
def asked(monkeypatch):
    return Asked(monkeypatch)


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


def test_each_option_has_its_own_explanation_and_the_page_holds_no_answer(asked):
    quiz.choice(
        "q", "Which?", right={"a": "why a", "b": "why b"}, wrong={"c": "not c", "d": "not d"}
    )
    assert "why" not in str({k: v for k, v in asked.view.get_state().items() if k[0] != "_"})
    assert "- c" in asked.stand_in and "Not answered" in asked.stand_in
    assert asked.answer([]) == ("unread", [])
    assert asked.answer(["a", "d"]) == ("wrong", ["not d"])
    assert asked.answer(["a"])[0] == "wrong"
    assert asked.answer(["b", "a"]) == ("right", ["why a", "why b"])
    assert asked.text == "Which? Choose all that apply."
    assert asked.record["answers"] == [["a", "d"], ["a"], ["b", "a"]]
    assert asked.stand_in == "Your answer:\n\n- b\n- a\n\n**✓ Right.** why a why b"


def test_typed_answers_are_judged_and_outlive_running_the_cell_again(asked):
    def ask():
        quiz.number("n", "?", right={2.3: "yes"}, wrong={1: "no"}, otherwise="hm", tolerance=0.01)

    ask()
    assert asked.answer("1") == ("wrong", ["no"])
    assert asked.answer("2.32") == ("wrong", ["hm"])
    assert asked.answer("2,303") == ("right", ["yes"])
    ask()
    assert asked.view.reply["status"] == asked.record["status"] == "right"

    quiz.shape("s", "?", right={(): "a scalar"}, wrong={(1,): "a <b>vector"})
    assert asked.answer("(1,)") == ("wrong", ["a <b>vector"]) and "<b>" not in asked.stand_in
    assert asked.answer("()") == ("right", ["a scalar"])


def test_the_nearest_wrong_key_explains_and_that_of_zero_only_zero(asked):
    wrong = {0: "none", 1.2: "far", 0.9: "near"}
    quiz.number("n", "?", right={17: "yes"}, wrong=wrong, otherwise="hm", tolerance=0.5)
    assert [asked.answer(each)[1] for each in ("1", "1/6", "0")] == [["near"], ["hm"], ["none"]]


@pytest.mark.parametrize("before", [0, 1, 5])
def test_a_right_answer_counts_however_many_are_tried_afterwards(asked, before):
    quiz.number("n", "?", right={1: "yes"}, wrong={2: "early", 3: "late"})
    for answer in ["2"] * before + ["1"] + ["3"] * 110:
        asked.answer(answer)
    assert asked.view.reply["explanations"] == ["late"]
    assert "still counts" in asked.view.reply["note"] and "✓ Right" in asked.stand_in
    assert asked.record["status"] == "right" and len(asked.record["answers"]) == 100
    assert asked.record["misconceptions"] == ["early"][:before]


def test_an_order_names_the_pair_that_is_the_wrong_way_round(asked):
    right = {("a", "b", "c"): "yes", ("b", "a", "c"): "also"}
    quiz.order("o", "?", right=right, wrong={("c", "a"): "a first"}, otherwise="hm")
    assert tuple(asked.view.options) not in right
    assert asked.answer(["c", "b", "a"]) == ("wrong", ["a first"])
    assert asked.answer(["a", "c", "b"]) == ("wrong", ["hm"])
    assert asked.answer(["a", "a", "b"])[0] == "unread"
    assert asked.answer(["b", "a", "c"]) == ("right", ["also"])
    assert asked.record["misconceptions"] == ["a first"]
    with pytest.raises(ValueError, match="not a wrong order"):
        quiz.order("o", "?", right=right, wrong={("a", "b"): "?"})


def predict(code, **names):
    ask = "quiz.predict('p', '?', code=code, right={(2, 3): 'why'}, wrong={(3, 2): 'no'})"
    exec(ask, {"quiz": quiz, "code": code, **names})


def test_a_prediction_runs_only_after_a_guess_and_takes_no_second(asked):
    ran = []
    predict("ran.append(1)\n(2, 3)", ran=ran)
    original = asked.view
    predict("ran.append(1)\n(2, 3)", ran=ran)  # a copy of the cell
    assert "ran.append(1)" in asked.text
    assert asked.answer("soon") == ("unread", []) and not ran
    assert asked.answer("3x2") == asked.answer("2x3") == ("wrong", ["no", "why"])
    assert asked.view.reply["output"] == "(2, 3)" and ran == [1]
    asked.view = original
    assert asked.answer("2x3")[0] == "wrong" and asked.record["answers"] == ["3x2"]


@pytest.mark.parametrize("names", [{}, {"size": 7}, {"size": None}], ids=str)
def test_no_guess_is_spent_or_judged_again_on_the_wrong_names(asked, monkeypatch, names):
    predict("(size + 0, 3)", **names)
    for guess in ("7x3", "2x3"):
        status, (advice,) = asked.answer(guess)
        assert status == "unread" and "Run All Above" in advice
    assert asked.record["answers"] == [] and not asked.view.reply.get("output")

    monkeypatch.setattr(running, "present_names", lambda: {"size": 2})  # the cells above have run
    assert asked.answer("2x3") == ("right", ["why"])
    monkeypatch.setattr(running, "present_names", lambda: names)
    predict("(size + 0, 3)", **names)
    assert asked.view.reply["status"] == asked.record["status"] == "right"


def test_a_name_that_is_rebound_after_the_question_does_not_matter(asked, monkeypatch):
    predict("(size, 3)", size=2)
    monkeypatch.setattr(running, "present_names", lambda: {"size": 7})
    assert asked.answer("2x3") == ("right", ["why"])


@pytest.mark.parametrize(
    ("code", "expected", "guess"),
    [
        ("import mslab as ms; ms.Tensor([0.1, 0.2]).sum()", 0.3, "0,3"),
        ("x = 3\nprint(x)", 3, "3"),
        ("print('a'); print('b')", "a b", ["a b"]),
        ("[][0]", "IndexError", ["IndexError"]),
        ("undefined", "NameError", ["NameError"]),
        ("1 < 2", "True", ["True"]),
    ],
)
def test_the_outcome_is_a_value_or_a_print_or_an_error(asked, code, expected, guess):
    quiz.predict("p", "?", code=code, right={expected: "why"}, wrong={type(expected)(9): "no"})
    assert asked.answer(guess) == ("right", ["why"])


def test_code_that_needs_nothing_decides_even_against_its_author(asked):
    quiz.predict("p", "?", code="2 + 2", right={5: "why"}, wrong={4: "no"})
    status, (explanation,) = asked.answer("4")
    assert status == asked.record["status"] == "right" and "another outcome" in explanation


@pytest.mark.parametrize("yes", ["yes", quiz.Option("y", "yes")], ids=["plain text", "an id"])
def test_rewording_an_option_loses_no_answer(asked, yes):
    quiz.choice("q", "?", right={yes: "why"}, wrong={quiz.Option("n", "no"): "not"})
    asked.answer(["no"]), asked.answer(["yes"])
    assert asked.record["answers"] == [["n"], [yes]]
    assert results.worded(asked.record) == [["no"], ["yes"]]
    # The new text of one option is even the id of the other.
    quiz.choice(
        "q", "?", right={quiz.Option(yes, "n"): "why"}, wrong={quiz.Option("n", "否"): "not"}
    )
    assert asked.record["status"] == "right" and asked.view.reply["answer"] == ["n"]
    assert asked.answer(["n"]) == ("right", ["why"]) and asked.answer(["否"]) == ("wrong", ["not"])
    assert asked.answer(["no"])[0] == "unread"


def test_orders_and_predictions_show_texts_and_store_ids(asked):
    a, b = quiz.Option("a", "甲"), quiz.Option("b", "乙")
    quiz.order("o", "?", right={(a, b): "yes"}, wrong={(b, a): "no"})
    assert asked.view.options == ["乙", "甲"] and asked.answer(["甲", "乙"]) == ("right", ["yes"])
    assert asked.record["answers"] == [["a", "b"]]
    quiz.predict("p", "?", code="'a'", right={a: "yes"}, wrong={b: "no"})
    assert asked.answer(["甲"]) == ("right", ["yes"]) and asked.record["answers"] == [["a"]]
    with pytest.raises(ValueError, match="same text"):
        quiz.choice("q", "?", right={a: "yes"}, wrong={"甲": "no"})
