"""Following a job's events across dropped connections. No I/O here, so both clients share it."""

import httpx

from manyhop.client.errors import ClientError, refusal, unexpected
from manyhop.client.routes import segment
from manyhop.client.types import Answer, Event

_FIRST_WAIT_S = 0.1
_LONGEST_WAIT_S = 5.0


class Follower:
    def __init__(self, job_id: str, after: int, reconnects: int) -> None:
        self.path = f"jobs/{segment(job_id)}/events"
        self.finished = False
        self._after = after
        self._reconnects = reconnects
        self._failures = 0

    @property
    def headers(self) -> dict[str, str]:
        return {"Last-Event-ID": str(self._after)} if self._after else {}

    def has_events(self, response: httpx.Response) -> bool:
        """False if the job ended with an event already seen. An error's body must be read."""
        if not response.is_success:
            raise refusal(response)
        self.finished = response.status_code == 204
        if not self.finished and "event-stream" not in response.headers.get("content-type", ""):
            raise unexpected(response)
        return not self.finished

    def receive(self, data: str) -> list[Event]:
        """The event in one message. A keep-alive has none."""
        if not data:
            return []
        event = Event.model_validate_json(data)
        self._after, self._failures, self.finished = event.id, 0, event.is_last
        return [event]

    def wait_s(self, error: ClientError | None) -> float:
        """How long to wait before connecting again. Raises if that would be no use."""
        if self.finished:
            return 0
        error = error or ClientError("UNREACHABLE", "the stream of events ended early")
        if not error.is_transient or self._failures >= self._reconnects:
            raise error
        self._failures += 1
        backoff_s = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2.0 ** (self._failures - 1))
        return max(backoff_s, error.retry_after_s or 0)


def answer_of(last: Event) -> Answer:
    """The Answer in a job's last event. Raises ClientError if the job failed."""
    if last.event_type == "job_failed":
        raise ClientError(last.data["error_code"], last.data["message"])
    return Answer.model_validate(last.data)
