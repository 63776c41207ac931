"""Under Winograd's method, a bad number reaches the results that the direct sum lets it reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from text_models import kernels, normal

import tenon
from tenon import ops

# The image, the outputs, the groups, the dilation, and the kernel that these get.
LAYERS = {
    "four": ((2, 27, 30, 64), 96, 1, 1, "winograd4_f32"),
    "two": ((1, 7, 7, 256), 256, 1, 1, "winograd2_f32"),
    "ragged": ((1, 25, 22, 37), 75, 1, 1, "winograd4_f32"),
    "groups": ((1, 28, 28, 96), 80, 2, 1, "winograd4_f32"),
    "dilated": ((1, 31, 29, 64), 64, 1, 2, "winograd4_f32"),
}
BAD = [np.nan, np.inf, -np.inf, np.finfo("f4").min, 1e20, 1e6, -9999]


class Layer:
    def __init__(self, name):
        shape, outputs, self.groups, self.dilation, self.kernel = LAYERS[name]
        self.x = normal(*shape)
        depth = shape[3] // self.groups
        self.weights = normal(outputs, 3, 3, depth) / np.float32(3 * depth**0.5)
        self.bias = normal(outputs)

    def network(self, finish=lambda network, y: y):
        network = tenon.Network()
        window = ops.Window(padding="same_upper", dilations=[self.dilation] * 2)
        x = network.add_input("x", "f4", self.x.shape)
        y = network.add(ops.Convolution(window, self.groups), x, self.weights, self.bias)
        network.add_output("y", finish(network, y))
        return network

    def check(self, network, *others):
        """Each pixel is judged by its own size, and not by the largest result."""
        inputs = [self.x, *others]
        alone, shared = (tenon.compile(network, threads=threads) for threads in (1, 3))
        assert self.kernel in kernels(alone, inputs)
        y, direct = alone.run(inputs)["y"], tenon.compile(network, winograd=False).run(inputs)["y"]
        assert_array_equal(shared.run(inputs)["y"], y)
        # Sums of the largest floats overflow or not by their last bits.
        is_moderate = ~(abs(direct) > 1e38) | np.isinf(self.x).any()
        size = 1 + np.where(np.isfinite(direct), abs(direct), 0).max(-1, keepdims=True)
        assert_allclose((y / size)[is_moderate], (direct / size)[is_moderate], atol=2e-5, rtol=0)
        assert np.isfinite(direct).any()


@pytest.mark.parametrize("channels", [slice(None), slice(-1, None)], ids=["all", "one"])
@pytest.mark.parametrize("value", BAD)
@pytest.mark.parametrize("name", LAYERS)
def test_bad_pixels_stay_in_their_windows(name, value, channels):
    layer = Layer(name)
    for row, column in [(0, 0), (5, 4), (-1, -1)]:
        layer.x[-1, row, column, channels] = value
    layer.check(layer.network())


@pytest.mark.parametrize("isa", ["portable", None])
@pytest.mark.parametrize("name", LAYERS)
def test_a_region_without_data_leaves_the_rest_alone(monkeypatch, name, isa):
    if isa:
        monkeypatch.setenv("TENON_CPU_ISA", isa)
    layer = Layer(name)
    layer.x[:, :2] = np.nan
    layer.x[:, 2:, -2:] = -1e30
    layer.check(layer.network())


def test_a_huge_pixel_among_zeros_leaves_the_bias_around_it():
    layer = Layer("four")
    layer.x[:] = 0
    layer.x[0, 9, 10] = 1e6
    layer.check(layer.network())


def test_a_tap_of_zero_hides_a_huge_pixel():
    layer = Layer("four")
    layer.weights[:, 1, 1] = layer.weights[:, 0, 1] = 0
    layer.x[0, 9, 10] = 1e30
    layer.check(layer.network())


@pytest.mark.parametrize("activation", [ops.Clamp(0), ops.Unary("tanh")], ids=["clamp", "tanh"])
@pytest.mark.parametrize("name", LAYERS)
def test_a_residual_that_is_overwritten_is_added_once(name, activation):
    def finish(network, y):
        residual = network.add(ops.Unary("negate"), network.add_input("r", "f4", shape))
        y = network.add(activation, network.add(ops.Binary("add"), y, residual))
        return network.add(ops.Concat(0), y, y)

    layer = Layer(name)
    shape = (*layer.x.shape[:3], len(layer.bias))
    layer.x[0, 3, 3, 0] = np.nan
    layer.check(layer.network(finish), normal(*shape))


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("name", ["four", "two", "groups"])
def test_a_layer_with_a_bad_weight_is_summed_directly(name, value):
    layer = Layer(name)
    layer.weights[-1, 1, 2, -1] = value
    engine = tenon.compile(layer.network())
    assert kernels(engine, layer.x) == ["convolution_f32"]


@pytest.mark.parametrize("scale", [2.0**-20, 1, 2.0**20])
@pytest.mark.parametrize("share", [1, 0.5, 0.05])
def test_ordinary_tiles_are_not_summed_directly(share, scale):
    """Only the direct sum commutes with a shift of the image to the last bit."""
    layer = Layer("four")
    layer.bias[:] = 0
    kept = np.random.default_rng(0).random(layer.x.shape) < share
    x = abs(layer.x) * kept * np.float32(scale)
    engine = tenon.compile(layer.network())
    y, shifted = engine.run(x)["y"], engine.run(np.roll(x, 1, 2))["y"]
    assert (y[:, :, 1:-2] == shifted[:, :, 2:-1]).all(-1).mean() < 0.01
    x[:, ::3, ::3, 0] = 1e25
    y, shifted = engine.run(x)["y"], engine.run(np.roll(x, 1, 2))["y"]
    assert_array_equal(y[:, :, 1:-4], shifted[:, :, 2:-3])


@pytest.mark.parametrize(("scale", "value"), [(3000, -999999), (1e5, -9999), (100, -32768)])
@pytest.mark.parametrize("name", LAYERS)
def test_a_band_of_large_numbers_hides_no_outlier(name, scale, value):
    layer = Layer(name)
    depth = layer.weights.shape[3]
    layer.weights[..., -1] /= scale
    layer.x[..., depth - 1 :: depth] = scale
    layer.x[-1, 5, 4, -2] = value
    layer.check(layer.network())


@pytest.mark.parametrize("value", [1, 3e38, np.inf])
def test_dead_channels_keep_the_method(value):
    layer = Layer("four")
    layer.weights[..., :3] *= np.float32([0, 1e-20, 1e-4])
    layer.x[0, 9, 10, 0] = value
    layer.check(layer.network())


@pytest.mark.parametrize("taps", [np.s_[0, 0], np.s_[2, :], np.s_[:, 0]], ids=str)
def test_tiny_taps_at_the_rim_pass_an_infinity_on(taps):
    layer = Layer("four")
    layer.weights[(slice(None), *taps)] *= 1e-8
    layer.x[0, 9, 10, 5] = np.inf
    layer.check(layer.network())
