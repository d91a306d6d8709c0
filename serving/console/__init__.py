"""The web console: static files that call the public HTTP API with the user's key."""

from pathlib import Path

from fastapi import APIRouter, Response

from manyhop.engine.errors import NotFound

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}

# Nothing loads from elsewhere, and Trusted Types makes the browser refuse any string as HTML.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.get("/console/{name}")
def asset(name: str) -> Response:
    path = _FILES.get(name)
    if path is None or path.suffix not in _MEDIA_TYPES:
        raise NotFound("the console has no such file")
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix], headers=_HEADERS)


@router.get("/")
def page() -> Response:
    return asset("index.html")
