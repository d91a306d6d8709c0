"""The Serve application: binding the deployments, starting them, and draining them."""

import logging
import math
import re
import time
from collections.abc import Callable
from typing import Any

import ray
from ray import serve
from ray.serve.config import AutoscalingPolicy, RequestRouterConfig

from manyhop.actors.coordinator import CoordinatorReplica
from manyhop.actors.generator import GeneratorReplica
from manyhop.actors.models import Loaders, VerifierReplica
from manyhop.actors.retriever import RetrieverReplica, ShardReplica
from manyhop.cluster.sizing import Hardware, Size, sizes
from manyhop.engine.errors import Unavailable
from manyhop.engine.models.libraries import installed
from manyhop.engine.settings import Settings

NAME = "manyhop"

_LOGGING = {"log_level": "WARNING", "enable_access_log": False}
# Replicas queue and batch for themselves, and the coordinator admits. A limit here would only
# leave capacity idle between calls.
_UNLIMITED = 10_000
_REPORT_EVERY_S = 15


def hardware() -> Hardware:
    """Of the connected cluster. Its GPUs count only if the `gpu` extra is installed."""
    machines = {node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}
    resources = ray.cluster_resources()
    gpus = resources.get("GPU", 0) if installed("vllm") else 0
    return Hardware(len(machines), resources.get("CPU", 0), gpus)


def bind(settings: Settings, gateway: type, models: Loaders, available: Hardware) -> Any:
    """The gateway is built with the settings and a dict of every other deployment's handle."""
    sized = sizes(settings, available)

    def deployed(role: str, replica: type, *args: Any, suffix: str = "") -> Any:
        options = _options(role, sized[role], settings)
        return serve.deployment(replica, name=role + suffix, **options).bind(settings, *args)

    count = settings.index.shards if "shard" in sized else 0
    shards = [deployed("shard", ShardReplica, n, suffix=f"-{n}") for n in range(count)]
    replicas: dict[str, tuple[Any, ...]] = {
        "generator": (GeneratorReplica, "generator", models.load_generator),
        "planner": (GeneratorReplica, "planner", models.load_planner),
        "verifier": (VerifierReplica, models.load_verifier),
        "retriever": (RetrieverReplica, models, shards),
    }
    workers = {role: deployed(role, *parts) for role, parts in replicas.items() if role in sized}
    coordinator = deployed("coordinator", CoordinatorReplica, models, workers, shards)
    handles = {"coordinator": coordinator, **workers}
    return deployed("gateway", gateway, handles | {f"shard-{n}": s for n, s in enumerate(shards)})


def _options(role: str, size: Size, settings: Settings) -> dict[str, Any]:
    options = {
        "ray_actor_options": {"num_cpus": size.cpus, "num_gpus": size.gpus},
        "max_ongoing_requests": _UNLIMITED,
        "health_check_period_s": settings.cluster.health_period_s,
        "health_check_timeout_s": settings.cluster.health_timeout_s,
        "graceful_shutdown_wait_loop_s": 0.1,
        "graceful_shutdown_timeout_s": settings.server.drain_s + 5,
        "max_constructor_retry_count": 3,
        # A replica's warnings are of slow probes. The controller's, of replicas replaced, are kept.
        "logging_config": _LOGGING | {"log_level": "ERROR"},
    }
    if role != "gateway":
        router = "manyhop.actors.routing.ShortestQueue"
        options["request_router_config"] = RequestRouterConfig(request_router_class=router)
    scale = size.scale
    if scale.max_replicas is None:
        return options | {"num_replicas": scale.replicas}
    autoscaling: dict[str, Any] = {
        "min_replicas": scale.replicas,
        "max_replicas": scale.max_replicas,
        "target_ongoing_requests": scale.target_requests,
        "upscale_delay_s": 5,
        "downscale_delay_s": 300,
    }
    if role == "coordinator":
        autoscaling["policy"] = AutoscalingPolicy(policy_function=f"{__name__}:scale_by_jobs")
    return options | {"autoscaling_config": autoscaling}


def scale_by_jobs(context: Any) -> tuple[int, dict[str, Any]]:
    """The coordinators' policy. Serve applies the bounds and delays."""
    jobs = sum((context.aggregated_metrics or {}).get("jobs", {}).values())
    return math.ceil(jobs / context.config.target_ongoing_requests), {}


def start(application: Any, host: str, port: int, progress: Callable[[str], None]) -> None:
    """Deploy, and wait for as long as models take to load. Raises Unavailable with the cause."""
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    serve.start(http_options={"host": host, "port": port}, logging_config=_LOGGING)
    serve.run_many([serve.RunTarget(application, NAME)], wait_for_applications_running=False)
    reported: tuple[list[str], float] = ([], 0.0)
    while (status := serve.status().applications[NAME]).status != "RUNNING":
        waiting = {n: d for n, d in status.deployments.items() if d.status != "HEALTHY"}
        if status.status == "DEPLOY_FAILED":
            failed = [(n, d.message) for n, d in waiting.items() if d.status == "DEPLOY_FAILED"]
            name, message = failed[0] if failed else ("application", status.message)
            raise Unavailable(f"the {name} did not start: {_cause(message)}")
        names = sorted(waiting)
        if names and (names != reported[0] or time.monotonic() - reported[1] > _REPORT_EVERY_S):
            progress(f"Starting the {', '.join(names)}")
            reported = (names, time.monotonic())
        time.sleep(0.25)


def _cause(message: str) -> str:
    """Serve reports a constructor's failure as a traceback, whose last line says why."""
    last = message.strip().rpartition("\n")[2]
    return re.sub(r"^manyhop\.[\w.]+: ", "", last)


def drain(settings: Settings) -> None:
    """Refuse new jobs, and wait for those admitted, while their clients can still reach them."""
    draining = serve.get_deployment_handle("coordinator", NAME).broadcast("drain")
    try:
        draining.results(timeout_s=settings.server.drain_s + 5, return_exceptions=True)
    except TimeoutError:
        return  # What is left resumes from its log at the next start.


def stop(leave_cluster_clean: bool) -> None:
    """Remove the application. A cluster that stays up also loses Serve, unless others use it."""
    serve.delete(NAME)
    if leave_cluster_clean and not serve.status().applications:
        serve.shutdown()
