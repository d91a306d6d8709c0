"""What a tool is, and how it is called: a typed result, a log entry, and retries on new input."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, NamedTuple

from manyhop.engine.coordination.events import ToolCall, ToolRetry
from manyhop.engine.errors import Unavailable
from manyhop.engine.hashing import digest
from manyhop.engine.reasoning.types import Finding, Task
from manyhop.engine.services import Services

MAX_RETRIES = 2


class Tool(NamedTuple):
    name: str
    run: Callable[[str, Task, Services], Awaitable[Finding]]
    """Raises ValueError for input or output of the wrong form, and TimeoutError."""
    revisions: Callable[[str, Task], Sequence[str]] = lambda text, task: ()
    """Other inputs to try, in order, if the first gives no answer."""


class ToolResult(NamedTuple):
    status: Literal["ok", "empty", "malformed", "timeout"]
    finding: Finding = Finding(error="retrieval")
    detail: str = ""


async def call_tool(tool: Tool, task: Task, services: Services) -> ToolResult:
    """The first accepted result, or else the last. Only a service that is down raises."""
    inputs = dict.fromkeys(filter(None, (task.text, *tool.revisions(task.text, task))))
    result = ToolResult("empty")
    for retry, text in enumerate(list(inputs)[: 1 + MAX_RETRIES]):
        if retry:
            services.job.record(
                ToolRetry(
                    attempt=0,
                    stage="step",
                    tool=tool.name,
                    retry=retry,
                    error_code=result.status.upper(),
                    message=result.detail,
                )
            )
        started = time.perf_counter()
        result = await _once(tool, text, task, services)
        services.job.record(
            ToolCall(
                tool=f"tool:{tool.name}",
                outcome=result.status,
                accepted=result.status == "ok",
                input_hash=digest(text),
                output_hash=digest(result),
                latency_ms=1000 * (time.perf_counter() - started),
            )
        )
        if result.status == "ok":
            break
    return result


async def _once(tool: Tool, text: str, task: Task, services: Services) -> ToolResult:
    try:
        finding = await tool.run(text, task, services)
    except TimeoutError:
        return ToolResult("timeout", detail=f"the tool {tool.name} timed out")
    except ValueError as error:
        return ToolResult("malformed", detail=str(error))
    except Unavailable as error:
        if error.code != "TIMED_OUT":
            raise
        return ToolResult("timeout", detail=str(error))
    if finding.value is None:
        return ToolResult("empty", finding, f"the tool {tool.name} found nothing")
    return ToolResult("ok", finding)
