"""Evaluation on Ray Data, against the running deployments."""

import asyncio
import logging
import math
import pickle
import queue
import threading
import warnings
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import ray
import sqlalchemy as sa
from ray import serve

from manyhop.actors.generator import RemoteGenerator
from manyhop.actors.transport import Remote, within
from manyhop.client.evaluation import Result
from manyhop.client.types import Event, Query
from manyhop.cluster.application import NAME
from manyhop.engine.access import Caller, Scope
from manyhop.engine.errors import ManyhopError, Unavailable
from manyhop.engine.faults import presentable
from manyhop.engine.overrides import Overrides
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.learning.evaluation.harness import Trial, attempt
from manyhop.learning.service import Learning

_CONCURRENCY = 16
_PER_WORKER = 32
_WAVE = 2000
"""Each question is a task of its own, so that a lost worker costs only those under way."""
_RESTART_S = 60.0


class _Coordinator:
    def __init__(self, handle: Any, settings: Settings) -> None:
        self._remote = Remote(handle, "coordinator")
        self._deadline_s = settings.scheduler.deadline_s

    async def trace(
        self, query: Query, caller: Caller, priority: int, job_id: str, overrides: Overrides
    ) -> list[Event]:
        async with within((query.deadline_s or self._deadline_s) + _RESTART_S, "coordinator"):
            return list(await self._remote.trace(query, caller, priority, job_id, overrides))

    async def pinned(self, scope: Scope) -> tuple[Settings, dict[str, str]]:
        async with within(_RESTART_S, "coordinator"):
            settings, versions = await self._remote.pinned(scope)
        return settings, versions


class EvaluationWorker:
    """Ray Data fails a whole job on one error, so an error travels as its row's value."""

    def __init__(self, settings: Settings) -> None:
        self._coordinator = _Coordinator(serve.get_deployment_handle("coordinator", NAME), settings)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def work(self, trial: Any) -> object:
        return await attempt(trial, self._coordinator)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        asking = self.work(pickle.loads(row["trial"]))
        try:
            outcome: object = asyncio.run_coroutine_threadsafe(asking, self._loop).result()
        except Exception as error:
            outcome = presentable(error)
        return {"outcome": pickle.dumps(outcome)}


class RayHarness:
    """Gives what the worker makes of each trial: its result, unless the worker is another."""

    def __init__(self, settings: Settings, worker: type = EvaluationWorker) -> None:
        self._settings, self._worker = settings, worker

    async def __call__(self, trials: Sequence[Any]) -> AsyncGenerator[Any, None]:
        # Ray Data's iterator blocks, and must be closed by the thread that reads it.
        outcomes: queue.SimpleQueue[Result | Exception | None] = queue.SimpleQueue()
        is_wanted = True

        def read() -> None:
            try:
                with closing(self._outcomes(trials)) as rows:
                    while is_wanted and (outcome := next(rows, None)):
                        outcomes.put(outcome)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().rpartition("\n")[2]
                outcomes.put(Unavailable(f"the cluster failed during evaluation ({cause})"))
            except Exception as error:
                outcomes.put(error)
            outcomes.put(None)

        threading.Thread(target=read, daemon=True).start()
        try:
            while outcome := await asyncio.to_thread(outcomes.get):
                if isinstance(outcome, Exception):
                    raise outcome
                yield outcome
        finally:
            is_wanted = False
            outcomes.put(None)

    def _outcomes(self, trials: Sequence[Trial]) -> Generator[Result | ManyhopError, None, None]:
        concurrency = self._settings.evaluation.concurrency or _CONCURRENCY
        workers = math.ceil(concurrency / _PER_WORKER)
        each = math.ceil(concurrency / workers)
        pool = ray.data.ActorPoolStrategy(
            size=workers,
            max_concurrent_calls_per_actor=each,
            max_tasks_in_flight_per_actor=3 * each,
            enable_true_multi_threading=True,
        )
        ray.data.DataContext.get_current().enable_progress_bars = False
        # Ray Data restarts a crashing worker for ever, and has no other way yet to cap that.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        for start in range(0, len(trials), _WAVE):
            rows = [{"trial": pickle.dumps(trial)} for trial in trials[start : start + _WAVE]]
            asked = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                self._worker,
                fn_constructor_args=(self._settings,),
                compute=pool,
                # It only waits, and a larger share would never be free on a small machine.
                num_cpus=0.01,
                max_restarts=3,
                max_task_retries=3,
            )
            for batch in asked.iter_batches(batch_size=None, prefetch_batches=0):
                yield from map(pickle.loads, batch["outcome"])


def cluster_learning(
    settings: Settings, database: sa.Engine, handles: Mapping[str, Any], demo: Path
) -> Learning:
    index = handles.get("retriever", handles["coordinator"])
    library: Any = Remote(index, "library")
    retriever: Any = Remote(index, "retriever")
    coordinator = _Coordinator(handles["coordinator"], settings)
    generator = RemoteGenerator(handles["generator"], "generator")
    harness = RayHarness(settings)
    return Learning(settings, database, coordinator, harness, library, retriever, generator, demo)


async def running_learning(own: Settings, demo: Path) -> Learning:
    """Of the service on the connected cluster, with its settings and store. Raises Unavailable."""
    application = (await asyncio.to_thread(serve.status)).applications.get(NAME)
    if application is None:
        raise Unavailable("manyhop is not running on that cluster; run `manyhop serve --address`")
    handles = {name: serve.get_deployment_handle(name, NAME) for name in application.deployments}
    settings, _ = await _Coordinator(handles["coordinator"], own).pinned(Scope())
    settings = settings.changed({"evaluation": own.evaluation.model_dump(exclude_unset=True)})
    return cluster_learning(settings, open_database(settings), handles, demo)
