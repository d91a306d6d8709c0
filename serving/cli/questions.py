"""`manyhop ask` and `manyhop search`, in this process or through a running service."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from manyhop.serving.cli.common import Run, command
from manyhop.serving.cli.options import Collection, Filters, Url, parse_filter

if TYPE_CHECKING:
    from manyhop.client import Client
    from manyhop.client.types import Answer, Event, Query, SearchRequest, SearchResponse
    from manyhop.engine.local import Engine

app = typer.Typer()


@contextlib.contextmanager
def _watching(run: Run) -> Iterator[Callable[["Event"], None]]:
    """Draws the plan while it runs, and erases it afterwards. Off a terminal it draws nothing."""
    from rich.live import Live

    from manyhop.serving.cli.rendering import LivePlan

    plan = LivePlan()
    live = Live(plan, console=run.err, transient=True, refresh_per_second=15)
    with live if run.err.is_terminal else contextlib.nullcontext():
        yield plan.apply


def ask_service(run: Run, client: "Client", query: "Query") -> "Answer":
    from manyhop.client import answer_of

    options = query.model_dump(exclude={"query"}, exclude_defaults=True)
    with (
        _watching(run) as show,
        contextlib.closing(client.stream(query.query, **options)) as events,
    ):
        for event in events:
            show(event)
    return answer_of(event)


def _warn_if_empty(run: Run, client: "Client", collection: str) -> None:
    """A service answers from a mistyped collection as from one that is hidden from the key."""
    if collection not in (known := client.collections()):
        others = f"it sees {', '.join(known)}" if known else "it sees none"
        run.note(f"warning: this caller sees no collection {collection!r}; {others}")


@contextlib.asynccontextmanager
async def _local(run: Run, collection: str) -> AsyncIterator["Engine"]:
    from manyhop.engine.access import OPERATOR
    from manyhop.engine.errors import NotFound
    from manyhop.engine.local import open_engine

    # A mistyped folder or collection would otherwise pass for an honest "not found".
    run.require_store()
    async with open_engine(run.settings) as engine:
        if collection not in (known := await engine.library.collections(OPERATOR)):
            others = f"it has {', '.join(known)}" if known else "run `manyhop ingest PATH`"
            raise NotFound(f"{run.settings.data} has no collection {collection!r}; {others}")
        yield engine


async def _ask_here(run: Run, query: "Query") -> "Answer":
    from manyhop.client import answer_of
    from manyhop.engine.access import OPERATOR

    async with _local(run, query.collection) as engine:
        with run.waiting("Loading the models"):
            await engine.warm()
        with _watching(run) as show:
            async with contextlib.aclosing(engine.coordinator.stream(query, OPERATOR)) as batches:
                async for batch in batches:
                    for event in batch:
                        show(event)
    return answer_of(event)


async def _search_here(run: Run, request: "SearchRequest") -> "SearchResponse":
    from manyhop.engine.access import OPERATOR

    async with _local(run, request.collection) as engine:
        return await engine.coordinator.search(request, OPERATOR)


@command(app)
def ask(
    run: Run,
    question: Annotated[list[str], typer.Argument(metavar="QUESTION")],
    collection: Collection = "default",
    filters: Filters = None,
    deadline: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Then give the best partial answer.")
    ] = None,
    max_steps: Annotated[int | None, typer.Option(metavar="N", help="Run no more steps.")] = None,
    context_budget: Annotated[
        int | None, typer.Option(metavar="TOKENS", help="The most for the generator.")
    ] = None,
    cache: Annotated[bool, typer.Option(help="Reuse earlier searches and steps.")] = True,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Try several plans and keep the best; slower.")
    ] = False,
    url: Url = None,
) -> None:
    """Answer a question, with its plan and citations."""
    from manyhop.client.types import Query
    from manyhop.serving.cli.rendering import result

    query = Query(
        query=" ".join(question),
        collection=collection,
        filter=parse_filter(filters),
        deadline_s=deadline,
        max_steps=max_steps,
        context_budget=context_budget,
        cache=cache,
        thorough=thorough,
    )
    if url:
        from manyhop.client import Client

        with Client(url, reconnects=5) as client:
            answer = ask_service(run, client, query)
            if answer.status == "not_found":
                _warn_if_empty(run, client, collection)
    else:
        answer = asyncio.run(_ask_here(run, query))
    run.emit(answer, result(answer))


@command(app)
def search(
    run: Run,
    query: Annotated[list[str], typer.Argument(metavar="QUERY")],
    k: Annotated[int, typer.Option("-k", "--k", metavar="N", help="How many passages.")] = 5,
    collection: Collection = "default",
    filters: Filters = None,
    url: Url = None,
) -> None:
    """Show the passages that best match a query."""
    from manyhop.client.types import SearchRequest
    from manyhop.serving.cli.rendering import passages

    wanted = parse_filter(filters)
    request = SearchRequest(query=" ".join(query), k=k, collection=collection, filter=wanted)
    if url:
        from manyhop.client import Client

        with Client(url) as client:
            found = client.search(request.query, k=k, collection=collection, filter=wanted)
            if not found.hits:
                _warn_if_empty(run, client, collection)
    else:
        found = asyncio.run(_search_here(run, request))
    for warning in found.warnings:
        run.note(warning)
    run.emit(found, passages(found.hits))
