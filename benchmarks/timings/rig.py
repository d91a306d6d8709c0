"""What is timed: an engine in this process, a service on the same data, and its clients.

Each is started when a part first needs it, and once.
"""

import asyncio
import functools
import json
import os
import shutil
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import httpx2
import mcp
import psutil
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import async_playwright

from benchmarks.timings import inputs
from benchmarks.timings.floors import RecordedModels
from manyhop.client import AsyncClient
from manyhop.engine.local import Engine, open_engine
from manyhop.engine.settings import load_settings

MANYHOP = (sys.executable, "-m", "manyhop.serving.cli")
BARE = (sys.executable, "-m", "benchmarks.timings.floors")
SIZES = {"small": 1, "large": 10}
_PROJECTS = 20
# Chromium otherwise calls its maker's hosts as it starts.
_OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--disable-gpu", "--no-first-run", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def once(start: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    @functools.wraps(start)
    async def started(rig: "Rig", *arguments: str) -> Any:
        if (start, arguments) not in rig.started:
            rig.started[start, arguments] = await start(rig, *arguments)
        return rig.started[start, arguments]

    return started


async def run(*command: object) -> bytes:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*map(str, command), stdout=pipe, stderr=pipe)
    out, err = await process.communicate()
    if process.returncode:
        raise RuntimeError(f"{command} failed: {err.decode()[-2000:]}")
    return out


class Rig:
    def __init__(self, folder: Path, stack: AsyncExitStack) -> None:
        self.folder, self._stack = folder, stack
        self.started: dict[object, Any] = {}
        self.models = RecordedModels()
        self.service_start_s = 0.0
        # For the child processes too. A repeated question must cost what a new one does.
        for name in ("MANYHOP_URL", "MANYHOP_STORE__URL", "MANYHOP_INDEX__URL"):
            os.environ.pop(name, None)
        os.environ |= {
            "MANYHOP_DATA": str(folder / "data"),
            "MANYHOP_SCHEDULER__CACHE_ENTRIES": "0",
            # The planner may rightly find a look-up enough for so short a document.
            "MANYHOP_PLANNER__TEMPLATES": '[{question="Explain {x}", plan="explain Explain {x}."}]',
            "no_proxy": "127.0.0.1",
        }

    @once
    async def engine(self) -> Engine:
        engine = await self._stack.enter_async_context(open_engine(load_settings(), self.models))
        await engine.warm()
        return engine

    @once
    async def firm(self, size: str) -> list[inputs.Project]:
        """The projects of the collection that has this name."""
        some = inputs.projects(_PROJECTS * SIZES[size], seed=0)
        inputs.write_firm(self.folder / size, some)
        await (await self.engine()).library.ingest([self.folder / size], size)
        return some

    @once
    async def service(self) -> tuple[str, psutil.Process]:
        log, began = self._stack.enter_context((self.folder / "log").open("w")), time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            *MANYHOP, "serve", "--port=0", "--json", stdout=asyncio.subprocess.PIPE, stderr=log
        )
        self._stack.push_async_callback(process.wait)
        self._stack.callback(lambda: process.returncode is None and process.terminate())
        try:
            url = json.loads(await process.stdout.readuntil(b"}"))["url"]
        except asyncio.IncompleteReadError:
            raise RuntimeError((self.folder / "log").read_text()[-2000:]) from None
        self.service_start_s = time.perf_counter() - began
        return url, psutil.Process(process.pid)

    async def url(self) -> str:
        return (await self.service())[0]

    async def ray_address(self) -> str:
        words = (w for child in (await self.service())[1].children() for w in child.cmdline())
        return next(word.partition("=")[2] for word in words if word.startswith("--gcs-address="))

    @once
    async def client(self) -> AsyncClient:
        return await self._stack.enter_async_context(AsyncClient(await self.url(), ""))

    @once
    async def mcp(self) -> mcp.Client:
        http = await self._stack.enter_async_context(httpx2.AsyncClient(timeout=120))
        transport = streamable_http_client(f"{await self.url()}/mcp", http_client=http)
        return await self._stack.enter_async_context(mcp.Client(transport))

    @once
    async def console(self) -> Any:
        """A page with the console open. Without Chromium on the path, Playwright's own is used."""
        playwright = await self._stack.enter_async_context(async_playwright())
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = await playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        page = await browser.new_page()
        page.set_default_timeout(120_000)
        await page.goto(await self.url())
        return page

    async def shown(self, selector: str, address: str | None = None) -> None:
        """Goes to the console's page at that address, if given, and waits for a new element."""
        page = await self.console()
        if address:
            await page.evaluate(_GO, [selector, address])
        await page.wait_for_function("s => document.querySelector(s)", arg=selector, polling=5)


_GO = """([selector, address]) => {
  document.querySelectorAll(selector).forEach((element) => element.remove());
  if (location.hash === address) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address;
}"""
