"""Cut text into slices that fit, at the strongest boundary available."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

from manyhop.engine.language import HAN

LIST_MARK = r"(?:[-*+•▪◦–]|\(?\d{1,3}[.)]|\(?[a-z]\))[ \t]"

_HAN = re.compile(f"[{HAN}]")
_WORD = re.compile(rf"[^\s{HAN}，。、；：！？（）《》“”]+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|\d{1,2}|[A-Z]{1,2}|\S")
_ABBREVIATIONS = "Mr Mrs Ms Dr Prof St No Nos Mt Jr Sr Co Inc Ltd Gen Capt Rev Fig vs approx ca"
_SENTENCE_END = re.compile(
    r"(?:\.(?<!\b[A-Za-z]\.)"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS.split())
    + r"(?<!^\d\.)(?<!^\d\d\.)|[!?])[\"'”’)\]*_]*\s+(?![a-z\s])|[。！？]+[”’）」]*\s*",
    re.MULTILINE,
)
_BOUNDARIES = (
    re.compile(rf"\n\s*\n(?!\s*+{LIST_MARK})"),  # a list stays with its lead-in
    re.compile(rf"\n(?=\s*+{LIST_MARK})"),
    _SENTENCE_END,
    re.compile(r"\n"),
    re.compile(r"[;:,]\s+|[；：，、]"),
)
_OVERLAP_CHARS = 40


def count_words(text: str) -> float:
    if text.isascii():
        return len(text.split())
    return len(_WORD.findall(text)) + 0.6 * len(_HAN.findall(text))


def count_tokens(text: str) -> int:
    """An estimate that errs high for subword vocabularies, so parsing needs no tokenizer."""
    return sum(1 + len(piece) // 6 + len(piece) // 14 * 3 for piece in _PIECE.findall(text))


def sentences(text: str) -> list[str]:
    cuts = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    return [part for start, end in pairwise(cuts) if (part := text[start:end].strip())]


def clip(text: str, words: int, tokens: int) -> str:
    """The start of the text on one line, within both limits."""
    text = " ".join(text[: 40 * words].split())
    while count_words(text) > words or count_tokens(text) > tokens:
        head, _, last = text.rpartition(" ")
        text = head if head and len(last) < 20 else text[: len(text) * 9 // 10]
    return text


def split(text: str, words: int, tokens: int) -> list[str]:
    """Exact slices of about equal size. They overlap only where a cut falls within a clause."""

    def load(start: int, end: int) -> float:
        part = text[start:end]
        return max(count_words(part) / words, count_tokens(part) / tokens)

    def atoms(start: int, end: int, depth: int) -> Iterator[tuple[int, int, float]]:
        size = load(start, end)
        if size <= 1:
            yield start, end, size
        elif depth < len(_BOUNDARIES):
            cuts = [match.end() for match in _BOUNDARIES[depth].finditer(text, start, end)]
            for left, right in pairwise([start, *cuts, end]):
                yield from atoms(left, right, depth + 1)
        else:
            middle = (start + end) // 2
            overlap = min(_OVERLAP_CHARS // 2, (end - start) // 8)
            left_end = text.find(" ", middle + overlap, middle + 2 * overlap)
            right_start = text.rfind(" ", middle - 2 * overlap, middle - overlap)
            yield from atoms(start, max(left_end, middle + overlap), depth)
            yield from atoms(middle - overlap if right_start < 0 else right_start, end, depth)

    pieces = list(atoms(0, len(text), 0))
    remaining = sum(size for _, _, size in pieces)
    slices, first, last, filled = [], 0, 0, 0.0
    for start, end, size in pieces:
        share = remaining / max(1, math.ceil(remaining - 1e-9))
        if filled and (filled + size > 1 or filled + size / 2 > share + 1e-9):
            slices.append((first, last))
            remaining, first, filled = remaining - filled, start, 0.0
        filled, last = filled + size, end
    slices.append((first, len(text)))
    return [part for start, end in slices if (part := text[start:end].strip())]
