"""Ingest, until the passages have vectors. Each run gets new text, so no vector is reused."""

import itertools
from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.timings import inputs
from benchmarks.timings.measuring import FLOOR, Case, Row, in_turns
from benchmarks.timings.rig import MANYHOP, SIZES, Rig, run
from manyhop.engine.documents.reading import read_file
from manyhop.engine.models.loading import load_embedder

_RECORDS = 8
_seeds = itertools.count(1)


async def _cases(rig: Rig) -> dict[str, Case]:
    """Each takes the files, their passages' texts, and the name of a new collection."""
    engine, client, page = await rig.engine(), await rig.client(), await rig.console()
    embedder, address = load_embedder(engine.settings), await rig.ray_address()

    async def bare(files: list[Path], texts: list[str], _: str) -> None:
        for file in files:
            inputs.FORMATS[file.suffix[1:]].read(file)
        await embedder.embed(texts, "passage")

    async def in_console(files: list[Path], _: list[str], name: str) -> None:
        await page.evaluate("document.querySelector('form.card').requestSubmit()")
        await rig.shown(".notice.good")

    return {
        FLOOR: bare,
        "engine": lambda files, _, name: engine.library.ingest(files, name),
        "HTTP": lambda files, _, name: client.upload(*files, collection=name),
        "console": in_console,
        "command": lambda files, _, name: run(*MANYHOP, "ingest", *files, "--collection", name),
        "batch": lambda files, _, name: run(
            *MANYHOP, "ingest", *files, "--collection", name, "--address", address
        ),
    }


async def _new_files(
    rig: Rig, suffixes: Sequence[str], records: int, interface: str
) -> tuple[list[Path], list[str], str]:
    files = [rig.folder / f"{next(_seeds)}.{suffix}" for suffix in suffixes]
    for file, suffix in zip(files, suffixes, strict=True):
        inputs.FORMATS[suffix].write(file, inputs.projects(records, int(file.stem)))
    name, texts = f"ingested-{files[0].stem}", []
    if interface == FLOOR:
        settings = (await rig.engine()).settings
        documents = [d for file in files for d in read_file(file, file.name, settings)]
        texts = [passage.in_context for document in documents for passage in document.passages]
    elif interface == "console":
        await rig.shown("input.drop", "#/documents")
        page = await rig.console()
        await page.set_input_files("input.drop", files)
        await page.fill("input[name=collection]", name)
    return files, texts, name


async def ingest(rig: Rig) -> AsyncIterator[Row]:
    cases = await _cases(rig)
    quick = {name: cases[name] for name in (FLOOR, "engine", "HTTP")}
    for suffix, (size, times) in itertools.product(inputs.FORMATS, SIZES.items()):
        ready = partial(_new_files, rig, [suffix], _RECORDS * times)
        yield Row(f"ingest {suffix}", size, await in_turns(quick, 3 if times == 1 else 2, ready))
    for size, times in SIZES.items():
        ready = partial(_new_files, rig, list(inputs.FORMATS), _RECORDS * times)
        yield Row("ingest all formats", size, await in_turns(cases, 1, ready))
