"""What the client raises."""

import httpx
from pydantic import ValidationError

from manyhop.client.types import ErrorBody


class ClientError(Exception):
    """`error_code` is the service's, or UNREACHABLE or BAD_RESPONSE if it gave none.

    `status` is the HTTP status, if there was one; `retry_after_s` is set on a 429 or 503.
    """

    def __init__(
        self,
        error_code: str,
        message: str,
        status: int | None = None,
        retry_after_s: float | None = None,
    ) -> None:
        super().__init__(error_code, message, status, retry_after_s)
        self.error_code = error_code
        self.message = message
        self.status = status
        self.retry_after_s = retry_after_s

    def __str__(self) -> str:
        return f"{self.message} ({self.error_code})"

    @property
    def is_transient(self) -> bool:
        """Whether the same request may work later."""
        return self.error_code == "UNREACHABLE" or self.status in (429, 502, 503, 504)


def unreachable(url: httpx.URL, cause: object) -> ClientError:
    return ClientError("UNREACHABLE", f"no reply from {url.netloc.decode()}: {cause}")


def unexpected(response: httpx.Response) -> ClientError:
    where = response.url.copy_with(userinfo=b"", query=None)
    message = f"{where} answered {response.status_code}, but not as manyhop does"
    return ClientError("BAD_RESPONSE", message, response.status_code)


def refusal(response: httpx.Response) -> ClientError:
    """The error in a response that has been read."""
    try:
        body = ErrorBody.model_validate_json(response.content)
    except ValidationError:
        return unexpected(response)
    wait = response.headers.get("retry-after", "")
    retry_after_s = float(wait) if wait.isdecimal() else None
    return ClientError(body.error_code, body.message, response.status_code, retry_after_s)
