"""Each expected answer is computed here in plain Python, from the rows that were written."""

import datetime
import re
from collections import defaultdict
from statistics import mean, median

import pytest

from tests.tables.invented import ORDERS, STAFF, STOCK, TICKETS, TRIPS, VANS


def rows(table, test=lambda row: True, **equal):
    return [r for r in table if test(r) and all(getattr(r, k) == v for k, v in equal.items())]


def count(table, test=lambda row: True, **equal):
    return len(rows(table, test, **equal))


def cells(column, table, test=lambda row: True, **equal):
    return [getattr(row, column) for row in rows(table, test, **equal)]


def by(key, table, column=None, aggregate=sum):
    groups = defaultdict(list)
    for row in table:
        label = key(row) if callable(key) else getattr(row, key)
        groups[label].append(getattr(row, column) if column else 1)
    return {label: aggregate(values) for label, values in groups.items()}


def top(totals, choose=max):
    return {label for label, value in totals.items() if value == choose(totals.values())}


def dated(first, last, column="order_date"):
    return lambda row: first <= getattr(row, column) <= last


def date(text):
    return datetime.date.fromisoformat(text)


def vans(codes):
    return {VANS[code] for code in codes}


SPEND = by("customer", ORDERS, "amount_usd")
BY_REGION = by("region", ORDERS)

