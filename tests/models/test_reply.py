from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.models.reply import Reply, opens_thinking


def seen(parts, finish="stop", **options):
    reply, pieces = Reply(3, **options), []
    for n, part in enumerate([*parts, ""]):
        if piece := reply.add(part, n, -0.5 - n, finish if n == len(parts) else None):
            pieces.append(piece)
            if piece.finish:
                break
    assert pieces[-1].finish and pieces[-1].prompt_tokens == 3
    assert [piece.logprob for piece in pieces] == [-0.5] + [None] * (len(pieces) - 1)
    return "".join(piece.text for piece in pieces)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ('<think>{"query": "a } b"}</think>\n\nBrno', "Brno"),
        ("<thinking>hm</thinking>Brno <think>again</think> today", "Brno today"),
        ("[THINK]hm[/THINK]Brno", "Brno"),
        ("<think>it never closes {", ""),
        ("Brno<think>nor does this </thin", "Brno"),
        ("3 < 4 and <thin ice <", "3 < 4 and <thin ice <"),
    ],
)
def test_thinking_never_shows_however_its_tags_are_split(written, shown):
    assert seen([written]) == seen(list(written)) == shown


def test_a_reply_cut_off_inside_a_tag_shows_none_of_it():
    assert seen(["Brno", "<thi"], "length") == "Brno"


def test_a_thought_that_the_template_opened_is_removed():
    assert opens_thinking("assistant\n<think>\n")
    assert not opens_thinking("assistant\n<think>\n\n</think>\n\n")
    assert seen(["hm", "</think>", "\nBrno"], thinking=True) == "Brno"


def test_a_stop_string_inside_a_thought_does_not_end_the_reply():
    assert seen(["<think>a\nb</think>\n", "Brno\nmore"], stop=["\n"]) == "Brno"


PARTS = st.sampled_from(["<think>", "</think>", "<", "<th", "a", "b", "ab", " ", "\n", "{"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PARTS), st.lists(st.integers(0, 40)), st.lists(st.text("ab\n<", max_size=3)))
def test_the_text_does_not_depend_on_how_the_stream_is_cut(parts, cuts, stop):
    text = "".join(parts)
    pieces = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    shown = seen(pieces, stop=stop)
    assert shown == seen([text], stop=stop)
    assert not any(marker in shown for marker in stop if marker)
