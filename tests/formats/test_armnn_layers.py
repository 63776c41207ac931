"""Arm NN's layers against NumPy, above all those that release 20.08 lacks."""

import numpy as np
import pytest
from armnn_models import (
    NCDHW,
    NCHW,
    NDHWC,
    NHWC,
    byte,
    fields,
    info,
    integers,
    one_layer,
    quantized,
    tensor,
    uniform,
)
from numpy.lib.stride_tricks import sliding_window_view

X = uniform(2, 3, 4)


@pytest.fixture
def check(run_model):
    """Runs one layer with its output's shape declared, and again with it left to inference."""

    def run(expected, kind, operands, *rest, scale=None, zero_point=0, version=1):
        for shape in (expected.shape, None):
            outputs = [info(shape, expected.dtype, scale, zero_point)]
            (y,) = run_model(*one_layer(kind, operands, *rest, outputs=outputs, version=version))
            assert (y.shape, y.dtype) == (expected.shape, expected.dtype)
            tolerance = {"float32": 1e-5, "float16": 2e-3}.get(y.dtype.name, 0)
            np.testing.assert_allclose(y, expected, rtol=tolerance, atol=tolerance)

    return run


def encode(real, dtype, scale, zero_point=0):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(real / scale) + zero_point, limits.min, limits.max).astype(dtype)


def windows(x, kernel, strides, pads, dilations=None, filler=0):
    """From [N, spatial..., C] to [N, positions..., C, kernel...]."""
    dilations = dilations or [1] * len(kernel)
    x = np.pad(x.astype(np.float64), [(0, 0), *pads, (0, 0)], constant_values=filler)
    extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    view = sliding_window_view(x, extents, range(1, len(kernel) + 1))
    return view[tuple(slice(None, None, step) for step in (1, *strides, 1, *dilations))]


def in_layout(x, layout):
    return np.ascontiguousarray(np.moveaxis(x, -1, 1)) if layout in (NCHW, NCDHW) else x


BINARY = [
    np.add, np.divide, np.maximum, np.minimum, np.multiply, np.subtract,
    lambda a, b: (a - b) ** 2, np.power,
]  # fmt: skip


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("operation", range(len(BINARY)))
def test_elementwise_binary(check, operation, dtype):
    a, b = (X + 2).astype(dtype), (uniform(3, 1) + 2).astype(dtype)
    check(BINARY[operation](a, b), "ElementwiseBinary", [a, b], fields(byte(operation)))


@pytest.mark.parametrize(("operation", "function"), [(6, np.log), (7, np.sin), (8, np.ceil)])
def test_later_unary_operations(check, operation, function):
    check(function(X + 2), "ElementwiseUnary", [X + 2], fields(byte(operation)))


def test_gelu(check):
    x = np.float32([-1, 0, 1, 2])
    expected = x * np.float32([0.15865525, 0.5, 0.84134475, 0.97724987])
    check(expected, "Activation", [x], fields(byte(12)))


def test_logic(check):
    a, b = X > 0, uniform(4) > 0
    check(a & b, "LogicalBinary", [a, b], fields(byte(0)))
    check(a | b, "LogicalBinary", [a, b], fields(byte(1)))
    check(~a, "ElementwiseUnary", [a], fields(byte(5)))


def test_deprecated_tables(check):
    other = np.where(X > 0, X, -0.5).astype(np.float32)
    check(abs(X), "Abs", [X])
    check((X + 2) ** -0.5, "Rsqrt", [X + 2])
    check(other == X, "Equal", [X, other])
    check(other < X, "Greater", [X, other])
    row = np.float32([0, 4]).reshape(1, 1, 2, 1)
    wider = np.float32([0, 2, 4]).reshape(1, 1, 3, 1)
    check(wider, "ResizeBilinear", [row], fields(3, 1, NHWC, True))


