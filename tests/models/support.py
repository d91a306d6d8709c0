"""What the tests of generators share."""

import asyncio

from manyhop.engine.models.protocols import Generation, Message
from manyhop.engine.settings import Settings

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 1024
VLLM_ON_CPU = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}


def small_generator(backend, **changes):
    """The default planner's model as the generator, so that tests prepare no other."""
    chosen = {"name": SMALL, "backend": backend, "context_tokens": CONTEXT, "cache_tokens": 2048}
    chosen["vllm_options"] = {"enforce_eager": True}
    return Settings().changed({"models": {"generator": chosen | changes}})


def chat(text, max_tokens=16, **options):
    return Generation(
        prompt=(Message(role="user", content=text),), max_tokens=max_tokens, **options
    )


def endless(**options):
    """A request that only its length can end."""
    return chat("Count.", 900, regex="(one two three ){400}", **options)


async def pieces_of(generator, request):
    return [piece async for piece in generator.generate(request)]


async def text_of(generator, request):
    return "".join(piece.text for piece in await pieces_of(generator, request))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)
