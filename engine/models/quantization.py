"""Rewrites an OpenVINO model so that its linear layers multiply 8-bit integers.

Weights get one scale for each output channel. Activations get one for each token, computed as the
model runs (Yao et al. 2022, ZeroQuant), so no calibration text is needed and a token's result
does not depend on the rest of its batch.
"""

from typing import Any

import numpy as np

from manyhop.engine.models.libraries import import_openvino

ops = import_openvino().opset13

_SMALLEST = 64
"""Narrower layers are output heads, which are cheap and sensitive."""


def quantize(model: Any) -> None:
    quantized: dict[Any, tuple[Any, Any]] = {}
    for node in model.get_ordered_ops():
        if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
            continue
        source, constant = node.input_values()
        if constant.get_node().get_type_name() != "Constant":
            continue
        weights = constant.get_node().get_data()
        if weights.ndim != 2 or min(weights.shape) < _SMALLEST:
            continue
        if source not in quantized:
            quantized[source] = _per_token(source)
        tokens, scales = quantized[source]
        product = ops.matmul(tokens, _per_channel(weights), False, True)
        node.output(0).replace(ops.multiply(product, scales).output(0))
    model.validate_nodes_and_infer_types()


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
