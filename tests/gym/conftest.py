import json

import pytest

from manyhop.engine.local import open_engine
from manyhop.engine.models import loading
from manyhop.engine.settings import Settings
from manyhop.serving.cli import run
from tests.evaluation.world import FILMS, documents
from tests.gym.world import Models

PATIENT = {"retry_wait_s": 0, "timeout_s": 60, "max_timeout_s": 60}


@pytest.fixture
def models():
    return Models()


@pytest.fixture
async def engine(tmp_path, models):
    settings = Settings().changed({"data": tmp_path / "data", "scheduler": PATIENT})
    async with open_engine(settings, models) as opened:
        await opened.library.upload([("films.jsonl", documents().encode())])
        yield opened


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Gives the JSON result; or with `fails`, the line of the error."""
    monkeypatch.chdir(tmp_path)

    def call(line, fails=False):
        code = run([*line.split(), "--data", "data", "--json"])
        out, err = capsys.readouterr()
        assert bool(code) == fails, err
        return err.splitlines()[-1] if fails else json.loads(out)

    return call


@pytest.fixture
def manyhop(command, tmp_path, monkeypatch, models):
    """The same with scripted models, the films ingested, and six questions in q.jsonl."""
    for role in ("generator", "planner", "verifier", "embedder"):
        monkeypatch.setattr(loading, f"load_{role}", getattr(models, f"load_{role}"))
    (tmp_path / "films.jsonl").write_text(documents())
    cases = [film.case(f"q{n}") for n, film in enumerate(FILMS[:6])]
    (tmp_path / "q.jsonl").write_text("\n".join(case.model_dump_json() for case in cases))
    command("ingest films.jsonl")
    return command
