"""The kernels that `reference` and `cpu` share, against NumPy, on lines of several runs."""

import numpy as np
import pytest

import tenon
from tenon import Quantization, ops

SHAPE = (3, 131, 2, 130)
INTEGERS = np.random.default_rng(0).integers(-9, 10, SHAPE)
WINDOW = ops.Window(strides=(3, 1), dilations=(2, 1), pads_before=(2, 1), pads_after=(3, 0))

pytestmark = pytest.mark.parametrize("backend", ["reference", "cpu"])


def evaluate(backend, op, x, *rest, stored=None, **output):
    network = tenon.Network()
    tensor = network.add_input("x", x.dtype, x.shape, stored)
    network.add_output("y", network.add_layer(op, tensor, *rest, **output)[-1])
    return tenon.compile(network, backends=[backend], threads=2).run(x)["y"]


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def doubled(x, axis):
    """Linear interpolation to 2n - 1 elements, with the corners aligned."""
    lower = np.arange(2 * x.shape[axis] - 1) // 2
    upper = np.arange(1, 2 * x.shape[axis]) // 2
    return (x.take(lower, axis) + x.take(upper, axis)) / 2


def doubling(axes):
    op = ops.Resize(axes=axes, interpolation="linear", mapping="align_corners")
    return op, None, None, [2 * SHAPE[axis] - 1 for axis in axes]


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
@pytest.mark.parametrize("axes", [(1,), (3,), (1, 2), (0, 2), (1, 3), (0, 1, 2, 3)])
def test_reductions(backend, dtype, axes):
    x = (INTEGERS * np.arange(SHAPE[3])).astype(dtype)
    for name, function in [("sum", np.sum), ("minimum", np.min), ("maximum", np.max)]:
        result = evaluate(backend, ops.Reduce(name), x, axes)
        np.testing.assert_array_equal(result, function(x, axes))


@pytest.mark.parametrize("axis", [1, 3])
def test_operators_along_an_axis(backend, axis):
    x = INTEGERS.astype(np.float64)
    result = evaluate(backend, ops.Softmax(axis), x)
    np.testing.assert_allclose(result, softmax(x, axis), rtol=1e-12)
    result = evaluate(backend, ops.CumulativeSum(exclusive=True, reverse=True), INTEGERS, axis)
    np.testing.assert_array_equal(result, x.sum(axis, keepdims=True) - x.cumsum(axis))
    result = evaluate(backend, ops.CumulativeReduce("log_sum_exp"), x, axis)
    np.testing.assert_allclose(result, np.logaddexp.accumulate(x, axis), rtol=1e-12)
    result = evaluate(backend, ops.TopK(axis), x, 9)
    np.testing.assert_array_equal(result, np.argsort(-x, axis, kind="stable").take(range(9), axis))


@pytest.mark.parametrize("length", [3, 4, 8, 16, 17])
def test_negative_zeros_sum_to_a_positive_one(backend, length):
    x = np.full((40, length), -0.0, np.float32)
    assert not np.signbit(evaluate(backend, ops.Reduce("sum"), x, [1])).any()


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("rows", [1, 2, 9, 700])
def test_each_row_repeats_its_element(backend, dtype, rows):
    x = np.arange(rows)[:, None].astype(dtype)
    for length in (2, 3, 4, 5, 15, 16, 17, 33):
        result = evaluate(backend, ops.Expand(), x, [rows, length])
        np.testing.assert_array_equal(result, np.broadcast_to(x, (rows, length)), strict=True)


def test_quantized_indices_are_taken_as_stored(backend):
    data, stored = np.float32([5, 6, 7, 8]), np.int32([3, 2, 1])
    for op, indices in [(ops.GatherElements(), stored), (ops.GatherNd(), stored[:, None])]:
        network = tenon.Network()
        picks = network.add_input("picks", np.int32, indices.shape, Quantization(1, 1))
        network.add_output("y", network.add(op, data, picks))
        result = tenon.compile(network, backends=[backend]).run(indices)["y"]
        np.testing.assert_array_equal(result, data[stored])


