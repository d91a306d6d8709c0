"""A question with its slips of typing mended, where the table or the grammar has the word."""

import calendar
from collections.abc import Mapping

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from manyhop.engine.documents.dates import MONTHS
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.reading import INFERRED, Doubt, Reading
from manyhop.engine.tables.words import ROWS, Word, is_doer, is_general, stem, synonyms

_GENERAL = " ".join(vocabulary.SYNONYMS).split()
_OTHERS = {"number", "total", "length", *map(str.lower, calendar.month_name)}
_GRAMMAR = vocabulary.CUE_WORDS | vocabulary.STRUCTURE_WORDS | vocabulary.FUNCTION_WORDS
_GRAMMAR = frozenset(word for word in _GRAMMAR | _OTHERS if len(word) > 4)


def _mended(word: Word, frame: Frame, is_unplaced: bool) -> str | None:
    """A slip can hide a word's ending from the stemmer, so whole words are compared first."""
    nouns = {*frame.name_words, *vocabulary.ROWS}
    whole = {*_GRAMMAR, *nouns, *(f"{noun}s" for noun in nouns)}
    whole |= {w for w in _GENERAL if is_unplaced and synonyms(stem(w)) & frame.name_keys}
    slips = [w for w in whole if w[0] == word.low[0] and OSA.distance(w, word.low) == 1]
    # "Fitted" is no slip for "fitter".
    slips = [w for w in slips if not word.low.endswith("ed") or w.endswith("ed")]
    if len(slips) == 1 and len(word.low) > 5 - is_unplaced:
        return slips[0]
    near = [key for key in frame.keys if key[0] == word.key[0] and key[:3] not in MONTHS]
    found = process.extract(word.key, near, scorer=fuzz.ratio, score_cutoff=82, limit=2)
    is_clear = len(found) == 1 or (found and found[0][1] > found[1][1])
    return found[0][0] if is_clear and is_unplaced and len(word.key) > 4 else None


def respelt(reading: Reading, leftovers: Mapping[int, Doubt]) -> str:
    text = reading.text
    # A word may have been linked by its form alone: a `suplier` is someone.
    guessed = {at for at in reading.naming if is_doer(reading.low(at))}
    for at in sorted({*leftovers, *guessed}, reverse=True):
        word, is_unplaced = (
            reading.words[at],
            at in leftovers and leftovers[at].confidence < INFERRED,
        )
        is_known = word.low in _GRAMMAR or is_general(word.key) or word.key in ROWS
        is_unknown = not (is_known or reading.frame.knows(word.key))
        if (
            word.key.isalpha()
            and is_unknown
            and (mended := _mended(word, reading.frame, is_unplaced))
        ):
            text = text[: word.start] + mended + text[word.end :]
    return text
