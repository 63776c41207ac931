"""Products whose data is quantized in each run: dynamic-range TFLite, and ONNX's dynamic models."""

import platform
from dataclasses import replace

import ml_dtypes
import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import OpResolverType
from onnx import numpy_helper
from onnx_models import run_onnxruntime
from tflite_cases.case import RELU6, SAME, TANH, VALID, Case
from tflite_models import Tensor, add_operator, add_tensor, ints, options, run_litert, serialize

import tenon

INSTRUCTION_SETS = {
    "x86_64": ["portable", "avx2", "avx_vnni", "avx512", "avx512_vnni"],
    "aarch64": ["portable", "neon", "neon_dot", "neon_i8mm"],
}.get(platform.machine(), ["portable"])


def rows(*shape):
    """Each row has a size and a middle of its own."""
    random, each = np.random.default_rng(shape), (*shape[:-1], 1)
    x = random.normal(random.normal(size=each), 1, shape) * random.uniform(0.1, 3, each)
    return Tensor(x.astype("f4"), is_fed=True)


def weights(*shape, axis=0, dtype=np.int8, per_channel=True):
    random, most = np.random.default_rng(shape), ml_dtypes.iinfo(dtype).max
    scale = random.uniform(0.1, 0.3, shape[axis] if per_channel else 1) / most
    return Tensor(random.integers(-most, most + 1, shape).astype(dtype), scale, axis=axis)


def bias(count):
    return Tensor(np.linspace(-1, 1, count, dtype="f4"))


def dense(shape, columns, dtype=np.int8, per_channel=True, **fields):
    matrix = weights(columns, shape[-1], dtype=dtype, per_channel=per_channel)
    table = options("FullyConnected", asymmetricQuantizeInputs=True, **fields)
    return Case("FULLY_CONNECTED", [rows(*shape), matrix, bias(columns)], None, table)


def batched(shape, matrix, **fields):
    operands = [rows(*shape), weights(*matrix, axis=len(matrix) - 1 - fields.get("adjY", 0))]
    return Case("BATCH_MATMUL", operands, None, options("BatchMatMul", **fields))


def convolution(shape, kernel, dtype=np.int8, per_channel=True, **fields):
    operands = [rows(*shape), weights(*kernel, dtype=dtype, per_channel=per_channel)]
    table = options("Conv2D", **{"strideH": 1, "strideW": 1, "padding": SAME, **fields})
    return Case("CONV_2D", [*operands, bias(kernel[0])], None, table)


def depthwise(shape, multiplier=1, **fields):
    channels = shape[-1] * multiplier
    operands = [rows(*shape), weights(1, 3, 3, channels, axis=3), bias(channels)]
    fields = {"strideH": 1, "strideW": 1, "padding": SAME, "depthMultiplier": multiplier, **fields}
    return Case("DEPTHWISE_CONV_2D", operands, None, options("DepthwiseConv2D", **fields))


def transposed(shape, kernel, per_channel=True):
    size = ints(shape[0], 2 * shape[1], 2 * shape[2], kernel[0])
    operands = [size, weights(*kernel, per_channel=per_channel), rows(*shape), bias(kernel[0])]
    table = options("TransposeConv", strideH=2, strideW=2, padding=SAME)
    return Case("TRANSPOSE_CONV", operands, None, table)


def kernels(engine, inputs):
    return [event.kernel for event in engine.profile(inputs) if event.kind == "workload"]


def on_reference(contents, inputs):
    return [*tenon.load(contents, backends=["reference"], optimize=False).run(inputs).values()]


def assert_same_bits(monkeypatch, contents, inputs, tolerance=0):
    """Every instruction set gives what the layers do on `reference`. Returns the kernels."""
    expected = on_reference(contents, inputs)
    for name, threads in [(name, 1) for name in INSTRUCTION_SETS] + [(INSTRUCTION_SETS[-1], 3)]:
        monkeypatch.setenv("TENON_CPU_ISA", name)
        engine = tenon.load(contents, strict=True, threads=threads)
        for actual, wanted in zip(engine.run(inputs).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, 0, tolerance, err_msg=name, strict=True)
    return kernels(engine, inputs)


