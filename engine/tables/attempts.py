"""A question read against one table: how well it fits, and how far its query is trusted."""

import re

from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.intent import interpret
from manyhop.engine.tables.leftovers import MISHAPS, is_kindred, leftovers
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, SETTLED, Doubt, Hints
from manyhop.engine.tables.syntax import is_verb
from manyhop.engine.tables.words import is_plain, root

_UNNAMED = 0.6
_OVER_ROWS = re.compile(
    r"\b(?:total|altogether|average|avg|mean|median|sum|most|least|\w{3,}est|so far|all)\b",
    re.IGNORECASE,
)
_RULE = re.compile(
    r"\b(?:can|must|should|will|would|may (?:i|we|an?)|allow\w*|limit)\b"
    r"(?! (?:not|you|someone|anyone|i get|i have)\b)",
    re.IGNORECASE,
)
_PAST = re.compile(r"\b(?:did|was|were|had|spent)\b", re.IGNORECASE)
_HABIT = re.compile(
    r"\b(?:do(?! we have(?! to))|does|is(?! \w+ing| still)|needs?|ha(?:ve|s) to)\b|what['’]?s\b",
    re.IGNORECASE,
)


class Attempt:
    def __init__(self, text: str, frame: Frame, hints: Hints) -> None:
        self.reading, self.query = interpret(text, frame, hints)
        self.leftovers = leftovers(self.reading, self.query)

    @property
    def unknown(self) -> list[int]:
        return [at for at, doubt in self.leftovers.items() if doubt.confidence < SETTLED]

    @property
    def has_mishap(self) -> bool:
        """Whether it speaks of what the table logs, in whatever word: going down, coming back."""
        reading = self.reading
        return any(is_kindred(reading, at) for at in range(len(reading.words)))

    @property
    def named(self) -> bool:
        """Whether the question names the table or its rows, and not only what is in them."""
        reading, title = self.reading, self.reading.frame.title_keys
        words = reading.titled - reading.numerals()
        if reading.frame.is_data and title & MISHAPS and not (reading.filed or self.has_mishap):
            # The concrete that was sold is not in a log of returned concrete.
            words = {at for at in words if reading.words[at].key not in title - MISHAPS}
        return bool(words)

    @property
    def implied(self) -> bool:
        """Whether it can only be about this table, although it does not name it."""
        reading, frame, query = self.reading, self.reading.frame, self.query
        if query is None or query.aggregate == "list" or len(self.unknown) > 2:
            return False
        rows = (at for at in self.leftovers if root(reading.words[at].key) in frame.described)
        if any(reading.low(at).endswith("s") for at in rows):
            return True
        if _OVER_ROWS.search(reading.text) and reading.evidence >= 2 and not self.unknown:
            return not self.leftovers or self.reading.evidence >= 3
        for span in (span for column, span in reading.spans if frame.is_kind(column)):
            # "The leak" is one event, which a report describes.
            is_slight = query.measure or (len(span) == 1 and span[0] in reading.partial)
            return reading.low(span[0] - 1) != "the" or not is_slight
        is_past = _PAST.search(reading.text) or any(w.low.endswith("ed") for w in reading.words)
        if not is_past and not _OVER_ROWS.search(reading.text):
            return False
        if any(at + 1 in reading.naming and not is_verb(reading, at) for at in self.unknown):
            return False  # the diesel spend is not any spend
        if self.has_mishap and not query.measure:
            return True
        # A log of delays has passengers too, but only those who were delayed.
        return any(
            not (frame.title_keys & MISHAPS and frame.is_tally(column))
            or not MISHAPS.isdisjoint(frame.column_keys[column])
            for column in reading.naming.values()
            if frame.is_measure(column)
        )

    @property
    def is_for_prose(self) -> bool:
        """Whether it asks for a rule, or about one event: `how long did the May outage last`."""
        reading, text = self.reading, self.reading.text
        if reading.filed:
            return False
        if _RULE.search(text) or _OVER_ROWS.search(text):
            return bool(_RULE.search(text))
        events = (
            at
            for at, word in enumerate(reading.words)
            if (at in reading.titled or word.key in MISHAPS) and not word.low.endswith(("s", "ed"))
            if not reading.free([at + 1]) or is_plain(reading.words[at + 1])
        )
        is_event = any("the" in map(reading.low, range(at - 3, at)) for at in events)
        is_habit = _HABIT.search(text) and not _PAST.search(text)
        return bool(is_habit or (is_event and self.query and self.query.measure))

    @property
    def is_hopeful(self) -> bool:
        """Whether learning about its leftover words could lead to an answer."""
        reading = self.reading
        least = 0 if reading.unknown_heads else 1
        is_related = self.named or self.has_mishap or reading.evidence > least
        is_asked = bool(self.query or reading.unknown_heads or reading.filed)
        return is_related and is_asked and not self.is_for_prose

    @property
    def fit(self) -> float:
        """How well the table accounts for the question."""
        reading, frame = self.reading, self.reading.frame
        titled = len(reading.titled - reading.numerals()) + 0.2 * len(reading.titled)
        # The headings above a table in a text say less about it than a data file's name does.
        found = reading.evidence + (titled + 1 if frame.is_data else titled / 2)
        blocked = self.query is None or any(doubt.confidence == 0 for doubt in reading.doubts)
        lost = sum(1 if doubt.confidence < SETTLED else 0.3 for doubt in self.leftovers.values())
        return round(found - lost - 0.5 * blocked, 2)

    @property
    def doubts(self) -> list[Doubt]:
        reading = self.reading
        doubts = [*reading.doubts, *self.leftovers.values()]
        doubts += [Doubt(hint.confidence) for hint in reading.hints.values() if hint.column]
        is_inferred = bool(self.leftovers) or any(d.confidence < SETTLED for d in doubts)
        is_evident = reading.frame.is_data and not self.is_for_prose
        # It names enough of the table to be answered from it, unless a document does better.
        is_likely = is_evident and max(reading.evidence, len(reading.conditions)) >= 1 + any(
            doubt.confidence < SETTLED for doubt in self.leftovers.values()
        )
        if not self.named and is_evident and self.implied:
            doubts.append(Doubt(INFERRED))
        elif not self.named:
            is_partial = bool(reading.titled - reading.numerals())
            is_astray = (is_inferred and not is_likely) or not is_evident or is_partial
            is_guess = reading.frame.is_data and is_astray
            doubts.append(
                Doubt(DOUBTFUL, "the question may not be about this table")
                if is_guess
                else Doubt(_UNNAMED)
            )
        if is_inferred and not is_evident:
            doubts.append(Doubt(_UNNAMED))
        if self.leftovers and not (is_likely or (is_evident and (self.named or self.implied))):
            words = ", ".join(repr(reading.words[at].text) for at in self.leftovers)
            is_told = all(doubt.confidence <= DOUBTFUL for doubt in self.leftovers.values())
            doubts.append(Doubt(DOUBTFUL, "" if is_told else f"no column stands for {words}"))
        if not reading.titled and not reading.used:
            doubts.append(Doubt(0, "no table fits the question"))
        if self.query is None:
            doubts.append(Doubt(0, "the question is not one that a query over the table answers"))
        return doubts

    @property
    def answers(self) -> bool:
        return all(doubt.confidence for doubt in self.doubts)
