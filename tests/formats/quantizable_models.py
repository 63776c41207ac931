"""Small float models of the usual kinds, for ONNX Runtime's quantizers."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx_models import make_model


class Builder:
    def __init__(self):
        self.random = np.random.default_rng(1)
        self.nodes = []
        self.initializers = []

    def constant(self, values):
        self.initializers.append(numpy_helper.from_array(values, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def weights(self, *shape, depth=25):
        return np.float32(self.random.normal(0, depth**-0.5, shape))

    def __call__(self, op_type, *operands, **attributes):
        names = [x if isinstance(x, str) else self.constant(np.asarray(x)) for x in operands]
        name = f"{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [name], f"node_{name}", **attributes))
        return name

    def convolve(self, x, inputs, outputs, size=1, stride=1, group=1):
        depth = inputs // group * size * size
        weights = self.weights(outputs, inputs // group, size, size, depth=depth / 2)
        window = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": group}
        return self("Conv", x, weights, self.weights(outputs), **window)

    def dense(self, x, inputs, outputs):
        return self(
            "Add",
            self("MatMul", x, self.weights(inputs, outputs, depth=inputs)),
            self.weights(outputs),
        )

    def classify(self, x, channels):
        x = self("Flatten", self("GlobalAveragePool", x))
        return self("Gemm", x, self.weights(10, channels), self.weights(10), transB=1)

    def model(self, shape, **outputs):
        """`outputs` have their ranks."""
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
        declared = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank)
            for name, rank in outputs.items()
        ]
        return make_model(self.nodes, inputs, declared, self.initializers, 21)


IMAGES = ["batch", 3, 20, 20]


def resnet():
    add = Builder()
    x = add("Relu", add.convolve("x", 3, 16, 7, 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for channels in (16, 32):
        y = add("Relu", add.convolve(x, channels, 8))
        y = add.convolve(add("Relu", add.convolve(y, 8, 8, 3)), 8, 32)
        x = add("Relu", add("Add", y, x if channels == 32 else add.convolve(x, channels, 32)))
    return add.model(IMAGES, **{add.classify(x, 32): 2, x: 4})


def mobilenet():
    add = Builder()
    six = np.float32(0), np.float32(6)
    x = add("Clip", add.convolve("x", 3, 8, 3, 2), *six)
    y = add("Clip", add.convolve(x, 8, 24), *six)
    y = add("Clip", add.convolve(y, 24, 24, 3, group=24), *six)
    gate = add("Sigmoid", add.convolve(add("GlobalAveragePool", y), 24, 24))
    x = add("Add", x, add.convolve(add("Mul", y, gate), 24, 8))
    return add.model(IMAGES, **{add.classify(x, 8): 2, x: 4})


def decoder():
    add = Builder()
    x = add("LeakyRelu", add.convolve("x", 3, 8, 3), alpha=0.1)
    y = add.convolve(add("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2]), 8, 12, 3)
    up = add("ConvTranspose", y, add.weights(12, 4, 2, 2), add.weights(4), strides=[2, 2])
    large = add("Resize", y, "", np.float32([1, 1, 2, 2]))
    y = add("Pad", add("Concat", x, up, large, axis=1), np.int64([0, 0, 1, 0, 0, 0, 0, 1]))
    return add.model(IMAGES, **{add.convolve(y, 24, 5): 4})


def transformer():
    add = Builder()

    def heads(order):
        split = add("Reshape", add.dense("x", 64, 64), np.int64([0, 0, 4, 16]))
        return add("Transpose", split, perm=order)

    scores = add("Mul", add("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), np.float32(0.25))
    y = add("MatMul", add("Softmax", scores), heads([0, 2, 1, 3]))
    y = add("Reshape", add("Transpose", y, perm=[0, 2, 1, 3]), np.int64([0, 0, 64]))
    x = add("Add", "x", add.dense(y, 64, 64))
    y = add.dense(add("Relu", add.dense(x, 64, 256)), 256, 64)
    return add.model([1, "tokens", 64], **{add("Add", x, y): 3})


def sample(model, size, seed=0):
    """An input whose open dimension has `size`."""
    shape = [axis.dim_value or size for axis in model.graph.input[0].type.tensor_type.shape.dim]
    return {"x": np.float32(np.random.default_rng(seed).normal(size=shape))}
