"""Arm NN's four LSTMs against their equations."""

import numpy as np
import pytest
from armnn_models import fields, info, one_layer, quantized, tensor, uniform

BATCH, FEATURES, UNITS, PROJECTED = 2, 5, 4, 3
# The fields of a table of parameters: a letter for the kind, and one for the gate.
COMMON = "Wf Wg Wo Rf Rg Ro bf bg bo Wi Ri"
FLOAT_FIELDS = f"{COMMON} pi bi P Pb pf po ni nf ng no".split()
INTEGER_FIELDS = f"{COMMON} bi P Pb pi pf po ni nf ng no".split()
# Coupled gates, peepholes, a projection and layer normalization.
FORMS = [(False,) * 4, (True,) * 4, (False, True, True, True), (True, False, False, False)]


def parameters(projects):
    size = PROJECTED if projects else UNITS
    shapes = {"W": (UNITS, FEATURES), "R": (UNITS, size), "P": (size, UNITS), "Pb": (size,)}
    return {
        name: uniform(*shapes.get(name, shapes.get(name[0], (UNITS,))), seed=seed)
        for seed, name in enumerate(FLOAT_FIELDS)
    }


def step(weights, form, x, hidden, cell, clips=(np.inf, np.inf)):
    is_coupled, has_peepholes, projects, normalizes = form

    def total(gate, watched):
        sums = x @ weights["W" + gate].T + hidden @ weights["R" + gate].T
        if has_peepholes and gate != "g":
            sums = sums + weights["p" + gate] * watched
        if normalizes:
            sums = (sums - sums.mean(1, keepdims=True)) / sums.std(1, keepdims=True)
            sums = sums * weights["n" + gate]
        return sums + weights["b" + gate]

    def gate(name, watched):
        return 1 / (1 + np.exp(-total(name, watched)))

    forget = gate("f", cell)
    added = (1 - forget if is_coupled else gate("i", cell)) * np.tanh(total("g", cell))
    cell = np.clip(forget * cell + added, -clips[0], clips[0])
    output = gate("o", cell) * np.tanh(cell)
    if projects:
        output = np.clip(output @ weights["P"].T + weights["Pb"], -clips[1], clips[1])
    return output, cell


def float_case(form):
    weights = parameters(form[2])
    states = [uniform(BATCH, weights["Rf"].shape[1], seed=1), uniform(BATCH, UNITS, seed=2)]
    return weights, states, fields(*(tensor(weights[name]) for name in FLOAT_FIELDS))


@pytest.mark.parametrize("form", FORMS)
def test_one_step(run_model, form):
    (weights, states, table), x = float_case(form), uniform(BATCH, FEATURES)
    model = one_layer("Lstm", [x, *states], fields(4, 0.6, 0.5, *form), table, outputs=[None] * 4)
    scratch, *results = run_model(*model)
    hidden, cell = step(weights, form, x, *states, (0.6, 0.5))
    assert scratch.shape == (BATCH, UNITS * (3 if form[0] else 4))
    for result, expected in zip(results, [hidden, cell, hidden], strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize(("time_major", "count"), [(True, 3), (False, 3), (False, 1)])
@pytest.mark.parametrize("form", FORMS)
def test_a_sequence(run_model, form, time_major, count):
    (weights, states, table), x = float_case(form), uniform(3, BATCH, FEATURES)
    operands = [x if time_major else x.swapaxes(0, 1).copy(), *states]
    descriptor = fields(4, 0.0, 0.0, *form, time_major)
    kind = "UnidirectionalSequenceLstm"
    results = run_model(*one_layer(kind, operands, descriptor, table, outputs=[None] * count))
    history = []
    for row in x:
        states = step(weights, form, row, *states)
        history.append(states[0])
    outputs = [*states, np.stack(history, 0 if time_major else 1)]
    for result, expected in zip(results, outputs[-count:], strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-5)


def rounded(real, dtype, scale, zero_point=0):
    """The stored values, and the numbers that they stand for."""
    limits = np.iinfo(dtype)
    stored = np.clip(np.rint(real / scale) + zero_point, limits.min, limits.max)
    return stored.astype(dtype), (stored - zero_point) * scale


@pytest.mark.parametrize("form", FORMS)
def test_the_int8_lstm_follows_the_real_one(run_model, form):
    weights, (hidden, cell), _ = float_case(form)
    encodings = {
        "W": (np.int8, 2**-7), "R": (np.int8, 2**-7), "P": (np.int8, 2**-7),
        "p": (np.int16, 2**-15), "n": (np.int16, 2**-15), "Pb": (np.int32, 2**-12),
        "b": (np.int32, 2**-25 if form[3] else 2**-14),
    }  # fmt: skip
    tables = []
    for name in INTEGER_FIELDS:
        dtype, scale = encodings.get(name, encodings[name[0]])
        stored, weights[name] = rounded(weights[name], dtype, scale)
        tables.append(tensor(stored, scale=scale))
    operands, reals = [], []
    for real, *encoding in [
        (uniform(BATCH, FEATURES), np.int8, 2**-7, 2),
        (hidden, np.int8, 2**-6, -3),
        (cell, np.int16, 2**-12, 0),
    ]:
        stored, number = rounded(real, *encoding)
        operands.append(quantized(stored, *encoding[1:]))
        reals.append(number)
    descriptor = fields(*form, 0.75, 0.5, *[2.0**-12] * 4, 5, 2.0**-7)
    outputs = [operands[slot][1] for slot in (1, 2, 1)]
    results = run_model(*one_layer("QLstm", operands, descriptor, fields(*tables), outputs=outputs))
    hidden, cell = step(weights, form, *reals, (0.75, 0.5))
    # Half a step of the output, and as much again from the cell's int8 output before it.
    np.testing.assert_allclose((results[0] + 3.0) * 2**-6, hidden, atol=2**-6)
    np.testing.assert_allclose(results[1] * 2**-12, cell, atol=2**-8)
    np.testing.assert_array_equal(results[2], results[0])


def test_the_uint8_lstm_follows_the_real_one(run_model):
    weights, (hidden, cell), _ = float_case(FORMS[0])
    tables = []
    for name in (kind + gate for kind in "WRb" for gate in "ifgo"):
        dtype, scale, zero_point = (
            (np.int32, 2**-14, 0) if name[0] == "b" else (np.uint8, 2**-7, 120)
        )
        stored, weights[name] = rounded(weights[name], dtype, scale, zero_point)
        tables.append(tensor(stored, scale=scale, zero_point=zero_point))
    x, hidden = (rounded(real, np.uint8, 2**-7, 128) for real in (uniform(BATCH, FEATURES), hidden))
    cell = rounded(cell, np.int16, 2**-11)
    operands = [
        quantized(x[0], 2**-7, 128),
        quantized(cell[0], 2**-11),
        quantized(hidden[0], 2**-7, 128),
    ]
    outputs = [info((BATCH, UNITS), np.int16, 2**-11), info((BATCH, UNITS), np.uint8, 2**-7, 128)]
    results = run_model(*one_layer("QuantizedLstm", operands, fields(*tables), outputs=outputs))
    hidden, cell = step(weights, FORMS[0], x[1], hidden[1], cell[1])
    np.testing.assert_allclose(results[0] * 2**-11, cell, atol=2**-9)
    np.testing.assert_allclose((results[1] - 128.0) * 2**-7, hidden, atol=2**-7)
