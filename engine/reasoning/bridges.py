"""A fact that a thing has through another: a service's uptime target is that of its tier.

The planner sees no documents, so it cannot know of such a hop. The thing's own record shows it:
a row of a register, or the fields at the head of a report.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.sentences import quoting_mention
from manyhop.engine.reasoning.types import Support
from manyhop.engine.reasoning.values import parse_date, parse_quantity
from manyhop.engine.retrieval.protocol import Name
from manyhop.engine.retrieval.ranking import Ranked, Ranking, in_terms_of, occurs, rerank
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import term_set
from manyhop.engine.verification.signals import content_terms, coverage

_SEARCHED = 16
_RERANKED = 4
_LONGEST_KEY = 4
_FIELD = re.compile(
    r"(?:\b([A-Z][a-z]+):\**|(?<=\| )([A-Z][a-z]+)) ([A-Z][\w-]*|\d)(?=\** ?(?:[.|,;\n]|$))"
)


class Bridge(NamedTuple):
    """The question, asked of what a record points to, and the passages about that."""

    support: Support
    question: str
    ranking: Ranking


class _Key(NamedTuple):
    header: str
    value: str

    @property
    def is_bare(self) -> bool:
        """A key such as 2 or B counts only beside its header."""
        return len(self.value) < 2 or self.value.isdigit() or self.value.islower()

    @property
    def phrase(self) -> str:
        return f"{self.header} {self.value}" if self.is_bare else self.value


class _Record(NamedTuple):
    passage: Passage
    query: str
    """The question in the passage's terms."""
    name: str | None
    """The cell by which the question names a row. A report is only described."""
    keys: list[_Key]


async def bridge_for(
    question: str, ranking: Ranking, scope: Scope, services: Services
) -> Bridge | None:
    is_choice = re.search(r"\bor\b", question)
    if is_choice or not (records := await _records(question, ranking, scope, services)):
        return None
    ways = [(record, key) for record in records for key in record.keys]
    phrases = [key.phrase for _, key in ways]
    rest = re.sub(re.escape(records[0].name or "\0"), "", records[0].query, flags=re.IGNORECASE)
    found = await services.retriever.search(" ".join((rest, *phrases)), scope, _SEARCHED)
    names = await services.retriever.names(phrases, scope)
    reached = []
    for passage in (candidate.passage for candidate in found.candidates):
        for (record, key), known in zip(ways, names, strict=True):
            phrase, _ = in_terms_of(key.phrase, known if record.name else (), passage.in_context)
            form = key if phrase == key.phrase else _Key(key.header, phrase)
            if _is_about(passage, form) and (query := _instead(record, form, passage)):
                both = f"{record.passage.in_context} {passage.in_context}"
                covered = coverage(record.query, both, ranking.found.rarity)
                reached.append((covered, record, key, query, passage))
    scored: list[tuple[float, Support, Ranked]] = []
    for covered, record, key, query, passage in sorted(reached, key=lambda r: -r[0])[:_RERANKED]:
        (hit,) = await rerank(query, (), [passage], services)
        scored.append((hit.logit + 10 * covered, quoting_mention(record.passage, key.value), hit))
    if not scored:
        return None
    scored.sort(key=lambda entry: -entry[0])
    _, support, best = scored[0]
    hits = tuple(hit for *_, hit in scored if hit.query == best.query)
    return Bridge(support, best.query, Ranking(hits, found.model_copy(update={"names": ()})))


