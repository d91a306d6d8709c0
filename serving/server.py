"""Running the service on Ray Serve."""

import contextlib
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import httpx

from manyhop.cluster.launcher import connected, is_loopback
from manyhop.cluster.sizing import require_room
from manyhop.engine.errors import BadInput, Unavailable
from manyhop.engine.models import loading
from manyhop.engine.settings import Settings, load_settings
from manyhop.engine.store.database import open_database
from manyhop.engine.store.keys import KeyStore

Progress = Callable[[str], None]

_FIRST_REPLY_S = 60


@contextlib.contextmanager
def running(
    settings: Settings,
    host: str = "127.0.0.1",
    port: int = 8000,
    address: str | None = None,
    progress: Progress = lambda _: None,
    *,
    models: Any = loading,
    show_logs: bool = False,
) -> Iterator[str]:
    """Yield the base URL once it can answer; afterwards finish the admitted jobs and stop.

    Port 0 is any free one. With `address` it runs on that Ray cluster, and otherwise on one of
    its own. `models` has the `load_*` functions. Raises BadInput and Unavailable.
    """
    _require_key_to_expose(settings, host)
    if address is None or port == 0:
        port = _free_port(host, port)
    if address is None and models is loading:
        loading.pull(settings, progress)
    progress("Joining Ray" if address else "Starting Ray")
    with connected(address, show_logs):
        from manyhop.cluster import application
        from manyhop.serving.gateway import Gateway

        hardware = application.hardware()
        if address is None:
            require_room(settings, hardware)
        bound = application.bind(settings, Gateway, models, hardware)
        with contextlib.ExitStack() as stack:
            stack.callback(application.stop, leave_cluster_clean=address is not None)
            application.start(bound, host, port, progress)
            url = _url(host, port)
            _wait_until_ready(url)
            stack.callback(application.drain, settings)
            yield url


def serve(
    settings: Settings,
    host: str = "127.0.0.1",
    port: int = 8000,
    address: str | None = None,
    progress: Progress = lambda _: None,
    *,
    models: Any = loading,
) -> None:
    """Serve until SIGTERM or Ctrl-C, and then drain. A second signal stops without waiting."""
    ready, stopping = threading.Event(), threading.Event()

    def on_signal(*_: object) -> None:
        if stopping.is_set() or not ready.is_set():
            raise KeyboardInterrupt
        stopping.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    with running(settings, host, port, address, progress, models=models, show_logs=True) as url:
        ready.set()
        progress(f"Ready at {url}")
        stopping.wait()
        progress("Finishing the admitted jobs")


def application(arguments: Mapping[str, str]) -> Any:
    """For a Serve config file, as in KubeRay. Its one optional argument is `config`."""
    from manyhop.cluster.application import bind, hardware
    from manyhop.serving.gateway import Gateway

    config = arguments.get("config")
    return bind(load_settings(Path(config) if config else None), Gateway, loading, hardware())


def _require_key_to_expose(settings: Settings, host: str) -> None:
    database = open_database(settings)
    try:
        if not is_loopback(host) and not KeyStore(database).required():
            raise BadInput(
                f"with no keys the server binds only loopback, not {host}; "
                "first run `manyhop keys create NAME`"
            )
    finally:
        database.dispose()


def _free_port(host: str, port: int) -> int:
    """Serve's proxy would share a port with another server's, and each would get half the calls."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise BadInput(f"cannot listen on {host} port {port}: {error}") from None


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _wait_until_ready(url: str) -> None:
    """The replicas are up by now; the proxy learns of them a moment later."""
    deadline = time.monotonic() + _FIRST_REPLY_S
    with httpx.Client(trust_env=False, timeout=10) as client:
        while time.monotonic() < deadline:
            with contextlib.suppress(httpx.TransportError):
                if client.get(f"{url}/readyz").is_success:
                    return
            time.sleep(0.1)
    raise Unavailable(f"{url} does not answer; does Serve already run there on another port?")
