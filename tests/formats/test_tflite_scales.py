"""Scales that converters write, and that no careful quantizer would: zeros, and a bias's own."""

from dataclasses import replace

import numpy as np
import pytest
from tflite_cases.case import VALID, Case, assert_model, given
from tflite_models import fed, ints, on_the_grid, options, result, serialize, stored

import tenon

WINDOW = {"padding": VALID, "strideW": 1, "strideH": 1}
PRUNED = [0.005, 0, 0.004, 0]


def weighted(scale, bias_scale, kind="i1"):
    """Each operator with four output channels, over data of `kind`."""
    is_float = kind == "f4"
    step = None if is_float else 0.02 if kind == "i1" else 1e-3
    image, rows = fed(kind, 1, 4, 4, 4, scale=step), fed(kind, 2, 4, scale=step)
    bias = stored({"f4": "f4", "i1": "i4", "i2": "i8"}[kind], 4, scale=bias_scale)
    results = [result(kind, step and step * 5, 3 if kind == "i1" else 0)]
    filters = stored("i1", 4, 3, 3, 4, scale=scale)
    depthwise = stored("i1", 1, 3, 3, 4, scale=scale, axis=3)
    for name, operands, table in [
        ("CONV_2D", [image, filters, bias], options("Conv2D", **WINDOW)),
        ("DEPTHWISE_CONV_2D", [image, depthwise, bias], options("DepthwiseConv2D", **WINDOW)),
        (
            "TRANSPOSE_CONV",
            [ints(1, 6, 6, 4), filters, image, bias],
            options("TransposeConv", **WINDOW),
        ),
        (
            "FULLY_CONNECTED",
            [rows, stored("i1", 4, 4, scale=scale), bias],
            options("FullyConnected"),
        ),
    ]:
        yield Case(name, operands, results, table)


def run_both(case, expected):
    assert_model(serialize(case.model()), case.feeds(), expected, steps=1)


@pytest.mark.parametrize("kind", ["i1", "i2"])
@pytest.mark.parametrize(
    ("scale", "bias_scale"), [(PRUNED, [1e-4, 0, 8e-5, 0]), (0.0, 0.0), ([0.005] * 4, [0.5] * 4)]
)
def test_integer_layers_match_litert(kind, scale, bias_scale):
    for case in weighted(scale, bias_scale, kind):
        run_both(case, case.expected())


@pytest.mark.parametrize("scale", [PRUNED, 0.0])
def test_weights_under_float_data_are_zeros_where_their_scale_is(scale):
    for case in weighted(scale, None, "f4"):
        weights = case.operands[1]
        real = np.moveaxis(np.moveaxis(weights.array, weights.axis, -1) * scale, -1, weights.axis)
        operands = [on_the_grid(*x.array.shape) if x.is_fed else x for x in case.operands]
        case = replace(case, operands=operands.copy())
        operands[1] = replace(weights, array=np.float32(real), scale=None)
        run_both(case, replace(case, operands=operands).expected())


@pytest.mark.parametrize("scale", [PRUNED, 0.0])
def test_the_zeros_are_exact(scale):
    table = stored("i1", 4, 5, scale=scale)
    case = Case("EMBEDDING_LOOKUP", [given([3, 1]), table], [result("f4")])
    (rows,) = tenon.load(serialize(case.model())).run(case.feeds()).values()
    np.testing.assert_array_equal(rows, np.zeros((2, 5)))


def test_a_wrong_bias_scale_is_refused_only_where_litert_never_runs_it():
    *convolutions, dense = weighted(0.005, 0.5, "i2")
    with pytest.raises(tenon.Error, match=r"the bias's scale 0\.5"):
        tenon.load(serialize(dense.model()))
    for case in convolutions:
        run_both(case, case.expected())


def test_a_bias_with_too_few_scales_is_refused():
    for case in weighted([0.005] * 4, [1e-4] * 3):
        with pytest.raises(tenon.Error, match="3 scales"):
            tenon.load(serialize(case.model()))
