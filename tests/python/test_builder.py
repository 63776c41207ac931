"""Building networks. Every operator and every named choice is checked against NumPy."""

import dataclasses
import math
import typing

import numpy as np
import pytest

import tenon
from tenon import Quantization, ops

X = np.array([[-1.5, 0.5, 2.5], [4.0, -0.25, 1.0]], np.float32)
POSITIVE = np.abs(X)
IMAGE = np.arange(9, dtype=np.float32).reshape(1, 3, 3, 1)
ROW = np.array([0, 10], np.float32)
erf = np.vectorize(math.erf)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def evaluate(op, first, *rest, **keywords):
    network = tenon.Network()
    tensor = network.add_input("x", first.dtype, [None] * first.ndim)
    network.add_output("y", network.add_layer(op, tensor, *rest, **keywords)[-1])
    return tenon.compile(network).run(first)["y"]


def unary(name, expected, x=X):
    return ops.Unary(name, alpha=0.25, beta=0.5), [x], expected


def convolution(expected, **window):
    op = ops.Convolution(ops.Window(**window))
    return op, [ROW.reshape(1, 2, 1) + 1, [[[1.0], [2.0]]]], np.reshape(expected, (1, -1, 1))


def resize(expected, size, x=ROW, region=None, **fields):
    return ops.Resize(**fields), [x, region, None, size], expected


def rnn(name, expected):
    """One step from a state of zeros, which gives the activation of the data."""
    op = ops.Rnn(activation=ops.GateActivation(name, alpha=0.25, beta=0.5))
    return op, [X[None], np.eye(3, dtype=np.float32)], expected


def lstm(coupling, expected):
    """The cell state after one step of one unit. The three gates' sums are the columns of X."""
    op = ops.Lstm(coupling=coupling, cell_bounds=ops.Clamp(-9, 1.5))
    x = X[:, [0, 2, 1, 2]] if coupling == "none" else X
    inputs = [x[None], np.ones((x.shape[1], 1), np.float32), None, None, [[2.0], [2.0]]]
    return op, inputs, np.minimum(expected, 1.5)[:, None]


FIRST_GATE, CANDIDATE = sigmoid(X[:, 0]), np.tanh(X[:, 1])


def sample(position, expected, row=ROW, **fields):
    image = np.float32(row).reshape(1, -1, 1)
    return ops.GridSample(**fields), [image, [[[position]]]], [[[expected]]]


