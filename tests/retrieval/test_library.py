import asyncio
import shutil

import pytest

from manyhop.engine.access import Caller, Scope
from manyhop.engine.errors import BadInput, Conflict, NotFound
from manyhop.engine.store.jobs import JobStore

OUTSIDER = Caller(name="outsider", role="write")


def sections(*words):
    return "# Guide\n\nAn opening line.\n\n" + "".join(f"## {w}\n\nAbout {w}.\n\n" for w in words)


async def test_a_policy_is_added_replaced_restricted_and_deleted(any_store_site):
    site = any_store_site
    versions = set()

    async def allowance(**scope):
        versions.add((await site.index.catalog(Scope())).version)
        return [passage.text for passage in await site.found("meal allowance", **scope)]

    assert await allowance() == []
    await site.add({"meals.md": "The meal allowance is 60."})
    assert await allowance() == ["The meal allowance is 60."]
    (old,) = await site.found("meal")
    await site.library.upload([("meals.md", b"The meal allowance is 75.")])
    assert await allowance() == ["The meal allowance is 75."]
    assert await site.index.passages([old.id], Scope()) == []
    report = await site.library.upload([("meals.md", b"The meal allowance is 75.")], groups=["hr"])
    assert report.files[0].unchanged
    assert await allowance() == []
    assert await allowance(groups=("hr", "it")) == ["The meal allowance is 75."]
    assert await site.library.delete("meals.md") == ["meals.md"]
    assert await allowance(groups=None) == await site.library.documents() == []
    assert len(versions) >= 5


async def test_nothing_is_embedded_twice_and_removed_text_goes(any_store_site):
    site = any_store_site
    site.write("guide.md", sections("ladders", "gloves", "helmets"))
    await site.library.ingest([site.folder])
    before = site.manifest
    report = await site.library.ingest([site.folder])
    assert (report.files[0].unchanged, report.embedded, site.manifest) == (True, 0, before)
    for words in (("ladders", "gloves"), ("ladders", "gloves", "boots")):
        site.write("guide.md", sections(*words))
        await site.library.ingest([site.folder])
        await site.library.compact()
    assert await site.ids("helmets") == []
    assert len(site.embedder.embedded) == len(set(site.embedder.embedded)) == 5


async def test_files_of_one_name_are_all_kept_and_keep_their_ids(site):
    paths = [
        site.write(f"{folder}/notes.md", f"Notes {folder}.") for folder in ("a/x", "a/y", "b", "c")
    ]
    for given in ("a", "b", "c", "c/notes.md", "a/x/notes.md", "a/../b", "."):
        await site.library.ingest([site.folder / given])
    ids = [document.id for document in await site.library.documents()]
    assert ids == ["c/notes.md", "notes.md", "x/notes.md", "y/notes.md"]
    assert len(site.embedder.embedded) == len(paths)


async def test_a_moved_folder_holds_the_same_documents(site):
    site.write("old/a.md", "Alpha.")
    await site.library.ingest([site.folder / "old"])
    shutil.move(site.folder / "old", site.folder / "new")
    report = await site.library.ingest([site.folder / "new"], prune=True)
    assert [(file.id, file.unchanged) for file in report.files] == [("a.md", True)]
    (site.folder / "new/a.md").unlink()
    assert (await site.library.ingest([site.folder / "new"], prune=True)).removed == ("a.md",)


async def test_a_copy_of_a_restricted_file_stays_closed_under_other_settings(open_site):
    await open_site().add({"pay.md": "Salaries."}, groups=["hr"])
    site = open_site({"documents": {"date_order": "dmy"}})
    await site.add({"pay.md": "New salaries.", "pay.old.md": "Salaries."})
    assert await site.ids("salaries", groups=()) == []
    assert len(await site.ids("salaries", groups=("hr",))) == 2


