import math
import pickle
import random
from collections import Counter

import faiss
import numpy as np
import pytest

from manyhop.engine.access import Scope
from manyhop.engine.errors import NotFound, Unavailable
from manyhop.engine.retrieval.index import Index
from manyhop.engine.retrieval.shard import Shard
from manyhop.engine.retrieval.terms import terms
from manyhop.engine.retrieval.vectors import Selection, Vectors, share_probes, write_vectors


def random_records(count, seed=0):
    rng = random.Random(seed)
    words = ["".join(rng.choices("bcdfgklmnprt", k=4)) for _ in range(300)]
    weights = [1 / (rank + 3) for rank in range(len(words))]
    texts = (" ".join(rng.choices(words, weights, k=rng.randint(8, 40))) for _ in range(count))
    queries = [" ".join(rng.sample(words[:150], 4)) for _ in range(20)]
    return {f"r{n}": ("Record", text) for n, text in enumerate(texts)}, queries


async def test_chinese_and_full_width_codes_are_found_without_the_english_embedder(site):
    text = "青禾仓库的叉车型号为ＦＸ－２０７"
    await site.add(
        {"zh.txt": text, "other.txt": "食堂中午十二点开门", "en.txt": "The gate is shut."}
    )
    for query in ("叉车", "FX-207", "fx207"):
        assert [passage.text for passage in await site.found(query)] == [text]
    assert len(site.embedder.embedded) == 1
    found = await site.index.search("叉车", Scope(), 5)
    assert [candidate.dense for candidate in found.candidates] == [None]


async def test_an_english_query_passes_over_a_segment_without_vectors(site):
    await site.add({"zh.txt": "青禾仓库的叉车型号为FX-207"})
    await site.add({"en.txt": "The gate is shut."})
    for _ in ("in two segments", "in one"):
        found = await site.index.search("gate FX-207", Scope(), 5)
        unscored = {c.passage.document_id: c.dense is None for c in found.candidates}
        assert unscored == {"zh.txt": True, "en.txt": False}
        await site.library.compact()


async def test_keywords_weigh_more_where_no_reranker_follows(open_site):
    site = open_site({"models": {"profile": "multilingual"}})
    await site.add({"zh.txt": "青禾仓库的叉车", "en.txt": "The gate is shut."})
    # No passage has these words, so a hit's score is the dense share alone.
    for query, share in (("乌云", 0.25), ("zzz", 0.5)):
        best, *_ = (await site.index.search(query, Scope(), 1)).candidates
        assert (best.keyword, best.score) == (None, share)


async def test_a_word_that_is_nowhere_is_corrected(site):
    await site.add({"a.md": "The sponsor pays.", "b.md": "The spouse waits."})
    found = await site.index.search("who is the sponser", Scope(), 1)
    assert found.corrections == {"sponser": "sponsor"}
    assert found.candidates[0].passage.document_id == "a.md"


async def test_a_named_title_is_a_candidate_however_it_scores(site):
    decoys = {f"d{n}": (f"Review {n}", "Eclair road film director year.") for n in range(60)}
    named = {"it": ("Éclair Road (1961 film)", "Unrelated words follow here. " * 20)}
    await site.add({"all.jsonl": decoys | named | {"word": ("Film", "A medium.")}})
    found = await site.index.search("director and year of the film eclair road?", Scope(), 4)
    assert [c.passage.document_id for c in found.candidates if c.titled] == ["it"]
    assert len(found.candidates) == 4


async def test_a_long_named_document_gives_its_best_few_passages(site):
    sections = "".join(f"## Part {n}\n\nFiller sentence {n}.\n\n" for n in range(50))
    decoys = {f"d{n}": "Tarn manual on the winch, the winch." for n in range(60)}
    await site.add({"m.md": f"# Tarn Manual\n\n{sections}## End\n\nA winch.", "d.jsonl": decoys})
    found = await site.index.search("winch in the Tarn Manual", Scope(), 10)
    titled = [c.passage.text for c in found.candidates if c.titled]
    assert "A winch." in titled and len(titled) == 3


