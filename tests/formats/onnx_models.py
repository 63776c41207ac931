"""Small ONNX models for tests, and what other runtimes compute for them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator


@dataclass
class Fed:
    """An operand that is an input of the model. Any other is an initializer."""

    array: np.ndarray


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32):
    generator = np.random.default_rng([*shape, int(abs(low) * 100), int(abs(high) * 100)])
    return generator.uniform(low, high, shape).astype(dtype)


def fed(*shape, **options):
    return Fed(floats(*shape, **options))


def ints(*values):
    return np.array(values, np.int64)


def declare(name, array, shape=None):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape if shape is None else shape)


def make_model(nodes, inputs, outputs, initializers=(), opset=19, **graph_options):
    """An output given by name alone declares no type."""
    outputs = [onnx.ValueInfoProto(name=o) if isinstance(o, str) else o for o in outputs]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers, **graph_options)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


@dataclass
class OneNode:
    op_type: str
    opset: int
    operands: tuple
    outputs: int
    attributes: dict

    def __str__(self):
        return "-".join([self.op_type, str(self.opset), *self.attributes])

    def feeds(self):
        return {f"x{k}": x.array for k, x in enumerate(self.operands) if isinstance(x, Fed)}

    def model(self, unknown_dimensions=False):
        names = ["" if x is None else f"x{k}" for k, x in enumerate(self.operands)]
        outputs = [f"y{k}" for k in range(self.outputs)]
        inputs = [
            declare(name, x, [None] * x.ndim if unknown_dimensions else None)
            for name, x in self.feeds().items()
        ]
        initializers = [
            numpy_helper.from_array(np.asarray(x), name)
            for name, x in zip(names, self.operands, strict=True)
            if name and not isinstance(x, Fed)
        ]
        proto = helper.make_node(self.op_type, names, outputs, "subject", **self.attributes)
        model = make_model([proto], inputs, outputs, initializers, self.opset)
        if proto.domain:
            model.opset_import.append(helper.make_opsetid(proto.domain, 1))
        return model


def node(op_type, opset, *operands, outputs=1, **attributes):
    return OneNode(op_type, opset, operands, outputs, attributes)


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def run_exact_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    # Products of uint8 and int8 would saturate. With int8 data, this leaves it without a kernel.
    if next(iter(feeds.values())).dtype != np.int8:
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def run_onnx_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)
