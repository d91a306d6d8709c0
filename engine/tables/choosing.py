"""Choose the table that accounts best for a question, after learning about its unknown words."""

import asyncio
from collections.abc import Sequence

from manyhop.engine.access import Scope
from manyhop.engine.retrieval.protocol import Name
from manyhop.engine.services import Services
from manyhop.engine.tables.attempts import Attempt
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.hints import find_hints
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, Hints
from manyhop.engine.tables.spelling import respelt
from manyhop.engine.tables.wording import tidied
from manyhop.engine.tables.words import keys


def _attempt(text: str, frame: Frame, hints: Hints) -> Attempt:
    attempt = Attempt(tidied(text, frame), frame, hints)
    if (mended := respelt(attempt.reading, attempt.leftovers)) != attempt.reading.text:
        changed = ", ".join(w for w in attempt.reading.text.split() if w not in mended.split())
        attempt = Attempt(mended, frame, hints)
        attempt.reading.doubt(INFERRED, f"took {changed.rstrip('?.')} to be misspelt")
    return attempt


def _with_aliases(text: str, names: Sequence[Name], attempt: Attempt) -> str:
    """Names that the table has only under another: a nickname's nickname, or a register's code."""
    reading = attempt.reading
    for name in sorted(names, key=lambda name: -name.start):
        held = {alias.text for alias in name.aliases if reading.frame.holds(alias.text)}
        is_unknown = not set(attempt.unknown).isdisjoint(
            range(*reading.covering(name.start, name.end))
        )
        if not held and name.kind == "abbreviation":  # AHT, for a column of handle times
            held = {a.text for a in name.aliases if reading.frame.name_keys & set(keys(a.text))}
        if len(held) == 1 and is_unknown and not reading.frame.holds(name.text):
            text = text[: name.start] + held.pop() + text[name.end :]
    return text


async def _refined(attempt: Attempt, scope: Scope, services: Services) -> Attempt:
    """The attempt again, with what can be learned about the words that it could not place."""
    text, frame = attempt.reading.text, attempt.reading.frame
    doubts = [doubt for doubt in attempt.reading.doubts if doubt.reason.endswith("misspelt")]
    if attempt.unknown:
        (names,) = await services.retriever.names([text], scope)
        renamed = _attempt(_with_aliases(text, names, attempt), frame, {})
        attempt = max(attempt, renamed, key=lambda one: one.fit)
    # The models take time, which a question for the prose must not spend here.
    if attempt.is_hopeful:
        hints = await find_hints(attempt.reading, attempt.leftovers, scope, services)
        attempt = _attempt(attempt.reading.text, frame, hints) if hints else attempt
    attempt.reading.doubts += [doubt for doubt in doubts if doubt not in attempt.reading.doubts]
    return attempt


def _is_qualified(attempt: Attempt) -> bool:
    measure = attempt.query and attempt.query.measure
    return bool(measure and attempt.reading.qualifiers(measure.column))


async def best_attempt(
    text: str, frames: Sequence[Frame], scope: Scope, services: Services
) -> Attempt:
    def order(attempt: Attempt) -> tuple[float, bool, int]:
        return -attempt.fit, _is_qualified(attempt), -attempt.reading.frame.row_count

    attempts = await asyncio.to_thread(lambda: [_attempt(text, frame, {}) for frame in frames])
    # The key to a log's codes has the question's words too, but none of the rows.
    keys = {each for one in attempts if one.named for each in one.reading.frame.registers}
    logs = [
        one
        for one in attempts
        if one.reading.frame.table.id not in keys or (one.query and one.query.aggregate != "count")
    ]
    attempts = sorted(logs or attempts, key=order)
    if attempts[0].leftovers:
        close = [attempt for attempt in attempts[:3] if attempt.fit > attempts[0].fit - 1]
        attempts = await asyncio.gather(*(_refined(one, scope, services) for one in close))
    best, *others = sorted(attempts, key=order)
    for rival in others:
        frame = rival.reading.frame
        if _is_qualified(rival) and not _is_qualified(best):
            continue  # The hours of a timesheet are meant before a ticket's hours to resolve.
        # A log of delays has passengers too, but only those who were delayed.
        as_likely = (
            not best.named and not rival.unknown and rival.reading.evidence >= best.reading.evidence
        )
        as_likely = as_likely and rival.answers and bool(rival.query and rival.query.scale == 1)
        tied = rival.fit == best.fit and rival.answers
        if (tied or as_likely) and frame.digest != best.reading.frame.digest:
            reason = f"{frame.table.title} ({frame.table.source}) fits the question as well"
            best.reading.doubt(DOUBTFUL, reason)
    return best
