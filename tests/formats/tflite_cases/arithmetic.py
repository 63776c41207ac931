"""Operators that compute on elements, reduce them or convert them."""

import itertools

import numpy as np
from ai_edge_litert.interpreter import OpResolverType
from tflite_models import Tensor, ints, options, result

from .case import (
    KINDS,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Case,
    constant,
    data,
    fixed,
    given,
    like,
    output,
)


def unary(kind):
    x, positive = data(kind, 7, 60), data(kind, 7, 60, positive=True)
    for name in ("ABS", "NEG", "ELU", "SIN", "COS", "HARD_SWISH", "GELU"):
        yield Case(name, [x], output(kind, 0.025), steps=1)
    for name in ("FLOOR", "CEIL", "ROUND", "SIGN", "SQUARE", "ZEROS_LIKE", "LOGICAL_NOT"):
        yield Case(name, [x])
    yield Case("ROUND", [Tensor(np.array([0.5, 1.5, 2.5]).astype(KINDS[kind]), is_fed=True)])
    for name in ("LOG", "SQRT", "RSQRT"):
        yield Case(name, [positive], output(kind, 0.02), steps=1)
    yield Case("EXP", [x], output(kind, 0.12), steps=1)
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"):
        yield Case(name, [data(kind, 50, scale=0.06)], output(kind, 0.05), steps=1)
    yield Case("GELU", [x], output(kind), options("Gelu", approximate=True), 1)
    yield Case("LEAKY_RELU", [x], output(kind, 0.03), options("LeakyRelu", alpha=0.3), 1)


def bounded(kind):
    """LiteRT prescribes these operators' output quantization."""
    x = data(kind, 7, 60)
    lowest = -128 if kind == "q8" else 0
    unit = output(kind, 1 / 128 if kind == "q16" else 1 / 256, lowest)
    signed_unit = output(kind, 1 / 128, lowest + 128)
    for scale in (0.02, 1 / 16):
        yield Case("LOGISTIC", [data(kind, 7, 60, scale=scale)], unit, steps=1)
        yield Case("TANH", [data(kind, 7, 60, scale=scale)], signed_unit, steps=1)
    for shape in ((7, 60), (40, 3), (2, 1, 2, 5)):
        yield Case("SOFTMAX", [data(kind, *shape)], unit, options("Softmax", beta=0.7), 1)
    if kind in ("q8", "qu8"):
        wide = [result("i2", 1 / 65536, -32768)]
        yield Case("SOFTMAX", [x], wide, options("Softmax", beta=1.0), 1)
    yield Case("LOG_SOFTMAX", [x], output(kind, 16 / 256, lowest + 255), steps=1)
    yield Case("L2_NORMALIZATION", [data(kind, 3, 2, 9)], signed_unit, options("L2Norm"), 1)


def binary(kind):
    x, other = data(kind, 2, 3, 4), data(kind, 3, 1, scale=0.013)
    twin, divisor = data(kind, 2, 3, 4, seed=1), data(kind, 3, 4, positive=True)
    for name, table in (("ADD", "Add"), ("SUB", "Sub"), ("MUL", "Mul")):
        yield Case(name, [x, twin], output(kind, 0.05), options(table), 1)
        if kind not in ("c64", "u32"):
            fields = options(table, fusedActivationFunction=RELU_N1_TO_1)
            yield Case(name, [x, other], output(kind, 0.03), fields, 1)
        yield Case(name, [data(kind, 0, 4), data(kind, 1, 4)], output(kind, 0.05), options(table))
    if kind == "q16":
        fractions = [data(kind, 50, scale=1 / 128, seed=seed) for seed in (0, 1)]
        yield Case("MUL", fractions, output("q8", 1 / 128, 0), options("Mul"), 1)
    wide = [data(kind, 2, 1, 2, 1, 2, 3), data(kind, 3, 1, 2, 1, 1)]
    yield Case("ADD", wide, output(kind, 0.05), options("Add", fusedActivationFunction=RELU6), 1)
    for activation in (0, RELU):
        table = options("Div", fusedActivationFunction=activation)
        yield Case("DIV", [x, divisor], output(kind, 0.05), table, 1)
    yield Case("SQUARED_DIFFERENCE", [x, other], output(kind, 0.1), steps=1)
    slopes = data("q8", 3, 1, scale=0.013) if kind == "q16" else other
    yield Case("PRELU", [x, fixed(slopes)], output(kind, 0.03), steps=1)
    yield Case("POW", [divisor, data(kind, 4, positive=True)])
    yield Case("ADD_N", [x, twin, x])
    yield Case("ATAN2", [x, twin])
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        negative = Tensor(np.array([-3, 2, 5, -1]).astype(KINDS[kind]), x.scale, x.zero_point)
        yield Case(name, [x, negative])
    for name in ("MAXIMUM", "MINIMUM", "BITWISE_XOR", "LOGICAL_AND", "LOGICAL_OR"):
        yield Case(name, [x, data(kind, 3, 1)])
    counts = Tensor(np.array([-1, 1, 2, 70]).astype(KINDS[kind]), x.scale, x.zero_point)
    yield Case("RIGHT_SHIFT", [x, counts])
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND"):
        yield Case(f"STABLEHLO_{name}", [x, twin])
    counts = Tensor(np.array([0, 1, 2, 5]).astype(KINDS[kind]), x.scale, x.zero_point)
    yield Case("STABLEHLO_SHIFT_LEFT", [data(kind, 4), counts])


