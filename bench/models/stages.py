"""Cutting a model wherever it magnifies small differences, as when it rounds its data to 8 bits.

A difference in a float's last bit can move one such rounding, which moves more in the next layer,
until the outputs differ by as much as the quantization's own error. So a whole model cannot be
compared closely, even with itself under other optimizations. The stages between the roundings can.
The same holds for a model that takes the phase of a signal.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import onnx


@dataclass(frozen=True)
class Stages:
    # The model, with each tensor at a cut as a further output.
    observed: bytes
    # The same, but what follows a cut reads a further input.
    cut: bytes
    # The output of `observed` for each of those inputs.
    given: dict[str, str]


def cut_into_stages(path: Path, nodes: Collection[str] = ()) -> Stages | None:
    """Cuts before each dynamic quantization and each named node, and within each pair of
    QuantizeLinear and DequantizeLinear. None if there is no such place."""
    model = onnx.load(path)
    graph = model.graph
    constants = {tensor.name: tensor.data_type for tensor in graph.initializer}
    # A rounded tensor has the type of its zero point.
    rounded = {
        node.output[0]: constants.get(node.input[2])
        for node in graph.node
        if node.op_type == "QuantizeLinear" and len(node.input) > 2
    }
    cuts = [
        node
        for node in graph.node
        if node.op_type == "DynamicQuantizeLinear"
        or (node.op_type == "DequantizeLinear" and rounded.get(node.input[0]))
        or node.name in nodes
    ]
    if not cuts:
        return None

    def declare(name: str, tensor: str) -> onnx.ValueInfoProto:
        kind = rounded.get(tensor) or onnx.TensorProto.FLOAT
        return onnx.helper.make_tensor_value_info(name, kind, None)

    given = {f"{node.input[0]}.given": node.input[0] for node in cuts}
    outputs = {port.name for port in graph.output}
    graph.output.extend(declare(name, name) for name in given.values() if name not in outputs)
    observed = model.SerializeToString()
    graph.input.extend(declare(name, tensor) for name, tensor in given.items())
    for node in cuts:
        node.input[0] += ".given"
    return Stages(observed, model.SerializeToString(), given)
