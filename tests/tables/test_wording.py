"""Questions in words that the table lacks, on the coded logs of an invented brickworks."""

import asyncio
import random
import re
from dataclasses import replace
from statistics import mean
from types import SimpleNamespace

import pytest

from manyhop.engine.access import Scope
from manyhop.engine.models.protocols import Entailment
from manyhop.engine.reasoning.types import Step, Task
from manyhop.engine.tables.step import computed_or_read
from tests.models.fakes import LexicalVerifier
from tests.tables.invented import write_csv
from tests.tables.test_exports import read_nothing
from tests.tables.test_questions import by, cells, count, top

pick = random.Random(11)
KILNS = {41: "Old Meg", 42: "Salamander", 44: "Dragon", 47: "Ember"}
YARDS = {41: "Fenwick", 42: "Fenwick", 44: "Oxley", 47: "Oxley"}
STOPS = [
    SimpleNamespace(
        ref=f"K{n}",
        date=f"2031-0{n % 6 + 1}-{n % 27 + 1:02}",
        kiln=pick.choice([*KILNS, 44]),
        cause=pick.choice(["GAS", "CREW", "FAN", "CAR", "GAS"]),
        minutes_lost=pick.randint(5, 200),
        waste_kg=pick.randint(1, 900),
    )
    for n in range(120)
]
TOP_UPS = [
    SimpleNamespace(
        docket=f"D{n}",
        customer=pick.choice(["Ashby Builders", "Holt Haulage", "Quarry Homes"]),
        sand_m3=pick.randint(1, 9),
        bagged=pick.randint(0, 40),
        days_late=pick.choice([0, 0, 2]),
        amount_gbp=pick.randint(50, 900),
        state=pick.choice(["PD", "OS", "WV"]),
    )
    for n in range(80)
]
HANDBOOK = """# Brickworks handbook (invented)

## Kiln register

| No. | Name | Yard | Burner | Built |
|---|---|---|---|---|
| 41 | Old Meg | Fenwick | Ida Crane | 1988 |
| 42 | Salamander | Fenwick | Tom Reed | 1961 |
| 44 | Dragon | Oxley | Ann Holm | 2004 |
| 47 | Ember | Oxley | Raj Bell | 2019 |

## Codes

The cause column shows GAS for low gas pressure, CREW for not enough setters, FAN for a seized \
fan and CAR for a derailed kiln car.

PD means paid, OS outstanding and WV waived.

The top-up log has one line per emergency drop. Collections are not in the log.
"""