BOXES = np.float32([[[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]]])  # The first two overlap by half.
SCORES = np.float32([[[0.9, 0.8, 0.7]]])
MAX_POOL = ops.Pooling("max", (2, 2))
GELU_TANH = X * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))) / 2
FOUR = np.arange(4, dtype=np.float32)
WHOLE = np.int8([-128, -7, 0, 7, 127])
WIDE = np.uint64([2**63 - 1, 2**63, 2**63 + 1])  # One double stands for all three.
DIVISIONS = {"floor_divide": np.floor_divide, "modulo": np.mod, "remainder": np.fmod}
SCATTERED = {"replace": -2, "add": 5, "multiply": -20, "minimum": -2, "maximum": 5}
CASES = [
    unary("abs", POSITIVE),
    unary("negate", -X),
    unary("exp", np.exp(X)),
    unary("log", np.log(POSITIVE), POSITIVE),
    unary("sqrt", POSITIVE**0.5, POSITIVE),
    unary("reciprocal_sqrt", POSITIVE**-0.5, POSITIVE),
    unary("reciprocal", 1 / X),
    unary("floor", np.floor(X)),
    unary("ceil", np.ceil(X)),
    unary("round", np.rint(X)),
    unary("sigmoid", sigmoid(X)),
    unary("tanh", np.tanh(X)),
    unary("erf", erf(X)),
    unary("leaky_relu", np.maximum(X, X / 4)),
    unary("elu", np.where(X < 0, np.expm1(X) / 4, X)),
    unary("hard_sigmoid", np.clip(X / 4 + 0.5, 0, 1)),
    unary("hard_swish", X * np.clip(X / 6 + 0.5, 0, 1)),
    unary("silu", X * sigmoid(X)),
    unary("gelu", X * (1 + erf(X / math.sqrt(2))) / 2),
    unary("gelu_tanh", GELU_TANH),
    unary("softplus", np.log1p(np.exp(X))),
    unary("sign", np.sign(X)),
    *(unary(name, getattr(np, name)(X)) for name in ("sin", "cos", "tan", "sinh", "cosh")),
    *(
        unary(f"a{name}", getattr(np, f"arc{name}")(X / 5), X / 5)
        for name in ("sin", "cos", "tan", "sinh", "tanh")
    ),
    unary("acosh", np.arccosh(POSITIVE + 1), POSITIVE + 1),
    *(
        (ops.Binary(name), [x, y], function(x, y))
        for name, function in DIVISIONS.items()
        for x, y in ((X, np.float32(-0.75)), (WHOLE, np.int8(-3)), (WHOLE.view("u1"), np.uint8(7)))
    ),
    (ops.Binary("floor_divide"), [np.float32([1]), 0.1], [10]),
    (ops.Binary("atan2"), [X, 2.0], np.arctan2(X, 2)),
    *(
        (ops.Binary(name), [x, x[::-1]], getattr(np, name)(x, x[::-1]))
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor")
        for x in (WHOLE, WHOLE > 0)
    ),
    (ops.Binary("shift_left"), [WHOLE, np.int8([1, 2, 3, 8, -1])], [0, -28, 0, 0, 0]),
    (ops.Binary("shift_right"), [WHOLE, np.int8([1, 8, 3, 1, 99])], [-64, -1, 0, 3, 0]),
    *(
        (ops.Compare(name), [x, y], getattr(np, name.replace("_or", ""))(x, y))
        for name in ("equal", "not_equal", "less", "less_or_equal", "greater", "greater_or_equal")
        for x, y in ((np.float32([0, 1, 2, np.nan]), np.float32(1)), (WIDE, WIDE[1]))
    ),
    (ops.Select(), [X > 0, X, 9.0], np.where(X > 0, X, 9)),
    (ops.Tile(), [X, [2, 3]], np.tile(X, (2, 3))),
    (ops.GatherElements(1), [X, [[-1], [0]]], [[2.5], [4]]),
    (ops.GatherNd(1), [X, [[2], [1]]], [2.5, -0.25]),
    *(
        (op, [FOUR, indices, [5.0, -2.0]], [0, 1, expected, 3])
        for name, expected in SCATTERED.items()
        for op, indices in (
            (ops.ScatterElements(0, name), [2, -2]),
            (ops.ScatterNd(name), [[2], [-2]]),
        )
    ),
    (ops.Assert("too small"), [X, X > -2], X),
    (ops.Bitcast("uint8"), [np.uint16([0x0102])], [[2, 1]]),
    (ops.Bitcast("uint16"), [np.uint8([[2, 1]])], [0x0102]),
    # The generators' published first words for a key and a counter of zero.
    (ops.RandomBits("philox"), [np.uint64([0, 0]), 2], [0x6627E8D5, 0xE169C58D]),
    (ops.RandomBits("threefry"), [np.uint64([0, 0]), 2], [0x6B200159, 0x99BA4EFE]),
    (
        ops.DetectionPostProcess(max_detections=3),
        [
            np.zeros((2, 3, 4), np.float32),
            np.float32([[[0.9], [0.8], [0.7]], [[0.9], [0.8], [-1]]]),
            np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1], [5, 5, 1, 1]]),
        ],
        [2, 1],
    ),
    (ops.Range(), [np.array(5), -1, -2], [5, 3, 1]),
    (ops.Range(), [np.float32([0]), 0.3, 0.1], [0, 0.1, 0.2]),
    (ops.CumulativeSum(exclusive=True, reverse=True), [FOUR, 0], [6, 5, 3, 0]),
    (ops.TopK(), [np.float32([1, np.nan, 3, 3]), 3], [1, 2, 3]),
    (ops.TopK(0, smallest=True), [X, 1], [[0, 1, 1]]),
    (ops.NonZero(), [X < 0, 2], [[0, 0], [1, 1]]),
    unary("log1p", np.log1p(POSITIVE), POSITIVE),
    unary("expm1", np.expm1(X)),
    (ops.CumulativeReduce(exclusive=True, reverse=True), [FOUR, 0], [6, 6, 3, 1]),
    (ops.CumulativeReduce("log_sum_exp"), [X * 100, 1], np.logaddexp.accumulate(X * 100, 1)),
    (ops.NonMaxSuppression(), [BOXES, SCORES, 5, 0.5], [[[0.9, 0.8, 0.7]]]),
    (ops.NonMaxSuppression(drop_at_limit=True), [BOXES, SCORES, 5, 0.5], [[[0.9, 0.7, 0]]]),
    (ops.NonMaxSuppression(), [BOXES, SCORES, 2, 0.1, 0.7], [[[0.9, 0]]]),
    (ops.NonMaxSuppression(), [BOXES, SCORES, 3, 1.0, 0.0, 0.125], [[[0.9, 0.7, 0.8 / np.e]]]),
    (ops.Unique(1, sorted=True), [np.float32([[np.nan, 0, -0.0, np.nan, 1]])], [3]),
    (ops.FourierTransform(one_sided=True), [FOUR[:, None]], [[6, 0], [-2, 2], [-2, 0]]),
    (ops.FourierTransform(True, True), [np.float32([[6, 0], [-2, 2], [-2, 0]])], FOUR[:, None]),
    *(
        (ops.Random(name, "float64", seed=1), [np.array([2, 0])], np.zeros((2, 0)))
        for name in ("uniform", "normal")
    ),
    sample(0.75, 5, units="centers", interpolation="nearest", row=[0, 5]),
    sample(0.25, 7.5),
    sample(0.5, 5, units="pixels", interpolation="cubic", border="edge"),
    sample(1.5, 5, units="pixels", border="zeros"),
    sample(1.75, 2.5, units="pixels", border="reflect"),
    *(
        (ops.RegionPooling(name, samples=1), [IMAGE, [[0.0, 0.0, 2.0, 2.0]], [0]], [[[[result]]]])
        for name, result in (("aligned_average", 2), ("aligned_max", 1), ("max", 8))
    ),
    (ops.Determinant(), [X[:, 1:]], 1.125),
    (ops.LinearAttention(), [IMAGE[:, :, :1]] * 3, [[[[45]]]]),
    (ops.LinearAttention(True), [IMAGE[:, :, :1]] * 3, np.reshape([0, 9, 45], (1, 3, 1, 1, 1))),
    (
        ops.TransposedConvolution(ops.Window(strides=[2]), output_padding=[1]),
        [ROW.reshape(1, 2, 1) + 1, [[[1.0], [2.0]]]],
        np.reshape([1, 2, 11, 22, 0], (1, 5, 1)),
    ),
    (ops.Clamp(0, 2), [X], np.clip(X, 0, 2)),
    (ops.Binary("add"), [X, 2.0], X + 2),
    (ops.Binary("subtract"), [X, 2.0], X - 2),
    (ops.Binary("multiply"), [X, 2.0], X * 2),
    (ops.Binary("divide"), [X, 2.0], X / 2),
    (ops.Binary("power"), [X, 2.0], X**2),
    (ops.Binary("minimum"), [X, 2.0], np.minimum(X, 2)),
    (ops.Binary("maximum"), [X, 2.0], np.maximum(X, 2)),
    (ops.Binary("squared_difference"), [X, 2.0], (X - 2) ** 2),
    (ops.Binary("prelu"), [X, 2.0], np.minimum(X, 2 * X)),
    convolution([2, 23], pads_before=[1], pads_after=[0]),
    convolution([23, 11], padding="same_upper"),
    convolution([2, 23], padding="same_lower"),
    convolution([22], dilations=[2], strides=[2], pads_before=[1], pads_after=[1]),
    (MAX_POOL, [IMAGE], IMAGE[:, 1:, 1:]),
    (ops.Pooling("average", (3, 3)), [IMAGE], [[[[4]]]]),
    (ops.MaxPoolingIndices(MAX_POOL, column_major=True), [IMAGE], [[[[4], [7]], [[5], [8]]]]),
    (ops.MatMul(transpose_b=True), [X, X, [1.0, 2.0]], X @ X.T + [1, 2]),
    rnn("sigmoid", sigmoid(X)),
    rnn("tanh", np.tanh(X)),
    rnn("relu", np.maximum(X, 0)),
    rnn("affine", X / 4 + 0.5),
    rnn("clamp", np.clip(X, 0.25, 0.5)),
    rnn("leaky_relu", np.maximum(X, X / 4)),
    rnn("thresholded_relu", np.where(X > 0.25, X, 0)),
    rnn("scaled_tanh", np.tanh(X / 2) / 4),
    rnn("hard_sigmoid", np.clip(X / 4 + 0.5, 0, 1)),
    rnn("elu", np.where(X < 0, np.expm1(X) / 4, X)),
    rnn("softsign", X / (1 + POSITIVE)),
    rnn("softplus", np.log1p(np.exp(X))),
    (
        ops.Gru(ops.Recurrence(batch_major=True, clip=2), reset_after=True),
        [X[:, None], [[0.0], [0.0], [0.0]], None, None, [0.0, 0.0, -3.0]],
        sigmoid(-np.minimum(X[:, :1], 2)) * np.tanh(X[:, 2:] - 3 * sigmoid(X[:, 1:2])),
    ),
    lstm("none", 2 * sigmoid(X[:, 2]) + FIRST_GATE * CANDIDATE),
    lstm("input_from_forget", 2 * FIRST_GATE + (1 - FIRST_GATE) * CANDIDATE),
    lstm("forget_from_input", 2 * (1 - FIRST_GATE) + FIRST_GATE * CANDIDATE),
    (ops.Cast("int8"), [X], np.trunc(X)),
    (ops.Quantize("uint8", Quantization(0.25, 10)), [X], X * 4 + 10),
    (ops.Reinterpret("int32"), [X], X.view(np.int32)),
    (ops.Reshape(zero_copies_dimension=True), [X, [0, -1, 1]], X[..., None]),
    (ops.Flatten(0), [X], X.reshape(1, 6)),
    (ops.Squeeze(), [IMAGE, [0]], IMAGE[0]),
    (ops.Unsqueeze(), [X, [0]], X[None]),
    (ops.Shape(begin=1), [IMAGE], [3, 3, 1]),
    (ops.Rank(), [IMAGE], 4),
    (ops.Transpose((1, 0)), [X], X.T),
    (ops.Concat(1), [X, X], np.hstack([X, X])),
    (ops.Split(1, 3), [X], X[:, 2:]),
    (ops.Slice(), [X, [1], [3], [1]], X[:, 1:]),
    *(
        (ops.Pad(mode), [FOUR + 1, [2, 2]], np.pad(FOUR + 1, 2, mode))
        for mode in ("constant", "reflect", "symmetric", "edge", "wrap")
    ),
    (ops.Gather(1), [X, [2, 0]], X[:, [2, 0]]),
    (ops.Expand(), [ROW, [2, 1]], [ROW, ROW]),
    (ops.Reduce("sum", keep_axes=True), [X, [1]], X.sum(1, keepdims=True)),
    (ops.Cast("float8_e4m3fn"), [np.float32([1000, -17])], [448, -16]),
    (ops.Cast("float8_e5m2", saturate=False), [np.float32([1e6, 9])], [np.inf, 8]),
    *(
        (ops.Cast("float8_e8m0fnu", rounding=rounding), [np.float32([2, 2.5, 3])], expected)
        for rounding, expected in {"up": [2, 4, 4], "down": [2, 2, 2], "nearest": [2, 2, 4]}.items()
    ),
    (ops.QuantizeLinear("int8", 0, 2), [FOUR, [2.0, 0.5], np.int8([0, 122])], [0, 0, 126, 127]),
    (ops.DequantizeLinear(axis=0, block_size=3), [WHOLE, [0.5, 2.0]], [-64, -3.5, 0, 14, 254]),
    (ops.DequantizeLinear("int16"), [WHOLE, None, np.int8(7)], [-135, -14, -7, 0, 120]),
    (ops.PackCodes(3, 5), [np.uint8([0, 1, 2, 0, 1, 1, 2])], [102, 7]),
    (ops.UnpackCodes(3, 5), [np.uint8([102, 7]), 7], [0, 1, 2, 0, 1, 1, 2]),
    (ops.DequantizePacked("gguf:q8_0"), [np.uint8([0, 64, *range(32)])], np.arange(32) * 2),
    (ops.Reduce("mean"), [X], X.mean()),
    (ops.Reduce("product"), [X], X.prod()),
    (ops.Reduce("minimum"), [X], X.min()),
    (ops.Reduce("maximum"), [X], X.max()),
    (ops.ArgReduce(smallest=True, axis=0), [X], X.argmin(0)),
    (ops.Softmax(0, beta=2), [X], np.exp(2 * X) / np.exp(2 * X).sum(0)),
    resize([0, 2.5, 7.5, 10], [4], interpolation="linear"),
    resize([0, 2.5, 7.5, 10], [4], interpolation="linear", mapping="half_pixel_symmetric"),
    resize([0], [1], interpolation="linear", mapping="half_pixel_or_zero"),
    resize([2.5, 7.5, 10, 10], [4], interpolation="linear", mapping="half_pixel_unshifted"),
    resize([0, 5, 10], [3], interpolation="linear", mapping="align_corners"),
    resize([5, 10], [2], region=[0.5, 1.0], interpolation="linear", mapping="crop_and_resize"),
    resize([0, 5, 10, 10.9375], [4], interpolation="cubic", mapping="asymmetric"),
    resize([0, 0, 10, 10], [4], mapping="asymmetric"),
    resize([0, 10, 10, 10], [4], mapping="asymmetric", rounding="half_up"),
    resize([0, 0, 0, 10], [4], rounding="floor"),
    resize([0, 10, 10, 10], [4], rounding="ceil"),
    resize(X, [2, 6], X, aspect_ratio="not_larger"),
    resize(X.repeat(2, 0).repeat(2, 1), [2, 6], X, aspect_ratio="not_smaller"),
]


