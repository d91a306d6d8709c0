"""Fixtures that several areas share: both stores, and the HTTP service with no Ray."""

import contextlib
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import httpx
import pytest

from manyhop.engine.documents import isolation
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database

MISBEHAVE = """
import os, time
from manyhop.engine.documents import reading
real = reading.read_file
def read_file(path, source, settings):
    if source == "hangs.md": time.sleep(600)
    if source == "crashes.md": os._exit(9)
    if source == "grows.md": bytearray(2**31)
    return real(path, source, settings)
reading.read_file = read_file
"""


@pytest.fixture(scope="session")
def need():
    """`need(found, "nginx")` skips the test if a program is missing; in CI it fails instead."""

    def check(found, name):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def postgres(need):
    from tests.service.postgres import Postgres, find_programs

    need(find_programs(), "PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """Of a new, empty database."""
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def store_settings(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    return Settings().changed({"data": tmp_path / "data", "store": {"url": url}})


@pytest.fixture
def database(store_settings):
    engine = open_database(store_settings)
    yield engine
    engine.dispose()


@pytest.fixture
def misbehaving_parser(monkeypatch):
    isolation.close_workers()
    monkeypatch.setattr(isolation, "_BOOT", isolation._BOOT.replace("; from", f"{MISBEHAVE}from"))
    yield
    isolation.close_workers()


@dataclass
class Server:
    url: str
    http: httpx.Client
    backend: Any
    settings: Settings

    def key(self, name, role="read", groups=()):
        """The headers of a new key. From now on every request needs one."""
        return {"Authorization": f"Bearer {self.backend.keys.create(name, role, groups)}"}

    def upload(self, name, text, headers=None, **form):
        return self.http.post(
            "/documents", files={"file": (name, text)}, data=form, headers=headers
        )


@contextlib.contextmanager
def served(settings, models=None):
    """The real application and engine in a thread, on a free loopback port."""
    import uvicorn
    import uvloop

    from manyhop.engine.local import open_engine
    from manyhop.serving.app import create_app
    from tests.service.local import local_backend
    from tests.service.scripted import Models

    made = {}

    async def run(listener):
        async with open_engine(settings, models or Models()) as engine:
            await engine.coordinator.start()
            made["backend"] = local_backend(engine)
            app = create_app(made["backend"], settings)
            config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)
            made["server"] = uvicorn.Server(config)
            await made["server"].serve([listener])

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        running = thread.submit(uvloop.run, run(listener))  # Serve's loop, which has its own ways.
        while not ("server" in made and made["server"].started) and not running.done():
            time.sleep(0.01)
        if running.done():
            running.result()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield Server(url, http, made["backend"], settings)
        finally:
            made["server"].should_exit = True
        running.result()


@pytest.fixture
def start_server(tmp_path):
    """`start_server({"server": {...}}, models=None)`; the models are scripted by default."""
    with contextlib.ExitStack() as stack:

        def start(changes=None, models=None):
            settings = Settings().changed({"data": tmp_path / "data", **(changes or {})})
            return stack.enter_context(served(settings, models))

        yield start


@pytest.fixture
def server(start_server):
    return start_server()
