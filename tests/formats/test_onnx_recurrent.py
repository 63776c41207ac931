"""ONNX's RNN, GRU and LSTM against ONNX Runtime, and against ONNX's reference for other types."""

from dataclasses import replace

import numpy as np
import pytest
from onnx_models import Fed, floats, node, run_onnx_reference, run_onnxruntime

import tenon

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, FEATURES, UNITS = 5, 3, 7, 19
BOTH = {"direction": "bidirectional"}


def layer(kind, *, lengths=None, bare=False, peepholes=False, opset=14, dtype="f4", **attributes):
    """`bare` leaves out the bias and the states."""
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    width = GATES[kind] * UNITS

    def values(*shape, size=0.4):
        return floats(*shape, low=-size, high=size, dtype=dtype)

    def sequence_first(first, *rest, size):
        shape = (BATCH, first, *rest) if attributes.get("layout") else (first, BATCH, *rest)
        return Fed(values(*shape, size=size))

    operands = [
        sequence_first(STEPS, FEATURES, size=2),
        values(ways, width, FEATURES),
        values(ways, width, UNITS, size=0.3),
        None if bare else values(ways, 2 * width),
        None if lengths is None else Fed(np.array(lengths, np.int32)),
        None if bare else sequence_first(ways, UNITS, size=1),
    ]
    if kind == "LSTM":
        operands += [None if bare else sequence_first(ways, UNITS, size=3)]
        operands += [values(ways, 3 * UNITS) if peepholes else None]
    outputs = 3 if kind == "LSTM" else 2
    return node(kind, opset, *operands, outputs=outputs, hidden_size=UNITS, **attributes)


def engines(model, strict=True):
    contents = model.SerializeToString()
    return [tenon.load(contents, backends=[name], strict=strict) for name in ("reference", "cpu")]


def assert_close(outputs, expected, tolerance=1e-5):
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)


def with_fed_weights(case):
    operands = [Fed(x) if isinstance(x, np.ndarray) else x for x in case.operands]
    return replace(case, operands=tuple(operands))


def without_ranks(model):
    for port in model.graph.input:
        port.type.tensor_type.ClearField("shape")
    return model


CASES = [
    *(
        layer(kind, **options)
        for kind in GATES
        for options in (
            {},
            {"bare": True, "opset": 7},
            {"direction": "reverse", "opset": 22},
            BOTH,
            {"clip": 0.5},
            {"lengths": [5, 2, 1]},
            {"lengths": [3, 0, 4], **BOTH},
        )
    ),
    layer("GRU", linear_before_reset=1, **BOTH),
    layer("GRU", linear_before_reset=1, bare=True, clip=0.7),
    layer("GRU", activations=["HardSigmoid", "Relu", "Softsign", "Elu"], **BOTH),
    layer("LSTM", peepholes=True, **BOTH),
    layer("LSTM", peepholes=True, input_forget=1, clip=1.0),
    layer("LSTM", input_forget=1, activations=["Softsign", "Tanh", "Softsign"]),
    layer(
        "LSTM",
        activations=["HardSigmoid", "LeakyRelu", "ScaledTanh", "Sigmoid", "Affine", "Softplus"],
        activation_alpha=[0.3, 0.1, 1.5, 0.6],
        activation_beta=[0.4, 0.7, -0.2],
        **BOTH,
    ),
    layer("LSTM", activations=["sigmoid", "ThresholdedRelu", "Elu"], activation_alpha=[0.2, 0.8]),
    layer("RNN", activations=["Relu", "Sigmoid"], **BOTH),
    layer("RNN", activations=["Tanh", "Tanh"]),
    layer("RNN", activations=["Affine"], activation_alpha=[0.5], activation_beta=[0.1]),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_layer_matches_onnx_runtime_however_little_is_known(case):
    expected = run_onnxruntime(case.model(), case.feeds())
    fed = with_fed_weights(case)
    for model, feeds in (
        (case.model(), case.feeds()),
        (without_ranks(case.model()), case.feeds()),
        (fed.model(unknown_dimensions=True), fed.feeds()),
        (without_ranks(fed.model()), fed.feeds()),
    ):
        for engine in engines(model):
            assert_close(engine.run(feeds), expected)


@pytest.mark.parametrize("kind", GATES)
def test_batch_first_layout_is_the_other_transposed(kind):
    """ONNX Runtime refuses this layout."""
    case = layer(kind, layout=1, lengths=[4, 5, 1], **BOTH)
    feeds = {name: x.swapaxes(0, 1) if x.ndim == 3 else x for name, x in case.feeds().items()}
    y, *states = run_onnxruntime(layer(kind, lengths=[4, 5, 1], **BOTH).model(), feeds)
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    for engine in engines(case.model()):
        assert_close(engine.run(case.feeds()), expected)


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-12), ("f2", 4e-3)])
def test_other_float_types_match_the_standard(kind, dtype, tolerance):
    case = replace(layer(kind, dtype=dtype), outputs=2)
    exact = with_fed_weights(replace(layer(kind, dtype="f8"), outputs=2))
    feeds = {name: x.astype("f8") for name, x in with_fed_weights(case).feeds().items()}
    expected = [y.astype(dtype) for y in run_onnx_reference(exact.model(), feeds)]
    for engine in engines(case.model(), strict=dtype == "f2"):
        assert_close(engine.run(case.feeds()), expected, tolerance)


