import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from manyhop.engine.errors import BadInput, Unavailable
from manyhop.engine.models import files, loading
from manyhop.engine.models.encoders import embedder_identity
from manyhop.engine.models.settings import CPU_GENERATOR, GPU_GENERATOR, ModelChoice
from manyhop.engine.settings import Settings


def models(**changes):
    return Settings().changed({"models": changes}).models


def adapter(folder, weights):
    folder.mkdir(exist_ok=True)
    (folder / "adapter_config.json").write_text("{}")
    (folder / "adapter_model.safetensors").write_text(weights)
    return folder


def test_a_model_is_converted_once_for_each_set_of_weights(tmp_path, monkeypatch):
    converted = []
    monkeypatch.setattr(files, "_convert", lambda _, to: (converted.append(to), to.mkdir()))
    (weights := tmp_path / "model.safetensors").touch()

    def prepare(lora=None, precision="int8"):
        model = ModelChoice(name=str(tmp_path), adapter=lora)
        return files.prepared(model, "read", precision, tmp_path / "cache")

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(prepare, [None] * 4)) == set(converted)
    prepare(precision="float")
    assert prepare(adapter(tmp_path / "a", "1")) == prepare(adapter(tmp_path / "b", "1"))
    prepare(adapter(tmp_path / "a", "2"))
    os.utime(weights, (1, 1))
    prepare()
    assert len(converted) == len(set(converted)) == 5


@pytest.mark.models
def test_a_failed_conversion_names_its_cause_and_leaves_nothing(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(Unavailable, match=r"cannot convert.*safetensors"):
        files.prepared(ModelChoice(name=str(tmp_path)), "read", "int8", tmp_path / "cache")
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_a_missing_folder_or_adapter_is_named(tmp_path):
    with pytest.raises(Unavailable, match="absent is no folder"):
        files.download(str(tmp_path / "absent"))
    with pytest.raises(BadInput, match="not a LoRA adapter"):
        files.identity(ModelChoice(name="any", adapter=tmp_path))


def test_an_embedders_identity_follows_what_changes_its_vectors(tmp_path):
    changes = [{}, {"name": "b"}, {"pooling": "cls"}, {"passage_prefix": ""}]
    changes.append({"adapter": adapter(tmp_path, "1")})
    identities = [embedder_identity(models(embedder=change).embedder) for change in changes]
    assert len(set(identities)) == len(changes)
    assert embedder_identity(models(embedder={"threads": 1}).embedder) == identities[0]


def test_the_hardware_decides_the_default_generator():
    def choice(**changes):
        chosen = loading.chosen_generator(models(**changes))
        return chosen.backend, chosen.name

    assert choice(device="cpu") == ("openvino", CPU_GENERATOR)
    assert choice(device="cuda") == ("vllm", GPU_GENERATOR)
    assert choice(generator={"url": "http://127.0.0.1:1/v1", "name": "m"}) == ("openai", "m")


def test_the_multilingual_profile_yields_to_a_named_model():
    embedder = models(profile="multilingual", embedder={"threads": 1}).embedder
    assert "multilingual" in embedder.name
    assert (embedder.languages, embedder.threads, embedder.prefix("query")) == (("*",), 1, "")
    assert models(profile="multilingual", embedder={"name": "mine"}).embedder.name == "mine"
    assert models(profile="multilingual").reader.languages == ("en",)


def test_a_later_profile_overrides_an_earlier_one():
    multilingual = Settings().changed({"models": {"profile": "multilingual"}})
    assert multilingual.changed({"data": "elsewhere"}).models == multilingual.models
    assert (
        multilingual.changed({"models": {"profile": "english"}}).models.embedder
        == models().embedder
    )


def test_pull_prepares_each_missing_model_once(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "download", lambda name: tmp_path)
    monkeypatch.setattr(files, "_convert", lambda _, target: target.mkdir())
    settings, told = Settings().changed({"models": {"cache": tmp_path, "device": "cpu"}}), []
    assert [model.prepared for model in loading.readiness(settings)] == [False] * 6
    for _ in range(2):
        loading.pull(settings, told.append)
    assert len(told) == 6 and CPU_GENERATOR in told[-1]
    assert [model.prepared for model in loading.readiness(settings)] == [True] * 6


def test_a_shipped_adapter_goes_only_on_its_own_model(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "SHIPPED_ADAPTERS", tmp_path)
    shipped, mine = adapter(tmp_path / "reader", "1"), tmp_path / "mine"
    assert loading.chosen_encoder(models(), "reader").adapter == shipped
    assert loading.chosen_encoder(models(reader={"adapter": mine}), "reader").adapter == mine
    assert loading.chosen_encoder(models(reader={"name": "other"}), "reader").adapter is None