def test_non_zero(backend):
    result = evaluate(backend, ops.NonZero(), INTEGERS, np.count_nonzero(INTEGERS))
    np.testing.assert_array_equal(result, np.argwhere(INTEGERS))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_the_first_and_the_last_extreme(backend, dtype, axis):
    x = INTEGERS.astype(dtype)
    if np.issubdtype(dtype, np.floating):
        x.flat[::211] = np.nan
    for smallest, function in [(False, np.argmax), (True, np.argmin)]:
        first = evaluate(backend, ops.ArgReduce(smallest, axis), x)
        np.testing.assert_array_equal(first, function(x, axis))
        last = evaluate(backend, ops.ArgReduce(smallest, axis, last_of_ties=True), x)
        np.testing.assert_array_equal(last, SHAPE[axis] - 1 - function(np.flip(x, axis), axis))


def windows(x, filler):
    """[N, H', W', C, taps] for `WINDOW` and a kernel of 3 x 2."""
    padded = np.pad(x, [(0, 0), (2, 3), (1, 0), (0, 0)], constant_values=filler)
    views = np.lib.stride_tricks.sliding_window_view(padded, (5, 2), (1, 2))[:, ::3, ..., ::2, :]
    return views.reshape(*views.shape[:4], -1)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_max_pooling_and_its_indices(backend, dtype):
    x = INTEGERS.astype(dtype)
    pooling = ops.Pooling("max", (3, 2), WINDOW)
    np.testing.assert_array_equal(evaluate(backend, pooling, x), windows(x, -99).max(-1))
    pixels = np.arange(SHAPE[1] * SHAPE[2])
    for column_major, order in [(False, "C"), (True, "F")]:
        numbers = np.broadcast_to(pixels.reshape(SHAPE[1:3], order=order)[..., None], SHAPE)
        wanted = np.take_along_axis(windows(numbers, -1), windows(x, -99).argmax(-1)[..., None], -1)
        result = evaluate(backend, ops.MaxPoolingIndices(pooling, column_major), x)
        np.testing.assert_array_equal(result, wanted[..., 0])


@pytest.mark.parametrize("count_padding", [False, True])
def test_average_pooling(backend, count_padding):
    x = INTEGERS.astype(np.float64)
    pooling = ops.Pooling("average", (3, 2), WINDOW, count_padding=count_padding)
    wanted = np.nanmean(windows(x, 0 if count_padding else np.nan), -1)
    np.testing.assert_array_equal(evaluate(backend, pooling, x), wanted)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32, np.float64])
def test_gathers(backend, dtype):
    x = INTEGERS.astype(dtype)
    picks = INTEGERS[:2, :, :, :70] * 14
    for axis in (1, 3):
        result = evaluate(backend, ops.Gather(axis), x, picks[0, :, 0, 0].astype(np.int32))
        np.testing.assert_array_equal(result, x.take(picks[0, :, 0, 0], axis))
    result = evaluate(backend, ops.GatherElements(1), x, picks)
    np.testing.assert_array_equal(result, np.take_along_axis(x[:2, :, :, :70], picks, 1))
    positions = np.stack([INTEGERS[:, :, 0, 0] * 14, INTEGERS[:, :, 1, 0] % 2], -1)
    result = evaluate(backend, ops.GatherNd(batch_axes=1), x, positions)
    np.testing.assert_array_equal(
        result, x[(np.arange(3)[:, None], *np.moveaxis(positions, -1, 0))]
    )


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
@pytest.mark.parametrize(("name", "function"), [("add", np.add), ("maximum", np.maximum)])
def test_scatters_combine_updates_that_meet(backend, dtype, name, function):
    x = INTEGERS.astype(dtype)
    updates = x[::-1, ::-1].copy()
    wanted = x.copy()
    function.at(wanted, (*np.indices(SHAPE)[:3], INTEGERS), updates)
    result = evaluate(backend, ops.ScatterElements(3, name), x, INTEGERS, updates)
    np.testing.assert_array_equal(result, wanted)
    positions = np.stack([INTEGERS[:, :, 0, 0] % 3, INTEGERS[:, :, 1, 0]], -1)
    wanted = x.copy()
    function.at(wanted, tuple(np.moveaxis(positions, -1, 0)), updates)
    result = evaluate(backend, ops.ScatterNd(name), x, positions, updates)
    np.testing.assert_array_equal(result, wanted)


