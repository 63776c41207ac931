"""Small models in ONNX's text format."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def model(graph, **constants):
    """`graph` is "(inputs) => (outputs) { nodes }". A list among the constants is int64."""
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> g {graph}')
    for name, values in constants.items():
        proto.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return proto.SerializeToString()


def peer(data, **inputs):
    """What ONNX Runtime gives."""
    return onnxruntime.InferenceSession(data).run(None, inputs)


def normal(*shape, dtype="f4"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def kernels(engine, inputs):
    return [event.kernel for event in engine.profile(inputs) if event.kind == "workload"]
