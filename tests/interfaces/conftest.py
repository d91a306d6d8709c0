import pytest

from manyhop.engine.settings import Settings
from tests.conftest import served
from tests.service.scripted import DOCUMENTS


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in ("MANYHOP_URL", "MANYHOP_API_KEY", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture(scope="package")
def films(tmp_path_factory):
    """One server with keys, for tests that change nothing that another reads.

    `films.keys` holds an admin's key, a reader's, and that of a reader in the group `board`,
    which alone sees the collection `minutes`.
    """
    with served(Settings().changed({"data": tmp_path_factory.mktemp("films")})) as server:
        server.upload("films.jsonl", DOCUMENTS).raise_for_status()
        secret = "The studio will be sold to Harrowgate Pictures."
        server.upload("sale.txt", secret, collection="minutes", groups="board").raise_for_status()
        create = server.backend.keys.create
        server.keys = {
            "admin": create("admin", "admin", ["hr"]),
            "reader": create("reader"),
            "board": create("board", groups=["board"]),
        }
        yield server
