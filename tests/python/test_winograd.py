"""The error that docs/cpu.md states for Winograd's method, and the option that turns it off."""

import numpy as np
import pytest

import tenon
from tenon import Quantization, ops

SAME = ops.Convolution(ops.Window(padding="same_upper"))


def convolve(x, weights):
    """In float64, which holds every integer sum exactly."""
    padded = np.pad(x.astype("f8"), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    return np.tensordot(windows, weights.astype("f8"), ([4, 5, 3], [1, 2, 3]))


def run(network, x, **options):
    engine = tenon.compile(network, **options)
    return engine.run(x)["y"], [event.kernel for event in engine.profile(x)]


@pytest.mark.parametrize(
    ("side", "channels", "options", "kernel", "bound"),
    [
        (28, 128, {}, "winograd4_f32", 5e-6),
        (7, 256, {}, "winograd2_f32", 2e-6),
        (28, 128, {"winograd": False}, "convolution_f32", 2e-6),
    ],
)
def test_the_error_is_a_small_share_of_the_largest_result(side, channels, options, kernel, bound):
    random = np.random.default_rng(side)
    x = np.maximum(random.standard_normal((1, side, side, channels), "f4"), 0)
    weights = random.standard_normal((channels, 3, 3, channels), "f4")
    network = tenon.Network()
    network.add_output("y", network.add(SAME, network.add_input("x", "f4", x.shape), weights))
    y, kernels = run(network, x, **options)
    expected = convolve(x, weights)
    assert kernels == [kernel]
    assert np.abs(y - expected).max() <= bound * np.abs(expected).max()


@pytest.mark.parametrize(("channels", "kernel"), [(917, "winograd2_q8"), (918, "convolution_q8")])
def test_the_largest_integer_sums_stay_exact(monkeypatch, channels, kernel):
    # The sets that multiply bytes as they are have no use for the integer kernel.
    monkeypatch.setenv("TENON_CPU_ISA", "portable")
    x, weights = np.full((1, 8, 8, channels), 255, "u1"), np.full((64, 3, 3, channels), 255, "u1")
    network, unit, scale = tenon.Network(), Quantization(1.0), 2.0**22
    operands = network.add_input("x", "u1", x.shape, unit), network.add_constant(weights, unit)
    network.add_output("y", network.add(SAME, *operands, quantization=Quantization(scale)))
    y, kernels = run(network, x)
    assert kernels == [kernel]
    np.testing.assert_array_equal(y, np.rint(convolve(x, weights) / scale))
