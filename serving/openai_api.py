"""The OpenAI chat API, so that chat front ends work unchanged. A model is a collection."""

import contextlib
import json
import time
from collections.abc import AsyncGenerator
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError

from manyhop.client.types import MAX_QUESTION_CHARS, Answer, Event, Filter, Query, Turn
from manyhop.engine.access import Caller
from manyhop.engine.errors import BadInput, NotFound, TooLarge
from manyhop.serving.backend import Backend
from manyhop.serving.chat_text import as_message, without_sources
from manyhop.serving.dependencies import Reader, Served
from manyhop.serving.streaming import EventStream, started, until_disconnected

DEFAULT = "default"
# A long chat is not an error, and only its end bears on the question.
HISTORY_TURNS = 20
TURN_CHARS = 4000

router = APIRouter(prefix="/v1", tags=["OpenAI"])


class Part(BaseModel):
    type: str
    text: str = ""


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content).strip()
        return (self.content or "").strip()


class StreamOptions(BaseModel):
    include_usage: bool = False


class ResponseFormat(BaseModel):
    type: Literal["text"]


class ChatRequest(BaseModel):
    """Front ends send sampling options and tools unasked, so unknown fields are ignored.

    Those that would change the reply's shape (`n`, `response_format`) are refused instead.
    """

    model: str = DEFAULT
    messages: list[Message] = Field(min_length=1)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = 1
    response_format: ResponseFormat | None = None
    filter: Filter | None = None
    cache: bool = True
    thorough: bool = False

    def query(self) -> Query:
        turns = [m for m in self.messages if m.role in ("user", "assistant")]
        if not turns or turns[-1].role != "user" or not turns[-1].text:
            raise BadInput("the last message must be the user's question, as text")
        *earlier, last = turns
        if isinstance(last.content, list) and any(part.type != "text" for part in last.content):
            raise BadInput("a question can only be text; upload files to /documents")
        if len(last.text) > MAX_QUESTION_CHARS:
            raise TooLarge(f"a question may have at most {MAX_QUESTION_CHARS} characters")
        history = [
            Turn.model_validate({"role": m.role, "content": without_sources(m.text)[:TURN_CHARS]})
            for m in earlier[-HISTORY_TURNS:]
            if m.text
        ]
        return Query(
            query=last.text,
            collection=self.model,
            history=history,
            filter=self.filter,
            cache=self.cache,
            thorough=self.thorough,
        )


async def _collections(backend: Backend, caller: Caller) -> list[str]:
    return list(dict.fromkeys([DEFAULT, *await backend.library.collections(caller)]))


async def _require_model(name: str, backend: Backend, caller: Caller) -> None:
    if name != DEFAULT and name not in (known := await _collections(backend, caller)):
        raise NotFound(f"no model {name[:80]!r}; a model is a collection: {', '.join(known)}")


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "manyhop"}


@router.get("/models")
async def list_models(backend: Served, caller: Reader) -> dict[str, Any]:
    """The collections that the key can see."""
    return {"object": "list", "data": [_model(n) for n in await _collections(backend, caller)]}


@router.get("/models/{name}")
async def read_model(name: str, backend: Served, caller: Reader) -> dict[str, Any]:
    await _require_model(name, backend, caller)
    return _model(name)


def _envelope(kind: str, job_id: str, model: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{job_id}", "object": kind, "created": int(time.time()), "model": model}


def _usage(answer: Answer) -> dict[str, int]:
    prompt, completion = answer.usage.prompt_tokens, answer.usage.completion_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }


def _extras(answer: Answer) -> dict[str, Any]:
    whole = answer.model_dump(mode="json")
    return {"citations": whole["citations"], "manyhop": whole}


async def _chunks(
    batches: AsyncGenerator[list[Event], None], chat: ChatRequest
) -> AsyncGenerator[str, None]:
    """The text comes once the answer is final: a draft may be revised, and a chunk cannot be."""
    envelope: dict[str, Any] = {}

    def line(**fields: Any) -> str:
        return f"data: {json.dumps(envelope | fields)}\n\n"

    def chunk(delta: dict[str, str], finish: str | None = None, **fields: Any) -> str:
        return line(choices=[{"index": 0, "delta": delta, "finish_reason": finish}], **fields)

    async with contextlib.aclosing(batches):
        async for batch in batches:
            for event in batch:
                if not envelope:
                    envelope = _envelope("chat.completion.chunk", event.job_id, chat.model)
                    yield chunk({"role": "assistant", "content": ""})
                if event.event_type == "job_failed":
                    code, message = event.data["error_code"], event.data["message"]
                    yield line(error={"message": message, "type": "server_error", "code": code})
                elif event.event_type == "job_complete":
                    answer = Answer.model_validate(event.data)
                    yield chunk({"content": as_message(answer)})
                    yield chunk({}, "stop", **_extras(answer))
                    if chat.stream_options and chat.stream_options.include_usage:
                        yield line(choices=[], usage=_usage(answer))
    yield "data: [DONE]\n\n"


@router.post("/chat/completions")
async def complete(
    chat: ChatRequest, request: Request, backend: Served, caller: Reader
) -> Response:
    """Answers the last message. Beside the usual fields come `citations` and the whole Answer."""
    await _require_model(chat.model, backend, caller)
    try:
        query = chat.query()
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"{problem['loc'][0]}: {problem['msg']}") from None
    if chat.stream:
        return EventStream(_chunks(await started(backend.coordinator.stream(query, caller)), chat))
    answer = await until_disconnected(request, backend.coordinator.answer(query, caller))
    message = {"role": "assistant", "content": as_message(answer)}
    return JSONResponse(
        _envelope("chat.completion", answer.job_id, chat.model)
        | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        | {"usage": _usage(answer)}
        | _extras(answer)
    )
