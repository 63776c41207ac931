"""Quantizes an ONNX model to int8 in the QDQ form, with ONNX Runtime's static quantizer."""

import argparse
import os
from pathlib import Path

# The library reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
from onnxruntime import quantization

CALIBRATION_INPUTS = 4
# Not the seed of the input that is measured.
CALIBRATION_SEED = 1


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, model: Path) -> None:
        shapes = {
            port.name: [dimension.dim_value for dimension in port.type.tensor_type.shape.dim]
            for port in onnx.load(model).graph.input
        }
        random = np.random.default_rng(CALIBRATION_SEED)
        self.inputs = (
            {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
            for _ in range(CALIBRATION_INPUTS)
        )

    def get_next(self) -> dict[str, npt.NDArray[np.float32]] | None:
        return next(self.inputs, None)


def sums_with_constants(model: Path) -> list[str]:
    """Such as place a detector's boxes. OpenVINO cannot load them quantized."""
    nodes = onnx.load(model).graph.node
    constants = {node.output[0] for node in nodes if node.op_type == "Constant"}
    return [
        node.name
        for node in nodes
        if node.op_type in ("Add", "Sub") and not constants.isdisjoint(node.input)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()
    onnxruntime.disable_telemetry_events()
    partial = arguments.target.with_suffix(".partial")
    quantization.quantize_static(
        arguments.source,
        partial,
        Calibration(arguments.source),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        nodes_to_exclude=sums_with_constants(arguments.source),
        # With signed activations, ONNX Runtime on x86 runs many of a residual network's
        # convolutions in float32, which would flatter Tenon.
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    partial.replace(arguments.target)


if __name__ == "__main__":
    main()
