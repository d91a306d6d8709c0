"""Evaluation and review, for admins."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Form, Query, Response, UploadFile
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from manyhop.client.evaluation import (
    Acceptance,
    Approval,
    CandidateCase,
    Comparison,
    JobCredit,
    LivePrompts,
    RegressionBody,
    Release,
    Result,
    Retry,
    Rewrite,
    RewriteRequest,
    RunRequest,
    RunStatus,
    RunSummary,
)
from manyhop.client.types import CollectionName
from manyhop.engine.errors import BadInput
from manyhop.learning.evaluation.questions import read_upload
from manyhop.learning.evaluation.report import render
from manyhop.learning.evaluation.suites import suite_of
from manyhop.learning.evaluation.summary import compare
from manyhop.learning.review.gate import RegressionDetected
from manyhop.learning.service import Learning
from manyhop.serving.dependencies import Admin, Offset, Served


@asynccontextmanager
async def _upkeep(app: FastAPI) -> AsyncIterator[None]:
    async with app.state.backend.learning.upkeep():
        yield


async def _learning(backend: Served, _: Admin) -> Learning:
    return backend.learning


Learns = Annotated[Learning, Depends(_learning)]
Limit = Annotated[int, Query(ge=1, le=1000)]

router = APIRouter(prefix="/eval", tags=["Evaluation"], lifespan=_upkeep)


@router.post("/run", status_code=202, responses={200: {"model": RunStatus}})
async def start_run(
    learning: Learns, caller: Admin, response: Response, wanted: RunRequest | None = None
) -> RunStatus:
    """Evaluate in the background, with the caller's groups. With `wait`, reply 200 at its end."""
    wanted = wanted or RunRequest()
    if wanted.questions and wanted.suite:
        raise BadInput("give `questions` or `suite`, not both")
    stored = wanted.suite or "builtin"
    cases = wanted.questions or []
    name = "questions" if cases else stored
    cases = cases or await asyncio.to_thread(learning.cases_of, stored)
    suite = suite_of(name, cases[: wanted.limit], wanted.collection, caller.groups)
    run = await learning.runs.start(suite, await learning.runs.live(), "request")
    if wanted.wait:
        await learning.runs.finished(run)
        response.status_code = 200
    return await asyncio.to_thread(learning.runs.store.run, run.run_id)


class QuestionFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    file: UploadFile
    collection: CollectionName = "default"
    limit: int | None = Field(None, ge=1)
    wait: bool = False


@router.post("/run/file", status_code=202, responses={200: {"model": RunStatus}})
async def start_run_of_file(
    learning: Learns,
    caller: Admin,
    response: Response,
    form: Annotated[QuestionFile, Form(media_type="multipart/form-data")],
) -> RunStatus:
    """The same, for a JSONL or CSV file of questions."""
    cases = await asyncio.to_thread(read_upload, form.file.filename or "", await form.file.read())
    wanted = RunRequest.model_construct(questions=cases, **form.model_dump(exclude={"file"}))
    return await start_run(learning, caller, response, wanted)


@router.get("/runs")
def list_runs(
    learning: Learns, limit: Limit = 50, offset: Offset = 0
) -> dict[str, list[RunStatus]]:
    """Newest first."""
    return {"runs": [*learning.runs.store.runs(limit, offset)]}


@router.get("/runs/{run_id}")
def read_run(run_id: str, learning: Learns) -> RunStatus:
    return learning.runs.store.run(run_id)


@router.delete("/runs/{run_id}")
def cancel_run(run_id: str, learning: Learns) -> RunStatus:
    learning.runs.store.end(run_id, "cancelled")
    return learning.runs.store.run(run_id)


@router.get("/runs/{run_id}/results")
def read_results(
    run_id: str, learning: Learns, limit: Limit = 100, offset: Offset = 0
) -> dict[str, list[Result]]:
    """In the order in which they came."""
    store = learning.runs.store
    return {"results": store.results(store.run(run_id).run_id, offset, limit)}


@router.get("/runs/{run_id}/report", response_class=HTMLResponse)
def read_report(run_id: str, learning: Learns) -> str:
    runs = learning.runs
    return render(runs.summary(runs.store.run(run_id)), runs.store.results(run_id))


@router.get("/summary")
def read_summary(learning: Learns, run_id: str | None = None) -> RunSummary:
    """Of that run, or the latest complete one."""
    return learning.runs.summary(learning.runs.chosen(run_id))


@router.get("/compare")
def compare_runs(baseline: str, candidate: str, learning: Learns) -> Comparison:
    store = learning.runs.store
    return compare(*(store.results(store.run(id).run_id) for id in (baseline, candidate)))


@router.get("/credit/{job_id}")
def read_credit(job_id: str, learning: Learns) -> JobCredit:
    return learning.credits.credit(job_id)


@router.get("/prompts")
def read_prompts(learning: Learns) -> LivePrompts:
    return learning.review.live_prompts()


@router.post("/prompts/rollback")
async def roll_back(learning: Learns, caller: Admin, version: int | None = None) -> Release:
    """To that release, or the one before the live one."""
    return await learning.review.roll_back(version, caller.name)


@router.get("/prompt-rewrite")
def list_rewrites(
    learning: Learns, status: Literal["pending", "approved", "rejected"] | None = None
) -> dict[str, list[Rewrite]]:
    """Newest first, the policy search's candidates among them."""
    return {"rewrites": learning.review.store.rewrites(status)}


@router.post("/prompt-rewrite", status_code=201)
async def add_rewrite(
    learning: Learns, caller: Admin, wanted: RewriteRequest | None = None
) -> Rewrite:
    """Submit a prompt's new text; with no body, the proposer writes one."""
    return await learning.review.add(wanted or RewriteRequest(), caller.name)


@router.post(
    "/prompt-rewrite/{rewrite_id}/approve",
    response_model=Rewrite,
    responses={409: {"model": RegressionBody}},
)
async def approve_rewrite(
    rewrite_id: str, learning: Learns, caller: Admin, approval: Approval | None = None
) -> Any:
    """Evaluates first, which can take minutes. After a lost connection, call it again."""
    try:
        return await learning.review.approve(
            rewrite_id, caller.name, bool(approval and approval.force)
        )
    except RegressionDetected as error:
        body = RegressionBody(
            error_code=error.code, message=str(error), regressions=error.regressions
        )
        return JSONResponse(body.model_dump(), error.status)


@router.post("/prompt-rewrite/{rewrite_id}/reject")
async def reject_rewrite(rewrite_id: str, learning: Learns, caller: Admin) -> Rewrite:
    return await learning.review.reject(rewrite_id, caller.name)


@router.post("/retry-failed")
async def retry_failed(learning: Learns, rewrite_id: str | None = None) -> Retry:
    """Ask only the failed cases again, with the rewrite, and keep each one's change with it."""
    return await learning.review.retry_failed(rewrite_id)


@router.get("/cases")
def list_cases(
    learning: Learns, status: Literal["pending", "accepted", "rejected"] | None = None
) -> dict[str, list[CandidateCase]]:
    return {"cases": learning.credits.cases(status)}


@router.post("/cases/{job_id}/accept")
def accept_case(
    job_id: str, acceptance: Acceptance, learning: Learns, caller: Admin
) -> CandidateCase:
    """It joins the suite `accepted`."""
    return learning.decide_case(job_id, acceptance, caller.name)


@router.post("/cases/{job_id}/reject")
def reject_case(job_id: str, learning: Learns, caller: Admin) -> CandidateCase:
    return learning.decide_case(job_id, None, caller.name)
