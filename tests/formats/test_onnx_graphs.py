"""An ONNX model as a whole: names, order, ports, opsets and external data."""

import os

import numpy as np
import onnx
import pytest
from comparison import assert_outputs, refusal
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx_models import declare, floats, make_model, run_onnxruntime

X = floats(2, 40)
WEIGHTS = floats(40, 50, low=-0.2, high=0.2)


def over_x(nodes, outputs=("y",), **options):
    return make_model(nodes, [declare("x", X)], outputs, **options)


def test_unsorted_nodes_run_and_outputs_keep_their_order(run_model):
    nodes = [
        make_node("Sub", ["b", "a"], ["c"]),
        make_node("Neg", ["a"], ["b"]),
        make_node("Abs", ["x"], ["a"]),
    ]
    model = over_x(nodes, ["c", "x", "a"]).SerializeToString()
    assert_outputs(run_model, model, [X], [-2 * abs(X), X, abs(X)])


def test_an_initializer_listed_as_an_input_is_not_one(run_model):
    inputs = [declare("w", WEIGHTS), declare("x", X)]
    unused = helper.make_tensor("unused", TensorProto.STRING, [1], [b"word"])
    stored = [numpy_helper.from_array(WEIGHTS, "w"), unused]
    model = make_model([make_node("MatMul", ["x", "w"], ["y"])], inputs, ["y"], stored)
    assert_outputs(run_model, model.SerializeToString(), [X], [X @ WEIGHTS])


def test_a_name_finds_its_tensor_in_the_models_layout(run_model):
    image = floats(1, 3, 5, 4)
    nodes = [make_node("Conv", ["x", "w"], ["inner"]), make_node("Relu", ["inner"], ["y"])]
    stored = [numpy_helper.from_array(floats(2, 3, 2, 2), "w")]
    model = make_model(nodes, [declare("x", image)], ["y"], stored)
    _, inner = run_model(model.SerializeToString(), [image], "--tensor", "inner")
    model.graph.output[0].name = "inner"
    np.testing.assert_allclose(inner, run_onnxruntime(model, {"x": image})[0], atol=1e-5)


def test_an_input_may_have_no_rank(run_model):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)]
    model = make_model([make_node("Softmax", ["x"], ["y"], axis=0)], inputs, ["y"], opset=11)
    assert_outputs(run_model, model.SerializeToString(), [X], [np.exp(X) / np.exp(X).sum()])


def test_fields_may_come_in_any_order(run_model):
    model = over_x([make_node("Neg", ["x"], ["y"])])
    graph = onnx.ModelProto(graph=model.graph).SerializeToString()
    model.ClearField("graph")
    assert_outputs(run_model, graph + model.SerializeToString(), [X], [-X])


def test_everything_unsupported_is_listed_at_once(tenon, tmp_path):
    body = helper.make_graph([make_node("Hidden", [], ["z"])], "body", [], [])
    nodes = [
        make_node("First", ["x"], ["a"]),
        make_node("First", ["a"], ["b"]),
        make_node("Second", ["b"], ["c"], domain="org.example", body=body),
        make_node("Relu", ["c"], ["y"], "after", slope=1.0),
        make_node("Cast", ["x"], ["d"], "narrow", to=TensorProto.COMPLEX64),
    ]
    model = over_x(nodes, value_info=[declare("c", X)])
    message = refusal(tenon, tmp_path / "model", model.SerializeToString())
    assert "operators: First (2 uses), Hidden, org.example.Second;" in message
    assert "node 'after' (Relu): the attribute 'slope'" in message
    assert "node 'narrow' (Cast): the type COMPLEX64" in message


def adding(tensor):
    return over_x([make_node("Add", ["x", "w"], ["y"])], initializers=[tensor])


def stored(dims, **fields):
    return TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, **fields)


NEGATE = make_node("Neg", ["x"], ["y"])
BROKEN = {
    "depends on a cycle": over_x([make_node("Neg", ["y"], ["a"]), make_node("Neg", ["a"], ["y"])]),
    "reads 'gone', which nothing defines": over_x([make_node("Neg", ["gone"], ["y"])]),
    "'y' is defined twice": over_x([NEGATE, NEGATE]),
    "nothing computes the output 'z'": over_x([NEGATE], ["z"]),
    "no outputs": over_x([NEGATE], []),
    "declared as int32, and computed as float32": over_x([NEGATE], [declare("y", X.astype("i4"))]),
    "opset 1000 is newer": over_x([NEGATE], opset=1000),
    "holds 4 bytes": adding(stored([2**40], raw_data=bytes(4))),
    "holds 0 values": adding(stored([2**40])),
    "too many elements": adding(stored([2**40, 2**40])),
    "negative": adding(stored([-1])),
    "not in the field for float32": adding(stored([1], int32_data=[1])),
    "more than 8 dimensions": adding(stored([1] * 9, float_data=[1])),
}


@pytest.mark.parametrize("words", BROKEN)
def test_a_broken_graph_is_refused(tenon, tmp_path, words):
    assert words in refusal(tenon, tmp_path / "model", BROKEN[words].SerializeToString())


def external_model(location, offset=3, length=WEIGHTS.nbytes):
    tensor = stored(WEIGHTS.shape, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))
    nodes = [make_node("MatMul", ["x", "w"], ["y"])]
    return over_x(nodes, initializers=[tensor]).SerializeToString()


@pytest.fixture
def folder(tmp_path):
    """A model's folder. Misaligned weights are in it, below it and above it."""
    folder = tmp_path / "model"
    (folder / "below").mkdir(parents=True)
    for place in (folder, folder / "below", tmp_path):
        (place / "weights").write_bytes(bytes(3) + WEIGHTS.tobytes())
    return folder


@pytest.mark.parametrize("location", ["weights", "./below/weights", "below/../weights"])
def test_external_data_is_found_from_the_model(run_model, folder, location):
    (folder / "model.onnx").write_bytes(external_model(location))
    assert_outputs(run_model, folder / "model.onnx", [X], [X @ WEIGHTS])


def test_external_data_works_in_a_cache_of_links(run_model, tmp_path, folder):
    (folder / "blob").write_bytes(external_model("model.data"))
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../model/blob")
    (snapshot / "model.data").symlink_to("../../model/weights")
    assert_outputs(run_model, snapshot / "model.onnx", [X], [X @ WEIGHTS])


@pytest.mark.parametrize(
    ("location", "options", "words"),
    [
        ("../weights", {}, "outside the model's folder"),
        ("below/../../weights", {}, "outside the model's folder"),
        ("{above}/weights", {}, "outside the model's folder"),
        ("link", {}, "leads outside the model's folder"),
        ("up/weights", {}, "leads outside the model's folder"),
        ("pipe", {}, "not a regular file"),
        ("absent", {}, "keep that file beside the model"),
        ("", {}, "no usable location"),
        ("weights", {"offset": 4}, "truncated"),
        ("weights", {"offset": 2**64 - 1}, "truncated"),
        ("weights", {"offset": -1}, "not a number of bytes"),
        ("weights", {"length": 8}, "holds 8 bytes"),
    ],
)
def test_bad_external_data_is_refused(tenon, folder, location, options, words):
    (folder / "link").symlink_to("../weights")
    (folder / "up").symlink_to("..")
    os.mkfifo(folder / "pipe")
    model = external_model(location.format(above=folder.parent), **options)
    assert words in refusal(tenon, folder / "model.onnx", model)