@pytest.mark.parametrize(("op", "inputs", "expected"), CASES, ids=[str(case[0]) for case in CASES])
def test_an_operator_computes_what_its_fields_say(op, inputs, expected):
    result = evaluate(op, *inputs)
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)


def test_the_cases_cover_every_operator_and_every_choice():
    used = [case[0] for case in CASES] + [ops.Dequantize()]
    used += [ops.If(None, None), ops.Loop(None)]  # In test_state_and_control.py.
    assert {type(op) for op in used} == set(ops.Operator.__subclasses__())
    used += [op.window for op in used if hasattr(op, "window")]
    used += [op.activation for op in used if isinstance(op, ops.Rnn)]
    for kind in {type(op) for op in used}:
        for field in dataclasses.fields(kind):
            if typing.get_origin(field.type) is typing.Literal:
                chosen = {getattr(op, field.name) for op in used if type(op) is kind}
                assert chosen == set(typing.get_args(field.type))


def test_a_quantized_network_reports_and_applies_its_quantization():
    network = tenon.Network()
    x = network.add_input("x", np.uint8, (1, 2), Quantization(0.5, 128))
    per_column = Quantization((1.0, 2.0), axis=1)
    weights = network.add_constant(np.array([[1, 2], [3, 4]], np.int8), per_column)
    y = network.add(ops.MatMul(), x, weights, dtype="int8", quantization=Quantization(0.25, -1))
    network.add_output("y", y)
    network.add_output("real", network.add(ops.Dequantize(), y))
    assert (y.dtype, y.shape, weights.quantization.scale) == (np.int8, (1, 2), (1, 2))

    engine = tenon.compile(network)
    outputs = engine.run(engine.inputs[0].quantization.quantize([[1, -0.5]], np.uint8))
    assert outputs["real"].tolist() == [[-0.5, 0]]
    assert engine.outputs[0].quantization.dequantize(outputs["y"]).tolist() == [[-0.5, 0]]
    assert per_column.dequantize([[1, 2], [3, 4]]).tolist() == [[1, 4], [3, 8]]


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (ops.Unary("relu7"), "function cannot be 'relu7', only one of"),
        (ops.Softmax(axis=1.5), "axis cannot be 1.5"),
        (ops.Softmax(axis=5), "layer 'mine'"),
        (ops.Softmax, "not an instance"),
        (ops.Pooling("max", (1,), window=(1,)), "window cannot be"),
    ],
)
def test_a_wrong_operator_is_refused(op, words):
    with pytest.raises(tenon.InvalidArgumentError, match=words):
        evaluate(op, X, name="mine")


