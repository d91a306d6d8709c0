"""Tool steps, and the tools that users register in `[planner.tools]`."""

import asyncio
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from manyhop.engine.errors import BadInput, Unavailable
from manyhop.engine.faults import logger
from manyhop.engine.reasoning.planning.settings import PlannerSettings
from manyhop.engine.reasoning.types import Finding, Item, Task
from manyhop.engine.services import Services
from manyhop.engine.tools.built_in import BUILT_IN
from manyhop.engine.tools.contract import Tool, call_tool

_MAX_RESULT_CHARS = 2000


class ToolFailed(Unavailable):
    """The tool has had its retries, so the scheduler adds none."""

    code = "TOOL_FAILED"


def load_tools(settings: PlannerSettings) -> dict[str, Tool]:
    """Raises BadInput for a function that cannot be imported."""
    tools = {tool.name: tool for tool in BUILT_IN}
    for name, path in settings.tools.items():
        try:
            function = pkgutil.resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            raise BadInput(f"setting planner.tools.{name}: {error}") from None
        tools[name] = _own_tool(name, function, settings.tool_timeout_s)
    return tools


async def run_tool(task: Task, services: Services) -> Finding:
    """A tool that broke is a failure of the step, so that it never passes for "not found"."""
    tool = load_tools(services.settings.planner)[task.step.tool or task.step.kind]
    result = await call_tool(tool, task, services)
    if result.status == "timeout" and tool in BUILT_IN:
        raise Unavailable(result.detail)
    if result.status in ("timeout", "malformed"):
        raise ToolFailed(result.detail)
    return result.finding


def _own_tool(name: str, function: Callable[..., Any], timeout_s: float) -> Tool:
    async def run(text: str, task: Task, services: Services) -> Finding:
        try:
            async with asyncio.timeout(timeout_s):
                if inspect.iscoroutinefunction(function):
                    result = await function(text, task.scope)
                else:
                    result = await asyncio.to_thread(function, text, task.scope)
        except TimeoutError:
            raise
        except Exception as error:
            logger.error("a tool failed", exc_info=error, extra={"tool": name})
            raise ValueError(f"the tool {name} raised {type(error).__name__}") from None
        return _finding(name, result)

    revisions = getattr(function, "revisions", lambda text: ())
    return Tool(name, run, lambda text, task: revisions(text))


def _finding(name: str, result: object) -> Finding:
    members = result if isinstance(result, list | tuple) else [] if result is None else [result]
    if not all(isinstance(member, str | int | float) for member in members):
        raise ValueError(f"the tool {name} must return text, a number, a list of those, or None")
    values = [text for member in members if (text := str(member).strip())]
    if sum(map(len, values)) > _MAX_RESULT_CHARS:
        raise ValueError(f"the tool {name} returned over {_MAX_RESULT_CHARS} characters")
    items = tuple(Item(value=value) for value in values) if members is result else ()
    value = ", ".join(values) or None
    return Finding(value=value, items=items, confidence=1.0, note=f"From the tool {name}.")