async def _records(
    question: str, ranking: Ranking, scope: Scope, services: Services
) -> list[_Record]:
    """Passages about the fact may crowd the thing's own record out of the ranking."""
    names, passages = ranking.found.names, [hit.passage for hit in ranking.hits]
    if not any(passage.cells or passage.subject for passage in passages):
        return []
    defining = [alias.passage_id for name in names for alias in name.aliases]
    passages += await services.retriever.passages(defining, scope) if defining else []
    absent = content_terms(question) - term_set(passages[0].in_context)
    words = [word for word in question.split() if term_set(word) & absent]
    reports = passages[:2]
    if words and not any(_named_rows(question, names, passages)):
        found = await services.retriever.search(" ".join(words), scope, _SEARCHED)
        passages += [candidate.passage for candidate in found.candidates]
        reports += [candidate.passage for candidate in found.candidates[:1]]
    records = list(_named_rows(question, names, passages))[:1]
    for report in {p.document_id: p for p in reversed(reports) if not p.cells}.values():
        query, _ = in_terms_of(question, names, report.in_context)
        fields = _FIELD.findall(f"{report.subject}\n{report.text * (report.position == 0)}")
        keys = [_Key(label or bare_label, value) for label, bare_label, value in fields]
        records.append(_Record(report, query, None, _unasked(keys, query)))
    return [record for record in records if record.keys]


def _named_rows(
    question: str, names: Sequence[Name], passages: Sequence[Passage]
) -> Iterator[_Record]:
    """Those that the question names by a cell of their own, by a leading cell first."""
    rows = [passage for passage in dict.fromkeys(passages) if passage.cells]
    for columns in (slice(2), slice(2, None)):
        for row in rows:
            query, _ = in_terms_of(question, names, row.in_context)
            keys = [_Key(*cell) for cell in row.cells]
            others = [other for other in rows if other is not row and _table(other) == _table(row)]
            for key in keys[columns]:
                is_named = occurs(key.value, query) and _is_key(key.value) and len(key.value) > 1
                if is_named and not any(key in other.cells for other in others):
                    yield _Record(row, query, key.value, _unasked(keys, query))


def _unasked(keys: Sequence[_Key], query: str) -> list[_Key]:
    return [k for k in dict.fromkeys(keys) if _is_key(k.value) and not occurs(k.value, query)]


def _is_key(value: str) -> bool:
    """A name, a code or a grade, rather than a figure or a sentence."""
    typed = parse_date(value) or parse_quantity(value)
    is_figure = len(value) > 1 and typed is not None and typed.span[0] == 0
    is_word = bool(term_set(value)) or value.isupper()
    return is_word and not is_figure and len(value.split()) <= _LONGEST_KEY


def _table(passage: Passage) -> object:
    return (passage.document_id, passage.headings) if passage.cells else passage.document_id


def _is_about(passage: Passage, key: _Key) -> bool:
    """A log's row is about its own entry alone."""
    if not passage.cells:
        return occurs(key.phrase, passage.in_context)
    return any(
        value == key.phrase
        or (value == key.value and (not key.is_bare or term_set(header) & term_set(key.header)))
        for header, value in passage.cells[: 1 if passage.is_data_row else None]
    )


def _instead(record: _Record, key: _Key, target: Passage) -> str | None:
    """The question with the key in place of the thing. None if the target is no second hop."""
    if _table(target) == _table(record.passage):
        return None
    if record.name is None:
        return _instead_of_description(record, key, target)
    if occurs(record.name, target.text):
        return None
    # "Blinky's camera" and "the camera on Blinky" both become the camera's own code.
    name, header = re.escape(record.name), re.escape(key.header)
    pattern = rf"(?<!\w)(?:the {header} \w\w\w? )?(?:the )?{name}(?:['’]s {header})?(?!\w)"
    return re.sub(pattern, lambda _: key.phrase, record.query, count=1, flags=re.IGNORECASE)


def _instead_of_description(record: _Record, key: _Key, target: Passage) -> str | None:
    """The description is the run of words that only the report has."""
    asked = content_terms(record.query)
    own, theirs = (asked & term_set(p.in_context) for p in (record.passage, target))
    runs: list[list[re.Match[str]]] = [[]]
    for word in re.finditer(r"[\w'’-]+", record.query):
        if term_set(word[0]) & (theirs - own):
            runs.append([])
        elif term_set(word[0]) & (own - theirs):
            runs[-1].append(word)
    run = max(runs, key=len)
    if len(runs) < 2 or not run:
        return None
    before = re.sub(r"\b(?:the|an?) $", "", record.query[: run[0].start()])
    return f"{before}{key.header} {key.value}{record.query[run[-1].end() :]}"
