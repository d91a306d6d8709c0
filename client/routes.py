"""Each route as a function from its arguments to a `Call`. Both clients make methods of these."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter

from manyhop.client.documents import DocumentInfo, PassageText, Uploaded
from manyhop.client.errors import refusal, unexpected
from manyhop.client.resources import (
    Feedback,
    Identity,
    JobHandle,
    JobSummary,
    KeyInfo,
    KeyRequest,
    LogPage,
    Trace,
)
from manyhop.client.types import Answer, Filter, Query, Scalar, SearchRequest, SearchResponse, Turn

T = TypeVar("T")

_adapter = cache(TypeAdapter)


@dataclass(frozen=True)
class Call(Generic[T]):
    """A request, and how to read its reply: as `shape`, from the field `key` if there is one."""

    method: str
    path: str
    shape: Any = None
    key: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    body: Mapping[str, Any] = field(default_factory=dict)
    """Arguments of httpx: `json`, or `data` and `files`."""
    is_slow: bool = False
    """It lasts as long as an evaluation does, so the client's time-out does not apply."""

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        params = {name: value for name, value in self.params.items() if value is not None}
        timeout = (
            httpx.Timeout(None, connect=http.timeout.connect) if self.is_slow else http.timeout
        )
        return http.build_request(
            self.method, self.path, params=params, timeout=timeout, **self.body
        )

    def result(self, response: httpx.Response) -> T:
        if not response.is_success:
            raise refusal(response)
        value: Any = None
        try:
            if self.shape is str and self.key is None:
                value = response.text
            elif self.shape is not None:
                reply = response.json()
                value = _adapter(self.shape).validate_python(reply[self.key] if self.key else reply)
        except (ValueError, LookupError, TypeError) as error:
            raise unexpected(response) from error
        return value  # type: ignore[no-any-return]


def segment(name: str) -> str:
    """A name as one piece of a path. Dots are escaped too, or ".." would leave the route."""
    return quote(name, safe="").replace(".", "%2E")


def as_json(request: BaseModel) -> dict[str, Any]:
    return {"json": request.model_dump(mode="json", exclude_defaults=True)}


def _names(groups: Iterable[str]) -> list[str]:
    """One text is one group, not a group for each letter."""
    names = [groups] if isinstance(groups, str) else list(groups)
    if not all(name.strip(", ") for name in names):
        raise ValueError("a group's name is empty")
    if any("," in name for name in names):  # An upload would open the document to each part.
        raise ValueError("a group's name cannot hold a comma; list each group apart")
    return names


class QueryOptions(TypedDict, total=False):
    collection: str
    filter: Filter | None
    history: Sequence[Turn | Mapping[str, str]]
    context_budget: int | None
    deadline_s: float | None
    max_steps: int | None
    cache: bool
    thorough: bool


def _query(question: str, options: QueryOptions) -> dict[str, Any]:
    return as_json(Query.model_validate({"query": question, **options}))


def ask(question: str, **options: Unpack[QueryOptions]) -> Call[Answer]:
    """Answer a question. Losing the connection cancels the job; `stream` survives that."""
    return Call("POST", "query", Answer, body=_query(question, options))


def search(
    query: str,
    k: int = 5,
    collection: str = "default",
    filter: Filter | None = None,
    cache: bool = True,
) -> Call[SearchResponse]:
    """The best passages for a query."""
    request = SearchRequest(query=query, k=k, collection=collection, filter=filter, cache=cache)
    return Call("POST", "search", SearchResponse, body=as_json(request))


def submit(question: str, **options: Unpack[QueryOptions]) -> Call[JobHandle]:
    """Start a job that outlives this client. Read it with `job` or `events`."""
    return Call("POST", "jobs", JobHandle, body=_query(question, options))


def job(job_id: str) -> Call[Answer | JobHandle]:
    """The Answer, or a JobHandle while the job runs. A failed job raises its error."""
    return Call("GET", f"jobs/{segment(job_id)}", Answer | JobHandle)


def jobs(limit: int = 50, offset: int = 0) -> Call[list[JobSummary]]:
    """This key's jobs, or everyone's for an admin, newest first."""
    return Call("GET", "jobs", list[JobSummary], "jobs", {"limit": limit, "offset": offset})


