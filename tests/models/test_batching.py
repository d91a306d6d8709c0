import asyncio
import threading
from contextlib import closing

import pytest

from manyhop.engine.errors import Unavailable
from manyhop.engine.models.batching import Batcher
from tests.models.support import until


class Model:
    """Upper-cases words, a word's width being its length. It stalls until `go` is set."""

    def __init__(self):
        self.batches, self.go = [], threading.Event()
        self.call = Batcher(lambda word: (len(word), word), self.run, batch_tokens=9)

    def run(self, width, words):
        self.batches.append(words)
        self.go.wait()
        if "bad" in words:
            raise ValueError("bad")
        return [word.upper() for word in words]

    async def queue(self, *calls):
        """Start the calls while the model is busy with another."""
        self.first = asyncio.create_task(self.call(["first"]))
        await until(lambda: self.batches)
        tasks = [asyncio.create_task(self.call(words)) for words in calls]
        await asyncio.sleep(0)
        return tasks


@pytest.fixture
def model():
    model = Model()
    with closing(model.call):
        yield model
        model.go.set()


async def test_callers_share_batches_of_equal_width(model):
    tasks = await model.queue(["one", "four"], ["two", "five"], ["six", "ten"])
    model.go.set()
    assert await asyncio.gather(*tasks) == [["ONE", "FOUR"], ["TWO", "FIVE"], ["SIX", "TEN"]]
    assert model.batches == [["first"], ["one", "two", "six"], ["four", "five"], ["ten"]]
    assert await model.call([]) == []


async def test_a_small_call_overtakes_a_bulk_one(model):
    tasks = await model.queue(["passage"] * 3000, ["query"])
    model.go.set()
    await asyncio.gather(*tasks)
    assert model.batches[1] == ["query"]


async def test_a_cancelled_callers_work_is_dropped(model):
    gone, kept = await model.queue(["one"], ["two"])
    gone.cancel()
    await asyncio.wait([gone])
    model.go.set()
    assert await kept == ["TWO"]
    assert model.batches == [["first"], ["two"]]


async def test_a_bad_input_fails_only_its_own_caller(model):
    tasks = await model.queue(["one"], ["bad"], [None], ["two"])
    model.go.set()
    one, bad, unencodable, two = await asyncio.gather(*tasks, return_exceptions=True)
    assert (one, two) == (["ONE"], ["TWO"])
    assert isinstance(bad, ValueError) and isinstance(unencodable, TypeError)


async def test_a_closed_encoder_refuses_calls(model):
    model.call.close()
    with pytest.raises(Unavailable):
        await model.call(["one"])
