"""Questions as staff type them, on an invented laundry's log with a system's own short headers."""

import asyncio
import csv
import random
import re
from statistics import mean
from types import SimpleNamespace

import pytest

from manyhop.engine.access import Scope
from manyhop.engine.reasoning.types import Finding, Step, Support, Task
from manyhop.engine.tables.step import computed_or_read
from tests.tables.test_questions import by, cells, count, top

pick = random.Random(5)
HEADERS = {
    "number": "Wash #",
    "date": "WASH_DT",
    "customer": "CUST_NAME",
    "state": "ship_state",
    "person": "Checked By",
    "weight": "Weight (kg)",
    "rejected": "SHEETS_REJ",
    "delay": "DLY_MIN",
    "hardness": "TDS",
    "charge": "NET_CHG",
    "parts": "parts_cost",
    "passed": "qc_pass",
    "after": "After Hrs",
    "hours": "Labour Hrs",
    "order": "PO No",
}
WASHES = [
    SimpleNamespace(
        number=7000 + n,
        date=f"2031-0{n % 6 + 1}-{n % 27 + 1:02}",
        customer=pick.choice(["Alder Inn", "Birch Spa", "Cedar Hostel"]),
        state=pick.choice(["TX", "NM", "OK"]),
        person=pick.choice(["Ann Holm", "Raj Bell", "Raj Bell", "Ida Crane"]),
        weight=pick.randint(20, 400),
        rejected=pick.randint(1, 30),
        delay=pick.choice([0, 0, 10, 25]),
        hardness=pick.randint(100, 500),
        charge=pick.randint(200, 900),
        parts=pick.randint(1, 9),
        passed=pick.choice("YYN"),
        after=pick.choice("YN"),
        hours=pick.randint(1, 6),
        order=pick.choice(["", f"PO{n}"]),
    )
    for n in range(150)
]
ALDER = {"customer": "Alder Inn"}


async def read_nothing(task, services):
    return Finding()


@pytest.fixture(scope="module")
def laundry(firm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("laundry")
    with (folder / "washes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([HEADERS.values(), *(vars(row).values() for row in WASHES)])
    (folder / "terms.md").write_text("# Terms (invented)\n\n- TDS: water hardness, in ppm.\n")
    asyncio.run(firm.ingest(folder, collection="laundry"))

    async def ask(question, read=read_nothing):
        step = Step(id=1, kind="lookup", text=question)
        task = Task(question=question, scope=Scope(collection="laundry"), step=step)
        return await computed_or_read(task, firm.services, read)

    return ask


QUESTIONS = {
    # Headers
    "How many washes did Alder Inn have?": count(WASHES, **ALDER),
    "How many sheets were rejected for Alder Inn?": sum(cells("rejected", WASHES, **ALDER)),
    "How many washes were delayed more than 15 minutes?": count(WASHES, delay=25),
    "Average water hardness of the Alder Inn washes?": mean(cells("hardness", WASHES, **ALDER)),
    "How many washes went to Texas?": count(WASHES, state="TX"),
    "Who checked the most washes?": top(by("person", WASHES)),
    "Which inspector did the most washes?": top(by("person", WASHES)),
    # Yes/no columns, and empty cells
    "How many washes failed QC?": count(WASHES, passed="N"),
    "Total labour hours on Alder Inn washes?": sum(cells("hours", WASHES, **ALDER)),
    "How many washes have no PO?": count(WASHES, order=""),
    # Wording
    "no. of washes in June": count(WASHES, lambda row: "-06-" in row.date),
    "avarage weight of washes in Febuary": mean(r.weight for r in WASHES if "-02-" in r.date),
    "washes over 300 kg, count pls": count(WASHES, lambda row: row.weight > 300),
    "How many washes for Alder Inn, including any that failed?": count(WASHES, **ALDER),
    "How many washes for Alder Inn, including Birch Spa?": count(
        WASHES, lambda row: row.customer != "Cedar Hostel"
    ),
    # Remarks
    "I'm ringing Alder Inn this afternoon, what's their average weight?": mean(
        cells("weight", WASHES, **ALDER)
    ),
    "The board wants to know how many washes failed QC. Can you check?": count(WASHES, passed="N"),
}


@pytest.mark.parametrize("question", QUESTIONS)
async def test_a_question_is_read_against_short_headers(laundry, question):
    finding, expected = await laundry(question), QUESTIONS[question]
    assert finding.confidence >= 0.5, (finding.warnings, finding.note)
    if isinstance(expected, set):
        assert set(finding.value.split(", ")) == expected, finding.note
    else:
        number = float(re.sub(r"[^\d.]", "", finding.value))
        assert number == pytest.approx(expected, abs=0.006), finding.note


@pytest.mark.parametrize(
    "question",
    [
        "What is the average customer rating of the washes?",
        "How many linen sheets were rejected?",
        "Total parts cost of the washes, including labour?",
        "Total net charge of the washes, including postage?",
        "Total miles for the Alder Inn washes?",
        "How many miles did the Alder Inn washes travel?",
        "I'm ringing zedco this afternoon, what's their average weight?",
        "I'm ringing Zedco this afternoon, what's their average weight?",
        "For the March board meeting, how many washes failed QC?",
        "How many washes were rewashed after being checked?",
    ],
)
async def test_what_the_log_lacks_is_not_replaced_by_what_it_has(laundry, question):
    finding = await laundry(question)
    assert finding.value is None or finding.confidence < 0.3, finding.note


def reading(source, confidence):
    async def read(task, services):
        quote = Support(
            document_id=source, passage_id="p", source=source, location="", quote="7", is_row=True
        )
        return Finding(value="7", confidence=confidence, supports=(quote,))

    return read


async def test_one_row_does_not_answer_for_a_total_that_cannot_be_computed(laundry):
    finding = await laundry("Total weight of Alder Inn washes in 2019?", reading("washes.csv", 0.9))
    assert (finding.value, finding.whole_log) == (None, "washes.csv")


async def test_a_reading_that_lands_in_a_log_is_replaced_by_its_total(laundry):
    finding = await laundry("sheets rejected for Alder Inn?", reading("washes.csv", 0.9))
    assert finding.value == f"{sum(cells('rejected', WASHES, **ALDER)):,}"


async def test_one_row_does_answer_for_itself(laundry):
    finding = await laundry("Who vouched for wash 7003?", reading("washes.csv", 0.9))
    assert (finding.value, finding.whole_log) == ("7", None)


async def test_a_table_that_is_not_named_answers_only_where_no_document_does(laundry):
    question = "How many were for Alder Inn?"
    assert (await laundry(question, reading("report.md", 0.9))).value == "7"
    assert (await laundry(question, reading("report.md", 0.2))).value == str(count(WASHES, **ALDER))
