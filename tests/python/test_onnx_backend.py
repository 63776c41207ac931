"""The `onnx.backend` interface. The node tests run through it too."""

import subprocess
import sys

import numpy as np
import onnx.parser
import pytest
from onnx import helper

import tenon
from tenon import onnx_backend

X = np.float32([[1, -2], [3, 4]])


def make_model(operator="Sub"):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 19]>
        test (float[N, 2] a, float[2] b) => (float[N, 2] c, float[N, 2] d) {{
            c = {operator}(a, b)
            d = Neg(c)
        }}""")


def test_inputs_and_outputs_go_by_position_or_by_name():
    prepared = onnx_backend.prepare(make_model())
    for inputs in ([X, X[0]], (X, X[0]), {"b": X[0], "a": X}):
        outputs = prepared.run(inputs)
        np.testing.assert_array_equal(outputs, [X - X[0], X[0] - X])
        assert outputs["d"] is outputs[1] is outputs.d


def test_keywords_are_the_options_of_load():
    outputs = onnx_backend.run_model(make_model(), [X, X[1]], backends=["reference"])
    np.testing.assert_array_equal(outputs[0], X - X[1])
    with pytest.raises(tenon.Error, match="no option 'thread'"):
        onnx_backend.prepare(make_model(), thread=1)


def test_a_node_runs_by_the_rules_of_its_opset():
    node = helper.make_node("Hardmax", ["x"], ["y"], axis=0)
    np.testing.assert_array_equal(onnx_backend.run_node(node, [X]).y, [[0, 0], [1, 1]])
    old = onnx_backend.run_node(node, X, opset_version=11)
    np.testing.assert_array_equal(old.y, [[0, 0], [0, 1]])


def test_a_node_takes_a_value_for_each_input_that_it_names():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    np.testing.assert_array_equal(onnx_backend.run_node(node, [X, np.float32(2)]).y, X.clip(max=2))
    with pytest.raises(tenon.Error, match="has 2 inputs, and 1 were given"):
        onnx_backend.run_node(node, [X])


def test_tells_what_it_can_run():
    assert onnx_backend.supports_device("CPU")
    assert onnx_backend.is_compatible(make_model())
    assert not onnx_backend.is_compatible(make_model("StringConcat"))
    assert not onnx_backend.is_compatible(make_model(), "CUDA")
    with pytest.raises(tenon.Error, match="'CUDA' is not supported"):
        onnx_backend.prepare(make_model(), "CUDA")


def test_the_package_alone_does_not_import_onnx():
    program = "import sys, tenon; sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
