"""What each word of a question may name by its form alone: a column, or the table itself."""

from itertools import pairwise

from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.headers import abbreviates
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import (
    MONEY,
    NAMING,
    Sentence,
    Word,
    is_doer,
    is_function,
    is_plain,
    keys,
    name_words,
    root,
    stem,
    synonyms,
)

Links = dict[Column, float]
EXACT, _SYNONYM = 1.0, 0.5

_DEALING = frozenset(keys("buy order owe donate supply"))
_PARTIES = frozenset(map(stem, vocabulary.PARTIES))
_ASKING_FOR = ("which", "what", "top", "busiest", "per", "each", "by")
_ASKING = {"who", "whom", "whose", "where", "$", "£", "€", "¥"}


def short_form(word: Word, sentence: Sentence, frame: Frame) -> str | None:
    """The abbreviation in a header or the title, of a word that the table has only so."""
    is_known = word.key in frame.keys or (word.key,) in frame.phrases
    if is_known or (is_plain(word) and len(word.low) < 8):
        return None
    shorts = frame.short_words - {other.low for other in sentence.words}
    found = [short for short in shorts if abbreviates(short, word.low)]
    return found[0] if len(found) == 1 else None


def is_part_of_name(sentence: Sentence, at: int, frame: Frame) -> bool:
    """Whether a cue word is none here: a word `count`, `main` breaks."""
    key = sentence.words[at].key
    if sentence.low(at) not in vocabulary.NAME_PARTS:
        return False
    said = set(pairwise(word.key for word in sentence.words[max(0, at - 1) : at + 2]))
    is_header = any(not said.isdisjoint(pairwise(name)) for name in frame.column_keys.values())
    return is_header or (key in frame.title_keys and sentence.low(at + 1) != "of")


def _asks_for_person(sentence: Sentence, at: int) -> bool:
    return sentence.low(at - 1) in _ASKING_FOR and is_doer(sentence.low(at))


def _weight(sentence: Sentence, at: int, column: Column, frame: Frame) -> float:
    word, name, held = sentence.words[at], frame.column_keys[column], frame.unit(column)
    is_plural = word.low.endswith("s")
    if word.key in name and not (word.low in ("units", "items") and MONEY.intersection(name)):
        # `Qty Returned` is not the returns, as the unit price is not the units.
        is_done = is_plural and f"{word.low[:-1]}ed" in name_words(column.name)
        return _SYNONYM if is_done and frame.is_measure(column) else EXACT
    asked = held if held and (held.name, word.low) == ("lb", "pounds") else UNITS.get(word.low)
    if held and asked and held.dimension == asked.dimension:
        return EXACT if held == asked else _SYNONYM
    if word.key in name:
        return 0
    if column.type != "text" and root(word.key) in map(root, name):
        return _SYNONYM
    unit = (frame.currency(column)[-1:], stem(held.name if held else column.unit or " "))
    if not synonyms(word.key).isdisjoint((*name, *unit)):
        # "Total" and "value" mean money only as a column's name.
        weight = _SYNONYM / (2 if word.low in ("total", "value") else 1)
        # Sales are not a price, and a long shift is not one of many miles.
        is_rate = "price" in name and not word.low.startswith(("expensive", "cheap", "cost"))
        is_far = word.low.startswith("long") and held and held.dimension != "time"
        return weight * (0.8 if is_rate or is_far else 1)
    return _SYNONYM * (_asks_for_person(sentence, at) and frame.is_people(column))


def links_of(sentence: Sentence, at: int, frame: Frame) -> Links:
    word, own = sentence.words[at], frame.column_keys
    is_asking = word.low in _ASKING or (sentence.low(at - 1), word.low) == ("how", "far")
    if is_function(word) and not is_asking:
        if word.low == "overall":
            return {column: EXACT for column in own if own[column][:1] == (word.key,)}
        is_cause = (word.low, sentence.low(at + 1)) == ("due", "to")
        is_named = word.low in ("due", "from", "to", "%") and not is_cause
        return {column: _SYNONYM for column in own if is_named and word.key in own[column]}
    links = {column: weight for column in own if (weight := _weight(sentence, at, column, frame))}
    if word.low.removesuffix("s") in vocabulary.DOERS and EXACT not in links.values():
        # An account has a name too, but it is no rep.
        people = dict.fromkeys(filter(frame.is_people, own), _SYNONYM)
        links = {column: weight / 2 for column, weight in links.items()} | people
    is_dealing = any(other.key in _DEALING for other in sentence.words[at : at + 3])
    if word.low == "who" and (is_dealing or not links):
        parties = (c for c in own if c.type == "text" and _PARTIES.intersection(own[c]))
        return dict.fromkeys(parties, _SYNONYM) or links
    return links


def _names_rows(word: Word, links: Links, frame: Frame) -> bool:
    """Departures are the rows of a table with a departure site, or one of departure numbers."""
    names = [frame.column_keys[c] for c in links if c.type == "text" and not frame.true_values(c)]
    are_things = all(word.key in name[:-1] and name[-1] not in NAMING for name in names)
    if len(names) == len(links) and are_things and word.low.endswith("s"):
        return True
    first = frame.columns[0]
    name, is_key = frame.column_keys[first], frame.is_unique(first) and frame.is_data
    if frame.is_id(first):
        return is_key and word.key in (name[:-1] or name)
    return is_key and first.type == "text" and name == (word.key,) != ("name",)


def is_titled(sentence: Sentence, at: int, links: Links, frame: Frame) -> bool:
    """Whether the word names the table or its rows."""
    word, title = sentence.words[at], frame.title_keys
    # A greenkeeper is no row of the greenkeeping log.
    if is_function(word) or (_asks_for_person(sentence, at) and any(map(frame.is_people, links))):
        return False
    is_ending = len(word.key) > 3 and any(key[3:].endswith(word.key) for key in title)  # proshop
    is_selling = word.key == "sell" and "sale" in title and not links
    if is_ending or is_selling or not title.isdisjoint((word.key, word.low.removesuffix("s"))):
        return True
    holding = frame.phrases_with.get(root(word.key), ())
    cells = (cell for phrase in holding[:20] for cell in frame.phrases.get(phrase, ()))
    if not links and any(frame.is_kind(cell.column) for cell in cells):
        return False  # "breakdowns" are a cause of stops before they are the stops
    if not links and root(word.key) in map(root, title):
        return True
    if EXACT in links.values():
        return _names_rows(word, links, frame)
    is_free = word.low == "late" or all(column.type == "text" for column in links)
    return is_free and not synonyms(word.key).isdisjoint(title)
