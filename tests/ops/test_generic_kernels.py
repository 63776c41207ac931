"""The kernels that `reference` and `cpu` share, against NumPy, on lines of several runs."""

import numpy as np
import pytest

import tenon
from tenon import Quantization, ops

SHAPE = (3, 131, 2, 130)
INTEGERS = np.random.default_rng(0).integers(-9, 10, SHAPE)

pytestmark = pytest.mark.parametrize("backend", ["reference", "cpu"])


def evaluate(backend, op, x, *rest, **output):
    network = tenon.Network()
    tensor = network.add_input("x", x.dtype, x.shape)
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


def test_non_zero(backend):
    result = evaluate(backend, ops.NonZero(), INTEGERS, np.count_nonzero(INTEGERS))
    np.testing.assert_array_equal(result, np.argwhere(INTEGERS))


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
        (doubling([1]), lambda x: doubled(x, 1)),
    ],
)
def test_a_result_has_a_scale_for_each_channel(backend, layer, function):
    x = INTEGERS.astype(np.float64)
    scales = 0.5 ** (2 + np.arange(SHAPE[3]) % 4)
    quantization = Quantization(scales, 0, axis=3)
    result = evaluate(backend, layer[0], x, *layer[1:], dtype=np.int16, quantization=quantization)
    np.testing.assert_array_equal(result, np.rint(function(x).astype(np.float32) / scales))


def test_a_resize_that_shrinks_one_axis_and_grows_another_takes_little_memory(backend):
    x = np.arange(6001.0).reshape(-1, 1)
    network = tenon.Network()
    resize = ops.Resize(interpolation="linear")
    column = network.add_input("x", x.dtype, x.shape)
    network.add_output("y", network.add(resize, column, None, None, [1, 6001]))
    engine = tenon.compile(network, backends=[backend], max_memory_bytes=4 << 20)
    np.testing.assert_array_equal(engine.run(x)["y"], np.full((1, 6001), 3000.0), strict=True)
