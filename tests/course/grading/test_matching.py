"""A submission is credited only if a whole name or a real id says so, and nothing disagrees."""

import datetime
import random
import re
from functools import partial

import pytest

from classroom import write
from mslab_course.grading import crediting, roster
from mslab_course.grading.book import Book, Paper
from mslab_course.grading.files import Entry
from mslab_course.grading.gather import Handin
from mslab_course.grading.roster import Person
from mslab_course.grading.students import deliveries

YEAR = datetime.date.today().year
CLASS = f"""Name,ID,Email
Daniel Kim,50001,daniel@example.org
Daniel Robert Smith,50002,drs@example.org
Maria Garcia,50003,mg@example.org
Eve Adams,1001,hw1@example.org
Ann Lee,500011,al@example.org
Cy Young,{YEAR},cyy@example.org
Li Wang,0070001,
Wang Li,70002,
Li Na,70003,
Lina Park,70004,
张伟,2024001,
张伟,2024002,
张伟明,2024003,
王小明,S2024004,
林高,2024005,
高林,2024006,
赵磊,20240113,
Jürgen Müller,70005,
Łukasz Żak,70006,
"""


def credited(people, paths):
    """For each path, the row that has it."""
    book = Book()
    entries = [Entry(("subs", *path.split("/")), content=partial(bytes)) for path in paths]
    handins = [
        Handin(d.sender, d.inside, [Paper(d.sender, "relu", e.path, e.path) for e in d.entries])
        for d in deliveries([entries], ["relu"], crediting.knower(book, people))
    ]
    crediting.merge(book, handins, people)
    return {paper.path[5:]: row for row in book.rows for paper in row.papers}, book


def listed(tmp_path, text):
    return roster.read(write(tmp_path, {"class.csv": text}) / "class.csv").people


def moodle(name, number=9, file="relu"):
    return f"{name}_{number}_assignsubmission_file/{file}"


@pytest.mark.parametrize(
    ("path", "id"),
    [
        ("Ann Lee", "500011"),
        ("lee_ann_hw2_final", "500011"),
        ("AnnLee-relu (2)", "500011"),
        ("Ann Lee 20240315", "500011"),
        ("Lee, Ann/attention", "500011"),
        ("50001", "50001"),
        ("50002_daniel", "50002"),
        ("drs/relu", "50002"),
        ("70001", "0070001"),
        ("Li Wang", "0070001"),
        ("Wang Li", "70002"),
        ("2024002张伟实验一", "2024002"),
        ("2024001_zhangwei", "2024001"),
        ("张伟明第一章作业", "2024003"),
        ("计算机1班-王小明", "S2024004"),
        ("s2024004", "S2024004"),
        ("林高", "2024005"),
        ("20240113赵磊的作业", "20240113"),
        ("20240113赵磊卷积", "20240113"),
        ("计科1班赵磊20240113", "20240113"),
        ("计科一班赵磊第2周", "20240113"),
        ("赵磊的作业", "20240113"),
        ("赵磊_20261001", "20240113"),
        ("赵磊_张量", "20240113"),
        ("赵磊/线性回归", "20240113"),
        ("Juergen_Mueller", "70005"),
        ("jurgen muller", "70005"),
        ("lukasz_zak", "70006"),
        ("Ann Lee/Gradient Descent", "500011"),
        ("Ann Lee/my first neural network", "500011"),
        ("Ann Lee_convolution", "500011"),
        ("Ann Lee/Logistic Regression", "500011"),
        ("Ann Lee/cnn mnist", "500011"),
        ("赵磊-软件2401", "20240113"),
        (moodle("小明 王"), "S2024004"),
        (moodle("2024001 张伟"), "2024001"),
        (moodle("张伟", file="2024002"), "2024002"),
        (moodle("Ann Lee", 1001), "500011"),
        ("leeann_1001_5000_relu", "500011"),
        ("HW 1_daniel_attempt_2026-03-01-09-00-00_relu", "50001"),
    ],
)
def test_credited(tmp_path, path, id):
    rows, _ = credited(listed(tmp_path, CLASS), [f"{path}.ipynb", "Eve Adams.ipynb"])
    assert (rows[f"{path}.ipynb"].id, rows[f"{path}.ipynb"].status) == (id, "graded")


