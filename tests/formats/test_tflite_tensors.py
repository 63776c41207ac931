"""The ways in which a TFLite file stores weights: narrow, in blocks, and sparse."""

import math
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from tflite_cases.case import Case, assert_model, check, data, fixed, given, output, with_operand
from tflite_cases.weighted import convolution, dense, depthwise, transposed_convolution
from tflite_models import (
    Tensor,
    add_operator,
    add_tensor,
    on_the_grid,
    options,
    run_litert,
    serialize,
)
from warm_starts import assert_warm_start_reads_no_weight, require_stamps

import tenon


def matrix_product(kind):
    weights = fixed(data(kind, 2, 4, 5))
    weights = replace(weights, zero_point=0) if kind == "q8" else weights
    return Case("BATCH_MATMUL", [data(kind, 2, 3, 4), weights], None, options("BatchMatMul"))


def embedding(kind):
    table = fixed(data(kind, 5, 2, 4))
    if kind == "q8":
        table = replace(table, scale=np.linspace(0.01, 0.03, 5), zero_point=0)
    return Case("EMBEDDING_LOOKUP", [given([4, 0, 4, 2]), table], output("f32"))


def narrowed(weights, dtype):
    """The int8 weights' upper bits, with the same range of real numbers."""
    factor = 256 >> ml_dtypes.iinfo(dtype).bits
    array = (weights.array // factor).astype(dtype)
    return replace(weights, array=array, scale=weights.scale * factor)


def real_numbers(weights):
    by_channel = np.moveaxis(weights.array.astype("f4"), weights.axis, -1)
    return Tensor(np.moveaxis(by_channel * np.float32(weights.scale), -1, weights.axis))


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4, ml_dtypes.int2])
@pytest.mark.parametrize(
    "make", [convolution, depthwise, dense, transposed_convolution, matrix_product, embedding]
)
def test_integer_weights_under_float_data_stand_for_their_real_numbers(make, dtype):
    weights = narrowed(make("q8").operands[1], dtype)
    plain = with_operand(make("f32"), 1, real_numbers(weights))
    if make not in (matrix_product, embedding):
        slot = 2 if make is transposed_convolution else 0
        plain = with_operand(plain, slot, on_the_grid(*plain.operands[slot].array.shape))
    slots = (1,) if dtype != np.int8 else ()
    check(replace(with_operand(plain, 1, weights), constant_slots=slots), plain.expected())


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4, ml_dtypes.int2])
def test_a_quantized_embedding_matches_litert(dtype):
    case = embedding("q8")
    table = narrowed(case.operands[1], dtype)
    for form in (table, replace(table, scale=0.1)):
        check(replace(with_operand(case, 1, form), constant_slots=(1,)))


@pytest.mark.parametrize("dtype", ["i1", "u1"])
def test_dynamic_range_weights_match_litert_where_it_loses_nothing(dtype):
    """Early converters marked signed weights as uint8."""
    case = with_operand(dense("f32", asymmetricQuantizeInputs=True), 0, on_the_grid(3, 12))
    weights = Tensor(dense("q8").operands[1].array.view(dtype), 0.01)
    check(with_operand(case, 1, weights))


def decoded(name, tensor):
    """x + name(tensor), where the tensor is number 3."""
    x = data("f32", *tensor.array.shape)
    model = Case("ADD", [x, x]).model()
    graph = model.subgraphs[0]
    graph.inputs = [0]
    add_operator(model, name, [add_tensor(model, tensor, True)], [1])
    graph.operators.reverse()
    return model, [x.array]


@pytest.mark.parametrize(
    ("name", "dtype", "quantization"),
    [
        ("DEQUANTIZE", "float16", ()),
        ("DEQUANTIZE", "int4", (0.5, -1)),
        ("DEQUANTIZE", "int4", ([0.5, 0.25, 2], 0)),
        ("DEQUANTIZE", "uint4", (0.5, 9)),
        ("DEQUANTIZE", "int2", (0.5, 0)),
        ("CAST", "bfloat16", ()),
        ("CAST", "int4", ()),
        ("CAST", "uint4", ()),
        ("CAST", "int2", ()),
    ],
)
def test_a_narrow_constant_is_widened(name, dtype, quantization):
    array = np.arange(-7, 8).reshape(3, 5).astype(getattr(ml_dtypes, dtype, dtype))
    model, inputs = decoded(name, Tensor(array, *quantization))
    assert_model(serialize(model), inputs, run_litert(model, inputs))


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_a_float8_constant_is_widened(dtype):
    array = np.linspace(-3, 9, 15).astype(dtype)
    model, inputs = decoded("DEQUANTIZE", Tensor(array))
    assert_model(serialize(model), inputs, [inputs[0] + array.astype("f4")])


