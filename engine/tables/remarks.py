"""A question without what is said around it: greetings, reasons for asking, notes on rounding."""

import re

from manyhop.engine.documents.dates import MONTH_NAME
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.words import EXCEPTIONS, Sentence, Word, is_plain, keys, root

_WH = r"how|what|whats|which|who|where"
_BREAK = re.compile(
    r"(?<=[a-z\d]{2}[.!])(?<!Dr\.|St\.|Mr\.|No\.|no\.)\s+|(?<=\?)\s+|(?<=[:;])\s+|\s+[-–—]+\s+"
    rf"|(?<=,)\s+(?=[a-z]+[ '’?]|[a-z]+$)|(?<= know)\s+(?={_WH}|the )|(?<=asking)\s+(?={_WH})"
    rf"|(?:(?<=I need)|(?<=I want)|(?<=wants)|(?<=needs))\s+(?=the (?:number|total|average) )"
)
_ASKING = re.compile(rf"\b(?:{_WH}|total|average|avg|count|number of|sum of)\b", re.IGNORECASE)
_CHAT = re.compile(
    r"\b(?:hi|hiya|hello|hey|kia ora|g.day|morning|afternoon|quick"
    r"|sorry|thanks?|cheers|please|curious|curiosity|interest"
    r"|wondering|question|ask(?:s|ed|ing)?|wants?|needs?|i|me|my|you|for us"
    r"|report|meeting|board|review"
    r"|that (?:number|figure)|idea|newsletter|audit|update|slides?|presentation"
    r"|for an?|today|tomorrow|later|again|(?:is|are|re) (?:\w+ing|on|in|due|here|after))\b"
    r"|^(?!looking|counting|including|ignoring|using|going|during)(?:got|[a-z]{2,}ing) \w",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"^\W*(?:(?:hi|hello|hey|so|ok|and|please)\b\W*)*"
    r"(?:(?:(?:can|could|would) (?:you|someone|anyone) (?:be able to )?)?(?:please )?"
    r"(?:(?:tell|remind|let|give|get) (?:me|us)(?: know)?|(?:check|find out|work out|look up)"
    rf"(?= (?:{_WH}|the)\b)) |(?:do you|does anyone|i need to|i want to|i['’]d like to) know )?",
    re.IGNORECASE,
)
_ROUNDING = re.compile(
    r",? \(?(?:(?:rounded )?to the nearest \w+(?: number)?"
    r"|(?:rounded )?(?:to )?(?:\d|one|two|three|no) ?(?:decimals?(?: places?)?|d\.?p\b\.?))"
    r"(?: is (?:fine|enough)| will do)?\)?",
    re.I,
)
_RESTRICTING = {"only", "just", "ignore", "ignoring", "ones", "those", "leave", "skip"}
_RESTRICTING |= vocabulary.STRUCTURE_WORDS - {"today", "tomorrow", "yesterday", "next", "before"}
_PERSONAL = re.compile(
    r"\b(?:their|they|them|his|he|him|her|she"
    r"|(?<!are )(?<!is )(?<!were )(?<!was )(?<!have )(?<!has )there)\b",
    re.IGNORECASE,
)
_BARE_COUNT = re.compile(r"\bhow many(?= (?:were|are|have|had|did|do|went|came|in)\b)", re.I)
_ELLIPTICAL = re.compile(rf"\b(?:it|its|these|those)\b|{_BARE_COUNT.pattern}", re.IGNORECASE)
_WHEN = re.compile(rf"{MONTH_NAME}|\d.*", re.IGNORECASE)
_WEEKDAY = re.compile(r"[a-z]{3,6}day")


def _is_mishap(word: Word) -> bool:
    """Late or cancelled orders are, but the asker's writing or chasing is not."""
    return word.key in EXCEPTIONS and not word.low.endswith("ing")


def _telling(clause: str, frame: Frame) -> list[Word]:
    """The words of a remark that might choose among the rows."""
    return [
        word
        for at, word in enumerate(Sentence(clause).words)
        if (_WHEN.fullmatch(word.text) and word.text != "may")
        or (at and word.text.istitle() and word.text != "I" and not _WEEKDAY.fullmatch(word.low))
        or (not is_plain(word) and (_is_mishap(word) or frame.knows(word.key)))
    ]


def _kept(clause: str, asking: str, frame: Frame) -> tuple[str, str]:
    """What stays of a clause in its place, and what the question refers back to.

    `Quick one for marketing:` goes, `ignoring refunds,` stays, and of `I'm ringing Juniper Cafes,
    what do they owe`, the name joins the question.
    """
    is_sentence = clause[:1].isupper() and clause.endswith((".", "!")) and clause.count(" ") > 2
    lows = {
        word.low for word in Sentence(re.sub(r"(?i)\bjust (?=\w+(?:ous|ing))", "", clause)).words
    }
    if _ASKING.search(clause) or not (is_sentence or _CHAT.search(clause)) or lows & _RESTRICTING:
        return clause, ""
    said = keys(asking)
    telling = [word for word in _telling(clause, frame) if word.key not in said]
    values = [
        word
        for word in telling
        if not word.text.islower() or (word.key,) in frame.phrases or _is_mishap(word)
    ]
    if _PERSONAL.search(asking) and not any(root(key) in frame.phrases_with for key in said):
        # Whoever they are, they must not be lost.
        return ("", " ".join(word.text for word in values)) if values else (clause, "")
    if _PERSONAL.search(asking):
        return "", " ".join(word.text for word in values)
    if _ELLIPTICAL.search(asking):
        return "", " ".join(word.text for word in telling)
    return (clause if values else ""), ""


def without_remarks(question: str, frame: Frame) -> str:
    clauses = _BREAK.split(question := _ROUNDING.sub("", question))
    if len(clauses) > 1 and (asking := " ".join(filter(_ASKING.search, clauses))):
        kept, meant = zip(*(_kept(clause, asking, frame) for clause in clauses), strict=True)
        if list(kept) != clauses:
            question = " ".join(filter(None, kept))
        if named := " ".join(filter(None, meant)):
            question, is_counted = _BARE_COUNT.subn(lambda m: f"{m[0]} {named}", question, count=1)
            question = question if is_counted else f"{question.rstrip('?.,')} for {named}?"
    return _REQUEST.sub("", question, count=1) or question
