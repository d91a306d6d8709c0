"""What a question's noun phrases stand for: a measure, a grouping or the rows themselves."""

from collections.abc import Iterable

from manyhop.engine.documents.types import Column
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.query import Field, Part
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, Reading
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import (
    LIGHT,
    MONEY,
    is_doer,
    is_plain,
    keys,
    stem,
)

_PARTS: dict[str, Part | None] = {
    "day of the week": "weekday", "weekday": "weekday", "month": "month", "quarter": "quarter",
    "year": "year", "day": None, "date": None, "月": "month", "年": "year", "天": None,
}  # fmt: skip
_VERBS = ("is", "was", "are", "were", "s")
_BULK = ("weight", "volume", "gallons", "tons", "energy")
_TAKINGS = frozenset(keys("revenue sales income turnover earn spend money"))


class Subjects:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.frame = reading, reading.frame
        self.scale = 1.0
        """From the measure's unit to the one that the question uses."""

    def head(self, at: int) -> list[int]:
        """The noun phrase that starts here, without the values that qualify it."""
        reading = self.reading
        skip = ("the", "of", "our", "all", "its", "their", *_VERBS)
        while at in reading.taken or reading.low(at) in skip:
            at += 1
        is_typed = reading.low(at) in ("type", "kind", "sort") and reading.low(at + 1) == "of"
        if is_typed and reading.free([at + 2]) and self._is_label(at + 2):
            reading.take(at, at + 2)  # which type of project
            at += 2
        run = reading.phrase(at, 1)
        verbs = [n for n in run[1:] if is_plain(reading.words[n]) and not self._names(run[0], n)]
        verbs = [n for n in verbs if not (n in reading.titled and reading.low(n).endswith("s"))]
        plurals = [n + 1 for n in run if reading.low(n).endswith("s") and not self._names(n, n + 1)]
        # A parts supplier is a supplier.
        plurals = [
            n for n in plurals if not (n in run and n - 1 in reading.titled and self._is_label(n))
        ]
        return [n for n in run if n < min(verbs + plurals, default=len(reading.words))]

    def _is_label(self, at: int) -> bool:
        key = (self.reading.words[at].key,)
        return any(name == key and c.type == "text" for c, name in self.frame.column_keys.items())

    def _names(self, first: int, second: int) -> bool:
        """Whether both words belong to one column's name."""
        words = self.reading.words[first : second + 1]
        both = {words[0].key, words[-1].key}
        return len(words) > 1 and any(both <= set(n) for n in self.frame.column_keys.values())

    def measure(self, among: Iterable[int] | None = None, titled: bool = False) -> Field | None:
        reading = self.reading
        among = list(range(len(reading.words)) if among is None else among)
        units = [(reading.links[at], UNITS.get(reading.low(at))) for at in among]
        column = reading.column(among, self.frame.is_measure, titled)
        if column is None:
            return None
        asked = [unit for links, unit in units if unit and column in links]
        if (own := self.frame.unit(column)) and asked:
            self.scale = own.per(asked[-1])
        return Field(column)

    def implied_measure(self) -> Field | None:
        """For a sum or average that must have one: named, just compared, or the only one."""
        frame, reading = self.frame, self.reading
        unfiled = set(range(len(reading.words))) - reading.filed
        # In "total km", `total` is not the column of that name.
        others = [at for at in range(len(reading.words)) if reading.low(at) != "total"]
        is_other = any(reading.low(at) in UNITS and reading.links[at] for at in reading.free())
        found = self.measure(others) if is_other else None
        if found := found or self.measure() or self.measure(sorted(unfiled), titled=True):
            return found
        measures = [c for c in frame.columns if frame.is_measure(c) and not frame.true_values(c)]
        asked = {word.key for word in reading.words} - frame.title_keys - LIGHT - MONEY
        echoed = [c for c in measures if asked.intersection(frame.column_keys[c])]
        compared = [column for column in measures if column in reading.used]
        money = [column for column in measures if not MONEY.isdisjoint(frame.column_keys[column])]
        money = money or list(filter(frame.currency, measures))
        money = [column for column in money if self.adds(Field(column))] or money
        # "How much ink" is not money.
        stuff = [at for at in reading.unexplained() if reading.low(at - 1) == "much"]
        bulk = [c for c in measures if (u := frame.unit(c)) and u.dimension in _BULK]
        for columns in (measures, compared, echoed, bulk if stuff else money):
            if len(columns) == 1:
                reading.use(columns[0])
                reading.doubt(0.8)
                return Field(columns[0])
        if not stuff and (found := self.measure(titled=True)):
            return found
        if ambiguous := [f"{c.name}: {c.problem}" for c in frame.columns if c.problem]:
            reading.doubt(0, f"column {ambiguous[0]}")
        return None

    def row_label(self) -> Field:
        """The column by which people would name a row."""
        frame = self.frame
        texts = [column for column in frame.columns if column.type == "text"]
        varied = [c for c in texts if len(frame.values[c]) >= 0.8 * frame.row_count]
        named = [c for c in varied if {"name", "titl", "名"} & set(frame.column_keys[c])]
        unique = filter(frame.is_unique, frame.columns[:1])
        return Field(next(iter([*named, *unique, *varied, *texts, *frame.columns])))

    def group(self, run: list[int]) -> Field | None:
        """The column, or part of a date, that a noun phrase names; for the rows, their label."""
        frame, reading = self.frame, self.reading
        if not run:
            return None
        exact = [at for at in run if 1.0 in reading.links[at].values()]
        dates = [column for column in frame.columns if column.type == "date"]
        for start, end, match in reading.find(rf"({'|'.join(_PARTS)})s?"):
            if (
                start in (run[0], run[-1])
                and dates
                and (start not in exact or match[0] in ("date", "day", "dates"))
            ):
                reading.take(start, end)
                reading.links[start] = {}
                named = reading.column(reading.free(), dates.__contains__, titled=False)
                return Field(named or dates[0], _PARTS[match[1]])

        def fits(column: Column) -> bool:
            return not frame.is_measure(column) or len(frame.values[column]) <= 12

        def labels(column: Column) -> bool:
            return fits(column) and (
                column.type == "text" or any(reading.links[at].get(column) == 1.0 for at in run)
            )

        is_hinted = any(reading.hint(at).column for at in run)
        is_whole = tuple(reading.words[at].key for at in run[:2]) in frame.column_keys.values()
        is_titled = is_hinted or (is_whole and len(run) > 1)
        column = reading.column(run, lambda c: c.type == "text" and fits(c), titled=is_titled)
        if column := column or reading.column(run, labels, titled=is_titled):
            hints = (reading.hint(at) for at in run)
            return Field(column, lookup=next((h.lookup for h in hints if h.column == column), None))
        if run[-1] in reading.titled or run[0] in reading.titled:
            name = tuple(reading.words[at].key for at in run)
            same = [c for c in frame.columns if frame.column_keys[c] == name and c.type == "text"]
            return Field(same[0]) if same else self.row_label()
        return None

    def asked_group(self, run: list[int]) -> Field | None:
        """`group`, for a phrase that has to name something."""
        reading, frame, found = self.reading, self.frame, self.group(run)
        if (
            found
            and frame.is_id(found.column)
            and frame.is_unique(found.column)
            and is_doer(reading.low(run[0]))
        ):
            return self.row_label()  # an employee has a name as well
        if not run or found not in (None, self.row_label()):
            return found
        noun = self.noun(run)
        if (
            found
            and reading.words[noun].key in frame.column_keys[found.column][:1]
            and not frame.is_id(found.column)
        ):
            return found
        kinds = [c for c in frame.categories if frame.is_kind(c) and c not in reading.used]
        # "What stops the presses most often" asks for a cause.
        is_verb = reading.low(noun - 1) == "what" and reading.low(noun + 1) == "the"
        if len(kinds) == 1 and (is_verb or reading.low(noun).removesuffix("s") in vocabulary.KINDS):
            reading.taken.add(noun)
            reading.doubt(INFERRED)
            return Field(kinds[0])
        if reading.words[noun].key not in frame.qualifiers and (found or reading.links[run[0]]):
            return found
        reading.unknown_heads.append(noun)
        return self.row_label() if reading.hints else None

    def noun(self, run: list[int]) -> int:
        low = self.reading.low
        verbs = [
            at
            for at in run[1:]
            if low(at).endswith("ed")
            or (low(at) in vocabulary.IRREGULAR and not low(at).endswith(("s", "le")))
            or low(at + 1 + (low(at + 1) == "the")) in ("most", "least", "fewest")
        ]
        return verbs[0] - 1 if verbs else run[-1]

    def wanted(self) -> Field | None:
        """What `which X`, `who`, `where` or `when` asks for."""
        reading = self.reading
        if reading.cue(r"^when"):
            dates = [c for c in self.frame.columns if c.type == "date" or self.frame.is_year(c)]
            named = reading.column(reading.free(), dates.__contains__, titled=False)
            return Field(named or dates[0]) if dates else None
        cue = next(reading.find(r"who|whose|where|which|what|how"), None)
        if cue and cue.match[0] in ("who", "whose", "where"):
            among = [cue.start, *self.head(cue.end)[:1]]
            # "Who has issued" asks for the column `Issued By`.
            among += [
                at for at in reading.free() if any(map(self.frame.is_people, reading.links[at]))
            ]
            ranked = reading.ranked(among, lambda column: column.type == "text")
            found = ranked[0][1] if ranked else self.row_label().column
            reading.doubt(INFERRED if len(ranked) == 1 or cue.match[0] != "where" else DOUBTFUL)
            reading.use(found, among)
            return Field(found)
        if any(reading.find(r"^(?!which|what)(?:the )?\w+(?: \w+)? with(?: the)? _")):
            return self.asked_group(self.head(0))  # "clinic with the most ..."
        for cue in reading.find(r"which|what(?! (?:is|was|are|were|s|did|do|does) )|^list|^name"):
            run = self.head(cue.end)
            if run and not any(reading.low(at) in _VERBS for at in range(cue.end, run[0])):
                return self.asked_group(run)
        return None

    def per(self) -> Field | None:
        """The grouping of `per month`, `by region` or `for each team`."""
        reading = self.reading
        for cue in list(reading.find(r"per|by|each|every")):
            run = reading.phrase(cue.end, 1)[:2]
            if run and all(at in reading.titled for at in run):
                continue  # "per order" is what an average is anyway
            if found := self.group(run):
                return found
        adverb = next(reading.find(r"(monthly|daily|quarterly|yearly)"), None)
        # The monthly rent is a column, and the monthly sales are a grouping.
        if adverb and not (self._names(adverb.start, adverb.end) or self._is_rate(adverb.end)):
            reading.take(adverb.start, adverb.end)
            dates = [column for column in self.frame.columns if column.type == "date"]
            part = _PARTS[adverb.match[1].removesuffix("ly").replace("dai", "day")]
            return Field(dates[0], part) if dates else None
        return None

    def _is_rate(self, at: int) -> bool:
        reading = self.reading
        if is_rate := reading.low(at) in ("rent", "salary", "rate", "fee", "price", "premium"):
            reading.take(at - 1, at)
            reading.links[at - 1] = {}
        return is_rate

    def options(self) -> Field | None:
        """The column of `A or B`."""
        listed = [c for c in self.reading.conditions if c.test == "in" and len(c.values) > 1]
        if listed:
            return listed[0].field
        months = [c for c in self.reading.conditions if c.alternative and c.test == "between"]
        whole = months and str(months[0].values[0])[:7] == str(months[0].values[1])[:7]
        return Field(months[0].field.column, "month") if whole else None

    def adds(self, measure: Field) -> bool:
        own = self.frame.column_keys[measure.column]
        asked = {word.key for word in self.reading.words} & _TAKINGS
        if asked and "price" in own and not {"unit", "per"} & set(own):
            return not any(
                "quantiti" in name or "unit" in name for name in self.frame.column_keys.values()
            )
        return measure.column.unit != "%" and not any(
            stem(word) in own for word in vocabulary.NOT_ADDITIVE
        )
