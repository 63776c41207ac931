"""ONNX models whose weights are large enough to be cached, and packed in several parts.

Each kind takes one way from the file to a packing. Its keywords change one thing that the packing
depends on, and leave the rest of the model as it is.
"""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass
class Case:
    model: onnx.ModelProto
    x: np.ndarray

    def bytes(self):
        return self.model.SerializeToString()


def normal(*shape, dtype="f4"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def codes(*shape, low=-100, high=100, dtype="i1"):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def node(kind, inputs, output="y", **attributes):
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def case(x, nodes, shape=None, **constants):
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", element, shape or x.shape)],
        [onnx.ValueInfoProto(name="y")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return Case(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), x)


def matmul(last=1.0, dtype="f4", shape=(333, 1001)):
    weights = normal(*shape, dtype=dtype)
    weights[-1, -1] = last
    return case(normal(3, shape[0], dtype=dtype), [node("MatMul", "x w")], w=weights)


def half_matmul(last=1.0):
    return matmul(last, "f2")


def gemm(by_column=1):
    return case(normal(3, 301), [node("Gemm", "x w", transB=by_column)], w=normal(301, 301))


def transposed_matmul(perm=(1, 0)):
    nodes = [node("Transpose", "w", "t", perm=perm), node("MatMul", "x t")]
    return case(normal(3, 301), nodes, w=normal(301, 301))


def permuted_batch(perm=(0, 2, 1)):
    nodes = [node("Transpose", "w", "t", perm=perm), node("MatMul", "x t")]
    return case(normal(3, 45), nodes, w=normal(45, 45, 45))


def scaled_matmul(last=2.0):
    factors = normal(403)
    factors[-1] = last
    nodes = [node("MatMul", "x w", "p"), node("Mul", "p f")]
    return case(normal(3, 301), nodes, w=normal(301, 403), f=factors)


def computed_matmul(bound=1.0):
    nodes = [node("Min", "w b", "c"), node("MatMul", "x c")]
    return case(normal(3, 301), nodes, w=normal(301, 203), b=np.float32(bound))


def convolution(last=2.0, side=14, groups=1, stride=1, shape=None):
    factors = normal(150, 1, 1)
    factors[-1] = last
    window = {"pads": [1] * 4, "group": groups, "strides": [stride] * 2}
    nodes = [node("Conv", "x w", "c", **window), node("Mul", "c f")]
    x = normal(1, 67 * groups, side, side)
    return case(x, nodes, shape, w=normal(150, 67, 3, 3), f=factors)


def grouped_convolution(groups=2):
    return convolution(groups=groups, stride=2)


def transposed_convolution(stride=2):
    nodes = [node("ConvTranspose", "x w", strides=[stride] * 2)]
    return case(normal(1, 48, 5, 5), nodes, w=normal(48, 48, 4, 4))


def quantized(input_scale=0.5, output_scale=30.0, last_scale=0.25, last_zero=0, kernel=1):
    scales, zeros = np.full(200, 0.125, "f4"), np.zeros(200, "i1")
    scales[-1], zeros[-1] = last_scale, last_zero
    return case(
        codes(1, 400, 8, 8, low=-20, high=20),
        [node("QLinearConv", "x xs z w ws wz ys z", pads=[kernel // 2] * 4)],
        xs=np.float32(input_scale),
        z=np.int8(0),
        w=codes(200, 400, kernel, kernel),
        ws=scales,
        wz=zeros,
        ys=np.float32(output_scale * kernel),
    )


def quantized_winograd(last_zero=0):
    return quantized(last_zero=last_zero, kernel=3)


def quantized_matmul(zero=0, is_transposed=False):
    nodes = [
        node("Transpose", "w", "t", perm=(1, 0) if is_transposed else (0, 1)),
        node("QLinearMatMul", "x s z t s wz ys z"),
    ]
    scales = {"s": np.float32(0.5), "ys": np.float32(1000)}
    return case(codes(3, 603), nodes, w=codes(603, 603), z=np.int8(3), wz=np.int8(zero), **scales)


def integer_matmul(zero=0, dtype="i1"):
    nodes = [node("MatMulInteger", "x w z wz")]
    weights, zero = codes(403, 203, dtype=dtype), np.array(zero, dtype)
    return case(codes(3, 403), nodes, w=weights, z=np.int8(3), wz=zero)


def blocks(last_scale=0.25):
    scales = np.full((16, 300), 0.125, "f4")
    scales[-1, -1] = last_scale
    nodes = [node("DequantizeLinear", "w s", "d", axis=0, block_size=32), node("MatMul", "x d")]
    weights = codes(512, 300, low=-8, high=8).astype(ml_dtypes.int4)
    return case(normal(3, 512), nodes, w=weights, s=scales)


def recurrent(last=0.1):
    state_weights = normal(1, 512, 128) / 16
    state_weights[0, -1, -1] = last
    nodes = [node("LSTM", "x w r", hidden_size=128)]
    return case(normal(4, 1, 96), nodes, w=normal(1, 512, 96) / 16, r=state_weights)


def branches(sign=1.0):
    """Both branches have weights of one name and shape. The input's sum chooses."""

    def branch(weights):
        nodes, output = [node("MatMul", "x w", "p")], onnx.ValueInfoProto(name="p")
        return helper.make_graph(nodes, "b", [], [output], [numpy_helper.from_array(weights, "w")])

    weights = normal(301, 203)
    nodes = [
        node("ReduceSum", "x", "sum", keepdims=0),
        node("Greater", "sum zero", "c"),
        node("If", "c", then_branch=branch(weights), else_branch=branch(weights + 1)),
    ]
    return case(np.abs(normal(3, 301)) * np.float32(sign), nodes, zero=np.float32(0))


# Each kind, with each of its changes.
CHANGES = [
    (matmul, {"last": 1.5}),
    (half_matmul, {"last": 9.0}),
    (gemm, {"by_column": 0}),
    (transposed_matmul, {"perm": (0, 1)}),
    (permuted_batch, {"perm": (2, 0, 1)}),
    (scaled_matmul, {"last": 3.0}),
    (computed_matmul, {"bound": 0.5}),
    (convolution, {"last": 3.0}),
    (grouped_convolution, {"groups": 3}),
    (transposed_convolution, {"stride": 4}),
    (quantized, {"input_scale": 0.25}),
    (quantized, {"output_scale": 50.0}),
    (quantized, {"last_scale": 0.1}),
    (quantized, {"last_zero": 9}),
    (quantized_winograd, {"last_zero": 9}),
    (quantized_matmul, {"zero": 5}),
    (quantized_matmul, {"is_transposed": True}),
    (integer_matmul, {"zero": 5}),
    (integer_matmul, {"dtype": "u1"}),
    (blocks, {"last_scale": 0.5}),
    (recurrent, {"last": 0.9}),
    (branches, {"sign": -1.0}),
]
KINDS = list(dict.fromkeys(kind for kind, _ in CHANGES))


def chain(layers=6, width=256):
    """Every layer's packing has `width` squared floats."""
    names = ["x", *(f"h{k}" for k in range(layers - 1)), "y"]
    nodes = [node("MatMul", f"{names[k]} w{k}", names[k + 1]) for k in range(layers)]
    weights = normal(layers, width, width) / np.float32(width**0.5)
    return case(normal(2, width), nodes, **{f"w{k}": weights[k] for k in range(layers)})
