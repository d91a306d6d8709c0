"""A library and an index over invented documents, with an embedder that hashes words."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from manyhop.engine.access import Scope
from manyhop.engine.retrieval.index import open_index
from manyhop.engine.retrieval.library import Library
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.engine.store.documents import DocumentStore
from tests.models.fakes import HashEmbedder


@dataclass
class Site:
    settings: Settings
    folder: Path

    def __post_init__(self):
        self.database = open_database(self.settings)
        self.embedder = HashEmbedder()
        self.library = Library(self.settings, self.database, self.embedder)
        self.index = self.replica()

    def replica(self):
        return open_index(self.settings, self.database, self.embedder)

    @property
    def manifest(self):
        return DocumentStore(self.database).manifest("default")

    def write(self, name, contents):
        """Text, bytes, or a dict of JSONL records: id to text, or to (title, text)."""
        if isinstance(contents, dict):
            pairs = {id: ("", v) if isinstance(v, str) else v for id, v in contents.items()}
            rows = ({"id": id, "title": title, "text": text} for id, (title, text) in pairs.items())
            contents = "\n".join(map(json.dumps, rows))
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    async def add(self, files, **options):
        report = await self.library.ingest([self.write(*f) for f in files.items()], **options)
        assert not report.failed
        return report

    async def found(self, text, k=5, **scope):
        """The passages that share a term with the text."""
        found = await self.index.search(text, Scope(**scope), k)
        return [candidate.passage for candidate in found.candidates if candidate.keyword]

    async def ids(self, text, k=5, **scope):
        return list(dict.fromkeys(p.document_id for p in await self.found(text, k, **scope)))

    async def names(self, text, **scope):
        (names,) = await self.index.names([text], Scope(**scope))
        return {name.text: [alias.text for alias in name.aliases] for name in names}


@pytest.fixture
async def open_site(tmp_path, monkeypatch):
    # No test cuts the power, and waiting for the disk is most of a small ingest.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    sites = []

    def open_site(changes=None, data="data"):
        settings = Settings().changed({"data": tmp_path / data}).changed(changes or {})
        sites.append(Site(settings, tmp_path / "docs"))
        return sites[-1]

    yield open_site
    for site in sites:
        await site.library.settle()
        site.database.dispose()


@pytest.fixture
def site(open_site):
    return open_site()


@pytest.fixture
def any_store_site(open_site, store_settings):
    return open_site({"store": {"url": store_settings.store.url}})
