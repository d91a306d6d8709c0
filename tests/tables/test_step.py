import sqlite3
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Column, Table
from manyhop.engine.errors import TooLarge
from manyhop.engine.models.protocols import Entailment, Relevance
from manyhop.engine.tables.frame import Frame
from manyhop.engine.tables.intent import interpret
from manyhop.engine.tables.results import compute
from manyhop.engine.tables.settings import TableSettings
from manyhop.engine.tables.step import likely_tables
from tests.models.fakes import LexicalVerifier, ScriptedGenerator
from tests.tables.conftest import Firm
from tests.tables.invented import ORDERS, TRIPS
from tests.tables.test_questions import QUESTIONS, count


async def ingest(firm, folder, files, **options):
    for name, text in files.items():
        (folder / name).write_text(text)
    await firm.ingest(*(folder / name for name in files), collection=folder.name, **options)


async def test_a_count_cites_the_table_and_its_codes_and_shows_the_query(firm):
    finding = await firm.ask("How many trips did the Heron make?")
    assert finding.note == """SELECT COUNT(*) FROM "trips_2031" WHERE "van" IN ('V3')"""
    table, code = finding.supports
    assert (table.source, table.location) == ("trips_2031.csv", "rows 2-151")
    assert table.quote == ",".join(vars(TRIPS[0]))
    assert (code.source, code.quote) == ("handbook.md", "| V3 | Heron |")
    assert not firm.services.generator.requests


async def test_restricted_tables_and_aliases_stay_unseen_after_others_loaded_them(firm, tmp_path):
    await ingest(firm, tmp_path, {"jobs.csv": "job,site\nJ1,S1\nJ2,S1\nJ3,S2\n"})
    secret = {
        "sites.md": "| Code | Name |\n|-|-|\n| S1 | Foxglove |\n| S2 | Harebell |\n",
        "bonuses.csv": "name,bonus\nOla,500\nUma,700\n",
    }
    await ingest(firm, tmp_path, secret, groups=("board",))
    for groups, site, bonus in ((("board",), "Foxglove", "1,200"), ((), "S1", None)):
        scope = {"collection": tmp_path.name, "groups": groups}
        assert (await firm.ask("Which site had the most jobs?", **scope)).value == site
        finding = await firm.ask("What is the total bonus?", **scope)
        assert finding.value == bonus
    assert "bonuses" not in finding.model_dump_json()


async def test_a_replaced_file_gives_the_new_total(firm, tmp_path):
    for cost, total in (("£1.50", "£3.50"), ("£1000", "£1,002")):
        await ingest(firm, tmp_path, {"repairs.csv": f"part,cost\nfan,£2\npump,{cost}\n"})
        assert (await firm.ask("Total cost of repairs?", collection=tmp_path.name)).value == total


async def test_look_alike_tables_are_told_apart_by_heading_or_else_doubted(firm, tmp_path):
    part = "## {}\n\nIn thousands\n\n| Depot | Units |\n|-|-|\n| Ash | {} |\n| Elm | 5 |\n\n"
    text = "# Output\n\n" + part.format("North", 1) + part.format("South", 2)
    await ingest(firm, tmp_path, {"output.md": text})
    south = await firm.ask("Total units in the South?", collection=tmp_path.name)
    assert (south.value, south.confidence > 0.5) == ("7 thousand", True)
    either = await firm.ask("Total units?", collection=tmp_path.name)
    assert either.confidence < 0.3
    assert "fits the question as well" in either.warnings[0]


@pytest.mark.parametrize(
    ("text", "question", "reason"),
    [
        ("day,cost\n01/02/2031,5\n03/04/2031,6\n", "How many repairs in March?", "date_order"),
        ("part;cost\nfan;1.234\npump;2.500\n", "Total cost of repairs?", "decimal_mark"),
        ("cost,currency\n5,EUR\n6,USD\n", "Total cost of repairs?", "more than one currency"),
    ],
)
async def test_an_ambiguous_column_is_named_instead_of_computed(
    firm, tmp_path, text, question, reason
):
    await ingest(firm, tmp_path, {"repairs.csv": text})
    finding = await firm.ask(question, collection=tmp_path.name)
    assert finding.confidence < 0.3
    assert reason in " ".join(finding.warnings)


async def test_a_value_typed_in_several_ways_is_one_value(firm, tmp_path):
    text = "id,status\n1,late\n2,LATE\n3,late.\n4,ｌａｔｅ\n5,fine\n6,fine\n"
    await ingest(firm, tmp_path, {"parcels.csv": text})
    for question, value in (("How many parcels are late?", "4"), ("Commonest status?", "late")):
        assert (await firm.ask(question, collection=tmp_path.name)).value == value


async def test_a_month_kept_as_text_and_revenue_beside_a_price(firm, tmp_path):
    text = "Month,Unit price,Revenue\nJan,2,40\nJan,3,9\nFeb,2,10\n"
    await ingest(firm, tmp_path, {"sales.csv": text})
    assert (await firm.ask("Total sales in January?", collection=tmp_path.name)).value == "49"


