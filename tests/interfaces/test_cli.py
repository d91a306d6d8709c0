"""The command line, in this process and with scripted models."""

import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from manyhop.engine.documents import isolation
from manyhop.engine.models import loading
from manyhop.serving import cli
from manyhop.serving.cli.options import parse_filter
from tests.conftest import served
from tests.documents.files import write_pdf
from tests.service.scripted import DOCUMENTS, QUESTION, Models

COMMAND = [sys.executable, "-m", "manyhop.serving.cli"]


@pytest.fixture
def manyhop(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds `films.jsonl`; returns its code and both streams."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "films.jsonl").write_text(DOCUMENTS)
    for role in ("generator", "planner", "verifier", "embedder"):
        monkeypatch.setattr(loading, f"load_{role}", getattr(Models(), f"load_{role}"))

    def run(*arguments):
        code = cli.run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    def parsed(*arguments):
        code, out, err = run(*arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    run.json = parsed
    return run


def test_ingest_ask_search_list_and_delete(manyhop):
    code, out, _ = manyhop("ingest", "films.jsonl")
    assert (code, out) == (0, "1 file ready (0 unchanged): 8 documents, 8 passages, 8 embedded\n")
    assert manyhop.json("ingest", "films.jsonl")["embedded"] == 0

    code, out, _ = manyhop("ask", *QUESTION.split())
    assert code == 0
    for part in ("Who directed Glass Harbor? → Ines Moravec", "Answer: Brno", "[2] films.jsonl"):
        assert part in out
    [hit] = manyhop.json("search", "Paper Orchard", "-k", 1)["hits"]
    assert hit["document_id"] == "Paper Orchard"

    assert manyhop.json("documents", "delete", "Ines Moravec") == {"deleted": ["Ines Moravec"]}
    assert manyhop("documents", "compact")[0] == 0
    assert manyhop.json("ingest", "--rebuild")["files"] == []
    assert len(manyhop.json("documents", "list")["documents"]) == 7
    assert manyhop.json("ask", QUESTION)["answer"] != "Brno"


def test_groups_and_metadata_are_kept_until_they_are_changed(manyhop, tmp_path):
    (tmp_path / "memo.txt").write_text("The budget is 9 euros.")

    def ingested(*options):
        manyhop.json("ingest", "memo.txt", "--collection", "c", *options)
        [document] = manyhop.json("documents", "list", "--collection", "c")["documents"]
        return document["groups"], document["metadata"]

    labels = (["finance", "hr"], {"year": 2025, "site": "007", "source": "memo.txt"})
    metadata = ("--metadata", "year=2025", "--metadata", "site=007")
    assert ingested("--groups", "hr, finance,", *metadata) == labels
    assert ingested() == labels
    assert ingested("--open")[0] == []
    search = ("search", "budget", "--collection", "c", "--filter")
    assert len(manyhop.json(*search, "year=2025")["hits"]) == 1
    assert manyhop.json(*search, "site=7")["hits"] == []


def test_a_bad_file_fails_alone_and_the_exit_code_says_so(manyhop, tmp_path):
    (tmp_path / "empty.txt").touch()
    code, out, err = manyhop("ingest", "films.jsonl", "empty.txt", "--json")
    assert code == 1
    assert [file["status"] for file in json.loads(out)["files"]] == ["ready", "failed"]
    assert err.splitlines()[-1] == "error: 1 file failed: empty.txt: the file is empty"


def test_five_bad_files_fail_each_for_its_reason_and_twenty_are_ready(
    manyhop, tmp_path, monkeypatch, misbehaving_parser
):
    (folder := tmp_path / "docs").mkdir()
    for n in range(20):
        (folder / f"note{n}.md").write_text(f"Kiln {n} is fired on Fridays.")
    whole = write_pdf(tmp_path / "whole.pdf", [["Clay comes by barge."]]).read_bytes()
    (folder / "cut.pdf").write_bytes(whole[: len(whole) // 2])
    write_pdf(folder / "locked.pdf", [["Secret."]], encrypt="password")
    write_pdf(folder / "scan.pdf", [None])
    (folder / "empty.txt").touch()
    (folder / "hangs.md").write_text("Glaze.")

    # Only the hanging file gets a short limit, so that a busy machine cannot fail the others.
    def read(path, source, settings, read_file=isolation.read_file):
        limits = {"timeout_s": 0.1} if source == "hangs.md" else {}
        return read_file(path, source, settings.changed({"documents": limits}))

    monkeypatch.setattr(isolation, "read_file", read)
    code, out, err = manyhop("ingest", folder)
    assert code == 1 and "20 files ready" in out
    assert err.splitlines()[-1].startswith("error: 5 files failed")
    listed = manyhop.json("documents", "list")["documents"]
    errors = {d["id"]: d["error"] for d in listed if d["status"] != "ready"}
    reasons = {"cut.pdf": "truncated", "locked.pdf": "encrypted", "scan.pdf": "only images"}
    reasons |= {"empty.txt": "is empty", "hangs.md": "timed out"}
    assert errors.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert reason in errors[name] and f"failed: {name}: {errors[name]}" in out


def test_the_summary_says_what_serves(manyhop, tmp_path):
    (folder := tmp_path / "docs").mkdir()
    for path in (folder / "a.md", folder / "b.md", tmp_path / "c.md"):
        path.write_text(f"The note {path.name}.")
    (folder / "link.md").symlink_to(tmp_path / "c.md")
    assert "3 files ready" in manyhop("ingest", folder)[1]
    (folder / "a.md").write_text("")
    (tmp_path / "c.md").unlink()
    code, out, _ = manyhop("ingest", folder, "--prune")
    assert code == 1
    assert "a.md: the file is empty (its earlier version still serves)" in out
    assert "1 file ready" in out and "removed link.md" in out
    assert manyhop("ingest", "--rebuild")[:2] == (0, "The index is rebuilt: 0 embedded\n")
    assert "'typo' has no documents" in manyhop("documents", "list", "--collection", "typo")[2]


def test_the_command_that_a_changed_embedder_advises_works(manyhop, monkeypatch):
    assert manyhop("ingest", "films.jsonl")[0] == 0
    monkeypatch.setenv("MANYHOP_MODELS__EMBEDDER__NAME", "other/model")
    for command in (("search", "film"), ("ingest", "films.jsonl")):
        code, _, error = manyhop(*command)
        assert code == 1 and "manyhop ingest --rebuild" in error
    assert manyhop("ingest", "--rebuild")[:2] == (0, "The index is rebuilt: 8 embedded\n")
    assert manyhop("search", "film")[0] == 0


def test_a_file_that_a_rebuild_lost_fails_the_command_unless_it_is_ingested_again(
    manyhop, tmp_path
):
    def rebuilt_from_damage(path):
        manyhop.json("ingest", "a.md", "--data", "data")
        for file in (tmp_path / "data").rglob("passages.arrow"):
            os.truncate(file, 20)
        return manyhop("ingest", "--rebuild", path, "--data", "data")

    for name in ("a.md", "b.md"):
        (tmp_path / name).write_text(f"The note {name}.")
    assert rebuilt_from_damage("a.md")[0] == 0
    code, out, err = rebuilt_from_damage("b.md")
    assert code == 1 and "1 file ready" in out and "1 file failed: a.md" in err


def test_a_service_sees_at_once_what_another_process_ingests(server, tmp_path):
    def allowance():
        answer = server.http.post("/query", json={"query": "What is the meal allowance?"}).json()
        return [citation["quote"] for citation in answer["citations"]]

    code = (
        "from manyhop.engine.models import loading; from tests.models.fakes import HashEmbedder\n"
    )
    code += "loading.load_embedder = lambda _: HashEmbedder()\n"
    code += "from manyhop.serving.cli import main; main()"
    policy = tmp_path / "meals.md"
    assert allowance() == []
    for text in ("The meal allowance is 60.", "The meal allowance is 75."):
        policy.write_text(text)
        command = [sys.executable, "-c", code, "ingest", policy, "--data", server.settings.data]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
        assert allowance() == [text]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", "Who?"], "holds no index"),
        (["ask", " "], "query: "),
        (["ask", "Who?", "--deadline", "soon"], "--deadline"),
        (["ask", "Who?", "--url", "localhost"], "must look like"),
        (["ask", "Who?", "--config", "typo.toml"], "unknown setting scheduler.sotf"),
        (["ask", "Who?", "--config", "missing.toml"], "cannot read missing.toml"),
        (["ingest", "missing"], "missing"),
        (["ingest"], "give a file"),
        (["ingest", "films.jsonl", "--groups", ""], "--open"),
        (["ingest", "films.jsonl", "--groups", " , "], "names no group"),
        (["ingest", "films.jsonl", "--metadata", "year"], "KEY=VALUE"),
        (["ingest", "films.jsonl", "--data", "films.jsonl"], "films.jsonl"),
        (["keys", "create", "a", "--role", "root"], "--role"),
        (["serve", "--groups", "hr"], "apply to a PATH"),
        (["serch"], "Did you mean"),
    ],
)
def test_a_failure_is_one_line_that_names_its_cause(manyhop, tmp_path, arguments, cause):
    (tmp_path / "typo.toml").write_text("[scheduler]\nsotf = 1")
    code, out, err = manyhop(*arguments)
    assert code != 0
    assert out == ""
    [line] = err.splitlines()
    assert line.startswith("error: ")
    assert cause in line


@pytest.mark.parametrize(
    "command",
    [
        "keys list",
        "keys revoke ada",
        "search kiln",
        "documents list",
        "documents delete a.md",
        "documents compact",
        "ingest --rebuild",
        "prompts show",
        "cases list",
        "train models",
    ],
)
def test_a_mistyped_data_folder_is_named_and_not_created(manyhop, tmp_path, command):
    code, _, err = manyhop(*command.split(), "--data", "dtaa")
    assert code == 1
    assert "dtaa holds no index" in err
    assert not (tmp_path / "dtaa").exists()


def test_a_mistyped_collection_is_not_passed_off_as_not_found(manyhop):
    manyhop.json("ingest", "films.jsonl", "--collection", "films")
    code, _, err = manyhop("ask", QUESTION, "--collection", "flims")
    assert code == 1
    assert "no collection 'flims'; it has films" in err


def test_a_named_folder_goes_before_the_service_in_the_environment(manyhop, films, monkeypatch):
    manyhop.json("ingest", "films.jsonl", "--data", "mine")
    monkeypatch.setenv("MANYHOP_URL", films.url)
    monkeypatch.setenv("MANYHOP_API_KEY", films.keys["admin"])
    manyhop.json("documents", "delete", "Ines Moravec", "--data", "mine")
    assert len(manyhop.json("documents", "list", "--data", "mine")["documents"]) == 7
    assert len(manyhop.json("documents", "list")["documents"]) == 8


@pytest.mark.parametrize("command", ["ask", "search"])
@pytest.mark.parametrize("collection", ["flims", "minutes"])
def test_a_mistyped_collection_of_a_service_is_named_like_a_hidden_one(
    manyhop, films, monkeypatch, command, collection
):
    monkeypatch.setenv("MANYHOP_API_KEY", films.keys["reader"])
    code, _, err = manyhop(command, QUESTION, "--url", films.url, "--collection", collection)
    assert code == 0
    assert f"sees no collection '{collection}'; it sees default\n" in err


def test_serve_ingests_first_and_one_bad_file_does_not_stop_it(manyhop, tmp_path, monkeypatch):
    def serve(settings, host, port, address, progress):
        with served(settings) as without_ray:
            found.extend(without_ray.http.get("/documents").json()["documents"])
        progress(f"Ready at http://{host}:{port}")

    found = []
    monkeypatch.setattr("manyhop.serving.server.serve", serve)
    (tmp_path / "empty.txt").touch()
    assert manyhop("serve", "empty.txt")[0] == 1
    code, out, err = manyhop("serve", tmp_path, "--json")
    assert (code, json.loads(out)) == (0, {"url": "http://127.0.0.1:8000"})
    assert "failed: empty.txt" in err
    assert sum(document["status"] == "ready" for document in found) == 8


def test_a_document_cannot_drive_the_terminal(manyhop, tmp_path):
    (tmp_path / "[bold]a\x1b[2J.txt").write_text("Code [red]one[/blue] :smile: \x1b]0;x\x07\x9b2J.")
    shown = "".join(manyhop("ingest", tmp_path)[1:])
    for arguments in (["search", "code one"], ["ask", "What [/code] one?"], ["documents", "list"]):
        code, out, err = manyhop(*arguments)
        assert code == 0
        shown += out + err
    assert "[red]one[/blue] :smile:" in shown
    assert "[bold]a" in shown
    assert not set(shown) & set("\x1b\x07\x9b")


def test_a_key_is_printed_alone_and_never_listed(manyhop):
    code, out, err = manyhop("keys", "create", "ada", "--groups", "a,b", "--role", "write")
    assert (code, err, len(out.split())) == (0, "", 1)
    assert manyhop("keys", "revoke", "ada")[0] == 0
    [key] = manyhop.json("keys", "list")["keys"]
    assert (key["role"], key["groups"], bool(key["revoked_at"])) == ("write", ["a", "b"], True)
    assert out.strip() not in manyhop("keys", "list")[1]


def test_doctor_names_what_to_fix(manyhop, tmp_path, monkeypatch):
    monkeypatch.setenv("MANYHOP_MODELS__CACHE", str(tmp_path / "no-models"))
    fixes = {check["fix"] for check in manyhop.json("doctor")["checks"]}
    assert {"run `manyhop pull`", "run `manyhop ingest PATH`, or give --data"} <= fixes
    assert not (tmp_path / ".manyhop").exists()

    manyhop.json("ingest", "films.jsonl")
    assert "default: 8 passages" in manyhop("doctor")[1]
    files = (path for path in (tmp_path / ".manyhop" / "index").rglob("*") if path.is_file())
    max(files, key=lambda path: path.stat().st_size).write_bytes(b"damaged")
    code, _, err = manyhop("doctor")
    assert code == 1
    assert "checksum" in err


def test_filters_keep_what_was_typed():
    typed = ["a=1", "a=2.5", "b=true", "c=1.10", "d=007", "e=x=y", "f=-0", "g=1e3"]
    assert parse_filter(typed) == {
        **{"a": [1, 2.5], "b": [True], "c": ["1.10"], "d": ["007"]},
        **{"e": ["x=y"], "f": ["-0"], "g": ["1e3"]},
    }


def test_help_and_completion_import_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:]]
    completing = {"_MANYHOP_COMPLETE": "complete_bash", "COMP_WORDS": "m keys r", "COMP_CWORD": "2"}
    for arguments, variables, expected in ((["--help"], {}, "ingest"), ([], completing, "revoke")):
        done = subprocess.run(
            [*command, *arguments], env=os.environ | variables, capture_output=True, text=True
        )
        assert expected in done.stdout
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert not imported & {"manyhop.engine", "httpx", "numpy", "sqlalchemy", "ray", "torch"}


def test_the_light_install_asks_a_service_and_names_the_extra_for_the_rest(films):
    hidden = ["alembic", "fastapi", "filelock", "numpy", "psutil", "ray", "sqlalchemy", "torch"]
    code = f"import sys; sys.modules.update(dict.fromkeys({hidden}))\n"
    code += "from manyhop.serving.cli import main; main()"

    def run(*arguments):
        variables = os.environ | {"MANYHOP_API_KEY": films.keys["reader"]}
        command = [sys.executable, "-c", code, *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    assert "Answer: Brno" in run("ask", QUESTION, "--url", films.url).stdout
    refused = run("ask", QUESTION)
    assert refused.returncode == 1
    assert "manyhop[cpu]" in refused.stderr


def test_the_plan_is_drawn_live_on_a_terminal(films):
    ours, theirs = pty.openpty()
    variables = {"MANYHOP_URL": films.url, "MANYHOP_API_KEY": films.keys["reader"], "TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "ask", QUESTION, "--json"],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        drawn = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(4096):
                drawn += piece
        assert json.load(process.stdout)["answer"] == "Brno"
    assert "Where was Ines Moravec born?" in drawn.decode()
