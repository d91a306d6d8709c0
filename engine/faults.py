"""What may be said about a failure, and JSON logs. Neither ever holds a document's text."""

import json
import logging
import traceback
from datetime import UTC, datetime

import sqlalchemy as sa

from manyhop.client.types import ErrorBody
from manyhop.engine.errors import ManyhopError, Unavailable

logger = logging.getLogger("manyhop")


def presentable(error: BaseException) -> ManyhopError:
    """The error itself if it is ours. Any other is logged, and replaced."""
    if isinstance(error, ManyhopError):
        return error
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError):
        logger.warning("the store is not answering", extra={"error": type(error).__qualname__})
        return Unavailable("the store is not answering")
    logger.error("unexpected error", exc_info=error)
    return ManyhopError("internal error; the server's log has its place")


def reported(error: BaseException, job_id: str) -> ErrorBody:
    """Only our own errors are shown. A library's message may quote a document."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ManyhopError):
        return ErrorBody(error_code=error.code, message=str(error))
    logger.error("unexpected error", exc_info=error, extra={"job_id": job_id})
    message = f"internal error ({type(error).__name__}); the server's log has its place"
    return ErrorBody(error_code=ManyhopError.code, message=message)


class JsonFormatter(logging.Formatter):
    """One object a line, with whatever was passed as `extra`."""

    _STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "timestamp": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in self._STANDARD},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Not its text: a library's message often quotes the input that it failed on.
            line["error"] = type(error).__qualname__
            frames = traceback.extract_tb(error.__traceback__)
            line["at"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        return json.dumps(line, default=str)


def log_as_json() -> None:
    """Send this process's `manyhop.*` loggers to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