async def test_a_large_table_does_not_crowd_out_prose(site):
    rows = "".join(f"{n},late delivery,late\n" for n in range(600))
    prose = "When a delivery is late we phone the customer, and then note the cause in the diary."
    await site.add({"orders.csv": f"order,issue,state\n{rows}", "policy.md": prose})
    passages = await site.found("late delivery", k=10)
    assert "policy.md" in [passage.document_id for passage in passages[:7]]
    assert len(passages) == 10


async def test_a_narrow_scope_gets_exactly_its_own_passages(site):
    await site.add(
        {"a.jsonl": {f"a{n}": f"The rota for week {n}." for n in range(5000)}}, groups=["a"]
    )
    theirs = {f"b{n}": f"Notes, among them a rota, number {n}." for n in range(3)}
    await site.add({"b.jsonl": theirs}, groups=["b"])
    for _ in ("in two segments", "in one"):
        found = await site.index.search("the rota for the week", Scope(groups=("b",)), 5)
        assert sorted(c.passage.document_id for c in found.candidates) == list(theirs)
        assert all(c.dense and c.keyword for c in found.candidates)
        await site.library.compact()


async def test_collections_and_filters_narrow_every_call(any_store_site):
    site = any_store_site
    await site.add({"a.csv": "site,vans\nTarn,4\nBrask,2\n"}, metadata={"year": "2024"})
    await site.add({"b.md": "Tarn has vans."}, metadata={"year": 2025}, groups=["x"])
    await site.add({"c.md": "Tarn has vans too."}, collection="other")
    assert await site.ids("vans", collection="other") == ["c.md"]
    assert await site.ids("vans", collection="none") == []
    assert await site.ids("vans", groups=None, filter={"year": 2024}) == ["a.csv"]
    assert await site.ids("vans", groups=("x",), filter={"year": [2023, 2025]}) == ["b.md"]
    assert await site.ids("vans", groups=None, filter={"source": "b.md"}) == ["b.md"]
    (schema,) = (await site.index.catalog(Scope())).tables
    assert len((await site.index.table(schema.id, Scope())).rows) == schema.row_count == 2
    elsewhere = Scope(filter={"year": 2025})
    assert (await site.index.catalog(elsewhere)).tables == ()
    with pytest.raises(NotFound):
        await site.index.table(schema.id, elsewhere)


async def test_keyword_scores_are_bm25_of_the_whole_collection(open_site):
    records, queries = random_records(200)
    site = open_site({"index": {"segment_passages": 50, "dense_weight": 0}})
    await site.add({"all.jsonl": records})
    counts = {
        id: Counter(terms(f"{title} {title} {text}")) for id, (title, text) in records.items()
    }
    mean = np.mean([count.total() for count in counts.values()])

    def bm25(count, term):
        holders = sum(term in other for other in counts.values())
        idf = math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
        return idf * count[term] * 2.2 / (count[term] + 1.2 * (0.25 + 0.75 * count.total() / mean))

    for query in queries[:3]:
        expected = sorted(sum(bm25(c, term) for term in terms(query)) for c in counts.values())
        found = await site.index.search(query, Scope(), 10)
        assert [c.keyword for c in found.candidates] == pytest.approx(expected[:-11:-1], abs=1e-5)


async def test_a_query_of_many_terms_scores_as_the_sum_of_its_parts(open_site):
    words = [f"w{a}{b}x" for a in "bcdfgklmnp" for b in "bcdfgklmnp"]
    site = open_site({"index": {"dense_weight": 0}})
    await site.add({"all.jsonl": {"all": " ".join(words), "none": ("The", "It is.")}})

    async def score(part):
        return (await site.index.search(" ".join(part), Scope(), 1)).candidates[0].keyword

    assert await score(words) == pytest.approx(await score(words[:50]) + await score(words[50:]))


async def test_a_large_shard_is_searched_in_a_thread_with_the_same_result(site, monkeypatch):
    records, queries = random_records(50)
    await site.add({"all.jsonl": records})
    expected = await site.index.search(queries[0], Scope(), 5)
    monkeypatch.setattr("manyhop.engine.retrieval.shard._THREAD_ABOVE", 0)
    assert await site.index.search(queries[0], Scope(), 5) == expected


