"""Data that manyhop 0.1.0 wrote opens whole.

`first_release.zip` is a data folder that commit f9fe9df wrote with the scripted models, and in
`replies.json` what that service answered to some GET requests. Never write it again: a later
release adds an archive of its own.
"""

import json
import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from manyhop.engine.access import OPERATOR, Scope
from manyhop.engine.coordination.journal import replay
from manyhop.engine.errors import BadInput
from manyhop.engine.local import open_engine
from manyhop.engine.store import migrations
from manyhop.engine.verification.model import load_weights
from tests.conftest import served
from tests.service.scripted import Models, question

KEY = "mh_" + "0" * 64
PAY = "# Pay\n\nThe invented projectionist earns 30 euros an hour.\n"


def copy_store(path, url):
    """Into PostgreSQL, under the schema that the first release's migrations made there."""
    source = sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool)
    target = sa.make_url(url).set(drivername="postgresql+psycopg")
    with source.connect() as old, sa.create_engine(target, poolclass=sa.NullPool).begin() as new:
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0004_evaluation")
        (schema := sa.MetaData()).reflect(old)
        for table in schema.sorted_tables:
            rows = old.execute(table.select()).mappings().all()
            if rows and table.name != "alembic_version":
                new.execute(table.insert(), rows)
    path.unlink()


@pytest.fixture
def first_release(store_settings):
    with zipfile.ZipFile(Path(__file__).with_name("first_release.zip")) as archive:
        archive.extractall(store_settings.data)
    if store_settings.store.url:
        copy_store(store_settings.data / "store.db", store_settings.store.url)
    return store_settings


def within(old, new):
    """`new`, less the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def test_the_first_releases_data_is_all_there_and_takes_new_work(first_release):
    replies = json.loads((first_release.data / "replies.json").read_text())
    with served(first_release) as server:
        http = server.http
        assert http.get("/me").status_code == 401
        http.headers["Authorization"] = f"Bearer {KEY}"
        # The shipped prompts may change; the one that was released must not.
        assert http.get("/eval/prompts").json()["prompts"]["explain"] == "Reply briefly."
        del replies["/eval/prompts"]
        for path, reply in replies.items():
            assert within(reply, http.get(path).json()) == reply, path
        for job in replies["/jobs"]["jobs"]:
            assert replay(server.backend.jobs.events(job["job_id"])[:-1]).request

        def ask(text):
            return http.post("/query", json={"query": text}).json()["answer"]

        def found(text, headers=None, **options):
            reply = http.post("/search", json={"query": text, **options}, headers=headers)
            return [hit["document_id"] for hit in reply.json()["hits"]]

        assert ask(question("Night Ferry")) == "Malmo"
        assert found("projectionist")[0] == "pay.md"
        assert "pay.md" not in found("projectionist", server.key("bo"))
        assert "gone.md" not in found("withdrawn notice")
        assert set(found("tickets", filter={"year": 2031})) == {"screenings.csv"}
        assert server.upload("new.md", "An usher was hired.").is_success
        assert http.delete("/documents/Glass Harbor").is_success
        assert found("usher")[0] == "new.md"


async def test_the_first_releases_vectors_tables_and_groups_are_kept(first_release, tmp_path):
    (renamed := tmp_path / "wages.md").write_text(PAY)
    async with open_engine(first_release, Models()) as engine:
        index = engine.services.retriever
        before = await index.search("projectionist", Scope(), 20)
        assert all(candidate.dense is not None for candidate in before.candidates)
        (schema,) = (await index.catalog(Scope())).tables
        assert len((await index.table(schema.id, Scope())).rows) == 2
        await engine.library.ingest([renamed])
        groups = {each.id: each.groups for each in await engine.library.documents(OPERATOR)}
        assert groups["wages.md"] == groups["pay.md"] == ("hr",)


def test_the_first_releases_verifier_weights_are_refused_with_the_remedy(tmp_path):
    premise = {"bias": -2, "weights": {"consistency.denies": 1.5, "logic.answered": -1}}
    (path := tmp_path / "weights.json").write_text(json.dumps({"heads": {"premise": premise}}))
    with pytest.raises(BadInput, match="run `manyhop train verifier` again"):
        load_weights(path)
