"""Words that the table does not have: ask the documents, the encoders and lastly the generator."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from manyhop.engine.access import Scope
from manyhop.engine.documents.splitting import sentences
from manyhop.engine.documents.types import Column, Passage
from manyhop.engine.language import knows
from manyhop.engine.services import Services
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell, Frame
from manyhop.engine.tables.paraphrases import is_general, measured, paraphrased, phrase_around
from manyhop.engine.tables.reading import INFERRED, SETTLED, Doubt, Hint, Hints, Reading
from manyhop.engine.tables.syntax import is_counted, is_name, is_verb
from manyhop.engine.tables.units import UNITS, spelt_out
from manyhop.engine.tables.words import Keys, Sentence, Word, is_doer, keys, name_keys, synonyms

_PASSAGES = 12
_MAX_WORDS = 4
_COMMON_DOCUMENTS = 3
_AMOUNT_OF = ("much", "most", "least", "total", "average")
_UNRELATED_LOGIT, _CLEAR_LEAD = -11.0, 3.0
_DEFINING = re.compile(
    r"[\s*_\"“”(:=–—-]*(?:(?:means|denotes|indicates|marks|stands for|is|are)\s+)?"
    r"(?:the |an? (?:\w+ )?)?"
)


def _cells_in(sentence: Sentence, frame: Frame) -> Iterator[tuple[Cell, int, int]]:
    """The table's values in a sentence, each with its range of characters."""
    for start in range(len(sentence.words)):
        for end in range(start + 1, min(start + 4, len(sentence.words)) + 1):
            words = sentence.words[start:end]
            for cell in frame.phrases.get(tuple(word.key for word in words), ()):
                if sentence.text[words[0].start : words[-1].end] == cell.spelling:
                    yield cell, words[0].start, words[-1].end


def _mentions(word: Word, passages: Sequence[Passage]) -> Iterator[tuple[Passage, Sentence, Word]]:
    for passage in passages:
        for text in () if passage.cells else sentences(passage.text.replace("\n- ", ". ")):
            sentence = Sentence(text)
            if found := next((other for other in sentence.words if other.key == word.key), None):
                yield passage, sentence, found


def _equated(sentence: Sentence, word: Word, frame: Frame) -> list[Cell]:
    """As in `P1 means urgent`, or else `the flagship, H17`."""
    codes = [found for found in _cells_in(sentence, frame) if not found[0].value.islower()]
    text = sentence.text
    defined = [c for c, _, end in codes if _DEFINING.fullmatch(text, end, word.start)]
    is_quoted = re.search(r"[\"“](?:the )?$", text[: word.start])
    defined += [c for c, _, end in codes if is_quoted and 0 < word.start - end < 40][-1:]
    return defined or [c for c, start, _ in codes if text[word.end : start].strip() in (",", "(")]


def _defined(word: Word, passages: Sequence[Passage], frame: Frame) -> Hint | None:
    """The one value that a sentence equates with the word."""
    found = [
        (cell, p) for p, text, at in _mentions(word, passages) for cell in _equated(text, at, frame)
    ]
    if len({(cell.column, cell.value) for cell, _ in found}) != 1:
        return None
    cell, passage = found[0]
    return Hint(cell._replace(passage_id=passage.id))


def _registered(word: Word, frame: Frame, columns: Sequence[Column]) -> Hint | None:
    """The column whose register has the noun as a header, or in its title."""
    # A site's manager is not its technician.
    similar = set() if "who" in synonyms(word.key) else synonyms(word.key) - {"where"}
    for related in ({word.key}, similar):
        headed = [
            Hint(column=column, lookup=lookup, confidence=SETTLED)
            for column, lookup in frame.lookups
            if column in columns and not related.isdisjoint(name_keys(lookup.header)[-1:])
        ]
        titled = [column for column in columns if related & frame.nouns.get(column, set())]
        if len({hint.column for hint in headed}) == 1 and (word.key in related or not titled):
            return headed[0]
        if len(titled) == 1:
            return Hint(column=titled[0], confidence=SETTLED)
    return None


def _measuring(word: Word, passages: Sequence[Passage], frame: Frame) -> Hint | None:
    """The column that a sentence defines by the word: `Cube: the volume in cubic feet`."""
    columns = {
        column
        for _, sentence, seen in _mentions(word, passages)
        for column, name in frame.column_keys.items()
        if frame.is_measure(column)
        and seen != sentence.words[0]
        and name[:1] == keys(sentence.text)[:1]
    }
    return Hint(column=columns.pop()) if len(columns) == 1 and word.low in UNITS else None


def _is_usual_before(at: int, reading: Reading, passages: Sequence[Passage]) -> bool:
    """The documents seldom speak of a room but as a `meeting` room."""
    if at + 1 not in {*reading.titled, *reading.naming}:
        return False
    word, noun = reading.words[at].key, reading.words[at + 1].key
    before = [a for p in passages for a, b in pairwise(keys(p.text)) if b == noun]
    return before.count(word) >= max(2, len(before) / 3)


