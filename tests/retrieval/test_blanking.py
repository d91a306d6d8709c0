"""What a deletion takes out of stored jobs and results. The documents are invented."""

from manyhop.engine.store.blanking import DELETED, Blanker


def support(document_id, quote):
    return {"document_id": document_id, "quote": quote}


def blanked(data):
    return Blanker(data, lambda found: found["document_id"] == "memo")(data)


def test_a_value_goes_wherever_it_was_repeated_but_only_as_a_whole():
    log = [
        {"question": "How many vans has the depot?"},
        {"finding": {"value": "1", "supports": [support("memo", "Tarn has 1 van.")]}},
        {"text": "Add 1 to #1, not 15 or 1.5"},
        {"answer": "1", "explanation": "It has 1 [1].", "citations": [support("b", "Bay 1.")]},
    ]
    assert blanked(log)[1:] == [
        {"finding": {"value": DELETED, "supports": [support("memo", DELETED)]}},
        {"text": f"Add {DELETED} to #1, not 15 or 1.5"},
        {
            "answer": DELETED,
            "explanation": f"It has {DELETED} [1].",
            "citations": [support("b", "Bay 1.")],
        },
    ]


def test_a_value_that_the_asker_or_another_document_gave_stays():
    rivals = [
        {"value": value, "support": support("memo", f"It is {value}."), "relation": "weaker"}
        for value in ("30 days", "Tarn", "45 days")
    ]
    finding = {"value": "30 days", "supports": [support("rules", "30 days.")], "rivals": rivals}
    _, after = blanked([{"question": "The term at tarn?"}, finding])
    assert after["value"] == "30 days"
    assert [rival["value"] for rival in after["rivals"]] == ["30 days", "Tarn", DELETED]


def test_a_result_loses_a_total_and_chinese_values():
    result = {
        "question": "总数是多少？",
        "answer": "137",
        "answers": ["137"],
        "explanation": "青禾仓库共有137单。",
        "citations": [support("memo", "订单,仓库")],
        "steps": [{"text": "哪个仓库？", "answer": "青禾"}],
    }
    after = blanked(result)
    assert (after["answer"], after["answers"]) == (DELETED, ["137"])
    assert after["explanation"] == f"{DELETED}仓库共有{DELETED}单。"


def test_the_figures_of_a_worked_sum_go_with_their_document():
    result = {
        "question": "What did the 3 repairs come to?",
        "answer": "£540",
        "explanation": "£540 [1] [2]. (12 hours at £45 per hour is £540.) For 3 repairs.",
        "citations": [
            support("rates", "Labour is £45 per hour."),
            support("memo", "The 3 repairs took 12 hours."),
        ],
    }
    said = blanked(result)["explanation"]
    assert f"({DELETED} hours at £45 per hour" in said
    assert "For 3 repairs" in said


def test_a_warning_loses_the_members_of_a_list():
    members = [{"value": "Ann Lee"}, {"value": "Bo Ek"}]
    listed = {"items": members, "supports": [support("memo", "Ann Lee and Bo Ek left.")]}
    log = [{"finding": listed}, {"warnings": ["step 2 found nothing for Bo Ek"]}]
    assert blanked(log)[1] == {"warnings": [f"step 2 found nothing for {DELETED}"]}
