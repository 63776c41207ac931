"""Winograd's method along one axis: its error, its outliers, and the layers that lead to it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from text_models import kernels, normal

import tenon
from tenon import ops

# The data, the kernel, the dilation, and the slope of a LeakyRelu before it.
LAYERS = {
    "two": ((1, 200, 64), (2,), 1, None),
    "three": ((2, 131, 40), (3,), 1, None),
    "five": ((1, 200, 64), (5,), 3, 0.1),
    "seven": ((1, 300, 32), (7,), 12, None),
    "padded": ((1, 150, 40), (10,), 1, 0.1),
    "eleven": ((1, 90, 37), (11,), 2, None),
    "column": ((1, 17, 9, 32), (7, 1), 1, 0.1),
    "square": ((1, 18, 11, 32), (5, 5), 1, None),
}


def network_of(shape, weights, dilation=1, slope=None):
    network = tenon.Network()
    x = network.add_input("x", "f4", shape)
    if slope is not None:
        x = network.add(ops.Unary("leaky_relu", slope), x)
    window = ops.Window(padding="same_upper", dilations=[dilation] * (len(shape) - 2))
    network.add_output("y", network.add(ops.Convolution(window), x, weights))
    return network


class Layer:
    def __init__(self, name):
        shape, kernel, self.dilation, self.slope = LAYERS[name]
        self.x = normal(*shape)
        self.weights = normal(72, *kernel, shape[-1])
        self.weights /= np.float32(self.weights[0].size ** 0.5)

    def compile(self, **options):
        network = network_of(self.x.shape, self.weights, self.dilation, self.slope)
        return tenon.compile(network, **options)

    def check(self):
        """Each pixel is judged by its own size, and not by the largest result."""
        engine = self.compile(threads=1)
        (kernel,) = kernels(engine, self.x)
        assert kernel.startswith("winograd1d")
        y, direct = engine.run(self.x)["y"], self.compile(winograd=False).run(self.x)["y"]
        assert_array_equal(self.compile(threads=5).run(self.x)["y"], y)
        size = 1 + np.where(np.isfinite(direct), abs(direct), 0).max(-1, keepdims=True)
        assert_allclose(y / size, direct / size, atol=2e-5, rtol=0)
        assert np.isfinite(direct).any()


@pytest.mark.parametrize(
    ("taps", "channels", "options", "kernel", "bound"),
    [
        (2, 256, {}, "winograd1d_7_2_f32", 4e-6),
        (3, 256, {}, "winograd1d_6_3_f32", 4e-6),
        (5, 256, {}, "winograd1d_6_5_f32", 9e-6),
        (5, 520, {}, "winograd1d_4_5_f32", 5e-6),
        (7, 256, {}, "winograd1d_4_7_f32", 9e-6),
        (11, 256, {}, "winograd1d_5_6_f32", 9e-6),
        (11, 256, {"winograd": False}, "convolution_f32", 3e-6),
    ],
)
def test_the_error_is_a_small_share_of_the_largest_result(taps, channels, options, kernel, bound):
    x, weights = np.maximum(normal(1, 240, channels), 0), normal(64, taps, channels)
    engine = tenon.compile(network_of(x.shape, weights), **options)
    padded = np.pad(x[0].astype("f8"), [((taps - 1) // 2, taps // 2), (0, 0)])
    expected = sum(padded[tap : tap + 240] @ weights[:, tap].T for tap in range(taps))
    assert kernels(engine, x) == [kernel]
    assert abs(engine.run(x)["y"][0] - expected).max() <= bound * abs(expected).max()


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e30, -1e6])
@pytest.mark.parametrize("name", LAYERS)
def test_bad_pixels_stay_in_their_windows(name, value):
    layer = Layer(name)
    pixels = layer.x.reshape(-1, layer.x.shape[-1])
    pixels[[0, 52, -1], -1] = value
    layer.check()


def test_two_taps_keep_the_results_between_huge_pixels():
    layer = Layer("two")
    layer.x[0, ::3, 0] = 1e9
    layer.check()


@pytest.mark.parametrize("taps", [np.s_[1:4], np.s_[3:]], ids=["inner", "causal"])
@pytest.mark.parametrize("name", ["five", "seven", "eleven"])
def test_taps_of_zero_hide_huge_pixels(name, taps):
    layer = Layer(name)
    layer.weights[:, taps] = 0
    layer.x[0, 5::43] = 1e30
    layer.check()


def test_quiet_passages_keep_their_precision_beside_loud_ones():
    layer = Layer("three")
    loudness = np.repeat(np.float32([1, 1e-5, 0, 1e-2, 1]), 27)[:131, None]
    x = layer.x * loudness
    y, direct = layer.compile().run(x)["y"], layer.compile(winograd=False).run(x)["y"]
    size = abs(direct).max(-1, keepdims=True)
    assert (abs(y - direct) <= np.where(size > 0, 1e-3 * size, 1e-6)).all()


def test_speech_that_swells_from_silence_is_not_summed_directly():
    """Only the direct sum commutes with a shift of the data to the last bit."""
    loudness = np.concatenate([np.zeros(40), np.geomspace(1e-5, 1, 80), np.ones(60)], dtype="f4")
    x = normal(1, 360, 32) * np.concatenate([loudness, loudness[::-1]])[:, None]
    engine = tenon.compile(network_of(x.shape, normal(32, 7, 32)))

    def unchanged(x):
        y, shifted = engine.run(x)["y"], engine.run(np.roll(x, 1, 1))["y"]
        return (y[0, 40:320] == shifted[0, 41:321]).all(-1).mean()

    assert unchanged(x) == 0
    x[:, ::3, 0] = 1e25
    assert unchanged(x) == 1


def test_a_layer_with_a_bad_weight_is_summed_directly():
    layer = Layer("five")
    layer.weights[-1, 2, -1] = np.inf
    assert kernels(layer.compile(), layer.x) == ["unary_f32, convolution_f32"]


def test_an_open_length_keeps_one_rule_or_is_summed_directly():
    engine = tenon.compile(network_of((1, None, 64), normal(64, 3, 64)))
    found = [kernels(engine, normal(1, length, 64)) for length in (4, 56, 2000)]
    assert found == [["convolution_f32"], ["winograd1d_6_3_f32"], ["winograd1d_6_3_f32"]]


def test_large_weights_grow_only_for_many_tiles():
    engine = tenon.compile(network_of((1, None, 512), normal(384, 3, 512)))
    assert engine.memory.weight_bytes < 1.1 * 384 * 3 * 512 * 4
    found = [kernels(engine, normal(1, length, 512)) for length in (162, 163)]
    assert found == [["convolution_f32"], ["winograd1d_6_3_f32"]]


@pytest.mark.parametrize(
    ("taps", "stride", "pads", "extra", "kernel"),
    [
        (16, 8, (4, 4), 0, "winograd1d_7_2_f32"),
        (6, 3, (2, 2), 1, "winograd1d_7_2_f32"),
        (4, 2, (0, 0), 0, "winograd1d_7_2_f32"),
        (6, 2, (0, 4), 0, "winograd1d_6_3_f32"),
        (5, 2, (1, 1), 0, "phased_f32"),
        (4, 2, (0, 0), 1, "phased_f32"),
    ],
)
def test_a_transposed_convolution_becomes_a_plain_one(taps, stride, pads, extra, kernel):
    def compiled(shape, **options):
        network = tenon.Network()
        x = network.add_input("x", "f4", shape)
        network.add_output("y", network.add(op, x, normal(40, taps, 64) / 16, normal(40)))
        return tenon.compile(network, **options)

    window = ops.Window(strides=[stride], pads_before=pads[:1], pads_after=pads[1:])
    op = ops.TransposedConvolution(window, output_padding=[extra])
    engine, plain = compiled((None, None, 64)), compiled((None, None, 64), optimize=False)
    assert kernel in kernels(engine, normal(1, 111, 64))
    for batch, length in [(1, 111), (2, 60), (1, 1), (1, 0), (0, 5)]:
        x = normal(batch, length, 64)
        x[:, 7:8, 0] = np.nan
        for each in (engine, compiled(x.shape)):
            assert_allclose(each.run(x)["y"], plain.run(x)["y"], atol=2e-5, rtol=0, strict=True)
