import pytest

from manyhop.cluster.ingest import RayWorkers
from manyhop.cluster.launcher import connected
from manyhop.engine.access import Scope
from manyhop.engine.retrieval.library import Library
from tests.models import fakes

pytestmark = pytest.mark.ray


async def test_ray_data_builds_the_same_index_as_one_process(open_site):
    local, clustered = open_site(data="local"), open_site(data="clustered")
    for n in range(10):
        local.write(f"{n}.md", f"# Depot {n}\n\nIt opened on 3 May 2020 with {n} vans.")
    local.write("vans.csv", "depot,vans,share\nTarn,4,0.5\nBrask,2,1.25\n")
    local.write("many.jsonl", {f"r{n}": f"Van number {n}." for n in range(300)})
    local.write("empty.md", "")
    local.write("broken.jsonl", "{")
    expected = await local.library.ingest([local.folder])
    with connected():
        from ray import cloudpickle

        cloudpickle.register_pickle_by_value(fakes)
        workers = RayWorkers(clustered.settings, lambda _: fakes.HashEmbedder())
        library = Library(clustered.settings, clustered.database, clustered.embedder, workers)
        assert await library.ingest([local.folder]) == expected
    assert len(expected.failed) == 2 and clustered.embedder.embedded == []
    for query in ("depot 7", "van number 250", "Tarn"):
        found = await clustered.index.search(query, Scope(), 3)
        assert found == await local.index.search(query, Scope(), 3)