@pytest.mark.parametrize(
    ("path", "candidates"),
    [
        ("daniel", "50001 50002"),
        (moodle("Daniel Smith"), "50002"),
        (moodle("Ana Maria Garcia"), "50003"),
        ("Maria Garcia-Lopez", "50003"),
        (moodle("Bob Stone", 1001), ""),
        (f"Ann Lee {YEAR}", f"500011 {YEAR}"),
        (f"relu_{YEAR}", ""),
        ("hw1", ""),
        ("lina", "70003 70004"),
        ("5000", ""),
        ("Ann Lee 50001", "500011 50001"),
        ("Ann Lee 500012", "500011"),
        ("50001 Bob Stone", "50001"),
        ("Ann Lee/Maria Garcia", "500011 50003"),
        (moodle("Ann Lee", file="50003"), "500011 50003"),
        ("Bob Stone/Maria Garcia", "50003"),
        ("张伟", "2024001 2024002"),
        (moodle("张伟", 2024001), "2024001 2024002"),
        ("2024003张伟", "2024001 2024003"),
        ("2024003李强", "2024003"),
        ("王小明明", "S2024004"),
        ("赵磊_李强", "20240113"),
        ("20240113赵磊李强", "20240113"),
        ("20240113赵磊和李强", "20240113"),
        ("赵磊(代李强)", "20240113"),
        ("赵磊/李强的作业", "20240113"),
        ("赵磊_20240130", "20240113"),
        ("赵磊/20249999", "20240113"),
        ("Ann Lee/Zoe Hart", "500011"),
        ("500011 Ann Lee, Zoe Hart", "500011"),
        (moodle("Ann Lee", file="max_weber_hw1"), "500011"),
        (moodle("林 高"), "2024005 2024006"),
        ("wangli_120_5000_relu", "0070001 70002"),
    ],
)
def test_not_credited(tmp_path, path, candidates):
    rows, book = credited(listed(tmp_path, CLASS), [f"{path}.ipynb", "Eve Adams.ipynb"])
    row = rows[f"{path}.ipynb"]
    assert (row.person, row.id, row.status) == (None, "", "check")
    assert set(candidates.split()) <= {r.id for r in book.rows if r.serial in row.candidates}


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("Identifier,Full name\nParticipant 7,张伟\nParticipant 8,张伟\n", moodle("伟 张", "{}")),
        ("Identifier,Status\nParticipant 7,x\nParticipant 8,x\n", moodle("Participant", "{}")),
        ('Student,ID,SIS Login ID\n"Lee, Ann",7,a\n"Lee, Ann",8,b\n', "leeann_{0}_5{0}_a"),
    ],
)
def test_a_platforms_number_counts_in_its_own_list(tmp_path, text, pattern):
    rows, _ = credited(listed(tmp_path, text), [f"{pattern.format(n)}.ipynb" for n in (7, 8)])
    assert [rows[f"{pattern.format(n)}.ipynb"].id[-1:] for n in (7, 8)] == ["7", "8"]


@pytest.mark.parametrize(
    "paths",
    [
        [moodle("Ann Lee", 1), moodle("Ann Lee", 2)],
        ["group 1/Ann Lee", "group 2/Ann Lee"],
    ],
)
def test_two_senders_of_one_name_are_two_rows(tmp_path, paths):
    rows, _ = credited(listed(tmp_path, CLASS), [f"{path}.ipynb" for path in paths])
    assert len(set(rows.values())) == 2 and all(row.doubt for row in rows.values())


def drawn_class(rng):
    """Few syllables and digits, so that names and ids overlap in every way."""
    is_chinese, people = rng.random() < 0.5, []
    numbers = {rng.choice(["50", "500", "0500", "202"]) + str(rng.randrange(40)) for _ in range(40)}
    for id in rng.sample(sorted(numbers), 14):
        parts = rng.sample(
            "张王林高伟明" if is_chinese else ["Li", "Na", "Lina", "Kim", "Lee", "Ann"], 3
        )
        parts = parts[: rng.choice([2, 2, 3])]
        login = rng.choice([parts[0].lower(), f"u{id}x"]) if not is_chinese else f"u{id}x"
        people.append(Person(("" if is_chinese else " ").join(parts), id, (id,), (login,)))
    return people


def drawn_path(rng, person, everyone):
    name, id, number = person.name, person.id, rng.choice(everyone).id.lstrip("0")
    parts = name.split() if " " in name else [name[0], name[1:]]
    turned = " ".join([*parts[1:], parts[0]])
    # Nobody could tell a reversed name from the classmate's whose exact name it is.
    turned = name if turned in [each.name for each in everyone] else turned
    forms = [name, f"{name}_hw{rng.randrange(9)}", f"{name} {YEAR}", f"{id}_{name}", f"{name}/{id}"]
    forms += [id, f"{id}/relu", f"{parts[0]}_{id}", parts[0], f"{name} {number}"]
    forms += [moodle(name, number), moodle(turned, number), moodle(name, number, id)]
    sortable = "".join([parts[-1], *parts[:-1]]).lower() if " " in name else name
    forms += [f"{sortable}_{number}_{rng.randrange(999, 9999)}_a"]
    return f"{rng.choice(forms)}.ipynb"


def test_no_drawn_class_has_an_unflagged_wrong_credit():
    right = 0
    for seed in range(150):
        rng = random.Random(seed)
        everyone = drawn_class(rng)
        people = tuple(everyone[:11])
        # The others are not on the roster. One whose name is there could not be told apart.
        known = {letters(each.name) for each in people}
        strangers = [each for each in everyone[11:] if letters(each.name) not in known]
        ids = [each.id.lstrip("0") for each in people]
        strangers = [each for each in strangers if each.id.lstrip("0") not in ids]
        senders = [*rng.sample(people, 8), *strangers]
        truth = {drawn_path(rng, person, everyone): person for person in senders}
        rows, _ = credited(people, list(truth))
        for path, person in truth.items():
            row = rows[path]
            # Someone who signs with the id of a classmate whose name holds theirs leaves no trace.
            is_twin = row.id.lstrip("0") in re.findall(r"\d+", path) and "_assign" not in path
            is_twin = is_twin and set(letters(person.name)) <= set(letters(row.name))
            assert row.person in (None, person) or is_twin, (seed, path, person, row.person)
            assert row.person or row.status == "check"
            right += row.person == person
    assert right > 600  # of 1,200: flagging everything would not do


def letters(name):
    return "".join(sorted(name.lower().replace(" ", "")))
