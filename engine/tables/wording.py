"""A question in the words that the rest reads: idioms made plain, and a table's own terms."""

import re

from manyhop.engine.documents.types import Column
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.remarks import without_remarks
from manyhop.engine.tables.words import (
    EXCEPTIONS,
    Sentence,
    is_function,
    is_plain,
    keys,
    root,
    stem,
)

_IDIOMS = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"\b(?:all told|in all(?=\W*$)|(?:add|tot|adds|added) up to(?=\W*$))", "altogether"),
        (r"\b(?:(?:can|could) you )?(?:add|tot) up\b", "total"),
        (r"^(.*?)\b(?:what (?:did|do|does|has|have))(.*) come to\b", r"\1total\2"),
        (r"(?:\bno\.?|#) of\b", "number of"),
        (r"\b(?:turn|turned|show|showed) up\b", "came"),
        (r"\bturn(?:ed|s)? out to be\b", "were"),
        (r",? \(?(?:before|ex\.?|excl\.?|excluding|net of) (?:vat|gst|tax)\b\)?", " net"),
        (r",? \(?(?:including|incl?\.?) (?:vat|gst|tax)\b\)?", " gross"),
        (r"\bleav(?:e|ing) out\b", "excluding"),
        (r"\bled to\b", "had"),
        (r"\bput right\b", "fix"),
        (r"\bwhat(?= (?:did|have) we (?:bill|charge|invoice|pay|paid|spen[dt]))", "how much"),
        (r"\b(?:rather than|instead of|as opposed to)\b", "not"),
        (r" (?:right now|at the moment|at present|to date|as it stands)\b", ""),
        # These widen the question to rows that it has anyway.
        (r",? \(?(?:whatever|regardless of|irrespective of) (?:the |its |their )?\w+\)?", ""),
        (r"(?:, ?| \()(?:of )?(?:any|all) (?:status|type|kind|outcome|reason)(?:e?s)?\b\)?", ""),
    )
]
_INCLUDING = re.compile(
    r"(?:(?:, ?| \()(?:including|incl\.|counting|whether)(?! only) [^,?()]*\)?"
    r"|, \w+(?: ones)? included)(?=\W*$)",
    re.IGNORECASE,
)
_PAIR = re.compile(r"\b([A-Za-z]+)[- ](?=([A-Za-z]+)\b)")


def _without_inclusion(question: str, frame: Frame) -> str:
    """`Including cancelled ones` adds nothing. Another customer does, and so does `labour`."""
    if not (found := _INCLUDING.search(question)):
        return question
    rest = question[: found.start()] + question[found.end() :]

    def chosen_by(text: str) -> set[Column]:
        phrases = (p for key in keys(text) for p in frame.phrases_with.get(root(key), ()))
        return {cell.column for phrase in phrases for cell in frame.phrases.get(phrase, ())}

    named = [word for word in Sentence(found[0]).words if not is_plain(word)]
    is_rows = any(word.key in EXCEPTIONS or word.low.endswith("ed") for word in named)
    included = chosen_by(" ".join(word.text for word in named))
    is_idle = (is_rows or included or "whether" in found[0]) and not included & chosen_by(rest)
    return rest if is_idle else question


def _in_its_terms(question: str, frame: Frame) -> str:
    """`Cell count` becomes `SCC`, where a document explains the header so."""
    for meaning, term in frame.glosses.items():
        sentence = Sentence(question)
        words = sentence.words
        runs = (
            words[start : start + length]
            for length in range(len(meaning), 0, -1)
            for start in range(len(words) - length + 1)
        )
        for run in runs:
            said = tuple(word.key for word in run)
            is_part = any(meaning[at : at + len(run)] == said for at in range(len(meaning)))
            is_new = any(not is_plain(word) and word.key not in frame.name_keys for word in run)
            if is_part and is_new and 2 * len(run) >= min(len(meaning), 3):
                if not frame.holds(sentence.text[run[0].start : run[-1].end]):
                    question = sentence.text[: run[0].start] + term + sentence.text[run[-1].end :]
                break
    return question


def _with_initials(question: str, frame: Frame) -> str:
    """`Next of kin` becomes `nok`, where a header has that."""
    for short in sorted(word for word in frame.short_words if len(word) > 2):
        pattern = r"\b" + r"[ -]".join(f"{re.escape(letter)}[a-z]+" for letter in short) + r"\b"
        for found in re.finditer(pattern, question, re.IGNORECASE):
            words = Sentence(found[0]).words
            is_phrase = words[0].low != short and not (
                is_function(words[0]) or is_function(words[-1])
            )
            if is_phrase and sum(not frame.knows(word.key) for word in words) > 1:
                return question.replace(found[0], short)
    return question


def tidied(question: str, frame: Frame) -> str:
    for idiom, plain in _IDIOMS:
        question = idiom.sub(plain, question)
    question = _without_inclusion(question, frame)
    if not frame.holds("on time"):
        question = re.sub(r"\bon[ -]time\b", "not late", question)
    if not {"no", "show"} <= frame.name_keys:
        absent = next(filter(frame.holds, ("no show", "DNA", "did not attend")), "not attended")
        question = re.sub(r"(?i)\bno[ -]?shows?\b", absent, question)

    def joined(pair: re.Match[str]) -> str:
        """ "Call-outs" for a file of callouts; the "top" of "top-ups" is no superlative."""
        first = (pair[1], stem(pair[1]))
        return next((one for one in first if stem(one + pair[2]) in frame.name_keys), pair[0])

    question = _PAIR.sub(joined, without_remarks(question, frame))
    return _in_its_terms(_with_initials(question, frame), frame)