QUESTIONS = {
    # Counts
    "How many orders are late?": 137,
    "How many of the 400 orders arrived late?": 137,
    "how many orders do we have": 400,
    "What's the total number of cancelled orders?": count(ORDERS, status="cancelled"),
    "How many cancellations were there?": count(ORDERS, status="cancelled"),
    "How many orders weren't late?": 263,
    "HOW MANY LATE ORDERS IN THE NORTH": count(ORDERS, status="late", region="North"),
    "How many orders came from East or West?": BY_REGION["East"] + BY_REGION["West"],
    "Count the orders excluding mugs and vases": count(ORDERS, lambda r: r.product[0] in "TD"),
    "How many orders did Cedar Foods North place?": count(ORDERS, customer="Cedar Foods North"),
    "number of orders from cedar foods": count(ORDERS, customer="Cedar Foods"),
    "How many orders did Damson make?": count(ORDERS, customer="Damson Hotels"),
    "how many teapott orders": count(ORDERS, product="Teapot"),
    "How many more orders did North have than South?": abs(BY_REGION["North"] - BY_REGION["South"]),
    "How many people work in IT?": count(STAFF, department="IT"),
    "How many employees are on grade A?": count(STAFF, grade="A"),
    "How many tickets were escalated?": count(TICKETS, Escalated="yes"),
    "How many high priority tickets were not escalated?": count(
        TICKETS, Priority="High", Escalated="no"
    ),
    "How many tickets have not been closed?": count(TICKETS, Closed=""),
    "How many trips went from Brno to Graz?": count(TRIPS, origin="Brno", destination="Graz"),
    "Are there any cancelled orders for vases?": "yes",
    "How many times did the Heron have a brakes fault?": count(TRIPS, van="V3", fault_code="BR"),
    # Distinct counts
    "How many different customers ordered in March?": len(
        set(cells("customer", ORDERS, dated("2031-03-01", "2031-03-31")))
    ),
    "How many regions are there in the orders?": 4,
    "How many customers placed more than 80 orders?": sum(
        n > 80 for n in by("customer", ORDERS).values()
    ),
    "How many vans had a tyre puncture?": 4,
    "On how many days did the Heron make a trip?": len(set(cells("date", TRIPS, van="V3"))),
    # Thresholds
    "How many orders were over $5,000?": count(ORDERS, lambda r: r.amount_usd > 5000),
    "How many orders had a quantity of at least 50?": count(ORDERS, lambda r: r.quantity >= 50),
    "How many orders were for between 10 and 20 units?": count(
        ORDERS, lambda r: 10 <= r.quantity <= 20
    ),
    "How many trips waited 90 minutes or more?": count(TRIPS, lambda r: r.waiting_minutes >= 90),
    "How many trips waited over two hours?": count(TRIPS, lambda r: r.waiting_minutes > 120),
    "How many trips carried fewer than 3 pallets?": count(TRIPS, lambda r: r.pallets < 3),
    "How many trips had no pallets?": count(TRIPS, pallets=0),
    "How many tickets got a rating of 5?": count(TICKETS, Rating=5),
    "How many staff earn more than 60k?": count(STAFF, lambda r: r.salary > 60_000),
    # Periods
    "How many orders in Feb 2031?": count(ORDERS, dated("2031-02-01", "2031-02-28")),
    "How many orders were placed in 2030?": count(ORDERS, dated("2030", "2031")),
    "How many late orders in Q2 2031?": count(ORDERS, dated("2031-04", "2031-07"), status="late"),
    "Orders count in the first half of 2031": count(ORDERS, dated("2031-01", "2031-07")),
    "How many orders from November to February 2031?": count(ORDERS, dated("2030-11", "2031-03")),
    "How many orders between 3 and 17 May 2031?": count(ORDERS, dated("2031-05-03", "2031-05-17")),
    "How many orders after 2031-08-15?": count(ORDERS, dated("2031-08-16", "2032")),
    "How many orders before December 2030?": count(ORDERS, dated("2030", "2030-12")),
    "How many orders in January and March?": count(
        ORDERS, lambda r: r.order_date[5:7] in ("01", "03")
    ),
    "How many trips were on Mondays?": count(TRIPS, lambda r: date(r.date).weekday() == 0),
    "How many tickets were closed in March?": count(TICKETS, dated("2031-03", "2031-04", "Closed")),
    "How many tickets were opened in March?": count(TICKETS, dated("2031-03", "2031-04", "Opened")),
    "How many employees joined before 2020?": count(STAFF, lambda r: r.joined < 2020),
    # Sums and averages
    "What is the total value of late orders?": sum(cells("amount_usd", ORDERS, status="late")),
    "How much did Birch & Sons spend?": SPEND["Birch & Sons"],
    "total revenue in the south": sum(cells("amount_usd", ORDERS, region="South")),
    "How many units of dinner plates were ordered?": sum(
        cells("quantity", ORDERS, product="Dinner plate")
    ),
    "How many pallets did the Heron carry in total?": sum(cells("pallets", TRIPS, van="V3")),
    "How many hours of waiting were there on trips?": sum(cells("waiting_minutes", TRIPS)) / 60,
    "What is the average order amount in the West?": mean(
        cells("amount_usd", ORDERS, region="West")
    ),
    "What's the mean salary in Glazing?": mean(cells("salary", STAFF, department="Glazing")),
    "What is the median salary?": median(cells("salary", STAFF)),
    "Average rating of tickets assigned to Ines?": mean(
        cells("Rating", TICKETS, Assignee="Ines Moravec")
    ),
    "On average, how many pallets per trip?": mean(cells("pallets", TRIPS)),
    "What is the average number of trips per month?": 25,
    # Codes and their names
    "How many trips had a tyre puncture?": count(TRIPS, fault_code="TY"),
    "How many trips had engine faults?": count(TRIPS, fault_code="EN"),
    "how many routine trips did the kingfisher do": count(TRIPS, van="V1"),
    "How many trips did the Wagtail make in April?": count(
        TRIPS, dated("2031-04", "2031-05", "date"), van="V4"
    ),
    "Which van made the most trips?": vans(top(by("van", TRIPS))),
    "What was the most common fault?": {"Tyre puncture"},
    # Extremes and rankings
    "What was the largest order amount?": max(cells("amount_usd", ORDERS)),
    "What's the lowest salary in Sales?": min(cells("salary", STAFF, department="Sales")),
    "What was the longest wait on a trip?": max(cells("waiting_minutes", TRIPS)),
    "When was the first order from Alder Mills?": {
        min(cells("order_date", ORDERS, customer="Alder Mills Ltd"))
    },
    "Who has the highest salary?": top(by("name", STAFF, "salary", max)),
    "Which employee earns the least?": top(by("name", STAFF, "salary", min), min),
    "Which customer spent the most?": top(SPEND),
    "Which customer placed the largest single order by amount?": top(
        by("customer", ORDERS, "amount_usd", max)
    ),
    "Which region has the fewest late orders?": top(by("region", rows(ORDERS, status="late")), min),
    "Which product sold the most units?": top(by("product", ORDERS, "quantity")),
    "Which department has the highest average salary?": top(
        by("department", STAFF, "salary", mean)
    ),
    "Which van had the longest wait?": vans(top(by("van", TRIPS, "waiting_minutes", max))),
    "Which vehicle had the most waiting minutes?": vans(top(by("van", TRIPS, "waiting_minutes"))),
    "In which month were the most trips made?": top(
        by(lambda r: date(r.date).strftime("%B %Y"), TRIPS)
    ),
    "Who handled the most tickets?": top(by("Assignee", TICKETS)),
    "Which customer has the second highest total amount?": {sorted(SPEND, key=SPEND.get)[-2]},
    "What are the top 3 customers by revenue?": set(sorted(SPEND, key=SPEND.get)[-3:]),
    "Did East or West have more orders?": top({r: BY_REGION[r] for r in ("East", "West")}),
    "What was the fault of the trip with the longest wait?": {
        {"TY": "Tyre puncture", "EN": "Engine", "BR": "Brakes"}[code]
        for code in top(by("fault_code", TRIPS, "waiting_minutes", max))
    },
    "What was the highest monthly total of pallets?": max(
        by(lambda r: r.date[:7], TRIPS, "pallets").values()
    ),
    "What was the most expensive order?": top(by("order_id", ORDERS, "amount_usd")),
    # Shares, lists and groups
    "What percentage of orders are late?": 34.25,
    "What is the cancellation rate of orders in the East?": 100
    * count(ORDERS, region="East", status="cancelled")
    / BY_REGION["East"],
    "What share of North orders were cancelled?": 100
    * count(ORDERS, region="North", status="cancelled")
    / BY_REGION["North"],
    "What proportion of revenue came from teapots?": 100
    * sum(cells("amount_usd", ORDERS, product="Teapot"))
    / sum(SPEND.values()),
    "Which customers had cancelled orders over $8,500?": set(
        cells("customer", ORDERS, lambda r: r.amount_usd > 8500, status="cancelled")
    ),
    "How many orders per region?": {f"{region}: {n}" for region, n in BY_REGION.items()},
    "What is the status of order SO-1003?": {"late"},
    # Chinese
    "青禾仓库的入库单数量是多少？": count(STOCK, 仓库="青禾"),
    "青禾仓库有多少张入库单？": count(STOCK, 仓库="青禾"),
    "统计一下金额在500元以上的入库单有多少张": count(STOCK, lambda row: row.金额 >= 500),
    "金额500以下的入库单有多少？": count(STOCK, lambda row: row.金额 <= 500),
    "白石的总金额是多少钱？": sum(cells("金额", STOCK, 仓库="白石")),
    "白石的总金额是多少？": sum(cells("金额", STOCK, 仓库="白石")),
    "哪个仓库的平均金额最高？": top(by("仓库", STOCK, "金额", mean)),
    "2031年2月金额超过500的入库单有多少？": count(
        STOCK, lambda r: r.金额 > 500 and "-02-" in r.日期
    ),
}


