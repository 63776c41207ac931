"""Whole quantized models: their results, and the kernels on which they run."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import declare, run_onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from quantizable_models import Builder, decoder, mobilenet, resnet, sample, transformer

import tenon

MODELS = [resnet, mobilenet, decoder, transformer]
PRODUCTS = ("matmul", "convolution", "depthwise", "phased")
U8, I8, U16, I16, I4 = (
    getattr(QuantType, f"Q{name}") for name in ("UInt8", "Int8", "UInt16", "Int16", "Int4")
)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, model):
        self.samples = (sample(model, 5, seed) for seed in range(4))

    def get_next(self):
        return next(self.samples, None)


def compile_strictly(model):
    return tenon.load(model.SerializeToString(), backends=["cpu"], strict=True)


def kernels_of(engine, feeds):
    """A workload that runs a chain of layers names several."""
    return [name for event in engine.profile(feeds) for name in re.findall(r"\w+", event.kernel)]


def products_of(engine, feeds):
    return {kernel for kernel in kernels_of(engine, feeds) if kernel.startswith(PRODUCTS)}


def assert_each_layer_is_within_a_step(engine, model):
    """A tie that rounds the other way is carried through all later layers. So ONNX Runtime computes
    each quantized tensor, and each output, from the quantized tensors that Tenon has before it."""
    constants = {tensor.name for tensor in model.graph.initializer}
    names = [
        node.output[0]
        for node in model.graph.node
        if node.op_type.startswith(("Q", "DynamicQ")) and not constants.issuperset(node.input)
    ]
    exposed = onnx.ModelProto.FromString(model.SerializeToString())
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    del exposed.graph.value_info[:]
    for size in (1, 6):
        feeds = sample(model, size, seed=9)
        ours = compile_strictly(exposed).run(feeds)
        for name, values in engine.run(feeds).items():
            np.testing.assert_array_equal(values, ours[name])
        cut = onnx.ModelProto.FromString(exposed.SerializeToString())
        for node in cut.graph.node:
            node.input[:] = [f"our {name}" if name in names else name for name in node.input]
        given = {f"our {name}": ours[name] for name in names}
        cut.graph.input.extend(declare(name, values) for name, values in given.items())
        theirs = run_onnxruntime(cut, feeds | given)
        for (name, actual), expected in zip(ours.items(), theirs, strict=True):
            allowed = 1 if name in names else 1e-5 * np.abs(expected).max()
            np.testing.assert_allclose(np.float64(actual), expected, 0, allowed, err_msg=name)


def quantize(tmp_path, model, **options):
    quantization.quantize_static(
        onnx.ModelProto.FromString(model.SerializeToString()),
        tmp_path / "q.onnx",
        Samples(model),
        **options,
    )
    return onnx.load(tmp_path / "q.onnx")


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel", "extra"),
    [
        (QuantFormat.QDQ, I8, I8, True, {}),
        (QuantFormat.QDQ, U8, I8, False, {"DedicatedQDQPair": True}),
        (QuantFormat.QDQ, U8, U8, True, {"AddQDQPairToWeight": True, "QuantizeBias": False}),
        (
            QuantFormat.QDQ,
            I8,
            I8,
            True,
            {"ActivationSymmetric": True, "QDQKeepRemovableActivations": True},
        ),
        (QuantFormat.QDQ, U8, I4, True, {}),
        (QuantFormat.QOperator, U8, U8, False, {}),
        (QuantFormat.QOperator, U8, I8, True, {}),
    ],
)
def test_eight_bit_models_run_on_integers(
    tmp_path, make, form, activations, weights, per_channel, extra
):
    original = make()
    options = {"activation_type": activations, "weight_type": weights, "extra_options": extra}
    # With seven bits, ONNX Runtime's integer sums cannot saturate.
    options["reduce_range"] = form == QuantFormat.QOperator and weights == I8
    model = quantize(tmp_path, original, quant_format=form, per_channel=per_channel, **options)
    engine = compile_strictly(model)
    assert_each_layer_is_within_a_step(engine, model)
    kernels = kernels_of(engine, sample(original, 2))
    # The quantizer has no operator for a transposed convolution, and leaves it in floats.
    floats = [kernel for kernel in kernels if "f32" in kernel or "wide" in kernel]
    has_one = (make, form) == (decoder, QuantFormat.QOperator)
    assert floats in ([["phased_f32"], ["thin_upsampling_f32"]] if has_one else [[]])
    assert kernels.count("dequantize_q8") == len(engine.outputs) + len(floats)


@pytest.mark.parametrize("make", [resnet, mobilenet, transformer])
@pytest.mark.parametrize(("activations", "weights"), [(I16, I8), (U16, U8), (U16, I16)])
def test_sixteen_bit_models_run_their_products_on_integers(tmp_path, make, activations, weights):
    original = make()
    model = quantize(tmp_path, original, activation_type=activations, weight_type=weights)
    engine = compile_strictly(model)
    assert_each_layer_is_within_a_step(engine, model)
    products = products_of(engine, sample(original, 2))
    assert products and all("_wide_" in kernel for kernel in products)


@pytest.mark.parametrize("make", [resnet, mobilenet, transformer])
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", [U8, I8])
def test_dynamic_models_run_their_products_on_integers(tmp_path, make, weights, per_channel):
    original = make()
    # With seven bits, ONNX Runtime's sums cannot saturate.
    options = {"weight_type": weights, "per_channel": per_channel, "reduce_range": weights == I8}
    extra = {"MatMulConstBOnly": False}
    quantization.quantize_dynamic(make(), tmp_path / "q.onnx", extra_options=extra, **options)
    model = onnx.load(tmp_path / "q.onnx")
    engine = compile_strictly(model)
    assert_each_layer_is_within_a_step(engine, model)
    products = products_of(engine, sample(original, 2))
    assert "matmul_dynamic_q8" in products
    assert make is transformer or "convolution_dynamic_q8" in products
    others = {"depthwise_wide_w8", "matmul_wide_w8", "matmul_wide_w16"}
    assert products <= {"matmul_dynamic_q8", "convolution_dynamic_q8", *others}


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("form", [QuantFormat.QOperator, QuantFormat.QDQ])
def test_four_bit_weights_stay_narrow(form, symmetric):
    quantizer = MatMulNBitsQuantizer(
        transformer(), block_size=32, is_symmetric=symmetric, quant_format=form
    )
    quantizer.process()
    model = quantizer.model.model
    engine = compile_strictly(model)
    for size in (1, 6):
        feeds = sample(model, size)
        np.testing.assert_allclose(
            *engine.run(feeds).values(), *run_onnxruntime(model, feeds), atol=1e-4
        )
    assert kernels_of(engine, feeds).count("matmul_w4") == 6
    floats = compile_strictly(transformer())
    floats.run(feeds)
    assert engine.memory.weight_bytes < floats.memory.weight_bytes / 4


class Qdq(Builder):
    def requantize(self, x, scale, zero_point):
        parameters = self.constant(np.float32(scale)), self.constant(zero_point)
        return self("DequantizeLinear", self("QuantizeLinear", x, *parameters), *parameters)

    def stored(self, *shape, scale=0.01, axis=0):
        codes = np.int8(self.random.integers(-127, 128, shape))
        return self("DequantizeLinear", codes, np.float32(scale), axis=axis)


def check_layers(add, shape, outputs, products):
    """`outputs` have their steps. Each is one layer from the input, so it is within one."""
    model = add.model(shape, **dict.fromkeys(outputs, len(shape)))
    engine = compile_strictly(model)
    feeds = sample(model, 9)
    results = zip(engine.run(feeds).values(), run_onnxruntime(model, feeds), strict=True)
    for (actual, expected), step in zip(results, outputs.values(), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1.01 * step + 1e-5)
        assert np.mean(np.abs(actual - expected) > 1e-5) < 0.02
    assert products_of(engine, feeds) == products


@pytest.mark.parametrize(
    ("bias_scale", "step", "kernel"),
    [
        (0.02 * 0.01, 0.05, "matmul_q8"),
        (0.00077, 0.05, "matmul_q8"),
        # Rounding this bias to the sums' units would show in so fine a result.
        (0.00077, 0.001, "matmul_wide_w8"),
        (3e4, 1e6, "matmul_wide_w8"),
    ],
)
def test_a_bias_may_have_any_scale(bias_scale, step, kernel):
    add = Qdq()
    bias = add("DequantizeLinear", np.arange(-999, 999, 50, np.int32), np.float32(bias_scale))
    y = add("Gemm", add.requantize("x", 0.02, np.int8(3)), add.stored(8, 40), bias)
    check_layers(add, [None, 8], {add.requantize(y, step, np.uint8(99)): step}, {kernel})


def test_a_result_that_is_also_wanted_as_floats_keeps_its_precision():
    add = Qdq()
    x = add.requantize("x", 0.02, np.uint8(128))
    y = add("Conv", x, add.stored(6, 4, 3, scale=np.linspace(0.001, 0.01, 6)), add.weights(6))
    outputs = {
        y: 0,
        add.requantize(y, 0.05, np.int8(0)): 0.05,
        add.requantize(y, 0.1, np.uint8(9)): 0.1,
    }
    check_layers(add, [2, 4, None], outputs, {"convolution_wide_w8"})


def test_a_clamp_within_the_range_and_operands_of_both_signs_are_kept():
    add = Qdq()
    x = add.requantize("x", 0.02, np.uint8(128))
    clipped = add("Clip", add("MatMul", x, add.stored(8, 8)), np.float32(-0.5), np.float32(1))
    total = add("Sub", x, add.stored(8))
    outputs = {add.requantize(y, 0.0317, np.int8(5)): 0.0317 for y in (clipped, total)}
    check_layers(add, [None, 8], outputs, {"matmul_q8"})


def test_weights_with_scales_along_their_depth_are_dequantized():
    add = Qdq()
    weights = add.stored(8, 8, scale=np.linspace(0.001, 0.01, 8))
    y = add("MatMul", add.requantize("x", 0.02, np.int8(0)), weights)
    check_layers(add, [None, 8], {add.requantize(y, 0.03, np.int8(0)): 0.03}, {"matmul_f32"})


@pytest.mark.parametrize(("columns", "kernel"), [(8, "matmul_f32"), (300, "matmul_w8")])
def test_large_weights_under_float_data_stay_bytes(columns, kernel):
    add = Qdq()
    weights = add.stored(columns, 64, scale=np.linspace(0.0001, 0.001, columns))
    check_layers(add, [None, 64], {add("Gemm", "x", weights, transB=1): 0}, {kernel})


def test_a_quantized_table_is_gathered_before_it_is_dequantized():
    add = Qdq()
    y = add("Gather", add.stored(4096, 64), "x")
    model = add.model([3], **{y: 2})
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.INT64, [3]))
    engine = compile_strictly(model)
    feeds = {"x": np.int64([5, -1, 77])}
    np.testing.assert_array_equal(engine.run(feeds)[y], *run_onnxruntime(model, feeds))
    assert kernels_of(engine, feeds) == ["gather", "dequantize_q8"]
