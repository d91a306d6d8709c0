"""Short, stable digests for log rows, cache keys and versions."""

import hashlib

from pydantic_core import to_json


def digest(value: object) -> str:
    """Of anything that pydantic can write as JSON."""
    return hashlib.blake2b(to_json(value, fallback=str), digest_size=16).hexdigest()
