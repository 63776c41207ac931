"""Quantized operators one at a time, with their parameters as constants and as inputs."""

import itertools
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_models import Fed, OneNode, floats, node, run_exact_onnxruntime, run_onnx_reference

import tenon

f32, u8, i8 = np.float32, np.uint8, np.int8
BYTES = [u8, i8]


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    generator = np.random.default_rng([limits.max, *shape])
    return generator.integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(*shape, size=0.02):
    return floats(*shape, low=0.5, high=1.5) * f32(size)


def zero(dtype, value=3):
    return np.array(value + (120 if dtype == u8 else 0), dtype)


def operand(dtype, *shape, size=0.02):
    return Fed(codes(dtype, *shape)), f32(size), zero(dtype, len(shape))


def contrib(op_type, *operands, **attributes):
    return OneNode(op_type, 21, operands, 1, attributes | {"domain": "com.microsoft"})


def model_of(case, **options):
    model = case.model(**options)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def variants(case, feeds_all=True):
    """As written, with unknown dimensions, and with every operand an input."""
    yield model_of(case), case.feeds()
    yield model_of(case, unknown_dimensions=True), case.feeds()
    if feeds_all:
        operands = [
            x if x is None or isinstance(x, Fed) else Fed(np.asarray(x)) for x in case.operands
        ]
        fed = replace(case, operands=tuple(operands))
        yield model_of(fed), fed.feeds()


def check(case, expected, steps=0, tolerance=0, **options):
    """Integers may be `steps` apart, and floats `tolerance` of the largest."""
    for (model, feeds), backend in itertools.product(
        variants(case, **options), ["cpu", "reference"]
    ):
        engine = tenon.load(
            model.SerializeToString(), backends=[backend], optimize=backend == "cpu"
        )
        for actual, wanted in zip(engine.run(feeds).values(), expected, strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            wanted = wanted.astype(np.float64)
            allowed = steps or (tolerance and tolerance * np.abs(wanted).max(initial=0))
            np.testing.assert_allclose(actual.astype(np.float64), wanted, rtol=0, atol=allowed)


def linear_cases():
    x = floats(4, 7, 5, low=-9, high=9)
    layouts = [((), {}), ((7,), {}), ((5,), {"axis": -1}), ((4, 3, 5), {"block_size": 3})]
    layouts.append(((4, 7, 3), {"axis": 2, "block_size": 2}))
    for name in ("uint8", "int8", "uint16", "int16", "int4", "uint4", "int2", "uint2"):
        for shape, attributes in layouts:
            parameters = scales(*shape, size=0.1), codes(name, *shape)
            yield node("QuantizeLinear", 25, Fed(x), *parameters, **attributes)
            yield node(
                "DequantizeLinear", 25, Fed(codes(name, *x.shape)), *parameters, **attributes
            )
    for name in ("float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn", "float6_e3m2fn"):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(name))
        for saturate in (0, 1):
            yield node(
                "QuantizeLinear", 28, Fed(x), scales(7), output_dtype=code, saturate=saturate
            )
        yield node("DequantizeLinear", 28, Fed(x.astype(name)), scales(4, 2, 5), block_size=4)
    half = x.astype(np.float16)
    powers = f32([0.5, 2, 0.125, 1]).astype("float8_e8m0fnu")
    yield node("QuantizeLinear", 23, Fed(half), np.float16(0.07), i8(1))
    yield node(
        "QuantizeLinear", 23, Fed(x * 30), f32(0.07), np.int16(1), precision=TensorProto.FLOAT16
    )
    yield node("QuantizeLinear", 13, Fed(np.int32(x * 9)), f32(0.7))
    yield node("QuantizeLinear", 13, Fed(np.arange(-9, 9, dtype=f32)), f32(2), i8(1))
    yield node("QuantizeLinear", 13, Fed(x), f32(-0.1), i8(1))
    yield node("QuantizeLinear", 13, Fed(x[:0]), scales(7))
    yield node("DequantizeLinear", 19, Fed(codes(i8, 3, 2)), f32([0, -2]), i8([1, 2]))
    yield node("DequantizeLinear", 19, Fed(np.int32([2**24 + 1, -5])), f32(0.5))
    yield node("DequantizeLinear", 21, Fed(codes(u8, 9)), np.float16(0.3), u8(7))
    yield node(
        "DequantizeLinear", 24, Fed(codes(i8, 2, 4)), powers, output_dtype=TensorProto.BFLOAT16
    )
    for values in (x, np.abs(x) + 1, -np.abs(x) - 1, x * 0, floats(20000)):
        yield node("DynamicQuantizeLinear", 11, Fed(values), outputs=3)


