"""Roll-outs, training and a release, against a service on Ray."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from manyhop.cluster.launcher import loopback_nodes
from manyhop.cluster.training import resources
from manyhop.engine.settings import Settings
from manyhop.learning.training.artifact import read_card
from manyhop.serving.server import running
from tests.evaluation.world import FILMS, documents
from tests.gym.world import Models, trained
from tests.service.helpers import eventually


def test_training_asks_for_a_gpu_only_where_there_is_one():
    assert resources({"CPU": 8})["num_gpus"] == 0 < resources({"CPU": 8, "GPU": 1})["num_gpus"]


@pytest.mark.cluster
def test_roll_outs_run_on_ray_data_and_a_model_reaches_every_replica(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))  # For the scripted models.
    cluster = {"layout": "compact", "planner": {"replicas": 2}}
    settings = Settings().changed({"data": tmp_path / "data", "cluster": cluster})
    cases = [film.case(f"q{n}") for n, film in enumerate(FILMS[:6])]
    (tmp_path / "q.jsonl").write_text("\n".join(case.model_dump_json() for case in cases))
    with (
        loopback_nodes(num_cpus=2) as nodes,
        running(settings, port=0, address=nodes.address, models=Models()) as url,
        httpx.Client(base_url=url, timeout=300, trust_env=False) as http,
    ):

        def manyhop(line):
            arguments = f"-m manyhop.serving.cli train {line} --address {nodes.address} --json"
            command = [sys.executable, *arguments.split()]
            return json.loads(subprocess.check_output(command, cwd=tmp_path, env=os.environ))

        def answer():
            query = {"query": cases[0].question, "cache": False}
            return http.post("/query", json=query).json()["answer"]

        http.post("/documents", files={"file": ("films.jsonl", documents())}).raise_for_status()
        collected = manyhop("collect q.jsonl --out runs")
        assert collected["questions"] == 6 and collected["solved"] >= 5
        scores = manyhop("prm runs --out prm")["scores"]
        assert scores == read_card(tmp_path / "prm").scores
        assert scores["margin_after"] > scores["margin_before"]

        assert answer() is None
        trained(tmp_path / "planner", "right")
        assert manyhop("release planner --questions q.jsonl --limit 2")["rewrite"]["version"] == 1
        eventually(lambda: all(answer() == FILMS[0].birthplace for _ in range(6)))