class Remote:
    """A shard as a cluster reaches it."""

    def __init__(self, shard):
        self.shard, self.down = shard, False

    async def ask(self, request):
        if self.down:
            raise ConnectionError("down")
        reply = await self.shard.ask(pickle.loads(pickle.dumps(request)))
        return pickle.loads(pickle.dumps(reply))


def remote_index(site):
    numbers = range(site.settings.index.shards)
    shards = [Remote(Shard(site.settings, site.database, number)) for number in numbers]
    return Index(site.settings, site.database, site.embedder, shards), shards


async def test_shards_give_the_same_results_as_one_index(open_site):
    records, queries = random_records(600)
    whole = open_site()
    await whole.add({"all.jsonl": records})
    expected = [await whole.index.search(query, Scope(), 10) for query in queries]
    split = open_site({"index": {"shards": 3, "segment_passages": 120}})
    await split.library.compact()
    assert {entry.shard for entry in split.manifest.segments} == {0, 1, 2}
    index, _ = remote_index(split)
    assert [await index.search(query, Scope(), 10) for query in queries] == expected


async def test_names_and_links_cross_shards(open_site):
    site = open_site({"index": {"shards": 3}})
    towns = ["Tarn", "Brask", "Kelder", "Orrin", "Velm", "Dunt"]
    records = {town: (town, "A small town.") for town in towns}
    await site.add({"all.jsonl": records | {"road": ("Road", f"It joins {', '.join(towns)}.")}})
    index, _ = remote_index(site)
    (road,) = await site.found("road joins")
    (linked,) = await index.links([road.id], Scope())
    assert [passage.document_id for passage in linked] == towns


async def test_a_missing_shard_is_reported(open_site):
    site = open_site({"index": {"shards": 2}})
    await site.add({"all.jsonl": {f"r{n}": "The rota." for n in range(10)}})
    index, shards = remote_index(site)
    shards[1].down = True
    found = await index.search("rota", Scope(), 10)
    assert found.missing_shards == (1,) and 0 < len(found.candidates) < 10
    shards[0].down = True
    with pytest.raises(Unavailable):
        await index.search("rota", Scope(), 10)


async def test_a_deletion_during_a_search_is_honoured(site):
    await site.add({"a.md": "The Rota Panel (RP) sets the rota.", "b.md": "Another rota."})
    shard = Shard(site.settings, site.database)

    class Slow:
        async def ask(self, request):
            reply = await shard.ask(request)
            if request.slow:
                await site.library.delete("a.md")
            return reply

    index = Index(site.settings, site.database, site.embedder, [Slow()])
    found = await index.search("RP rota", Scope(), 5)
    assert ([c.passage.document_id for c in found.candidates], found.names) == (["b.md"], ())


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(40, 24))[rng.integers(40, size=8020)]).astype(np.float32)
    matrix += rng.normal(size=matrix.shape).astype(np.float32) * 0.7
    faiss.normalize_L2(matrix)
    folder = tmp_path_factory.mktemp("vectors")
    write_vectors(folder, matrix[20:], exact_passages=1000)
    return folder, matrix[20:], matrix[:20]


def recall(vectors, matrix, queries, allowed):
    shares = []
    for query in queries:
        rows, _ = Selection(vectors, allowed).search(query, 10)
        exact = np.argsort(-np.where(allowed, matrix @ query, -2))[: min(10, allowed.sum())]
        assert allowed[rows].all()
        shares.append(np.isin(exact, rows).mean())
    return np.mean(shares)


@pytest.mark.parametrize("every", [1, 3, 50, 3000])
def test_approximate_search_agrees_with_exact_under_any_filter(large, every):
    folder, matrix, queries = large
    vectors = Vectors(folder, gpu=False)
    assert vectors.index.nprobe < vectors.index.nlist / 2
    assert recall(vectors, matrix, queries, np.arange(len(matrix)) % every == 0) >= 0.95


