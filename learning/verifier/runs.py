"""The steps of `manyhop train verifier`, `thresholds` and `reader` that need the engine."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from manyhop.engine.errors import BadInput
from manyhop.engine.local import Engine
from manyhop.engine.progress import Progress
from manyhop.learning.verifier.collect import LabelledJob, label_job
from manyhop.learning.verifier.gold import LabelledSet, labelled_set

FOLDS = 4


async def ingested(
    folders: Sequence[Path], engine: Engine, progress: Progress
) -> list[LabelledSet]:
    """Each set's documents go into a collection named after it."""
    sets = [labelled_set(folder) for folder in folders]
    if len({labelled.collection for labelled in sets}) < len(sets):
        raise BadInput("two of the sets have the same name")
    for labelled in sets:
        source = _on_disk(labelled, engine.services.settings.data / "sets")
        report = await engine.library.ingest([source], labelled.collection, progress=progress)
        if report.failed:
            raise BadInput(f"{report.failed[0].id}: {report.failed[0].error}")
    return sets


def _on_disk(labelled: LabelledSet, root: Path) -> Path:
    if isinstance(labelled.documents, Path):
        return labelled.documents
    folder = root / labelled.collection
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in labelled.documents.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


async def collect(
    sets: Sequence[LabelledSet], engine: Engine, log: Path, progress: Progress
) -> list[LabelledJob]:
    """Labels every question that `log` does not hold yet, so an interrupted run resumes."""
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch()
    *lines, torn = log.read_bytes().split(b"\n")
    done = {(job.collection, job.id): job for job in map(LabelledJob.model_validate_json, lines)}
    wanted = [(labelled.collection, gold) for labelled in sets for gold in labelled.questions]
    with log.open("ab") as file:
        file.truncate(file.tell() - len(torn))
        for number, (collection, gold) in enumerate(wanted, 1):
            if (collection, gold.id) not in done:
                job = await label_job(gold, collection, engine.coordinator, engine.services)
                done[collection, gold.id] = job
                file.write(job.model_dump_json().encode() + b"\n")
                file.flush()
            progress("Labelling steps", number, len(wanted))
    return [done[collection, gold.id] for collection, gold in wanted]


def split(
    jobs: Sequence[LabelledJob], fold: int = 0
) -> tuple[list[LabelledJob], list[LabelledJob]]:
    """Those to fit on, and one of four fixed quarters held out."""
    parts: tuple[list[LabelledJob], list[LabelledJob]] = ([], [])
    for job in jobs:
        parts[zlib.crc32(f"{job.collection}/{job.id}".encode()) % FOLDS == fold].append(job)
    return parts
