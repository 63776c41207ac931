"""Each ONNX operator's attributes and older forms, against other implementations."""

import itertools

import numpy as np
import pytest
from comparison import assert_outputs, refusal
from onnx import TensorProto, helper, numpy_helper
from onnx_models import Fed, fed, floats, ints, node, run_onnx_reference, run_onnxruntime

f32 = np.float32
IMAGE = fed(2, 4, 7, 6)
CUBE = fed(2, 3, 4)
POSITIVE = fed(2, 3, 4, low=0.5)
WHOLE = Fed(floats(2, 3, 4, low=-20, high=20).astype(np.int32))
FILTERS = floats(6, 4, 3, 2)
NONE = np.zeros(0, f32)


def statistics(*shape, dtype=f32):
    """A scale, a bias, a mean and a variance."""
    return [floats(*shape, low=low, dtype=dtype) for low in (-2, -1, -0.5, 0.1)]


ELEMENTWISE = [
    node("Clip", 7, CUBE, min=-0.5, max=1.0),
    node("Clip", 7, CUBE, max=1.0),
    node("Clip", 11, CUBE, None, f32(0.5)),
    node("Clip", 13, CUBE, f32(1), f32(-1)),
    node("Clip", 13, CUBE, Fed(np.array(-0.5, f32)), f32(0.5)),
    node("Clip", 13, Fed(ints(2**40 + 1, 2**40 + 9)), np.int64(2**40 + 3), np.int64(2**40 + 5)),
    node("Relu", 14, WHOLE),
    node("Selu", 7, CUBE, alpha=2.0, gamma=3.0),
    node("Celu", 12, CUBE, alpha=2.0),
    node("Pow", 15, POSITIVE, np.int64(3)),
    node("Pow", 15, Fed(ints(4, 10, 27)), f32(0.5)),
    node("Div", 14, WHOLE, np.int32(-3)),
    node("PRelu", 9, IMAGE, floats(4, 1, 1)),
    node("Mean", 8, CUBE, fed(3, 1), floats(4)),
    node("Max", 12, CUBE, fed(3, 1), floats(4)),
]

WINDOWS = [
    node("Conv", 7, IMAGE, FILTERS),
    node("Conv", 11, IMAGE, FILTERS, floats(6), pads=[2, 0, 1, 3], strides=[2, 3]),
    node("Conv", 11, IMAGE, floats(6, 2, 3, 2), group=2, dilations=[2, 3], kernel_shape=[3, 2]),
    node("Conv", 11, IMAGE, floats(8, 1, 3, 3), floats(8), group=4, pads=[1] * 4),
    node("Conv", 11, IMAGE, Fed(FILTERS), fed(6)),
    node("Conv", 11, CUBE, floats(5, 3, 2), pads=[1, 0]),
    node("Conv", 11, fed(1, 2, 4, 5, 3), floats(3, 2, 2, 3, 2), pads=[1, 0, 0, 0, 1, 1]),
    *(
        case
        for auto_pad in ("VALID", "SAME_UPPER", "SAME_LOWER")
        for case in (
            node("Conv", 11, IMAGE, FILTERS, auto_pad=auto_pad, strides=[2, 1]),
            node("MaxPool", 12, IMAGE, kernel_shape=[2, 3], auto_pad=auto_pad, strides=[2, 2]),
            node("AveragePool", 11, IMAGE, kernel_shape=[2, 2], auto_pad=auto_pad),
        )
    ),
    node("MaxPool", 7, IMAGE, kernel_shape=[3, 2], pads=[1, 0, 2, 1]),
    node("MaxPool", 12, IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    node("MaxPool", 12, IMAGE, kernel_shape=[2, 2], dilations=[3, 2]),
    *(
        node("MaxPool", 12, x, outputs=2, kernel_shape=[2] * (x.array.ndim - 2), storage_order=k)
        for x in (CUBE, IMAGE, fed(2, 2, 3, 4, 5))
        for k in (0, 1)
    ),
    *(
        node("AveragePool", 19, IMAGE, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2], **options)
        for options in ({}, {"count_include_pad": 1}, {"count_include_pad": 1, "ceil_mode": 1})
    ),
    node("GlobalAveragePool", 7, CUBE),
    node("GlobalMaxPool", 7, IMAGE),
]

MATRICES = [
    *(
        node("Gemm", 13, fed(3, 4), floats(4, 5), floats(*shape), beta=0.5)
        for shape in ((), (1,), (5,), (1, 5), (3, 1), (3, 5))
    ),
    node("Gemm", 7, fed(4, 3), floats(5, 4), floats(5), transA=1, transB=1, alpha=0.25),
    node("Gemm", 11, fed(3, 4), fed(4, 5)),
    node("Gemm", 13, fed(3, 4), floats(4, 5), np.full(5, np.nan, f32), beta=0.0),
    node("MatMul", 13, CUBE, floats(4)),
    node("MatMul", 13, fed(2, 1, 3, 4), fed(5, 4, 2)),
]

