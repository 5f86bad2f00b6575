"""Files that grow, are cut off, are damaged or repeat steps, and the search for runs."""

import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mslab.debug.runs import Run, Runs, folder, records
from mslab.formats.summary.events import frame
from widgets.insight.samples import append, event, write


def losses(steps, shift=0):
    return [event(step, loss=step + shift) for step in steps]


def age(path):
    os.utime(path, (1e9, 1e9))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@given(st.integers(0, 2**32), st.sampled_from([0, 100, 16_300, 2**21 - 50, 2**40]))
def test_bulk_decoding_gives_what_was_written(scratch, seed, first):
    random = np.random.default_rng(seed)
    values = random.integers(0, 2**32, 200, np.uint32).view(np.float32)
    values = np.where(np.isnan(values), np.float32("nan"), values)
    choices = [("a",), ("b",), ("a", "b"), ("b", "a"), ("a" * 130,)]  # some of equal length
    tags = [choices[n] for n in random.integers(0, len(choices), 200)]
    write(scratch, [event(first + n, **dict.fromkeys(tags[n], values[n])) for n in range(200)])
    run = Run(scratch)
    for tag in ("a", "b", "a" * 130):
        where = np.flatnonzero([tag in each for each in tags])
        for found, wanted in zip(
            run.scalars(tag), (first + where, values[where], 1e9 + first + where), strict=True
        ):
            np.testing.assert_array_equal(found, wanted)


def test_only_what_is_new_is_read(tmp_path, monkeypatch):
    path = write(tmp_path, losses(range(1, 100)))
    run, walked, walk = Run(tmp_path), [], records.RecordFile._walk
    monkeypatch.setattr(
        records.RecordFile, "_walk", lambda self, data: walked.append(data) or walk(self, data)
    )
    assert not run.update()
    new = event(100, loss=7)
    append(path, new[:20])
    run.update()
    assert (run.last_step, run.problems) == (99, [])  # it is still being written
    append(path, new[20:])
    assert run.update()
    assert run.results == {"loss": 7}
    assert walked == [new[:20], new]


def test_a_cut_anywhere_keeps_all_before_it(tmp_path):
    path = write(tmp_path, losses([1, 2, 3]))
    whole, size = path.read_bytes(), len(event(1, loss=1))
    for missing in range(1, 2 * size):
        path.write_bytes(whole[:-missing])
        age(path)
        run = Run(tmp_path)
        assert run.scalars().step.tolist() == ([1, 2] if missing <= size else [1])
        assert ["is cut off" in each for each in run.problems] == [True] * (missing != size)


def test_damage_to_any_byte_costs_only_its_record(tmp_path):
    path = write(tmp_path, losses([1, 2, 3]))
    whole, size = path.read_bytes(), len(event(1, loss=1))
    start = len(whole) - 2 * size
    for at in range(start, start + size):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        run = Run(tmp_path)
        assert run.scalars().value.tolist() == [1, 3]
        assert run.problems == [f"{path.name} is damaged at byte {start}. That record was skipped."]


def test_damage_and_a_cut_among_thousands_of_like_records(tmp_path):
    written = losses(range(6000))
    for step, at in {2500: 0, 2501: 9, 4000: 20}.items():  # a length, its checksum, a message
        written[step] = written[step][:at] + b"?" + written[step][at + 1 :]
    write(tmp_path, [*written, event(6000, loss=1)[:-1]])
    assert Run(tmp_path).scalars().value.tolist() == sorted({*range(6000)} - {2500, 2501, 4000})


@pytest.mark.parametrize("block", [16, 97, 2**23])
def test_rubbish_between_records(tmp_path, monkeypatch, block):
    monkeypatch.setattr(records, "BLOCK", block)
    rubbish = [bytes(300), np.random.default_rng(0).bytes(500), frame(b"\xff no protobuf")]
    write(tmp_path, [bad + event(n, loss=n) for n, bad in enumerate(rubbish)])
    run = Run(tmp_path)
    assert run.scalars().value.tolist() == [0, 1, 2]
    assert "damaged in 3 places" in run.problems[0]


def test_a_file_that_is_replaced_is_read_afresh(tmp_path):
    write(tmp_path, losses([1, 2, 3]))
    run = Run(tmp_path)
    write(tmp_path, losses([1, 2, 3, 4], shift=10))
    run.update()
    assert run.scalars().value.tolist() == [11, 12, 13, 14]