BY_ROW = [
    dense((1, 70), 33),
    dense((7, 3), 1, per_channel=False),
    dense((2, 9, 31), 16, fusedActivationFunction=RELU6),
    dense((17, 33), 31, keepNumDims=True),
    dense((3, 11, 64), 65, ml_dtypes.int4, keepNumDims=True),
    dense((130, 160), 40),
    dense((2, 4100), 5),
    batched((2, 5, 20), (20, 9)),
    batched((2, 20, 5), (1, 9, 20), adjX=True, adjY=True),
    convolution((2, 6, 5, 17), (33, 1, 1, 17), fusedActivationFunction=RELU6),
    convolution((1, 3, 2, 8), (4, 1, 1, 8), per_channel=False, padding=VALID),
]
BY_IMAGE = [
    convolution((1, 6, 5, 8), (5, 1, 1, 8), strideW=2),
    convolution((1, 3, 3, 8), (6, 1, 1, 4)),
    convolution((2, 3, 3, 8), (6, 1, 1, 8), ml_dtypes.int4),
    convolution((1, 9, 7, 3), (20, 3, 3, 3), fusedActivationFunction=RELU6),
    convolution((2, 6, 5, 17), (33, 1, 2, 17), per_channel=False),
    convolution((3, 8, 8, 6), (8, 2, 3, 3), padding=VALID, strideH=2, dilationWFactor=2),
    convolution((1, 5, 4, 8), (16, 3, 3, 8), ml_dtypes.int4, per_channel=False),
    convolution((3, 15, 14, 20), (16, 3, 2, 20)),
]


@pytest.mark.parametrize(
    ("name", "case"),
    [("matmul", case) for case in BY_ROW] + [("convolution", case) for case in BY_IMAGE],
    ids=str,
)
def test_dynamic_range_data_is_quantized_as_in_litert(monkeypatch, name, case):
    model, inputs = case.model(), case.feeds()
    (y,) = on_reference(serialize(model), inputs)
    # XNNPACK takes a convolution only if the file gives its result's shape.
    model.subgraphs[0].tensors[-1].shape = y.shape
    np.testing.assert_allclose(y, run_litert(model, inputs, OpResolverType.AUTO)[0], 1e-5, 1e-5)
    ran = assert_same_bits(monkeypatch, serialize(model), inputs)
    assert [kernel for kernel in ran if kernel not in ("transpose", "copy")] == [
        "quantize_dynamic",
        f"{name}_dynamic_q8",
    ]


ROUNDED = [
    depthwise((1, 9, 7, 20), fusedActivationFunction=RELU6),
    depthwise((3, 30, 31, 12), strideH=2),
    depthwise((2, 5, 6, 3), 2, padding=VALID),
    convolution((2, 6, 5, 8), (8, 3, 3, 1)),
    transposed((1, 5, 4, 17), (9, 3, 3, 17)),
    transposed((3, 4, 6, 8), (20, 4, 2, 8), per_channel=False),
]


@pytest.mark.parametrize("case", ROUNDED, ids=str)
def test_depthwise_and_transposed_data_is_rounded_as_in_litert(monkeypatch, case):
    model, inputs = case.model(), case.feeds()
    (y,) = on_reference(serialize(model), inputs)
    model.subgraphs[0].tensors[-1].shape = y.shape
    np.testing.assert_allclose(y, run_litert(model, inputs, OpResolverType.AUTO)[0], 1e-5, 1e-5)
    ran = assert_same_bits(monkeypatch, serialize(model), inputs, 1e-5)
    assert ran[:-1] == ["quantize_dynamic", "dequantize_linear"]
    on_device = tenon.load(serialize(model), backends=["gles"], strict=True)
    assert len(on_device.placement.layers) <= 2


@pytest.mark.parametrize("case", [dense((4, 300), 230), convolution((4, 3, 2, 90), (85, 3, 3, 90))])
@pytest.mark.parametrize("prefer_memory", [False, True])
def test_a_row_or_an_image_does_not_depend_on_its_batch(tmp_path, case, prefer_memory):
    model = case.model()
    model.subgraphs[0].tensors[0].shapeSignature = [-1, *case.feeds()[0].shape[1:]]
    (tmp_path / "model.tflite").write_bytes(serialize(model))
    context = tenon.load(tmp_path / "model.tflite", prefer_memory=prefer_memory).create_context()
    (x,) = case.feeds()
    parts = [context.run(x[a:b])["t3"].copy() for a, b in [(0, 1), (1, 1), (1, 4)]]
    np.testing.assert_array_equal(np.concatenate(parts), context.run(x)["t3"])


