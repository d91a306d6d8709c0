import asyncio

import pytest

from manyhop.engine.access import Scope
from manyhop.engine.reasoning.types import Step, Task
from manyhop.engine.retrieval.index import open_index
from manyhop.engine.retrieval.library import Library
from manyhop.engine.services import Services
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.engine.tables.step import run_table
from tests.models.fakes import HashEmbedder, LexicalVerifier, ScriptedGenerator
from tests.tables import invented


class Firm:
    """A real index and store, with scripted models."""

    def __init__(self, data):
        self.settings, self.embedder = Settings(data=data), HashEmbedder()
        self.database = open_database(self.settings)
        index = open_index(self.settings, self.database, self.embedder)
        generator = ScriptedGenerator("none")
        self.services = Services(self.settings, generator, generator, LexicalVerifier(), index)

    async def ingest(self, *paths, **options):
        library = Library(self.settings, self.database, self.embedder)
        report = await library.ingest(paths, **options)
        await library.aclose()
        assert not report.failed

    async def ask(self, question, services=None, **scope):
        step = Step(id=1, kind="table", text=question)
        task = Task(question=question, scope=Scope(**scope), step=step)
        return await run_table(task, services or self.services)


@pytest.fixture(scope="session")
def firm(tmp_path_factory):
    firm = Firm(tmp_path_factory.mktemp("data"))
    invented.write_all(folder := tmp_path_factory.mktemp("tables"))
    asyncio.run(firm.ingest(folder))
    yield firm
    firm.database.dispose()
