"""A question without its small talk, and with its compounds joined as a table joins them."""

import re

from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.words import EXCEPTIONS, Sentence, is_plain, stem

_BREAK = re.compile(
    r"(?<=[a-z]{3}[.!])\s+|(?<=\?)\s+|(?<=[:;])\s+|\s+[-–—]+\s+|(?<=,)\s+(?=[a-z]+ )"
)
_ASKING = re.compile(r"\b(?:how|what|which|who|total|average|count|number of)\b|whats", re.I)
_SMALL_TALK = re.compile(
    r"\b(?:hi|hello|hey|morning|quick|sorry|thanks?|cheers|please|curious|curiosity|interest"
    r"|wondering|question|ask(?:s|ed|ing)|wants?|needs?|i|me|my|report|meeting|board)\b",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"^\W*(?:(?:hi|hello|hey|so|ok|and|please)\b\W*)*"
    r"(?:(?:(?:can|could|would) (?:you|someone|anyone) )?(?:please )?(?:tell|remind|let) (?:me|us)"
    r"(?: know)? |(?:do you|does anyone|i need to|i want to|i['’]d like to) know )?",
    re.IGNORECASE,
)
_ROUNDING = re.compile(
    r",? \(?(?:(?:rounded )?to the nearest \w+(?: number)?"
    r"|(?:rounded )?(?:to )?(?:\d|one|two|three|no) ?(?:decimals?(?: places?)?|d\.?p\b\.?))"
    r"(?: is (?:fine|enough)| will do)?\)?",
    re.I,
)
_RESTRICTING = {"only", "just", "ignore", "ignoring", "ones", "those", "leave", "skip"}
_PAIR = re.compile(r"\b([A-Za-z]+)[- ](?=([A-Za-z]+)\b)")


def _is_small_talk(clause: str, frame: Frame) -> bool:
    """`Quick one for marketing:` is, and `for Juniper Cafes:` or `ignoring refunds,` is not."""
    is_sentence = clause[:1].isupper() and clause.endswith((".", "!")) and clause.count(" ") > 2
    if _ASKING.search(clause) or not (is_sentence or _SMALL_TALK.search(clause)):
        return False
    return not any(
        word.low in vocabulary.STRUCTURE_WORDS
        or word.low in _RESTRICTING
        or word.key in EXCEPTIONS
        or word.text[0].isdigit()
        or (at and word.text.istitle() and word.text != "I")
        or (not is_plain(word) and frame.knows(word.key))
        for at, word in enumerate(Sentence(clause).words)
    )


def tidied(question: str, frame: Frame) -> str:
    question = re.sub(r"\ball told\b", "altogether", _ROUNDING.sub("", question))
    question = re.sub(r"(?i)\b(?:(?:can|could) you )?(?:add|tot) up\b", "total", question)
    if not frame.holds("on time"):
        question = re.sub(r"\bon[ -]time\b", "not late", question)
    clauses = _BREAK.split(question)
    if any(map(_ASKING.search, clauses)) and len(clauses) > 1:
        kept = [clause for clause in clauses if not _is_small_talk(clause, frame)]
        question = " ".join(kept) if kept != clauses else question

    def joined(pair: re.Match[str]) -> str:
        """ "Call-outs" for a file of callouts; the "top" of "top-ups" is no superlative."""
        return pair[1] if stem(pair[1] + pair[2]) in frame.title_keys else pair[0]

    return _PAIR.sub(joined, _REQUEST.sub("", question, count=1) or question)