@pytest.mark.parametrize(
    "case",
    [
        dense((7, 37), 9),
        convolution((7, 1, 2, 19), (9, 1, 2, 19), padding=VALID),
        convolution((7, 1, 1, 4500), (9, 1, 1, 4500), ml_dtypes.int4, per_channel=False),
    ],
    ids=str,
)
def test_odd_numbers_stay_in_their_own_rows(monkeypatch, case):
    (x,) = case.feeds()
    flat, clean = x.reshape(7, -1), on_reference(serialize(case.model()), [x])[0].reshape(7, 9)
    flat[0], flat[1] = 0, flat[1] * 1e-42
    flat[2, -1], flat[3, 0], flat[4, 20] = np.nan, -np.inf, -np.float32(np.nan)
    flat[5, :2] = 3e38, -3e38
    assert_same_bits(monkeypatch, serialize(case.model()), [x])
    y = on_reference(serialize(case.model()), [x])[0].reshape(7, 9)
    np.testing.assert_allclose(y[:2], [bias(9).array] * 2, 0, 1e-30)
    assert np.isnan(y[2:5]).all() and not np.isnan(y[5]).any()
    np.testing.assert_array_equal(y[6], clean[6])


def test_products_of_one_tensor_share_its_bytes_and_take_in_what_follows(monkeypatch):
    case = dense((2, 9, 24), 24, fusedActivationFunction=TANH)
    model = case.model()
    first, second, biased, y = (add_tensor(model, Tensor(np.float32(0)), False) for _ in range(4))
    add_operator(model, "RESHAPE", [3, add_tensor(model, ints(2, 9, 24), True)], [first])
    table = options("FullyConnected", keepNumDims=True)
    add_operator(model, "FULLY_CONNECTED", [0, 1, -1], [second], table)
    add_operator(model, "ADD", [second, 2], [biased], options("Add"))
    add_operator(model, "ADD", [biased, first], [y], options("Add", fusedActivationFunction=RELU6))
    model.subgraphs[0].outputs = [y]
    ran = assert_same_bits(monkeypatch, serialize(model), case.feeds(), 1e-6)
    assert ran == ["quantize_dynamic", "matmul_dynamic_q8", "matmul_dynamic_q8"]


def with_earlier_operator(model, name, inputs, slot):
    """The new operator gives input `slot` of the first."""
    graph, given = model.subgraphs[0], add_tensor(model, Tensor(np.float32(0)), False)
    add_operator(model, name, inputs, [given])
    graph.operators[0].inputs[slot] = given
    graph.operators.reverse()
    return serialize(model)


def test_padding_joins_a_dynamic_convolution(monkeypatch):
    case = convolution((2, 6, 5, 4), (8, 3, 3, 4), padding=VALID, strideW=2)
    model = case.model()
    amounts = add_tensor(model, ints([0, 0], [1, 2], [0, 1], [0, 0]), True)
    contents = with_earlier_operator(model, "PAD", [0, amounts], 0)
    ran = assert_same_bits(monkeypatch, contents, case.feeds())
    assert ran == ["quantize_dynamic", "convolution_dynamic_q8"]


def in_floats(case):
    x, matrix, added = case.operands
    real = Tensor(matrix.array * matrix.scale[:, None].astype("f4"))
    return replace(case, operands=[x, real, added]).expected()[0]


def test_weights_that_the_model_dequantizes_leave_the_data_in_floats():
    case = dense((5, 40), 9)
    contents = with_earlier_operator(case.model(), "DEQUANTIZE", [1], 1)
    (y,) = tenon.load(contents).run(case.feeds()).values()
    np.testing.assert_allclose(y, in_floats(case), 1e-5, 1e-5)


@pytest.mark.parametrize("optimize", [False, True])
def test_a_device_takes_a_dynamic_range_product_in_floats(optimize):
    case = dense((64, 256), 128)
    engine = tenon.load(serialize(case.model()), backends=["gles", "cpu"], optimize=optimize)
    assert [(layer.op, layer.backend) for layer in engine.placement.layers] == [("MatMul", "gles")]
    np.testing.assert_allclose(engine.run(case.feeds())["t3"], in_floats(case), 1e-4, 1e-4)


@pytest.mark.parametrize("shape", [(5, 20), (2, 5, 20)])
def test_a_device_takes_one_matrix_that_has_batch_axes(shape):
    case = batched(shape, (1, 20, 9))
    x, matrix = case.operands
    engine = tenon.load(serialize(case.model()), backends=["gles"], strict=True)
    expected = x.array @ (matrix.array * matrix.scale).astype("f4")
    np.testing.assert_allclose(engine.run(case.feeds())["t2"], expected, 1e-4, 1e-4, strict=True)


