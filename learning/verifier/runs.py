"""The steps of `manyhop train verifier`, `thresholds` and `reader` that need the engine."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from manyhop.engine.coordination.stages import versions
from manyhop.engine.errors import BadInput
from manyhop.engine.hashing import digest
from manyhop.engine.local import Engine
from manyhop.engine.progress import Progress
from manyhop.learning.folders import append_row, held, json_line, replace_text, whole_lines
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
    """Labels every question that `log` does not hold yet, so an interrupted run resumes.

    A job that ran on other models, documents or labels is run again: weights fitted to it would
    suit another system.
    """
    # Not the settings, which hold the very thresholds and weights that these labels are to fit.
    models = versions(engine.settings) | {"settings": ""}
    jobs: list[LabelledJob] = []
    with held(log.parent, "fit"):
        logged = list(
            map(LabelledJob.model_validate_json, whole_lines(log) if log.exists() else ())
        )
        replace_text(log, "".join(map(json_line, logged)))
        done = {job.version: job for job in logged}
        for labelled in sets:
            system = digest((models, labelled.collection, _contents(labelled)))
            for gold in labelled.questions:
                if (job := done.get(version := digest((system, gold)))) is None:
                    job = await label_job(
                        gold, labelled.collection, engine.coordinator, engine.services
                    )
                    append_row(log, job := job.model_copy(update={"version": version}))
                jobs.append(job)
                progress("Labelling steps", len(jobs), sum(len(each.questions) for each in sets))
    return jobs


def _contents(labelled: LabelledSet) -> object:
    if not isinstance(root := labelled.documents, Path):
        return root
    files = (file for file in (root, *sorted(root.rglob("*"))) if file.is_file())
    return [(file.name, xxh3_64_hexdigest(file.read_bytes())) for file in files]


def split(
    jobs: Sequence[LabelledJob], fold: int = 0
) -> tuple[list[LabelledJob], list[LabelledJob]]:
    """Those to fit on, and one of four fixed quarters held out."""
    parts: tuple[list[LabelledJob], list[LabelledJob]] = ([], [])
    for job in jobs:
        parts[zlib.crc32(f"{job.collection}/{job.id}".encode()) % FOLDS == fold].append(job)
    return parts
