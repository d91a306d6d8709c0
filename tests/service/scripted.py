"""Scripted models and invented documents, for a service that needs no real model.

`python -m tests.service.scripted` serves them on Ray, with the settings of the environment.
"""

import asyncio
import collections
import contextlib
import json
import re
import sys
from dataclasses import dataclass

from manyhop.engine.errors import BadInput, Unavailable
from tests.models.fakes import HashEmbedder, LexicalVerifier, ScriptedGenerator, prompt_text

FILMS = {
    "Glass Harbor": ("Ines Moravec", "Brno"),
    "Night Ferry": ("Tomas Lindqvist", "Malmo"),
    "Paper Orchard": ("Amara Okoye", "Enugu"),
    "Salt Meridian": ("Pavel Danek", "Ostrava"),
}
DOCUMENTS = "\n".join(
    json.dumps({"id": title, "title": title, "text": text})
    for film, (director, city) in FILMS.items()
    for title, text in (
        (film, f"{film} was directed by {director}."),
        (director, f"{director} was born in {city}."),
    )
)


def question(film):
    return f"Where was the director of {film} born?"


QUESTION = question("Glass Harbor")
ENDLESS = "Explain Glass Harbor at length."
"""The planner never finishes with this one."""
SLOW = "Where was the director of Night Ferry born, please?"
"""The planner takes a few seconds over this one."""


def _plan(request):
    asked = prompt_text(request.prompt).rpartition("Question: ")[2]
    film = re.search("|".join(FILMS), asked)
    if film and "director" in asked:
        return ("complex\n", f"person Who directed {film[0]}?\n", "place Where was #1 born?\n")
    return ("simple\n", f"text {asked.strip()}\n")


class Slots:
    """Each call takes `delay_s`, and at most `slots` run at once."""

    def __init__(self, delay_s, slots):
        self._delay_s, self._free, self._back = delay_s, asyncio.Semaphore(slots), asyncio.Lock()

    async def spend(self, can_wait=False):
        """Calls that can wait join the queue one at a time, so the others overtake them."""
        async with self._back if can_wait else contextlib.nullcontext():
            await self._free.acquire()
        try:
            await asyncio.sleep(self._delay_s)
        finally:
            self._free.release()


class Planner(ScriptedGenerator):
    def __init__(self, slots, by_priority=False):
        super().__init__(_plan)
        self._slots, self._by_priority = slots, by_priority

    async def generate(self, request):
        asked = prompt_text(request.prompt)
        self.in_flight += 1
        try:
            await self._slots.spend(self._by_priority and request.priority >= 1000)
            await asyncio.sleep(3600 if ENDLESS in asked else 4 if SLOW in asked else 0)
        finally:
            self.in_flight -= 1
        async for piece in super().generate(request):
            yield piece
        self.requests.clear()


class Verifier(LexicalVerifier):
    def __init__(self, slots):
        answers = {f"directed {film}": director for film, (director, _) in FILMS.items()}
        super().__init__(answers | {f"was {name} born": city for name, city in FILMS.values()})
        self._slots = slots

    async def read(self, pairs):
        await self._slots.spend()
        self.calls.clear()  # Simulations watch memory.
        return await super().read(pairs)


class Generator(ScriptedGenerator):
    """Its engine dies when the data folder has a file `die`, and will not start with `broken`."""

    def __init__(self, data):
        if (data / "broken").exists():
            raise BadInput("the scripted model is broken")
        super().__init__("unknown")
        self.requests = collections.deque(maxlen=1)
        self._switch, self._dead = data / "die", False

    def check_health(self):
        if self._switch.exists():
            self._switch.unlink()
            self._dead = True
        if self._dead:
            raise Unavailable("the scripted engine died")


@dataclass(frozen=True)
class Models:
    plan_s: float = 0
    read_s: float = 0
    planner_slots: int = 10_000
    by_priority: bool = False

    def load_generator(self, settings):
        return Generator(settings.data)

    def load_planner(self, settings):
        return Planner(Slots(self.plan_s, self.planner_slots), self.by_priority)

    def load_verifier(self, settings):
        return Verifier(Slots(self.read_s, 10_000))

    def load_embedder(self, settings):
        return HashEmbedder()


if __name__ == "__main__":
    from manyhop.engine.settings import load_settings
    from manyhop.serving.server import serve
    from tests.service import scripted  # Replicas must be able to import the classes.

    def say(text):
        print(text, file=sys.stderr, flush=True)

    serve(load_settings(), port=0, progress=say, models=scripted.Models())
