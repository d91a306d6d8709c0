"""What Serve does for us unasked: growing, replacing, and giving up."""

import os

import httpx
import pytest

from manyhop.cluster.launcher import connected
from manyhop.engine.errors import Unavailable
from manyhop.engine.settings import Settings
from manyhop.serving.server import running
from tests.cluster.stack import replicas
from tests.service.helpers import eventually, metric
from tests.service.proxies import DEPLOY
from tests.service.scripted import ENDLESS, Models

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module", autouse=True)
def ray_cluster():
    os.environ["PYTHONPATH"] = str(DEPLOY.parent)  # Replicas import the scripted models.
    with connected():
        yield


def test_coordinators_grow_with_durable_jobs_and_a_dead_engine_is_replaced(tmp_path):
    cluster = {"layout": "compact", "coordinator": {"max_replicas": 2, "target_requests": 2}}
    settings = Settings().changed({"data": tmp_path, "cluster": cluster, "server": {"drain_s": 0}})
    with running(settings, port=0, models=Models()) as url, httpx.Client(base_url=url) as http:
        [first] = replicas("generator")
        (tmp_path / "die").touch()
        for _ in range(6):
            http.post("/jobs", json={"query": ENDLESS}, timeout=60).raise_for_status()
        eventually(lambda: [r for r in replicas("generator") if r["pid"] != first["pid"]], 120)
        eventually(lambda: len(replicas("coordinator")) == 2, 120)
        eventually(lambda: metric(http, "manyhop_jobs_capacity") == 2 * settings.scheduler.max_jobs)


def test_a_model_that_cannot_load_stops_the_start_with_its_reason(tmp_path):
    (tmp_path / "broken").touch()
    with (
        pytest.raises(Unavailable) as raised,
        running(Settings(data=tmp_path), port=0, models=Models()),
    ):
        pass
    assert str(raised.value) == "the generator did not start: the scripted model is broken"