NORMALIZATION = [
    node("BatchNormalization", 7, IMAGE, *statistics(4), epsilon=0.1, momentum=0.5, spatial=1),
    node("BatchNormalization", 7, CUBE, *statistics(3, 4), spatial=0),
    node("BatchNormalization", 9, fed(5, 3), *statistics(3)),
    node("BatchNormalization", 15, CUBE, *map(Fed, statistics(3)), training_mode=0),
    node("BatchNormalization", 15, fed(2, 3, 4, dtype="f2"), *statistics(3, dtype="f2")),
    node("InstanceNormalization", 7, IMAGE, floats(4), floats(4, low=0), epsilon=0.01),
    node("LayerNormalization", 17, CUBE, floats(3, 4), outputs=3, axis=1),
    node("Dropout", 7, CUBE, ratio=0.3),
    node("Dropout", 13, CUBE, f32(0.5), np.bool_(False), outputs=2, seed=1),
]

REDUCTIONS = [
    *(
        case
        for name in ("Sum", "Mean", "Prod", "Min", "Max", "L1", "L2", "SumSquare", "LogSum")
        for case in (
            node(f"Reduce{name}", 11, POSITIVE, axes=[0, -1], keepdims=0),
            node(f"Reduce{name}", 18, POSITIVE),
        )
    ),
    node("ReduceSum", 13, CUBE, ints(1)),
    node("ReduceMean", 13, CUBE, axes=[1]),
    node("ReduceMean", 18, CUBE, ints(), keepdims=0),
    node("ReduceSum", 13, CUBE, noop_with_empty_axes=1),
    node("ReduceL2", 18, WHOLE, ints(2)),
    node("ArgMax", 7, CUBE),
    node("ArgMin", 12, Fed(np.ones((2, 3), f32)), axis=-1, keepdims=0, select_last_index=1),
    *(
        node(name, opset, CUBE, **options)
        for name in ("Softmax", "LogSoftmax")
        for opset in (11, 13)
        for options in ({}, {"axis": 0}, {"axis": -2}, {"axis": 2})
    ),
]

SHAPES = [
    node("Reshape", 7, CUBE, ints(0, -1)),
    node("Reshape", 14, fed(0, 3), ints(3, 0), allowzero=1),
    node("Flatten", 11, CUBE, axis=-1),
    node("Flatten", 9, CUBE, axis=3),
    node("Squeeze", 11, fed(1, 3, 1), axes=[-1]),
    node("Squeeze", 11, fed(1, 3, 1)),
    node("Squeeze", 13, fed(1, 3, 1), ints(0)),
    node("Squeeze", 13, fed(1, 3, 1), ints()),
    node("Unsqueeze", 11, CUBE, axes=[-1, 1]),
    node("Unsqueeze", 13, CUBE, np.int64(1)),
    node("Shape", 15, IMAGE, start=-3, end=2**40),
    node("Size", 13, CUBE),
    node("Size", 13, fed()),
    node("Identity", 13, CUBE),
]

MOVEMENT = [
    node("Transpose", 7, CUBE),
    node("Concat", 11, CUBE, floats(2, 0, 4), fed(2, 1, 4), axis=-2),
    node("Split", 11, IMAGE, outputs=2, axis=2, split=[3, 4]),
    node("Split", 13, IMAGE, outputs=3, axis=-1),
    node("Split", 13, IMAGE, ints(1, 3), outputs=2, axis=1),
    node("Split", 18, IMAGE, outputs=3, axis=2, num_outputs=3),
    node("Slice", 9, CUBE, starts=[1, -3], ends=[2**62, -1]),
    node("Slice", 9, CUBE, starts=[1], ends=[3], axes=[2]),
    node("Slice", 13, CUBE, ints(-1), ints(-(2**63)), ints(-1), ints(-2)),
    *(
        node("Pad", 7, CUBE, pads=[0, 1, 2, 0, 2, 1], mode=mode, value=1.5)
        for mode in ("constant", "reflect", "edge")
    ),
    node("Pad", 11, CUBE, ints(0, -1, 2, 1, 0, -1), f32(3)),
    node("Pad", 19, CUBE, ints(2, 1), None, ints(-1), mode="wrap"),
    node("Gather", 11, CUBE, ints(0, -1, 2, 1).reshape(2, 2), axis=-1),
    node("Expand", 8, fed(3, 1), ints(2, 1, 4)),
    node("DepthToSpace", 7, fed(2, 8, 3, 2), blocksize=2),
    node("DepthToSpace", 11, fed(1, 18, 3, 2), blocksize=3, mode="CRD"),
    node("SpaceToDepth", 7, fed(2, 3, 4, 6), blocksize=2),
]