def onnx_model(text, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, k) for k, x in constants.items())
    return model


@pytest.mark.parametrize(
    "x",
    [
        rows(3, 5).array,
        rows(2, 3, 4099).array,
        -abs(rows(33).array),
        np.zeros((2, 3), "f4"),
        np.float32([1e-44, 0, -3e-45]),
        np.float32([1, np.inf, -2]),
        np.float32([1] * 40 + [np.nan]),
        np.zeros((0, 3), "f4"),
    ],
    ids=lambda x: str(x.shape),
)
def test_dynamic_quantize_linear_is_one_kernel(monkeypatch, x):
    text = f"g (float{list(x.shape)} x) => (q, s, z) {{ q, s, z = DynamicQuantizeLinear(x) }}"
    model = onnx_model(text)
    assert assert_same_bits(monkeypatch, model.SerializeToString(), [x]) == ["quantize_dynamic"]
    if x.size > 0 and 1e-30 < abs(x).max() < np.inf:
        actual = on_reference(model.SerializeToString(), [x])
        for one, wanted in zip(actual, run_onnxruntime(model, {"x": x}), strict=True):
            np.testing.assert_array_equal(one, wanted, strict=True)


# As ONNX Runtime's quantizer writes a convolution today, and as it did.
FLOAT_BIAS = "c# = Cast<to=1>(i#) m# = Mul(c#, t#) y# = Add(m#, b)"
INTEGER_BIAS = """d# = Div(b, t#) f# = Floor(d#) k# = Cast<to=6>(f#) a# = Add(k#, i#)
    c# = Cast<to=1>(a#) y# = Mul(t#, c#)"""


@pytest.mark.parametrize("ending", [FLOAT_BIAS, INTEGER_BIAS], ids=["float", "integer"])
@pytest.mark.parametrize(
    ("shape", "taps", "groups", "dtype", "scales"),
    [
        ((1, 24, 9, 11), (3, 3), 1, "u1", ()),
        ((2, 6, 5, 4), (3, 1), 2, "i1", (6, 1, 1)),
        ((1, 33, 7, 6), (1, 1), 1, "u1", (1, 33, 1, 1)),
        ((2, 16, 21), (5,), 1, "i1", (1,)),
    ],
)
def test_conv_integer_takes_in_its_scale_bias_and_residual(
    monkeypatch, ending, shape, taps, groups, dtype, scales
):
    pads = [size // 2 for size in taps] * 2
    layer = f"""q#, s#, z# = DynamicQuantizeLinear(x#) t# = Mul(s#, u)
        i# = ConvInteger<group={groups}, pads={pads}>(q#, w, z#, v) {ending} """
    body = f"{layer.replace('#', '0')} x1 = Relu(y0) {layer.replace('#', '1')} y = Add(y1, x1)"
    random, channels = np.random.default_rng(shape), shape[1]
    model = onnx_model(
        f"g (float{list(shape)} x0) => (y) {{ {body} }}",
        w=random.integers(0, 256, (channels, channels // groups, *taps)).astype(dtype),
        v=np.array(119 if dtype == "u1" else 0, dtype),
        u=random.uniform(0.001, 0.002, scales).astype("f4"),
        b=bias(channels).array.reshape(1, -1, *[1] * len(taps)),
    )
    ran = assert_same_bits(monkeypatch, model.SerializeToString(), [rows(*shape).array])
    assert ran.count("convolution_dynamic_q8") == 2 and ran.count("transpose") == 2
    # The rest is arithmetic on the scale and the bias.
    events = tenon.load(model.SerializeToString()).profile([rows(*shape).array])
    others = {event.op for event in events if event.kind == "workload" and "q8" not in event.kernel}
    assert others <= {"Transpose", "DynamicQuantize", "Multiply", "Divide", "Floor", "Cast"}


def test_a_scale_along_another_axis_stays_a_layer_of_its_own(monkeypatch):
    text = """g (float[1,4,4,4] x) => (y) { q, s, z = DynamicQuantizeLinear(x) t = Mul(s, u)
        i = ConvInteger(q, w, z) c = Cast<to=1>(i) y = Mul(c, t) }"""
    model = onnx_model(text, w=weights(4, 4, 1, 1).array, u=np.float32([1, 2, 3, 4]))
    ran = assert_same_bits(monkeypatch, model.SerializeToString(), [rows(1, 4, 4, 4).array])
    assert "convolution_wide_w8" in ran
