"""OpenVINO's runtime, over a stand-in for the library."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import BPE

from manyhop.engine.models import runtimes


def test_no_call_overlaps_the_first_of_the_process(tmp_path, monkeypatch):
    """The real bindings can hang if one does. That race is too rare to test, so this records it."""
    compiled, meeting = threading.Barrier(2, timeout=30), threading.Barrier(2, timeout=0.3)
    overlapped = threading.Event()

    def create_infer_request():
        compiled.wait()
        return Mock(infer=infer)

    def infer(inputs):
        # The first call waits for company. If none comes, the barrier breaks and stays broken.
        with suppress(threading.BrokenBarrierError):
            meeting.wait()
            overlapped.set()
        return [np.zeros((1, 1))]

    openvino = Mock()
    openvino.Core().compile_model().create_infer_request = create_infer_request
    monkeypatch.setattr(runtimes, "import_openvino", lambda: openvino)
    Tokenizer(BPE()).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text("{}")

    with ThreadPoolExecutor(2) as pool:
        loaded = list(pool.map(lambda _: runtimes.OpenVinoRuntime(tmp_path, 1), range(2)))
        list(pool.map(lambda runtime: runtime(np.zeros((3, 1, 8), np.int64)), loaded))
    assert not overlapped.is_set()
