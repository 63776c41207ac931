"""Each TFLite operator's options and types, against LiteRT's reference kernels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_cases import cases_of
from tflite_cases.case import (
    SAME,
    SIGN_BIT,
    TANH,
    VALID,
    Case,
    check,
    constant,
    data,
    error_of,
    given,
    output,
    with_operand,
)
from tflite_cases.movement import strided
from tflite_cases.supported import SUPPORTED
from tflite_cases.weighted import convolution, dense, depthwise, transposed_convolution
from tflite_models import Tensor, ints, options, result, serialize, stored

import tenon

X = data("f32", 2, 3, 4)


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name, kinds in SUPPORTED.items() for kind in kinds]
)
def test_matches_litert(name, kind):
    for case in cases_of(kind)[name]:
        check(case)


def is_read(name):
    try:
        tenon.Network.load(serialize(Case(name, [X]).model()))
    except tenon.Error as error:
        return f"unsupported operator: {name}" not in str(error)
    return True


# These need more than a one-operator model, and have test files of their own.
TESTED_APART = """
    ASSIGN_VARIABLE BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN CALL_ONCE DENSIFY IF LSTM
    READ_VARIABLE RNN STABLEHLO_CASE STABLEHLO_COMPOSITE STABLEHLO_WHILE SVDF
    UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN VAR_HANDLE WHILE
