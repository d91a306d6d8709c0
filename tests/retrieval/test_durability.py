import asyncio
import json
import os
import random
import shutil
import time

import pytest
import sqlalchemy as sa
from xxhash import xxh3_128_hexdigest

from manyhop.engine.access import Scope
from manyhop.engine.errors import Conflict, NotFound, Unavailable
from manyhop.engine.retrieval import segment
from manyhop.engine.retrieval.library import Library
from manyhop.engine.retrieval.manifest import FORMAT
from manyhop.engine.retrieval.storage import Storage
from manyhop.engine.retrieval.writing import compaction, indexing
from manyhop.engine.store.document_changes import Change
from manyhop.engine.store.document_tables import collections, embeddings
from manyhop.engine.store.embeddings import EmbeddingStore
from tests.models.fakes import HashEmbedder


class Crash(Exception):
    pass


async def contents(index):
    found = await index.search("note", Scope(), 100)
    return sorted((c.passage.document_id, c.passage.text) for c in found.candidates)


def folders(site):
    root = site.settings.data / "index"
    return {path.relative_to(root).as_posix() for path in root.glob("*/*")}


async def test_a_crash_after_any_write_leaves_a_whole_index_and_resumes(open_site, monkeypatch):
    """Every durable step fails in turn: a folder written or removed, a commit, a batch kept."""
    first = open_site(data="template")
    for n in range(3):
        await first.add({f"{n}.md": f"Note {n}, old."})
    old = await contents(first.index)
    first.database.dispose()
    for n in range(2, 5):
        first.write(f"{n}.md", f"Note {n}, new.")
    new = old[:2] + [(f"{n}.md", f"Note {n}, new.") for n in range(2, 5)]
    steps = {"left": -1}

    def crashing(function):
        def call(*arguments):
            result = function(*arguments)
            steps["left"] -= 1
            if steps["left"] == 0:
                raise Crash
            return result

        return call

    monkeypatch.setattr(compaction, "_FEWEST_MERGED", 2)
    remove = Storage.remove
    monkeypatch.setattr(Storage, "remove", lambda *a: (crashing(int)(), remove(*a)))
    for owner, name in ((Storage, "write"), (Change, "outcome"), (EmbeddingStore, "put")):
        monkeypatch.setattr(owner, name, crashing(getattr(owner, name)))
    for step in range(1, 100):
        shutil.copytree(first.settings.data, first.settings.data.with_name(f"run{step}"))
        site, steps["left"] = open_site(data=f"run{step}"), step
        try:
            await site.library.ingest([site.folder])
            break
        except Crash:
            assert await contents(site.replica()) in (old, new)
        await site.library.ingest([site.folder])
        assert await contents(site.index) == new
        assert len(site.embedder.embedded) == 3
        assert {document.status for document in await site.library.documents()} == {"ready"}
    assert 12 < step < 99


async def test_what_a_crashed_writer_left_is_removed_once_it_is_old(site, monkeypatch):
    await site.add({"a.md": "Note."})
    used = folders(site)
    Storage(site.settings).write(min(used).partition("/")[0], lambda folder: None)
    await site.library.compact()
    assert folders(site) > used
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    await site.library.compact()
    assert folders(site) == used


async def test_writers_and_readers_run_at_once(any_store_site):
    site = any_store_site

    async def write(writer):
        library = Library(site.settings, site.database, HashEmbedder())
        for n in range(4):
            files = {f"{writer}-{n}.md": f"Note {n}.", "shared.md": f"Note {writer} {n}."}
            assert not (await library.upload([(k, v.encode()) for k, v in files.items()])).failed
        await library.delete(f"{writer}-0.md")
        await library.settle()

    writing = asyncio.gather(*map(write, "abc"))
    while not writing.done():
        ids = [id for id, _ in await contents(site.index)]
        assert len(ids) == len(set(ids))
        await asyncio.sleep(0.01)
    await writing
    expected = [f"{writer}-{n}.md" for writer in "abc" for n in (1, 2, 3)] + ["shared.md"]
    assert [id for id, _ in await contents(site.index)] == expected
    assert folders(site) == {f for entry in site.manifest.segments for f in entry.folders}


