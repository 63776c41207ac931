"""Each TFLite operator's options and types, against LiteRT's reference kernels."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from comparison import assert_outputs, refusal
from tflite_models import OneOperator as Op
from tflite_models import Tensor, fed, ints, options, result, run_litert, serialize, stored

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(1, 6)
TYPES = ("f4", "i1", "u1")


def data(dtype, *shape, scale=0.02):
    if dtype == "f4":
        return fed(dtype, *shape)
    return fed(dtype, *shape, scale=scale, zero_point={"i1": -5, "u1": 120}[dtype])


def output(dtype, scale):
    return [result(dtype) if dtype == "f4" else result(dtype, scale, {"i1": 3, "u1": 131}[dtype])]


def scalar(value):
    return Tensor(np.array(value, np.int32))


def weighted(name, dtype, shape, weights_shape, axis, table):
    """The output channels are on `axis` of the weights. Int8 has a scale for each."""
    count = weights_shape[axis]
    weights, bias = stored("f4", *weights_shape), stored("f4", count)
    if dtype != "f4":
        scale = np.linspace(0.004, 0.01, count) if dtype == "i1" else 0.01
        zero_point = 0 if dtype == "i1" else 125
        weights = stored(dtype, *weights_shape, scale=scale, zero_point=zero_point, axis=axis)
        bias = stored("i4", count, scale=0.02 * scale)
    return Op(name, [data(dtype, *shape), weights, bias], output(dtype, 0.06), table, steps=1)


def convolution(dtype, weights_shape=(6, 3, 2, 4), **fields):
    table = options("Conv2D", **{"strideH": 1, "strideW": 1, **fields})
    return weighted("CONV_2D", dtype, (2, 7, 8, 4), weights_shape, 0, table)


def depthwise(dtype, multiplier, **fields):
    fields = {"strideH": 1, "strideW": 1, "depthMultiplier": multiplier, **fields}
    table = options("DepthwiseConv2D", **fields)
    return weighted("DEPTHWISE_CONV_2D", dtype, (2, 7, 8, 3), (1, 3, 2, 3 * multiplier), 3, table)


def dense(dtype, shape, **fields):
    return weighted(
        "FULLY_CONNECTED", dtype, shape, (5, 12), 0, options("FullyConnected", **fields)
    )


def weighted_cases(dtype):
    for fields in (
        {"padding": SAME, "strideH": 2, "strideW": 3, "fusedActivationFunction": RELU6},
        {"padding": VALID, "dilationHFactor": 2, "dilationWFactor": 3},
        {"padding": SAME, "dilationWFactor": 2, "fusedActivationFunction": RELU_N1_TO_1},
    ):
        yield convolution(dtype, **fields)
        yield depthwise(dtype, 1, **fields)
        yield depthwise(dtype, 2, **fields)
    yield convolution(dtype, (6, 2, 2, 2))
    yield dense(dtype, (3, 12), fusedActivationFunction=RELU)
    yield dense(dtype, (2, 2, 6))
    yield dense(dtype, (2, 3, 12), keepNumDims=True)
    case = dense(dtype, (3, 12))
    yield replace(case, operands=[*case.operands[:2], None])


def computing_cases(dtype):
    x, image = data(dtype, 2, 3, 4), data(dtype, 2, 7, 6, 4)
    other = data(dtype, 3, 1, scale=0.013)
    for name, table in (("ADD", "Add"), ("SUB", "Sub"), ("MUL", "Mul")):
        for activation in (0, RELU_N1_TO_1):
            fields = options(table, fusedActivationFunction=activation)
            yield Op(name, [x, other], output(dtype, 0.03), fields, 1)
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"):
        yield Op(name, [data(dtype, 50, scale=0.06)], output(dtype, 0.05), steps=1)
    yield Op("LEAKY_RELU", [x], output(dtype, 0.03), options("LeakyRelu", alpha=0.3), 1)
    yield Op("PRELU", [x, replace(other, is_fed=False)], output(dtype, 0.03), steps=1)
    lowest = {"f4": 0, "i1": -128, "u1": 0}[dtype]
    unit = [result(dtype, None if dtype == "f4" else 1 / 256, lowest)]
    yield Op("LOGISTIC", [x], unit, steps=1)
    yield Op("SOFTMAX", [x], unit, options("Softmax", beta=0.7), 1)
    yield Op(
        "TANH", [x], [result(dtype, None if dtype == "f4" else 1 / 128, lowest + 128)], steps=1
    )
    for name, padding in itertools.product(("MAX_POOL_2D", "AVERAGE_POOL_2D"), (SAME, VALID)):
        fields = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 1}
        table = options("Pool2D", padding=padding, fusedActivationFunction=RELU, **fields)
        yield Op(name, [image], None, table, 1)
    for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        for size in (ints(14, 9), ints(3, 1)):
            yield Op("RESIZE_BILINEAR", [image, size], None, options("ResizeBilinear", **fields), 1)
            table = options("ResizeNearestNeighbor", **fields)
            yield Op("RESIZE_NEAREST_NEIGHBOR", [image, size], None, table)
    yield Op("MEAN", [image, ints(1, 2)], output(dtype, 0.01), options("Reducer", keepDims=True), 1)
    yield Op("SUM", [x, ints(-1, 2, 0)], output(dtype, 0.1), options("Reducer"), 1)
    yield Op("REDUCE_MAX", [x, scalar(1)], None, options("Reducer"))
    yield Op("REDUCE_MIN", [x, ints(0)], None, options("Reducer", keepDims=True))
    yield Op("ARG_MAX", [x, scalar(-1)], [result("i8")], options("ArgMax", outputType=4))
    yield Op("ARG_MIN", [x, ints(1)], [result("i4")], options("ArgMin", outputType=2))
    yield Op("MAXIMUM", [x, data(dtype, 4)])
    yield Op("MINIMUM", [x, data(dtype, 4)])


def moving_cases(dtype):
    x = data(dtype, 2, 3, 4)
    like = result(dtype, x.scale, x.zero_point)
    paddings = Tensor(np.int32([[0, 1], [2, 0], [1, 2]]))
    element = replace(data(dtype), is_fed=False)
    yield Op("RESHAPE", [x, ints(-1, 6)])
    yield Op("RESHAPE", [x], None, options("Reshape", newShape=[4, -1]))
    yield Op("SQUEEZE", [data(dtype, 1, 3, 1)], None, options("Squeeze", squeezeDims=[-1]))
    yield Op("SQUEEZE", [data(dtype, 1, 3, 1)], None, options("Squeeze"))
    yield Op("EXPAND_DIMS", [x, scalar(-2)])
    yield Op("TRANSPOSE", [x, ints(2, 0, -2)])
    yield Op("CONCATENATION", [x, data(dtype, 2, 1, 4)], None, options("Concatenation", axis=-2))
    yield Op("PACK", [x, x], None, options("Pack", valuesCount=2, axis=-2))
    yield Op("UNPACK", [x], [like] * 3, options("Unpack", num=3, axis=-2))
    yield Op("SPLIT", [scalar(2), x], [like] * 2, options("Split", numSplits=2))
    yield Op("SPLIT_V", [x, ints(1, -1, 1), scalar(-1)], [like] * 3, options("SplitV", numSplits=3))
    yield Op("SLICE", [x, ints(1, 1, 0), ints(1, -1, 3)])
    yield Op("PAD", [x, paddings])
    yield Op("PADV2", [x, paddings, element])
    yield Op("MIRROR_PAD", [x, paddings], None, options("MirrorPad", mode=0))
    yield Op("MIRROR_PAD", [x, paddings], None, options("MirrorPad", mode=1))
    yield Op("GATHER", [x, ints(3, 0, 0)], None, options("Gather", axis=-1))
    indices = Tensor(np.int32([[2, 0], [1, 1]]))
    yield Op("GATHER", [x, indices], None, options("Gather", axis=1, batchDims=-1))
    yield Op("REVERSE_V2", [x, ints(1)])
    yield Op("BROADCAST_TO", [data(dtype, 3, 1), ints(2, 3, 4)])
    yield Op(
        "DEPTH_TO_SPACE", [data(dtype, 2, 3, 2, 8)], None, options("DepthToSpace", blockSize=2)
    )
    yield Op(
        "SPACE_TO_DEPTH", [data(dtype, 2, 4, 6, 3)], None, options("SpaceToDepth", blockSize=2)
    )


X, POSITIVE = fed("f4", 2, 3, 4), fed("f4", 2, 3, 4, low=0.5)


def strided(begin, end, strides, **masks):
    operands = [X, ints(*begin), ints(*end), ints(*strides)]
    return Op("STRIDED_SLICE", operands, None, options("StridedSlice", **masks))


def other_cases():
    for name in ("ABS", "NEG", "EXP", "FLOOR", "CEIL", "ROUND", "ELU", "SQUARE", "LOG_SOFTMAX"):
        yield Op(name, [X])
    for name in ("LOG", "SQRT", "RSQRT", "ZEROS_LIKE"):
        yield Op(name, [POSITIVE])
    for name in ("POW", "SQUARED_DIFFERENCE", "ADD_N"):
        yield Op(name, [POSITIVE, X])
    yield Op("DIV", [X, POSITIVE], None, options("Div", fusedActivationFunction=RELU))
    yield Op(
        "ADD", [fed("i4", 5), fed("i4", 3, 1)], None, options("Add", fusedActivationFunction=RELU6)
    )
    yield Op("GELU", [X], None, options("Gelu"))
    yield Op("GELU", [X], None, options("Gelu", approximate=True))
    yield Op("L2_NORMALIZATION", [X], None, options("L2Norm"))
    yield Op("REDUCE_PROD", [X, ints(1)], None, options("Reducer"))
    yield Op("MEAN", [X, ints()], None, options("Reducer"))
    yield Op("CAST", [X], [result("i4")], options("Cast", inDataType=0, outDataType=2))
    yield Op("CAST", [data("u1", 9)], [result("f4")])
    yield Op("SHAPE", [X], [result("i4")], options("Shape", outType=2))
    yield Op("RANK", [X], [result("i4")])
    yield Op("FILL", [ints(2, 3), fed("f4")])
    yield Op("SLICE", [X, replace(ints(1, 1, 0), is_fed=True), ints(1, -1, 3)])
    yield Op("QUANTIZE", [X], output("i1", 0.01), steps=1)
    yield Op("QUANTIZE", [data("u1", 40)], output("i1", 0.03), steps=1)
    for x in (data("i1", 9), data("u1", 9), fed("f2", 9)):
        yield Op("DEQUANTIZE", [x], [result("f4")])
    for a, b in itertools.product((False, True), repeat=2):
        table = options("BatchMatMul", adjX=a, adjY=b)
        yield Op("BATCH_MATMUL", [fed("f4", 2, 1, 4, 4), fed("f4", 3, 4, 4)], None, table)
    operands = [data("i1", 2, 3, 4), data("i1", 4, 5)]
    yield Op("BATCH_MATMUL", operands, output("i1", 0.1), options("BatchMatMul"), 1)
    table = options("Conv3D", strideD=1, strideH=2, strideW=3, dilationDFactor=2, dilationWFactor=3)
    yield weighted("CONV_3D", "f4", (1, 4, 5, 7, 2), (2, 3, 2, 2, 3), 4, table)
    yield strided((0, 1, -3), (2, 9, -1), (1, 1, 1))
    yield strided((1, 1, 1), (1, 1, 1), (1, -1, -2), beginMask=0b011, endMask=0b110)
    yield strided((-1, 1), (0, 2), (1, 1), shrinkAxisMask=0b11)
    yield strided((0, 0, 2), (0, 0, 3), (1, 1, 1), newAxisMask=1, ellipsisMask=2, shrinkAxisMask=4)
    yield strided((1, 0, 0, 1), (2, 0, 0, 3), (1, 1, 1, 1), shrinkAxisMask=1, newAxisMask=0b110)
    yield strided((1, 1, 1), (1, 2, 2), (1, 1, 1), offset=True)


def relabelling_cases():
    """The output declares another quantization than the input."""
    x = data("u1", 2, 3, 4)
    yield Op("RESHAPE", [x, ints(-1)], output("u1", 0.5))
    yield Op("TRANSPOSE", [x, ints(2, 1, 0)], output("u1", 0.5))
    yield Op("SLICE", [x, ints(0, 1, 1), ints(1, 2, 2)], output("u1", 0.5))
    yield Op("PAD", [x, Tensor(np.ones((3, 2), np.int32))], output("u1", 0.5))
    yield Op("MAXIMUM", [x, data("u1", 4, scale=0.1)], output("u1", 0.5))
    operands = [x, data("u1", 1, 3, 4, scale=0.05)]
    yield Op("CONCATENATION", operands, output("u1", 0.03), options("Concatenation"), 1)


def given(values, dtype="i4"):
    return Tensor(np.array(values, dtype), is_fed=True)


def logic_cases():
    truth = [result("?")]
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        for dtype in ("f4", "i4", "i8"):
            yield Op(name, [given([[1], [2]], dtype), given([0, 1, 2], dtype)], truth)
        steps = Tensor(np.int8([-2, 2, 6, 7]), 0.25, 2, is_fed=True)
        yield Op(name, [steps, Tensor(np.int8([2]), 0.5, 0, is_fed=True)], truth)
    flags = given([True, False], "?")
    yield Op("LOGICAL_NOT", [flags])
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        yield Op(name, [flags, given([[True], [False]], "?")])
    for name in ("SELECT", "SELECT_V2"):
        yield Op(name, [flags, fed("f4", 2, 2), stored("f4", 2, 2, low=5, high=6)], [result("f4")])
    for name, dtype in itertools.product(("FLOOR_DIV", "FLOOR_MOD"), ("f4", "i4")):
        yield Op(name, [given([[-7], [6], [7]], dtype), given([-3, 2], dtype)])
    for name in ("SIN", "COS", "SIGN"):
        yield Op(name, [fed("f4", 2, 5)])
    yield Op("ATAN2", [fed("f4", 6), fed("f4", 6, low=-1.0)])
    yield Op("BITWISE_XOR", [fed("i4", 2, 3), fed("i4", 3)])


def indexing_cases():
    for dtype in TYPES:
        yield Op("GATHER_ND", [data(dtype, 3, 4, 2), given([[2, 1], [0, 3]])])
        yield Op("TILE", [data(dtype, 2, 3), ints(2, 3)])
        x = data(dtype, 2, 9)
        yield Op("TOPK_V2", [x, scalar(3)], [result(dtype, x.scale, x.zero_point), result("i4")])
        for padding, size in ((SAME, (5, 12)), (VALID, (8, 11))):
            table = options("TransposeConv", padding=padding, strideH=2, strideW=3)
            case = weighted("TRANSPOSE_CONV", dtype, (2, 3, 4, 4), (6, 3, 2, 4), 0, table)
            x, weights, bias = case.operands
            yield replace(case, operands=[ints(2, *size, 6), weights, x, bias])
    yield Op("SCATTER_ND", [given([[2], [0], [2]]), fed("f4", 3, 2), ints(4, 2)], [result("f4")])
    yield Op("RANGE", [given(7), given(-2), given(-3)])
    yield Op("RANGE", [given(0, "f4"), given(0.3, "f4"), given(0.1, "f4")])
    for exclusive, reverse in itertools.product((False, True), repeat=2):
        table = options("Cumsum", exclusive=exclusive, reverse=reverse)
        yield Op("CUMSUM", [fed("f4", 2, 3, 4), scalar(-2)], None, table)
    yield Op("WHERE", [given([[0, 1], [1, 1]], "?")], [result("i8")])
    for axis in (0, -1):
        operands = [given([[0, 2], [-1, 3]]), scalar(3), stored("f4"), Tensor(np.float32(9))]
        yield Op("ONE_HOT", operands, [result("f4")], options("OneHot", axis=axis))


CASES = [
    *logic_cases(),
    *indexing_cases(),
    *(c for f in (weighted_cases, computing_cases, moving_cases) for t in TYPES for c in f(t)),
    *other_cases(),
    *relabelling_cases(),
]


def check(run_model, case, expected):
    for unknown_dimensions in (False, True)[: 1 if case.name == "TRANSPOSE_CONV" else 2]:
        model = serialize(case.model(unknown_dimensions))
        assert_outputs(run_model, model, case.feeds(), expected, case.steps)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_litert(run_model, case):
    check(run_model, case, run_litert(case.model(), case.feeds()))


def with_operand(case, slot, operand):
    return replace(case, operands=[*case.operands[:slot], operand, *case.operands[slot + 1 :]])


@pytest.mark.parametrize(
    "make", [convolution, lambda t: depthwise(t, 2), lambda t: dense(t, (3, 12))]
)
def test_int8_weights_under_float_data_are_dequantized(run_model, make):
    weights = make("i1").operands[1]
    real = np.moveaxis(
        np.moveaxis(weights.array, weights.axis, -1) * weights.scale, -1, weights.axis
    )
    plain = with_operand(make("f4"), 1, Tensor(real.astype("f4")))
    check(run_model, with_operand(plain, 1, weights), run_litert(plain.model(), plain.feeds()))


def test_a_fused_tanh_is_applied(run_model):
    plain = convolution("f4")
    (sums,) = run_litert(plain.model(), plain.feeds())
    check(run_model, convolution("f4", fusedActivationFunction=TANH), [np.tanh(sums)])


def test_a_vector_has_only_one_axis_to_be_quantized_along(run_model):
    case = depthwise("i1", 2)
    mislabelled = with_operand(case, 2, replace(case.operands[2], axis=3))
    check(run_model, mislabelled, run_litert(case.model(), case.feeds()))


def test_a_backward_slice_from_before_the_start_is_empty(run_model):
    case = strided((-9,), (0,), (-1,), endMask=1)
    assert_outputs(run_model, serialize(case.model()), case.feeds(), [X.array[-9::-1]])


BOTH = options("ResizeBilinear", alignCorners=True, halfPixelCenters=True)
REFUSED = [
    (convolution("f4", fusedActivationFunction=SIGN_BIT), "activation number 5 is not supported"),
    (convolution("i1", fusedActivationFunction=TANH), "TANH is not supported for int8"),
    (convolution("f4", padding=2), "no padding number 2"),
    (convolution("f4", strideW=0), "stride"),
    (dense("u1", (3, 12), weightsFormat=1), "shuffled weights"),
    (dense("f4", (3, 12), quantSpec=[1]), "field 5 of its options"),
    (with_operand(convolution("u1"), 2, stored("i4", 6, scale=0.5)), "the bias's scale 0.5"),
    (with_operand(convolution("i1"), 2, stored("i4", 6, scale=[0.5] * 6)), "the bias's scale 0.5"),
    (with_operand(convolution("f4"), 1, convolution("u1").operands[1]), "weights of uint8"),
    (Op("RESIZE_BILINEAR", [fed("f4", 1, 2, 2, 1), ints(3, 3)], None, BOTH), "align_corners"),
    (Op("TRANSPOSE", [X, replace(ints(2, 1, 0), is_fed=True)]), "only as a constant"),
    (Op("SLICE", [X, ints(0, 2, 0), ints(1, 2, 1)]), "does not fit"),
    (Op("SLICE", [X, ints(0, -2, 0), ints(1, 1, 1)]), "negative"),
    (Op("BROADCAST_TO", [X, ints(2, 1, 4)]), "does not broadcast to"),
    (Op("ADD", [X, X], None, options("Softmax", beta=1.0)), "options of another operator"),
    (Op("RANK", [X], [result("f4")]), "declared as float32, and computed as int32"),
    (Op("ABS", [X, X]), "no input 1"),
]


@pytest.mark.parametrize(("case", "words"), REFUSED, ids=str)
def test_refuses_by_name(tenon, tmp_path, case, words):
    message = refusal(tenon, tmp_path / "model", serialize(case.model()))
    assert f"({case.name}): " in message
    assert words in message
