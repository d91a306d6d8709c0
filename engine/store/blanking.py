"""Taking what deleted documents said out of a job's events, or out of an evaluation's result."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from manyhop.engine.store.job_tables import quotes_in

DELETED = "[deleted]"
"""What stands in a stored job where a deleted document was quoted."""

_PROSE = frozenset((
    "quote", "explanation", "value", "label", "answer", "note", "text", "about", "reason",
    "warnings",
))  # fmt: skip
_LETTER = r"[^\W\u3040-\u9fff]"
"""One that makes a word go on. Chinese and Japanese have no gaps between words."""

_FIGURE = re.compile(r"\d(?:[\d,.]*\d)?")

Record = dict[str, Any]


class Blanker:
    """Blanks quotes, the sentences written from them, and the values read from them."""

    def __init__(self, data: Any, is_gone: Callable[[Record], bool]) -> None:
        """`is_gone` judges a support or a citation."""
        self._is_gone = is_gone
        records = list(_records(data))
        texts = {
            text
            for record in records
            if any(map(is_gone, _basis(record, "support", "supports")))
            for field in ("quote", "text", "about")
            if (text := record.get(field))
        }
        # An explanation gives a quote in any of these forms.
        texts |= {" ".join(text.split()) for text in texts}
        texts |= {text.rstrip(".") for text in texts}
        self._texts = sorted(texts - {"", DELETED}, key=len, reverse=True)
        self._values = self._lost_values(records) - {DELETED}
        self._within = _any_of(v for v in self._values if v.lower() not in ("yes", "no"))

    def _lost_values(self, records: list[Record]) -> set[str]:
        """Less those that the asker wrote, or that a remaining document gave as well."""
        lost: set[str] = set()
        kept = [r[key] for r in records for key in ("query", "question") if key in r]
        for record in records:
            if not (basis := _basis(record, "support", "supports", "citations")):
                continue
            gone = [s["quote"] for s in basis if self._is_gone(s) or s["quote"] == DELETED]
            for value in _values_of(record):
                # A total or a duration is in no quote, but only its sources can give it.
                if len(gone) == len(basis) or any(map(_any_of([value]).search, gone)):
                    lost.add(value)
                elif "citations" not in record:
                    kept.append(value)
        known = "\n".join(text for text in kept if isinstance(text, str))
        lost |= self._lost_figures(records)
        return {value for value in lost if not _any_of([value]).search(known)}

    def _lost_figures(self, records: list[Record]) -> set[str]:
        """A worked sum, as "12 at £5 each is £60", repeats figures that are no step's value."""
        figures: dict[bool, set[str]] = {True: set(), False: set()}
        for support in quotes_in(records):
            figures[self._is_gone(support)].update(_FIGURE.findall(support["quote"]))
        return figures[True] - figures[False]

    def __call__(self, data: Any, field: str = "") -> Any:
        if isinstance(data, dict):
            return {key: self(value, key) for key, value in data.items()}
        if isinstance(data, list):
            return [self(value, field) for value in data]
        if field == "token":  # Streamed text may copy the document, a word at a time.
            return ""
        if not isinstance(data, str) or field not in _PROSE:
            return data
        for text in self._texts:
            data = data.replace(text, DELETED)
        if field == "quote":  # Another document's stays verbatim.
            return data
        return DELETED if data in self._values else self._within.sub(DELETED, data)


def overtaken(result: Record, end: Record) -> Record:
    """A result that was made before its job was blanked, given the job's last event as it is now.

    The log no longer tells which values were lost, so the trace's texts and the reasons all go.
    """
    result = copy.deepcopy(result)
    for record in _records(result):
        record.update(dict.fromkeys(record.keys() & {"text", "reason"}, DELETED))
    return result | {k: end[k] for k in ("answer", "explanation", "citations", "steps") if k in end}


def _records(data: Any) -> Iterator[Record]:
    if isinstance(data, dict):
        yield data
        data = list(data.values())
    if isinstance(data, list):
        for value in data:
            yield from _records(value)


def _basis(record: Record, *fields: str) -> list[Record]:
    return list(quotes_in(record if "quote" in record else [record.get(f) for f in fields]))


def _values_of(record: Record) -> list[str]:
    """Of a finding, a rival or an answer."""
    parts = [record, *record.get("items", ()), *record.get("steps", ())]
    return [value for part in parts if (value := part.get("value") or part.get("answer"))]


def _any_of(values: Iterable[str]) -> re.Pattern[str]:
    """As whole words and numbers. A citation's mark or a step's reference is no value."""
    choices = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)"
    return re.compile(
        rf"(?:(?<!{_LETTER})|(?!{_LETTER}))(?<![\[#])(?<!\d[.,])(?:{choices})"
        rf"(?:(?!{_LETTER})|(?<!{_LETTER}))(?![.,]\d)",
        re.IGNORECASE,
    )
