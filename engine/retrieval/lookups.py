"""What a shard is asked by key: statistics, names, links and passages."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from manyhop.engine.retrieval.names.entry import Entry
from manyhop.engine.retrieval.names.mentions import About
from manyhop.engine.retrieval.segment import Keys, id_key
from manyhop.engine.retrieval.shard import Request
from manyhop.engine.retrieval.spelling import correctable
from manyhop.engine.retrieval.terms import token_terms
from manyhop.engine.retrieval.vectors import Rows
from manyhop.engine.retrieval.view import Sight

RARE_DOCUMENTS = 8
"""A name in more documents than this links only to the passages that define it."""
_ENTRIES_READ = 24
_LOG_ROWS = 3
"""A table with more rows that hold a name is a log of it, and no one row is about it."""


def as_keys(keys: Iterable[int]) -> Keys:
    return np.fromiter(keys, np.uint64)


@dataclass
class Facts:
    """What the collection knows of some terms, words and keys.

    Counts and `ordinary` are of the whole collection. All that holds words is of the scope.
    """

    passages: int = 0
    term_count: int = 0
    frequency: dict[str, int] = field(default_factory=partial(defaultdict, int))
    present: set[str] = field(default_factory=set)
    ordinary: set[str] = field(default_factory=set)
    near: dict[str, set[tuple[int, str]]] = field(default_factory=partial(defaultdict, set))
    entries: dict[int, dict[Entry, str]] = field(default_factory=partial(defaultdict, dict))
    """By key, each entry and the id of a passage that states it."""
    bearers: dict[int, set[int]] = field(default_factory=partial(defaultdict, set))

    def add(self, other: "Facts") -> None:
        """Take in another shard's facts, or those of other terms and keys."""
        for term, frequency in other.frequency.items():
            self.frequency[term] += frequency
        self.present |= other.present
        self.ordinary |= other.ordinary
        for word, near in other.near.items():
            self.near[word] |= near
        for key, bearers in other.bearers.items():
            self.bearers[key] |= bearers
        for key, entries in other.entries.items():
            for entry, passage_id in entries.items():
                self.state(key, entry, passage_id)

    def state(self, key: int, entry: Entry, passage_id: str) -> None:
        self.entries[key][entry] = min(passage_id, self.entries[key].get(entry, passage_id))


@dataclass
class Lookup(Request[Facts]):
    terms: set[str]
    words: set[str]
    keys: Keys
    mend: bool
    """Whether to look for words near those that are nowhere."""

    def run(self, sights: list[Sight]) -> Facts:
        facts = Facts()
        for sight in sights:
            segment = sight.segment
            facts.passages += len(segment)
            facts.term_count += segment.term_count
            for term in self.terms:
                if frequency := segment.keywords.frequency(term):
                    facts.frequency[term] += frequency
                    if not sight.hidden or (term not in facts.present and sight.has(term)):
                        facts.present.add(term)
            if undecided := self.words - facts.ordinary:
                facts.ordinary |= undecided & segment.vocabulary.ordinary
            self._names(sight, facts)
        for word in self.words if self.mend else ():
            if not facts.present.issuperset(token_terms(word)) and correctable(word):
                facts.near[word] = {
                    (distance, other)
                    for sight in sights
                    for distance, other in sight.segment.vocabulary.near(word)
                    if any(map(sight.has, token_terms(other)))
                }
        return facts

    def _names(self, sight: Sight, facts: Facts) -> None:
        segment = sight.segment
        for key, lines in segment.names.find(self.keys, sight.rows):
            for line in lines[:_ENTRIES_READ].tolist():
                facts.state(key, segment.entry(line), segment.value("id", segment.names.rows[line]))
        for key, lines in segment.bearers.find(self.keys, sight.rows):
            bearers = segment.bearer[lines]
            facts.bearers[key].update((int(bearers.min()), int(bearers.max())))


class Target(NamedTuple):
    passage_id: str
    about: int


@dataclass
class Holders:
    """Where a name occurs."""

    titled: list[str] = field(default_factory=list)
    """The first passage of each document of that title."""
    documents: int = 0
    targets: list[Target] = field(default_factory=list)
    """For each of a few documents, the passage that is most about it."""


@dataclass
class Linked(Request[dict[int, Holders]]):
    titles: Keys
    names: Keys

    def run(self, sights: list[Sight]) -> dict[int, Holders]:
        found: dict[int, Holders] = defaultdict(Holders)
        for sight in sights:
            for key, rows in titled_rows(sight, self.titles).items():
                found[key].titled += [sight.segment.value("id", row) for row in rows]
            for key, lines in sight.segment.mentions.find(self.names, sight.rows):
                self._targets(sight, lines, found[key])
        return dict(found)

    @staticmethod
    def _targets(sight: Sight, lines: Rows, holders: Holders) -> None:
        segment = sight.segment
        # Lines of one key are in the order of their rows.
        ordinals = segment.ordinals[segment.mentions.rows[lines]]
        documents = 1 + int(np.count_nonzero(ordinals[1:] != ordinals[:-1]))
        holders.documents += documents
        if documents > RARE_DOCUMENTS:
            lines = lines[segment.about[lines] == About.DEFINES]
        rows = segment.mentions.rows[lines[:1000]]
        blocks = segment.blocks[rows].tolist()
        size = Counter(blocks)
        best: dict[int, tuple[int, int]] = {}
        for row, block, about in zip(
            rows.tolist(), blocks, segment.about[lines].tolist(), strict=False
        ):
            in_log = block % 2 and size[block] > _LOG_ROWS
            if not in_log and about > best.get(block // 2, (-1, 0))[0]:
                best[block // 2] = about, row
        for about, row in list(best.values())[: RARE_DOCUMENTS + 1]:
            holders.targets.append(Target(segment.value("id", row), about))


def titled_rows(sight: Sight, keys: Keys) -> dict[int, list[int]]:
    """By key, the first row of each document with that title."""
    names = sight.segment.names
    return {
        key: [
            int(names.rows[line])
            for line in lines[:_ENTRIES_READ].tolist()
            if sight.segment.entry(line).kind == "title"
        ]
        for key, lines in names.find(keys, sight.rows)
    }


@dataclass
class Fetch(Request[dict[str, str]]):
    """Passages as JSON, by id."""

    ids: tuple[str, ...]

    def run(self, sights: list[Sight]) -> dict[str, str]:
        keys = as_keys(map(id_key, self.ids))
        return {
            sight.segment.value("id", row): sight.segment.value("json", row)
            for sight in sights
            for _, lines in sight.segment.ids.find(keys, sight.rows)
            for row in sight.segment.ids.rows[lines].tolist()
        }