def packing_cases():
    groupings = [{"bits": bits} for bits in (1, 3, 4, 8)]
    groupings += [{"radix": 3, "group_size": 5}, {"radix": 7, "group_size": 22}]
    for grouping, axis, word in itertools.product(
        groupings, (1, -1), (TensorProto.UINT8, TensorProto.UINT32)
    ):
        x = np.int32(codes(u8, 2, 25, 11)) % grouping.get("radix", 2 ** grouping.get("bits", 0))
        pack = node("Pack", 29, Fed(u8(x)), axis=axis, output_type=word, **grouping)
        yield pack
        (words,) = run_onnx_reference(pack.model(), pack.feeds())
        yield node("Unpack", 29, Fed(words), np.int64(x.shape[axis]), axis=axis, **grouping)


@pytest.mark.parametrize("case", [*linear_cases(), *packing_cases()], ids=str)
def test_conversions_match_the_specification(case):
    check(case, run_onnx_reference(case.model(), case.feeds()))


CODEBOOKS = {f"gguf:iq{name}" for name in ("1_s", "1_m", "2_xxs", "2_xs", "2_s", "3_xxs", "3_s")}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_gguf_blocks_are_decoded_or_refused_by_name(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = Fed(codes(u8, 200 * size))
    case = node("DequantizePacked", 29, x, format=name, shape=[100, 2 * elements])
    if name in CODEBOOKS:
        with pytest.raises(tenon.Error, match=f"'{name}' is not supported"):
            tenon.load(case.model().SerializeToString())
    else:
        check(case, run_onnx_reference(case.model(), case.feeds()))


@pytest.mark.parametrize(("a_type", "b_type"), list(itertools.product(BYTES, BYTES)))
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "a_zeros", "b_zeros"),
    [
        ((5, 301), (301, 37), (), ()),
        ((1, 64), (64, 20), (1,), (20,)),
        ((7, 9), (9, 7), (7,), (7,)),
        ((2, 3, 5, 8), (2, 3, 8, 4), (2, 3, 5, 1), (2, 3, 1, 4)),
        ((3, 4, 6), (6, 5), None, None),
        ((3, 0), (0, 5), (), ()),
    ],
)
def test_matmul_integer_is_exact(a_type, b_type, a_shape, b_shape, a_zeros, b_zeros):
    a, b = codes(a_type, *a_shape), codes(b_type, *b_shape)
    zeros = [] if a_zeros is None else [codes(a_type, *a_zeros), codes(b_type, *b_zeros)]
    a_zero, b_zero = [np.int32(z) for z in zeros] or [np.int32(0)] * 2
    expected = (np.int32(a) - (a_zero[:, None] if a_zero.ndim == 1 else a_zero)) @ (
        np.int32(b) - b_zero
    )
    check(node("MatMulInteger", 10, Fed(a), b, *zeros), [expected])


def test_extreme_bytes_do_not_saturate():
    a, b = np.full((3, 4000), 255, u8), np.full((4000, 17), -128, i8)
    check(
        node("MatMulInteger", 10, Fed(a), b, u8(0), i8(127)),
        [np.full((3, 17), -255 * 255 * 4000, np.int32)],
    )


