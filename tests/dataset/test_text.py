"""People's files of words and vectors. The transforms themselves are in tests/oracle."""

import gzip

import pytest

from mslab.dataset import NumpySlicesDataset, text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_vocabulary_as_windows_saves_it(encoding, tmp_path):
    words = ["我们", "学习", "神经网络", "今天天气很好", "home"]
    (tmp_path / "v").write_bytes(("\r\n".join(words) + "\r\n\r\n").encode(encoding))
    assert list(text.Vocab.from_file(tmp_path / "v").vocab()) == words


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        (text.Vocab, b"", "holds no words"),
        (text.Vocab, b"a\nb\na\n", "'a' comes more than once"),
        (text.GloVe, b"", "has no line with a word"),
        (text.GloVe, b"a 1 2 3\nb 4", "Line 2 .* cut short"),
        (text.GloVe, b"a 1 2\nb 3 x\n", "Line 2 .* is no word vector"),
        (text.GloVe, gzip.compress(b"a 1 2\n"), "Unpack it"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(kind, content, cause, tmp_path):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises((ValueError, RuntimeError), match=cause):
        kind.from_file(tmp_path / "v")


def test_earlier_programs_can_read_a_column_of_text():
    ((line,),) = NumpySlicesDataset(["北京"])
    assert text.to_str(line.asnumpy()) == "北京"


def test_a_mark_is_kept_once_when_the_rest_is_lowered():
    assert text.BasicTokenizer(lower_case=True)("A [CLS] É").tolist() == ["a", "[CLS]", "e"]
