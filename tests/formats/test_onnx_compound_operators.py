"""Operators that become many layers, in the opsets and shapes that the node tests leave out."""

import re

import numpy as np
import onnx.parser
import pytest
from comparison import TOLERANCES
from onnx import TensorProto, helper, numpy_helper
from onnx_models import (
    Fed,
    fed,
    floats,
    ints,
    make_model,
    node,
    run_onnx_reference,
    run_onnxruntime,
)

import tenon

f32 = np.float32
IMAGE = fed(2, 4, 7, 6)
NO_IMAGES = fed(0, 4, 7, 6)
CUBE = fed(2, 3, 4)
BOXES = f32([[0.3, 1.2, 4.9, 5.5], [-3, -2, 2.2, 3.1], [4, 5, 4.2, 5.1], [2, 1, 14, 17]])
OWNERS = ints(1, 0, 0, 1)
GRID = fed(2, 3, 5, 2, low=-2.7, high=2.7)
LABELS = Fed(ints(0, 2, 1, 1, 2, 0, 0, 2).reshape(2, 4))
REPEATS = Fed(ints(3, 1, 3, 2, 0, 2, 3, 1, 3, -1, 5, 5).reshape(4, 3))
CORNERS, SCORES = fed(2, 40, 4, low=0), fed(2, 3, 40, low=0, high=1)
PLACES = Fed(ints(5, 7, 13, 15, 16, 18, 25, 31).reshape(1, 2, 2, 2))


def one(value, dtype=np.int64):
    return np.array(value, dtype)


def einsum(equation, *shapes):
    return node("Einsum", 12, *(fed(*shape) for shape in shapes), equation=equation)


def contrib(op_type, *operands, **attributes):
    return node(op_type, 17, *operands, domain="com.microsoft", **attributes)


