"""Search tokens. Only tokens are normalised: quoted text never is.

Segments hold the output of this module, so a change to it needs a new `manifest.FORMAT`.
"""

import re
import unicodedata
from functools import lru_cache

import tantivy

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
"""Scripts written without spaces between words, or with particles joined on."""

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been being but by can could did do does for from
        had has have he her here hers him his how i if in into is it its many me much my of on or
        our ours s shall she should so t than that the their them then there these they this those
        to us was we were what when where which who whom whose why with would you your""",
    )
)

_ALNUM = rf"[^\W_{CJK}]"
_TOKEN = re.compile(rf"[{CJK}]+|{_ALNUM}+(?:(?:[-\u2010-\u2013]|(?<=\d)[.,](?=\d)){_ALNUM}+)*")
_IS_CJK = re.compile(rf"[{CJK}]")
_HYPHEN = re.compile(r"[-\u2010-\u2013]")
_RUN = re.compile(r"\d+(?:\.\d+)*|[^\W\d]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_ACCENT = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST = 64

_stemmer = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    .filter(tantivy.Filter.stemmer("english"))
    .build()
)


def is_cjk(text: str) -> bool:
    return _IS_CJK.match(text) is not None


def fold(word: str) -> str:
    """Without case, accents or width: Ｚürich is zurich."""
    if word.isascii():
        return word.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", word).casefold())
    return unicodedata.normalize("NFC", bare).translate(_STROKED)


def code_form(code: str) -> str:
    """What the codes of one series share, as Q2 and Q3 do."""
    return re.sub(r"\d", "0", code)


def tokens(text: str) -> list[str]:
    """Words, codes, numbers and runs of CJK, in their own case."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text))


def terms(text: str) -> list[str]:
    """What keyword search matches, in order.

    >>> terms("The forklifts FX-207 叉车")
    ['forklift', 'fx207', 'fx', '207', '叉', '车', '叉车']
    """
    found = tokens(text)
    # Capitals tell IT from it, unless everything is in capitals.
    if len(found) > 3 and text.isascii() and text.isupper():
        found = [token.lower() for token in found]
    return [term for token in found for term in token_terms(token)]


@lru_cache(maxsize=200_000)
def token_terms(token: str) -> tuple[str, ...]:
    if is_cjk(token):
        return (*token, *(token[i : i + 2] for i in range(len(token) - 1)))
    folded = _THOUSANDS.sub("", fold(token))[:_LONGEST]
    if folded in STOP_WORDS:
        return (folded,) if len(token) > 1 and token.isupper() else ()
    runs = _RUN.findall(folded)
    words = [_stem(run) for run in runs if run not in STOP_WORDS]
    if len({run[0].isdigit() for run in runs}) < 2:
        return tuple(words)
    # A code matches however it is hyphenated. The 11 of H11 says nothing alone.
    shortest = 2 if _HYPHEN.search(folded) else 3
    return ("".join(runs), *(word for word in words if len(word) >= shortest))


def _stem(word: str) -> str:
    return _stemmer.analyze(word)[0]
