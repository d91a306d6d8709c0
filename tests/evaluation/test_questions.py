import json
from collections import Counter

import pytest

from manyhop.engine.errors import BadInput
from manyhop.learning.credit.values import closeness
from manyhop.learning.evaluation.questions import read_questions
from manyhop.learning.evaluation.scoring import f1, however_spelt, mentions
from manyhop.learning.evaluation.suites import builtin_cases, builtin_files
from manyhop.serving.demo import DOCUMENTS

ROWS = [
    {"id": "007", "question": "Who, by name, runs Åsa's café?", "answers": ["Lee, Ann", "Ann"]},
    {"id": "8", "question": "What is the fee?", "answers": ["1.50"]},
]
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)
CSV = """id,question,answers
007,"Who, by name, runs Åsa's café?","Lee, Ann|Ann"
8,What is the fee?,1.50
"""


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_questions(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("q.jsonl", LINES, "utf-8"),
        ("q.JSONL", f"\n{LINES}\n\n".replace("\n", "\r\n"), "utf-8-sig"),
        (
            "q.jsonl",
            LINES.replace('"8"', "8").replace('"answers": ["1.50"]', '"answer": 1.50'),
            "utf-16",
        ),
        ("q.json", json.dumps(ROWS, indent=2), "utf-8"),
        ("q.csv", CSV, "utf-8-sig"),
        ("q.csv", CSV.replace('"Lee, Ann|Ann"', "\"['Lee, Ann', 'Ann']\""), "utf-8"),
        (
            "q.csv",
            "Our tests;;;\n\nID;Question ;Expected Answer;Answer 2;Notes\n"
            "007;Who, by name, runs Åsa's café?;Lee, Ann;Ann;x\n;;;\n8;What is the fee?;1.50;;\n",
            "utf-16",
        ),
    ],
)
def test_a_file_gives_the_same_cases_however_it_was_saved(tmp_path, name, text, encoding):
    cases = read(tmp_path, name, text, encoding)
    assert [case.model_dump(exclude_defaults=True) for case in cases] == ROWS


def test_no_label_differs_from_no_answer(tmp_path):
    unlabelled, unanswerable = read(
        tmp_path, "q.csv", "question,answer,status\nA?,,\nB?,,Not found"
    )
    assert (unlabelled.id, unlabelled.expected_status) == ("1", None)
    assert (unanswerable.id, unanswerable.expected_status) == ("2", "not_found")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.jsonl", '{"question": "A?"}\n\n{"question": "B?"', "line 3 is not valid JSON"),
        ("q.jsonl", '{"question": "A?"}\n{"text": "B?"}', "line 2: question"),
        ("q.jsonl", '{"question": "A?", "status": "fine"}', "line 1: status"),
        ("q.jsonl", '{"question": "A?", "id": 2}\n{"question": "B?"}', "two questions have the id"),
        ("q.jsonl", "\n", "no questions"),
        ("q.csv", "question,answer\nWho, by name?,Ann\nWho else?,Bo", "line 2 has more cells"),
        ("q.csv", "Who?,Ann\nWhere?,Brno", "no column is headed"),
        ("q.docx", "Who?", "questions come as"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, name, text)


def test_the_built_in_suite_fits_the_demos_documents():
    cases = builtin_cases()
    texts = {name: contents.decode() for name, contents in builtin_files(DOCUMENTS)}
    sizes = Counter(case.category for case in cases)
    assert sizes.keys() == {"baseline", "ambiguous", "adversarial"} and min(sizes.values()) >= 15
    computed = {"1,215,000 euros", str(texts["orders.csv"].count(",late"))}
    for case in cases:
        sources = " ".join(texts[name] for name in case.sources)
        for label in (*(case.answers or ()), *case.facts, *case.step_answers, *case.outdated):
            assert label in computed or mentions(sources, label), case.id


@pytest.mark.parametrize(
    "labels",
    [
        ("2031-04-03", "1950-01-13", "2031-05"),
        ("03/04/2031", "13/01/1950", "May-31"),
        ("4/3/31", "1/13/50", "May-31"),
        ("03-Apr-31", "13-Jan-50", "May 2031"),
        ('"April 3rd, 2031"', "13.01.1950", "2031年5月"),
    ],
)
def test_gold_dates_score_the_same_however_they_were_saved(tmp_path, labels):
    def scores(labels):
        cases = read(tmp_path, "q.csv", "question,answer\n" + "".join(f"q,{x}\n" for x in labels))
        given = ("3 April 2031", "2031-04-03", "4 March 2031", "January 1950", "May 2031", None)
        return [
            (however_spelt(f1, answer, case.answers), closeness(answer, case.answers))
            for case in cases
            for answer in given
        ]

    clean = scores(("3 April 2031", "13 January 1950", "May 2031"))
    assert scores(labels) == clean
    assert (clean[0], clean[1], clean[2][1]) == ((1, 1), (1, 1), 0)


def test_a_gold_date_that_nothing_settles_is_refused(tmp_path):
    with pytest.raises(BadInput, match="03/04/2031 could be day first or month first"):
        read(tmp_path, "q.csv", "question,answer\nWhen?,03/04/2031\nWhich version?,1.2.10\n")