def comparisons(kind):
    x = data(kind, 3, 4)
    truth = output("bool")
    row = Tensor(x.array[0], x.scale, x.zero_point)
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        yield Case(name, [x, row], truth)
        if kind == "q8":
            steps = Tensor(np.int8([-2, 2, 6, 7]), 0.25, 2, is_fed=True)
            yield Case(name, [steps, Tensor(np.int8([2]), 0.5, 0, is_fed=True)], truth)
    a, b = data(kind, 3, 3), data(kind, 3, 3, seed=1)
    for name, shape in itertools.product(("SELECT", "SELECT_V2"), ((), (3,), (3, 3))):
        yield Case(name, [data("bool", *shape), a, b], like(a))


def reductions(kind):
    x, image = data(kind, 2, 3, 4), data(kind, 2, 7, 6, 4)
    keep, drop = options("Reducer", keepDims=True), options("Reducer")
    yield Case("MEAN", [image, ints(1, 2)], output(kind, 0.01), keep, 1)
    yield Case("MEAN", [x, ints(-1)], output(kind), drop, 1)
    yield Case("SUM", [x, ints(-1, 2, 0)], output(kind, 0.1), drop, 1)
    yield Case("SUM", [x, ints()], None, drop, 1)
    yield Case("REDUCE_PROD", [x, ints(0)], output(kind, 0.06), drop, 1)
    for name in ("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL", "REDUCE_ANY"):
        yield Case(name, [x, constant(1)], None, drop)
        yield Case(name, [x, ints(0)], None, keep)
    yield Case("REDUCE_ANY", [data(kind, 2, 0), ints(1)], None, drop)
    yield Case("REDUCE_ALL", [data(kind, 2, 0), ints(1)], None, drop)
    yield Case("ARG_MAX", [x, constant(-1)], output("i64"), options("ArgMax", outputType=4))
    yield Case("ARG_MIN", [x, constant([1], "i8")], output("i32"), options("ArgMin", outputType=2))
    for exclusive, reverse in itertools.product((False, True), repeat=2):
        table = options("Cumsum", exclusive=exclusive, reverse=reverse)
        yield Case("CUMSUM", [x, constant(-2)], None, table)


def images(kind):
    image = data(kind, 2, 7, 6, 4)
    pools = ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
    for name, (padding, activation) in itertools.product(pools, ((SAME, 0), (VALID, RELU))):
        fields = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 1}
        activation = 0 if kind[0] in "iu" else activation
        table = options("Pool2D", padding=padding, fusedActivationFunction=activation, **fields)
        yield Case(name, [image], None, table, 1)
    for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        for size in (ints(14, 9), ints(3, 1), ints(14, 12), ints(13, 211)):
            table = options("ResizeBilinear", **fields)
            yield Case("RESIZE_BILINEAR", [image, size], None, table, 1)
            table = options("ResizeNearestNeighbor", **fields)
            yield Case("RESIZE_NEAREST_NEIGHBOR", [image, size], None, table)
    # The reference kernel leaves out the window's last channel, unlike TensorFlow's definition.
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    for radius, beta in ((0, 0.5), (2, 0.75), (20, 1.0)):
        table = options("LocalResponseNormalization", radius=radius, bias=2, alpha=0.3, beta=beta)
        operands = [data(kind, 2, 3, 2, 9)]
        yield Case("LOCAL_RESPONSE_NORMALIZATION", operands, None, table, resolver=resolver)


def conversions(kind):
    x = data(kind, 3, 8)
    for other in ("f32", "f16", "f64", "i16", "i32", "i64", "u32", "u8", "bool", "c64"):
        if kind != "i4" or other == "f32":
            source = data(kind, 3, 8, positive=other[0] == "u")
            yield Case("CAST", [source], output(other), options("Cast"))
    yield Case("DEQUANTIZE", [x], output("f32"))
    if kind == "q8":
        by_row = Tensor(x.array, [0.1, 0.2, 0.3], 2, is_fed=True)
        yield Case("DEQUANTIZE", [by_row], output("f32"))
    if kind in ("f32", "q8", "qu8", "q16"):
        for other in {"q16": ("q8", "q16")}.get(kind, ("q8", "qu8", "q16")):
            yield Case("QUANTIZE", [x], output(other, 0.03), steps=1)
    if kind == "f32":
        yield Case("QUANTIZE", [x], [Tensor(np.zeros((3, 8), "i1"), [0.01, 0.02, 0.03])], steps=1)
    if kind == "q16":
        yield Case("QUANTIZE", [x], [result("i4", 0.00001)], steps=1)
    if kind == "i32":
        wide = Tensor(np.int32([-70000, -1234, 0, 999, 2**30]), 0.001, 7, is_fed=True)
        for other in ("q8", "q16"):
            yield Case("QUANTIZE", [wide], output(other, 0.5), steps=1)
    if kind[0] != "q" and kind not in ("i4", "bool"):
        for other in ("u8", "i16", "u32", "i64"):
            ratio = np.dtype(KINDS[other]).itemsize // x.array.itemsize
            yield Case("BITCAST", [data(kind, 3, max(ratio, 2))], output(other))
    for low, high, bits in ((-1.0, 1.3, 8), (0.2, 1.5, 4), (-1.7, -0.1, 16)):
        yield Case("FAKE_QUANT", [x], None, options("FakeQuant", min=low, max=high, numBits=bits))


def spectra(kind):
    x = data(kind, 2, 3, 5)
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        yield Case(name, [x], output("f32"))
    if kind == "c64":
        extremes = given([0, 3e30 + 4e30j, 3e-30 - 4e-30j, complex(np.inf, 1), 2 + 2j], "c8")
        yield Case("COMPLEX_ABS", [extremes], output("f32"))
    for shape, lengths in (((2, 3, 5), (4, 8)), ((5, 9), (2, 4)), ((3, 1, 12), (1, 16))):
        yield Case("RFFT2D", [data(kind, *shape), ints(*lengths)], output("c64"))


MAKERS = (unary, bounded, binary, comparisons, reductions, images, conversions, spectra)