def cancel(job_id: str) -> Call[None]:
    """Ask a job to stop. One that has ended stays as it is."""
    return Call("DELETE", f"jobs/{segment(job_id)}")


def feedback(job_id: str, rating: Literal["up", "down"], answer: str | None = None) -> Call[None]:
    """Rate an answer, and optionally give the right one."""
    body = as_json(Feedback(rating=rating, answer=answer))
    return Call("POST", f"jobs/{segment(job_id)}/feedback", body=body)


def trace(job_id: str) -> Call[Trace]:
    """Every event of a job so far."""
    return Call("GET", f"trace/{segment(job_id)}", Trace)


class LogFilters(TypedDict, total=False):
    job_id: str
    agent_id: str
    event_type: str
    violations_only: bool
    since: datetime
    until: datetime


def logs(limit: int = 100, offset: int = 0, **filters: Unpack[LogFilters]) -> Call[LogPage]:
    """A page of log rows, oldest first. A time with no zone is local, as in Python."""
    if unknown := filters.keys() - LogFilters.__annotations__.keys():
        raise TypeError(f"logs() has no filter {', '.join(sorted(unknown))}")
    params = {
        name: value.astimezone().isoformat() if isinstance(value, datetime) else value
        for name, value in filters.items()
    }
    return Call("GET", "logs", LogPage, params={**params, "limit": limit, "offset": offset})


def upload(
    *files: str | os.PathLike[str] | tuple[str, bytes],
    collection: str = "default",
    groups: Iterable[str] = (),
    metadata: Mapping[str, Scalar] | None = None,
    wait: bool = True,
) -> Call[Uploaded]:
    """Add or replace documents, each a path or a (name, contents) pair. A path's name is its last
    part. Each file fails alone, in the result; if all do, this raises.

    With no `groups`, a new document is open to every key and a replaced one keeps its own.
    """
    named = [f if isinstance(f, tuple) else (Path(f).name, Path(f).read_bytes()) for f in files]
    form: dict[str, Any] = {"collection": collection, "groups": _names(groups), "wait": wait}
    if metadata is not None:
        form["metadata"] = json.dumps(dict(metadata))
    body = {"data": form, "files": [("file", file) for file in named]}
    return Call("POST", "documents", Uploaded, body=body)


def documents(
    collection: str = "default", limit: int = 1000, offset: int = 0
) -> Call[list[DocumentInfo]]:
    """A page of the documents that this key can see, by name."""
    params = {"collection": collection, "limit": limit, "offset": offset}
    return Call("GET", "documents", list[DocumentInfo], "documents", params)


def delete_document(id: str, collection: str = "default") -> Call[list[str]]:
    """Delete a document, or a file with all of its documents, and return their ids."""
    params = {"collection": collection}
    return Call("DELETE", f"documents/{segment(id)}", list[str], "deleted", params)


def passage(passage_id: str, collection: str = "default") -> Call[PassageText]:
    """The passage that a citation or a hit names."""
    params = {"collection": collection}
    return Call("GET", f"passages/{segment(passage_id)}", PassageText, params=params)


def collections() -> Call[list[str]]:
    """The collections in which this key can see something."""
    return Call("GET", "collections", list[str], "collections")


def me() -> Call[Identity]:
    """This key's name, role and groups."""
    return Call("GET", "me", Identity)


def keys() -> Call[list[KeyInfo]]:
    """Every key's name, role and groups. For admins."""
    return Call("GET", "keys", list[KeyInfo], "keys")


def create_key(
    name: str, role: Literal["read", "write", "admin"] = "read", groups: Iterable[str] = ()
) -> Call[str]:
    """A new key, which cannot be shown again. For admins."""
    request = KeyRequest(name=name, role=role, groups=_names(groups))
    return Call("POST", "keys", str, "key", body=as_json(request))


def revoke_key(name: str) -> Call[None]:
    """Refuse a key from its next request on. For admins."""
    return Call("DELETE", f"keys/{segment(name)}")


def health() -> Call[None]:
    """Raises unless the service is alive."""
    return Call("GET", "healthz")


def ready() -> Call[None]:
    """Raises, with the reason, unless the service can answer."""
    return Call("GET", "readyz")


def metrics() -> Call[str]:
    """The metrics, in Prometheus's text format."""
    return Call("GET", "metrics", str)