@pytest.mark.parametrize(("dtype", "zero_point"), [(ml_dtypes.int4, -1), (ml_dtypes.uint4, 9)])
def test_activations_may_have_four_bits(dtype, zero_point):
    x = data("f32", 3, 5)
    model = Case("QUANTIZE", [x], [Tensor(np.zeros((3, 5), dtype), 0.2, zero_point)]).model()
    model.operatorCodes[1].builtinCode = schema.BuiltinOperator.DEQUANTIZE
    model.operatorCodes[1].deprecatedBuiltinCode = schema.BuiltinOperator.DEQUANTIZE
    assert_model(serialize(model), [x.array], run_litert(model, [x.array]))


def in_blocks(case, size=32):
    """The model with a float16 scale for each block of input 1."""
    model = case.model()
    rows, columns = case.operands[1].array.shape
    scales = np.random.default_rng(2).uniform(0.01, 0.1, (rows, columns // size)).astype("f2")
    details = schema.BlockwiseQuantizationT()
    details.scales = add_tensor(model, Tensor(scales), True)
    details.zeroPoints, details.blockSize = -1, size
    quantization = model.subgraphs[0].tensors[1].quantization = schema.QuantizationParametersT()
    quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    quantization.details = details
    return model, details


BLOCK_WEIGHTS = fixed(data("i4", 6, 96))
BLOCK_DENSE = Case(
    "FULLY_CONNECTED",
    [on_the_grid(3, 96), BLOCK_WEIGHTS, fixed(data("f32", 6))],
    None,
    options("FullyConnected", asymmetricQuantizeInputs=True),
)


@pytest.mark.parametrize(
    "case",
    [BLOCK_DENSE, Case("EMBEDDING_LOOKUP", [given([5, 0, 3]), BLOCK_WEIGHTS], output("f32"))],
    ids=str,
)
def test_blockwise_weights_match_litert(case):
    model, _ = in_blocks(case)
    # The reference kernel of FULLY_CONNECTED takes no blocks.
    expected = run_litert(model, case.feeds(), OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    assert_model(serialize(model), case.feeds(), expected)


def test_blocks_may_have_zero_points():
    model, details = in_blocks(BLOCK_DENSE)
    zero_points = np.arange(18, dtype="i1").reshape(6, 3) % 3
    details.zeroPoints = add_tensor(model, Tensor(zero_points), True)
    scales = model.buffers[model.subgraphs[0].tensors[details.scales].buffer].data.view("f2")
    centered = BLOCK_WEIGHTS.array.astype("f4") - zero_points.repeat(32, 1)
    weights = Tensor(centered * scales.reshape(6, 3).repeat(32, 1))
    expected = with_operand(BLOCK_DENSE, 1, weights).expected()
    assert_model(serialize(model), BLOCK_DENSE.feeds(), expected)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("scales", 99, "tensor 99"),
        ("scales", 2, "one number for each block"),
        ("blockSize", 0, "blocks of 0"),
        ("blockSize", 7, "blocks of 7"),
        ("blockShape", [2, 32], "multi-axis blockwise"),
    ],
)
def test_broken_blocks_are_refused(field, value, words):
    model, details = in_blocks(BLOCK_DENSE)
    setattr(details, field, value)
    with pytest.raises(tenon.Error, match=words):
        tenon.Network.load(serialize(model))


def test_an_operator_that_knows_no_blocks_refuses_them():
    model, _ = in_blocks(Case("MAXIMUM", [data("i8", 6, 96), fixed(data("i8", 6, 96))]))
    with pytest.raises(tenon.Error, match="blockwise quantization is not supported for input 1"):
        tenon.Network.load(serialize(model))


def index_vector(values, width):
    vector = getattr(schema, f"{width}VectorT")()
    vector.values = values
    return getattr(schema.SparseIndexVector, f"{width}Vector"), vector


def make_sparse(model, index, array, order, compressed, blocks=None, width="Int32"):
    """Stores `array` in a tensor. `blocks` maps axes to sizes, and `compressed` lists levels."""
    blocks = blocks or {}
    sizes = [blocks.get(axis, 1) for axis in range(array.ndim)]
    split = array.reshape([n for k, b in enumerate(sizes) for n in (array.shape[k] // b, b)])
    inner = [2 * axis + 1 for axis in blocks]
    unit = [2 * axis + 1 for axis in range(array.ndim) if axis not in blocks]
    levels = split.transpose([*range(0, split.ndim, 2), *inner, *unit])
    levels = levels.reshape(levels.shape[: len(order)]).transpose(order)
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = order, list(blocks), []
    nodes = [levels]
    for level, size in enumerate(levels.shape):
        entry = schema.DimensionMetadataT()
        kept = [[k for k in range(size) if level not in compressed or n[k].any()] for n in nodes]
        if level in compressed:
            entry.format = schema.DimensionType.SPARSE_CSR
            segments = np.cumsum([0, *map(len, kept)]).tolist()
            entry.arraySegmentsType, entry.arraySegments = index_vector(segments, width)
            indices = [k for row in kept for k in row]
            entry.arrayIndicesType, entry.arrayIndices = index_vector(indices, width)
        else:
            entry.denseSize = size
        sparsity.dimMetadata.append(entry)
        nodes = [node[k] for node, row in zip(nodes, kept, strict=True) for k in row]
    tensor = model.subgraphs[0].tensors[index]
    tensor.sparsity = sparsity
    model.buffers[tensor.buffer].data = np.array(nodes, array.dtype).view("u1")
    return sparsity


def pruned(*shape):
    array = data("f32", *shape).array
    array.reshape(-1, 4)[np.random.default_rng(4).random(math.prod(shape) // 4) < 0.6] = 0
    return array


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((6, 8), ([0, 1], [1])),
        ((6, 8), ([1, 0], [0, 1], None, "Uint8")),
        ((6, 8), ([0, 1], [])),
        ((6, 8), ([0, 1, 2], [1], {1: 4}, "Uint16")),
        ((6, 8), ([0, 1, 2, 3], [1], {0: 2, 1: 4})),
        ((3, 2, 2, 8), ([0, 1, 2, 3, 4], [1, 3], {3: 2})),
    ],
)
def test_a_sparse_constant_is_made_dense(shape, layout):
    array = pruned(*shape)
    model, inputs = decoded("DENSIFY", Tensor(array))
    make_sparse(model, 3, array, *layout)
    (expected,) = run_litert(model, inputs)
    np.testing.assert_array_equal(expected, inputs[0] + array)
    assert_model(serialize(model), inputs, [expected])


@pytest.mark.parametrize("kind", ["f32", "q8"])
def test_a_layer_takes_sparse_weights_as_they_are(kind):
    case = dense(kind)
    array = case.operands[1].array * (pruned(5, 12) != 0)
    case = with_operand(case, 1, replace(case.operands[1], array=array))
    model = case.model()
    make_sparse(model, 1, array, [0, 1, 2], [1], {1: 4})
    assert_model(serialize(model), case.feeds(), case.expected(), 1)


def test_a_warm_start_reads_no_sparse_layout(tmp_path):
    require_stamps(tmp_path)
    array, x = pruned(256, 1024), data("f32", 1, 1024)
    for name, weights in (("first", array), ("second", np.roll(array, 4, axis=1))):
        model = Case(
            "FULLY_CONNECTED", [x, Tensor(weights)], None, options("FullyConnected")
        ).model()
        make_sparse(model, 1, weights, [0, 1], [1])
        (tmp_path / name).write_bytes(serialize(model))
        y = assert_warm_start_reads_no_weight(tmp_path / "cache", tmp_path / name, x.array)
        np.testing.assert_allclose(y, x.array @ weights.T, atol=1e-3)


def test_sparse_constants_may_share_their_values():
    first, second = np.float32([[1, 0], [0, 2]]), np.float32([[0, 1], [2, 0]])
    x = data("f32", 2, 2)
    model = Case("ADD_N", [x, Tensor(first), Tensor(second)]).model()
    make_sparse(model, 1, first, [0, 1], [1])
    make_sparse(model, 2, second, [0, 1], [1])
    model.subgraphs[0].tensors[2].buffer = model.subgraphs[0].tensors[1].buffer
    assert_model(serialize(model), [x.array], [x.array + first + second])


@pytest.mark.parametrize(
    ("part", "field", "value", "words"),
    [
        (lambda layout: layout, "traversalOrder", [0, 0, 2], "one level for each axis"),
        (lambda layout: layout, "traversalOrder", [2, 1, 0], "one level for each axis"),
        (lambda layout: layout, "blockMap", [5], "along axis 5"),
        (lambda layout: layout.dimMetadata[0], "denseSize", 3, "the size 3 where 2 is due"),
        (lambda layout: layout.dimMetadata[2], "denseSize", 3, "blocks of 3"),
        (lambda layout: layout.dimMetadata[2], "denseSize", 1, "holds 16 bytes"),
        (lambda layout: layout.dimMetadata[1], "format", 2, "format number 2"),
        (lambda layout: layout.dimMetadata[1].arraySegments, "values", [0, 3, 2], "segments"),
        (lambda layout: layout.dimMetadata[1].arraySegments, "values", [], "segments"),
        (lambda layout: layout.dimMetadata[1].arrayIndices, "values", [0, 2], "not below 2"),
    ],
)
def test_a_broken_sparse_layout_is_refused(part, field, value, words):
    array = np.float32([[1, 2, 0, 0], [0, 0, 3, 4]])
    model, _ = decoded("DENSIFY", Tensor(array))
    setattr(part(make_sparse(model, 3, array, [0, 1, 2], [1], {1: 2})), field, value)
    with pytest.raises(tenon.Error, match=words):
        tenon.Network.load(serialize(model))


def test_a_complex_port_is_refused():
    model = Case("REAL", [data("c64", 3)], output("f32")).model()
    graph = model.subgraphs[0]
    graph.inputs = graph.operators.pop(0).outputs
    with pytest.raises(tenon.Error, match="input 't0': complex"):
        tenon.Network.load(serialize(model))
