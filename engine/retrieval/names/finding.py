"""Finding indexed names in a text, and following their aliases."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manyhop.engine.retrieval.lookups import Facts
from manyhop.engine.retrieval.names.entry import Entry
from manyhop.engine.retrieval.names.mentions import starts_sentence
from manyhop.engine.retrieval.names.phrases import Word, key, phrases, words
from manyhop.engine.retrieval.protocol import Alias, Name
from manyhop.engine.retrieval.terms import STOP_WORDS, code_form, is_cjk, terms, token_terms

_MOST_MEANINGS = {"short": 1, "code": 2, "abbreviation": 2, "role": 3}
"""A name that stands for more things than this stands for none."""
_PRECEDENCE = ("abbreviation", "code", "role", "title", "name", "short")
_AROUND_NAMES = STOP_WORDS | {"mr", "mrs", "ms", "dr", "prof"}
_LONGEST_CAPITALS = 6
_MOST_ALIASES = 8
_COMMON_SHARE = 0.004
_COMMON_FROM = 20
_EVERYDAY = frozenset(
    {"all", "also", "ago", "get", "go", "got", "may", "new", "no", "nor", "not", "now", "off", "ok"}
    | {"one", "out", "per", "put", "say", "see", "set", "top", "two", "up", "use", "via", "will"}
)
"""Ordinary words even if a small collection happens not to have them."""


class Match(NamedTuple):
    key: int
    name: Name
    titled: bool


class Scan:
    """A text, and every run of its words that could be a name."""

    def __init__(self, text: str, *, cased: bool = False) -> None:
        """A `cased` text capitalises its names, as documents do, unlike questions."""
        self.text = text
        self.cased = cased
        self.terms = [] if cased else terms(text)
        """What keyword search would match, in a text that was typed."""
        self.words = words(text)
        self.runs = self._runs(self.words)
        self.plurals = {} if cased else self._singulars()
        """The runs that are a name only without their last letter, as Bitterns is."""
        self.runs = self.plurals | self.runs

    def _runs(self, found: list[Word]) -> dict[int, list[tuple[int, int]]]:
        starts = (
            i for i, w in enumerate(found) if not (self.cased and self.text[w.start].islower())
        )
        return phrases(found, starts)

    def _singulars(self) -> dict[int, list[tuple[int, int]]]:
        return {
            key(word.folded[:-1]): [(at, at + 1)]
            for at, word in enumerate(self.words)
            if len(word.folded) > 4 and word.folded.endswith("s")
        }

    def respell(self, corrections: dict[str, str]) -> None:
        if any(word.folded in corrections for word in self.words):
            mended = [w._replace(folded=corrections.get(w.folded, w.folded)) for w in self.words]
            self.runs = self._runs(mended) | self.runs
            self.words = mended

    def matches(self, facts: Facts) -> list[Match]:
        """The longest names, in order, without their aliases."""
        spans = [
            (span, k) for k in self.runs.keys() & facts.entries.keys() for span in self.runs[k]
        ]
        taken: set[int] = set()
        found = []
        for (first, last), name_key in sorted(spans, key=lambda s: (s[0][0] - s[0][1], s[0][0])):
            if not taken.isdisjoint(range(first, last)):
                continue
            fitting = [e for e in usable(name_key, facts) if self._fits(e, first, last, facts)]
            if self.plurals.get(name_key) is self.runs[name_key]:
                fitting = [e for e in fitting if e.kind == "name" and e.text.istitle()]
            if fitting:
                taken.update(range(first, last))
                start, end = self.words[first].start, self.words[last - 1].end
                # A title's closing bracket or mark is part of it.
                best = min(fitting, key=lambda e: (_PRECEDENCE.index(e.kind), e.text))
                end += not best.text[-1].isalnum() and self.text[end : end + 1] == best.text[-1]
                name = Name(start=start, end=end, text=best.text, kind=best.kind)
                found.append(Match(name_key, name, any(e.kind == "title" for e in fitting)))
        return sorted(found, key=lambda match: match.name.start)

    def _fits(self, entry: Entry, first: int, last: int, facts: Facts) -> bool:
        """Whether these words mean the name, and are not ordinary words that look like it."""
        run = self.words[first:last]
        written = self.text[run[0].start : run[-1].end]
        if is_cjk(written):
            return len(run) > 1 and not _common(token_terms(written)[-1:], facts)
        if any(map(str.isdigit, written)):
            distinct = any(map(str.isalpha, written)) or (
                len(written) > 4 and written == entry.text
            )
            return distinct and not self._continues(run[0].start, run[-1].end)
        if written.count(" ") != entry.text.count(" ") and len(run) != len(words(entry.text)):
            return False  # "a part" is not "Apart"
        if entry.text.isupper() and len(entry.text) <= _LONGEST_CAPITALS:
            return len(written) > 1 and self._fits_capitals(written, first, last, facts)
        if entry.kind == "abbreviation" and written == entry.text:
            return True  # HoT, though hot is a word
        return self._fits_words(entry, first, last, facts)

    def _fits_capitals(self, written: str, first: int, last: int, facts: Facts) -> bool:
        """FD may be typed as fd, but IT not as it."""
        shouted = self.text.isupper() and len(self.words) > 3
        if written.isupper() and not shouted:
            return True
        word = "".join(word.folded for word in self.words[first:last])
        plain = word in STOP_WORDS or word in _EVERYDAY or word in facts.ordinary
        in_name = written.istitle() and self._beside_name(first, last, facts)
        return not (plain or self.cased or in_name)

    def _fits_words(self, entry: Entry, first: int, last: int, facts: Facts) -> bool:
        run = self.words[first:last]
        content = [word for word in run if word.folded not in STOP_WORDS]
        if content and len(run) > 1 and entry.kind == "role":
            return True
        # The Berg of "Erik Berg" is neither Anna Berg nor, in a document, the title "Berg".
        part = len(content) <= 1 and (entry.kind == "short" or self.cased)
        if part and self._beside_name(first, last, facts):
            return False
        if any(self._capitalised(word) for word in content or run[1:]):
            return True
        plain = [word.folded in facts.ordinary or word.folded in _EVERYDAY for word in content]
        if entry.kind == "short" or not content:
            return not all(plain)
        if len(content) > 1 and entry.kind != "title":
            return True
        if self.cased:
            return plain == [False]
        return not (
            all(plain) and _common((t for w in content for t in token_terms(w.folded)), facts)
        )

    def _capitalised(self, word: Word) -> bool:
        return self.text[word.start].isupper() and not starts_sentence(self.text, word.start)

    def _continues(self, start: int, end: int) -> bool:
        """Whether the span is only part of a code, as IR-25 is of IR-25-004."""
        before, after = self.text[max(0, start - 2) : start], self.text[end : end + 2]
        return (before[-1:] == "-" and before[0].isalnum()) or (
            after[:1] in ("-", ".") and after[1:].isdigit()
        )

    def _beside_name(self, first: int, last: int, facts: Facts) -> bool:
        """Whether the run is joined to a word that looks like more of a name."""
        for outer, inner in ((first - 1, first), (last, last - 1)):
            if not 0 <= outer < len(self.words):
                continue
            word = self.words[outer]
            left, right = sorted((word, self.words[inner]))
            if self.text[left.end : right.start] != " " or word.folded in _AROUND_NAMES:
                continue
            # Where capitals do not tell, a word that is part of someone's name does.
            named = key(word.folded) in facts.bearers or self.text[word.start].isupper()
            if self._capitalised(word) or (named and word.folded not in facts.ordinary):
                return True
        return False


def _common(searched: Iterable[str], facts: Facts) -> bool:
    limit = max(_COMMON_FROM, _COMMON_SHARE * facts.passages)
    return all(facts.frequency[term] > limit for term in searched)


def usable(name_key: int, facts: Facts) -> dict[Entry, str]:
    """The entries under a key, less those of a kind in which the name is ambiguous."""
    entries = facts.entries.get(name_key, {})
    meanings: dict[str, set[int]] = {kind: set() for kind in _MOST_MEANINGS}
    meanings["short"] |= facts.bearers.get(name_key, set())
    for entry in entries:
        if entry.kind in meanings:
            meanings[entry.kind].add(key(entry.other))
    # MD is the Managing Director despite someone's initials, and Kingfisher is not Kingfisher Two.
    if meanings["short"]:
        coded = (e for e in entries if {e.kind, e.other_kind} & {"abbreviation", "code"})
        meanings["short"] |= {key(entry.other) for entry in coded}
    return {
        entry: passage_id
        for entry, passage_id in sorted(entries.items())
        if entry.kind not in meanings or len(meanings[entry.kind]) <= _MOST_MEANINGS[entry.kind]
    }


def neighbours(keys: Iterable[int], facts: Facts) -> set[int]:
    """The keys that must be looked up before aliases can be followed one link further."""
    return {key(entry.other) for k in keys for entry in usable(k, facts) if entry.other}


def aliases(name_key: int, facts: Facts) -> list[tuple[Alias, int]]:
    """Each alias, with how many links away it is."""
    seen = {name_key}
    found: list[tuple[Alias, int]] = []
    frontier: Sequence[int] = [name_key]
    for distance in (1, 2):
        reached = []
        for current in frontier:
            for entry, passage_id in usable(current, facts).items():
                other = key(entry.other)
                if not entry.other or other in seen or not _leads_back(current, entry, facts):
                    continue
                seen.add(other)
                reached.append(other)
                alias = Alias(text=entry.other, kind=entry.other_kind, passage_id=passage_id)
                found.append((alias, distance))
        frontier = reached
    return found[:_MOST_ALIASES]


def _has_sibling(entry: Entry, facts: Facts) -> bool:
    """Q2 and Q3 both head a "Sales Report", which therefore names neither."""
    others = (e.other for e in usable(key(entry.other), facts) if e.other_kind == "code")
    form = code_form(entry.text)
    return any(code_form(other) == form and key(other) != key(entry.text) for other in others)


def _leads_back(current: int, entry: Entry, facts: Facts) -> bool:
    """An alias that others share, such as a surname or a job, does not name this one thing."""
    if entry.other_kind == "name":
        return entry.kind != "code" or not _has_sibling(entry, facts)
    back = (e for e in usable(key(entry.other), facts) if e.kind == entry.other_kind)
    meanings = {key(e.other) for e in back}
    return meanings == {current} or (entry.other_kind == "abbreviation" and current in meanings)