MAPPINGS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
RESIZING = [
    *(
        case
        for mode in ("nearest", "linear")
        for case in (
            node("Upsample", 7, IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode=mode),
            node("Upsample", 9, IMAGE, f32([1, 1, 3, 2]), mode=mode),
            node("Resize", 10, IMAGE, f32([1, 1, 0.6, 1.75]), mode=mode),
            node("Resize", 10, IMAGE, Fed(f32([1, 1, 2, 0.7])), mode=mode),
        )
    ),
    *(
        node("Resize", 11, IMAGE, NONE, NONE, ints(2, 4, 4, 9), mode=mode, **options)
        for mode, mapping in itertools.product(("nearest", "linear", "cubic"), MAPPINGS)
        for options in [{"coordinate_transformation_mode": mapping}]
    ),
    *(
        node("Resize", 11, IMAGE, NONE, f32([1, 1, 2, 0.5]), nearest_mode=rounding, **options)
        for rounding, mapping in itertools.product(
            ROUNDINGS, ("asymmetric", "tf_half_pixel_for_nn")
        )
        for options in [{"coordinate_transformation_mode": mapping}]
    ),
    node("Resize", 18, IMAGE, None, f32([2, 0.5]), axes=[3, 2], mode="linear"),
]

BYTES = Fed(floats(2, 3, 4, low=-128, high=127).astype(np.int8))
CONVERSION = [
    node("Cast", 9, CUBE, to=TensorProto.INT32),
    node("Cast", 19, WHOLE, to=TensorProto.BOOL, saturate=1),
    node("CastLike", 15, CUBE, np.float16(0)),
    node("Constant", 13, value_float=1.5),
    node("Constant", 13, value_floats=[1.5, 2.5]),
    node("Constant", 13, value_int=2**60 + 1),
    node("Constant", 13, value_ints=[3, -4]),
    node("ConstantOfShape", 9, ints(2, 3)),
    node("ConstantOfShape", 9, Fed(ints(2, 3)), value=numpy_helper.from_array(ints(7))),
    node("ConstantOfShape", 9, ints()),
    node("QuantizeLinear", 10, CUBE, f32(0.01)),
    node("QuantizeLinear", 13, CUBE, f32([0.01, 0.02, 0.5]), np.int8([-3, 0, 100]), axis=-2),
    node("QuantizeLinear", 21, CUBE, f32(0.001), output_dtype=TensorProto.INT16),
    node("DequantizeLinear", 10, BYTES, f32(0.5), np.int8(-7)),
    node("DequantizeLinear", 13, BYTES, f32([0.1, 0.2]), np.int8([1, -1]), axis=0),
    node("DequantizeLinear", 13, WHOLE, f32(0.25)),
]

FAMILIES = (ELEMENTWISE, WINDOWS, MATRICES, NORMALIZATION, REDUCTIONS, SHAPES, MOVEMENT, RESIZING)


def check(run_model, case, expected):
    for unknown_dimensions in (False, True):
        model = case.model(unknown_dimensions).SerializeToString()
        assert_outputs(run_model, model, case.feeds().values(), expected)


@pytest.mark.parametrize("case", [*itertools.chain(*FAMILIES, CONVERSION)], ids=str)
def test_matches_onnxruntime(run_model, case):
    check(run_model, case, run_onnxruntime(case.model(), case.feeds()))


def test_same_padding_counts_dilation(run_model):
    case = node("Conv", 11, IMAGE, FILTERS, auto_pad="SAME_LOWER", dilations=[2, 3])
    check(run_model, case, run_onnx_reference(case.model(), case.feeds()))


