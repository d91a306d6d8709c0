"""Titles and aliases, by patterns that documents of any organisation use."""

import re
from collections.abc import Iterator

from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.names.entry import AliasKind, Entry
from manyhop.engine.retrieval.names.forms import IS_PHRASE, is_person, parts_of
from manyhop.engine.retrieval.names.mentions import codes, trimmed
from manyhop.engine.retrieval.names.phrases import MAX_WORDS, key, words
from manyhop.engine.retrieval.names.prose import from_heading, from_prose, without_affixes
from manyhop.engine.retrieval.names.rows import from_row

_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]$")


def entries(passage: Passage) -> list[Entry]:
    """Both directions of every alias in the passage; and, for a first passage, its titles."""
    if passage.cells:
        pairs = list(from_row(passage.cells, is_data=passage.is_data_row))
    else:
        pairs = list(from_prose(passage.text))
        pairs += [entry for heading in passage.headings[-1:] for entry in from_heading(heading)]
    # A record's title, such as "B-17 Flying Fortress", is a name as a whole.
    if passage.position == 0 and not passage.source.endswith(".jsonl"):
        pairs += from_heading(passage.title)
    pairs += without_affixes(passage.text)
    pairs += [short for pair in pairs if pair.kind == "role" for short in parts_of(pair.other)]
    found = list(_titles(passage.title)) if passage.position == 0 else []
    for pair in pairs:
        if key(pair.text) != key(pair.other):
            found += [pair, Entry(pair.other, pair.other_kind, pair.text, _kind(pair))]
    return [entry for entry in dict.fromkeys(found) if 0 < len(words(entry.text)) <= MAX_WORDS]


def bearers(text: str) -> set[tuple[int, int]]:
    """The keys of each first name and surname, with that of the whole name.

    These are too doubtful to be aliases, but they show that a short name has several bearers.
    """
    people = (trimmed(phrase) for phrase in IS_PHRASE.findall(text) if " " in phrase)
    return {
        (key(part.text), key(part.other))
        for person in people
        if is_person(person)
        for part in parts_of(person)
    }


def _kind(entry: Entry) -> AliasKind:
    return "name" if entry.kind == "title" else entry.kind


def _titles(title: str) -> Iterator[Entry]:
    for text in (title, _QUALIFIER.sub("", title), *codes(title)):
        yield Entry(text, "title")
