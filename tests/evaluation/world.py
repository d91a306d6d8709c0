"""Invented films and their directors, and scripted models that can be made to go wrong."""

import json
import re
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from manyhop.client.evaluation import Case
from manyhop.engine.models.protocols import Extraction, Relevance, Span
from tests.models.fakes import HashEmbedder, LexicalVerifier, ScriptedGenerator, prompt_text


def _names(starts, ends):
    return [start + end for start, end in product(starts.split(), ends.split())]


class Film(NamedTuple):
    title: str
    director: str
    producer: str
    birthplace: str
    home: str

    def case(self, id, labels_steps=True):
        return Case(
            id=id,
            question=f"Where was the director of {self.title} born?",
            answers=[self.birthplace],
            sources=[self.title, self.director],
            step_answers=[self.director, self.birthplace] if labels_steps else [],
        )


_WORDS = iter(
    _names(
        "Bal Cor Dun Fen Gil Hol Jas Kel Lom Mur Nev Pol", "ada eth ix ova umb yle ork esk ant ipp"
    )
)
FILMS = [
    Film(*(" ".join(next(_WORDS) for _ in range(n)) for n in (2, 2, 2, 1, 1))) for _ in range(12)
]
RUMOURED_DIRECTOR, RUMOURED_PLACE = "Quill Zander", "Zorvik"
STORY = "The studio closed because a flood ruined its stage. The owner moved the cameras to Wexby."
OPEN_CASES = [
    Case(id=f"open-{n}", question=question, facts=facts, sources=["studio"])
    for n, (question, facts) in enumerate(
        [
            ("explain why the studio closed", ["flood", "Wexby"]),
            ("explain what the owner of the studio did", ["Wexby"]),
        ]
    )
]


def documents():
    rows = [("studio", "Studio", STORY)]
    for f in FILMS:
        rows += [
            (
                f.title,
                f.title,
                f"{f.title} was directed by {f.director}. Its producer was {f.producer}.",
            ),
            (f.director, f.director, f"{f.director} was born in {f.birthplace}. Home is {f.home}."),
            (
                f"gossip {f.title}",
                "Gossip",
                f"Some say {f.title} was directed by {RUMOURED_DIRECTOR}.",
            ),
            (
                f"gossip {f.director}",
                "Gossip",
                f"Some say {f.director} was born in {RUMOURED_PLACE}.",
            ),
        ]
    return "\n".join(json.dumps(dict(zip(("id", "title", "text"), r, strict=True))) for r in rows)


class Fault(NamedTuple):
    stage: str | None = None
    kind: str | None = None
    """For planning, how; for the others, "first" or "second" hop."""

    def strikes(self, stage, question):
        return self.stage == stage and (self.kind == "second") == ("born" in question)


class Verifier(LexicalVerifier):
    """Reads the fact that is asked for, from a passage about the name that is asked about."""

    def __init__(self, models):
        super().__init__()
        self._models = models

    async def rerank(self, pairs):
        def logit(question, text):
            believes_gossip = self._models.fault.strikes("retrieval_noise", question)
            is_believed = ("Some say" in text) == believes_gossip
            return 9.0 if is_believed and self._span(question, text) else -10.0

        return [Relevance(logit(*pair), 10) for pair in pairs]

    async def read(self, pairs):
        def spans(question, text):
            is_believed = ("Some say" in text) == self._models.fault.strikes(
                "retrieval_noise", question
            )
            span = self._span(question, text)
            return (Span(*span, 16.0),) if span and is_believed else ()

        return [Extraction(spans(*pair), 4.0, 10) for pair in pairs]

    def _span(self, question, text):
        if "studio" in question:
            return (0, 6) if STORY in text else None
        name = re.search(r" ([A-Z]\w+ [A-Z]\w+)", question)
        if not name or f"{name[1]} was" not in text:
            return None
        is_misread = self._models.fault.strikes("reading", question)
        if "director of" in question:
            return None
        if "born" in question:
            cue = "Home is" if is_misread else "born in"
        elif "directed" in question:
            cue = "producer was" if is_misread else "directed by"
        else:
            cue = "Home is" if "live" in question else "producer was"
        found = re.search(rf"{cue} ([\w ]+)", text)
        return found and found.span(1)


@dataclass
class Models:
    fault: Fault = field(default_factory=Fault)

    def _plan(self, request):
        asked = prompt_text(request.prompt).rpartition("Question: ")[2].strip().split("\n")[0]
        film = re.search("director of (.+) born", asked)
        if not film:
            return ("simple\n", f"{'explain' if 'studio' in asked else 'text'} {asked}\n")
        first, second = f"person Who directed {film[1]}?\n", "place Where was #1 born?\n"
        return {
            "prose": ("I cannot help with that.\n",),
            "stops short": ("simple\n", first),
            "wrong first": ("complex\n", f"person Who produced {film[1]}?\n", second),
            "wrong second": ("complex\n", first, "place Where does #1 live?\n"),
        }.get(self.fault.kind, ("complex\n", first, second))

    @staticmethod
    def _write(request):
        instruction = request.prompt[0].content
        if instruction.startswith("You mend"):
            return "Retell the passages in full." if request.seed == 1 else "Use three words."
        if instruction.startswith("Judge"):
            return "4"
        if "Passages:" not in request.prompt[-1].content:
            return "Not stated."
        return "The studio closed." if "three words" in instruction else STORY

    def load_generator(self, settings):
        self.generator = ScriptedGenerator(self._write)
        return self.generator

    def load_planner(self, settings):
        return ScriptedGenerator(self._plan)

    def load_verifier(self, settings):
        return Verifier(self)

    def load_embedder(self, settings):
        return HashEmbedder()
