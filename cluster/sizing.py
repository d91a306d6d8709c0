"""Which deployments there are and what each reserves, from the settings and the hardware."""

from typing import NamedTuple

from manyhop.engine.errors import BadInput
from manyhop.engine.models.settings import GeneratorSettings
from manyhop.engine.service_settings import Scale
from manyhop.engine.settings import Settings

_SMALL_MACHINE_CORES = 8
_MAY_SHARE = ("planner", "verifier", "retriever")
# Ray's CPUs are reservations, not limits: whole ones would leave replicas waiting on 2 cores.
_TOKEN_CPUS = 0.01


class Hardware(NamedTuple):
    machines: int
    cores: float
    gpus: float


class Size(NamedTuple):
    scale: Scale
    cpus: float
    gpus: float


def sizes(settings: Settings, hardware: Hardware) -> dict[str, Size]:
    """By role. A role that is missing lives in the coordinator, or for `shard` in the retriever.

    Raises BadInput for settings that cannot work on this hardware.
    """
    if hardware.machines > 1 and not settings.store.url:
        raise BadInput("a cluster of several machines needs PostgreSQL: set store.url")
    cluster, device = settings.cluster, settings.models.device
    on_gpu = device == "cuda" or (device == "auto" and hardware.gpus > 0)
    shares = _gpu_shares(settings) if on_gpu else {}
    small = hardware.machines == 1 and hardware.cores <= _SMALL_MACHINE_CORES and not on_gpu
    # Every coordinator would hold its own copy of the models.
    small = small and "coordinator" not in cluster.model_fields_set
    compact = cluster.layout == "compact" or (cluster.layout == "auto" and small)
    inside = set(_MAY_SHARE) - cluster.model_fields_set if compact else set()
    shares["coordinator"] = sum(shares.get(role, 0) for role in inside)
    roles = ["gateway", "coordinator", "generator", *(r for r in _MAY_SHARE if r not in inside)]
    if settings.index.shards > 1 or "shard" in cluster.model_fields_set:
        roles.append("shard")
    found = {}
    for role in roles:
        scale: Scale = getattr(cluster, role)
        cpus = _TOKEN_CPUS if scale.cpus is None else scale.cpus
        found[role] = Size(scale, cpus, shares.get(role, 0) if scale.gpus is None else scale.gpus)
    return found


def require_room(settings: Settings, hardware: Hardware) -> None:
    """For a cluster that cannot grow, where a replica that does not fit would wait for ever."""
    copies = {"shard": settings.index.shards}
    chosen = sizes(settings, hardware).items()
    for unit, present in (("cpus", hardware.cores), ("gpus", hardware.gpus)):
        wanted = sum(getattr(s, unit) * s.scale.replicas * copies.get(r, 1) for r, s in chosen)
        if round(wanted, 4) > present:
            raise BadInput(
                f"the replicas reserve {wanted:g} {unit} and this machine has {present:g}; "
                f"lower `replicas` or `{unit}` under [cluster]"
            )


def _gpu_shares(settings: Settings) -> dict[str, float]:
    """Shares of a card's memory, so that Ray packs what fits. The defaults fit one card."""
    return {
        "generator": _engine_share(settings.models.generator),
        "planner": _engine_share(settings.models.planner),
        "verifier": 0.15,
        "retriever": 0.1,
        "shard": max(round(0.05 / settings.index.shards, 4), 0.0001) if settings.index.gpu else 0,
    }


def _engine_share(model: GeneratorSettings) -> float:
    if model.url or model.backend == "openvino":
        return 0
    return model.tensor_parallel if model.tensor_parallel > 1 else model.gpu_memory
