"""One dense layer of 16 by 16 in each format: so little work that only the call is timed."""

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from models.tflite_writer import Writer

WIDTH = 16
WEIGHTS = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32)


def onnx_file() -> bytes:
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        tiny (float[1, {WIDTH}] x) => (float[1, {WIDTH}] y) {{ y = MatMul(x, weights) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "weights"))
    return bytes(model.SerializeToString())


def tflite_file() -> bytes:
    writer = Writer()
    x = writer.tensor((1, WIDTH), name="x")
    inputs, options = [x, writer.constant(WEIGHTS.T), -1], schema.FullyConnectedOptionsT()
    y = writer.apply("FULLY_CONNECTED", inputs, (1, WIDTH), options, name="y")
    writer.graph.inputs, writer.graph.outputs = [x], [y]
    return writer.file()