def test_lists_are_ranked_by_their_mean_cosine_with_the_query(large):
    folder, matrix, queries = large
    index = Vectors(folder, gpu=False).index
    homes = faiss.vector_to_array(index.direct_map.array) >> 32
    (scores,), (lists,) = index.quantizer.search(queries[:1], 5)
    means = [(matrix[homes == home] @ queries[0]).mean() for home in lists]
    assert scores == pytest.approx(means, abs=1e-5)


def selection(folder, matrix, allowed):
    folder.mkdir()
    write_vectors(folder, matrix, exact_passages=1000)
    return Selection(Vectors(folder, gpu=False), allowed)


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("by_subject", [False, True])
def test_segments_probe_fewer_lists_together_and_keep_their_recall(
    large, tmp_path, every, by_subject
):
    _, matrix, queries = large
    matrix = matrix[matrix[:, 0].argsort()] if by_subject else matrix
    allowed = np.arange(4000) % every > 0 if every > 1 else np.ones(4000, bool)
    parts = [selection(tmp_path / str(n), matrix[n : n + 4000], allowed) for n in (0, 4000)]
    shares = []
    for query in queries:
        probes = share_probes(parts, query)
        probed = sum((numbers >= 0).sum() for numbers, _ in probes.values())
        assert probed < sum(len(part.nearest_lists(query)[0]) for part in parts)
        found = [np.array(part.search(query, 10, probes[part])[0], int) for part in parts]
        assert all(allowed[rows].all() for rows in found)
        exact = np.argsort(-np.where(np.tile(allowed, 2), matrix @ query, -2))[:10]
        shares.append(np.isin(exact, [*found[0], *(found[1] + 4000)]).mean())
    assert np.mean(shares) >= 0.95


def test_a_segment_of_an_earlier_release_keeps_its_own_probes(large, tmp_path):
    folder, matrix, queries = large
    index = faiss.index_factory(24, "IVF20,SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.train(matrix)
    index.add(matrix)
    index.make_direct_map()
    faiss.write_index(index, str(tmp_path / "vectors.faiss"))
    np.save(tmp_path / "embedded.npy", everything := np.ones(len(matrix), bool))
    old, *new = (Selection(Vectors(f, gpu=False), everything) for f in (tmp_path, folder, folder))
    assert list(share_probes([old, *new], queries[0])) == new


async def test_several_inverted_files_hide_what_a_key_may_not_see(open_site):
    records, queries = random_records(3300)
    site = open_site({"index": {"segment_passages": 1100, "exact_passages": 1000}})
    await site.add({"all.jsonl": records})
    assert [entry.passages for entry in site.manifest.segments] == [1100] * 3
    await site.add({"hidden.jsonl": {"hidden": queries[0]}}, groups=["x"])
    await site.library.delete("r7")
    for id, query in (("hidden", queries[0]), ("r7", records["r7"][1])):
        found = await site.index.search(query, Scope(), 10)
        assert len(found.candidates) == 10
        assert id not in [c.passage.document_id for c in found.candidates]
    for id in ("r8", "r1500", "r3000"):
        best, *_ = (await site.index.search(records[id][1], Scope(), 10)).candidates
        assert (best.passage.document_id, best.score) == (id, pytest.approx(1))


def test_cosines_of_an_inverted_file_are_those_of_its_vectors(large):
    folder, matrix, queries = large
    vectors, rows = Vectors(folder, gpu=False), np.arange(len(matrix))[::-1]
    stored = vectors.take(rows)
    assert stored == pytest.approx(matrix[rows], abs=1e-3)
    assert (vectors.cosines(rows, queries[0]) == stored.astype(float) @ queries[0]).all()


def test_hits_from_a_gpu_index_are_filtered_afterwards(large, monkeypatch):
    """A copy on the CPU stands in for the GPU's; like it, it is searched with no selector."""
    folder, matrix, queries = large
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "StandardGpuResources", object, raising=False)
    monkeypatch.setattr(
        faiss, "index_cpu_to_gpu", lambda *a: faiss.clone_index(a[2]), raising=False
    )
    allowed = np.arange(len(matrix)) % 3 == 0
    assert recall(Vectors(folder, gpu=True), matrix, queries, allowed) >= 0.9
