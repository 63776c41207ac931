"""Valid models of kinds that runtimes tend to get wrong. Each test sweeps one kind, against values
that are worked out here from the specification, or that a peer computes."""

import itertools
from fractions import Fraction
from math import ceil, floor

import numpy as np
import onnx
import pytest
import tflite_models as lite
from onnx import helper, numpy_helper
from onnx_models import Fed, declare, floats, ints, make_model, node, run_onnxruntime

import tenon

SETTINGS = [{"strict": True}, {"backends": ["reference"], "optimize": False}]


def check(model, inputs, expected, tolerance=0):
    model = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    for settings in SETTINGS:
        outputs = tenon.load(model, threads=1, **settings).run(inputs).values()
        for actual, wanted in zip(outputs, expected, strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            if tolerance == 0:
                np.testing.assert_array_equal(actual, wanted)
            else:
                np.testing.assert_allclose(actual.astype("f8"), wanted.astype("f8"), 0, tolerance)


def check_node(case, *expected, tolerance=0):
    for unknown_dimensions in (False, True):
        check(case.model(unknown_dimensions), case.feeds(), expected, tolerance)


def check_graph(nodes, feeds, outputs, **constants):
    """Against ONNX Runtime, with its own rewrites turned off."""
    inputs = [declare(name, array) for name, array in feeds.items()]
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    model = make_model(nodes, inputs, outputs, initializers)
    check(model, feeds, run_onnxruntime(model, feeds), 1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "i1", "i8"])
def test_an_absent_bound_of_a_clip_is_no_bound(dtype):
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    x = np.array([limits.min, -3, 0, 1, 3, limits.max], dtype)
    one = np.array(1, dtype)
    for bound in (one, Fed(one)):
        check_node(node("Clip", 13, Fed(x), None, bound), np.minimum(x, one))
        check_node(node("Clip", 13, Fed(x), bound), np.maximum(x, one))
    check_node(node("Clip", 13, Fed(x)), x)


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_counts_the_dilated_kernel(mode):
    for size, kernel, stride, dilation in itertools.product([5, 6], [2, 3], [1, 2], [2, 3]):
        x, w = floats(1, 2, size), floats(3, 2, kernel)
        count, extent = ceil(size / stride), (kernel - 1) * dilation + 1
        total = max((count - 1) * stride + extent - size, 0)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        padded = np.pad(x[0], [(0, 0), (before, total - before)])
        windows = [padded[:, k * stride :][:, :extent:dilation] for k in range(count)]
        case = node("Conv", 19, Fed(x), w, auto_pad=mode, strides=[stride], dilations=[dilation])
        check_node(case, np.einsum("pck,ock->op", windows, w)[None], tolerance=1e-5)


def test_output_padding_lengthens_the_end_before_the_padding_is_cut():
    x, w, bias = floats(1, 2, 4), floats(2, 3, 3), floats(3)
    for stride, before, after in itertools.product([2, 4], [0, 1], [0, 2]):
        for extra in range(stride):
            full = np.zeros((3, 3 * stride + 3 + extra), np.float32) + bias[:, None]
            for k in range(4):
                full[:, k * stride : k * stride + 3] += np.einsum("c,cot->ot", x[0, :, k], w)
            window = {"strides": [stride], "pads": [before, after], "output_padding": [extra]}
            case = node("ConvTranspose", 19, Fed(x), w, bias, **window)
            check_node(case, full[None, :, before : full.shape[1] - after], tolerance=1e-5)