# Forms that ONNX Runtime does not run, each with a form that means the same.
EQUIVALENTS = [
    (
        node("Add", 6, CUBE, floats(3), broadcast=1, axis=1),
        node("Add", 7, CUBE, floats(3)[:, None]),
    ),
    (
        node("Div", 1, CUBE, floats(2, 3), broadcast=1, axis=0, consumed_inputs=[0, 0]),
        node("Div", 7, CUBE, floats(2, 3)[..., None]),
    ),
    (node("Mul", 6, CUBE, floats(4), broadcast=1), node("Mul", 7, CUBE, floats(4))),
    (node("PRelu", 6, CUBE, floats(3)), node("PRelu", 9, CUBE, floats(3)[:, None])),
    (node("Reshape", 1, CUBE, shape=[0, -1]), node("Reshape", 7, CUBE, ints(0, -1))),
    (node("Concat", 1, CUBE, POSITIVE), node("Concat", 7, CUBE, POSITIVE, axis=1)),
    (node("Cast", 1, CUBE, to="INT32"), node("Cast", 9, CUBE, to=TensorProto.INT32)),
    (
        node("Pad", 1, CUBE, paddings=[0, 1, 0, 0, 0, 2], value=2.0),
        node("Pad", 7, CUBE, pads=[0, 1, 0, 0, 0, 2], value=2.0),
    ),
    (
        node("Split", 1, CUBE, f32([1, 3]), outputs=2, axis=2),
        node("Split", 13, CUBE, ints(1, 3), outputs=2, axis=2),
    ),
    (
        node("Upsample", 1, IMAGE, height_scale=2.0, width_scale=3.0, mode="bilinear"),
        node("Upsample", 9, IMAGE, f32([1, 1, 2, 3]), mode="linear"),
    ),
    (
        node("Gemm", 6, fed(3, 4), floats(4, 5), floats(5), broadcast=1),
        node("Gemm", 7, fed(3, 4), floats(4, 5), floats(5)),
    ),
    (node("Gemm", 29, CUBE, floats(4, 5)), node("MatMul", 13, CUBE, floats(4, 5))),
    (node("Gemm", 29, fed(4), floats(4, 5), transA=1), node("MatMul", 13, fed(4), floats(4, 5))),
    (
        node("BatchNormalization", 6, IMAGE, *statistics(4), is_test=1),
        node("BatchNormalization", 9, IMAGE, *statistics(4)),
    ),
    (node("Dropout", 6, CUBE, is_test=1), node("Identity", 13, CUBE)),
]


@pytest.mark.parametrize(("case", "equivalent"), EQUIVALENTS, ids=str)
def test_matches_an_equivalent_form(run_model, case, equivalent):
    check(run_model, case, run_onnxruntime(equivalent.model(), equivalent.feeds()))


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]
)
def test_reads_stored_values_of_every_type(run_model, dtype, raw):
    values = np.arange(-700, 700).astype(dtype).reshape(2, -1)
    element = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("", element, values.shape, values.tobytes() if raw else values, raw)
    model = node("Constant", 13, value=tensor).model()
    assert_outputs(run_model, model.SerializeToString(), [], [values])


UNSUPPORTED = [
    (node("Relu", 14, CUBE, slope=0.5), "'slope' is not supported"),
    (node("Squeeze", 13, fed(1, 3), axes=[0]), "'axes' is not supported in opset 13"),
    (node("Pad", 19, CUBE, ints(0, 0, 1, 0, 0, 1), mode="mirror"), "mode='mirror'"),
    (node("BatchNormalization", 9, IMAGE, *statistics(4), outputs=5), "outputs for training"),
    (node("Cast", 19, CUBE, to=TensorProto.COMPLEX64), "COMPLEX64"),
    (node("Constant", 13, value_string="word"), "'value_string'"),
]

INVALID = [
    (node("Conv", 11, IMAGE, FILTERS, kernel_shape=[3, 3]), "kernel_shape"),
    (node("Conv", 11, IMAGE, FILTERS, pads=[1, 1]), "pads has 2 entries"),
    (node("Conv", 11, IMAGE, FILTERS, pads=[1] * 4, auto_pad="VALID"), "pads and auto_pad"),
    (node("Conv", 11, CUBE, FILTERS), "must have rank 4"),
    (node("Conv", 11, IMAGE), "input 1 is missing"),
    (node("SequenceConstruct", 11), "input 0 is missing"),
    (node("Identity", 13, CUBE, CUBE), "takes no input 1"),
    (node("SequenceLength", 11, CUBE), "not given a sequence"),
    (node("Relu", 14, CUBE, CUBE), "no input 1"),
    (node("Relu", 14, CUBE, outputs=2), "no output 1"),
    (node("Softmax", 13, CUBE, axis=1.0), "wrong type"),
    (node("Softmax", 13, CUBE, axis=2**32), "not an axis"),
    (node("Concat", 13, CUBE, CUBE), "'axis' is missing"),
    (node("Split", 13, CUBE, outputs=2, axis=1), "equal parts"),
    (node("Gemm", 13, CUBE, floats(4, 5)), "must have rank 2"),
    (node("Gemm", 13, fed(1, 4), floats(4, 5), floats(3, 5)), "does not broadcast to"),
    (node("Add", 14, CUBE, floats(5)), "[5]"),
]


@pytest.mark.parametrize(("case", "words"), UNSUPPORTED, ids=str)
def test_refuses_by_name(tenon, tmp_path, case, words):
    message = refusal(tenon, tmp_path / "model", case.model().SerializeToString())
    assert message.startswith(f"node 'subject' ({case.op_type}): ")
    assert words in message


@pytest.mark.parametrize(("case", "words"), INVALID, ids=str)
def test_an_invalid_node_is_named(tenon, tmp_path, case, words):
    message = refusal(tenon, tmp_path / "model", case.model().SerializeToString())
    assert message.startswith(f"not a valid ONNX model: node 'subject' ({case.op_type}): ")
    assert words in message