"""


def test_every_operator_that_is_read_has_a_case():
    names = {name for name in vars(schema.BuiltinOperator) if name.isupper()} - {"CUSTOM"}
    read = set(filter(is_read, names))
    assert read - set(TESTED_APART.split()) == {name for name in SUPPORTED if SUPPORTED[name]}
    assert len(read) >= 140
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("*tflite*.py"))
    assert [name for name in sorted(read - set(SUPPORTED)) if f'"{name}"' not in sources] == []


@pytest.mark.parametrize("reach", [1, 2.56, 8, 11.3])
def test_int16_functions_match_litert_on_every_input(reach):
    every = Tensor(np.arange(-32768, 32768, dtype="i2"), reach / 32768, is_fed=True)
    positive = replace(every, array=every.array[32768:])
    unit = [result("i2", 1 / 32768)]
    for name, x, results, table in (
        ("TANH", every, unit, None),
        ("LOGISTIC", every, unit, None),
        ("EXP", every, [result("i2", np.exp(reach) / 32767)], None),
        ("LOG", positive, [result("i2", 8 / 32767)], None),
        ("RSQRT", positive, [result("i2", 20 / 32767)], None),
        ("SQRT", positive, [result("i2", 4 / 32767)], None),
        ("GELU", every, None, options("Gelu")),
        ("GELU", every, None, options("Gelu", approximate=True)),
    ):
        check(Case(name, [x], results, table, 1))
    for classes in (1, 2, 10, 1000):
        x = replace(data("q16", 20000 // classes, classes), scale=every.scale)
        check(Case("SOFTMAX", [x], unit, options("Softmax", beta=1.0), 1))


@pytest.mark.parametrize("scale", [2, 6, 12])
def test_int16_softmax_matches_litert_when_a_step_of_the_input_is_large(scale):
    x = Tensor(np.array([[7, 6, 5, 0], [0, 0, -1, -900]], dtype="i2"), scale, is_fed=True)
    check(Case("SOFTMAX", [x], [result("i2", 1 / 32768)], options("Softmax", beta=1.0), 1))


@pytest.mark.parametrize("name", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"])
def test_a_seeded_generator_goes_on_from_run_to_run_as_litert_s_does(name):
    case = cases_of("f32")[name][0]
    contents = serialize(case.model())
    peer = Interpreter(
        model_content=contents, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    peer.allocate_tensors()
    peer.set_tensor(peer.get_input_details()[0]["index"], case.feeds()[0])
    context = tenon.load(contents).create_context()
    for _ in range(3):
        peer.invoke()
        (actual,) = context.run(case.feeds()).values()
        expected = peer.get_tensor(peer.get_output_details()[0]["index"])
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5)
    assert [state.role for state in tenon.load(contents).states] == ["generator"]


@pytest.mark.parametrize(
    ("name", "operands", "kind", "mean", "deviation"),
    [
        ("RANDOM_UNIFORM", [given([200, 200])], "f32", 0.5, 12**-0.5),
        ("RANDOM_STANDARD_NORMAL", [given([200, 200])], "f32", 0, 1),
        (
            "MULTINOMIAL",
            [given([[0, -np.inf, np.log(3)]], "f4"), constant(40000)],
            "i64",
            1.5,
            0.866,
        ),
    ],
)
def test_a_generator_without_a_seed_gives_new_numbers(name, operands, kind, mean, deviation):
    case = Case(name, operands, output(kind), options("Random"))
    engine = tenon.load(serialize(case.model()))
    (first,), (second,) = (engine.run(case.feeds()).values() for _ in range(2))
    assert not np.array_equal(first, second)
    # Eight standard errors.
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.04)


@pytest.mark.parametrize(("padding", "size"), [(SAME, (6, 12)), (VALID, (7, 11))])
def test_mediapipe_s_transposed_convolution_is_the_built_in_one(padding, size):
    built_in = transposed_convolution("f32", size, padding=padding)
    _, weights, x, bias = built_in.operands
    fields = np.int32([padding + 1, 3, 2]).tobytes()
    case = Case("Convolution2DTransposeBias", [x, weights, bias], custom_options=fields)
    check(case, built_in.expected())


def test_a_fused_tanh_is_applied():
    (sums,) = convolution("f32").expected()
    check(convolution("f32", fusedActivationFunction=TANH), [np.tanh(sums)])


def test_a_vector_has_only_one_axis_to_be_quantized_along():
    case = depthwise("q8")
    check(with_operand(case, 2, replace(case.operands[2], axis=3)), case.expected())


def test_a_backward_slice_from_before_the_start_is_empty():
    check(strided(X, (-9,), (0,), (-1,), endMask=1), [X.array[-9::-1]])


def test_random_subscripts_match_numpy():
    generator = np.random.default_rng(1)
    x = data("i16", 4, 3, 5)
    for _ in range(60):
        begin, end = generator.integers(-7, 8, (2, 3))
        steps = generator.choice([-3, -1, 1, 2], 3)
        open_starts, open_ends = map(int, generator.integers(0, 8, 2))
        subscripts = tuple(
            slice(
                None if open_starts >> k & 1 else begin[k],
                None if open_ends >> k & 1 else end[k],
                steps[k],
            )
            for k in range(3)
        )
        case = strided(x, begin, end, steps, beginMask=open_starts, endMask=open_ends)
        check(case, [x.array[subscripts]])


def test_operators_take_eight_axes():
    x = data("f32", 2, 1, 2, 3, 1, 2, 2, 3)
    order = [7, 0, 6, 1, 5, 2, 4, 3]
    check(Case("TRANSPOSE", [x, ints(*order)]), [x.array.transpose(order)])
    check(Case("ADD", [x, data("f32", 2, 1)]), [x.array + data("f32", 2, 1).array])
    check(Case("SUM", [x, ints(0, 7)], None, options("Reducer")), [x.array.sum((0, 7))])
    check(Case("PAD", [x, constant([[0, 1]] * 8)]), [np.pad(x.array, [(0, 1)] * 8)])
    check(strided(x, [0] * 8, [9] * 8, [2] * 8), [x.array[(slice(None, None, 2),) * 8]])


def first_case(name, kind="f32"):
    return cases_of(kind)[name][0]


BOTH = options("ResizeBilinear", alignCorners=True, halfPixelCenters=True)
REFUSED = [
    (convolution("f32", fusedActivationFunction=SIGN_BIT), "activation number 5 is not supported"),
    (convolution("q8", fusedActivationFunction=TANH), "TANH is not supported for int8"),
    (convolution("f32", padding=2), "no padding number 2"),
    (convolution("f32", strideW=0), "stride"),
    (dense("qu8", weightsFormat=1), "shuffled weights"),
    (dense("f32", quantSpec=[1]), "field 5 of its options"),
    (with_operand(convolution("qu8"), 2, stored("i4", 6, scale=0.5)), "the bias's scale 0.5"),
    (with_operand(convolution("f32"), 1, convolution("qu8").operands[1]), "weights of uint8"),
    (Case("RESIZE_BILINEAR", [data("f32", 1, 2, 2, 1), ints(3, 3)], None, BOTH), "align_corners"),
    (Case("BROADCAST_TO", [X, ints(2, 1, 4)]), "does not broadcast to"),
    (Case("ADD", [X, X], None, options("Softmax", beta=1.0)), "options of another operator"),
    (Case("ADD", [X, X], None, options("StablehloPad", edgePaddingLow=[1])), "another operator"),
    (Case("ADD", [data("c64", 2)] * 2), "COMPLEX64 is not supported"),
    (Case("RANK", [X], [result("f4")]), "declared as float32, and computed as int32"),
    (Case("ABS", [X, X]), "no input 1"),
    (Case("FAKE_QUANT", [X], None, options("FakeQuant", narrowRange=True)), "narrow_range"),
    (Case("FAKE_QUANT", [X], None, options("FakeQuant", max=1.0, numBits=40)), "no grid"),
    (Case("BUCKETIZE", [X], output("i32"), options("Bucketize", boundaries=[2, 1])), "in order"),
    (replace(first_case("STABLEHLO_SCATTER"), body=["SUB"]), "its body is not"),
    (replace(first_case("STABLEHLO_SCATTER"), body=None), "subgraph 1 of 1"),
    (with_operand(first_case("STABLEHLO_GATHER"), 0, data("f32", 3, 1, 2)), "larger than the data"),
    (replace(first_case("UNIQUE"), results=output("f32")), "lists 1 outputs"),
]


@pytest.mark.parametrize(("case", "words"), REFUSED, ids=str)
def test_refuses_by_name(case, words):
    message = error_of(case)
    assert f"({case.name}): " in message
    assert words in message


BAD_OPERANDS = [
    (Case("SLICE", [X, ints(0, 2, 0), ints(1, 2, 1)]), "does not fit"),
    (Case("SLICE", [X, ints(0, -2, 0), ints(1, 1, 1)]), "negative"),
    (Case("GATHER", [X, ints(-1)]), "negative"),
    (Case("GATHER_ND", [X, constant([[0, 3]])]), "out of range"),
    (Case("EMBEDDING_LOOKUP", [ints(-1), X]), "negative"),
    (Case("TRANSPOSE", [X, ints(0, 1, 1)]), "axis"),
    (Case("PAD", [X, constant([[0, -1]] * 3)]), "negative"),
    (Case("ARG_MAX", [X, constant(3)], output("i64")), "axis"),
    (Case("SPLIT", [constant(1), X], output("f32") * 2, options("Split", numSplits=2)), "3"),
    (Case("BROADCAST_ARGS", [given([2, 3]), ints(2)]), "do not broadcast"),
    (Case("DILATE", [X, ints(1, 0, 1), constant(0, "f4")]), "not positive"),
    (Case("UNSORTED_SEGMENT_SUM", [X, ints(0, 2), constant(2)]), "too large"),
    (Case("SEGMENT_SUM", [X, ints(-1, 0)]), "negative"),
    (with_operand(first_case("REVERSE_SEQUENCE"), 1, ints(5, 0, 0)), "more than the sequence"),
    (with_operand(first_case("SPACE_TO_BATCH_ND"), 1, ints(4, 3)), "do not divide"),
    (with_operand(first_case("BATCH_TO_SPACE_ND"), 1, ints(0, 3)), "no elements"),
    (with_operand(first_case("DYNAMIC_UPDATE_SLICE"), 1, data("f32", 5, 1, 1)), "larger than"),
    (transposed_convolution("f32", (9, 12)), "does not go with the data"),
    (strided(X, (0,), (2,), (0,)), "zero"),
]


@pytest.mark.parametrize(("case", "words"), BAD_OPERANDS, ids=str)
def test_a_bad_operand_is_an_error_whether_it_is_constant_or_computed(case, words):
    assert words in error_of(case)
    assert words in error_of(case.with_computed_operands())
