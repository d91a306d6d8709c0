"""The scheduler: replies in, instructions out, the time passed in, no I/O.

Each decision is an event, folded into the job's state at once. What happens next depends on that
state alone, so `_advance` can pick up from any prefix of a log.
"""

from manyhop.client.types import ErrorBody
from manyhop.engine.coordination import corrections, ending, readiness, routing, slots
from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.job import Instruction, Job, Log, Policy
from manyhop.engine.coordination.settings import SchedulerSettings
from manyhop.engine.coordination.state import JobState
from manyhop.engine.reasoning.types import Draft, Finding

Reply = ev.QuestionReady | ev.PlanPartial | ev.Plan | Finding | Draft | ev.IndexChanged | ErrorBody


class Scheduler:
    """All the jobs of one coordinator. Each method returns what the driver must now do."""

    def __init__(self, settings: SchedulerSettings) -> None:
        self.jobs: dict[str, Job] = {}
        self._settings = settings
        self._out: list[Instruction] = []
        self._held_up: set[str] = set()
        """Jobs with work that waits only for one of the coordinator's slots."""
        self._person_left = float("-inf")

    def start(self, job_id: str, state: JobState, policy: Policy, now: float) -> list[Instruction]:
        self._out.append(Log(job_id, 1, state.started, state.request, state.request.query.query))
        job = self.jobs[job_id] = Job(job_id, state, policy, self._out, now)
        return self._advance(job, now)

    def resume(
        self, job_id: str, state: JobState, policy: Policy, lease: int, now: float
    ) -> list[Instruction]:
        job = self.jobs[job_id] = Job(job_id, state, policy, self._out, now)
        job.emit(ev.JobResumed(lease=lease))
        return self._advance(job, now)

    def reply(self, job_id: str, attempt: int, reply: Reply, now: float) -> list[Instruction]:
        """A reply to an attempt that is no longer awaited is ignored."""
        job = self.jobs.get(job_id)
        if job is None or attempt not in job.state.calls:
            return []
        job.now = now
        match reply:
            case Finding():
                corrections.take_finding(job, attempt, reply)
            case ErrorBody():
                routing.take_failure(job, attempt, reply.error_code, reply.message)
            case Draft():
                job.emit(ev.AnswerDraft(**vars(reply), attempt=attempt))
            case ev.Plan() | ev.PlanPartial():
                routing.take_plan(job, reply.model_copy(update={"attempt": attempt}))
            case ev.IndexChanged():
                corrections.take_index_change(job, reply.model_copy(update={"attempt": attempt}))
            case ev.QuestionReady():
                job.emit(reply.model_copy(update={"attempt": attempt}))
        return self._advance(job, now)

    def note(self, job_id: str, note: ev.Note, now: float) -> list[Instruction]:
        """What a stale attempt spent still counts; what it says does not."""
        job = self.jobs.get(job_id)
        if job and (note.attempt in job.state.calls or isinstance(note, ev.ToolCall)):
            job.now = now
            job.emit(note)
        return self._take()

    def wake(self, job_id: str, now: float) -> list[Instruction]:
        """Call it at `next_wake`."""
        return self._advance(self.jobs[job_id], now) if job_id in self.jobs else []

    def fail(self, job_id: str, code: str, message: str, now: float) -> list[Instruction]:
        if job := self.jobs.get(job_id):
            job.now = now
            job.emit(ev.JobFailed(error_code=code, message=message))
        return self.wake(job_id, now)

    def forget(self, job_id: str, now: float) -> list[Instruction]:
        """Let go of a job without a word in its log: it is, or will be, another coordinator's."""
        if (job := self.jobs.pop(job_id, None)) and not job.state.request.priority:
            self._person_left = now
        self._held_up.discard(job_id)
        self._hand_out_slots(now)
        return self._take()

    def next_wake(self, job_id: str) -> float:
        """The next retry, or else the deadline."""
        job = self.jobs[job_id]
        state = job.state
        every = (*(node.tries for node in state.nodes.values()), *state.stages.values())
        end = state.deadline + (0 if state.cut is None else self._settings.compose_grace_s)
        return min([end, *(tries.not_before for tries in every if tries.not_before > job.now)])

    def _advance(self, job: Job, now: float) -> list[Instruction]:
        job.now, state = now, job.state
        if not state.end and (fault := routing.fatal_fault(state)):
            job.emit(ev.JobFailed(error_code=fault.error_code, message=fault.message))
        if not state.end:
            ending.watch_deadline(job)
        revision = None
        while not state.end and revision != state.revision:
            readiness.settle_graph(job)
            if not state.planning and state.routing is None:
                job.emit(routing.routing(state, self._settings))
            revision = state.revision
            ending.conclude(job)
        if state.end:
            return self.forget(job.id, now)
        self._held_up.add(job.id)
        self._hand_out_slots(now)
        return self._take()

    def _hand_out_slots(self, now: float) -> None:
        asking = [self.jobs[job_id] for job_id in sorted(self._held_up)]
        self._held_up = slots.hand_out(
            asking, self.jobs.values(), self._settings, now, self._person_left
        )

    def _take(self) -> list[Instruction]:
        instructions = self._out.copy()
        self._out.clear()
        return instructions
