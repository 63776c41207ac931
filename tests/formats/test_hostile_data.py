"""An index, a shape or a divisor that arrives as data is checked in the run, on every back end."""

import numpy as np
import pytest
from onnx_models import Fed, fed, floats, ints, node, run_onnxruntime

import tenon

DATA = fed(3, 4)
FAR = [3, -4, 2**31, 2**32, 2**63 - 1, -(2**63)]


def given(*values, shape=(-1,), dtype=np.int64):
    return Fed(np.array(values, dtype).reshape(shape))


# By name: the node for a value, a good value, and bad ones.
CASES = {
    "Gather": (lambda k: node("Gather", 13, DATA, given(0, k)), -3, FAR),
    "Gather from a table": (lambda k: node("Gather", 13, floats(3, 4), given(k)), 2, FAR),
    "Gather by int32": (
        lambda k: node("Gather", 13, DATA, given(k, dtype=np.int32), axis=1),
        3,
        [4, -5, -(2**31)],
    ),
    "GatherElements": (lambda k: node("GatherElements", 13, DATA, given(k, shape=(1, 1))), 2, FAR),
    "GatherND": (lambda k: node("GatherND", 13, DATA, given(k, 0, shape=(1, 2))), 2, FAR),
    "ScatterND": (lambda k: node("ScatterND", 18, DATA, given(k, shape=(1, 1)), fed(1, 4)), 2, FAR),
    "ScatterElements": (
        lambda k: node("ScatterElements", 18, DATA, given(k, shape=(1, 1)), fed(1, 1)),
        2,
        FAR,
    ),
    "Div": (lambda k: node("Div", 14, given(7, 8), given(2, k)), -1, [0]),
    "Div of int32": (
        lambda k: node("Div", 14, given(7, dtype=np.int32), given(k, dtype=np.int32)),
        2,
        [0],
    ),
    "Mod": (lambda k: node("Mod", 13, given(7, dtype=np.uint8), given(k, dtype=np.uint8)), 4, [0]),
    "Reshape": (lambda k: node("Reshape", 14, DATA, given(2, k)), 6, [5, -2, 2**62 + 6]),
    "Expand": (lambda k: node("Expand", 13, DATA, given(k, 1, 1)), 2, [-2, 2**40, 2**62]),
    "Tile": (lambda k: node("Tile", 13, DATA, given(k, 1)), 2, [-1, 2**40, 2**63 - 1]),
    "Pad": (lambda k: node("Pad", 18, DATA, given(0, k, 0, 0)), 2, [-5, 2**40, 2**63 - 1]),
    "Slice": (lambda k: node("Slice", 13, DATA, ints(0), ints(3), ints(0), given(k)), 2, [0]),
    "Split": (lambda k: node("Split", 13, DATA, given(1, k), outputs=2), 2, [3, -2, 2**63 - 1]),
    "TopK": (lambda k: node("TopK", 11, DATA, given(k), outputs=2), 2, [5, -1]),
    "Range": (lambda k: node("Range", 11, np.int64(0), np.int64(5), given(k, shape=())), 2, [0]),
    "Resize": (lambda k: node("Resize", 13, DATA, None, None, given(6, k)), 8, [-2, 2**40]),
    "ReduceSum": (lambda k: node("ReduceSum", 13, DATA, given(k)), 1, [2, -3, 2**32]),
}


@pytest.mark.parametrize("backend", ["reference", "cpu", "gles", "opencl"])
@pytest.mark.parametrize("name", CASES)
def test_a_bad_value_is_refused_and_the_next_run_is_right(name, backend):
    make, good, bad_values = CASES[name]
    model = make(good).model()
    engine = tenon.load(model.SerializeToString(), backends=[backend])
    expected = run_onnxruntime(model, make(good).feeds())
    for bad in bad_values:
        with pytest.raises(tenon.Error) as failure:
            engine.run(make(bad).feeds())
        assert failure.value.code in ("invalid_argument", "unsupported")
        for actual, wanted in zip(engine.run(make(good).feeds()).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-6)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(("kind", "share"), [("Div", 1), ("Mod", 0)])
def test_the_one_quotient_that_overflows_wraps(backend, dtype, kind, share):
    least = np.iinfo(dtype).min
    case = node(kind, 14, given(least, dtype=dtype), given(-1, dtype=dtype))
    engine = tenon.load(case.model().SerializeToString(), backends=[backend])
    assert engine.run(case.feeds())["y0"].tolist() == [least * share]