async def test_jsonl_records_keep_their_ids_and_change_one_by_one(any_store_site):
    site = any_store_site
    await site.add({"r.jsonl": {"a#1": "Apples.", "b/2": "Beans.", "c": "Corn."}})
    report = await site.add({"r.jsonl": {"a#1": "Apples.", "b/2": "Barley."}})
    assert (report.removed, report.embedded, report.files[0].documents) == (("c",), 1, 2)
    assert sorted(await site.ids("apples barley beans corn")) == ["a#1", "b/2"]
    assert await site.library.delete("a#1") == ["a#1"]
    await site.library.ingest([site.folder])
    assert sorted(await site.library.delete("r.jsonl")) == ["a#1", "b/2"]


async def test_two_files_that_disagree_on_an_id_do_not_overwrite_each_other(site):
    site.write("a.jsonl", {"1": "Apples."})
    site.write("b.jsonl", {"1": "Beans."})
    for _ in range(2):
        (failed,) = (await site.library.ingest([site.folder])).failed
        assert (failed.id, failed.error) == ("b.jsonl", "a.jsonl has another record with the id 1")
    report = await site.library.ingest([site.folder / "b.jsonl"])
    assert report.warnings == ("b.jsonl replaced 1 documents of a.jsonl with the same ids",)
    assert await site.ids("beans") == ["1"]


@pytest.mark.parametrize("meanwhile", ["nothing", "edit", "delete", "rename", "break", "update"])
async def test_ingesting_again_without_groups_never_opens_a_document(site, meanwhile):
    path = site.write("pay.jsonl", {"pay": "Salaries rise."})
    await site.library.ingest([path], groups=["hr"])
    if meanwhile == "delete":
        await site.library.delete("pay")
    elif meanwhile == "rename":
        path = path.rename(path.with_name("wages.jsonl"))
    elif meanwhile == "update":
        path = site.write("update.jsonl", {"pay": "Salaries fall."})
    elif meanwhile != "nothing":
        if meanwhile == "break":
            assert (await site.library.ingest([site.write("pay.jsonl", "{")])).failed
        site.write("pay.jsonl", {"pay": "Salaries fall."})
    await site.library.ingest([path])
    assert (await site.ids("salaries"), await site.ids("salaries", groups=("hr",))) == ([], ["pay"])
    await site.library.ingest([path], groups=[])
    assert await site.ids("salaries") == ["pay"]


async def test_wider_groups_wait_for_the_contents_that_they_came_with(site):
    await site.add({"r.jsonl": {"a": "Secret terms.", "b": "Plain terms."}}, groups=["hr"])
    assert (await site.library.ingest([site.write("r.jsonl", "{")], groups=[])).failed
    assert await site.ids("terms") == []
    await site.add({"r.jsonl": {"a": "Redacted terms.", "b": "Plain terms."}}, groups=[])
    assert sorted(await site.ids("terms")) == ["a", "b"]
    assert (await site.library.ingest([site.write("r.jsonl", "{")], groups=["hr"])).failed
    assert await site.ids("terms") == []


async def test_a_restricted_document_is_out_of_an_outsiders_reach(any_store_site):
    site = any_store_site
    files = {"budget.csv": "project,budget\nHeron,900\nTern,40\n", "r.jsonl": {"x": "Secret."}}
    await site.add(files, groups=["board"])
    (table,) = (await site.index.catalog(Scope(groups=None))).tables
    row, *_ = await site.found("Heron", groups=None)
    assert (await site.index.catalog(Scope())).tables == ()
    assert await site.index.passages([row.id], Scope()) == []
    assert await site.library.documents(OUTSIDER) == await site.library.collections(OUTSIDER) == []
    with pytest.raises(NotFound):
        await site.index.table(table.id, Scope())
    for id in ("budget.csv", "x", "r.jsonl"):
        with pytest.raises(NotFound):
            await site.library.delete(id, OUTSIDER)
    with pytest.raises(Conflict):
        await site.library.upload([("budget.csv", b"a,b\n1,2\n")], OUTSIDER, groups=[])
    report = await site.library.upload([("mine.jsonl", b'{"id": "x", "text": "Mine."}')], OUTSIDER)
    assert report.failed and await site.ids("secret", groups=("board",)) == ["x"]


