"""Words that the table does not have: ask the documents, then the reranker, then the generator."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from manyhop.engine.access import Scope
from manyhop.engine.documents.splitting import sentences
from manyhop.engine.documents.types import Column, Passage
from manyhop.engine.language import knows
from manyhop.engine.models.protocols import Generation, Message, complete
from manyhop.engine.reasoning.budget import Part, fit
from manyhop.engine.services import Services
from manyhop.engine.tables.frame import Cell, Frame
from manyhop.engine.tables.reading import DOUBTFUL, Hint, Reading
from manyhop.engine.tables.vocabulary import STRUCTURE_WORDS
from manyhop.engine.tables.words import Sentence, Word, keys, name_keys, synonyms

_PASSAGES = 12
_MAX_WORDS = 4
_MAX_CHOICES = 12
_UNRELATED_LOGIT, _CLEAR_LEAD = -11.0, 3.0
_DEFINING = re.compile(
    r"[\s*_\"“”(:=–—-]*(?:(?:means|denotes|indicates|marks|stands for|is|are)\s+)?"
    r"(?:the |an? (?:\w+ )?)?"
)
_DESCRIBING = frozenset(keys("lists covers contains records holds includes shows tracks"))
_EXCLUDING = {"not", "no", "except", "excluding", "without", "never"}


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
    return defined or [c for c, start, _ in codes if text[word.end : start].strip() in (",", "(")]


def _defined(word: Word, passages: Sequence[Passage], frame: Frame) -> Hint | None:
    """The one value that the documents equate with the word, in a sentence or a row."""
    found = [
        (cell, p) for p, text, at in _mentions(word, passages) for cell in _equated(text, at, frame)
    ]
    for passage in passages:
        if any(
            keys(value)[-1:] == (word.key,) and len(value) < 25 for _, value in passage.cells[1:]
        ):
            found += [(cell, passage) for cell in frame.phrases.get(keys(passage.cells[0][1]), ())]
    if len({(cell.column, cell.value) for cell, _ in found}) != 1:
        return None
    cell, passage = found[0]
    return Hint(cell._replace(passage_id=passage.id), confidence=0.6)


def _described(word: Word, passages: Sequence[Passage], frame: Frame) -> Hint | None:
    """A word that a document applies to the whole table: `the export covers routine jobs`."""
    title = {
        key for key in name_keys(frame.table.title.split(":")[0]) if key.isalpha() and len(key) > 2
    }
    for _, sentence, seen in _mentions(word, passages):
        before = [other for other in sentence.words if other.end <= seen.start]
        verb = next((at for at, w in enumerate(before) if at and w.key in _DESCRIBING), 0)
        named = title & {other.key for other in before[:verb]}
        if named and len(named) >= min(2, len(title)) and not _EXCLUDING & {w.low for w in before}:
            return Hint(confidence=0.85)
    return None


def _examples(frame: Frame, column: Column) -> list[str]:
    values = map(str, frame.values[column][:6])
    return [frame.names[value].text if value in frame.names else value[:40] for value in values]


def _listed(word: Word, passages: Sequence[Passage], frame: Frame) -> Counter[Column]:
    """How often other tables list a column's values under the noun or a synonym of it."""
    related = synonyms(word.key) - {word.key, "where", "who"}

    def means(text: str) -> bool:
        nouns = {part.rstrip("s") for part in re.findall(r"[^\W_]+", text.lower())}
        return word.low.rstrip("s") in nouns or not related.isdisjoint(keys(text))

    listed: Counter[Column] = Counter()
    for passage in passages:
        for at, (header, value) in enumerate(passage.cells):
            # A row is about its first cell, so a heading speaks for that one.
            heading = " ".join((passage.title, *passage.headings)) if at == 0 else ""
            if means(f"{header} {heading}"):
                listed.update({cell.column for cell in frame.phrases.get(keys(value), ())})
    return listed


async def _column(
    word: Word, passages: Sequence[Passage], reading: Reading, scope: Scope, services: Services
) -> Hint | None:
    """The column whose values are what the noun names, such as `hull` for ship."""
    frame = reading.frame
    columns = [c for c in frame.columns if c.type == "text" and not frame.is_unique(c)]
    naming = [
        frame.names[v].passage_id for c in columns for v in frame.values[c][:4] if v in frame.names
    ]
    glossary = await services.retriever.passages(naming, scope) if naming else []
    listed = _listed(word, list({p.id: p for p in (*passages, *glossary)}.values()), frame)
    most, next_most, *_ = sorted([*(listed[column] for column in columns), 0, 0], reverse=True)
    if most > 1 and most >= 2 * next_most:
        return Hint(column=max(columns, key=listed.__getitem__), confidence=0.85)
    described = {
        c: f"{c.name.replace('_', ' ')}: {', '.join(_examples(frame, c))}" for c in columns
    }
    languages = services.settings.models.reranker.languages
    columns = [column for column in columns if knows(languages, described[column])]
    if not columns or not knows(languages, reading.text):
        return None
    texts = [described[column] for column in columns]
    ranked = await services.verifier.rerank([(f"which {word.low}", text) for text in texts])
    logits = [relevance.logit for relevance in ranked]
    best, runner_up, *_ = sorted([*logits, _UNRELATED_LOGIT], reverse=True)
    if best not in logits or best - runner_up < _CLEAR_LEAD:
        return None
    return Hint(column=columns[logits.index(best)])