async def _ranked(word: Word, reading: Reading, services: Services) -> Hint | None:
    """The column that `which ship` asks for, such as `hull`."""
    frame = reading.frame
    columns = [column for column in frame.categories if column not in reading.used]
    if hint := _registered(word, frame, columns):
        return hint
    if is_doer(word.low):  # No driver is a cause, even where one cause is a shortage of drivers.
        columns = [column for column in columns if not frame.is_kind(column)]
    described = {
        column: f"{column.name.replace('_', ' ')}: {', '.join(examples)}"
        for column in columns
        for examples in [[frame.meaning(column, value)[:40] for value in frame.values[column][:6]]]
    }
    languages = services.settings.models.reranker.languages
    if not columns or not all(knows(languages, t) for t in (reading.text, *described.values())):
        return None
    ranked = await services.verifier.rerank([(f"which {word.low}", t) for t in described.values()])
    logits = [relevance.logit for relevance in ranked]
    best, runner_up, *_ = sorted([*logits, _UNRELATED_LOGIT], reverse=True)
    if best in logits and best - runner_up >= _CLEAR_LEAD:
        return Hint(column=columns[logits.index(best)])
    things = [column for column in columns if not frame.is_kind(column)]
    named = [column for column in things if not str(frame.values[column][0]).islower()]
    # A unit or an asset may be a van, a crane or anything else that is neither person nor place.
    if named[1:] and synonyms(word.key).isdisjoint(("who", "where", "custom")):
        named = [c for c in named if frame.column_keys[c][0] in ("unit", "asset", "machin")]
    return Hint(column=named[0]) if len(named) == 1 else None


async def _hints(
    at: int,
    reading: Reading,
    by_model: bool,
    is_placed_verb: bool,
    scope: Scope,
    services: Services,
) -> dict[Keys, Hint]:
    word, frame = reading.words[at], reading.frame
    found = await services.retriever.search(spelt_out(word.text), scope, _PASSAGES)
    passages = [c.passage for c in found.candidates if c.passage.source != frame.table.source]
    if at in reading.unknown_heads:
        if not is_counted(reading, at):
            return {(word.key,): await _ranked(word, reading, services) or Hint()}
        # What is counted is the rows, unless a register says that it is something else.
        hint = None if reading.is_vague(at) else _registered(word, frame, frame.categories)
        if hint and (hint.lookup or synonyms(word.key)):
            return {(word.key,): hint}
    if not (at in reading.unknown_heads or is_placed_verb) and (
        hint := _defined(word, passages, frame)
    ):
        return {(word.key,): hint}
    if hint := _measuring(word, passages, frame):
        return {(word.key,): hint}
    if _is_usual_before(at, reading, passages):
        return {(word.key,): Hint(general=True)}
    if not by_model or not knows(services.settings.models.entailment.languages, word.text):
        return {}
    # What was shipped did not therefore go by ship.
    phrases = [phrase_around(reading, at), [at]] if not is_placed_verb else []
    for phrase in phrases[
        : 1 + any(p != [at] and reading.partial.isdisjoint(p) for p in phrases[:1])
    ]:
        if hint := await paraphrased(phrase, reading, services):
            return {tuple(reading.words[n].key for n in phrase): hint}
    is_amount = at in reading.unknown_heads or reading.low(at - 1) in _AMOUNT_OF
    if (
        is_amount
        and not word.low.endswith("s")
        and (hint := await measured(word, reading, services))
    ):
        return {(word.key,): hint}
    using = {passage.document_id for passage in passages if word.key in keys(passage.in_context)}
    general = await is_general(word, frame, services)
    return {(word.key,): Hint(general=general, common=len(using) >= _COMMON_DOCUMENTS)}


async def find_hints(
    reading: Reading, leftovers: Mapping[int, Doubt], scope: Scope, services: Services
) -> Hints:
    """By the keys of the words that something could be learned about."""
    unknown = [
        at
        for at, doubt in leftovers.items()
        if doubt.confidence < SETTLED or not reading.partial.isdisjoint((at - 1, at + 1))
        if reading.words[at].text.isalpha() and len(reading.low(at)) > 2
        if reading.low(at) not in vocabulary.STRUCTURE_WORDS
        if at in reading.unknown_heads
        or not reading.links[at]
        or not reading.partial.isdisjoint(phrase_around(reading, at))
    ]
    if len(unknown) > _MAX_WORDS:
        return {}
    # No paraphrase helps a question that names something which the table lacks.
    by_model = not any(
        not doubt.confidence
        and (is_name(reading, at) or reading.low(at) in vocabulary.STRUCTURE_WORDS)
        for at, doubt in leftovers.items()
    )
    verbs = {at for at in unknown if leftovers[at].confidence >= INFERRED and is_verb(reading, at)}
    verbs -= {at for at in verbs if reading.low(at).endswith("ing")}  # stopped for icing
    found = await asyncio.gather(
        *(_hints(at, reading, by_model, at in verbs, scope, services) for at in unknown)
    )
    hints = {phrase: hint for some in found for phrase, hint in some.items()}
    return dict(sorted(hints.items(), key=lambda pair: -len(pair[0])))
