"""A model's chat template and tokenizer, without importing transformers."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from manyhop.engine.errors import BadInput
from manyhop.engine.models.protocols import Message
from manyhop.engine.models.reply import THINKING_TAGS

Prompt = tuple[Message, ...] | str

_MESSAGE_TOKENS = 32
"""Room for an unknown template's own tokens."""


class PromptFormat:
    """For a model whose tokenizer we do not have. It counts bytes, which no token is less than."""

    context: int | None = None

    def __init__(self, special: Sequence[str] = ()) -> None:
        known = (re.escape(token) for token in (*special, *THINKING_TAGS))
        self._special = re.compile("|".join([r"<[|｜][^\s<>]+[|｜]>", *known]))

    def defused(self, prompt: Prompt) -> Prompt:
        """Users' text cannot end its turn or start another: special tokens in it are broken up."""
        if isinstance(prompt, str):
            return self._defused(prompt)
        return tuple(Message(role=m.role, content=self._defused(m.content)) for m in prompt)

    def _defused(self, text: str) -> str:
        # The server tokenizes for one backend, so the text itself has to change.
        text = text.encode(errors="replace").decode()
        return self._special.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", text)

    def render(self, prompt: Prompt) -> str:
        prompt = self.defused(prompt)
        return prompt if isinstance(prompt, str) else self._chat(prompt)

    def _chat(self, messages: tuple[Message, ...]) -> str:
        return "".join(message.content + " " * _MESSAGE_TOKENS for message in messages)

    def count(self, prompt: Prompt) -> int:
        return len(self.render(prompt).encode())


class TokenizedFormat(PromptFormat):
    """From a model's folder."""

    def __init__(self, folder: Path) -> None:
        if not (folder / "tokenizer.json").exists():
            raise BadInput(f"{folder} has no tokenizer.json")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        added = [token.content for token in self._tokenizer.get_added_tokens_decoder().values()]
        super().__init__([token for token in added if token.startswith(("<", "["))])
        self.context = read_json(folder / "config.json").get("max_position_embeddings")
        config = read_json(folder / "tokenizer_config.json")
        file = folder / "chat_template.jinja"
        source = file.read_text("utf-8") if file.exists() else config.get("chat_template")
        if isinstance(source, list):
            source = next((t["template"] for t in source if t["name"] == "default"), None)
        names = {
            key: token["content"] if isinstance(token, dict) else token
            for key, token in config.items()
            if key.endswith("_token")
        }
        names |= {"raise_exception": _refuse, "strftime_now": lambda f: datetime.now().strftime(f)}
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._template = jinja.from_string(source, names) if source else None

    def _chat(self, messages: tuple[Message, ...]) -> str:
        if self._template is None:
            raise BadInput("the generator has no chat template; choose an instruction-tuned model")
        return self._template.render(
            messages=[message.model_dump() for message in messages],
            add_generation_prompt=True,
            enable_thinking=False,
        )

    def encode(self, prompt: Prompt) -> list[int]:
        # A template writes its own start token. Only the batch call lets other threads run.
        [encoding] = self._tokenizer.encode_batch_fast(
            [self.render(prompt)], add_special_tokens=isinstance(prompt, str)
        )
        return list(encoding.ids)

    def count(self, prompt: Prompt) -> int:
        return len(self.encode(prompt))


def read_json(file: Path) -> dict[str, Any]:
    """Empty if the file is missing: a model's folder need not hold every configuration."""
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def _refuse(message: str) -> NoReturn:
    raise BadInput(f"the generator's chat template refuses these messages: {message}")