WINDOWS = [
    ((2, 6, 9, 8), (10, 6, 3, 3), {"pads": [1, 2, 0, 1], "strides": [2, 1]}),
    ((1, 20, 7, 7), (20, 1, 3, 3), {"group": 20, "auto_pad": "SAME_UPPER"}),
    ((1, 4, 7, 7), (8, 1, 2, 3), {"group": 4, "dilations": [2, 1], "pads": [1, 1, 1, 1]}),
    ((1, 40, 11), (6, 20, 3), {"group": 2, "pads": [2, 2]}),
    ((1, 2, 4, 4, 4), (3, 2, 2, 2, 2), {}),
]


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("x_shape", "w_shape", "window"), WINDOWS)
def test_conv_integer_is_exact(x_shape, w_shape, window, per_channel):
    x, w = codes(u8, *x_shape), codes(i8, *w_shape)
    zeros = codes(i8, w_shape[0] if per_channel else 1)
    centered = np.float64(x) - 77, np.float64(w) - zeros.reshape(-1, *[1] * (w.ndim - 1))
    (sums,) = run_onnx_reference(node("Conv", 11, *centered, **window).model(), {})
    check(node("ConvInteger", 10, Fed(x), w, u8(77), zeros, **window), [np.int32(sums)])


def quantized_result_cases():
    for dtype in BYTES:
        y = f32(0.05), zero(dtype, -9)
        sums = f32(0.3), zero(dtype)
        x = operand(dtype, 2, 6, 5, 7)
        for x_shape, w_shape, window in WINDOWS:
            w = codes(i8, *w_shape), scales(w_shape[0]), np.zeros(w_shape[0], i8)
            bias = np.int32(codes(np.int16, w_shape[0]))
            yield node("QLinearConv", 10, *operand(dtype, *x_shape), *w, *sums, bias, **window)
        w = codes(dtype, 4, 7, 3, 3), f32(0.01), zero(dtype, 0)
        yield contrib("QLinearConv", *x, *w, *sums, channels_last=1)
        b = codes(i8, 7, 9), scales(9), np.zeros(9, i8)
        yield node("QLinearMatMul", 10, *x, *b, *sums)
        yield node("QLinearMatMul", 10, *x, *operand(dtype, 2, 1, 7, 3), *sums)
        bias = np.int32(codes(np.int16, 9))
        yield contrib("QGemm", *operand(dtype, 4, 7), *b, bias, *sums)
        yield contrib(
            "QGemm", *operand(dtype, 7, 4), b[0].T, *b[1:], None, *sums, transA=1, transB=1
        )
        yield contrib("QGemm", *operand(dtype, 4, 7), *b, bias[:4, None], *sums, alpha=0.5)
        yield contrib("QLinearAdd", *x, *operand(dtype, 6, 1, 7, size=0.03), *y)
        yield contrib("QLinearMul", *x, *operand(dtype, 7, size=0.03), *y)
        yield contrib("QLinearAdd", *x, *x, *y)
        yield contrib("QLinearSigmoid", *x, f32(1 / 256), zero(dtype, -120))
        yield contrib("QLinearLeakyRelu", *x, *y, alpha=0.3)
        for opset, axis in ((13, 1), (13, -1), (11, 2)):
            lowest = np.array(np.iinfo(dtype).min, dtype)
            yield contrib("QLinearSoftmax", *x, f32(1 / 256), lowest, opset=opset, axis=axis)
        yield contrib("QLinearConcat", *y, *x, *operand(dtype, 2, 1, 5, 7, size=0.1), axis=1)
        yield contrib("QLinearWhere", Fed(codes(i8, 5, 7) > 0), *x, *operand(dtype, 7), *y)
        for last in (0, 1):
            yield contrib("QLinearGlobalAveragePool", *x, f32(0.005), y[1], channels_last=last)
            window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "count_include_pad": last}
            yield contrib("QLinearAveragePool", *x, *y, channels_last=last, **window)
            for counts in (0, 1):
                window = {"kernel_shape": [3, 4], "strides": [2, 3], "pads": [1, 0, 0, 1]}
                window |= {"ceil_mode": 1, "count_include_pad": counts}
                yield contrib("QLinearAveragePool", *x, *y, channels_last=last, **window)
            for mode in ("SAME_UPPER", "SAME_LOWER"):
                window = {"kernel_shape": [1, 1], "strides": [4, 5], "auto_pad": mode}
                yield contrib("QLinearAveragePool", *x, *y, channels_last=last, **window)


