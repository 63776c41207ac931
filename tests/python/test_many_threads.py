"""Many threads give the same bits as one, in at most twice the arena."""

import numpy as np
import pytest

import tenon
from tenon import Quantization, ops

# The kernel, the stride and the output channels of each convolution. None makes it depthwise, and
# a negative stride transposed.
STEM = [(3, 2, 32), (3, 1, None), (1, 1, 16), (1, 1, 96), (3, 2, None), (1, 1, 24)]
BLOCKS = [(1, 1, 144), (3, 1, None), (1, 1, 24), (1, 1, 144), (3, 2, None), (1, 1, 32)]
NETWORKS = {
    "inverted_residuals": ((1, 224, 224, 3), STEM + BLOCKS),
    "small_image": ((1, 32, 32, 16), [(3, 1, 16), (3, 1, 16)]),
    "few_rows": ((1, 4, 4, 384), [(1, 1, 1536), (1, 1, 384)]),
    "upsampling": ((4, 8, 8, 128), [(4, -2, 64), (4, -2, 32)]),
    "deep_windows": ((1, 56, 56, 64), [(1, 1, 256), (3, 2, 256), (3, 2, 512), (3, 2, 512)]),
}


def convolutions(shape, layers, is_quantized):
    random = np.random.default_rng(0)
    network = tenon.Network()
    x = network.add_input("x", "f4", shape)
    steps = Quantization(0.05) if is_quantized else None
    x = network.add(ops.Quantize("i1", steps), x) if is_quantized else x
    channels = shape[-1]
    for side, stride, outputs in layers:
        size = (outputs or channels, side, side, channels if outputs else 1)
        scale = 1 / (73 * np.sqrt(np.prod(size[1:])))
        codes = random.integers(-127, 128, size, "i1")
        weights = (
            network.add_constant(codes, Quantization(scale, 0))
            if is_quantized
            else (codes * scale).astype("f4")
        )
        window = ops.Window(strides=[abs(stride)] * 2, padding="same_upper")
        kind = ops.Convolution if stride > 0 else ops.TransposedConvolution
        x = network.add(kind(window, 1 if outputs else channels), x, weights, quantization=steps)
        channels = size[0]
    network.add_output("y", x)
    return network


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_arena_at_most_doubles(monkeypatch, name, is_quantized):
    monkeypatch.setenv("TENON_CPU_ISA", "portable")
    shape, layers = NETWORKS[name]
    network = convolutions(shape, layers, is_quantized)
    x = np.random.default_rng(1).standard_normal(shape, "f4")
    alone = tenon.compile(network, threads=1).create_context()
    expected = alone.run(x)["y"]
    assert len(np.unique(expected)) > 30
    for threads in (4, 8, 16):
        context = tenon.compile(network, threads=threads).create_context()
        np.testing.assert_array_equal(context.run(x)["y"], expected)
        assert context.memory.arena_bytes <= 2 * alone.memory.arena_bytes, threads


def test_a_tile_of_one_pixel_sums_in_the_order_of_the_whole_layer():
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 64, 64, 8), "f4")
    network = tenon.Network()
    wide = random.standard_normal((64, 1, 1, 8), "f4")
    y = network.add(ops.Convolution(), network.add_input("x", "f4", x.shape), wide)
    codes = random.integers(-127, 128, (16, 3, 3, 64), "i1")
    weights = network.add_constant(codes, Quantization(0.01, 0))
    network.add_output("y", network.add(ops.Convolution(ops.Window([64, 16])), y, weights))
    alone, shared = (tenon.compile(network, threads=count).run(x)["y"] for count in (1, 4))
    np.testing.assert_array_equal(alone, shared)
