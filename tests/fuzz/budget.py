"""How long to fuzz. `make test` runs a few seeded examples, and `make fuzz` many fresh ones."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_FACTOR = int(os.environ.get("FUZZ_FACTOR", 0))


def fuzzing(examples=60):
    return settings(
        max_examples=examples * (_FACTOR or 1),
        derandomize=not _FACTOR,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def soup(*tokens, max_size=12):
    """Texts of a parser's own tokens, which get much further into it than random characters."""
    token = st.sampled_from(tokens)
    piece = st.one_of(token, token, token, st.text(max_size=2))
    pairs = st.lists(st.tuples(piece, st.sampled_from([" ", " ", ""])), max_size=max_size)
    return pairs.map(lambda parts: "".join(map("".join, parts)))
