"""Small ONNX models for the command's tests, and the assertions that they share."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples/digits"


def node(kind, inputs, output, **attributes):
    """The layer that computes tensor `x` is named `x_layer`."""
    return helper.make_node(kind, inputs, [output], f"{output}_layer", **attributes)


def save_model(path, nodes, inputs, outputs, constants=None, properties=None):
    """`inputs` maps names to a type and a shape, and `outputs` names to a type."""

    def port(name, dtype, shape=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [port(name, *details) for name, details in inputs.items()],
        [port(name, dtype) for name, dtype in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, properties or {})
    onnx.save(model, path)
    return path


def identity_model(folder, dtype, shape, name="x", properties=None):
    """A model whose output shows what the command fed it."""
    nodes = [node("Identity", [name], "y")]
    return save_model(
        folder / "identity.onnx", nodes, {name: (dtype, shape)}, {"y": dtype}, properties=properties
    )


def save_array(folder, array, name="input.npy"):
    np.save(folder / name, array)
    return folder / name


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def fed_values(tenon, model, file, *arguments):
    """The first output for one input file."""
    folder = file.parent / "outputs"
    succeeded(tenon("run", model, "--input", file, "--output-dir", folder, *arguments))
    return np.load(folder / "output_0.npy")


def assert_refused(result, *phrases, status=1):
    """The command failed with one message, which has all the phrases."""
    assert result.returncode == status, result.stderr
    starts = [line for line in result.stderr.splitlines() if not line.startswith(" ")]
    assert len(starts) == 1, result.stderr
    assert starts[0].startswith("tenon: ")
    for phrase in phrases:
        assert str(phrase) in result.stderr
