"""What every generator backend shares: the context check, the reply filter and the count."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from manyhop.engine.errors import BadInput, TooLarge
from manyhop.engine.models.prompting import Prompt, PromptFormat
from manyhop.engine.models.protocols import Generation, Piece
from manyhop.engine.models.reply import Reply, opens_thinking


class BaseGenerator(ABC):
    def __init__(self, prompts: PromptFormat, context: int) -> None:
        self._prompts = prompts
        self._context = min(context, prompts.context or context)
        self.in_flight = 0
        """Streams that are open, whether waiting or being written."""

    async def generate(self, request: Generation) -> AsyncGenerator[Piece, None]:
        """Raises TooLarge past the context, BadInput for a bad regex, or Unavailable."""
        [length] = await self.count_tokens([request.prompt])
        if not request.prompt or request.max_tokens < 1:
            raise BadInput("a generation needs a prompt and max_tokens of at least 1")
        try:
            re.compile(request.regex or "")
        except re.error as error:
            raise BadInput(f"the regex of a generation is not valid: {error}") from None
        if length + request.max_tokens > self._context:
            raise TooLarge(
                f"a prompt of {length} tokens and a reply of up to {request.max_tokens} do not fit "
                f"the generator's context of {self._context}"
            )
        # A constrained reply cannot think, whatever its template began.
        thinking = not request.regex and await self._opens_thinking(request.prompt)
        reply = Reply(length, request.stop, thinking)
        self.in_flight += 1
        try:
            async with aclosing(self._stream(request, reply)) as pieces:
                async for piece in pieces:
                    if piece.finish:
                        break
                    yield piece
        finally:
            self.in_flight -= 1
        # The request has ended by now, so a caller that stops at this piece leaves nothing open.
        yield piece

    async def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return await asyncio.to_thread(lambda: [self._prompts.count(p) for p in prompts])

    async def context_tokens(self) -> int:
        return self._context

    def metrics(self) -> dict[str, float]:
        """Gauges by their Prometheus names."""
        return {"manyhop_generator_in_flight": self.in_flight}

    async def _opens_thinking(self, prompt: Prompt) -> bool:
        return opens_thinking(self._prompts.render(prompt))

    @abstractmethod
    def _stream(self, request: Generation, reply: Reply) -> AsyncGenerator[Piece, None]:
        """The pieces that `reply` makes of the model's text, up to one with `finish`."""

    @abstractmethod
    def check_health(self) -> None:
        """Raises Unavailable if only a restart can help."""

    @abstractmethod
    def close(self) -> None: ...