@pytest.mark.parametrize("case", list(quantized_result_cases()), ids=str)
def test_quantized_results_are_within_a_step_of_onnx_runtime_s(case):
    check(case, run_exact_onnxruntime(model_of(case), case.feeds()), steps=1)


def test_qlinear_reduce_mean_which_onnx_runtime_defines_and_cannot_run():
    x, scale, zero_point = operand(u8, 3, 4, 5)
    mean = ((x.array - f32(zero_point)) * scale).mean((0, 2))
    case = contrib(
        "QLinearReduceMean", x, scale, zero_point, f32(0.01), u8(100), axes=[0, -1], keepdims=0
    )
    check(case, [u8(np.rint(mean / 0.01) + 100)], steps=1)


def matmul_nbits(bits, depth, columns, block, rows=3, zeros=None, extra=(), dtype=f32):
    blocks = -(-depth // block)
    zero_points = {
        None: None,
        "packed": codes(u8, columns, -(-blocks * bits // 8)),
        "float": floats(columns, blocks, low=0, high=15),
    }[zeros]
    weights = codes(u8, columns, blocks, block * bits // 8), dtype(scales(columns, blocks))
    a = Fed(dtype(floats(1, rows, depth)))
    return contrib(
        "MatMulNBits",
        a,
        *weights,
        zero_points,
        *extra,
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
    )


def float_result_cases():
    for dtype in BYTES:
        b = codes(dtype, 40, 9), scales(9), codes(dtype, 9)
        a, a_scale, a_zero = operand(u8, 2, 3, 40)
        yield contrib("DynamicQuantizeMatMul", Fed(floats(2, 3, 40)), *b, floats(9))
        yield contrib("DynamicQuantizeMatMul", Fed(floats(40)), b[0], f32(0.1))
        yield contrib("MatMulIntegerToFloat", a, b[0], a_scale, b[1], a_zero, b[2], floats(9))
        yield contrib("QGemm", *operand(u8, 3, 40), *b, np.int32(codes(np.int16, 9)), alpha=2.0)
    for bits, zeros, rows in itertools.product((2, 4, 8), (None, "packed"), (1, 7)):
        yield matmul_nbits(bits, 600, 37, 32, rows, zeros, extra=(None, floats(37)))
    yield matmul_nbits(4, 21, 3, 128)
    yield matmul_nbits(4, 96, 16, 16, zeros="float")
    yield matmul_nbits(4, 64, 5, 16, extra=(np.int32(codes(u8, 64) % 4),))


@pytest.mark.parametrize("case", list(float_result_cases()), ids=str)
def test_float_results_match_onnx_runtime_s(case):
    check(case, run_exact_onnxruntime(model_of(case), case.feeds()), tolerance=1e-5)


def test_groups_in_their_own_order_change_nothing():
    plain = matmul_nbits(4, 64, 5, 16, zeros="packed")
    grouped = matmul_nbits(4, 64, 5, 16, zeros="packed", extra=(np.arange(64, dtype="i4") // 16,))
    check(grouped, run_exact_onnxruntime(model_of(plain), plain.feeds()), tolerance=1e-5)


def test_matmul_nbits_takes_float16():
    case = matmul_nbits(4, 64, 9, 32, dtype=np.float16)
    check(case, run_exact_onnxruntime(model_of(case), case.feeds()), tolerance=2**-10)


def gather_cases():
    indices = Fed(np.int64([[0, -1, 5], [17, 2, -18]]))
    for name, gather_axis, axis in itertools.product(("int4", "uint4"), (0, 1), (0, 1)):
        blocks = (2, 40) if axis == 0 else (18, 3)
        table = codes(name, 18, 40), indices, scales(*blocks), codes(name, *blocks)
        yield contrib(
            "GatherBlockQuantized",
            *table,
            gather_axis=gather_axis,
            quantize_axis=axis,
            block_size=16,
        )
    for bits, has_zeros in itertools.product((2, 4, 8), (False, True)):
        zeros = codes(u8, 18, -(-3 * bits // 8)) if has_zeros else None
        table = codes(u8, 18, 6 * bits), indices, scales(18, 3), zeros
        yield contrib("GatherBlockQuantized", *table, bits=bits, block_size=16)
    yield contrib(
        "GatherBlockQuantized",
        codes("int4", 4, 16),
        Fed(np.int32([1, 4, -5])),
        scales(4, 1),
        block_size=16,
    )


@pytest.mark.parametrize("case", list(gather_cases()), ids=str)
def test_gathered_blocks_match_onnx_runtime_s(case):
    check(case, run_exact_onnxruntime(model_of(case), case.feeds()))


X = Fed(floats(4, 6))
Q = Fed(codes(u8, 4, 6))
NBITS = matmul_nbits(4, 64, 5, 16)


def nbits_with(**attributes):
    return replace(NBITS, attributes=NBITS.attributes | attributes)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (node("QuantizeLinear", 21, X, scales(5)), "do not fit"),
        (node("QuantizeLinear", 21, X, Fed(scales(5))), "do not fit"),
        (node("QuantizeLinear", 21, X, scales(4, 2), block_size=2), "do not fit"),
        (node("QuantizeLinear", 21, X, scales(4, 6)), "not a scalar or a vector"),
        (node("QuantizeLinear", 21, X, Fed(scales(6)), axis=2), "axis 2"),
        (node("QuantizeLinear", 21, X, f32(1), u8(0), output_dtype=TensorProto.INT8), "not int8"),
        (node("DequantizeLinear", 21, Q, f32(1), i8(0)), "not uint8"),
        (node("DequantizeLinear", 21, X, f32(1)), "cannot dequantize float32"),
        (node("DequantizeLinear", 21, Q, scales(6), codes(u8, 4)), "zero points"),
        (node("MatMulInteger", 10, X, codes(u8, 6, 2)), "int8 or uint8"),
        (node("Pack", 29, Q, bits=2), "not below the radix 4"),
        (node("Pack", 29, Q, radix=3, group_size=40), "does not fit in int64"),
        (node("Unpack", 29, Q, np.int64(13), bits=4), "13 codes take 7 words"),
        (node("Unpack", 29, Fed(u8([243])), np.int64(5), radix=3, group_size=5), "243 is not"),
        (
            node("DequantizePacked", 29, Fed(codes(u8, 19)), format="gguf:q4_0", shape=[32]),
            "blocks of 18",
        ),
        (
            node("DequantizePacked", 29, Fed(codes(u8, 18)), format="gguf:q4_0", shape=[2, 16]),
            "whole blocks",
        ),
        (nbits_with(bits=3), "bits=3"),
        (nbits_with(weight_prepacked=1), "weight_prepacked=1"),
        (nbits_with(block_size=24), "power of two"),
        (nbits_with(N=6), "MatMulNBits"),
        (contrib("QLinearSigmoid", Q, scales(6), u8(0), f32(1), u8(0)), "takes one number"),
    ],
    ids=str,
)
def test_bad_parameters_are_refused(case, words):
    with pytest.raises(tenon.Error, match=words):
        tenon.load(model_of(case).SerializeToString()).run(case.feeds())
