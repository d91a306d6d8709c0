"""The one way to start or join Ray, so that it contacts no address that the user did not give."""

import contextlib
import ipaddress
import logging
import os
import re
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from manyhop.engine.errors import Unavailable

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # A head reports once that reports are off.
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
"""For every node of every cluster."""

_ONE_MACHINE = {
    # Without these, Ray and vLLM aim a socket at a public DNS server to learn their own address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}

_DEFAULTS = {
    # Housekeeping competes with the models for a small machine's cores.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "5000",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # On a busy machine, Serve would kill a proxy that is still importing, and start another.
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    # Replicas log JSON, which must reach standard error line for line.
    "RAY_DISABLE_WORKER_LOG_PREFIX": "1",
    "RAY_DEDUP_LOGS": "0",
    "PYTHONWARNINGS": "ignore::DeprecationWarning",  # Serve's controller warns about itself.
    # Idle OpenMP threads would spin on cores that another process needs.
    "OMP_WAIT_POLICY": "PASSIVE",
}

FAST_FAILURE = {
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_health_check_failure_threshold": "4",
}
"""For the head of several nodes. Stock Ray takes 13 s to declare a node dead, and calls wait."""

_OBJECT_STORE_BYTES = 256 << 20
_CONNECT_S = 10


def is_loopback(host: str | None) -> bool:
    """Decided from the text alone: what a name resolves to can change."""
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@contextlib.contextmanager
def connected(address: str | None = None, show_logs: bool = False) -> Iterator[None]:
    """Start a cluster on this machine, or join the one at `address`, and leave it afterwards.

    Inside another `connected` this does nothing. Raises Unavailable if there is no such cluster.
    """
    one_machine = address in (None, "local") or is_loopback(urlsplit(f"//{address}").hostname)
    ray = _import_ray(one_machine)
    if ray.is_initialized():
        yield
        return
    options = {"logging_level": logging.ERROR, "log_to_driver": show_logs, "namespace": "manyhop"}
    with contextlib.ExitStack() as stack:
        if address in (None, "local"):
            home = stack.enter_context(_head_home())
            stack.callback(ray.shutdown)
            with _environment({"HOME": home}), _own_signals():
                # A bare init would join what an unclean stop left behind.
                ray.init(
                    address="local",
                    num_cpus=usable_cores(),
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    **options,
                )
        else:
            stack.callback(ray.shutdown)
            try:
                if target := re.fullmatch(r"([\w.-]+):(\d+)", address or ""):
                    # Ray would retry a wrong address for minutes, in silence.
                    socket.create_connection((target[1], int(target[2])), _CONNECT_S).close()
                with _own_signals():
                    ray.init(address=address, **options)
            except (OSError, OverflowError, ValueError, ray.exceptions.RayError) as error:
                cause = str(error).strip().partition("\n")[0]
                raise Unavailable(f"cannot join the Ray cluster at {address}: {cause}") from None
        yield


class LoopbackNodes:
    """A head and workers on this machine, for trying out faults."""

    def __init__(self, cluster: Any) -> None:
        self._cluster = cluster

    @property
    def address(self) -> str:
        return str(self._cluster.address)

    def add(self, http_port: int, **options: Any) -> Any:
        """Start a worker whose HTTP proxy listens on `http_port`."""
        with _environment({"RAY_SERVE_WORKER_PROXY_HTTP_PORT": str(http_port)}):
            return self._cluster.add_node(**options)

    def kill(self, node: Any) -> None:
        self._cluster.remove_node(node, allow_graceful=False)


@contextlib.contextmanager
def loopback_nodes(**head_options: Any) -> Iterator[LoopbackNodes]:
    _import_ray(one_machine=True)
    from ray.cluster_utils import Cluster

    with _head_home() as home:
        with _environment({"HOME": home, **FAST_FAILURE}), _own_signals():
            head = {"include_dashboard": False, **head_options}
            cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            yield LoopbackNodes(cluster)
        finally:
            cluster.shutdown()


def usable_cores() -> int:
    """Those that this process may run on, within its container's quota."""
    from ray._private.utils import get_num_cpus

    cores = int(get_num_cpus(override_docker_cpu_warning=True))
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return max(cores, 1)


def _import_ray(one_machine: bool) -> Any:
    os.environ.update(PRIVATE)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    if one_machine:
        os.environ.update(_ONE_MACHINE)
    import ray
    from ray._private import ray_constants

    if one_machine:
        ray_constants.ENABLE_RAY_CLUSTER = False  # Ray read the variable if it was imported first.
    return ray


@contextlib.contextmanager
def _head_home() -> Iterator[str]:
    """The user's home as links, plus the one file without which a head calls cloud metadata."""
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

    # Ray's token and the models must outlive this folder, so their places are made first.
    ensure_token_if_auth_enabled()
    real = Path.home()
    (real / ".cache").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="manyhop-home-") as folder:
        marker = Path(folder, "ray_bootstrap_config.yaml")
        marker.write_text("{}")
        for entry in real.glob("*"):
            if entry.name != marker.name:
                Path(folder, entry.name).symlink_to(entry)
        yield folder


@contextlib.contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    """Variables for the processes started inside."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _own_signals() -> Iterator[None]:
    """Ray's SIGTERM handler would stop the cluster under jobs that we are still draining."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