@pytest.mark.parametrize("question", QUESTIONS)
async def test_a_question_is_computed_over_the_whole_table(firm, question):
    finding, expected = await firm.ask(question), QUESTIONS[question]
    assert finding.confidence >= 0.5, (finding.warnings, finding.note)
    if isinstance(expected, set):
        assert set(finding.value.split(", ")) == expected, finding.note
    elif isinstance(expected, str):
        assert finding.value == expected
    else:
        number = float(re.sub(r"[$,%]", "", finding.value))
        assert number == pytest.approx(expected, abs=0.006), finding.note


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("How many orders were refunded?", "refunded"),
        ("How many orders came from Juniper Cafes?", "Juniper"),
        ("How many orders were lost?", "lost"),
        ("How many orders this year?", "name the year"),
        ("total revenue from saucers", "saucers"),
        ("How many trips did V9 make?", "9"),
        ("How many orders in 2027?", "covers 2030-10"),
        ("How many orders last month?", "last"),
        ("How many orders on 01/02/2031?", "day first"),
        ("How many orders were above the average amount?", "above"),
        ("What is the average age of staff?", "age"),
        ("How many trips were not in the rain?", "not"),
        ("How long do I have to pay for an order?", ""),
        ("What is the capital of Norway?", ""),
        ("How many invoices were sent in March?", ""),
    ],
)
async def test_a_condition_that_cannot_be_linked_never_gives_the_unfiltered_total(
    firm, question, named
):
    finding = await firm.ask(question)
    assert finding.value is None or (not named and finding.confidence < 0.3), finding.note
    assert named in " ".join(finding.warnings)


@pytest.mark.parametrize(
    "question", ["How many tickets did Lind handle?", "How many trips in Linz?"]
)
async def test_an_ambiguous_name_is_doubtful_and_says_why(firm, question):
    finding = await firm.ask(question)
    assert finding.confidence < 0.3
    assert finding.warnings