async def _chosen(word: Word, reading: Reading, services: Services) -> Hint | None:
    """A category that the word paraphrases, by entailment. The generator breaks a tie."""
    frame = reading.frame
    cells = {
        f"{column.name.replace('_', ' ')} is {name}": Cell(column, str(value), name)
        for column, values in frame.values.items()
        if column.type == "text" and 1 < len(values) <= _MAX_CHOICES and column not in reading.used
        for value in values
        for name in [frame.names[str(value)].text if value in frame.names else str(value)]
        if re.fullmatch(r"[A-Za-z][a-z -]{2,30}", name)
    }
    if not cells:
        return None
    said = f"It is {word.low}."
    meanings = {text: f"It is {cell.spelling.lower()}." for text, cell in cells.items()}
    judged = await services.verifier.entail([(said, meaning) for meaning in meanings.values()])
    likely = [text for text, one in zip(cells, judged, strict=True) if one.entails > 0.9]
    # Fog is weather, but not all weather is fog: only a paraphrase chooses the same rows.
    judged = (
        await services.verifier.entail([(meanings[text], said) for text in likely])
        if likely
        else []
    )
    likely = [text for text, one in zip(likely, judged, strict=True) if one.entails > 0.9]
    if len(likely) > 1:
        likely = await _generated(word, reading.text, likely, services)
    return Hint(cells[likely[0]], confidence=0.5) if likely else None


async def _generated(
    word: Word, question: str, choices: list[str], services: Services
) -> list[str]:
    def build(parts: Sequence[Part]) -> tuple[Message, ...]:
        listed = "\n".join(part.text for part in parts)
        content = f"Conditions:\n{listed}\n\nQuestion: {question}\nWord: {word.text}"
        system = Message(role="system", content=services.prompts["table_value"])
        return system, Message(role="user", content=content)

    fitted = await fit(build, [Part(text, text) for text in choices], 24, services)
    options = [re.sub(r"([^\w ])", r"\\\1", part.text) for part in fitted.parts]
    request = Generation(
        prompt=fitted.prompt, max_tokens=fitted.max_tokens, regex=f"({'|'.join(options)}|none)"
    )
    reply = await complete(services.generator, request)
    return [choice for choice in choices if choice == reply]


async def _hint(at: int, reading: Reading, scope: Scope, services: Services) -> Hint | None:
    word, frame = reading.words[at], reading.frame
    asked_about = at in reading.unknown_heads
    related = " ".join(sorted(synonyms(word.key))) if asked_about else frame.table.title
    found = await asyncio.gather(
        services.retriever.search(word.text, scope, _PASSAGES),
        services.retriever.search(f"{word.text} {related}", scope, _PASSAGES),
    )
    seen = {c.passage.id: c.passage for result in found for c in result.candidates}
    passages = [p for p in seen.values() if p.document_id != frame.table.document_id or not p.cells]
    if hint := _described(word, passages, frame):
        return hint
    if asked_about:
        # A noun that names no column is most likely the asker's word for a row.
        counting = any(reading.low(n) in ("how many", "many", "number") for n in range(at))
        rows = Hint(
            confidence=0.5 if counting and reading.titled - reading.numerals() else DOUBTFUL
        )
        return await _column(word, passages, reading, scope, services) or rows
    hint = _defined(word, passages, frame)
    languages = services.settings.models.entailment.languages
    if hint is None and word.text.islower() and knows(languages, reading.text):
        hint = await _chosen(word, reading, services)
    return hint


async def find_hints(reading: Reading, scope: Scope, services: Services) -> dict[str, Hint]:
    """By the key of each word that something could be learned about."""
    unknown = [
        at
        for at in dict.fromkeys((*reading.unknown_heads, *reading.unexplained()))
        if reading.words[at].text.isalpha() and not reading.links[at]
        if reading.low(at) not in STRUCTURE_WORDS and len(reading.low(at)) > 2
    ]
    if len(unknown) > _MAX_WORDS:
        return {}
    hints = await asyncio.gather(*(_hint(at, reading, scope, services) for at in unknown))
    return {reading.words[at].key: hint for at, hint in zip(unknown, hints, strict=True) if hint}