@pytest.mark.parametrize(
    ("stage", "name"), [(indexing, "write_segment"), (compaction, "write_merged")]
)
async def test_a_deletion_while_a_segment_is_written_holds(site, monkeypatch, stage, name):
    await site.add({"a.md": "Note a."})
    write, loop = getattr(stage, name), asyncio.get_running_loop()

    def write_and_delete(*arguments, **options):
        write(*arguments, **options)
        monkeypatch.undo()
        asyncio.run_coroutine_threadsafe(site.library.delete("b.md"), loop).result()

    monkeypatch.setattr(stage, name, write_and_delete)
    await site.add({"b.md": "Note b.", "c.md": "Note c."})
    await site.library.compact()
    assert [id for id, _ in await contents(site.index)] == ["a.md", "c.md"]


@pytest.mark.parametrize("seed", range(2))
async def test_any_history_leaves_what_a_dictionary_would(open_site, seed):
    rng, site, expected = random.Random(seed), open_site({"index": {"shards": 1 + seed}}), {}
    for step in range(20):
        name, action = f"{rng.randrange(6)}.md", rng.random()
        if action < 0.65:
            groups = rng.choice([None, None, [], ["hr"]])
            groups_now = expected.get(name, ("", []))[1] if groups is None else groups
            expected[name] = f"Note {step}.", groups_now
            await site.library.upload([(name, f"Note {step}.".encode())], groups=groups)
        elif action > 0.9:
            await site.library.compact()
        elif expected.pop(name, None):
            await site.library.delete(name)
        else:
            with pytest.raises(NotFound):
                await site.library.delete(name)
        visible = sorted((name, text) for name, (text, groups) in expected.items() if not groups)
        assert await contents(site.index) == visible
    await site.library.settle()
    assert sum(entry.live for entry in site.manifest.segments) == len(expected)


async def test_small_additions_merge_without_touching_a_large_segment(site, monkeypatch):
    await site.add({"big.jsonl": {f"r{n}": f"Record {n}." for n in range(300)}})
    (large,) = site.manifest.segments
    opened, fetch = [], Storage.fetch
    monkeypatch.setattr(Storage, "fetch", lambda s, part: (opened.append(part), fetch(s, part))[1])
    for n in range(8):
        await site.add({f"{n}.md": f"Note {n}."})
    assert large in site.manifest.segments and len(site.manifest.segments) <= 5
    assert large.text not in opened and large.vectors not in opened


async def test_another_embedder_is_refused_by_name_until_a_rebuild(open_site):
    site = open_site()
    await site.add({"a.md": "Note."})
    settings = site.settings.changed({"models": {"embedder": {"name": "other/model"}}})
    embedder = HashEmbedder()
    library = Library(settings, site.database, embedder)
    refusal = r"e5-small-v2.*other/model.*manyhop ingest --rebuild"
    with pytest.raises(Conflict, match=refusal):
        await library.ingest([site.folder])
    with pytest.raises(Conflict, match=refusal):
        open_site({"models": {"embedder": {"name": "other/model"}}})
    assert (await library.rebuild()).embedded == 1
    rebuilt = open_site({"models": {"embedder": {"name": "other/model"}}})
    assert (await rebuilt.index.search("note", Scope(), 1)).candidates[0].dense > 0
    with pytest.raises(Conflict):
        await site.ids("note")


async def test_another_window_or_a_folder_trained_again_is_another_embedder(open_site, tmp_path):
    (weights := tmp_path / "model" / "model.safetensors").parent.mkdir()
    weights.write_bytes(b"before")
    embedder = {"name": str(weights.parent)}
    site = open_site({"models": {"embedder": embedder}})
    await site.add({"a.md": "Note."})
    os.utime(weights, (0, 0))
    assert await open_site({"models": {"embedder": embedder}}).ids("note") == ["a.md"]
    with pytest.raises(Conflict, match=r"512 tokens.*128 tokens"):
        open_site({"models": {"embedder": embedder | {"max_tokens": 128}}})
    weights.write_bytes(b"after!")
    with pytest.raises(Conflict, match="--rebuild"):
        site.replica()
    assert (await Library(site.settings, site.database, site.embedder).rebuild()).embedded == 1
    with pytest.raises(Conflict):  # This one still holds the earlier weights.
        await site.ids("note")


