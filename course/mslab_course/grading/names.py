"""Names and ids as people and spreadsheets write them."""

import functools
import re
import unicodedata

_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"  # with kana and hangul
_NUMERAL = "[一二三四五六七八九十]"
# What a file's name says about the work, and not about its author.
_ABOUT_WORK_HAN = (
    f"第{_NUMERAL}*[章次周节讲]?|(?:作业|实验|练习){_NUMERAL}*|报告|课后|最终版?|修改版?|补交|迟交|"
    f"提交|重交|副本|答案|代码|附件|深度学习|神经网络|机器学习|人工智能|的|同学|{_NUMERAL}班|"
    r"(?<=\d)[班级组]|(?:(?<=第\d)|(?<=第\d\d))[章次周节讲]"
)
_ABOUT_WORK = re.compile(
    "(?:homework|assignment|exercise|solution|submission|notebook|answer|chapter|lab|task)s?|hw|ex|"
    "ch|week|lesson|sheet|project|report|quiz|part|final|late|new|old|fixed|corrected|revised|"
    "updated|resubmission|resubmit|draft|done|solved|completed?|version|copy|untitled|my|mine|"
    "work|code|ipynb|mslab|mindspore|(?:haus)?aufgabe|abgabe|blatt|ue?bung|loe?sung|devoir|"
    f"exercice|tarea|ejercicio|compito|zadanie|[章次周节讲班级组]|{_ABOUT_WORK_HAN}"
)
# A common family name and a given name, but none of the subject's words that begin like one.
_CHINESE_NAME = re.compile(
    "(?!张量|向量|方[差法案程]|范数|任务|程序|高[级数维斯]|余弦|金融|白化|周[一二三四五六日末]$)"
    "(?:欧阳|司马|上官|诸葛|[王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓韩冯曹彭曾肖田董"
    "潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆范汪廖石金韦贾夏付傅方邹熊白孟秦邱侯江尹薛闫段雷"
    "龙黎史陶贺毛郝顾龚邵万覃武钱戴严莫孔向常汤康易乔赖施洪牛樊葛邢齐伍庞颜倪庄聂章鲁岳翟殷詹申耿"
    "兰焦俞左柳甘祝包宁尚舒阮柯纪梅童凌毕季裴霍涂苗谷盛曲翁冉骆蓝游辛靳柴鲍华喻祁蒲房滕屈饶牟艾尤"
    f"穆卓古吉缪车项芦褚娄窦戚岑景党宫费卜冷晏席卫米柏宗瞿桂佟臧闵苟邬卞姬仇栾隋刁沙荣巫寇桑郎甄"
    f"張劉陳楊黃趙吳孫馬羅鄭謝許鄧韓馮蕭葉蘇呂盧鍾賴])[{_HAN}]{{1,2}}"
)
_STROKED = str.maketrans("łøđðħ\u0131", "loddhi") | {ord("æ"): "ae", ord("œ"): "oe", ord("þ"): "th"}
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "đ": "dj"})
_WORD = re.compile(
    rf"\d+|{_ABOUT_WORK_HAN}|(?:(?!{_ABOUT_WORK_HAN})[{_HAN}])+|(?:(?![{_HAN}])[^\W\d_])+"
)
_DATE = re.compile(r"20\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?")
ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+?\d+")  # what Excel leaves of an id of 12 digits


@functools.lru_cache(maxsize=50_000)
def words(text: str) -> tuple[str, ...]:
    """Without case or accents. `AnnLee2` and `张伟作业2` have three words each."""
    letters = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    bare = "".join(c for c in letters if not unicodedata.combining(c)).translate(_STROKED)
    return tuple(_WORD.findall(unicodedata.normalize("NFC", bare)))


def plain(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(words(text))


def printable(text: str) -> str:
    """A student's text must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def spellings(name: str) -> set[str]:
    """Where there is no `ü`, Müller may write `Mueller`, and Lü `Lv`."""
    lower = unicodedata.normalize("NFC", " ".join(re.split(r"(?<=[a-z])(?=[A-Z])", name))).lower()
    return {lower, lower.translate(_SPELT_OUT), re.sub("(?<=[ln])ü", "v", lower)}


def is_chinese_name(word: str) -> bool:
    return _CHINESE_NAME.fullmatch(word) is not None


def is_han(text: str) -> bool:
    """Whether it is in a script that puts no space between family name and given name."""
    return re.fullmatch(f"[{_HAN} ]+", text) is not None


def is_about_work(word: str) -> bool:
    return _ABOUT_WORK.fullmatch(word) is not None


def is_date(number: str) -> bool:
    return _DATE.fullmatch(number) is not None


def personal(label: str) -> list[str]:
    """The words that may tell who it is: `ann_hw2` and `Ann final` have the same."""
    found = words(label)
    return [
        word
        for before, word in zip(("", *found), found, strict=False)
        if not is_about_work(word)
        and not (word.isdigit() and len(word) < 3 and is_about_work(before))
    ]


@functools.lru_cache(maxsize=50_000)
def key(label: str) -> str:
    """What two labels share if, with no roster to ask, they are one student's."""
    accents = [c for c in unicodedata.normalize("NFD", label) if unicodedata.combining(c)]
    return " ".join(
        [*sorted(personal(label) or words(label) or [label], key=str.isdigit), *accents]
    )


def id_key(id: str) -> str:
    """An id without its punctuation, or the zeros that a spreadsheet drops."""
    return plain(id).lstrip("0") or plain(id)


def same_id(typed: str, id: str) -> bool:
    """Whether a cell can be what a spreadsheet made of the id."""
    if ROUNDED.fullmatch(typed) and id.isdecimal():
        digits = len(re.sub(r"[.,]|[Ee].*", "", typed))
        return float(typed.replace(",", ".")) == float(f"{float(id):.{digits - 1}e}")
    cut = id[:15].ljust(len(id), "0") if id.isdecimal() else id  # Excel keeps 15 digits
    return id_key(unformatted(typed)) in (id_key(id), id_key(cut))


def unformatted(id: str) -> str:
    """An id without the marks that a spreadsheet's number format gave it."""
    id = re.sub(r"""^(?:'(\d+)|="(.*)")$""", r"\1\2", unicodedata.normalize("NFKC", id))
    id = re.sub(r"^(\d+)[.,]00?$", r"\1", id)
    return re.sub(r"\D", "", id) if re.fullmatch(r"\d{1,3}([ ,.']\d{3})+", id) else id
