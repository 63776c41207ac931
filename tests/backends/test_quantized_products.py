"""The wide integer kernels and those for narrow weights, against `reference`."""

import itertools
import platform

import ml_dtypes
import numpy as np
import pytest

import tenon
from tenon import Quantization, ops

CAPS = {
    "x86_64": ["avx2", "avx_vnni", "avx512", "avx512_vnni"],
    "aarch64": ["neon", "neon_dot", "neon_i8mm"],
}


@pytest.fixture(params=["portable", *CAPS.get(platform.machine(), [])], autouse=True)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("TENON_CPU_ISA", request.param)


def stored(random, dtype, shape):
    """A third of the values are at the ends of the range."""
    limits = ml_dtypes.iinfo(dtype)
    reach = 2**limits.bits // 4
    values = random.integers(limits.min - reach, limits.max + reach, shape)
    return values.clip(limits.min, limits.max).astype(dtype)


def quantization(random, dtype, channels=None, axis=0, size=1.0):
    scales = random.uniform(0.5, 2, channels or 1) * size / 2 ** ml_dtypes.iinfo(dtype).bits
    zero_points = stored(random, dtype, channels or 1).astype(int)
    return Quantization(tuple(scales.tolist()), tuple(zero_points.tolist()), axis)


def compare(network, inputs, kernel, tolerance=0):
    expected = tenon.compile(network, backends=["reference"], optimize=False).run(inputs)["y"]
    results = []
    for threads in (1, 3):
        engine = tenon.compile(network, strict=True, threads=threads)
        results.append(engine.run(inputs)["y"])
        assert any(kernel in event.kernel for event in engine.profile(inputs))
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], expected, 0, tolerance * np.abs(expected).max())
    return expected


def window(**fields):
    return ops.Window(padding="same_upper", **fields)


# The operator, the shapes of the data and the weights, and the weights' axis of channels.
DENSE = [
    (ops.MatMul(), (1, 777), (777, 33), 1),
    (ops.MatMul(transpose_b=True), (2, 13, 300), (41, 300), 0),
    (ops.MatMul(transpose_a=True), (2, 5, 250), (2, 5, 3), 2),
    (ops.Convolution(window()), (2, 9, 7, 3), (20, 3, 3, 3), 0),
    (ops.Convolution(window(strides=(2, 1)), 2), (1, 8, 6, 70), (18, 3, 3, 35), 0),
    (ops.Convolution(), (1, 2, 2, 300), (9, 2, 2, 300), 0),
]
DEPTHWISE = [
    (ops.Convolution(window(dilations=(1, 2)), 27), (2, 9, 8, 27), (27, 3, 3, 1), 0),
    (ops.Convolution(window(strides=(2,)), 3), (1, 400, 3), (6, 301, 1), 0),
]
TYPES = [
    ("int16", "int8", "int16"),
    ("uint16", "uint8", "uint16"),
    ("uint16", "int16", "int8"),
    ("int8", "uint16", "uint8"),
    ("uint8", "int8", "float32"),
    ("int16", "int16", "int32"),
    ("uint8", "int8", "int32"),
]


