"""The real coordinator and store on a virtual clock, with scripted stages."""

import asyncio
import selectors
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa

from manyhop.client.types import Query
from manyhop.engine.access import OPERATOR
from manyhop.engine.coordination.attempts import Stages
from manyhop.engine.coordination.coordinator import Coordinator
from manyhop.engine.coordination.events import Plan, PlanPartial, QuestionReady
from manyhop.engine.documents.types import Passage
from manyhop.engine.reasoning.operators import run_operator
from manyhop.engine.reasoning.planning.grammar import PlanParser
from manyhop.engine.reasoning.types import Draft, Finding, Item
from manyhop.engine.retrieval.protocol import Catalog
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.store import job_tables
from manyhop.engine.store.database import metadata
from manyhop.engine.store.jobs import JobStore
from manyhop.engine.store.leases import Append, Leases


class VirtualLoop(asyncio.SelectorEventLoop):
    """Jumps to the next timer when nothing is ready. Work meant for a thread runs in line."""

    def __init__(self):
        self.now, self.turns = 0.0, 0
        loop = self

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                loop.turns += 1
                assert timeout is not None and loop.turns < 100_000, "the simulation hangs"
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now

    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


def simulate(main):
    """Runs the coroutine, and checks that it leaves no task behind and loses no error."""
    loop, lost = VirtualLoop(), []
    loop.set_exception_handler(lambda _, context: lost.append(context))
    try:
        result = loop.run_until_complete(main)
        assert not asyncio.all_tasks(loop)
        assert not lost
        return result
    finally:
        loop.close()


def now():
    return asyncio.get_running_loop().time()


@cache
def _shared_database():
    database = sa.create_engine("sqlite://", poolclass=sa.StaticPool)
    metadata.create_all(database)
    return database


def empty_database():
    """The same engine each time, since a new one compiles every statement again."""
    with _shared_database().begin() as connection:
        for table in (
            job_tables.jobs,
            job_tables.events,
            job_tables.job_quotes,
            job_tables.counters,
        ):
            connection.execute(table.delete())
    return _shared_database()


class Reply(NamedTuple):
    """What an attempt comes to after `delay_s`: a value, a list, None or an exception."""

    delay_s: float
    value: object
    confidence: float = 0.9


class World:
    """Scripted stages. A question is its own plan, and each line takes `line_s` to write.

    `replies` is keyed by a step's resolved text, or by (text, remedy). A list is used up in order
    and its last entry repeats; a function is awaited with the task and the services. Any other
    look-up takes a second and answers with its text in capitals. Corrections and the direct branch
    find nothing.
    """

    def __init__(
        self,
        replies=(),
        *,
        line_s=0.0,
        remedies=("rewrite",),
        moot=None,
        generator=None,
        verifier=None,
        **settings,
    ):
        self.version, self.deleted = "1", set()
        self.replies, self.line_s = dict(replies), line_s
        scripted = {"direct_branch": False, "direct_last": False, "soft": 0.42, "hard": 0.3}
        self.settings = Settings().changed({"scheduler": scripted | settings})
        self.stages = Stages(
            self.prepare,
            self.plan,
            self.run_step,
            self.compose,
            lambda step, *_: remedies if step.kind == "lookup" else (),
            moot or (lambda outcome: set()),
        )
        self.services = Services(self.settings, generator, None, verifier, self)
        self.database = empty_database()
        self.jobs = JobStore(self.database)
        self.tasks, self.outcomes, self.running = [], [], 0

    def coordinator(self):
        return Coordinator(self.services, self.database, self.stages, now)

    def ask(self, *plans, **fields):
        """Runs the jobs together, and returns the log of each; or the one log."""

        async def main():
            async with self.coordinator() as coordinator:
                queries = (p if isinstance(p, Query) else Query(query=p, **fields) for p in plans)
                return await asyncio.gather(*(log_of(coordinator, query) for query in queries))

        logs = simulate(main())
        assert self.running == 0
        return logs if len(logs) > 1 else logs[0]

    async def prepare(self, query, scope, services):
        return QuestionReady(question=query.query, index_version=self.version)

    async def catalog(self, scope):
        return Catalog(version=self.version)

    async def passages(self, ids, scope):
        place = {"document_id": "d", "source": "", "location": "", "title": "", "text": ""}
        return [Passage(id=id, **place) for id in ids if id not in self.deleted]

    async def plan(self, ready, services, report):
        parser = PlanParser()
        for line in ready.question.splitlines():
            await asyncio.sleep(self.line_s)
            parser.feed(line)
            report(PlanPartial(steps=parser.steps))
        return Plan(steps=parser.steps, route="complex" if len(parser.steps) > 1 else "simple")

    def reply_to(self, task):
        text = "direct" if task.step.kind == "direct" else task.text
        usual = Reply(1, None if task.remedy or text == "direct" else text.upper())
        reply = self.replies.get((text, task.remedy) if task.remedy else text, usual)
        if isinstance(reply, list):
            return reply.pop(0) if len(reply) > 1 else reply[0]
        return reply

    async def run_step(self, task, services):
        if task.step.kind == "operator":
            return run_operator(task)
        self.tasks.append(task)
        reply = self.reply_to(task)
        self.running += 1
        try:
            if callable(reply):
                return await reply(task, services)
            await asyncio.sleep(reply.delay_s)
        finally:
            self.running -= 1
        if isinstance(reply.value, Exception):
            raise reply.value
        if isinstance(reply.value, list):
            items = tuple(Item(value=value) for value in reply.value)
            return Finding(value=", ".join(reply.value), items=items, confidence=reply.confidence)
        return Finding(value=reply.value, confidence=reply.confidence if reply.value else 0)

    async def compose(self, outcome, services):
        """The goal's value, or else the direct branch's."""
        self.outcomes.append(outcome)
        usable = {
            s.step.id: s.finding for s in outcome.steps if s.state in ("accepted", "doubtful")
        }
        finding = usable.get(outcome.goal) or usable.get(0)
        return Draft(
            status="answered" if finding else "not_found",
            answer=finding and finding.value,
            explanation="",
            confidence=finding.confidence if finding else 0,
            relies_on=tuple(usable),
        )


async def log_of(coordinator, query, **options):
    return [e async for batch in coordinator.stream(query, OPERATOR, **options) for e in batch]


def resumed_from(world, prefix):
    async def main():
        Leases(world.database, "dead", -1, lambda: 0).append([Append(prefix[0].job_id, 1, prefix)])
        await asyncio.sleep(prefix[-1].timestamp.timestamp())
        async with world.coordinator() as coordinator:
            await coordinator.resume_orphans()
            await coordinator.drain()

    simulate(main())
    return world.jobs.events(prefix[0].job_id)


def timeline(log, *types):
    """(seconds, step id) of each event of one type; with several, (seconds, type, step id)."""
    return [
        (
            round(e.timestamp.timestamp(), 3),
            *[e.event_type][: len(types) - 1],
            e.data.get("step_id"),
        )
        for e in log
        if e.event_type in types
    ]


def end(log):
    """The time of the last event, and the answer or the error's code."""
    data = log[-1].data
    return round(log[-1].timestamp.timestamp(), 3), data.get("error_code", data.get("answer"))


def of_type(log, event_type):
    return [event.data for event in log if event.event_type == event_type]
