"""Placement and routing decisions, which need no cluster."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.actors.generator import grouped
from manyhop.actors.routing import preferred
from manyhop.cluster.launcher import is_loopback
from manyhop.cluster.sizing import Hardware, require_room, sizes
from manyhop.engine.errors import BadInput
from manyhop.engine.models.protocols import Piece
from manyhop.engine.settings import Settings

LAPTOP, ONE_CARD = Hardware(1, 2, 0), Hardware(1, 16, 1)
COMPACT = {"gateway", "coordinator", "generator"}
SPLIT = COMPACT | {"planner", "verifier", "retriever"}


@pytest.mark.parametrize(
    ("hardware", "changes", "roles"),
    [
        (LAPTOP, {}, COMPACT),
        (ONE_CARD, {}, SPLIT),
        (Hardware(1, 32, 0), {}, SPLIT),
        (LAPTOP, {"cluster": {"layout": "split"}}, SPLIT),
        (LAPTOP, {"cluster": {"coordinator": {"replicas": 2}}}, SPLIT),
        (LAPTOP, {"cluster": {"verifier": {"replicas": 2}}}, COMPACT | {"verifier"}),
        (LAPTOP, {"index": {"shards": 2}}, COMPACT | {"shard"}),
    ],
)
def test_the_hardware_decides_the_deployments_and_they_fit(hardware, changes, roles):
    chosen = Settings().changed(changes)
    assert set(sizes(chosen, hardware)) == roles
    require_room(chosen, hardware)


def test_only_local_models_reserve_a_card():
    def generator_gpus(**models):
        return sizes(Settings().changed({"models": models}), ONE_CARD)["generator"].gpus

    assert 0 < generator_gpus() < 1
    assert generator_gpus(generator={"tensor_parallel": 2}) == 2
    assert generator_gpus(generator={"url": "http://127.0.0.1:1/v1"}) == 0
    assert generator_gpus(device="cpu") == 0


def test_what_could_never_start_is_refused():
    with pytest.raises(BadInput, match="gpus"):
        require_room(Settings().changed({"cluster": {"generator": {"replicas": 2}}}), ONE_CARD)
    with pytest.raises(BadInput, match="PostgreSQL"):
        sizes(Settings(), Hardware(2, 16, 0))
    with pytest.raises(BadInput, match="max_replicas"):
        Settings().changed({"cluster": {"verifier": {"replicas": 3, "max_replicas": 2}}})


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sets(st.text("abcdef", min_size=1), min_size=2, max_size=6), st.text(min_size=1))
def test_a_job_keeps_its_replica_unless_that_is_overloaded(replicas, job):
    idle = dict.fromkeys(replicas, 0)
    home = preferred(idle, job)
    for gone in replicas - {home}:
        assert preferred(dict.fromkeys(replicas - {gone}, 0), job) == home
    assert preferred(idle | {home: 1}, job) == home
    assert preferred(idle | {home: 2}, job) is None


def test_jobs_spread_over_replicas():
    homes = Counter(preferred(dict.fromkeys("abcd", 0), f"job{n}") for n in range(2000))
    assert all(400 < homes[name] < 600 for name in "abcd")


async def test_the_first_token_and_each_line_s_end_travel_at_once(monkeypatch):
    monkeypatch.setattr("manyhop.actors.generator._GROUP_S", 3600)

    async def pieces():
        for text in ("a", "b", "c\n", "d", "e"):
            yield Piece(text)
        yield Piece("", finish="stop")

    groups = ["".join(piece.text for piece in group) async for group in grouped(pieces())]
    assert groups == ["a", "bc\n", "de"]


def test_loopback_is_decided_without_a_look_up():
    assert all(map(is_loopback, ("localhost", "127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1")))
    assert not any(map(is_loopback, (None, "", "0.0.0.0", "::", "127.0.0.1.example", "192.0.2.1")))