@pytest.mark.parametrize("kind", GATES)
def test_states_that_are_fed_back_follow_onnx_runtime(kind):
    case = layer(kind)
    model = case.model(unknown_dimensions=True)
    states = {"x5": "y1", "x6": "y2"} if kind == "LSTM" else {"x5": "y1"}
    for engine in engines(model):
        context, feeds = engine.create_context(), case.feeds()
        for name, output in states.items():
            context.feed_back(output, name)
            context.set_input(name, feeds[name])
        for run in range(8):
            feeds["x0"] = floats(1 + run % 3, BATCH, FEATURES, high=1 + run)
            expected = run_onnxruntime(model, feeds)
            assert_close(context.run({"x0": feeds["x0"]}), expected[:1])
            feeds |= dict(zip(states, expected[1:], strict=True))


def test_no_steps_leave_the_states_and_no_sequences_give_nothing():
    case = layer("LSTM")
    for engine in engines(case.model(unknown_dimensions=True)):
        feeds = case.feeds()
        outputs = engine.run(feeds | {"x0": feeds["x0"][:0]})
        assert_close(outputs, [np.zeros((0, 1, BATCH, UNITS), "f4"), feeds["x5"], feeds["x6"]], 0)
        outputs = engine.run({name: x[:, :0] for name, x in feeds.items()})
        assert [y.shape for y in outputs.values()] == [(STEPS, 1, 0, UNITS), *[(1, 0, UNITS)] * 2]


def changed(case, slot, operand):
    return replace(case, operands=(*case.operands[:slot], operand, *case.operands[slot + 1 :]))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (layer("RNN", activations=["Swish"]), "activation 'Swish' is not supported"),
        (layer("GRU", activations=["Tanh"]), "has 1 activations, and needs 2"),
        (layer("RNN", activations=["ScaledTanh"]), "needs an alpha and a beta"),
        (layer("RNN", direction="sideways"), "direction='sideways'"),
        (layer("GRU", layout=2), "no layout 2"),
        (layer("GRU", layout=1, bare=True, opset=13), "'layout' is not supported in opset 13"),
        (layer("LSTM", clip=-1.0), "clip -1 is not positive"),
        (layer("LSTM", lengths=[1, 6, 1]), "sequence 1 has the length 6, and there are 5 steps"),
        (layer("GRU", lengths=[-1, 1, 1]), "sequence 0 has the length -1"),
        (layer("GRU", lengths=[1, 1]), "the lengths is"),
        (changed(layer("LSTM"), 2, floats(1, 4 * UNITS, UNITS + 1)), "input 'R' has the shape"),
        (changed(layer("LSTM"), 3, floats(1, 4 * UNITS)), "input 'B' has the shape"),
        (changed(layer("LSTM"), 6, floats(1, BATCH + 1, UNITS)), "the cell state is"),
        (changed(layer("RNN"), 5, floats(2, BATCH, UNITS)), "input 'initial_h' has the shape"),
        (changed(layer("RNN"), 0, Fed(floats(STEPS, FEATURES))), "must have rank 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_layer_that_makes_no_sense_is_an_error(case, words, backend):
    with pytest.raises(tenon.Error, match=words):
        tenon.load(case.model().SerializeToString(), backends=[backend]).run(case.feeds())
