"""Cutting a dynamically quantized model wherever it rounds its data to 8 bits.

A difference in a float's last bit can move one such rounding, which moves more in the next layer,
until the outputs differ by as much as the quantization's own error. So a whole model cannot be
compared closely, even with itself under other optimizations. The stages between the roundings can.
"""

from dataclasses import dataclass
from pathlib import Path

import onnx


@dataclass(frozen=True)
class Stages:
    # The model, with each tensor that it rounds as a further output.
    observed: bytes
    # The same, but what it rounds is a further input.
    cut: bytes
    # The output of `observed` for each of those inputs.
    given: dict[str, str]


def cut_into_stages(path: Path) -> Stages | None:
    """None for a model that does not quantize dynamically."""
    model = onnx.load(path)
    graph = model.graph
    roundings = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    if not roundings:
        return None

    def declare(name: str) -> onnx.ValueInfoProto:
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)

    given = {f"{node.input[0]}.given": node.input[0] for node in roundings}
    outputs = {port.name for port in graph.output}
    graph.output.extend(declare(name) for name in given.values() if name not in outputs)
    observed = model.SerializeToString()
    graph.input.extend(declare(name) for name in given)
    for node in roundings:
        node.input[0] += ".given"
    return Stages(observed, model.SerializeToString(), given)
