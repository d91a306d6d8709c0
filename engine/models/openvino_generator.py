"""The embedded CPU generator: a client of one `openvino_engine` process."""

import asyncio
import itertools
import subprocess
import sys
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

from manyhop.engine.errors import ManyhopError, Unavailable
from manyhop.engine.models.generator import BaseGenerator
from manyhop.engine.models.prompting import TokenizedFormat
from manyhop.engine.models.protocols import Generation, Piece
from manyhop.engine.models.reply import Reply
from manyhop.engine.models.settings import GeneratorSettings

_STOPPED = "the generator's engine has stopped"


class OpenVinoGenerator(BaseGenerator):
    _prompts: TokenizedFormat

    def __init__(self, settings: GeneratorSettings, folder: Path) -> None:
        super().__init__(TokenizedFormat(folder), settings.context_tokens)
        self._engine, theirs = Pipe()
        module = "manyhop.engine.models.openvino_engine"
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )
        try:
            self._engine.send((folder, settings, self._context))
            self._engine.recv()
        except (EOFError, OSError):
            self.process.wait()
            raise Unavailable(f"OpenVINO could not load {settings.name} from {folder}") from None
        self._numbers = itertools.count()
        self._listeners: dict[int, Callable[[Piece | ManyhopError], object]] = {}
        self._held = 0
        self._stopped = False
        # The engine reads between steps, so a send may block.
        self._sender = ThreadPoolExecutor(1, "generator-send")
        self._receiver = threading.Thread(target=self._receive, name="generator", daemon=True)
        self._receiver.start()

    async def _stream(self, request: Generation, reply: Reply) -> AsyncGenerator[Piece, None]:
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        queue: asyncio.Queue[Piece | ManyhopError] = asyncio.Queue()
        self._listeners[number] = lambda news: loop.call_soon_threadsafe(queue.put_nowait, news)
        try:
            self.check_health()
            work = (request, self._prompts.encode(request.prompt), reply)
            self._sender.submit(self._engine.send, (number, work))
            while isinstance(news := await queue.get(), Piece):
                yield news
            raise news
        finally:
            del self._listeners[number]
            with suppress(RuntimeError):  # Closed meanwhile.
                self._sender.submit(self._engine.send, (number, None))

    def _receive(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                batch, self._held = self._engine.recv()
                for number, news in batch:
                    self._tell(number, news)
        self._stopped, self._held = True, 0
        for number in list(self._listeners):
            self._tell(number, Unavailable(_STOPPED))

    def _tell(self, number: int, news: Piece | ManyhopError) -> None:
        with suppress(KeyError, RuntimeError):  # The stream or its event loop has closed.
            self._listeners[number](news)

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"manyhop_generator_engine_requests": self._held}

    def check_health(self) -> None:
        if self._stopped:
            raise Unavailable(_STOPPED)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._receiver.join()
        self._sender.shutdown()
        self._engine.close()
