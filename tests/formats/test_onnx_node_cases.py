"""The onnx package's own node tests. Each one passes, or is refused for a reason listed here."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from comparison import BACKEND_ARGUMENTS
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_models import run_onnxruntime

MANUAL = (Path(__file__).resolve().parents[2] / "docs/formats.md").read_text()
OPERATORS = re.findall(r"`(\w+)`", MANUAL.split("## ONNX operators")[1].split("\n#")[0])

# The limits that the manual states.
REFUSALS = re.compile(
    r"the type \w+ is not supported"
    r"|(sequence|optional) values are not supported"
    r"|training mode is not supported|training_mode=1 is not supported"
    r"|reduction='mean' is not supported"
    r"|block_size=\d+ is not supported"
    r"|division in the precision \w+ is not supported"
)
# Their parameters must be constants, and the tests give them as inputs.
NEED_CONSTANTS = {"QuantizeLinear", "DequantizeLinear", "Dropout"}
# This case counts a ceil_mode overhang as padding. ONNX Runtime does not, and Tenon follows it.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]


def to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def with_constant_parameters(model, inputs):
    """The model with initializers for all inputs but the first."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for declared, value in zip(model.graph.input[1:], inputs[1:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), declared.name))
    return model, inputs[:1]


def assert_same(actual, expected, case):
    expected = np.asarray(expected)
    if expected.dtype.name == "bfloat16":
        actual = actual.view(expected.dtype)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), case.name
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, case.name)
    else:
        actual, expected = actual.astype(float), expected.astype(float)
        np.testing.assert_allclose(actual, expected, case.rtol, case.atol, err_msg=case.name)


def expected_outputs(case):
    inputs, outputs = case.data_sets[0]
    if case.name in DISPUTED:
        return run_onnxruntime(case.model, {case.model.graph.input[0].name: inputs[0]})
    return [to_array(output) for output in outputs]


def passes(run_model, case, model, inputs):
    """False if it is refused for a known reason."""
    arrays = [x if isinstance(x, np.ndarray | np.generic) else np.zeros(0) for x in inputs]
    for arguments in BACKEND_ARGUMENTS:
        try:
            outputs = run_model(model.SerializeToString(), arrays, *arguments)
        except RuntimeError as error:
            assert REFUSALS.search(str(error)), f"{case.name}: {error}"
            return False
        for actual, expected in zip(outputs, expected_outputs(case), strict=True):
            assert_same(actual, expected, case)
    return True


@pytest.mark.parametrize("operator", OPERATORS)
def test_passes_or_is_refused(run_model, cases, operator):
    passed = 0
    for case in cases:
        if case.model.graph.node[0].op_type != operator or case.model.graph.node[0].domain:
            continue
        inputs = [to_array(value) for value in case.data_sets[0][0]]
        if operator not in NEED_CONSTANTS:
            passed += passes(run_model, case, case.model, inputs)
        if operator in NEED_CONSTANTS or len(inputs) > 1:
            passed += passes(run_model, case, *with_constant_parameters(case.model, inputs))
    assert passed > 0
