"""The public types and the HTTP client. Nothing here needs Ray or torch."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from manyhop.client.clients import AsyncClient, Client
    from manyhop.client.errors import ClientError
    from manyhop.client.following import answer_of
    from manyhop.client.types import Answer, Event, Turn

__all__ = ["Answer", "AsyncClient", "Client", "ClientError", "Event", "Turn", "answer_of"]

_HOMES = {
    "AsyncClient": "clients",
    "Client": "clients",
    "ClientError": "errors",
    "answer_of": "following",
}

if not TYPE_CHECKING:
    # Every process of the service imports `client.types`, and should not pay for httpx.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'types')}"), name)
