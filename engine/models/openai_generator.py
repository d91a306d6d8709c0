"""A generator on any OpenAI-compatible server."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Any, Literal

import httpx
from httpx_sse import SSEError, aconnect_sse

from manyhop.engine.errors import BadInput, Overloaded, Unavailable
from manyhop.engine.models.files import download
from manyhop.engine.models.generator import BaseGenerator
from manyhop.engine.models.prompting import Prompt, PromptFormat, TokenizedFormat
from manyhop.engine.models.protocols import Generation, Message, Piece
from manyhop.engine.models.reply import CLOSING_TAGS, Reply
from manyhop.engine.models.settings import GeneratorSettings

_PROBE = (Message(role="user", content="Say only: OK"),)
_PROBE_TOKENS = 1024


class ConstraintIgnored(Unavailable):
    """The server's reply, already streamed, does not match the request's regex."""


def server_format(settings: GeneratorSettings, name: str) -> PromptFormat:
    """By `tokenizer`, or else by the model's name if that is a folder or has a hub id's form."""
    source = settings.tokenizer or name
    named = settings.tokenizer or Path(name).is_dir() or re.fullmatch(r"[\w.-]+/[\w.-]+", name)
    if source == "bytes" or not named:
        return PromptFormat()
    try:
        return TokenizedFormat(download(source, weights=False))
    except (BadInput, Unavailable) as error:
        raise BadInput(
            f'set models.generator.tokenizer to a hub id, a folder or "bytes": {error}'
        ) from error


class OpenAiGenerator(BaseGenerator):
    def __init__(self, settings: GeneratorSettings) -> None:
        self._settings, self._url = settings, str(settings.url).rstrip("/")
        key = settings.api_key
        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        served = self._served_models(headers)
        if settings.name == "auto" and len(served) != 1:
            raise BadInput(f"set models.generator.name: the server lists {len(served)} models")
        self._name = next(iter(served)) if settings.name == "auto" else settings.name
        limit = served.get(self._name) or settings.context_tokens
        super().__init__(server_format(settings, self._name), min(limit, settings.context_tokens))
        # No connection is kept: a stream is hung up on as it ends, so `close` has none to await.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self._client = httpx.AsyncClient(headers=headers, timeout=settings.timeout_s, limits=limits)
        self._probing: asyncio.Task[bool | None] | None = None

    def _served_models(self, headers: dict[str, str]) -> dict[str, int | None]:
        """Names with their contexts. A server that is not up yet may still be used later."""
        try:
            listing = httpx.get(f"{self._url}/models", headers=headers, timeout=5).json()
            return {model["id"]: model.get("max_model_len") for model in listing["data"]}
        except (httpx.HTTPError, ValueError, KeyError, TypeError):
            return {}

    async def _opens_thinking(self, prompt: Prompt) -> bool:
        """The server renders chats, with options of its own, and may take thoughts out itself.

        So it is asked once. The asking outlives a call that is cut, or slow thinkers would be
        asked for ever.
        """
        shown = None
        if not isinstance(prompt, str):
            if self._probing is None or (self._probing.done() and self._probing.exception()):
                self._probing = asyncio.create_task(self._probe())
            shown = await asyncio.shield(self._probing)
        return await super()._opens_thinking(prompt) if shown is None else shown

    async def _probe(self) -> bool | None:
        """Whether a reply closes a thought that it did not open; None if it was cut off first."""
        reply, room = Reply(0), min(_PROBE_TOKENS, self._context // 2)
        async with aclosing(
            self._pieces(Generation(prompt=_PROBE, max_tokens=room), reply)
        ) as said:
            *_, last = [piece async for piece in said]
        if reply.first_tag is None and last.finish == "length":
            return None
        return reply.first_tag in CLOSING_TAGS

    def _body(self, request: Generation) -> dict[str, Any]:
        # Stop strings are not sent: the server would find them inside a thought too.
        body: dict[str, Any] = {
            "model": self._name,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        prompt = self._prompts.defused(request.prompt)
        if isinstance(prompt, str):
            body |= {"prompt": prompt, "logprobs": 1}
        else:
            body |= {"messages": [message.model_dump() for message in prompt], "logprobs": True}
        if request.seed is not None:
            body["seed"] = request.seed
        if request.regex and self._settings.regex_field:
            constraint: Any = request.regex
            for key in reversed(self._settings.regex_field.split(".")):
                constraint = {key: constraint}
            body |= constraint
        return body | self._settings.extra_body

    async def _stream(self, request: Generation, reply: Reply) -> AsyncGenerator[Piece, None]:
        pattern = re.compile(request.regex) if request.regex else None
        whole = ""
        async with aclosing(self._pieces(request, reply)) as pieces:
            async for piece in pieces:
                whole += piece.text
                # A reply that a stop string or the length cut short need not match.
                if pattern and piece.finish == "stop" and not request.stop:
                    forms = (whole, whole.strip(), whole.strip() + "\n")
                    if not any(map(pattern.fullmatch, forms)):
                        raise ConstraintIgnored(
                            "the generator's server ignored the constraint on its reply; "
                            "see models.generator.regex_field"
                        )
                yield piece

    async def _pieces(self, request: Generation, reply: Reply) -> AsyncGenerator[Piece, None]:
        route = "completions" if isinstance(request.prompt, str) else "chat/completions"
        tokens = 0
        usage: dict[str, int] = {}
        finish: Literal["stop", "length"] | None = None
        try:
            async with aconnect_sse(
                self._client, "POST", f"{self._url}/{route}", json=self._body(request)
            ) as events:
                await _check_status(events.response)
                async for event in events.aiter_sse():
                    if event.data == "[DONE]":
                        finish = finish or "stop"
                        break
                    chunk = json.loads(event.data or "{}")
                    usage = chunk.get("usage") or usage
                    if "error" in chunk:
                        raise Unavailable(f"the generator's server failed: {chunk['error']!s:.200}")
                    for choice in chunk.get("choices") or ():
                        if reason := choice.get("finish_reason"):
                            finish = "length" if reason == "length" else "stop"
                        text = choice.get("text") or (choice.get("delta") or {}).get("content")
                        tokens += bool(text)
                        if text and (piece := reply.add(text, tokens, _logprob(choice))):
                            yield piece
        except (httpx.HTTPError, SSEError, ValueError) as error:
            raise Unavailable(f"the generator's server failed: {error!r:.200}") from error
        last = finish and reply.add("", usage.get("completion_tokens", tokens), None, finish)
        if not last:
            raise Unavailable("the generator's server hung up in the middle of a reply")
        yield last._replace(prompt_tokens=usage.get("prompt_tokens", last.prompt_tokens))

    def check_health(self) -> None:
        """Restarting this client would not mend the server, whose failures fail single calls."""

    def close(self) -> None:
        pass


async def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if status == 429:
        raise Overloaded("the generator's server is overloaded")
    if status in (401, 403):
        # The body may quote the key.
        raise Unavailable(f"the generator's server answered {status}; see models.generator.api_key")
    if status != 200:
        await response.aread()
        cause = " ".join(response.text.split())[:200]
        raise Unavailable(f"the generator's server answered {status}: {cause}")


def _logprob(choice: dict[str, Any]) -> float | None:
    found = choice.get("logprobs") or {}
    values = found.get("token_logprobs") or [t["logprob"] for t in found.get("content") or ()]
    return next(iter(values), None)
