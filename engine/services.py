"""What a stage may use."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from manyhop.engine.coordination.events import Note
from manyhop.engine.models.protocols import Generator, Verifier
from manyhop.engine.prompts import Prompts
from manyhop.engine.retrieval.protocol import Retriever
from manyhop.engine.settings import Settings

T = TypeVar("T")


class Context:
    """A stage's line to its job. Outside a job, nothing is recorded or kept."""

    def record(self, note: Note) -> None:
        """Add to the job's log."""

    async def cached(self, name: str, key: object, compute: Callable[[], Awaitable[T]]) -> T:
        """The result for this key, under the job's scope and its index, model and prompt versions.

        Jobs that want it at the same time share one computation. It is kept unless it has
        `warnings` or `missing_shards`, and must not be changed.
        """
        return await compute()


@dataclass(frozen=True)
class Services:
    """The models and the index.

    The coordinator hands each call its own metered copy, which counts tokens, applies time-outs
    and budgets, sets priority and caches searches, so stages contain none of that.
    """

    settings: Settings
    generator: Generator
    planner: Generator
    verifier: Verifier
    retriever: Retriever
    prompts: Prompts = field(default_factory=Prompts)
    job: Context = field(default_factory=Context)