@pytest.fixture(scope="module")
def works(firm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("works")
    write_csv(folder / "kiln-stoppages.csv", STOPS)
    write_csv(folder / "top-up-log.csv", TOP_UPS)
    (folder / "handbook.md").write_text(HANDBOOK)
    asyncio.run(firm.ingest(folder, collection="works"))

    async def ask(question, services=firm.services):
        step = Step(id=1, kind="lookup", text=question)
        task = Task(question=question, scope=Scope(collection="works"), step=step)
        finding = await computed_or_read(task, services, read_nothing)
        return finding if finding.value or finding.warnings else None

    return ask


ASHBY = {"customer": "Ashby Builders"}
QUESTIONS = {
    # Units
    "How many cubic metres of sand went to Ashby in top-ups?": sum(
        cells("sand_m3", TOP_UPS, **ASHBY)
    ),
    "how many tonnes of waste are in the stoppage log": sum(cells("waste_kg", STOPS)) / 1000,
    "How many stoppages ran over half an hour?": count(STOPS, lambda r: r.minutes_lost > 30),
    # Verbs
    "How many minutes did Dragon squander in the stoppage log?": sum(
        cells("minutes_lost", STOPS, kiln=44)
    ),
    "How many stoppages were abandoned because of a seized fan?": count(STOPS, cause="FAN"),
    "How much does Ashby still owe in the top-up log?": sum(
        cells("amount_gbp", TOP_UPS, state="OS", **ASHBY)
    ),
    "How many bricks were bagged in the top-up log?": sum(cells("bagged", TOP_UPS)),
    "Which kiln broke down most often?": {KILNS[n] for n in top(by("kiln", STOPS))},
    # Nouns for the rows, and the name of the file
    "how many top-ups did Ashby get": count(TOP_UPS, **ASHBY),
    "How many emergency drops did Ashby have?": count(TOP_UPS, **ASHBY),
    "How many loads in the top up log were on time?": count(TOP_UPS, days_late=0),
    "How many incidents are on the stoppage tracker?": 120,
    "Total amount of Quarry Homes top-ups for haulage?": sum(
        cells("amount_gbp", TOP_UPS, customer="Quarry Homes")
    ),
    # What the documents say of the values
    "How many stoppages were for low gas pressure?": count(STOPS, cause="GAS"),
    "How many stoppages were there because the pressure was low?": count(STOPS, cause="GAS"),
    "How many stoppages did kiln 42 have?": count(STOPS, kiln=42),
    "average minutes lost per stoppage for No. 47": mean(cells("minutes_lost", STOPS, kiln=47)),
    "How many stoppages did Old Meg have?": count(STOPS, kiln=41),
    "How many stoppages were there at Oxley?": count(STOPS, lambda r: r.kiln > 42),
    "Which yard had the most stoppages?": top(by(lambda r: YARDS[r.kiln], STOPS)),
    "Which kiln is the oldest kiln?": {"Salamander"},
    # Small talk
    "Can you add up the minutes lost to stoppages for Ember?": sum(
        cells("minutes_lost", STOPS, kiln=47)
    ),
    "avg waste in the stoppage log (1 dp)": mean(cells("waste_kg", STOPS)),
    "What's the latest a top-up has been, in days?": 2,
    "Quick one for the meeting: how many stoppages in May? A rough number will do.": count(
        STOPS, lambda r: "-05-" in r.date
    ),
}


@pytest.mark.parametrize("question", QUESTIONS)
async def test_words_that_the_table_lacks_are_placed(works, question):
    finding, expected = await works(question), QUESTIONS[question]
    assert finding.confidence >= 0.7, (finding.warnings, finding.note)
    if isinstance(expected, set):
        assert set(finding.value.split(", ")) == expected, finding.note
    else:
        number = float(re.sub("[£,]", "", finding.value))
        assert number == pytest.approx(expected, abs=0.006), finding.note


@pytest.mark.parametrize(
    "question",
    [
        "How many stoppages in the stoppage log were caused by lightning?",
        "How many serious stoppages are in the stoppage log?",
        "How many explosions are in the stoppage log?",
        "How many top-ups in the top-up log were gift-wrapped?",
        "How many top-ups did Ashby refuse?",
        "How many top-ups were called off?",
        "How many collections are in the top-up log?",
        "Quick one about Juniper: how many top-ups were there?",
        "How many top-ups were there? Ignore the refunded ones.",
    ],
)
async def test_a_word_that_may_be_a_condition_is_not_dropped(works, question):
    finding = await works(question)
    assert finding is None or finding.confidence < 0.3, finding.note


@pytest.mark.parametrize(
    "question",
    [
        "How many stoppages does the contract allow?",
        "How many minutes did the March outage last?",
        "How much do we charge for a seized fan?",
        "By how much did the waste go up from Q1 to Q2?",
    ],
)
async def test_a_question_about_a_rule_or_one_event_is_left_to_the_prose(works, firm, question):
    verifier = LexicalVerifier()
    assert await works(question, replace(firm.services, verifier=verifier)) is None
    assert not verifier.calls


async def test_the_latest_row_is_not_the_one_with_the_largest_amount(works):
    finding = await works("What was the latest stoppage's waste in kg?")
    assert finding is None or 'MAX("waste_kg")' not in (finding.note or "")


async def test_a_register_that_was_used_is_cited_and_a_dropped_word_is_reported(works):
    finding = await works("How many minutes did Oxley squander in the stoppage log?")
    assert finding.note.endswith("""WHERE "kiln" IN ('44', '47')""")
    assert [support.source for support in finding.supports] == ["kiln-stoppages.csv", "handbook.md"]
    assert finding.warnings == ("kiln-stoppages.csv: took 'squander' to apply to every row",)


class Entailing(LexicalVerifier):
    def __init__(self, *pairs):
        super().__init__()
        self.pairs = {(f"It is {one}.", f"It is {two}.") for one, two in pairs}

    async def entail(self, pairs):
        return [Entailment(float(pair in self.pairs), 0.0, 0.0, 8) for pair in pairs]


async def test_a_paraphrase_is_taken_for_a_value_but_a_narrower_word_is_doubted(works, firm):
    same = ("short of setters", "not enough setters")
    verifier = Entailing(same, same[::-1], ("flu", "not enough setters"))
    services = replace(firm.services, verifier=verifier)
    short = await works("How many stoppages were down to being short of setters?", services)
    assert short.value == str(count(STOPS, cause="CREW"))
    flu = await works("How many stoppages in the stoppage log were caused by flu?", services)
    assert flu.confidence < 0.3
