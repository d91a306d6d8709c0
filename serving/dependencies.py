"""What a route may ask for: `backend: Served`, and `caller: Reader`, `Writer` or `Admin`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, get_args

from fastapi import Depends, Query, Request

from manyhop.engine.access import Caller, Role
from manyhop.serving.backend import Backend
from manyhop.serving.errors import Forbidden


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


def _at_least(role: Role) -> Callable[[Request], Awaitable[Caller]]:
    rank = get_args(Role).index

    async def check(request: Request) -> Caller:
        caller: Caller = request.state.caller
        if rank(caller.role) < rank(role):
            raise Forbidden(f"this needs a key with the role {role}; yours has {caller.role}")
        return caller

    return check


Served = Annotated[Backend, Depends(_backend)]
Reader = Annotated[Caller, Depends(_at_least("read"))]
Writer = Annotated[Caller, Depends(_at_least("write"))]
Admin = Annotated[Caller, Depends(_at_least("admin"))]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
