"""Training as one Ray task, on a node with a GPU if the cluster has one."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import ray
from xxhash import xxh3_64_hexdigest

from manyhop.engine.errors import ManyhopError, Unavailable
from manyhop.engine.hashing import digest
from manyhop.engine.store.trained_models import CARD, FILES, ModelCard
from manyhop.learning.training.artifact import Training, read_card

_GPU_SHARE = 0.02
"""Of a card. The models are small, and a whole card is never free while the service runs."""

Files = dict[str, bytes]


def resources(cluster: dict[str, float]) -> dict[str, float]:
    """CPUs are reservations, and a whole one is never free on a small machine."""
    return {"num_cpus": 0.01, "num_gpus": _GPU_SHARE if cluster.get("GPU") else 0}


def train_on_cluster(training: Training, out: Path) -> ModelCard:
    """The data and the adapters travel with the task, so the nodes need share no folder."""
    start = training.adapter
    names = (FILES["config"], FILES["weights"])
    given = {name: (start / name).read_bytes() for name in names} if start else {}
    options = resources(ray.cluster_resources())
    task = ray.remote(max_calls=1, max_retries=2, **options)(_train)
    try:
        made = ray.get(task.remote(replace(training, adapter=None), given))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise Unavailable(f"the cluster failed during training ({cause})") from None
    if isinstance(made, ManyhopError):
        raise made
    for name, content in made.items():
        (out / name).write_bytes(content)
    return read_card(out)


def _train(training: Training, given: Files) -> Files | ManyhopError:
    import torch

    from manyhop.cluster.launcher import usable_cores
    from manyhop.learning.training.methods import train

    torch.set_num_threads(usable_cores())  # Ray would allow one, for the share that we reserve.
    # Named after the work, so that another try on this node finds its checkpoints.
    work = digest((repr(training), [xxh3_64_hexdigest(content) for content in given.values()]))
    folder = Path(tempfile.gettempdir()) / f"manyhop-training-{work}"
    folder.mkdir(mode=0o700, exist_ok=True)
    (start := folder / "start").mkdir(exist_ok=True)
    for name, content in given.items():
        (start / name).write_bytes(content)
    try:
        train(replace(training, adapter=start if given else None), folder, lambda *_: None)
        made: Files | ManyhopError = {n: (folder / n).read_bytes() for n in (*FILES.values(), CARD)}
    except ManyhopError as error:
        made = error
    shutil.rmtree(folder)
    return made