async def test_a_bad_file_fails_alone_with_its_reason(site):
    for n in range(20):
        site.write(f"good-{n}.md", f"Fact {n}.")
    site.write("empty.txt", "")
    site.write("cut.docx", b"PK\x03\x04 cut short")
    site.write("photo.png", b"\x89PNG")
    site.write(".hidden/x.md", "Not meant.")
    report = await site.library.ingest([site.folder])
    assert [file.status for file in report.files].count("ready") == 20
    assert report.skipped == ("photo.png",)
    reasons = {file.id: file.error for file in report.failed}
    assert set(reasons) == {"empty.txt", "cut.docx"} and len(set(reasons.values())) == 2
    listed = await site.library.documents()
    assert {d.id: d.error for d in listed if d.status == "failed"} == reasons


async def test_a_failed_replacement_leaves_the_earlier_version_serving(site):
    await site.add({"a.md": "Alpha."})
    assert (await site.library.upload([("a.md", b"")])).failed
    assert await site.ids("alpha") == ["a.md"]
    assert (await site.add({"a.md": "Alpha."})).files[0].status == "ready"


async def test_bad_arguments_are_refused_before_anything_changes(site):
    path = site.write("a.md", "Alpha.")
    for call in (
        site.library.ingest([path, site.folder / "missing"]),
        site.library.ingest([path], collection="../x"),
        site.library.ingest([path], groups=[" "]),
        site.library.ingest([path], metadata={"a": [1]}),
        site.library.upload([("", b"x")]),
        site.library.upload([("a\0.md", b"x")]),
        site.library.upload([("a.md", b"x"), ("./a.md", b"y")]),
    ):
        with pytest.raises(BadInput):
            await call
    assert await site.library.collections() == []
    assert (await site.library.upload([("../../up.md", b"Up.")])).files[0].id == "up.md"


@pytest.fixture
def gate(site):
    """Holds the embedder on passages until it is set; `gate.reached` says that it waits."""
    gate, embed = asyncio.Event(), site.embedder.embed
    gate.reached = asyncio.Event()

    async def held(texts, kind):
        if kind == "passage":
            gate.reached.set()
            await gate.wait()
        return await embed(texts, kind)

    site.embedder.embed = held
    yield gate
    gate.set()


async def test_keyword_search_serves_before_embedding_ends(site, gate):
    report = await site.library.upload([("a.md", b"Alpha.")], wait=False)
    assert report.files[0].status == "indexed"
    assert await site.ids("alpha") == ["a.md"]
    gate.set()
    await site.library.settle()
    assert (await site.library.documents())[0].status == "ready"
    assert (await site.index.search("alpha", Scope(), 1)).candidates[0].dense > 0


async def test_a_memo_deleted_while_it_is_embedded_stays_deleted(site, gate):
    ingest = asyncio.create_task(site.add({"memo.md": "Quokka plans.", "b.md": "Other plans."}))
    await gate.reached.wait()
    assert await site.ids("quokka") == ["memo.md"]
    await site.library.delete("memo.md")
    assert await site.ids("quokka") == []
    gate.set()
    assert [file.status for file in (await ingest).files] == ["deleted", "ready"]
    for index in (site.index, site.replica()):
        found = await index.search("quokka plans", Scope(), 5)
        assert [candidate.passage.document_id for candidate in found.candidates] == ["b.md"]
    await site.library.settle()
    await site.library.compact()
    stored = (path for path in (site.settings.data / "index").rglob("*") if path.is_file())
    assert not any(b"uokka" in path.read_bytes() for path in stored)


async def test_deleting_or_dropping_a_record_blanks_its_quotes(site, monkeypatch):
    blanked = []
    monkeypatch.setattr(JobStore, "blank_quotes", lambda _, name, ids: blanked.extend(ids))
    await site.add({"r.jsonl": {"a": "Apples.", "b": "Beans."}})
    await site.add({"r.jsonl": {"a": "Apricots."}})
    await site.library.delete("a")
    assert blanked == ["b", "a"]
