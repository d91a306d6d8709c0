"""Which model fills each role."""

from manyhop.engine.records import Section


class EncoderSettings(Section):
    name: str
    """A Hugging Face id or a folder."""
    languages: tuple[str, ...] = ("en",)
    """Text in any other language bypasses the model; "*" is all."""


class ModelSettings(Section):
    embedder: EncoderSettings = EncoderSettings(name="intfloat/e5-small-v2")
    reranker: EncoderSettings = EncoderSettings(name="cross-encoder/ms-marco-MiniLM-L6-v2")
    reader: EncoderSettings = EncoderSettings(name="deepset/roberta-base-squad2")
    entailment: EncoderSettings = EncoderSettings(name="cross-encoder/nli-deberta-v3-small")
