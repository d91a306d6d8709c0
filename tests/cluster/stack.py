"""A head and two worker nodes on loopback, behind real nginx, with PostgreSQL and Prometheus."""

import asyncio
import contextlib
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import httpx

from manyhop.cluster.launcher import loopback_nodes
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.engine.store.keys import KeyStore
from manyhop.serving.server import running
from tests.service.helpers import eventually
from tests.service.postgres import Postgres, free_port
from tests.service.proxies import DEPLOY, nginx_command, prometheus_config


@dataclass
class Stack:
    http: httpx.Client
    """Through nginx, with an admin's key."""
    proxies: list[str]
    """The URLs of the head's proxy, and the workers'."""
    prometheus: str
    postgres: Postgres
    nodes: Any
    workers: list[Any]

    def session(self):
        """aiohttp, since httpx's pool takes quadratic time over hundreds of connections."""
        return aiohttp.ClientSession(
            str(self.http.base_url),
            headers={"Authorization": self.http.headers["Authorization"]},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_read=120),
        )


def replicas(deployment):
    """Serve's records of those that run, with `pid` and `node_id`."""
    from ray.serve.context import _get_global_client

    application = _get_global_client().get_serve_details()["applications"]["manyhop"]
    found = application["deployments"][deployment]["replicas"]
    return [replica for replica in found if replica["state"] == "RUNNING"]


async def stream_events(response):
    async for line in response.content:
        if line.startswith(b"data:"):
            yield json.loads(line[5:])


async def follow(session, job_id):
    """Every event of a job, reconnecting as a browser would."""
    seen = []
    while not seen or seen[-1]["event_type"] not in ("job_complete", "job_failed"):
        headers = {"Last-Event-ID": str(seen[-1]["id"])} if seen else {}
        with contextlib.suppress(aiohttp.ClientError, json.JSONDecodeError):
            async with session.get(f"/jobs/{job_id}/events", headers=headers) as response:
                assert response.status == 200 or response.status >= 500, await response.text()
                async for event in stream_events(response):
                    seen.append(event)
        await asyncio.sleep(0.2)
    return seen


@contextlib.contextmanager
def _process(command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def stack(changes, models):
    os.environ["PYTHONPATH"] = str(DEPLOY.parent)  # Replicas import the scripted models.
    with contextlib.ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        postgres = exits.enter_context(Postgres())
        common = {
            "data": folder / "data",
            "store": {"url": postgres.new_database()},
            "server": {"requests_per_minute": 10**6, "drain_s": 5},
        }
        settings = Settings().changed(common).changed(changes)
        key = KeyStore(open_database(settings)).create("test", "admin")
        ports, front, watcher = [free_port() for _ in range(3)], free_port(), free_port()

        nodes = exits.enter_context(loopback_nodes(num_cpus=0))
        workers = [nodes.add(port, num_cpus=2) for port in ports[1:]]
        exits.enter_context(running(settings, port=ports[0], address=nodes.address, models=models))
        exits.enter_context(_process(nginx_command(folder, front, ports)))
        prometheus = [
            "prometheus",
            f"--config.file={prometheus_config(folder, front, key)}",
            f"--storage.tsdb.path={folder / 'series'}",
            f"--web.listen-address=127.0.0.1:{watcher}",
        ]
        exits.enter_context(_process(prometheus))
        http = exits.enter_context(
            httpx.Client(
                base_url=f"http://127.0.0.1:{front}",
                headers={"Authorization": f"Bearer {key}"},
                timeout=120,
                trust_env=False,
            )
        )

        def ready(url):
            with contextlib.suppress(httpx.TransportError):
                return http.get(f"{url}/readyz").is_success

        urls = [f"http://127.0.0.1:{port}" for port in (*ports, watcher)]
        for url in (*urls[:-1], ""):  # A worker's proxy starts after its replicas.
            eventually(lambda url=url: ready(url), 180)
        yield Stack(http, urls[:-1], urls[-1], postgres, nodes, workers)
