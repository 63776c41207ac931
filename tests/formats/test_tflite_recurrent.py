"""TFLite's recurrent operators against LiteRT's reference kernels, over consecutive runs."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_models import OneOperator, Tensor, add_tensor, options, result, serialize

import tenon

STEPS, BATCH, FEATURES, UNITS = 4, 2, 9, 21
NONE, RELU, RELU_1, RELU_6, TANH, SIGN_BIT = range(6)
TABLES = {
    "LSTM": "LSTM",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "BIDIRECTIONAL_SEQUENCE_LSTM": "BidirectionalSequenceLSTM",
    "RNN": "RNN",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    "BIDIRECTIONAL_SEQUENCE_RNN": "BidirectionalSequenceRNN",
    "SVDF": "SVDF",
}
STEP_LSTM, LSTM, TWO_WAY_LSTM, STEP_RNN, RNN, TWO_WAY_RNN, SVDF = TABLES
random = np.random.default_rng(0)


class State(Tensor):
    """A variable tensor."""


@dataclass
class Layer:
    name: str
    operands: list
    fields: dict
    results: list
    intermediates: list = field(default_factory=list)

    def __str__(self):
        return "-".join([self.name, self.operands[0].array.dtype.name, *self.fields])

    def model(self):
        table = options(TABLES[self.name], **{"fusedActivationFunction": TANH, **self.fields})
        model = OneOperator(self.name, self.operands, self.results, table).model()
        graph = model.subgraphs[0]
        operator = graph.operators[0]
        operator.intermediates = [add_tensor(model, x, False) for x in self.intermediates]
        for index, operand in zip(operator.inputs, self.operands, strict=True):
            if isinstance(operand, State):
                graph.tensors[index].isVariable, graph.tensors[index].buffer = True, 0
        return serialize(model)

    def next_inputs(self, generator):
        def like(x):
            low, high = (
                (-2, 2) if x.dtype.kind == "f" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            )
            return generator.uniform(low, high, x.shape).astype(x.dtype)

        return [like(x.array) for x in self.operands if x is not None and x.is_fed]


def real(*shape, size=0.5):
    return Tensor(random.uniform(-size, size, shape).astype("f4"))


def quantized(dtype, *shape, size=0.5):
    highest = np.iinfo(dtype).max
    values = random.integers(-highest, highest, shape, dtype)
    return Tensor(values, size * random.uniform(0.7, 1.3) / highest)


def wide(*shape, size=3000, scale=None):
    return Tensor(random.integers(-size, size, shape, "i4"), scale)


def data(name, fields, features=FEATURES, dtype="f4", *quantization):
    shape = (STEPS, BATCH) if fields.get("timeMajor", name == TWO_WAY_LSTM) else (BATCH, STEPS)
    shape = shape if "SEQUENCE" in name else (BATCH,)
    return Tensor(np.zeros((*shape, features), dtype), *quantization, is_fed=True)


def state(size, dtype="f4", *quantization):
    return State(np.zeros((BATCH, size), dtype), *quantization)


def gates(make, count, parts):
    return [None if gate == 0 and "coupled" in parts else make() for gate in range(count)]


def lstm_weights(parts, size, matrix=real, vector=real, bias=real):
    """The 17 inputs of one direction."""
    recurrent = (UNITS,) if "diagonal" in parts else (UNITS, size)
    return [
        *gates(lambda: matrix(UNITS, FEATURES), 4, parts),
        *gates(lambda: matrix(*recurrent), 4, parts),
        *(gates(lambda: vector(UNITS), 3, parts) if "peepholes" in parts else [None] * 3),
        *gates(lambda: bias(UNITS), 4, parts),
        matrix(size, UNITS) if "projection" in parts else None,
        bias(size) if "projection" in parts and "unbiased" not in parts else None,
    ]


def float_lstm(name, parts="", **fields):
    size = 10 if "projection" in parts else UNITS
    operands = [data(name, fields), *lstm_weights(parts, size), state(size), state(UNITS)]
    if "normalized" in parts:
        operands += gates(lambda: real(UNITS, size=1), 4, parts)
    return Layer(name, operands, fields, [result("f4")])


def two_way_results(fields):
    return [result("f4")] * (1 if fields.get("mergeOutputs") else 2)


def two_way_lstm(parts="", **fields):
    size = 10 if "projection" in parts else UNITS
    operands = [data(TWO_WAY_LSTM, fields), *lstm_weights(parts, size), *lstm_weights(parts, size)]
    operands += [state(size), state(UNITS), state(size), state(UNITS)]
    operands += [data(TWO_WAY_LSTM, fields) if "crossed" in parts or "second" in parts else None]
    for _ in range(2):
        operands += (
            gates(lambda: real(UNITS, FEATURES), 4, parts) if "crossed" in parts else [None] * 4
        )
    return Layer(TWO_WAY_LSTM, operands, fields, two_way_results(fields))


def integer_lstm(name, parts="", cell_scale=2**-12, **fields):
    # With peepholes, LiteRT takes the projection's size for the number of units.
    size = 10 if "projection" in parts and "peepholes" not in parts else UNITS
    hidden = (0.009, -7)
    weights = lstm_weights(
        parts, size, lambda *shape: quantized("i1", *shape), lambda n: quantized("i2", n), wide
    )
    operands = [data(name, fields, FEATURES, "i1", 0.02, 11), *weights]
    operands += [state(size, "i1", *hidden), state(UNITS, "i2", cell_scale)]
    if "normalized" in parts:
        operands += gates(lambda: quantized("i2", UNITS, size=1), 4, parts)
        for slot in range(12, 16):
            operands[slot] = operands[slot] and wide(UNITS, size=10**7)
    intermediates = [result("i2", scale) for scale in (3e-4, 2e-4, 5e-4, 4e-4)]
    intermediates += [result("i1", *((0.006, 9) if "projection" in parts else hidden))]
    return Layer(name, operands, fields, [result("i1", *hidden)], intermediates)


def basic_lstm(dtype):
    if dtype == "f4":
        row, weights, bias = (), real(4 * UNITS, FEATURES + UNITS), real(4 * UNITS)
        cell = sums = ("f4",)
    else:
        row, cell, sums = (2**-7, 128), ("i2", 2**-11), ("i2", 2**-12)
        weights = Tensor(random.integers(0, 256, (4 * UNITS, FEATURES + UNITS), "u1"), 0.005, 120)
        bias = wide(4 * UNITS, scale=0.005 * 2**-7)
    x = data(STEP_LSTM, {}, FEATURES, dtype, *row)
    operands = [x, state(UNITS, dtype, *row), weights, bias, state(UNITS, *cell)]
    results = [result(dtype, *row), result(*cell), result(dtype, *row), result(*sums)]
    return Layer(STEP_LSTM, operands, {"kernelType": 1}, results)


def rnn_weights(units):
    return [real(units, FEATURES), real(units, units, size=0.2), real(units), state(units)]


def rnn(name, **fields):
    return Layer(name, [data(name, fields), *rnn_weights(UNITS)], fields, [result("f4")])


def two_way_rnn(parts="", **fields):
    operands = [data(TWO_WAY_RNN, fields), *rnn_weights(UNITS), *rnn_weights(6)]
    operands += [data(TWO_WAY_RNN, fields) if parts else None]
    operands += [real(UNITS, FEATURES), real(6, FEATURES)] if parts == "crossed" else [None] * 2
    return Layer(TWO_WAY_RNN, operands, fields, two_way_results(fields))


def svdf(memory, bias=True, **fields):
    filters = 5 * fields["rank"]
    operands = [data(SVDF, {}), real(filters, FEATURES), real(filters, memory)]
    operands += [real(5) if bias else None, state(filters * memory)]
    return Layer(SVDF, operands, fields, [result("f4")])


def integer_svdf(memory, rank):
    filters = 5 * rank
    time_weights = Tensor(random.integers(-2000, 2000, (filters, memory), "i2"), 2.5e-4)
    operands = [data(SVDF, {}, FEATURES, "i1", 0.02, 11), quantized("i1", filters, FEATURES)]
    operands += [time_weights, wide(5, size=10**6), state(filters * memory, "i2", 3e-4)]
    fields = {"rank": rank, "fusedActivationFunction": RELU}
    return Layer(SVDF, operands, fields, [result("i1", 0.03, -20)])


def run_litert(layer, runs):
    interpreter = Interpreter(
        model_content=layer.model(), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    interpreter.reset_all_variables()
    generator = np.random.default_rng(1)
    for _ in range(runs):
        inputs = layer.next_inputs(generator)
        for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        yield inputs, [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]


def context_on(backend, model):
    return tenon.load(model, backends=[backend], strict=True).create_context()


def assert_follows(layer, oracle, tolerance, runs=25):
    """`tolerance` is absolute, for all outputs or for each."""
    steps = list(run_litert(oracle, runs))
    assert len(np.unique(steps[-1][1][0])) > 3
    for backend in ("reference", "cpu"):
        context = context_on(backend, layer.model())
        for inputs, expected in steps:
            limits = np.broadcast_to(tolerance, len(expected))
            for y, wanted, limit in zip(
                context.run(inputs).values(), expected, limits, strict=True
            ):
                assert (y.dtype, y.shape) == (wanted.dtype, wanted.shape)
                np.testing.assert_allclose(y.astype(float), wanted, rtol=0, atol=limit)


EVERYTHING = "coupled peepholes projection normalized"
LSTM_PARTS = ["", "coupled", "peepholes", "projection", "projection unbiased", "normalized"]
LSTM_PARTS += ["peepholes normalized", EVERYTHING]

FLOAT_LAYERS = [
    *(float_lstm(name, parts) for name in (STEP_LSTM, LSTM) for parts in LSTM_PARTS),
    float_lstm(LSTM, "projection", timeMajor=True, cellClip=0.6, projClip=0.3),
    float_lstm(LSTM, "diagonal", diagonalRecurrentTensors=True),
    *(float_lstm(LSTM, fusedActivationFunction=kind, cellClip=1.5) for kind in (RELU, RELU_1)),
    two_way_lstm(),
    two_way_lstm("coupled peepholes projection", timeMajor=False, projClip=0.4),
    two_way_lstm("crossed", mergeOutputs=True, cellClip=0.5),
    two_way_lstm("crossed coupled", timeMajor=False),
    two_way_lstm("second"),
    *(rnn(STEP_RNN, fusedActivationFunction=kind) for kind in (NONE, RELU, RELU_1, RELU_6, TANH)),
    rnn(RNN),
    rnn(RNN, timeMajor=True, fusedActivationFunction=RELU),
    two_way_rnn(),
    two_way_rnn("crossed", timeMajor=True, mergeOutputs=True),
    two_way_rnn("second", timeMajor=True),
    svdf(6, rank=1, fusedActivationFunction=NONE),
    svdf(4, rank=3, fusedActivationFunction=RELU),
    svdf(1, bias=False, rank=2),
]


@pytest.mark.parametrize("layer", [*FLOAT_LAYERS, basic_lstm("f4")], ids=str)
def test_floats_follow_litert(layer):
    assert_follows(layer, layer, 2e-5)


def test_an_lstm_without_an_activation_is_linear():
    """LiteRT reads stale memory for this one, but RELU_1 is the same while it never clamps."""
    clamped = float_lstm(LSTM, fusedActivationFunction=RELU_1)
    for slot in (3, 7, 14):
        clamped.operands[slot].array /= 50
    assert_follows(replace(clamped, fields={"fusedActivationFunction": NONE}), clamped, 1e-6)


def narrowed(layer, dtype):
    """The layer with 8-bit weights, and the float layer that this stands for."""
    narrow, same = list(layer.operands), list(layer.operands)
    peepholes = (9, 10, 11, 26, 27, 28) if "LSTM" in layer.name else ()
    for slot, x in enumerate(layer.operands):
        is_recurrent = "LSTM" in layer.name and 5 <= slot <= 8
        if (
            type(x) is Tensor
            and not x.is_fed
            and (x.array.ndim == 2 or slot in peepholes or is_recurrent)
        ):
            scale = np.abs(x.array).max() / np.float32(127)
            steps = np.rint(x.array / scale)
            narrow[slot], same[slot] = (
                Tensor(steps.astype("i1").view(dtype), scale),
                Tensor(steps * scale),
            )
    return replace(layer, operands=narrow), replace(layer, operands=same)


def assert_rounds_as_litert(layer):
    """A number on the edge of a rounding may change some steps, but not most."""
    steps = list(run_litert(layer, 1 if "SEQUENCE" in layer.name else STEPS))
    for backend in ("reference", "cpu"):
        context = context_on(backend, layer.model())
        errors = [
            np.abs(y - wanted).max(axis=-1)
            for inputs, expected in steps
            for y, wanted in zip(context.run(inputs).values(), expected, strict=True)
        ]
        assert np.mean(np.array(errors) < 2e-5) > 0.5


@pytest.mark.parametrize("parts", ["", "projection normalized"])
def test_a_row_that_spans_more_than_the_largest_float_is_quantized(parts):
    layer = float_lstm(LSTM, parts, asymmetricQuantizeInputs=True)
    narrow, _ = narrowed(layer, "i1")
    for slot in range(1, 5):
        narrow.operands[slot].scale *= np.float32(1e-30)
    x = np.zeros((BATCH, STEPS, FEATURES), "f4")
    x[..., :2] = -3e38, 3e38
    for backend in ("reference", "cpu"):
        (y,) = context_on(backend, narrow.model()).run([x]).values()
        assert np.isfinite(y).all()


@pytest.mark.parametrize("layer", FLOAT_LAYERS, ids=str)
@pytest.mark.parametrize(("dtype", "asymmetric"), [("i1", True), ("u1", False)])
def test_8_bit_weights_follow_litert(layer, dtype, asymmetric):
    layer = replace(layer, fields={**layer.fields, "asymmetricQuantizeInputs": asymmetric})
    narrow, same = narrowed(layer, dtype)
    if "LSTM" in layer.name and "diagonalRecurrentTensors" not in layer.fields:
        # With a zero point, a state that is clipped on both sides lies on ties in every step.
        if not (asymmetric and "projClip" in layer.fields):
            assert_rounds_as_litert(narrow)
    else:
        assert_follows(narrow, same, 2e-5, runs=5)
    # LiteRT always rounds the data and the state to 8 bits. With an auxiliary input, its RNN is
    # far from its own float result, or crashes; with diagonal weights, its LSTM can give NaN.
    has_auxiliary = layer.name == TWO_WAY_RNN and layer.operands[9] is not None
    if not has_auxiliary and "diagonalRecurrentTensors" not in layer.fields:
        assert_follows(narrow, narrow, 0.05, runs=5)


INTEGER_LSTMS = [
    *(integer_lstm(name, parts) for name in (STEP_LSTM, LSTM) for parts in LSTM_PARTS),
    *(integer_lstm(LSTM, cell_scale=2.0**-bits, timeMajor=True) for bits in range(9, 16)),
    integer_lstm(LSTM, "projection", cellClip=0.6, projClip=0.3),
    integer_lstm(STEP_LSTM, EVERYTHING, cellClip=100.0, projClip=0.5),
    basic_lstm("u1"),
]


@pytest.mark.parametrize("layer", INTEGER_LSTMS, ids=str)
def test_an_integer_lstm_gives_the_bits_of_litert(layer):
    assert_follows(layer, layer, 0, runs=100)


@pytest.mark.parametrize("layer", [integer_svdf(6, 1), integer_svdf(3, 2)], ids=str)
def test_an_integer_svdf_stays_within_a_step(layer):
    assert_follows(layer, layer, 1, runs=100)


@pytest.mark.parametrize("case", ["mnist_lstm_f32", "mnist_lstm_int8"])
@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_published_lstm_follows_litert_for_100_runs(shared_data, case, backend):
    folder = shared_data / "cases/broad" / case
    interpreter = Interpreter(
        str(folder / "model.tflite"), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    context = context_on(backend, folder / "model.tflite")
    for run in range(100):
        image = np.roll(np.load(folder / "input_0.npy"), (run // 10, run % 10), (1, 2))
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
        interpreter.invoke()
        expected = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        (actual,) = context.run(image).values()
        limit = 1 if image.dtype == np.int8 else 1e-4
        np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=limit)


def changed(layer, slot, operand):
    return replace(layer, operands=[*layer.operands[:slot], operand, *layer.operands[slot + 1 :]])


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        (rnn(RNN, fusedActivationFunction=SIGN_BIT), "activation number 5 is not supported"),
        (float_lstm(LSTM, cellClip=-1.0), "clip -1 is negative"),
        (float_lstm(STEP_LSTM, kernelType=2), "kernel type number 2"),
        (changed(float_lstm(LSTM), 6, None), "input 6 is missing"),
        (changed(float_lstm(LSTM), 13, real(UNITS + 1)), "there are 21 units"),
        (changed(float_lstm(LSTM), 19, state(2 * UNITS)), "the cell state is"),
        (changed(float_lstm(LSTM), 11, real(UNITS)), "takes no input 11"),
        (integer_lstm(LSTM, cell_scale=3e-4), "not a power of two"),
        (integer_lstm(LSTM, fusedActivationFunction=RELU), "only sigmoid and tanh"),
        (replace(integer_lstm(STEP_LSTM), intermediates=[result("i1", 1.0)] * 12), "not 12"),
        (changed(integer_lstm(LSTM), 0, data(LSTM, {}, FEATURES, "i2", 0.1)), "data of int16"),
        (changed(svdf(3, rank=2), 2, real(9, 3)), "9 filters do not divide by the rank 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_that_cannot_be_run_is_refused(layer, words):
    with pytest.raises(tenon.Error, match=words):
        tenon.load(layer.model())