def test_nearest_rows_are_found_in_float32(check):
    rows = np.floor(np.arange(46, dtype="f4") * (np.float32(14) / np.float32(46)))
    assert (rows != np.arange(46) * 14 // 46).any()
    column = np.arange(14, dtype="f4").reshape(1, 14, 1, 1)
    check(rows.reshape(1, 46, 1, 1), "Resize", [column], fields(46, 1, byte(0), NHWC))


def test_cast_ignores_scales_and_saturates(check):
    x = np.float32([-300, -1.7, 1.7, 300])
    check(np.int32([-300, -1, 1, 300]), "Cast", [x])
    check(np.int8([-128, -2, 2, 127]), "Cast", [x], scale=0.5, zero_point=3)
    check(np.float32([0, 200]), "Cast", [quantized(np.uint8([0, 200]), 0.5, 9)])


@pytest.mark.parametrize("operation", range(5))
def test_reduce(check, operation):
    function = [np.sum, np.max, np.mean, np.min, np.prod][operation]
    kept = function(X, (0, 2), keepdims=True)
    check(kept, "Reduce", [X], fields(True, integers(0, 2), byte(operation)))
    check(function(X).reshape(1), "Reduce", [X], fields(False, integers(), byte(operation)))


def test_layers_that_move_elements(check):
    check(integers(2, 3, 4), "Shape", [X])
    check(np.tile(X, (2, 1, 3)), "Tile", [X], fields(integers(2, 1, 3)))
    check(
        np.broadcast_to(X[0, :, :1], X.shape), "BroadcastTo", [X[0, :, :1]], {0: integers(2, 3, 4)}
    )
    check(X[::-1, :, ::-1], "ReverseV2", [X, tensor(integers(0, -1))])
    check(X[:, ::-1], "ReverseV2", [X, integers(1)])
    check(X[[1, 0], [2, 1]], "GatherNd", [X, np.int32([[1, 2], [0, 1]])])
    six = uniform(2, 6, 3)
    check(six[:, [0, 3, 1, 4, 2, 5]], "ChannelShuffle", [six], fields(1, 2))


@pytest.mark.parametrize(("mode", "name"), [(1, "reflect"), (2, "symmetric")])
def test_mirrored_padding(check, mode, name):
    descriptor = fields(integers(0, 1, 2, 0, 1, 3), 0.0, byte(mode))
    check(np.pad(X, [(0, 1), (2, 0), (1, 3)], name), "Pad", [X], descriptor)


def test_a_quantized_pad_value_is_a_stored_one(check):
    x = quantized(np.uint8([1, 2]), 0.5, 100)
    check(np.uint8([7, 1, 2]), "Pad", [x], fields(integers(1, 0), 7.0), scale=0.5, zero_point=100)


SCATTER = [lambda _, b: b, np.add, np.subtract, np.maximum, np.minimum, np.multiply]


@pytest.mark.parametrize("has_data", [True, False])
@pytest.mark.parametrize("function", range(len(SCATTER)))
def test_scatter(check, function, has_data):
    updates, expected = uniform(2, 4), X * has_data
    expected[[1, 0], [2, 0]] = SCATTER[function](expected[[1, 0], [2, 0]], updates)
    operands = [X if has_data else integers(*X.shape), np.int32([[1, 2], [0, 0]]), updates]
    check(expected, "ScatterNd", operands, fields(byte(function), has_data))


@pytest.mark.parametrize("kind", ["Concat", "Merger"])
def test_views_are_joined_by_their_origins(check, kind):
    whole = uniform(4, 5)
    parts = [whole[1:, 2:], whole[:1, :3], whole[1:, :2], whole[:1, 3:]]
    origins = [fields(integers(*origin)) for origin in [(1, 2), (0, 0), (1, 0), (0, 3)]]
    check(whole, kind, parts, fields(0, 4, 2, origins))


def test_blocks_along_one_axis(check):
    x = uniform(2, 5, 3)
    padded = np.pad(x, [(0, 0), (1, 0), (0, 0)])
    blocks = np.concatenate([padded[:, 0::2], padded[:, 1::2]])
    descriptor = fields(integers(2), integers(1, 0), NHWC)
    check(blocks, "SpaceToBatchNd", [x], descriptor)
    check(x, "BatchToSpaceNd", [blocks], descriptor)


def test_batch_matmul(check):
    a, b = uniform(2, 1, 4, 3), uniform(3, 5, 4)
    check(a.swapaxes(-1, -2) @ b.swapaxes(-1, -2), "BatchMatMul", [a, b], fields(True, True))
    a, b = uniform(2, 3, 4, 2), uniform(2, 4, 5, 2)
    check(np.einsum("nikc,nkjc->nijc", a, b), "BatchMatMul", [a, b], {4: NHWC, 5: NHWC})
    a, b = uniform(2, 3, 3), uniform(2, 3, 4)
    adjugate = np.linalg.inv(np.float64(a)) * np.linalg.det(np.float64(a))[:, None, None]
    check(np.float32(adjugate @ b), "BatchMatMul", [a, b], {2: True})


def test_quantized_batch_matmul(check):
    a, b = uniform(2, 3, 4, dtype=np.int8), uniform(2, 4, 2, dtype=np.int8)
    expected = encode((a - 3.0) * 0.5 @ (b + 2.0) * 0.25, np.int8, 32, 1)
    operands = [quantized(a, 0.5, 3), quantized(b, 0.25, -2)]
    check(expected, "BatchMatMul", operands, {}, scale=32, zero_point=1)


@pytest.mark.parametrize("layout", [NDHWC, NCDHW])
def test_convolution_3d(check, layout):
    x, weights, bias = uniform(2, 5, 6, 7, 2), uniform(2, 3, 2, 2, 3), uniform(3)
    patches = windows(x, (2, 3, 2), (1, 2, 3), [(0, 1), (2, 0), (1, 2)], (2, 1, 3))
    expected = np.float32(np.einsum("nzyxcdhw,dhwco->nzyxo", patches, weights) + bias)
    descriptor = fields(1, 2, 2, 0, 0, 1, 3, 2, 1, 3, 1, 2, True, layout)
    operands = [in_layout(x, layout), tensor(weights), tensor(bias)]
    check(in_layout(expected, layout), "Convolution3d", operands, descriptor)


@pytest.mark.parametrize("layout", [NDHWC, NCDHW])
@pytest.mark.parametrize("excludes_padding", [False, True])
@pytest.mark.parametrize("algorithm", range(3))
def test_pooling_3d(check, algorithm, excludes_padding, layout):
    x, axes = uniform(1, 4, 5, 6, 2), (5, 6, 7)
    filler = np.nan if excludes_padding or algorithm == 0 else 0
    patches = windows(x, (2, 3, 4), (1, 2, 3), [(0, 1), (2, 0), (1, 2)], filler=filler)
    pooled = [
        np.nanmax(patches, axes),
        np.nanmean(patches, axes),
        np.nanmean(patches**2, axes) ** 0.5,
    ]
    sizes = (1, 2, 2, 0, 0, 1, 4, 3, 2, 3, 2, 1)
    descriptor = fields(byte(algorithm), *sizes, byte(0), excludes_padding, layout)
    expected = in_layout(np.float32(pooled[algorithm]), layout)
    check(expected, "Pooling3d", [in_layout(x, layout)], descriptor)


def test_a_window_of_padding_gives_zero_and_a_late_one_is_dropped(check):
    x = np.float32([-1, -2, -3, -4]).reshape(1, 1, 4, 1)
    descriptor = fields(byte(0), 2, 2, 0, 0, 2, 1, 2, 1)
    check(np.float32([0, -1, -3]).reshape(1, 1, 3, 1), "Pooling2d", [x], descriptor)


def window_2d(layout):
    return fields(1, 0, 0, 1, 2, 1, 1, 1, True, layout)


def patches_2d(x):
    return windows(x, (2, 3), (1, 2), [(0, 1), (1, 0)])


@pytest.mark.parametrize("layout", [NHWC, NCHW])
@pytest.mark.parametrize("place", ["layer", "constants", "inputs"])
def test_convolution_weights_in_each_place(check, place, layout):
    x, weights, bias = uniform(1, 4, 6, 2), uniform(3, 2, 3, 2), uniform(3)
    expected = np.float32(np.einsum("nyxchw,ohwc->nyxo", patches_2d(x), weights) + bias)
    x, weights, expected = (in_layout(array, layout) for array in (x, weights, expected))
    stored = [tensor(weights), tensor(bias)]
    slots = {"layer": [], "constants": stored, "inputs": [weights, bias]}[place]
    check(expected, "Convolution2d", [x, *slots], window_2d(layout), *([] if slots else stored))


@pytest.mark.parametrize("layout", [NHWC, NCHW])
@pytest.mark.parametrize("form", ["old", "layer", "slots"])
def test_depthwise_weights_with_a_scale_for_each_channel(check, form, layout):
    x, weights = uniform(1, 4, 6, 3, dtype=np.int8), uniform(1, 2, 3, 6, dtype=np.int8)
    bias, scales = uniform(6, dtype=np.int32), 2.0 ** -np.arange(6)
    sums = np.einsum("nyxohw,hwo->nyxo", patches_2d(np.repeat(x - 3.0, 2, 3)), weights[0]) + bias
    expected = in_layout(encode(sums * scales / 2, np.int8, 64, -1), layout)
    if form == "old":
        stored = [tensor(weights.reshape(2, 3, 3, 2).transpose(3, 2, 0, 1), scale=scales)]
    else:
        stored = [tensor(weights, scale=scales, axis=3)]
    stored.append(tensor(bias, scale=scales / 2))
    slots, rest = (stored, []) if form == "slots" else ([], stored)
    operands = [quantized(in_layout(x, layout), 0.5, 3), *slots]
    options = {"scale": 64, "zero_point": -1, "version": int(form != "old")}
    check(expected, "DepthwiseConvolution2d", operands, window_2d(layout), *rest, **options)


@pytest.mark.parametrize("bias_scale", [0.125, 4.0])
def test_a_bias_is_read_by_its_own_scale(check, bias_scale):
    x, weights = uniform(2, 4, dtype=np.uint8), uniform(4, 3, dtype=np.int8)
    bias = uniform(3, dtype=np.int32)
    expected = encode((x - 128.0) * 0.5 @ weights * 0.25 + bias * bias_scale, np.uint8, 64, 128)
    operands = [quantized(x, 0.5, 128), tensor(weights, scale=0.25), tensor(bias, scale=bias_scale)]
    check(expected, "FullyConnected", operands, fields(True), scale=64, zero_point=128)


def test_fully_connected_flattens_its_data_and_takes_fed_weights(check):
    weights = uniform(5, 12)
    check(X.reshape(2, 12) @ weights.T, "FullyConnected", [X, weights], fields(False, True, False))


@pytest.mark.parametrize("width", [4, 5, 6])
def test_a_transposed_convolution_ends_where_its_output_says(run_model, width):
    x, weights = np.float32([1, 10, 100]), np.float32([1, 2])
    model = one_layer(
        "TransposeConvolution2d",
        [x.reshape(1, 1, 3, 1)],
        fields(1, 0, 0, 0, 2, 1, False, NHWC),
        tensor(weights.reshape(1, 1, 2, 1)),
        outputs=[info((1, 1, width, 1))],
    )
    assert run_model(*model)[0].ravel().tolist() == [2, 10, 20, 100, 200, 0][:width]


def test_float16_images(check):
    x, weights, bias = map(np.float16, (uniform(1, 4, 6, 2), uniform(3, 2, 3, 2), uniform(3)))
    expected = np.float16(np.einsum("nyxchw,ohwc->nyxo", patches_2d(x), weights) + bias)
    check(expected, "Convolution2d", [x, tensor(weights), tensor(bias)], window_2d(NHWC))
    expected = np.float16((patches_2d(x) ** 2).mean((4, 5)) ** 0.5)
    check(expected, "Pooling2d", [x], fields(byte(2), 1, 0, 0, 1, 3, 2, 2, 1))
    expected = np.pad(x, [(0, 0), (1, 0), (0, 0), (0, 0)], constant_values=0.5)
    check(expected, "Pad", [x], fields(integers(0, 0, 1, 0, 0, 0, 0, 0), 0.5))