@pytest.mark.parametrize(
    ("op", "inputs", "words"),
    [
        (ops.Binary("modulo"), [WHOLE, np.int8(0)], "divided by zero"),
        (ops.Binary("bitwise_and"), [X, X], "plain integers"),
        (ops.GatherElements(1), [X, [[3], [0]]], "index 3 is out of range"),
        (ops.GatherElements(1), [X, [[0], [0], [0]]], "larger than the data"),
        (ops.GatherNd(), [X, [[0, -4]]], "index -4 is out of range"),
        (ops.GatherNd(), [X, [[0, 0, 0]]], "do not fit"),
        (ops.ScatterNd(), [X, [[0]], [[1.0, 2.0]]], "the updates are"),
        (ops.Range(), [np.array(0), 5, 0], "step is zero"),
        (ops.Range(), [np.float32([0]), np.nan, 1.0], "nan elements"),
        (ops.Assert("too small"), [X, X > 0], "too small"),
        (ops.Bitcast("uint64"), [X], "last axis of 2"),
        (ops.RandomBits("threefry"), [np.uint64([1, 2, 3]), 1], "the state must be"),
        (ops.DetectionPostProcess(), [X[None], X[None], X], "do not go together"),
        (ops.TopK(), [X, 4], "k is 4"),
        (ops.Tile(), [X, [1, -1]], "-1 times"),
        (ops.NonZero(), [X, 2], "6 elements are not zero"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_that_make_no_sense_are_an_error(op, inputs, words):
    with pytest.raises(tenon.InvalidArgumentError, match=words):
        evaluate(op, *inputs)


def test_a_tensor_of_another_network_is_refused():
    foreign = tenon.Network().add_input("x", "float32", None)
    with pytest.raises(tenon.InvalidArgumentError, match="another network"):
        tenon.Network().add(ops.Clamp(), foreign)
