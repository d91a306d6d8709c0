"""The default encoders, as they run on a CPU."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from manyhop.engine.models.encoders import EncoderEmbedder, EncoderVerifier
from manyhop.engine.models.loading import chosen_encoder, load_embedder, load_verifier
from manyhop.engine.models.runtimes import TorchRuntime
from manyhop.engine.settings import Settings

pytestmark = pytest.mark.models

FILM = "Glass Harbor was directed by Ines Moravec, who was born in Brno in 1961."
MEALS = "Staff who travel may claim up to 1,250 crowns a day for meals."
WHO = "Who directed Glass Harbor?"
PAIRS = [(WHO, FILM), (WHO, MEALS), ("How much may staff claim for meals?", f"{FILM} {MEALS}")]
CLAIMS = [(FILM, f"Ines Moravec {claim}.") for claim in ("was born in Brno", "was born in Lima")]


@pytest.fixture(scope="module")
def verifier():
    with closing(load_verifier(Settings())) as verifier:
        yield verifier


@pytest.fixture(scope="module")
def embedder():
    with closing(load_embedder(Settings())) as embedder:
        yield embedder


async def best(verifier, question, text):
    [found] = await verifier.read([(question, text)])
    span = found.spans[0]
    return text[span.start : span.end] if span.logit > found.null_logit else None


async def test_a_query_is_nearest_to_its_passage(embedder):
    passages = await embedder.embed([FILM, MEALS], "passage")
    queries = await embedder.embed([WHO, "daily food allowance"], "query")
    assert (queries @ passages.T).argmax(axis=1).tolist() == [0, 1]
    assert np.linalg.norm(passages, axis=1) == pytest.approx(1, abs=1e-5)
    assert (await embedder.embed([FILM], "query") @ passages[0]).item() < 0.995
    assert (await embedder.embed([], "query")).shape == (0, embedder.dimension)


async def test_the_reader_finds_answers_or_none(verifier):
    assert [await best(verifier, *pair) for pair in PAIRS[:2]] == ["Ines Moravec", None]
    assert "1,250 crowns" in await best(verifier, *PAIRS[2])


async def test_spans_are_whole_words_at_character_offsets(verifier):
    text = f"🎬 青禾 \ud800 naïve  </s> {FILM}"
    assert await best(verifier, WHO, text) == "Ines Moravec"
    [found] = await verifier.read([(WHO, text)])
    assert list(found.spans) == sorted(found.spans, key=lambda span: -span.logit)
    for start, end, _ in found.spans:
        assert text[start:end] == text[start:end].strip()
        for cut in (start, end):
            assert not (
                text[cut - 1 : cut + 1].isascii() and f"{text} "[cut - 1 : cut + 1].isalnum()
            )


async def test_entailment_tells_support_from_contradiction(verifier):
    true, false = await verifier.entail(CLAIMS)
    assert true.entails > 0.9 and false.contradicts > 0.9
    assert sum(true[:3]) == pytest.approx(1)


async def test_long_input_loses_the_end_of_its_text_not_its_question(verifier):
    long = f"{FILM} {f'{MEALS} ' * 5000}"
    assert await best(verifier, WHO, long) == "Ines Moravec"
    [support] = await verifier.entail([(long, CLAIMS[0][1])])
    assert support.tokens == 512 and support.entails > 0.5
    [both_long] = await verifier.rerank([(WHO * 500, long)])
    assert both_long.tokens == 512


async def test_empty_texts_and_special_tokens_are_ordinary_input(verifier):
    assert (await verifier.read([(WHO, "")]))[0].spans == ()
    empty, separator = await verifier.rerank([("", ""), ("", "[SEP]")])
    assert separator.tokens - empty.tokens > 1


async def test_a_result_does_not_depend_on_its_batch(verifier, embedder):
    texts = [FILM, *(FILM.replace("1961", str(year)) for year in range(1950, 1956)), MEALS * 9]
    pairs = [(WHO, text) for text in texts]
    for method in (verifier.rerank, verifier.read, verifier.entail):
        assert (await method(pairs))[0] == (await method(pairs[:1]))[0]
    together, alone = [await embedder.embed(batch, "passage") for batch in (texts, texts[:1])]
    assert together[0] == pytest.approx(alone[0], abs=1e-6)


async def test_int8_agrees_with_torch_in_float32(verifier, embedder):
    """The tolerances are int8's rounding, on logits that range over about 20."""
    models = Settings().models
    roles = [
        (chosen_encoder(models, "reranker"), "classify"),
        (chosen_encoder(models, "reader"), "read"),
        (chosen_encoder(models, "entailment"), "classify"),
    ]
    runtimes = [TorchRuntime(*role, "cpu") for role in roles]
    with closing(EncoderVerifier(models, *runtimes)) as exact:
        for ours, theirs in zip(
            await verifier.rerank(PAIRS), await exact.rerank(PAIRS), strict=True
        ):
            assert ours == pytest.approx(theirs, abs=0.3)
        for ours, theirs in zip(
            await verifier.entail(CLAIMS), await exact.entail(CLAIMS), strict=True
        ):
            assert ours == pytest.approx(theirs, abs=0.03)
        [ours], [theirs] = await verifier.read(PAIRS[:1]), await exact.read(PAIRS[:1])
        assert ours.spans[0] == pytest.approx(theirs.spans[0], abs=0.8)
    runtime = TorchRuntime(models.embedder, "mean", "cpu")
    with closing(EncoderEmbedder(models.embedder, runtime)) as exact:
        [ours], [theirs] = [await model.embed([FILM], "passage") for model in (embedder, exact)]
        assert ours @ theirs > 0.998


def test_a_prepared_model_loads_with_no_torch_and_no_network(embedder):
    program = """
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(9))
from manyhop.engine.models import files, loading
from manyhop.engine.settings import Settings
files.download(Settings().models.embedder.name)
loading.load_embedder(Settings()).close()
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
