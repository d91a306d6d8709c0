"""What a stage may use."""

from dataclasses import dataclass

from manyhop.engine.models.protocols import Generator, Verifier
from manyhop.engine.retrieval.protocol import Retriever
from manyhop.engine.settings import Settings


@dataclass(frozen=True)
class Services:
    """The models and the index.

    The coordinator hands each call its own metered copy, which counts tokens, reports progress,
    sets priority and caches searches, so stages contain none of that.
    """

    settings: Settings
    generator: Generator
    planner: Generator
    verifier: Verifier
    retriever: Retriever
