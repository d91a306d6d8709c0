"""Limits, thresholds and time-outs of the scheduler."""

from manyhop.engine.records import Section


class SchedulerSettings(Section):
    pass