def test_repeated_steps(tmp_path):
    write(tmp_path, [*losses([1, 2, 3]), event(3, loss=30)], second=9)
    write(tmp_path, losses([4, 5]), second=10)
    run = Run(tmp_path)
    assert (run.scalars().value.tolist(), run.problems) == ([1, 2, 30, 4, 5], [])
    write(tmp_path, [event(5, **{"accuracy/eval": 0.5})], second=11)
    write(tmp_path, losses([1, 2], shift=100), second=12)
    run.update()
    assert run.scalars().value.tolist() == [101, 102]
    assert run.tags() == ["loss/auto"]
    assert "trained into more than once" in run.problems[0]


def test_a_training_does_not_hide_a_record_beside_it(tmp_path):
    write(tmp_path, [event(step, mine=step) for step in (1, 2)], second=1)
    write(tmp_path, losses([1, 2]), second=2)
    run = Run(tmp_path)
    assert (run.results, run.problems) == ({"loss": 2, "mine": 2}, [])


def test_runs_come_and_go(tmp_path):
    for name in (".", "a", "a/deep/b", ".ipynb_checkpoints/c"):
        write(tmp_path / name, losses([1]))
    runs = Runs(tmp_path)
    assert list(runs) == [".", "a", "a/deep/b"]
    shutil.rmtree(tmp_path / "a" / "deep")
    write(tmp_path / "新", losses([1]))
    assert runs.update() == {"a/deep/b", "新"}
    assert runs.update() == set()


def test_runs_that_there_was_no_time_for_wait(tmp_path):
    write(tmp_path / "a", losses([1]))
    runs = Runs(tmp_path, read=False)
    runs.update(seconds=0)
    assert (runs.waiting, runs["a"].last_step) == (["a"], 0)
    runs.update()
    assert (runs.waiting, runs["a"].last_step) == ([], 1)


def test_too_many_folders_are_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MOST_FOLDERS", 2)
    for name in "abc":
        write(tmp_path / name, losses([1]))
    assert "Only the first 2 folders" in Runs(tmp_path).problems[0]


@pytest.mark.skipif(os.name == "nt", reason="links need special rights")
def test_nothing_outside_the_folder_is_read(tmp_path):
    outside = write(tmp_path / "outside", [event(1, secret=1)], second=2)
    trace = tmp_path / "outside" / "trace.json"
    trace.write_text('{"traceEvents": ["secret"]}')
    run = write(tmp_path / "base" / "run", losses([1])).parent
    (run.parent / "link").symlink_to(outside.parent)
    (run / outside.name).symlink_to(outside)
    (run / "profiler").mkdir()
    (run / "profiler" / "link.json").symlink_to(trace)
    profile = {"version": 1, "steps": 1, "seconds": 1, "phases": {}, "verdict": "", "ops": []}
    profile |= {"mode": "Graph", "step_seconds": [], "step_data_seconds": []}
    for name in (str(trace), "../../../outside/trace.json", "link.json"):
        (run / "profiler" / "profile.1.json").write_text(json.dumps(profile | {"trace": name}))
        runs = Runs(run.parent)
        assert list(runs) == ["run"]
        assert (runs["run"].tags(), runs["run"].profile()["timeline"]) == (["loss/auto"], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"version": 1, "st', "is damaged"),
        ("[]", "no JSON object"),
        ('{"version": 2}', "this version of mslab"),
        ('{"version": 1}', "no proper 'steps'"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, content, cause):
    (tmp_path / "profiler").mkdir()
    (tmp_path / "profiler" / "profile.1.json").write_text(content)
    with pytest.raises(ValueError, match=cause):
        Run(tmp_path).profile()


def test_mistakes_are_explained(tmp_path):
    path = write(tmp_path, losses([1]))
    with pytest.raises(FileNotFoundError, match="is a file, not a folder"):
        Runs(path)
    with pytest.raises(LookupError, match="no histogram 'fc' at step 3"):
        Run(tmp_path).histogram("fc", 3)
    with pytest.raises(ValueError, match="kind must be one of scalar"):
        Run(tmp_path).tags("scalars")
