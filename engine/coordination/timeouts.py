"""When a call to a model or the index has taken too long. Pure: the time is passed in."""

from dataclasses import dataclass

from manyhop.engine.coordination.settings import SchedulerSettings

# A slow call raises the estimate at once; each faster one leaves this share of the gap.
_MEMORY = 0.9


@dataclass(eq=False, slots=True)
class Watch:
    kind: str
    size: float
    sent: float
    start_s: float
    gain_s: float
    most_s: float
    served_from: float
    """When its clock started: time that it spent queueing is left out."""
    due: float
    has_begun: bool = False
    progressed: bool = False
    """Since it was last due."""


class Timeouts:
    """The calls of one coordinator, and what each kind has been taking.

    Nothing tells us when a service takes a call off its queue. But as long as calls sent before it
    are being answered, by any service, the machine is busy and not stuck. Later calls to its own
    service count too, for `max_timeout_s`: they may have overtaken it, or its replica may be hung.
    """

    def __init__(self, settings: SchedulerSettings) -> None:
        self._settings = settings
        self._seconds_per_unit: dict[str, float] = {}
        self._open: list[Watch] = []

    def open(self, kind: str, size: float, failures: int, now: float) -> Watch:
        """Each earlier failure doubles the allowance, in case the machine has slowed down."""
        settings, rate = self._settings, self._seconds_per_unit.get(kind)
        if rate is None:
            scale = settings.first_timeout_s / settings.timeout_s
        else:
            scale = max(1, rate * size / settings.typical_call_s) * 2**failures
        allowed = (settings.timeout_s, settings.timeout_gain_s, settings.max_timeout_s)
        start_s, gain_s, most_s = (scale * seconds for seconds in allowed)
        self._open.append(Watch(kind, size, now, start_s, gain_s, most_s, now, now + start_s))
        return self._open[-1]

    def progress(self, watch: Watch, now: float) -> None:
        watch.has_begun = watch.progressed = True
        is_later = False
        for other in self._open:
            overtaken = other.kind == watch.kind and now < other.sent + other.most_s
            if not other.has_begun and (is_later or overtaken):
                other.served_from, other.due = now, now + other.start_s
            is_later = is_later or other is watch

    def answered(self, watch: Watch, now: float) -> None:
        self.progress(watch, now)
        rate = (now - watch.sent) / max(watch.size, 1)
        before = self._seconds_per_unit.get(watch.kind, rate)
        self._seconds_per_unit[watch.kind] = max(rate, rate + _MEMORY * (before - rate))

    def close(self, watch: Watch) -> None:
        self._open.remove(watch)

    def is_overdue(self, watch: Watch, now: float) -> bool:
        """Ask at `watch.due`. If the answer is no, that has moved."""
        last = watch.served_from + watch.most_s
        if watch.progressed and watch.due <= now < last:
            watch.due, watch.progressed = min(now + watch.gain_s, last), False
        elif now - watch.due > watch.start_s / 4:
            # We are late ourselves, so the process stood still and the reply may be waiting.
            watch.served_from += now - watch.due
            watch.due = now + watch.start_s / 2
        return now >= watch.due
