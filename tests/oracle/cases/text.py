"""Vocabularies, tokenizers, word vectors, and the filters for sound."""

import importlib
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from oracle.table import Table, ms, sample

ds, text, audio = (
    importlib.import_module(f"{ms.__name__}.dataset{part}") for part in ("", ".text", ".audio")
)
Form, Vocab = text.NormalizeForm, text.Vocab
table = Table()

SENTENCES = ["Welcome to  北京\uff0cfriend!", " Café\tＡＢ don't ß 1.5\u200b", "", "   "]
WORDS = ["wel", "##come", "to", "北", "京", "!", "cafe", "friend", "[CLS]", "[UNK]", "a", "##b"]


def listed(value):
    """NumPy's name for a text's dtype holds its length, which is no part of the result."""
    return (value.shape, value.tolist()) if value.dtype.kind == "U" else value


def through(values, *operations, outputs=None):
    data = ds.GeneratorDataset([(np.array(value),) for value in values], "x", shuffle=False)
    rows = data.map(list(operations), "x", outputs).create_tuple_iterator(None, 1, True)
    return [[listed(value) for value in row] for row in rows]


@contextmanager
def saved(name, content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content.encode())
        yield str(Path(folder, name))


def vocab():
    return Vocab.from_list(WORDS)


TOKENIZERS = {
    "characters": text.UnicodeCharTokenizer,
    "whitespace": text.WhitespaceTokenizer,
    "scripts": text.UnicodeScriptTokenizer,
    "scripts_and_spaces": lambda **more: text.UnicodeScriptTokenizer(True, **more),
    "regex": lambda **more: text.RegexTokenizer(r"\s+|\p{Han}", r"\p{Han}", **more),
    "basic": text.BasicTokenizer,
    "basic_lower": lambda **more: text.BasicTokenizer(True, **more),
    "basic_spaces": lambda **more: text.BasicTokenizer(False, True, Form.NFKC, False, **more),
    "bert": lambda **more: text.BertTokenizer(vocab(), lower_case=True, **more),
    "bert_keeps_unknown": lambda **more: text.BertTokenizer(vocab(), unknown_token="", **more),
}
for name, make in TOKENIZERS.items():
    table.add(name, lambda make=make: through(SENTENCES, make()))
    table.add(
        f"{name}_offsets",
        lambda make=make: through(SENTENCES[:3], make(with_offsets=True), outputs=list("abc")),
    )

TOKENS = [["welcome", "to", "ab", "abc"], ["北"]]
PIPELINES = {
    "marks": lambda: through(["a [CLS][unused1] [b]"], text.BasicTokenizer()),
    "wordpiece": lambda: through(TOKENS, text.WordpieceTokenizer(vocab())),
    "wordpiece_limit": lambda: through(TOKENS, text.WordpieceTokenizer(vocab(), "##", 3, "?")),
    "python": lambda: through(SENTENCES[:2], text.PythonTokenizer(str.split)),
    "case_fold": lambda: through(SENTENCES, text.CaseFold()),
    "nfkc": lambda: through(SENTENCES, text.NormalizeUTF8()),
    "nfd": lambda: through(SENTENCES, text.NormalizeUTF8(Form.NFD)),
    "replace": lambda: through(SENTENCES, text.RegexReplace(r"(\p{Lu})(\w)", "$2$1")),
    "replace_first": lambda: through(SENTENCES, text.RegexReplace(r"\s+", "_", False)),
    "lookup": lambda: through([*TOKENS, "to"], text.Lookup(vocab(), "[UNK]")),
    "lookup_int64": lambda: through([[["to"], ["a"]]], text.Lookup(vocab(), data_type=ms.int64)),
    "to_int": lambda: through([["1", "-20"], " 7"], text.ToNumber(ms.int8)),
    "to_float": lambda: through([["1.5", "1e3"]], text.ToNumber(ms.float32)),
    "add_token": lambda: through(TOKENS, text.AddToken("<s>"), text.AddToken("</s>", False)),
    "add_token_to_rows": lambda: through([[["a"], ["b"]]], text.AddToken("<s>")),
    "truncate": lambda: through([*TOKENS, np.eye(3)], text.Truncate(2)),
    "pad_tokens": lambda: through(TOKENS, ds.transforms.PadEnd([3], "<pad>")),
    "pad_tokens_with_nothing": lambda: through(TOKENS, ds.transforms.PadEnd([3])),
    "window": lambda: through([*TOKENS, [1, 2, 3]], text.SlidingWindow(2)),
    "ngram": lambda: through(TOKENS, text.Ngram(2)),
    "ngram_padded": lambda: through(TOKENS, text.Ngram([1, 3], ("<", 5), (">", 1), "-")),
    "called_directly": lambda: [
        listed(text.WhitespaceTokenizer()("a  b")),
        text.Lookup(vocab())(["to", "a"]),
        text.ToNumber(ms.int32)(["12"]),
        [listed(each) for each in text.UnicodeCharTokenizer(True)("北a")],
    ],
    "pairs": lambda: [
        text.TruncateSequencePair(most)(np.arange(first), np.arange(second))
        for most in (4, 5)
        for first, second in ((1, 2), (4, 4), (1, 7), (7, 1), (3, 4), (4, 3))
    ],
    "bytes_and_back": lambda: listed(text.to_str(text.to_bytes(np.array(["北", "a"])))),
}
for name, case in PIPELINES.items():
    table.add(name, case)

