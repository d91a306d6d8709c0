"""Parse each file in a process with time and memory limits, so that it can only fail alone.

Starting Python costs far more than parsing a small file, so a worker serves one file after another
until it fails, is cut off or has grown. Workers are plain subprocesses: forking is unsafe under
threads, and `multiprocessing` is not allowed in a daemonic process and re-imports `__main__`.
"""

import atexit
import json
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from manyhop.engine.documents import reading
from manyhop.engine.documents.limits import MB, check_size
from manyhop.engine.documents.reading import SUFFIXES
from manyhop.engine.documents.types import Document
from manyhop.engine.errors import BadInput, ManyhopError, TooLarge, Unavailable
from manyhop.engine.settings import Settings

__all__ = ["SUFFIXES", "close_workers", "read_file"]

_IDLE_S = 30
"""An idle worker exits after this long, so a server holds none between uploads."""
_START_S = 120
_RETIRE_ABOVE_MB = 400
_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[2]); "
    "from manyhop.engine.documents.isolation import _serve; _serve(int(sys.argv[1]))"
)


class _Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, str(theirs.fileno()), json.dumps(sys.path)],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            )

    def accepts(self, request: object) -> bool:
        """False if it has exited. Once it accepts, a failure is the file's."""
        try:
            self.connection.send(request)
            return self.connection.poll(_START_S) and bool(self.connection.recv())
        except (EOFError, OSError):
            return False

    def result(self, timeout_s: float) -> list[Document] | ManyhopError:
        if not self.connection.poll(timeout_s):
            raise TooLarge(f"parsing timed out after {timeout_s:.3g} s (documents.timeout_s)")
        try:
            result: list[Document] | ManyhopError = self.connection.recv()
        except (EOFError, OSError):
            raise BadInput(f"the parser crashed on it (status {self.process.wait()})") from None
        return result

    def close(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()


_idle: list[_Worker] = []
_lock = threading.Lock()


def _start(request: object) -> _Worker:
    while True:
        with _lock:
            used = _idle.pop() if _idle else None
        worker = used or _Worker()
        if worker.accepts(request):
            return worker
        worker.close()
        if used is None:
            raise Unavailable("a process for parsing could not be started")


def read_file(path: Path, source: str, settings: Settings) -> list[Document]:
    """`reading.read_file` in a limited process. It blocks, and any thread may call it."""
    limits = settings.documents
    timeout_s = limits.timeout_s + limits.timeout_s_per_mb * check_size(path, limits) / MB
    worker = _start((path.absolute(), source, Settings(documents=limits), timeout_s))
    try:
        result = worker.result(timeout_s)
    except BaseException:
        worker.close()
        raise
    with _lock:
        _idle.append(worker)
    if isinstance(result, ManyhopError):
        raise result
    return result


@atexit.register
def close_workers() -> None:
    """End the idle workers now."""
    with _lock:
        while _idle:
            _idle.pop().close()


def _reply(path: Path, source: str, settings: Settings) -> bytes:
    memory_mb = settings.documents.memory_mb
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    soft = memory_mb * MB if hard == resource.RLIM_INFINITY else min(memory_mb * MB, hard)
    if sys.platform == "linux":  # macOS does not enforce it, and refuses to set it
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
    try:
        return pickle.dumps(reading.read_file(path, source, settings))
    except ManyhopError as error:
        return pickle.dumps(error)
    except MemoryError:
        pass  # the traceback holds the memory until this block ends
    except Exception as error:
        return pickle.dumps(BadInput(f"it could not be parsed ({type(error).__name__})"))
    return pickle.dumps(TooLarge(f"parsing needs more than {memory_mb} MB (documents.memory_mb)"))


def _serve(descriptor: int) -> None:
    connection: Connection = Connection(descriptor)
    while connection.poll(_IDLE_S):
        path, source, settings, timeout_s = connection.recv()
        connection.send(True)
        # If the parent has died, nobody else will end a parser that hangs.
        signal.alarm(int(timeout_s) + 10)
        connection.send_bytes(_reply(path, source, settings))
        signal.alarm(0)
        if _resident_mb() > _RETIRE_ABOVE_MB:
            return


def _resident_mb() -> float:
    import psutil

    return float(psutil.Process().memory_info().rss / MB)
