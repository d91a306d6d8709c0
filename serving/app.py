"""The HTTP application, and what every request passes before it reaches a route."""

import asyncio
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from manyhop.client.types import ErrorBody
from manyhop.engine.errors import BadInput, ManyhopError, TooLarge
from manyhop.engine.settings import Settings
from manyhop.serving import console, mcp_server, openai_api
from manyhop.serving.auth import identify, is_public
from manyhop.serving.backend import Backend
from manyhop.serving.errors import error_response
from manyhop.serving.rates import RateLimiter
from manyhop.serving.routes import documents, evaluation, health, jobs, keys, queries

ROUTERS = (
    queries.router,
    jobs.router,
    documents.router,
    keys.router,
    evaluation.router,
    health.router,
    openai_api.router,
    mcp_server.router,
    console.router,
)


def create_app(backend: Backend, settings: Settings) -> FastAPI:
    app = FastAPI(
        title="manyhop",
        version=version("manyhop"),
        responses={status: {"model": ErrorBody} for status in ("4XX", "5XX")},
        # Those pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
    )
    app.state.backend = backend
    for router in ROUTERS:
        app.include_router(router)
    app.add_middleware(_Gate, backend=backend, settings=settings)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _pass_to_gate)
    _declare_keys(app)
    return app


async def _pass_to_gate(_: Request, error: Exception) -> Response:
    raise error


def _declare_keys(app: FastAPI) -> None:
    """FastAPI cannot see what the middleware asks for."""
    build = app.openapi

    def openapi() -> dict[str, Any]:
        spec = build()
        spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in spec["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if is_public(path) else [{"key": []}]
        return spec

    app.openapi = openapi  # type: ignore[method-assign]


class _Gate:
    """Checks the caller, the rate and the size before any body is read, and renders every error."""

    def __init__(self, app: ASGIApp, backend: Backend, settings: Settings) -> None:
        self._app = app
        self._backend = backend
        self._settings = settings.server
        self._rates = RateLimiter(settings.server.requests_per_minute, backend.jobs)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        begun = False

        async def watched(message: Message) -> None:
            nonlocal begun
            begun = True
            await send(message)

        try:
            request = Request(scope)
            await self._admit(request)
            await self._app(scope, self._bounded(request, receive), watched)
        except ClientDisconnect:
            if not begun:
                await Response(status_code=499)(scope, receive, send)
        except Exception as error:
            response, code = error_response(error, self._settings.retry_after_s)
            self._backend.refusals.count(code)
            if begun:
                # Only a broken connection can now tell the client that the reply is incomplete.
                raise ManyhopError("the reply was cut short") from None
            await response(scope, receive, send)

    async def _admit(self, request: Request) -> None:
        if not is_public(request.scope["path"]):
            request.state.caller = await asyncio.to_thread(identify, request, self._backend.keys)
            self._rates.admit(request.state.caller.name)
        if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            raise BadInput("the address holds a NUL character")

    def _bounded(self, request: Request, receive: Receive) -> Receive:
        uploading = (request.method, request.scope["path"]) == ("POST", "/documents")
        setting = "max_upload_bytes" if uploading else "max_body_bytes"
        limit = getattr(self._settings, setting)
        too_large = TooLarge(f"the body is over {limit} bytes (server.{setting})")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:
                raise too_large
            return message

        return counting
