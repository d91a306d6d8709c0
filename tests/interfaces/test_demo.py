"""The demo's documents. `make demo` asks its questions of the real models."""

import contextlib
import json
import signal

import pytest

from manyhop.engine.documents.reading import read_file
from manyhop.engine.models import loading
from manyhop.engine.settings import Settings
from manyhop.serving import cli, server
from manyhop.serving.demo import DOCUMENTS, QUESTIONS
from tests.conftest import served
from tests.service.scripted import Models


@pytest.mark.parametrize("path", sorted(DOCUMENTS.rglob("*.*")), ids=lambda path: path.name)
def test_each_document_is_readable_and_says_that_it_is_invented(path):
    [document] = read_file(path, path.name, Settings())
    assert document.passages
    assert not document.warnings
    assert "invented" in path.read_text().lower()


def test_the_demo_asks_over_http_and_leaves_the_users_store_alone(tmp_path, monkeypatch, capsys):
    used = []

    @contextlib.contextmanager
    def running(settings, **_):
        used.append(settings)
        with served(settings) as without_ray:
            yield without_ray.url

    monkeypatch.setattr(server, "running", running)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(loading, "pull", lambda *_: None)
    monkeypatch.setattr(loading, "load_embedder", Models().load_embedder)
    monkeypatch.setenv("MANYHOP_STORE__URL", f"postgresql:///theirs?host={tmp_path}")
    monkeypatch.setenv("MANYHOP_INDEX__URL", str(tmp_path / "their-index"))
    monkeypatch.chdir(tmp_path)

    assert cli.run(["demo", "--json"]) == 0
    answers = json.loads(capsys.readouterr().out)["answers"]
    assert [answer["question"] for answer in answers] == list(QUESTIONS.values())
    assert any(answer["evidence"] for answer in answers)
    assert not used[0].data.exists()
    assert list(tmp_path.iterdir()) == []
