"""Turns what a model writes into what its caller sees: no thinking, nothing after a stop string."""

import re
from collections.abc import Sequence
from typing import Literal

from manyhop.engine.models.protocols import Piece

_OPENING = ("<think>", "<thinking>", "[THINK]")
CLOSING_TAGS = ("</think>", "</thinking>", "[/THINK]")
THINKING_TAGS = _OPENING + CLOSING_TAGS
_TAG = re.compile("|".join(map(re.escape, THINKING_TAGS)))


def opens_thinking(prompt: str) -> bool:
    """Some chat templates write the opening tag themselves."""
    return prompt.rstrip().endswith(_OPENING)


def _split_unfinished(text: str, markers: Sequence[str]) -> tuple[str, str]:
    """The text apart from its longest ending that more text could turn into a marker."""
    for start in range(max(0, len(text) - max(map(len, markers), default=0)), len(text)):
        if any(marker.startswith(text[start:]) for marker in markers):
            return text[:start], text[start:]
    return text, ""


class Reply:
    """One reply's state. The text that it yields is the same however the stream was cut up."""

    def __init__(self, prompt_tokens: int, stop: Sequence[str] = (), thinking: bool = False):
        self._prompt_tokens = prompt_tokens
        self._stop = [marker for marker in stop if marker]
        self._thinking = thinking
        self._after_thought = False
        self.first_tag: str | None = None
        self._maybe_tag = self._maybe_stop = ""
        self._logprob: float | None = None
        self._started = False

    def add(
        self,
        text: str,
        tokens: int,
        logprob: float | None = None,
        finish: Literal["stop", "length"] | None = None,
    ) -> Piece | None:
        """The next piece, if there is one yet. `tokens` counts the whole reply so far."""
        if self._logprob is None:
            self._logprob = logprob
        text = self._maybe_stop + self._without_thinking(text, finish)
        stops = [(at + len(stop), at) for stop in self._stop if (at := text.find(stop)) >= 0]
        if stops:
            text, finish = text[: min(stops)[1]], "stop"
        elif not finish:
            text, self._maybe_stop = _split_unfinished(text, self._stop)
            if not text:
                return None
        logprob, self._started = None if self._started else self._logprob, True
        if finish:
            return Piece(text, logprob, finish, self._prompt_tokens, tokens)
        return Piece(text, logprob)

    def _without_thinking(self, text: str, finish: str | None) -> str:
        text, shown = self._maybe_tag + text, ""
        while tag := _TAG.search(text):
            shown += self._shown(text[: tag.start()])
            self.first_tag = self.first_tag or tag[0]
            self._thinking, self._after_thought = tag[0] in _OPENING, True
            text = text[tag.end() :]
        # A reply that ends by itself may end in "<"; one that was cut off may be inside a tag.
        text, self._maybe_tag = _split_unfinished(text, () if finish == "stop" else THINKING_TAGS)
        return shown + self._shown(text)

    def _shown(self, text: str) -> str:
        if self._thinking:
            return ""
        if self._after_thought:
            text = text.lstrip()
            self._after_thought = not text
        return text
