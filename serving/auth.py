"""Who is calling. Every path needs a caller unless it is listed as public."""

from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from manyhop.cluster.launcher import is_loopback
from manyhop.engine.access import OPERATOR, Caller
from manyhop.engine.store.keys import KeyStore
from manyhop.serving.errors import Forbidden, Unauthorized

PUBLIC = ("/healthz", "/readyz", "/", "/favicon.ico")
PUBLIC_PREFIX = "/console/"
"""The console's own files hold no data, and a browser cannot send a key when it loads a page."""

_FORWARDED = ("forwarded", "x-forwarded-for", "x-real-ip")


def is_public(path: str) -> bool:
    return path in PUBLIC or path.startswith(PUBLIC_PREFIX)


def identify(request: HTTPConnection, keys: KeyStore) -> Caller:
    """Reads the store each time, so that new and revoked keys count at once on every replica."""
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (caller := keys.caller(key.strip())):
        return caller
    if keys.required():
        if key:
            raise Unauthorized("the key is unknown or was revoked")
        raise Unauthorized("send a key as `Authorization: Bearer KEY`")
    # OpenAI's clients insist on sending some key, so one is ignored while there are none.
    _require_local(request)
    return OPERATOR


def _require_local(request: HTTPConnection) -> None:
    """With no keys, being on this machine is the credential, and a web page must not borrow it."""
    headers = request.headers
    host = headers.get("host", "")
    remedy = "create a key with `manyhop keys create NAME`"
    peer = request.client.host if request.client else None
    if not is_loopback(peer) or any(name in headers for name in _FORWARDED):
        raise Forbidden(f"with no keys, only this machine may call, and not by a proxy; {remedy}")
    # A page whose own name was pointed at 127.0.0.1 is same-origin, but it sends that name.
    if not is_loopback(_hostname(host)):
        raise Forbidden(f"with no keys, call this server as localhost or 127.0.0.1; or {remedy}")
    own_origin = f"{request.scope['scheme']}://{host}"
    site = headers.get("sec-fetch-site", "none")
    if headers.get("origin", own_origin) != own_origin or site not in ("none", "same-origin"):
        raise Forbidden(f"with no keys, pages of other sites may not call this server; {remedy}")


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
