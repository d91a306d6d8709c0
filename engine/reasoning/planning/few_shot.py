"""The generator as a planner: shown the language and examples, since it was not trained on it."""

from collections.abc import Sequence

from manyhop.engine.language import language_of
from manyhop.engine.models.protocols import Message
from manyhop.engine.reasoning.budget import Fitted, Part, fit
from manyhop.engine.reasoning.planning.grammar import question_lines
from manyhop.engine.retrieval.ranking import occurs
from manyhop.engine.services import Services

# Invented. The most useful come first, as a small context keeps only those.
_EXAMPLES = (
    (
        "Where was the director of Glass Harbor born?",
        "complex\nperson Who directed Glass Harbor?\nplace Where was #1 born?",
    ),
    ("who runs the tarn depot", "simple\nperson Who runs the Tarn depot?"),
    (
        "Which opened first, Alder House or Birch Court?",
        "complex\ndate When did [Alder House|Birch Court] open?\nearliest #1",
    ),
    (
        "白鹭项目的负责人在哪个城市工作？",
        "complex\nperson 白鹭项目的负责人是谁？\nplace #1在哪个城市工作？",
    ),
    ("南湖仓库有多少名员工？", "simple\nnumber 南湖仓库有多少名员工？"),
    (
        "What do the suppliers of Project Wren charge in total?",
        "complex\nlist Who are the suppliers of Project Wren?\nnumber What does #1 charge?\nsum #2",
    ),
    ("How does the appeals process work?", "simple\nexplain How does the appeals process work?"),
)
# Shown last, for a Chinese question. A small model otherwise translates it, names and all.
_CHINESE_EXAMPLES = (
    ("远山公司的主要产品是什么？", "simple\ntext 远山公司的主要产品是什么？"),
    (
        "东桥店的店长是哪一年出生的？",
        "complex\nperson 东桥店的店长是谁？\ndate #1是哪一年出生的？",
    ),
    ("图书室由谁管理？", "simple\nperson 图书室由谁管理？"),
    ("每月的停车费是多少？", "simple\nnumber 每月的停车费是多少？"),
)


async def few_shot_prompt(
    question: str,
    tables: tuple[str, ...],
    rejected: tuple[str, str] | None,
    max_tokens: int,
    services: Services,
) -> Fitted:
    """`rejected` is an earlier reply and what was wrong with it."""
    settings = services.settings.planner
    own = [(e.question, _with_route(e.plan)) for e in settings.examples if "tool " not in e.plan]
    chinese = _CHINESE_EXAMPLES if language_of(question) == "zh" else ()
    parts = [
        Part(f"example {n}", question_lines(asked) + plan)
        for n, (asked, plan) in enumerate((*own, *_EXAMPLES, *chinese), 1)
    ]
    terms = [f"{k} means {v}.\n" for k, v in settings.glossary.items() if occurs(k, question)]

    def build(examples: Sequence[Part]) -> tuple[Message, ...]:
        messages = [Message(role="system", content=services.prompts["plan"])]
        for example in examples:
            asked, _, plan = example.text.partition("\n")
            messages += _turn(asked + "\n", plan + "\n")
        last = "".join(terms) + question_lines(question, tables)
        if rejected:
            messages += _turn(last, rejected[0])
            last = f"That is wrong: {rejected[1]}. Write the whole plan again.\n{last}"
        return (*messages, Message(role="user", content=last))

    return await fit(build, parts, max_tokens, services)


def _turn(asked: str, reply: str) -> list[Message]:
    return [Message(role="user", content=asked), Message(role="assistant", content=reply)]


def _with_route(plan: str) -> str:
    lines = [line.strip() for line in plan.splitlines()]
    lines = [line for line in lines if line not in ("", "simple", "complex")]
    return "\n".join(("simple" if len(lines) == 1 else "complex", *lines))
