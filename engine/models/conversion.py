"""Converts a model to OpenVINO's format. `files.prepared` runs this as a program."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from manyhop.engine.models.calibration import PAIRS
from manyhop.engine.models.files import Recipe
from manyhop.engine.models.libraries import import_openvino
from manyhop.engine.models.networks import EncoderNetwork, load_model, load_tokenizer

ov = import_openvino()


def trace_encoder(network: EncoderNetwork) -> Any:
    import torch

    ids = torch.full((2, 16), 5)
    mask = torch.ones_like(ids)
    # An example without padding would let the tracer drop the mask.
    mask[1, 8:] = 0
    with torch.no_grad():
        return ov.convert_model(
            network.eval(), example_input=(ids, mask, torch.zeros_like(ids)), input=[[-1, -1]] * 3
        )


def convert_encoder(recipe: Recipe, target: Path) -> None:
    from manyhop.engine.models.quantization import quantize

    network = EncoderNetwork(Path(recipe.name), recipe.adapter, recipe.task)
    model = trace_encoder(network)
    if recipe.precision == "int8":
        tokenizer = load_tokenizer(Path(recipe.name)).backend_tokenizer
        samples = [tokenizer.encode(*pair) for pair in PAIRS]
        quantize(model, [np.array([[s.ids], [s.attention_mask], [s.type_ids]]) for s in samples])
    ov.save_model(model, target / "openvino_model.xml", compress_to_fp16=False)
    network.model.config.save_pretrained(target)


def convert_generator(recipe: Recipe, target: Path) -> None:
    from optimum.exporters.openvino.convert import export_tokenizer
    from optimum.intel import OVModelForCausalLM, OVWeightQuantizationConfig

    weights = {"int8": {"bits": 8}, "int4": {"bits": 4, "group_size": 64}}.get(recipe.precision)
    source = Path(recipe.name)
    with tempfile.TemporaryDirectory(dir=target) as merged:
        if recipe.adapter is not None:
            load_model(source, recipe.adapter, "generate").save_pretrained(merged)
        OVModelForCausalLM.from_pretrained(
            merged if recipe.adapter else source,
            export=True,
            compile=False,
            load_in_8bit=None if weights else False,
            quantization_config=weights and OVWeightQuantizationConfig(**weights),
        ).save_pretrained(target)
    # GenAI builds its grammar masks from this copy of the vocabulary.
    export_tokenizer(load_tokenizer(source), target)


def convert(recipe: Recipe, target: Path) -> None:
    target.mkdir()
    (convert_generator if recipe.task == "generate" else convert_encoder)(recipe, target)
    load_tokenizer(Path(recipe.name)).save_pretrained(target)


if __name__ == "__main__":
    convert(Recipe.model_validate_json(sys.argv[1]), Path(sys.argv[2]))
