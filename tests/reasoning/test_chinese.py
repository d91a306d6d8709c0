"""Chinese questions through the whole engine. The models are scripted, the documents invented."""

import types

import pytest

from manyhop.client.types import Query
from manyhop.engine.access import OPERATOR
from manyhop.engine.local import open_engine
from manyhop.engine.settings import Settings
from tests.models.fakes import HashEmbedder, LexicalVerifier, ScriptedGenerator

ORDERS = "订单号,状态\n" + "".join(f"D{n},{'延误' if n < 37 else '准时'}\n" for n in range(100))
FILES = {
    "仓库.txt": "青禾仓库的叉车型号为ＦＸ－２０７。",
    "人员.txt": "李娜是财务经理，毕业于复旦大学。",
    "订单.csv": ORDERS,
}


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("青禾仓库的叉车型号是什么？", "FX-207", "ＦＸ－２０７"),
        ("李娜毕业于哪所大学？", "复旦大学", "复旦大学"),
        ("王芳毕业于哪所大学？", "复旦大学", None),
        ("有多少订单延误？", "1", "37"),
    ],
)
async def test_a_chinese_question_is_answered_with_no_plan(tmp_path, question, reply, expected):
    generator = ScriptedGenerator(reply)
    models = types.SimpleNamespace(
        load_planner=lambda _: generator,
        load_generator=lambda _: generator,
        load_verifier=lambda _: LexicalVerifier(),
        load_embedder=lambda _: HashEmbedder(),
    )
    patient = {"scheduler": {"timeout_s": 60, "max_timeout_s": 60}}
    async with open_engine(Settings(data=tmp_path).changed(patient), models) as engine:
        await engine.library.upload([(name, text.encode()) for name, text in FILES.items()])
        log = await engine.coordinator.trace(Query(query=question), OPERATOR)
    assert log[-1].data["answer"] == expected
