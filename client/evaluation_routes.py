"""The routes of evaluation and review, as `routes` has the others. All are for admins."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from manyhop.client.evaluation import (
    Acceptance,
    Approval,
    CandidateCase,
    Case,
    Comparison,
    Release,
    Result,
    Retry,
    Rewrite,
    RewriteRequest,
    RunRequest,
    RunStatus,
    RunSummary,
)
from manyhop.client.routes import Call, as_json, segment
from manyhop.client.types import Status


def evaluate(
    questions: Sequence[Case | Mapping[str, Any]] | None = None,
    suite: Literal["builtin", "accepted"] | None = None,
    collection: str = "default",
    limit: int | None = None,
    wait: bool = False,
) -> Call[RunStatus]:
    """Start a run. With neither questions nor a suite, it is of the built-in suite."""
    wanted = {"questions": questions, "suite": suite, "collection": collection, "limit": limit}
    request = RunRequest.model_validate(wanted | {"wait": wait})
    return Call("POST", "eval/run", RunStatus, body=as_json(request), is_slow=wait)


def runs(limit: int = 50, offset: int = 0) -> Call[list[RunStatus]]:
    """A page of the runs, newest first."""
    return Call("GET", "eval/runs", list[RunStatus], "runs", {"limit": limit, "offset": offset})


def run(run_id: str) -> Call[RunStatus]:
    """How far a run is."""
    return Call("GET", f"eval/runs/{segment(run_id)}", RunStatus)


def cancel_run(run_id: str) -> Call[RunStatus]:
    """Stop a run. Its results so far are kept."""
    return Call("DELETE", f"eval/runs/{segment(run_id)}", RunStatus)


def results(run_id: str, limit: int = 100, offset: int = 0) -> Call[list[Result]]:
    """A page of a run's results, in the order in which they came."""
    params = {"limit": limit, "offset": offset}
    return Call("GET", f"eval/runs/{segment(run_id)}/results", list[Result], "results", params)


def report(run_id: str) -> Call[str]:
    """A run as one HTML page."""
    return Call("GET", f"eval/runs/{segment(run_id)}/report", str)


def summary(run_id: str | None = None) -> Call[RunSummary]:
    """Of that run, or the latest complete one."""
    return Call("GET", "eval/summary", RunSummary, params={"run_id": run_id})


def compare(baseline: str, candidate: str) -> Call[Comparison]:
    """Two runs, on the questions that they share."""
    params = {"baseline": baseline, "candidate": candidate}
    return Call("GET", "eval/compare", Comparison, params=params)


def retry_failed(rewrite_id: str | None = None) -> Call[Retry]:
    """Ask the failed cases again, with that rewrite or with what is live."""
    return Call("POST", "eval/retry-failed", Retry, params={"rewrite_id": rewrite_id}, is_slow=True)


def rewrites(
    status: Literal["pending", "approved", "rejected"] | None = None,
) -> Call[list[Rewrite]]:
    """The candidate changes, newest first."""
    return Call("GET", "eval/prompt-rewrite", list[Rewrite], "rewrites", {"status": status})


def propose(prompt: str | None = None, text: str | None = None, reason: str = "") -> Call[Rewrite]:
    """Put forward a prompt's new text. With neither, the proposer writes one."""
    body = as_json(RewriteRequest(prompt=prompt, text=text, reason=reason))
    return Call("POST", "eval/prompt-rewrite", Rewrite, body=body, is_slow=True)


def approve(rewrite_id: str, force: bool = False) -> Call[Rewrite]:
    """Evaluate a rewrite and release it. Raises REGRESSION_DETECTED unless it is forced."""
    path = f"eval/prompt-rewrite/{segment(rewrite_id)}/approve"
    return Call("POST", path, Rewrite, body=as_json(Approval(force=force)), is_slow=True)


def reject(rewrite_id: str) -> Call[Rewrite]:
    """Turn a rewrite down."""
    return Call("POST", f"eval/prompt-rewrite/{segment(rewrite_id)}/reject", Rewrite)


def prompts() -> Call[dict[str, str]]:
    """The live texts, by name."""
    return Call("GET", "eval/prompts", dict[str, str], "prompts")


def releases() -> Call[list[Release]]:
    """Every release, the live one first."""
    return Call("GET", "eval/prompts", list[Release], "releases")


def rollback(version: int | None = None) -> Call[Release]:
    """Make that release live again, or the one before the live one."""
    return Call("POST", "eval/prompts/rollback", Release, params={"version": version})


def cases(
    status: Literal["pending", "accepted", "rejected"] | None = None,
) -> Call[list[CandidateCase]]:
    """The test cases that users' jobs have suggested."""
    return Call("GET", "eval/cases", list[CandidateCase], "cases", {"status": status})


def accept_case(
    job_id: str, answers: Sequence[str], status: Status | None = None
) -> Call[CandidateCase]:
    """Add a case to the suite `accepted`. No answers means that the documents lack it."""
    right = [answers] if isinstance(answers, str) else list(answers)
    body = as_json(Acceptance(answers=right, status=status))
    return Call("POST", f"eval/cases/{segment(job_id)}/accept", CandidateCase, body=body)


def reject_case(job_id: str) -> Call[CandidateCase]:
    """Turn a case down."""
    return Call("POST", f"eval/cases/{segment(job_id)}/reject", CandidateCase)