def test_weights_in_another_file_may_start_at_any_offset(tmp_path):
    x, w, bias = floats(2, 5), floats(5, 3), floats(3)
    model = node("Gemm", 19, Fed(x), w, bias).model()
    (tmp_path / "weights").write_bytes(b"?" + w.tobytes() + b"??" + bias.tobytes())
    for tensor, offset in zip(model.graph.initializer, [1, w.nbytes + 3], strict=True):
        onnx.external_data_helper.set_external_data(tensor, "weights", offset, len(tensor.raw_data))
        tensor.ClearField("raw_data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    check(tmp_path / "model.onnx", [x], [x @ w + bias], 1e-5)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_integer_division_rounds_toward_zero_and_modulo_follows_the_divisor(dtype):
    largest = np.iinfo(dtype).max
    pairs = list(itertools.product([7, -7, 6, -6, 0, largest, -largest], [2, -2, 3, -1, largest]))
    a, b = np.array(pairs, dtype).T
    quotients = np.array([int(Fraction(x, y)) for x, y in pairs], dtype)
    for divisor in (b, Fed(b)):
        check_node(node("Div", 19, Fed(a), divisor), quotients)
        check_node(node("Mod", 19, Fed(a), divisor), np.array([x % y for x, y in pairs], dtype))
        check_node(node("Mod", 19, Fed(a), divisor, fmod=1), a - quotients * b)


@pytest.mark.parametrize("length", [4, 64, 256])
def test_a_large_mean_does_not_swallow_a_small_variance(length):
    x = np.float32(40_000) + np.arange(2 * length, dtype="f4").reshape(1, 2, length) % 4
    centered = x - x.mean(-1, np.float64, keepdims=True)
    expected = np.float32(centered / np.sqrt(centered.var(-1, keepdims=True) + 1e-5))
    ones, zeros = np.ones(2, "f4"), np.zeros(2, "f4")
    for case in [
        node("LayerNormalization", 17, Fed(x), np.ones(length, "f4")),
        node("InstanceNormalization", 17, Fed(x), ones, zeros),
    ]:
        check_node(case, expected, tolerance=1e-5)


def test_ceil_mode_drops_a_last_window_that_starts_in_the_padding():
    for size, kernel, stride, pad in itertools.product([4, 5, 6], [2, 3], [2, 3], [0, 1]):
        x = floats(1, 1, size, high=-0.5)
        count = ceil((size + 2 * pad - kernel) / stride) + 1
        starts = [k * stride - pad for k in range(count) if k * stride - pad < size]
        windows = [x[0, 0, max(start, 0) : start + kernel] for start in starts]
        window = {"kernel_shape": [kernel], "strides": [stride], "pads": [pad, pad], "ceil_mode": 1}
        for name, function in [("MaxPool", np.max), ("AveragePool", np.mean)]:
            expected = np.float32([[list(map(function, windows))]])
            check_node(node(name, 22, Fed(x), **window), expected, tolerance=1e-6)


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_detector_may_find_nothing_and_then_something(settings):
    scores, boxes, w = floats(7), floats(7, 4), floats(4, 3)
    nodes = [
        helper.make_node("Greater", ["scores", "threshold"], ["kept"]),
        helper.make_node("NonZero", ["kept"], ["positions"]),
        helper.make_node("Squeeze", ["positions", "zero"], ["indices"]),
        helper.make_node("Gather", ["boxes", "indices"], ["found"]),
        helper.make_node("MatMul", ["found", "w"], ["y"]),
        helper.make_node("Concat", ["found", "boxes"], ["joined"], axis=0),
        helper.make_node("ReduceSum", ["y", "zero"], ["total"]),
    ]
    inputs = [declare("scores", scores), declare("boxes", boxes), declare("threshold", floats())]
    constants = [numpy_helper.from_array(w, "w"), numpy_helper.from_array(ints(0), "zero")]
    model = make_model(nodes, inputs, ["y", "joined", "total"], constants)
    engine = tenon.load(model.SerializeToString(), **settings)
    for threshold in (9, 0, 9, -9):
        y, joined, total = engine.run([scores, boxes, np.array(threshold, "f4")]).values()
        found = boxes[scores > threshold]
        np.testing.assert_allclose(y, found @ w, 0, 1e-5, strict=True)
        np.testing.assert_array_equal(joined, np.concatenate([found, boxes]))
        np.testing.assert_allclose(total, (found @ w).sum(0, keepdims=True), 0, 1e-5, strict=True)


@pytest.mark.parametrize("inner", ["padded", "sums", "scaled", "gate", "active", "added"])
def test_any_value_inside_a_fusion_may_be_an_output(inner):
    nodes = [
        helper.make_node("Pad", ["x", "pads"], ["padded"]),
        helper.make_node("Conv", ["padded", "w"], ["sums"]),
        helper.make_node("Mul", ["sums", "scales"], ["scaled"]),
        helper.make_node("Sigmoid", ["scaled"], ["gate"]),
        helper.make_node("Mul", ["scaled", "gate"], ["active"]),
        helper.make_node("Add", ["active", "x"], ["added"]),
        helper.make_node("Relu", ["added"], ["y"]),
    ]
    constants = {"pads": ints(0, 0, 1, 1, 0, 0, 1, 1), "w": floats(3, 3, 3, 3) / 4}
    check_graph(nodes, {"x": floats(1, 3, 4, 5)}, ["y", inner], scales=floats(3, 1, 1), **constants)


@pytest.mark.parametrize("name", ["AveragePool", "MaxPool"])
def test_a_pad_before_a_pooling_is_data_and_not_the_poolings_padding(name):
    for own, counts, ceil_mode in itertools.product([0, 1], repeat=3):
        window = {"kernel_shape": [3, 3], "strides": [2, 1], "pads": [own] * 4}
        window |= {"count_include_pad": counts} if name == "AveragePool" else {}
        nodes = [
            helper.make_node("Pad", ["x", "pads"], ["padded"]),
            helper.make_node(name, ["padded"], ["y"], ceil_mode=ceil_mode, **window),
        ]
        feeds = {"x": floats(1, 2, 5, 4, high=-0.5)}
        check_graph(nodes, feeds, ["y"], pads=ints(0, 0, 1, 1, 0, 0, 2, 1))


@pytest.mark.parametrize(("dtype", "zero_point"), [("i1", 0), ("i1", -3), ("u1", 127), ("u1", 128)])
def test_quantizing_rounds_ties_to_even_before_the_zero_point_is_added(dtype, zero_point):
    limits = np.iinfo(dtype)
    for scale in np.float32([0.5, 0.3, 7]):
        x = np.arange(-300, 301, dtype="f4") / 2 * scale
        expected = np.clip(np.rint(x / scale) + zero_point, limits.min, limits.max).astype(dtype)
        check_node(node("QuantizeLinear", 19, Fed(x), scale, np.array(zero_point, dtype)), expected)


@pytest.mark.parametrize(
    ("name", "identity"),
    [
        ("Sum", 0), ("Prod", 1), ("L1", 0), ("L2", 0), ("SumSquare", 0), ("Max", -np.inf),
        ("Min", np.inf), ("LogSum", -np.inf), ("LogSumExp", -np.inf),
    ],
)  # fmt: skip
def test_a_reduction_of_nothing_is_its_identity(name, identity):
    x = Fed(np.zeros((2, 0, 3), "f4"))
    for axes, shape in [([1], (2, 1, 3)), ([0, 1, 2], (1, 1, 1)), ([2], (2, 0, 1))]:
        check_node(node(f"Reduce{name}", 19, x, ints(*axes)), np.full(shape, identity, "f4"))


@pytest.mark.parametrize("mode", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_the_nearest_neighbour_is_exact_on_ties(mode):
    half = Fraction(1, 2)
    choose = {
        "round_prefer_floor": lambda position: ceil(position - half),
        "round_prefer_ceil": lambda position: floor(position + half),
        "floor": floor,
        "ceil": ceil,
    }[mode]
    for size, count in itertools.product([4, 14, 20, 30], [3, 6, 7, 9, 35]):
        positions = [(k + half) * Fraction(size, count) - half for k in range(count)]
        expected = np.clip(np.float32(list(map(choose, positions))), 0, size - 1)
        x = Fed(np.arange(size, dtype="f4"))
        check_node(node("Resize", 19, x, None, None, ints(count), nearest_mode=mode), expected)


def test_a_backward_slice_stops_before_its_end_and_may_reach_the_first_element():
    x = np.arange(10, dtype="f4")
    starts, ends = [9, 4, -1, 2**63 - 1], [0, 3, 7, -1, -10, -11, -(2**63)]
    for start, end, step in itertools.product(starts, ends, [-1, -3, -(2**63)]):
        case = node("Slice", 19, Fed(x), ints(start), ints(end), ints(0), ints(step))
        check_node(case, x[start:end:step])


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_a_softmax_before_opset_13_covers_every_axis_from_its_own(axis):
    x = floats(2, 3, 4)
    attributes = {} if axis is None else {"axis": axis}
    old_axes = tuple(range(1 if axis is None else axis % 3, 3))
    for opset, axes in [(11, old_axes), (12, old_axes), (13, -1 if axis is None else axis)]:
        shares = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
        check_node(node("Softmax", opset, Fed(x), **attributes), shares, tolerance=1e-6)
        check_node(node("LogSoftmax", opset, Fed(x), **attributes), np.log(shares), tolerance=1e-5)


def test_an_uneven_split_leaves_the_last_part_short():
    for size, count in [(10, 4), (7, 2), (7, 3), (9, 4), (5, 5)]:
        x = floats(2, size)
        parts = np.split(x, [k * ceil(size / count) for k in range(1, count)], axis=1)
        check_node(node("Split", 18, Fed(x), outputs=count, axis=1, num_outputs=count), *parts)


def check_against_litert(case, steps):
    model = case.model()
    check(lite.serialize(model), case.feeds(), lite.run_litert(model, case.feeds()), steps)


def test_16_bit_data_with_8_bit_weights_sums_past_int32():
    data = lite.Tensor(np.full((1, 3, 3, 96), 32767, "i2"), 1e-4, is_fed=True)
    weights = np.stack([np.full((3, 3, 96), value, "i1") for value in (127, -127, 1)])
    scales = np.float32([1e-3, 2e-3, 3e-3])
    bias = lite.Tensor(np.array([5, 2**32, -(2**30)], "i8"), scales * np.float32(1e-4))
    table = lite.options("Conv2D", strideH=1, strideW=1)
    operands = [data, lite.Tensor(weights, scales), bias]
    check_against_litert(lite.OneOperator("CONV_2D", operands, [lite.result("i2", 0.05)], table), 1)


@pytest.mark.parametrize(("channels", "multiplier"), [(1, 8), (3, 2), (5, 3), (16, 2)])
def test_each_copy_of_a_depthwise_channel_has_its_own_scale(channels, multiplier):
    scales = np.linspace(0.002, 0.01, channels * multiplier, dtype="f4")
    operands = [
        lite.fed("i1", 1, 5, 6, channels, scale=0.02, zero_point=-7),
        lite.stored("i1", 1, 3, 3, len(scales), scale=scales, axis=3),
        lite.stored("i4", len(scales), scale=scales * np.float32(0.02)),
    ]
    table = lite.options("DepthwiseConv2D", strideH=1, strideW=2, depthMultiplier=multiplier)
    results = [lite.result("i1", 0.05, 4)]
    check_against_litert(lite.OneOperator("DEPTHWISE_CONV_2D", operands, results, table), 1)


def test_the_masks_of_a_strided_slice_mean_what_numpy_does():
    x = lite.fed("f4", 4, 5, 6)
    entries = [1, -1, slice(1, 3), slice(None, 2), slice(2, None), slice(None, None, -2), None, ...]
    for index in itertools.product(entries, repeat=3):
        if index.count(...) > 1:
            continue
        spans = [
            e if isinstance(e, slice) else slice(e if isinstance(e, int) else 0, 0) for e in index
        ]
        holds = {
            "beginMask": [span.start is None for span in spans],
            "endMask": [span.stop is None for span in spans],
            "shrinkAxisMask": [isinstance(entry, int) for entry in index],
            "newAxisMask": [entry is None for entry in index],
            "ellipsisMask": [entry is ... for entry in index],
        }
        masks = {name: sum(bit << k for k, bit in enumerate(bits)) for name, bits in holds.items()}
        lists = zip(*[(s.start or 0, s.stop or 0, s.step or 1) for s in spans], strict=True)
        operands = [x, *(lite.ints(*values) for values in lists)]
        case = lite.OneOperator(
            "STRIDED_SLICE", operands, None, lite.options("StridedSlice", **masks)
        )
        check(lite.serialize(case.model()), [x.array], [np.asarray(x.array[index])])
