"""Convolutions and matrix products."""

import itertools
from dataclasses import replace

import ml_dtypes
import numpy as np
from tflite_models import Tensor, ints, options, result, stored

from .case import RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Case, data, fixed, output


def weighted(name, kind, shape, weights_shape, axis, table, bias_type=None):
    """The output channels are on `axis` of the weights. Signed ones have a scale for each."""
    count = weights_shape[axis]
    x = data(kind, *shape)
    weights, bias = fixed(data(kind, *weights_shape)), fixed(data(kind, count))
    if kind == "qu8":
        weights = stored("u1", *weights_shape, scale=0.01, zero_point=125)
    elif kind[0] == "q":
        weights = stored("i1", *weights_shape, scale=np.linspace(0.004, 0.01, count), axis=axis)
    if kind[0] == "q":
        bias_type = bias_type or ("i8" if kind == "q16" else "i4")
        bias = stored(bias_type, count, scale=x.scale * weights.scale)
    return Case(name, [x, weights, bias], output(kind, 0.06), table, steps=1)


def convolution(kind, weights_shape=(6, 3, 2, 4), bias_type=None, **fields):
    table = options("Conv2D", **{"strideH": 1, "strideW": 1, **fields})
    return weighted("CONV_2D", kind, (2, 7, 8, 4), weights_shape, 0, table, bias_type)


def depthwise(kind, multiplier=2, **fields):
    fields = {"strideH": 1, "strideW": 1, "depthMultiplier": multiplier, **fields}
    table = options("DepthwiseConv2D", **fields)
    return weighted("DEPTHWISE_CONV_2D", kind, (2, 7, 8, 3), (1, 3, 2, 3 * multiplier), 3, table)


def dense(kind, shape=(3, 12), bias_type=None, **fields):
    table = options("FullyConnected", **fields)
    return weighted("FULLY_CONNECTED", kind, shape, (5, 12), 0, table, bias_type)


def transposed(case, *shape):
    x, weights, bias = case.operands
    return replace(case, operands=[ints(*shape), weights, x, bias])


def transposed_convolution(kind, size=(5, 12), **fields):
    table = options("TransposeConv", strideH=2, strideW=3, **fields)
    case = weighted("TRANSPOSE_CONV", kind, (2, 3, 4, 4), (6, 3, 2, 4), 0, table)
    return transposed(case, 2, *size, 6)


def narrowed(case, dtype=ml_dtypes.int4):
    x, weights, bias = case.operands
    factor = 256 >> ml_dtypes.iinfo(dtype).bits
    narrow = replace(weights, array=(weights.array // factor).astype(dtype))
    results = [replace(y, scale=y.scale / factor) for y in case.results]
    return replace(case, operands=[x, narrow, bias], results=results, constant_slots=(1,))


def convolutions(kind):
    for fields in (
        {"padding": SAME, "strideH": 2, "strideW": 3, "fusedActivationFunction": RELU6},
        {"padding": VALID, "dilationHFactor": 2, "dilationWFactor": 3},
        {"padding": SAME, "dilationWFactor": 2, "fusedActivationFunction": RELU_N1_TO_1},
    ):
        yield convolution(kind, **fields)
        yield depthwise(kind, 1, **fields)
        yield depthwise(kind, 2, **fields)
    yield convolution(kind, (6, 2, 2, 2))
    if kind == "q16":
        yield convolution(kind, bias_type="i4", quantizedBiasType=2)
    if kind in ("q8", "q16"):
        yield narrowed(convolution(kind))
    if kind == "q8":
        yield narrowed(depthwise(kind))
    yield transposed_convolution(kind, padding=SAME)
    yield transposed_convolution(kind, (6, 10), padding=SAME, fusedActivationFunction=RELU)
    yield transposed_convolution(kind, (8, 13), padding=VALID)
    yield transposed_convolution(kind, (7, 11), padding=VALID)
    steps = {"strideD": 1, "strideH": 2, "strideW": 3, "dilationDFactor": 2, "dilationWFactor": 3}
    yield weighted("CONV_3D", kind, (1, 4, 5, 7, 2), (2, 3, 2, 2, 3), 4, options("Conv3D", **steps))
    for padding, size in ((SAME, (2, 5, 8)), (VALID, (4, 8, 10))):
        table = options("Conv3D", padding=padding, fusedActivationFunction=RELU6, **steps)
        case = weighted("CONV_3D_TRANSPOSE", kind, (2, 2, 3, 3, 2), (2, 3, 2, 3, 2), 3, table)
        yield transposed(case, 2, *size, 3)


def products(kind):
    yield dense(kind, fusedActivationFunction=RELU)
    yield dense(kind, (2, 2, 6))
    yield dense(kind, (2, 3, 12), keepNumDims=True)
    yield dense(kind, (0, 12))
    case = dense(kind)
    yield replace(case, operands=[*case.operands[:2], None])
    if kind == "q16":
        yield dense(kind, bias_type="i4", quantizedBiasType=2)
        weights = stored("i2", 5, 12, scale=0.001)
        yield replace(case, operands=[case.operands[0], weights, None])
    if kind in ("q8", "q16"):
        yield narrowed(case)
        yield narrowed(case, ml_dtypes.int2)
    if kind == "qu8":
        yield replace(case, results=output("q16", 0.12))
        yield shuffled()
    for a, b in itertools.product((False, True), repeat=2):
        operands = [data(kind, 2, 1, 4, 4), data(kind, 3, 4, 4)]
        table = options("BatchMatMul", adjX=a, adjY=b)
        yield Case("BATCH_MATMUL", operands, output(kind, 0.1), table, 1)
    operands = [data(kind, 2, 3, 4), fixed(data(kind, 4, 5))]
    yield Case("BATCH_MATMUL", operands, output(kind, 0.1), options("BatchMatMul"), 1)
    if kind == "q16":
        weights = replace(fixed(data("q8", 4, 5)), zero_point=0)
        table = options("BatchMatMul")
        yield Case("BATCH_MATMUL", [operands[0], weights], output(kind, 0.1), table, 1)
    if kind == "q8":
        operands = [replace(x, zero_point=0) for x in operands]
        yield Case("BATCH_MATMUL", operands, [result("i4")], options("BatchMatMul"))


def shuffled():
    x = replace(data("qu8", 4, 32), zero_point=128)
    operands = [x, stored("u1", 8, 32, scale=0.01, zero_point=128), stored("i4", 8, scale=0.0002)]
    results = [*output("q16", 0.25), Tensor(x.array, x.scale, 128)]
    table = options("FullyConnected", weightsFormat=1)
    return Case("FULLY_CONNECTED", operands, results, table, 1, scratch_outputs=1)


MAKERS = (convolutions, products)
