"""The plan's table step."""

from manyhop.engine.reasoning.types import Finding, Task
from manyhop.engine.retrieval.protocol import Catalog
from manyhop.engine.services import Services


def likely_tables(question: str, catalog: Catalog) -> tuple[str, ...]:
    return ()


async def run_table(task: Task, services: Services) -> Finding:
    return Finding(error="retrieval")
