"""Rewrites an OpenVINO model so that its linear layers multiply 8-bit integers.

Weights get one scale for each output channel. Activations get one for each token, computed as the
model runs (Yao et al. 2022, ZeroQuant), so nothing is clipped and a token's result does not depend
on the rest of its batch. A few channels are always far larger than the others and would use up
that scale, so half of their size moves into the weights (Xiao et al. 2023, SmoothQuant).
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from manyhop.engine.models.libraries import cpu_properties, import_openvino

ov = import_openvino()
ops = ov.opset13

_SMALLEST = 64
"""Narrower layers are output heads, which are cheap and sensitive."""


def quantize(model: Any, samples: Sequence[Any]) -> None:
    """In place. `samples` are inputs of the model."""
    layers = _linear_layers(model)
    for (source, nodes), peaks in zip(layers.items(), _peaks(model, layers, samples), strict=True):
        weights = np.concatenate([_weights(node) for node in nodes])
        smoothing = np.float32(1)
        # On the wide input of a feed-forward block's second layer, it costs time and gains nothing.
        if weights.shape[1] <= weights.shape[0]:
            heaviest = np.abs(weights).max(axis=0)
            smoothing = np.sqrt(np.maximum(peaks, 1e-2) / np.maximum(heaviest, 1e-4))
            source = ops.multiply(source, 1 / smoothing)
        tokens, scales = _per_token(source)
        for node in nodes:
            product = ops.matmul(tokens, _per_channel(_weights(node) * smoothing), False, True)
            node.output(0).replace(ops.multiply(product, scales).output(0))
    model.validate_nodes_and_infer_types()


def _weights(node: Any) -> Any:
    return node.input_value(1).get_node().get_data()


def _linear_layers(model: Any) -> dict[Any, list[Any]]:
    """By their input, which the query, key and value layers share."""
    layers: dict[Any, list[Any]] = {}
    for node in model.get_ordered_ops():
        if (
            node.get_type_name() == "MatMul"
            and node.get_attributes()["transpose_b"]
            and node.input_value(1).get_node().get_type_name() == "Constant"
            and _weights(node).ndim == 2
            and min(_weights(node).shape) >= _SMALLEST
        ):
            layers.setdefault(node.input_value(0), []).append(node)
    return layers


def _peaks(model: Any, sources: Iterable[Any], samples: Sequence[Any]) -> list[Any]:
    """For each source, the largest magnitude that each of its channels reaches."""
    probe = ov.Model([ops.result(source) for source in sources], model.get_parameters())
    run = ov.Core().compile_model(probe, "CPU", cpu_properties(0))
    seen = zip(*(run(list(sample)).to_tuple() for sample in samples), strict=True)
    return [np.abs(np.vstack([v.reshape(-1, v.shape[-1]) for v in vs])).max(axis=0) for vs in seen]


def _per_token(source: Any) -> tuple[Any, Any]:
    """Each token scaled into [-1, 1] and rounded there, and the scales that undo it."""
    scales = ops.maximum(ops.reduce_max(ops.absolute(source), [-1], True), np.float32(1e-6))
    low, high = np.float32(-128 / 127), np.float32(1)
    unit = ops.multiply(source, ops.divide(high, scales))
    return ops.fake_quantize(unit, low, high, low, high, 256), scales


def _per_channel(weights: Any) -> Any:
    scales = np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-8) / np.float32(127)
    integers = ops.constant(np.rint(weights / scales).astype(np.int8))
    return ops.multiply(ops.convert(integers, np.float32), ops.constant(scales))