# Their translations need no rank.
ANY_RANK = [
    node("LRN", 7, IMAGE, size=3, alpha=0.3, beta=0.6, bias=1.5),
    node("LRN", 13, IMAGE, size=11),
    node("Hardmax", 11, CUBE, axis=1),
    node("Hardmax", 13, CUBE, axis=1),
    node("LpNormalization", 7, CUBE, axis=1, p=1),
    node("LpNormalization", 7, Fed(f32([[0, 0], [3, 4]]))),
    node("MeanVarianceNormalization", 9, IMAGE),
    node("MeanVarianceNormalization", 13, CUBE, axes=[1]),
    node("InstanceNormalization", 7, IMAGE, floats(4), floats(4, low=0)),
    node("BatchNormalization", 9, CUBE, floats(3), floats(3), floats(3), floats(3, low=1)),
    node("GroupNormalization", 21, IMAGE, floats(4), floats(4, low=0), num_groups=2),
    node("LayerNormalization", 17, CUBE, floats(3, 4), axis=1),
    node("RMSNormalization", 23, CUBE, floats(4)),
    node("GlobalAveragePool", 7, IMAGE),
    node("GlobalLpPool", 7, IMAGE, p=3),
    node("LpPool", 7, IMAGE, kernel_shape=[2, 3], pads=[1, 0, 0, 2], p=1),
    node("LpPool", 11, IMAGE, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_LOWER"),
    node("LpPool", 18, IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    node("LpPool", 18, IMAGE, kernel_shape=[2, 2], strides=[3, 3], pads=[0, 0, 0, 1], ceil_mode=1),
    node("MaxUnpool", 9, fed(1, 2, 2, 2), PLACES, kernel_shape=[2, 2], strides=[2, 2]),
    node("ReduceLogSumExp", 11, fed(2, 3, 4, low=-200, high=200), axes=[0, -1], keepdims=0),
    node("ReduceLogSumExp", 18, CUBE, Fed(ints(1))),
    node("Trilu", 14, CUBE, Fed(one(1)), upper=0),
    node("EyeLike", 9, fed(3, 4), k=-1, dtype=TensorProto.INT64),
    node("Det", 11, fed(2, 5, 5)),
    node("Shrink", 9, Fed(np.int32([-5, -1, 0, 2, 7])), bias=1.5, lambd=1.5),
    node("Celu", 12, CUBE, alpha=-2.0),
    node("CenterCropPad", 18, CUBE, Fed(ints(5, 2, 1))),
    node("ReverseSequence", 10, CUBE, Fed(ints(1, 3)), batch_axis=0, time_axis=1),
    node("ReverseSequence", 10, CUBE, Fed(ints(2, 1, 2))),
    node("Unique", 11, REPEATS, outputs=4, sorted=0),
    node("Unique", 11, REPEATS, outputs=4, axis=0),
    node("Unique", 11, Fed(f32([]))),
    node("NonMaxSuppression", 10, CORNERS, SCORES, ints(5), f32([0.2]), f32([0.6])),
    node("NonMaxSuppression", 11, CORNERS, SCORES, Fed(ints(2**62)), f32([0.3]),
         center_point_box=1),
    node("NonMaxSuppression", 11, CORNERS, SCORES, ints(5), f32([0.2]), f32([2])),
    node("NonMaxSuppression", 11, CORNERS, SCORES),
    node("NonMaxSuppression", 11, fed(1, 0, 4), fed(1, 2, 0), ints(5)),
    *(
        node("GridSample", 16, IMAGE, GRID, mode=mode, padding_mode=border, align_corners=corners)
        for mode in ("bilinear", "nearest", "bicubic")
        for border in ("zeros", "border", "reflection")
        for corners in (0, 1)
    ),
    node("GridSample", 16, NO_IMAGES, fed(0, 3, 5, 2)),
    node("RoiAlign", 10, IMAGE, Fed(BOXES), OWNERS, output_height=2, output_width=3),
    node("RoiAlign", 16, IMAGE, Fed(BOXES), OWNERS, output_height=2, spatial_scale=0.5),
    node("RoiAlign", 16, IMAGE, Fed(BOXES), OWNERS, mode="max", output_width=3, sampling_ratio=2),
    node("RoiAlign", 16, IMAGE, Fed(BOXES[:0]), Fed(OWNERS[:0])),
    node("MaxRoiPool", 7, IMAGE, Fed(f32(np.c_[OWNERS, BOXES])), pooled_shape=[2, 3]),
    node("Col2Im", 18, fed(2, 12, 12), ints(5, 6), ints(2, 3), strides=[2, 1], pads=[1, 0, 0, 0]),
    node("DeformConv", 19, IMAGE, floats(6, 2, 2, 3), fed(2, 24, 3, 4), floats(6), fed(2, 12, 3, 4),
         group=2, offset_group=2, strides=[2, 1]),
    node("DFT", 17, fed(2, 8, 3, 1), onesided=1),
    node("DFT", 20, fed(2, 3, 8, 2), Fed(one(16)), inverse=1),
    node("STFT", 17, fed(2, 40, 1), Fed(one(5)), floats(8)),
    node("NegativeLogLikelihoodLoss", 12, CUBE, LABELS, floats(3, low=1), ignore_index=2),
    node("SoftmaxCrossEntropyLoss", 12, CUBE, LABELS, outputs=2, reduction="none"),
    einsum("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    einsum("abc,cbd", (2, 3, 4), (4, 3, 5)),
    einsum("ij,kl,jk->li", (2, 3), (4, 5), (3, 4)),
    einsum("iji,j->i", (3, 2, 3), (2,)),
    einsum("iii->", (3, 3, 3)),
    einsum("ab, cd -> dabc", (2, 3), (4, 5)),
    einsum("bij,bjk->bik", (1, 3, 4), (2, 4, 5)),
    einsum("ijk,ijk->k", (1, 3, 2), (3, 1, 2)),
    einsum("ij,jk->ik", (2, 0), (0, 3)),
    einsum(",i->i", (), (3,)),
    contrib("Gelu", CUBE),
    contrib("BiasGelu", CUBE, floats(4)),
    contrib("FastGelu", CUBE, floats(4)),
    contrib("QuickGelu", CUBE),
    contrib("SkipLayerNormalization", CUBE, fed(2, 3, 4, low=0), *floats(3, 4)),
    contrib("SkipSimplifiedLayerNormalization", CUBE, fed(2, 3, 4, low=0), *floats(2, 4)),
    node("SimplifiedLayerNormalization", 17, CUBE, floats(4)),
    contrib("FusedGemm", fed(3, 4), floats(4, 5), activation="LeakyRelu", activation_alpha=0.2),
    contrib("FusedConv", IMAGE, floats(3, 4, 1, 1), floats(3), fed(2, 3, 7, 6),
            activation="Clip", activation_params=[-1.0, 2.0]),
    einsum("...ij,...jk", (2, 1, 3, 4), (1, 5, 4, 2)),
    einsum("i...i->...", (3, 2, 4, 3)),
    einsum("...c,cd->...d", (2, 4, 6), (6, 3)),
    einsum("...c,cd->d...", (6,), (6, 3)),
    einsum("a...b,b...->a...", (2, 3, 1, 4), (4, 1, 5)),
    einsum("...c,...c->...", (2, 0, 3), (1, 1, 3)),
    *(
        node("GridSample", 20, IMAGE, GRID, mode=mode, padding_mode=border, align_corners=corners)
        for mode in ("linear", "nearest", "cubic")
        for border in ("zeros", "border", "reflection")
        for corners in (0, 1)
    ),
    node("GridSample", 20, fed(1, 2, 3, 4, 5), fed(1, 2, 2, 3, 3), padding_mode="reflection"),
    node("RotaryEmbedding", 23, fed(2, 3, 4, 8), floats(9, 4), floats(9, 4, low=0), LABELS),
    *(
        node("RotaryEmbedding", 23, x, floats(9, 2), floats(9, 2, low=0), LABELS, num_heads=3,
             rotary_embedding_dim=4, interleaved=interleaved)
        for x in (fed(2, 3, 4, 8), fed(2, 4, 24))
        for interleaved in (0, 1)
    ),
    *(node("OneHot", 11, LABELS, one(3), f32([-1, 5]), axis=axis) for axis in range(-3, 3)),
    *(node("TensorScatter", 24, IMAGE, fed(2, 4, 3, 6), Fed(ints(4, 1)), axis=k) for k in (2, -2)),
    node("TensorScatter", 24, IMAGE, fed(2, 4, 7, 2), Fed(ints(4, 1)), axis=-1),
    node("Col2Im", 18, fed(2, 12, 16), Fed(ints(5, 6)), ints(2, 3)),
    node("Col2Im", 18, fed(2, 12, 8), Fed(ints(5, 6)), Fed(ints(2, 3)), strides=[2, 1]),
    node("DeformConv", 19, IMAGE, fed(6, 4, 2, 3), fed(2, 12, 6, 4), kernel_shape=[2, 3]),
    contrib("FusedMatMul", fed(3, 2, 4), fed(2, 5, 4), alpha=0.5, transB=1, transBatchA=1),
    contrib("FusedMatMul", fed(4), fed(2, 4, 5), transA=1, alpha=2.0),
    contrib("TransposeMatMul", fed(2, 4, 3), fed(5, 4), transA=1, transB=1),
    contrib("GridSample", IMAGE, GRID, mode="bilinear"),
    contrib("Trilu", CUBE, one(1), upper=0),
    contrib("GatherND", CUBE, ints(1, 2, 0, 1).reshape(2, 2)),
    # Operators that ONNX has removed.
    node("Affine", 7, CUBE, alpha=1.5, beta=-3.0),
    node("Affine", 7, CUBE, note="anything"),
    node("Scale", 7, CUBE, scale=0.3),
    node("ScaledTanh", 7, CUBE, alpha=1.7, beta=0.6),
    node("ParametricSoftplus", 7, fed(2, 9, low=-90, high=90), alpha=0.4, beta=-2.5),
    node("ThresholdedRelu", 7, CUBE, alpha=0.5),
    node("ImageScaler", 7, IMAGE, scale=0.25, bias=[1.0, -2.0, 0.5, 0.0]),
    node("Crop", 7, IMAGE, border=[1, 2, 0, 3]),
    node("Crop", 7, IMAGE, border=[2, 1, 0, 0], scale=[5, 3]),
    node("DynamicSlice", 9, CUBE, Fed(ints(1, -2)), Fed(ints(9, -1)), Fed(ints(2, 1))),
    node("DynamicSlice", 9, CUBE, np.int32([1]), np.int32([2])),
    *(
        node("MeanVarianceNormalization", 7, IMAGE, across_channels=across, normalize_variance=unit)
        for across in (0, 1)
        for unit in (0, 1)
    ),
    # Attributes that mean nothing, and outputs for training.
    node("LayerNormalization", 12, CUBE, floats(4), eps=0.5),
    node("LayerNormalization", 17, CUBE, floats(4), eps=0.5),
    node("SimplifiedLayerNormalization", 17, CUBE, floats(4), outputs=2, eps=0.5),
    node("Relu", 14, CUBE, **{"__origin": "a tool"}),
    contrib("SkipLayerNormalization", CUBE, fed(2, 3, 4, low=0), floats(4), outputs=4),
    contrib("SkipSimplifiedLayerNormalization", CUBE, fed(2, 3, 4, low=0), floats(4), outputs=4),
    *(
        node(name, 11, IMAGE, kernel_shape=[3, 2], strides=[2, 1], pads=[2, 1, 0, 1], auto_pad=mode)
        for name in ("MaxPool", "AveragePool", "LpPool")
        for mode in ("SAME_UPPER", "SAME_LOWER", "VALID")
    ),
]  # fmt: skip

KNOWN_RANK = [
    node("AffineGrid", 20, fed(2, 2, 3), ints(2, 1, 3, 5)),
    node("ConvTranspose", 7, IMAGE, floats(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    node("ConvTranspose", 7, IMAGE, floats(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 12]),
    node("Attention", 23, fed(2, 4, 3, 8), fed(2, 2, 5, 8), fed(2, 2, 5, 6), fed(3, 5)),
    node("GroupNormalization", 18, IMAGE, floats(2), floats(2, low=0), num_groups=2),
]

# ONNX Runtime lacks these, or refuses their shapes.
BY_REFERENCE = [
    node("LRN", 13, fed(4, 4, 2, 3), size=4, alpha=0.5),
    node("Attention", 25, fed(2, 4, 3, 8), fed(2, 1, 5, 8), fed(2, 1, 5, 6), None, None, None,
         Fed(ints(1, 5)), is_causal=1, left_window_size=1),
    node("Attention", 24, fed(2, 2, 0, 8), fed(2, 2, 5, 8), fed(2, 2, 5, 6), is_causal=1),
    node("LinearAttention", 29, fed(2, 0, 8), fed(2, 0, 8), fed(2, 0, 6), fed(2, 2, 4, 3),
         outputs=3, q_num_heads=2, kv_num_heads=2, update_rule="linear"),
    node("CausalConvWithState", 27, fed(2, 3, 0), floats(3, 1, 4), None, fed(2, 3, 3), outputs=2),
    node("TensorScatter", 24, IMAGE, fed(2, 4, 3, 6), Fed(ints(6, 1)), mode="circular"),
    node("ScatterElements", 29, Fed(ints(2**63 - 1, -3)), ints(0, 0, 1), ints(2**63 - 2, 2**62, -4),
         reduction="mean"),
    node("ScatterND", 29, Fed(f32([3e38, 1])), ints(0)[None], f32([3e38]), reduction="mean"),
    node("ReduceLogSumExp", 18, Fed(f32([[-np.inf] * 2, [np.inf, 1]])), ints(1)),
    node("LpNormalization", 22, Fed(f32([[3e30, 4e30], [3e-30, 4e-30], [0, 0]]))),
    node("LpNormalization", 22, fed(3, 0)),
    node("Gemm", 13, Fed(ints(3, 5)[None]), ints(1, 2)[:, None], ints(3), alpha=0.5, beta=0.5),
    node("Pack", 29, Fed(np.arange(46, dtype="u1").reshape(23, 2) % 7), radix=7, group_size=22,
         axis=0),
    node("Unpack", 29, Fed(np.uint32([[2**32 - 5, 12345678]])), Fed(one(9)), bits=7),
    node("RandomUniform", 22, shape=[3, 50], low=-1.0, high=3.0, seed=5.0),
    node("RandomNormalLike", 22, CUBE, mean=2.0, scale=0.5, seed=7.0),
    node("Dropout", 22, CUBE, Fed(one(0.3, f32)), Fed(one(True, bool)), outputs=2, seed=3),
]  # fmt: skip


def forms(case, any_rank):
    yield case.model()
    yield case.model(unknown_dimensions=True)
    if any_rank:
        model = case.model()
        for declared in model.graph.input:
            declared.type.tensor_type.ClearField("shape")
        yield model


def check(case, expected, any_rank=False):
    for model in forms(case, any_rank):
        for backends in (["reference"], ["cpu", "reference"]):
            engine = tenon.load(model.SerializeToString(), backends=backends, threads=1)
            for actual, wanted in zip(engine.run(case.feeds()).values(), expected, strict=True):
                assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
                if wanted.dtype.kind == "f":
                    tolerance = TOLERANCES[wanted.itemsize]
                    np.testing.assert_allclose(actual, wanted, tolerance, tolerance)
                else:
                    np.testing.assert_array_equal(actual, wanted)


def run(case):
    return tenon.load(case.model().SerializeToString()).run(case.feeds())["y0"]


@pytest.mark.parametrize("case", ANY_RANK, ids=str)
def test_matches_onnxruntime_even_without_ranks(case):
    check(case, run_onnxruntime(case.model(), case.feeds()), any_rank=True)


@pytest.mark.parametrize("case", KNOWN_RANK, ids=str)
def test_matches_onnxruntime(case):
    check(case, run_onnxruntime(case.model(), case.feeds()))


@pytest.mark.parametrize("case", BY_REFERENCE, ids=str)
def test_matches_the_reference_implementation(case):
    check(case, run_onnx_reference(case.model(), case.feeds()))


def test_an_ellipsis_broadcasts_between_ranks():
    case = einsum("...ij,...jk->...ik", (2, 1, 3, 4), (5, 4, 2))
    check(case, [np.matmul(*case.feeds().values())], any_rank=True)


@pytest.mark.parametrize(
    "case",
    [
        node("Crop", 7, IMAGE, border=[4, 0, 3, 0]),
        node("Crop", 7, IMAGE, border=[0, 3, 0, 0], scale=[5, 3]),
        node("ImageScaler", 7, IMAGE, bias=[1.0]),
        node("GridSample", 20, IMAGE, fed(2, 3, 5, 3)),
        einsum("...ij,...jk", (2, 3, 4), (5, 4, 2)),
    ],
    ids=str,
)
def test_shapes_that_do_not_fit_are_an_error_however_late_they_are_known(case):
    for model in forms(case, any_rank=True):
        with pytest.raises(tenon.Error, match="'subject'"):
            tenon.load(model.SerializeToString()).run(case.feeds())


def test_batch_normalization_trains_before_opset_14_if_it_names_its_statistics():
    case = node("BatchNormalization", 9, IMAGE, *floats(4, 4, low=0.5), outputs=5, momentum=0.7)
    model = case.model()
    model.graph.output.pop()
    actual = tenon.load(model.SerializeToString()).run(case.feeds()).values()
    for ours, theirs in zip(actual, run_onnxruntime(model, case.feeds()), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)


@pytest.mark.parametrize("length", [1, 2, 3, 12, 97, 128, 400, 100003])
def test_a_fourier_transform_has_any_length(length):
    x = floats(2, length, 2, dtype=np.float64)
    numbers = x[..., 0] + 1j * x[..., 1]
    for attributes, operand, expected in [
        ({}, x, np.fft.fft(numbers)),
        ({"inverse": 1}, x, np.fft.ifft(numbers)),
        ({"onesided": 1}, x[..., :1], np.fft.rfft(numbers.real)),
        ({"onesided": 1, "inverse": 1}, x, np.fft.irfft(numbers, length)),
    ]:
        y = run(node("DFT", 20, Fed(operand), one(length), **attributes))
        actual = y[..., 0] + (1j * y[..., 1] if y.shape[-1] == 2 else 0)
        np.testing.assert_allclose(actual, expected, 0, TOLERANCES[8] * np.abs(expected).max())


DRAWS = 20000
CHANCES = np.log(f32([[0.2, 0.5, 0.3]]))
# Each with its mean and its standard deviation.
RANDOM = [
    (node("RandomUniform", 7, shape=[DRAWS], low=1.0, high=4.0), 2.5, 0.75**0.5),
    (node("RandomUniformLike", 7, np.zeros(DRAWS)), 0.5, 12**-0.5),
    (node("RandomNormal", 7, shape=[DRAWS], mean=3.0, scale=2.0, dtype=TensorProto.FLOAT16), 3, 2),
    (node("RandomNormalLike", 7, fed(DRAWS)), 0, 1),
    (node("Bernoulli", 15, np.full(DRAWS, 0.2, f32)), 0.2, 0.4),
    (node("Multinomial", 7, CHANCES, sample_size=DRAWS), 1.1, 0.7),
    (node("Dropout", 13, np.ones(DRAWS, f32), one(0.2, f32), one(True, bool)), 1, 0.5),
]


@pytest.mark.parametrize(("case", "mean", "deviation"), RANDOM, ids=str)
def test_each_run_draws_new_numbers_of_the_distribution(case, mean, deviation):
    engine = tenon.load(case.model().SerializeToString())
    first, second = (engine.run(case.feeds())["y0"].astype(float) for _ in range(2))
    # Seven standard errors: chance exceeds that in fewer than one run in 10**10.
    margin = 7 / DRAWS**0.5
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < margin
    assert abs(first.mean() - mean) < margin * deviation
    assert abs(first.std() - deviation) < margin * deviation


def test_a_shape_that_is_drawn_changes_between_runs():
    model = node("RandomUniformLike", 17, one(0, f32), low=1.0, high=1000.0).model()
    model.graph.node[0].output[0] = "drawn"
    model.graph.node.append(helper.make_node("Cast", ["drawn"], ["size"], to=TensorProto.INT64))
    model.graph.node.append(helper.make_node("HannWindow", ["size"], ["y0"]))
    engine = tenon.load(model.SerializeToString())
    assert len({engine.run()["y0"].size for _ in range(8)}) > 1


INVALID = [
    (einsum("ij,jk->ik", (2, 3)), "a term for each"),
    (einsum("i1->i", (2, 3)), "not a term"),
    (einsum("ij->ik", (2, 3)), "in no input"),
    (einsum("ijk->i", (2, 3)), "must have rank 3"),
    (einsum("ii->i", (2, 3)), "[2, 3]"),
    (node("ReverseSequence", 10, CUBE, Fed(ints(1, 3, 1))), "out of range"),
    (node("ReverseSequence", 10, CUBE, Fed(ints(1, -1, 1))), "negative"),
    (node("SoftmaxCrossEntropyLoss", 13, fed(2, 3), Fed(ints(0, -1))), "negative"),
    (node("GroupedMatMul", 29, fed(1, 3), floats(2, 3, 4), Fed(ints(2)[None])), "out of range"),
    (node("TensorScatter", 24, CUBE, fed(2, 2, 4), Fed(ints(0, 2))), "out of range"),
    (node("RoiAlign", 16, IMAGE, Fed(BOXES), OWNERS + 1), "no image 2"),
    (node("RoiAlign", 16, IMAGE, Fed(BOXES * np.nan), OWNERS), "coordinate nan"),
    (node("RoiAlign", 16, IMAGE, Fed(BOXES * 1e12), OWNERS), "too many samples"),
    (node("NonMaxSuppression", 11, CORNERS, fed(2, 3, 9), ints(5)), "[B, C, N]"),
    (node("NonMaxSuppression", 11, CORNERS, SCORES, ints(5), Fed(f32([2]))), "not in [0, 1]"),
    (node("DFT", 20, fed(2, 4, 3)), "1 or 2"),
    (node("DFT", 20, fed(2, 4, 2), None, Fed(one(2))), "parts of a number"),
    (node("STFT", 17, fed(1, 16, 1), Fed(one(-1)), floats(4)), "frame_step"),
    (node("Attention", 23, fed(1, 3, 2, 4), fed(1, 2, 2, 4), fed(1, 2, 2, 4)), "equal parts"),
    (node("GroupNormalization", 21, IMAGE, floats(4), floats(4), num_groups=3), "equal parts"),
    (node("BitCast", 26, CUBE, to=TensorProto.INT8), "different widths"),
    (node("Det", 11, CUBE), "square"),
]


@pytest.mark.parametrize(("case", "words"), INVALID, ids=str)
def test_invalid_operands_are_an_error(case, words):
    with pytest.raises(tenon.Error, match=re.escape(words)):
        run(case)


def sparse_models(indices):
    values = numpy_helper.from_array(f32([5, 7]), "x0")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3])
    reader = helper.make_node("Identity", ["x0"], ["y0"])
    yield make_model([reader], [], ["y0"], sparse_initializer=[sparse])
    yield node("Constant", 13, sparse_value=sparse).model()


@pytest.mark.parametrize("indices", [ints(1, 5), ints(0, 1, 1, 2).reshape(2, 2)])
def test_a_sparse_tensor_is_zero_elsewhere(indices):
    for model in sparse_models(indices):
        dense = tenon.load(model.SerializeToString()).run()["y0"]
        np.testing.assert_array_equal(dense, [[0, 5, 0], [0, 0, 7]])


@pytest.mark.parametrize("indices", [ints(1, 6), ints(-1, 0), ints(1), ints(0, 1)[:, None]])
def test_a_sparse_tensor_is_checked(indices):
    for model in sparse_models(indices):
        with pytest.raises(tenon.Error, match=r"out of range|do not place"):
            tenon.load(model.SerializeToString())


@pytest.mark.parametrize(
    ("last", "sum_axis", "layers"),
    [("Div(e, s)", 1, 1), ("Sub(d, l)", 1, 1), ("Div(e, s)", 0, 5), ("Div(d, s)", 1, 5)],
)
def test_only_a_true_softmax_becomes_one_layer(last, sum_axis, layers):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 18]>
        test (float[3, 4] x) => (float[3, 4] y) <int64[1] a = {{1}}, int64[1] b = {{{sum_axis}}}> {{
            m = ReduceMax(x, a)
            d = Sub(x, m)
            e = Exp(d)
            s = ReduceSum(e, b)
            l = Log(s)
            y = {last}
        }}""")
    feeds = {"x": floats(3, 4)}
    engine = tenon.load(model.SerializeToString())
    assert len(engine.placement.layers) == layers
    expected = run_onnx_reference(model, feeds)[0]
    np.testing.assert_allclose(engine.run(feeds)["y"], expected, TOLERANCES[4], TOLERANCES[4])
