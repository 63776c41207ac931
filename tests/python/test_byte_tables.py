"""Layers that lead from one 8-bit tensor to another run as one table, with the same bits."""

import numpy as np
import pytest

import tenon
from tenon import Quantization, ops

SHAPE = (2, 128)


def gated(dtype):
    """A network of every byte and its sigmoid, as a QDQ model has them."""
    network = tenon.Network()
    lowest = int(np.iinfo(dtype).min)
    x = network.add_input("x", dtype, SHAPE, Quantization(0.05, lowest + 100))
    (gate,) = network.add_layer(ops.Unary("sigmoid"), x, quantization=Quantization(1 / 256, lowest))
    return network, x, gate


def multiply(network, a, b):
    return network.add_layer(ops.Binary("multiply"), a, b, quantization=Quantization(0.03, 9))[0]


def checked_kernels(network, dtype):
    x = np.arange(256).astype(dtype).reshape(SHAPE)
    inputs = {port.name: x if port.name == "x" else x[::-1].copy() for port in network.inputs}
    expected = tenon.compile(network, backends=["reference"], optimize=False).run(inputs)
    for backend in ("reference", "cpu"):
        engine = tenon.compile(network, backends=[backend], strict=True)
        for name, actual in engine.run(inputs).items():
            np.testing.assert_array_equal(actual, expected[name], strict=True)
    return [event.kernel for event in engine.profile(inputs)]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("tail", ["none", "number", "encoding", "floats"])
def test_a_silu_and_what_follows_are_one_table(dtype, tail):
    network, x, gate = gated(dtype)
    y = multiply(network, x, gate)
    if tail == "number":
        y = multiply(network, y, network.add_constant(np.array([70], dtype), Quantization(0.01, 0)))
    if tail == "floats":
        (y,) = network.add_layer(ops.Dequantize(), y)
        (y,) = network.add_layer(ops.Binary("divide"), y, np.array(3, np.float32))
    if tail in ("encoding", "floats"):
        (y,) = network.add_layer(ops.Quantize(np.uint8, Quantization(0.02, 30)), y)
    network.add_output("y", y)
    assert checked_kernels(network, dtype) == ["lookup_q8"]


@pytest.mark.parametrize(("count", "kernel"), [(1, "binary_q8"), (2, "lookup_q8")])
def test_arithmetic_by_numbers_is_a_table_if_that_saves_a_pass(count, kernel):
    network = tenon.Network()
    y = network.add_input("x", np.int8, SHAPE, Quantization(0.05, -28))
    for _ in range(count):
        y = multiply(network, y, network.add_constant(np.int8([70]), Quantization(0.01, 0)))
    network.add_output("y", network.add(ops.Clamp(0, 2), y))
    assert checked_kernels(network, np.int8) == [kernel]


@pytest.mark.parametrize("other", ["input", "channels", "more axes", "shared gate"])
def test_layers_that_are_no_function_of_one_byte_stay(other):
    network, x, gate = gated(np.int8)
    quantization = Quantization(0.02, 0)
    if other == "input":
        x = network.add_input("other", np.int8, SHAPE, quantization)
    elif other == "channels":
        x = network.add_constant(np.arange(128, dtype=np.int8), quantization)
    elif other == "more axes":
        x = network.add_constant(np.full((1, 1, 1), 50, np.int8), quantization)
    else:
        network.add_output("gate", gate)
    network.add_output("y", multiply(network, x, gate))
    assert "binary_q8" in checked_kernels(network, np.int8)
