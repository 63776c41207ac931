"""ONNX Runtime's `DynamicQuantizeLSTM`, which rounds the data and each step's state to 8 bits."""

from dataclasses import replace

import numpy as np
import pytest
from onnx_models import Fed, node, run_onnxruntime

import tenon

FEATURES = 7
W_SCALE, R_SCALE = 8, 10


def layer(steps=3, batch=2, units=19, *, zero=0, by_column=False, lengths=None, **attributes):
    """A `zero` point makes the weights uint8. They have 7 bits, so that no peer's sum saturates."""
    random = np.random.default_rng([steps, batch, units])
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    dtype = np.uint8 if zero else np.int8
    lists = (ways, 4 * units) if by_column else (ways,)

    def floats(*shape, size):
        return random.uniform(-size, size, shape).astype("f4")

    def weights(depth):
        return (random.integers(-63, 64, (ways, depth, 4 * units)) + zero).astype(dtype)

    def scaling(depth):
        scales = random.uniform(0.01, 0.03, lists) / np.sqrt(depth)
        return scales.astype("f4"), np.full(lists, zero, dtype)

    # The last steps are the largest, so it matters whether the range covers them.
    data = (
        floats(steps, batch, FEATURES, size=1) * np.arange(1, steps + 1, dtype="f4")[:, None, None]
    )
    return node(
        "DynamicQuantizeLSTM",
        14,
        Fed(data),
        weights(FEATURES),
        weights(units),
        floats(ways, 8 * units, size=0.4),
        None if lengths is None else Fed(np.array(lengths, np.int32)),
        Fed(floats(ways, batch, units, size=1)),
        Fed(floats(ways, batch, units, size=3)),
        floats(ways, 3 * units, size=0.4),
        *scaling(FEATURES),
        *scaling(units),
        outputs=3,
        domain="com.microsoft",
        hidden_size=units,
        **attributes,
    )


def feeding(case, *slots):
    operands = [Fed(x) if slot in slots else x for slot, x in enumerate(case.operands)]
    return replace(case, operands=tuple(operands))


def load(case, backend="cpu", threads=1, unknown_dimensions=False):
    contents = case.model(unknown_dimensions).SerializeToString()
    return tenon.load(contents, backends=[backend], threads=threads, strict=True)


def kernels(engine, feeds):
    return {event.kernel for event in engine.profile(feeds)}


BOTH = {"direction": "bidirectional"}


# A state on the edge of a rounding would change the later steps, so large layers take one step.
@pytest.mark.parametrize(
    "case",
    [
        layer(),
        layer(batch=1, direction="reverse", clip=0.8),
        layer(zero=120, **BOTH),
        layer(by_column=True, **BOTH),
        layer(zero=70, by_column=True, input_forget=1),
        layer(5, 3, lengths=[1, 4, 2], **BOTH),
        layer(2, 30, 3),
        *(layer(1, batch, units) for batch, units in [(1, 31), (4, 32), (9, 33), (1, 300)]),
        feeding(layer(**BOTH), 1, 2, W_SCALE),
    ],
    ids=str,
)
def test_it_rounds_as_onnx_runtime_does(case):
    expected = run_onnxruntime(case.model(), case.feeds())
    for backend, unknown_dimensions in [("reference", False), ("cpu", True), ("cpu", False)]:
        engine = load(case, backend, unknown_dimensions=unknown_dimensions)
        for actual, wanted in zip(engine.run(case.feeds()).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)
    assert "lstm_dynamic_q8" in kernels(engine, case.feeds())


def test_the_data_meets_its_weights_in_8_bits():
    case = layer(**BOTH)
    assert kernels(load(case), case.feeds()) >= {"matmul_dynamic_q8", "lstm_dynamic_q8"}


@pytest.mark.parametrize(("batch", "units"), [(1, 400), (60, 100)])
def test_threads_change_no_bit(batch, units):
    case = layer(4, batch, units)
    alone, shared = (load(case, threads=threads).run(case.feeds()) for threads in (1, 3))
    for name in alone:
        np.testing.assert_array_equal(alone[name], shared[name])


def test_with_computed_recurrent_scales_the_state_stays_in_floats():
    case = feeding(layer(by_column=True, **BOTH), R_SCALE)
    engine = load(case)
    assert "lstm_f32" in kernels(engine, case.feeds())
    expected = run_onnxruntime(case.model(), case.feeds())
    for actual, wanted in zip(engine.run(case.feeds()).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_state_that_is_not_finite_is_not_rounded_away(backend, number):
    case = layer(1, 1)
    feeds = case.feeds()
    feeds["x5"][0, 0, 17] = number
    assert np.isnan(load(case, backend).run(feeds)["y0"]).all()
