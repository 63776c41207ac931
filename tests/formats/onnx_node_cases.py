"""Runs the onnx package's own node tests through `tenon.onnx_backend`."""

import functools
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
from comparison import TOLERANCES
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

import tenon
from tenon import onnx_backend

LIST = Path(__file__).with_name("onnx_refusals.txt")
HEADER = """\
# The node tests of onnx {version} that Tenon does not pass, each with its reason.
# Rewrite this file with: pytest tests/formats/test_onnx_node_cases.py --rewrite
"""
DRAWN = "its expected output is one draw of NumPy's random numbers"
ROUNDED = "its expected output has rounding errors above its tolerance; Tenon matches float64"
# These are held against the same computation in float64, to the precision of their type.
IMPRECISE = {
    "test_attention_4d_causal_fp16_expanded": "test_attention_4d_causal_fp16",
    "test_dft_inverse": "test_dft_inverse",
    "test_dft_inverse_opset19": "test_dft_inverse_opset19",
}


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sorted(collect_testcases(None), key=lambda case: case.name)


def is_the_listed_version():
    """Each release of onnx has other cases."""
    return LIST.read_text().startswith(HEADER.format(version=onnx.__version__))


def read_list():
    lines = [line for line in LIST.read_text().splitlines() if not line.startswith("#")]
    return dict(line.split(": ", 1) for line in lines)


def write_list(reasons):
    lines = [f"{name}: {reason}\n" for name, reason in reasons.items()]
    LIST.write_text(HEADER.format(version=onnx.__version__) + "".join(lines))


def to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def assert_similar(actual, expected, case):
    """By the rules of ONNX's runner, which itself cannot compare a sequence of scalars."""
    if isinstance(expected, list):
        assert isinstance(actual, list | tuple)
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_similar(*pair, case)
    elif expected is None:
        assert actual is None
    else:
        Runner.assert_similar_outputs([to_array(expected)], [actual], case.rtol, case.atol)


def assert_near_float64(actual, name):
    (case,) = (case for case in all_cases() if case.name == name)
    feeds = {
        declared.name: value.astype(float) if value.dtype.kind == "f" else value
        for declared, value in zip(case.model.graph.input, case.data_sets[0][0], strict=True)
    }
    (expected,) = ReferenceEvaluator(case.model).run(None, feeds)
    tolerance = TOLERANCES[actual.itemsize]
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)


def first_reason(error):
    """The message's first complaint, without the names of the case's nodes and tensors."""
    text = str(error).removeprefix("the model in memory: ").split("; ")[0]
    return re.sub(r"^.*?(input|output|node) '[^']*'( \(\S+\))?( and \d+ more)?: ", "", text)


def with_constant_parameters(model, inputs):
    """The model with initializers for its tensor inputs after the first, and the other inputs."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    fed = inputs[:1]
    for declared, value in zip(model.graph.input[1:], inputs[1:], strict=True):
        if declared.type.HasField("tensor_type"):
            model.graph.initializer.append(
                numpy_helper.from_array(np.asarray(value), declared.name)
            )
        else:
            fed.append(value)
    return model, fed


def with_unknown_dimensions(model, inputs):
    """The model with only the ranks of its first input known."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for declared in model.graph.input[:1]:
        for dimension in declared.type.tensor_type.shape.dim:
            dimension.Clear()
    return model, inputs


def check(case, backends, change=None):
    """None for a pass, or the reason that it is none. A wrong result or any other error raises."""
    for inputs, outputs in case.data_sets:
        model, inputs = case.model, [to_array(value) for value in inputs]
        if change is not None:
            model, inputs = change(model, inputs)
        try:
            prepared = onnx_backend.prepare(model, backends=backends, threads=1)
        except tenon.Error as error:
            if error.code != "unsupported":
                raise
            return first_reason(error)
        actual = prepared.run(inputs)
        if case.name.startswith("test_bernoulli"):
            assert (actual[0].dtype, actual[0].shape) == (outputs[0].dtype, outputs[0].shape)
            assert set(actual[0].flat) <= {0, 1}
            return DRAWN
        # An instruction set's own rounding may meet these by chance.
        if case.name.startswith("test_dft") and case.name in IMPRECISE:
            assert_near_float64(actual[0], IMPRECISE[case.name])
            return ROUNDED
        try:
            assert_similar(actual, list(outputs), case)
        except AssertionError:
            if case.name not in IMPRECISE:
                raise
            assert_near_float64(actual[0], IMPRECISE[case.name])
            return ROUNDED
    return None