def test_float32_results_are_rounded_once(backend):
    x = np.random.default_rng(1).lognormal(0, 9, SHAPE).astype(np.float32)
    for other in (x[::-1].copy(), x[0, 0, 0], x[0, :, :1, :1].copy()):
        for name in ("add", "subtract", "multiply", "divide"):
            result = evaluate(backend, ops.Binary(name), x, other)
            np.testing.assert_array_equal(result, getattr(np, name)(x, other), strict=True)
    for name, function in [
        ("negate", np.negative),
        ("sqrt", np.sqrt),
        ("reciprocal", np.reciprocal),
    ]:
        np.testing.assert_array_equal(evaluate(backend, ops.Unary(name), x), function(x))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(evaluate(backend, ops.Cast("float16"), x), x.astype("f2"))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_dequantization_with_a_scale_for_each_index(backend, dtype, axis):
    x = (INTEGERS * (np.iinfo(dtype).max // 10)).astype(dtype)
    zero_points = np.arange(SHAPE[axis]) - 60
    scales = np.linspace(0.1, 3, SHAPE[axis], dtype=np.float32)
    centered = (np.moveaxis(x, axis, -1) - zero_points).astype(np.float32)
    wanted = np.moveaxis(centered * scales, -1, axis)
    quantization = Quantization(scales, zero_points, axis=axis)
    np.testing.assert_array_equal(
        evaluate(backend, ops.Dequantize(), x, stored=quantization), wanted
    )
    result = evaluate(
        backend, ops.DequantizeLinear(axis=axis), x, scales, zero_points.astype(dtype)
    )
    np.testing.assert_array_equal(result, wanted)


def test_interpolation(backend):
    x = INTEGERS.astype(np.float64)
    op, *rest = doubling([1, 3])
    np.testing.assert_array_equal(evaluate(backend, op, x, *rest), doubled(doubled(x, 3), 1))


@pytest.mark.parametrize(
    ("layer", "function"),
    [
        ((ops.Reduce("sum", keep_axes=True), [1]), lambda x: x.sum(1, keepdims=True)),
        ((ops.CumulativeSum(), 3), lambda x: x.cumsum(3)),
        ((ops.Softmax(3),), lambda x: softmax(x, 3)),
        ((ops.Pooling("max", (3, 2), WINDOW),), lambda x: windows(x, -99).max(-1)),
        (doubling([1]), lambda x: doubled(x, 1)),
    ],
)
def test_a_result_has_a_scale_for_each_channel(backend, layer, function):
    x = INTEGERS.astype(np.float64)
    scales = 0.5 ** (2 + np.arange(SHAPE[3]) % 4)
    quantization = Quantization(scales, 0, axis=3)
    result = evaluate(backend, layer[0], x, *layer[1:], dtype=np.int16, quantization=quantization)
    np.testing.assert_array_equal(result, np.rint(function(x).astype(np.float32) / scales))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, np.int16])
@pytest.mark.parametrize("antialias", [False, True])
def test_a_resize_that_shrinks_one_axis_and_grows_another_takes_little_memory(
    backend, dtype, antialias
):
    x = np.linspace(0, 200, 2001).round().astype(dtype).reshape(-1, 1)
    network = tenon.Network()
    resize = ops.Resize(interpolation="linear", antialias=antialias)
    quantization = Quantization(0.5, 3) if np.issubdtype(dtype, np.integer) else None
    column = network.add_input("x", x.dtype, x.shape, quantization)
    network.add_output("y", network.add(resize, column, None, None, [1, 2001]))
    engine = tenon.compile(network, backends=[backend], max_memory_bytes=4 << 20)
    np.testing.assert_allclose(engine.run(x)["y"], np.full((1, 2001), 100, dtype), strict=True)


def test_such_a_resize_of_integers_sums_the_inner_axis_first(backend):
    x = np.random.default_rng(2).integers(-32768, 32768, (400, 3), np.int16)
    resize = ops.Resize(interpolation="linear", mapping="align_corners")
    result = evaluate(backend, resize, x, None, None, [5, 513], stored=Quantization(1.0, 0))
    wanted = x.astype(np.float32)
    for axis, size in [(1, 513), (0, 5)]:
        last = x.shape[axis] - 1
        lower, share = np.divmod(np.linspace(0, last, size), 1)
        lower, share = lower.astype(int), np.expand_dims(share, 1 - axis).astype(np.float32)
        upper = np.minimum(lower + 1, last)
        wanted = (1 - share) * wanted.take(lower, axis) + share * wanted.take(upper, axis)
    np.testing.assert_array_equal(result, np.rint(wanted))
