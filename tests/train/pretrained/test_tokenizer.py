"""GPT-2's tokenizer, against ids that Hugging Face's `tokenizers` 0.22 gave."""

import json
import os

import huggingface_hub
import pytest

import mslab as ms

RECORDED = {
    "Hello world": [15496, 995],
    "It's 2024,  and we'll   tokenize!\n\n": [
        1026, 338, 48609, 11, 220, 290, 356, 1183, 220, 220, 11241, 1096, 0, 628,
    ],
    "春眠 naïve 🙂": [23626, 98, 40367, 254, 41492, 32485],
    "aaaaaaa ----- #": [24794, 46071, 37404, 1303],
}  # fmt: skip


@pytest.mark.once
def test_distilgpt2():
    model, files = "distilbert/distilgpt2", ["vocab.json", "merges.txt"]
    at_hand = all(huggingface_hub.try_to_load_from_cache(model, name) for name in files)
    if not at_hand and not os.environ.get("CI"):
        pytest.skip(f"{model} is not here: run `hf download {model} {' '.join(files)}`")
    tokenizer = ms.load_tokenizer(model)
    for text, ids in RECORDED.items():
        assert tokenizer.encode(text) == ids and tokenizer.decode(ids) == text
    assert len(tokenizer) == 50257 and tokenizer.decode([23626]) == "\ufffd"


def stored(folder, merges="b c\na b\n", skipped=""):
    letters = [chr(n) for n in [*range(33, 127), *range(161, 173), *range(174, 324)]]
    ids = {token: n for n, token in enumerate(["ab", "bc", *letters]) if token != skipped}
    (folder / "vocab.json").write_text(json.dumps(ids), encoding="utf-8")
    (folder / "merges.txt").write_text("#version: 0.2\n" + merges, encoding="utf-8")
    return folder


def test_the_earlier_merge_wins(tmp_path):
    tokenizer = ms.load_tokenizer(stored(tmp_path))
    assert [tokenizer.decode([n]) for n in tokenizer.encode("abc ab")] == ["a", "bc", " ", "ab"]
    with pytest.raises(ValueError, match="from 0 to 257, but got 258"):
        tokenizer.decode([258])


def test_missing_and_damaged_files_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has the file vocab\.json"):
        ms.load_tokenizer(tmp_path)
    for fault in ({"merges": ""}, {"merges": "a c\n"}, {"merges": "ab\n"}, {"skipped": "z"}):
        with pytest.raises(ValueError, match="damaged, or are not of GPT-2's kind"):
            ms.load_tokenizer(stored(tmp_path, **fault))