REFUSED = {
    "unknown_word": lambda: through(TOKENS, text.Lookup(vocab())),
    "unknown_token_is_missing": lambda: through(TOKENS, text.Lookup(vocab(), "<unk>")),
    "lookup_of_numbers": lambda: through([1], text.Lookup(vocab())),
    "tokenized_twice": lambda: through(TOKENS, text.WhitespaceTokenizer()),
    "no_number": lambda: through(["x"], text.ToNumber(ms.int32)),
    "number_too_large": lambda: through(["300"], text.ToNumber(ms.uint8)),
    "word_twice": lambda: Vocab.from_list(["a", "a"]),
    "word_is_special": lambda: Vocab.from_list(["a"], ["a"]),
    "truncate_one_text": lambda: through(["abc"], text.Truncate(2)),
}
for name, case in REFUSED.items():
    table.add(name, case, raises=True)


def items(vocabulary):
    return sorted(vocabulary.vocab().items())


@table.case
def tokens_arrive_as_plain_text():
    data = ds.NumpySlicesDataset(["a b a"], "x").map(text.WhitespaceTokenizer())
    ((tokens,),) = data
    return " ".join(tokens), len(set(tokens)), repr(tokens), vocab().tokens_to_ids(tokens)


@table.case
def vocabularies():
    last = Vocab.from_list(["b", "a"], ["<pad>", "<unk>"], special_first=False)
    asked = [last.tokens_to_ids(x) for x in ("a", ["a"], ["a", "?"], np.array(["b", "a"]), [])]
    back = [last.ids_to_tokens(x) for x in (1, [1], [0, 9], np.array([2, 3]))]
    return items(last), items(Vocab.from_dict({"x": 5, "y": 2})), asked, back


@table.case
def vocabulary_of_a_file():
    with saved("vocab.txt", "home,3\n北京,2\nis,1\n") as path:
        options = (), (",",), (",", 2, ["<pad>"]), (",", None, ["<pad>"], False)
        return [items(Vocab.from_file(path, *each)) for each in options]


@table.case
def vocabulary_of_a_dataset():
    def tokens():
        data = ds.NumpySlicesDataset(["d b a b", "c b c e"], "x", shuffle=False)
        return data.map(text.WhitespaceTokenizer())

    options = (), (["x"], (2, None)), ("x", (None, 2), 3, ["<unk>"], False)
    return [items(Vocab.from_dataset(tokens(), *each)) for each in options]


@table.case
def word_vectors():
    found, lines = [], "the 0.5 -1 2\n北京 1e-2 0 3\nthe 9 9 9\nend 4 5 6\n"
    for kind, name, head in (
        (text.Vectors, "a.txt", ""),
        (text.GloVe, "glove.6B.3d.txt", ""),
        (text.FastText, "wiki.vec", "4 3\n"),
    ):
        with saved(name, head + lines) as path:
            whole, part = kind.from_file(path), kind.from_file(path, 2)
        words = [["The", "北京", "end"], "the", ["the"]]
        found += through(words, text.ToVectors(whole))
        found += through(words, text.ToVectors(part, [7.0, 7.0, 7.0], True))
    return found


MARKOV = """#start
-0.3 -3.14e+100 -3.14e+100 -1.4
-3.14e+100 -0.5 -0.9 -3.14e+100
-0.6 -3.14e+100 -3.14e+100 -0.8
-3.14e+100 -0.3 -1.2 -3.14e+100
-0.7 -3.14e+100 -3.14e+100 -0.6
去:-9,小:-2,杭:-2,了:-9,我:-8,明:-9,研:-9
去:-9,明:-2,研:-2,了:-7,我:-9,小:-9,杭:-9
去:-9,明:-9,研:-9,了:-9,我:-9,小:-9,杭:-9
去:-1,我:-1,了:-1,明:-8,研:-8,小:-8,杭:-8
"""
DICTIONARY = "南京 50 n\n南京市 30 n\n市长 40 n\n长江 60 n\n大桥 50 n\n江 9 n\n我 99 r\n去 70 v\n"


@table.case
def chinese_words():
    found, lines = [], ["我去南京市长江大桥", "小明去了杭研\uff0cabc12 3.5", "小明\uff1a杭研我"]
    with saved("hmm.utf8", MARKOV) as model, saved("dict.utf8", DICTIONARY) as words:
        for mode in (text.JiebaMode.MP, text.JiebaMode.HMM, text.JiebaMode.MIX):
            found += through(
                lines[mode == text.JiebaMode.HMM :], text.JiebaTokenizer(model, words, mode)
            )
        tokenizer = text.JiebaTokenizer(model, words, text.JiebaMode.MP, with_offsets=True)
        tokenizer.add_dict({"江大桥": 20000})
        tokenizer.add_word("小明")
        return found, through(lines, tokenizer, outputs=list("abc"))


@table.case
def sentence_pieces():
    with saved("text.txt", "the cat sat on the mat\nthe rat ate the hat\n" * 5) as path:
        model = text.SentencePieceVocab.from_file([path], 20, 1.0, text.SentencePieceModel.BPE, {})
        text.SentencePieceVocab.save_model(model, str(Path(path).parent), "m.model")
        kinds = text.SPieceTokenizerOutType
        pieces = text.SentencePieceTokenizer(model, kinds.STRING)
        ids = text.SentencePieceTokenizer(str(Path(path).with_name("m.model")), kinds.INT)
        return through(["the hat sat"], pieces), through(["the hat sat"], ids)


FILTERS = {
    "LFilter": ([1.0, 0.5, 0.1], [0.4, 0.2, 0.9], False),
    "Biquad": (0.4, 0.2, 0.9, 2.0, 0.5, 0.1),
    "BassBiquad": (8000, 10.0),
    "TrebleBiquad": (8000, -6.0),
    "LowpassBiquad": (8000, 1000.0),
    "HighpassBiquad": (8000, 1000.0, 0.5),
}
for name, arguments in FILTERS.items():
    table.add(name, lambda n=name, a=arguments: getattr(audio, n)(*a)(sample(2, 8)), 1e-4)