async def test_an_index_of_the_first_release_serves_and_keeps_its_vectors(site):
    await site.add({"a.md": "# Notes\n\n## One\n\nA note.\n\n## Two\n\nAnother note."})
    expected = await site.index.search("another note", Scope(), 5)
    first = json.loads(site.manifest.model_dump_json())
    first["embedder"] = "intfloat/e5-small-v2 (mean, 'passage: ') for en"
    del first["segments"][0]["text"]["checksums"]["terms.arrow"]
    next(site.settings.data.rglob("terms.arrow")).unlink()
    with site.database.begin() as connection:
        connection.execute(collections.update().values(manifest=json.dumps(first)))
        keys = set(connection.scalars(sa.select(embeddings.c.key)))
    texts = (f"{first['embedder']}\n{c.passage.in_context}" for c in expected.candidates)
    assert keys == {xxh3_128_hexdigest(text.encode()) for text in texts}
    assert await site.replica().search("another note", Scope(), 5) == expected
    await site.add({"b.md": "A third."})
    assert site.manifest.embedder == first["embedder"] + ", 512 tokens"


async def test_a_rebuild_collects_names_by_todays_rules(any_store_site, monkeypatch):
    site = any_store_site
    records = {"gone": "A note.", "depot": "A note on Tarn Depot (D-12).", "yard": "A yard note."}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(segment, "entries", lambda passage: [])
        await site.add({"a.jsonl": records})
        await site.library.upload([("b.md", b"A note on the Pay Board (PB).")], groups=["hr"])
    await site.library.delete("gone")
    before = await contents(site.index)
    assert await site.names("D-12 and PB", groups=("hr",)) == {}
    assert (await site.library.rebuild()).embedded == 0
    assert await site.names("D-12 and PB", groups=()) == {"D-12": ["Tarn Depot"]}
    assert "Pay Board" in (await site.names("PB", groups=("hr",)))["PB"]
    assert await contents(site.index) == before
    assert folders(site) == {f for entry in site.manifest.segments for f in entry.folders}


async def test_a_later_format_is_refused(site):
    await site.add({"a.md": "Note."})
    with site.database.begin() as connection:
        later = json.dumps({"format": FORMAT + 1, "unknown": True})
        connection.execute(collections.update().values(manifest=later))
    with pytest.raises(Conflict, match="upgrade manyhop"):
        site.replica()
    with pytest.raises(Conflict, match="upgrade manyhop"):
        await site.library.ingest([site.folder])


@pytest.mark.parametrize(("name", "lost"), [("vectors.faiss", []), ("passages.arrow", ["a.md"])])
async def test_a_damaged_file_is_never_read_and_a_rebuild_recovers(site, name, lost):
    await site.add({"a.md": "Note."}, groups=["hr"])
    (path,) = site.settings.data.rglob(name)
    os.truncate(path, 20)
    with pytest.raises(Unavailable, match=f"{name} fails its checksum"):
        await site.ids("note")
    assert [file.id for file in (await site.library.rebuild()).failed] == lost
    await site.library.ingest([site.folder])
    assert (await site.ids("note"), await site.ids("note", groups=("hr",))) == ([], ["a.md"])


async def test_another_node_follows_segments_on_an_object_store(open_site, tmp_path, postgres_url):
    shared = {"index": {"url": f"memory://{tmp_path.name}"}, "store": {"url": postgres_url}}
    writer, reader = open_site(shared, "writer"), open_site(shared, "reader")
    for n in range(3):
        await writer.add({f"{n}.md": f"Note {n}."})
        assert len(await contents(reader.index)) == n + 1
    await writer.library.compact()
    assert len(await contents(reader.index)) == 3
    assert len(list((reader.settings.data / "index-cache").glob("*/*"))) == 2
