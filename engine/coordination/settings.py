"""Limits, thresholds and time-outs of the scheduler."""

from typing import Self

from pydantic import Field, model_validator

from manyhop.engine.records import Section


class SchedulerSettings(Section):
    soft: float = Field(0.30, ge=0, le=1)
    """A step at least this confident is accepted. Below it, corrections run."""
    hard: float = Field(0.06, ge=0, le=1)
    """Below this, dependants wait for the correction, and are pruned if it fails."""
    direct_branch: bool = True
    """Search and read the whole question while the planner writes. Off, only if planning fails."""
    background_correction: bool = True
    """Dependants go on under a doubtful value. Off, they wait for its correction."""
    direct_last: bool = True
    """The direct branch waits for the plan's look-ups, so that it can be skipped.
    Off, it starts at once: more work, but less waiting where models have capacity to spare."""
    pruning: bool = True
    """Off, a value below `hard` is used all the same once its corrections are spent."""
    early_stop: bool = True
    """Skip work that can no longer change the answer."""

    max_steps: int = Field(24, ge=1, le=64)
    """Look-ups in one job, unless the request says. Operators and corrections are free."""
    max_fan_out: int = Field(12, ge=1, le=64)
    """Members of a list that a for-each looks up."""
    max_follow_ups: int = Field(2, ge=0, le=8)
    """Rounds of further search for what a draft leaves unsupported."""
    context_budget: int = Field(32_768, ge=1)
    """Generator tokens, in and out, for one job, unless the request says."""
    deadline_s: float = Field(300, gt=0)
    """For one job, unless the request says. It then ends with what it has."""
    compose_grace_s: float = Field(0.5, ge=0)
    """How long past the deadline the partial answer may take to compose."""

    max_jobs: int = Field(64, ge=1)
    """Jobs that one coordinator holds. It refuses more."""
    max_running_steps: int = Field(8, ge=1)
    """In one job."""
    max_total_steps: int = Field(256, ge=1)
    """Running in one coordinator. Jobs nearer their end get free slots first."""
    max_corrections: int = Field(2, ge=1)
    """Running in one coordinator. Those that dependants wait for go first."""
    evaluation_calls: int = Field(1, ge=1)
    """Evaluation's calls at once in one coordinator, while people are asking it."""
    evaluation_yields_s: float = Field(5, ge=0)
    """People count as asking for this long after a job of theirs, as another often follows."""

    retries: int = Field(3, ge=0, le=10)
    """After a failed or timed-out attempt. A correction gets one at most."""
    retry_wait_s: float = Field(0.2, ge=0)
    """Before the first retry; each further wait is three times as long."""
    timeout_s: float = Field(2, gt=0)
    """What a call to a model or the index starts with, queueing left out."""
    timeout_gain_s: float = Field(1, ge=0)
    """What it gains each time that it is due but has shown progress, up to `max_timeout_s`."""
    max_timeout_s: float = Field(8, gt=0)
    typical_call_s: float = Field(0.2, gt=0)
    """The service time that those three suit. A slower kind of call has them scaled up to match."""
    first_timeout_s: float = Field(240, gt=0)
    """For a kind of call that has never been answered, since its model may be loading."""

    lease_s: float = Field(5, gt=0)
    """A coordinator that is silent for this long loses its jobs to another."""
    cache_entries: int = Field(2048, ge=0)
    """In each cache: searches, readings, step answers and plans."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.hard > self.soft:
            raise ValueError(f"hard ({self.hard}) may not be above soft ({self.soft})")
        if self.timeout_s > self.max_timeout_s:
            raise ValueError(f"timeout_s ({self.timeout_s}) may not be above max_timeout_s")
        return self
