"""Evaluation, credit and review joined up, for the gateway and for the command line."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import sqlalchemy as sa

from manyhop.client.evaluation import Acceptance, CandidateCase, Case
from manyhop.engine.errors import BadInput, ManyhopError
from manyhop.engine.faults import logger
from manyhop.engine.models.protocols import Generator
from manyhop.engine.retrieval.protocol import Retriever
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.store.credits import CreditStore
from manyhop.engine.store.job_tables import STORE_IS_DOWN
from manyhop.engine.store.trained_models import ModelStore
from manyhop.learning.credit.live import LiveCredit
from manyhop.learning.evaluation.harness import Harness, Tracing, in_process
from manyhop.learning.evaluation.runs import Runs
from manyhop.learning.evaluation.suites import builtin_cases
from manyhop.learning.review.policy import PolicySearch
from manyhop.learning.review.review import Review

if TYPE_CHECKING:
    from manyhop.engine.local import Engine
    from manyhop.engine.retrieval.library import Library


class Learning:
    """`demo` is the folder of the built-in suite's documents."""

    def __init__(
        self,
        settings: Settings,
        database: sa.Engine,
        coordinator: Tracing,
        harness: Harness,
        library: "Library",
        retriever: Retriever,
        generator: Generator,
        demo: Path,
    ) -> None:
        self.settings, self._settings = settings, settings.evaluation
        self.library, self.models = library, ModelStore(database)
        self.services: Services | None = None
        """Set where the models are in this process."""
        self.credits = CreditStore(database)
        self.runs = Runs(database, coordinator, harness, library, demo)
        self.review = Review(settings, database, self.runs, generator)
        self.live_credit = LiveCredit(settings, database, generator, retriever)
        self.policy = PolicySearch(settings, self.runs, self.review, self.credits, retriever)

    def cases_of(self, suite: Literal["builtin", "accepted"]) -> list[Case]:
        """It blocks."""
        if suite == "builtin":
            return builtin_cases()
        if accepted := self.credits.cases("accepted"):
            return [candidate.case for candidate in accepted]
        raise BadInput("no case has been accepted yet")

    def decide_case(self, job_id: str, acceptance: Acceptance | None, by: str) -> CandidateCase:
        """With no acceptance, the case is rejected. It blocks."""
        candidate = self.credits.case(job_id)
        candidate.status, candidate.decided_by = "accepted" if acceptance else "rejected", by
        if acceptance:
            candidate.case = candidate.case.model_copy(update=vars(acceptance))
        return self.credits.put_case(candidate)

    @asynccontextmanager
    async def upkeep(self) -> AsyncIterator[None]:
        """What a server does in the background. Replicas take turns through the store."""
        chores = (self.runs.resume_orphans, self._credit, self._tune)
        tasks = [asyncio.create_task(self._repeat(chore)) for chore in chores]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.runs.aclose()

    async def _repeat(self, chore: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(self._settings.credit_period_s)
            try:
                await chore()
            except STORE_IS_DOWN:
                continue
            except ManyhopError as error:
                logger.warning("evaluation's upkeep failed", extra={"cause": str(error)})
            except Exception:
                logger.exception("evaluation's upkeep failed")

    async def _credit(self) -> None:
        half_period_s = self._settings.credit_period_s / 2
        if await asyncio.to_thread(self.credits.take_turn, "credit", half_period_s):
            await self.live_credit.catch_up()

    async def _tune(self) -> None:
        jobs = self._settings.tune_every_jobs
        if not jobs or not (run := await asyncio.to_thread(self.runs.store.latest)):
            return
        pending = await asyncio.to_thread(self.review.store.rewrites, "pending")
        if any(rewrite.kind == "policy" for rewrite in pending):
            return
        if await asyncio.to_thread(self.credits.take_turn, "tune", after_jobs=jobs):
            suite = await asyncio.to_thread(self.runs.store.suite, run.suite_id)
            await self.policy.tune(suite, self._settings.tune_trials)


def local_learning(engine: "Engine", demo: Path) -> Learning:
    settings, coordinator, services = engine.settings, engine.coordinator, engine.services
    learning = Learning(
        settings,
        engine.database,
        coordinator,
        in_process(coordinator, settings.evaluation.concurrency or 1),
        engine.library,
        services.retriever,
        services.generator,
        demo,
    )
    learning.services = services
    return learning
