"""Which replica takes a call."""

import hashlib
import random
from collections.abc import Mapping
from typing import Any

from ray.serve.request_router import FIFOMixin, RequestRouter

_SLACK = 1
"""How much longer than the shortest a queue may be, and still be worth its warm prefix cache."""


def preferred(queues: Mapping[str, int], affinity: str) -> str | None:
    """The replica for this affinity, or None if it is overloaded.

    Rendezvous hashing, so that a change of replicas moves only the jobs of those that changed.
    """
    home = max(queues, key=lambda name: hashlib.sha256(f"{name}:{affinity}".encode()).digest())
    return home if queues[home] <= min(queues.values()) + _SLACK else None


class ShortestQueue(FIFOMixin, RequestRouter):  # type: ignore[misc]
    """Serve's own router compares two replicas at random, and its sticky one ignores load.

    Looking at all of them also steers calls away from a replica that hangs: its queue only grows.
    """

    async def choose_replicas(
        self, candidate_replicas: list[Any], pending_request: Any = None
    ) -> list[list[Any]]:
        replicas = random.sample(candidate_replicas, len(candidate_replicas))  # Ties go to any.
        affinity = pending_request and pending_request.metadata.session_id
        if affinity and len(replicas) > 1:
            by_id = {replica.replica_id.unique_id: replica for replica in replicas}
            lengths = self.replica_queue_len_cache
            queues = {name: lengths.get(r.replica_id) or 0 for name, r in by_id.items()}
            if home := preferred(queues, affinity):
                return [[by_id[home]], replicas]
        return [replicas]