async def test_a_log_that_is_not_named_is_doubted_beside_another_table(firm, tmp_path):
    files = {
        "complaints.csv": "ref,shop,visitors\nC1,Ash,4\nC2,Ash,3\n",
        "review.md": "# Review\n\n| Shop | Visitors |\n|-|-|\n| Ash | 900 |\n| Elm | 700 |\n",
    }
    await ingest(firm, tmp_path, files)
    assert (await firm.ask("Total visitors at Ash?", collection=tmp_path.name)).confidence < 0.3
    named = await firm.ask("Total visitors in complaints at Ash?", collection=tmp_path.name)
    assert (named.value, named.confidence) == ("7", 0.95)


async def test_names_and_values_stay_text_in_the_query(firm, tmp_path):
    text = 'firm,"fee ""net"""\nO\'Dell; DROP TABLE x --,4\nAsh,5\n'
    await ingest(firm, tmp_path, {"fees.csv": text})
    question = "Total net fee for O'Dell; DROP TABLE x --"
    assert (await firm.ask(question, collection=tmp_path.name)).value == "4"


class Judge(LexicalVerifier):
    """Takes the words of each set to mean the same, and couriers to be vans."""

    def __init__(self, *same):
        self.same = same

    async def entail(self, pairs):
        agree = [any(p[6:-1] in s and h[6:-1] in s for s in self.same) for p, h in pairs]
        return [Entailment(float(yes), 1.0 - yes, 0.0, 8) for yes in agree]

    async def rerank(self, pairs):
        return [Relevance(0 if text.startswith("van:") else -11, 8) for _, text in pairs]


async def test_models_place_the_words_that_the_table_lacks(firm):
    generator = ScriptedGenerator("product is Mug")
    judge = Judge({"scrapped", "cancelled"}, {"cups", "mug", "teapot"})
    services = replace(firm.services, verifier=judge, generator=generator)
    scrapped = await firm.ask("How many orders were scrapped?", services)
    assert scrapped.value == str(count(ORDERS, status="cancelled"))
    assert (await firm.ask("Which courier made the most trips?", services)).value == "Heron"
    assert not generator.requests

    cups = await firm.ask("How many orders were for cups?", services)
    assert cups.value == str(count(ORDERS, product="Mug"))
    assert cups.warnings == ("orders.csv: read 'cups' as Mug",)
    assert "product is Teapot" in generator.requests[0].regex


async def test_the_planner_sees_only_data_tables_that_fit(firm):
    catalog = await firm.services.retriever.catalog(Scope())
    assert likely_tables("Which van had the most faults on trips?", catalog) == (
        f"Trips 2031 ({', '.join(vars(TRIPS[0]))})",
    )
    assert likely_tables("Who directed Glass Harbor?", catalog) == ()


FRAME = Frame(
    Table(
        id="t",
        document_id="d",
        source="orders.csv",
        location="",
        title="Orders",
        columns=tuple(
            Column(name=name, type="date" if "date" in name else kind)
            for name, value in vars(ORDERS[0]).items()
            for kind in ["integer" if isinstance(value, int) else "text"]
        ),
        rows=tuple(tuple(vars(order).values()) for order in ORDERS),
    )
)


@pytest.mark.parametrize(
    "sql", ["DELETE FROM orders", "ATTACH ':memory:' AS other", "PRAGMA query_only = 0"]
)
def test_the_database_only_reads(sql):
    with pytest.raises(sqlite3.DatabaseError, match="not authorized"):
        FRAME.run(sql, 5, 10)


def test_a_query_is_limited_in_time_and_rows():
    with pytest.raises(TooLarge, match=r"tables\.timeout_s"):
        FRAME.run("SELECT COUNT(*) FROM orders a, orders b, orders c, orders d", 0.01, 10)
    _, query = interpret("Which orders are late?", FRAME, {})
    result = compute(query, FRAME, TableSettings(max_result_rows=3), yes_no=False)
    assert result.value == "SO-1000, SO-1001, SO-1002"
    assert result.doubts[0].reason == "only the first 3 results are given"


WORDS = sorted({word for question in QUESTIONS for word in question.split()} | {"31 Feb", "0"})


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).map(" ".join))
def test_any_question_gives_a_query_that_runs_or_none(question):
    _, query = interpret(question, FRAME, {})
    if query:
        assert compute(query, FRAME, TableSettings(), yes_no=False).sql.startswith("SELECT")


async def test_a_value_in_several_cases_is_given_as_most_rows_spell_it(tmp_path):
    (path := tmp_path / "invoices.csv").write_text("supplier,amount\nASH,5\nAsh,5\nAsh,5\nElm,12\n")
    firm = Firm(tmp_path / "data")
    await firm.ingest(path)
    assert (await firm.ask("Which supplier has the highest total invoice amount?")).value == "Ash"
    firm.database.dispose()
