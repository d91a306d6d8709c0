"""Every failure leaves as `{"error_code", "message"}`, and only our own messages are shown."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from manyhop.client.types import ErrorBody
from manyhop.engine.errors import BadInput, ManyhopError, Overloaded
from manyhop.engine.faults import presentable


class Unauthorized(ManyhopError):
    code = "UNAUTHORIZED"
    status = 401


class Forbidden(ManyhopError):
    code = "FORBIDDEN"
    status = 403


class RateLimited(Overloaded):
    code = "RATE_LIMITED"


def error_response(error: Exception, retry_after_s: int) -> tuple[JSONResponse, str]:
    """The reply, and its error code."""
    if isinstance(error, HTTPException):
        # FastAPI turns whatever is raised while it reads a body into a 400.
        if isinstance(error.__cause__, ManyhopError):
            return error_response(error.__cause__, retry_after_s)
        name = HTTPStatus(error.status_code).name
        return _response(error.status_code, name, error.detail, error.headers)
    ours = _bad_request(error) if isinstance(error, RequestValidationError) else presentable(error)
    headers = {}
    if ours.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif ours.status in (429, 503):
        headers["Retry-After"] = str(retry_after_s)
    return _response(ours.status, ours.code, str(ours), headers)


def _response(
    status: int, code: str, message: str, headers: Mapping[str, str] | None
) -> tuple[JSONResponse, str]:
    # A message may name a field of the request, and JSON lets that hold half a surrogate pair.
    body = ErrorBody(error_code=code, message=message.encode(errors="replace").decode())
    return JSONResponse(body.model_dump(), status, headers), code


def _bad_request(error: RequestValidationError) -> BadInput:
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return BadInput(f"the body is not valid JSON: {problem['ctx']['error']}")
    if isinstance(problem.get("input"), bytes):
        return BadInput("send the body as JSON, with the header Content-Type: application/json")
    field = ".".join(map(str, problem["loc"][1:] or problem["loc"]))
    return BadInput(f"{field[:200]}: {problem['msg']}")
