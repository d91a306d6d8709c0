import json
import time

from httpx_sse import connect_sse
from prometheus_client.parser import text_string_to_metric_families


def eventually(check, timeout_s=60):
    """The first true result. The time-out only keeps a broken test from hanging."""
    deadline = time.monotonic() + timeout_s
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def events(http, method, path, **options):
    """The data of each server-sent event, checked against its id and name."""
    with connect_sse(http, method, path, **options) as source:
        for message in source.iter_sse():
            if message.data:
                data = json.loads(message.data)
                assert (message.id, message.event) == (str(data["id"]), data["event_type"])
                yield data


def metric(http, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    samples = [s for family in families for s in family.samples if s.name == name]
    assert samples, f"there is no series {name}"
    return sum(s.value for s in samples if labels.items() <= s.labels.items())