@pytest.mark.parametrize(("data_type", "weight_type", "result_type"), TYPES)
@pytest.mark.parametrize(("op", "data_shape", "weight_shape", "axis"), DENSE + DEPTHWISE)
def test_wide_sums_are_exact(
    op, data_shape, weight_shape, axis, data_type, weight_type, result_type
):
    random = np.random.default_rng(weight_shape)
    channels = weight_shape[axis]
    for is_constant, bias_type in [(True, np.int64), (False, np.int32)]:
        network = tenon.Network()
        inputs = [stored(random, data_type, data_shape), stored(random, weight_type, weight_shape)]
        x = network.add_input("x", data_type, data_shape, quantization(random, data_type))
        scales = quantization(random, weight_type, channels, axis)
        w = (
            network.add_constant(inputs.pop(), scales)
            if is_constant
            else network.add_input("w", weight_type, weight_shape, scales)
        )
        bias = random.integers(-9999, 9999, channels).astype(bias_type)
        result = None
        if not result_type.endswith("32"):
            scale = np.prod(weight_shape) / channels / 2 ** np.iinfo(result_type).bits
            result = Quantization(
                scale, int(np.iinfo(result_type).min // 2 + np.iinfo(result_type).max // 2)
            )
        y = network.add(op, x, w, bias, dtype=result_type, quantization=result)
        network.add_output("y", network.add(ops.Clamp(-30), y))
        assert len(np.unique(compare(network, inputs, "_wide_"))) > 3


@pytest.mark.parametrize(("depth", "bias"), [(140_000, 0), (2, 2**31 - 1)])
def test_bytes_whose_sums_leave_int32_take_the_wide_kernel_with_their_residual(depth, bias):
    network = tenon.Network()
    unit = Quantization(1.0, 0)
    x = network.add_input("x", "int8", [2, None], unit)
    w = network.add_input("w", "int8", [None, 3], unit)
    coarse = Quantization(2.0**25, 0)
    y = network.add(ops.MatMul(), x, w, np.int32([bias] * 3), quantization=coarse)
    residual = network.add_constant(np.int8([[1, 2, 3], [4, 5, 6]]), coarse)
    network.add_output("y", network.add(ops.Binary("add"), y, residual))
    inputs = [np.full(shape, -128, np.int8) for shape in [(2, depth), (depth, 3)]]
    result = compare(network, inputs, "matmul_wide_w8")
    assert result[0, 0] == round((depth * 128 * 128 + bias) / 2**25) + 1


@pytest.mark.parametrize("weight_type", ["int8", "uint8", "int4", "uint4"])
@pytest.mark.parametrize(("op", "data_shape", "weight_shape", "axis"), DENSE)
def test_float_data_takes_narrow_weights(op, data_shape, weight_shape, axis, weight_type):
    random = np.random.default_rng(weight_shape)
    network = tenon.Network()
    channels = weight_shape[axis]
    weights = network.add_constant(
        stored(random, weight_type, weight_shape), quantization(random, weight_type, channels, axis)
    )
    x = network.add_input("x", "float32", data_shape)
    y = network.add(op, x, weights, np.float32(random.normal(size=channels)))
    network.add_output("y", network.add(ops.Unary("leaky_relu", 0.5), y))
    kernel = f"_w{ml_dtypes.iinfo(weight_type).bits}"
    compare(network, [np.float32(random.normal(size=data_shape))], kernel, 1e-5)


@pytest.mark.parametrize(("rows", "transposed"), list(itertools.product([1, 20], [False, True])))
@pytest.mark.parametrize(("dtype", "bits"), [("int2", 4), ("int4", 4), ("uint4", 4), ("int8", 8)])
def test_blocks_of_weights_stay_narrow(dtype, bits, rows, transposed):
    random = np.random.default_rng(bits)
    depth, columns, block = 700, 45, 48
    operands = [
        stored(random, dtype, (depth, columns)),
        np.float32(random.normal(size=(15, columns))),
        stored(random, dtype, (15, columns)),
    ]
    network = tenon.Network()
    x = network.add_input("x", "float32", [rows, depth])
    codes, *parameters = [network.add_constant(a.T if transposed else a) for a in operands]
    dequantize = ops.DequantizeLinear(axis=int(transposed), block_size=block)
    # Two layers share the codes, and not the scales.
    products = [
        network.add(ops.MatMul(transpose_b=transposed), x, network.add(dequantize, codes, *given))
        for given in (parameters, parameters[:1])
    ]
    network.add_output("y", network.add(ops.Binary("subtract"), *products))
    compare(network, [np.float32(random.normal(size=(rows, depth)))], f"matmul_w{bits}", 1e-5)


@pytest.mark.parametrize("count", [1, 7, 9, 16, 1001])
@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_sixteen_bit_conversions_give_the_same_bits(dtype, count):
    random = np.random.default_rng(count)
    network = tenon.Network()
    y = network.add_input("x", "float32", [count])
    for step in (dtype, "int8", dtype):
        y = network.add(ops.Quantize(step, quantization(random, step, size=4)), y)
    network.add_output("y", network.add(ops.Dequantize(), y))
    x = np.append(np.float32(random.normal(size=count)), np.float32([np.nan, np.inf, -1e30]))
    compare(network, [x[-count:]], "convert_q16")
