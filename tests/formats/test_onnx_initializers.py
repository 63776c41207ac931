"""Initializers that are repeated, or that the caller feeds."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_models import declare, floats, ints, make_model, run_onnxruntime

import tenon
from tenon.compat import onnxruntime as stand_in

X, W, B = floats(2, 3), floats(3, 4), floats(4)
OTHER_W, OTHER_B = floats(3, 4, low=-1), floats(4, low=-1)


def constant(value):
    return helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(np.float32(value)))


@pytest.mark.parametrize(
    ("stored", "nodes"),
    [([1, 2, 3], []), ([1], [constant(5)]), ([], [constant(5), constant(6)])],
)
def test_the_last_of_several_constants_with_one_name_counts(stored, nodes):
    initializers = [numpy_helper.from_array(np.float32(value), "w") for value in stored]
    add = helper.make_node("Add", ["x", "w"], ["y"])
    model = make_model([*nodes, add], [declare("x", X)], ["y"], initializers)
    actual = tenon.load(model.SerializeToString()).run(X)["y"]
    np.testing.assert_array_equal(actual, run_onnxruntime(model, {"x": X})[0])


def twice_defined(first, last, as_node):
    stored = [numpy_helper.from_array(np.float32(value), "w") for value in (first, last)]
    nodes = [*[constant(last)] * as_node, helper.make_node("Add", ["x", "w"], ["y"])]
    model = make_model(nodes, [declare("x", B[:1])], ["y"], stored[: 2 - as_node])
    return tenon.load(model.SerializeToString()).run(np.zeros(1, "f4"))["y"]


@pytest.mark.parametrize("as_node", [False, True])
def test_constants_of_128_bytes_with_one_name_must_be_equal(as_node):
    np.testing.assert_array_equal(twice_defined([1] * 31, [5] * 31, as_node), [5] * 31)
    np.testing.assert_array_equal(twice_defined([5] * 32, [5] * 32, as_node), [5] * 32)
    for first, last in [([5] * 31 + [1], [5] * 32), ([5] * 32, [5]), ([[5] * 32], [5] * 32)]:
        with pytest.raises(tenon.Error, match="'w' is defined twice with different values"):
            twice_defined(first, last, as_node)


def dense(ir_version=10):
    """x @ w + b, reshaped. All three initializers are listed as inputs."""
    stored = {"w": W, "b": B, "shape": ints(2, 4)}
    nodes = [
        helper.make_node("Gemm", ["x", "w", "b"], ["sum"]),
        helper.make_node("Reshape", ["sum", "shape"], ["y"]),
    ]
    inputs = [declare("w", W), declare("x", X), declare("b", B), declare("shape", ints(0), ["n"])]
    initializers = [numpy_helper.from_array(array, name) for name, array in stored.items()]
    model = make_model(nodes, inputs, ["y"], initializers, opset=8)
    model.ir_version = ir_version
    return model.SerializeToString()


FEEDS = [{}, {"w": OTHER_W}, {"b": OTHER_B, "shape": ints(4, 1, 2)}, {"w": OTHER_W * 2}, {}]


def assert_dense(actual, feeds):
    expected = (X @ feeds.get("w", W) + feeds.get("b", B)).reshape(feeds.get("shape", (2, 4)))
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)


def test_initializers_stay_constants_until_they_are_fed():
    network = tenon.Network.load(dense())
    assert [port.name for port in network.overridable_inputs] == ["w", "b", "shape"]
    engine = pickle.loads(pickle.dumps(tenon.compile(network)))
    for feeds in FEEDS:
        assert_dense(engine.run({"x": X, **feeds})["y"], feeds)
        assert_dense(engine.run_async({"x": X, **feeds}).result()["y"], feeds)
    assert [port.name for port in engine.inputs] == ["x"]
    assert engine.outputs[0].shape == (2, 4)
    with pytest.raises(tenon.Error, match="'w'"):
        engine.run({"x": X, "w": OTHER_B})


def test_a_shape_makes_an_initializer_an_input_of_contexts():
    engine = tenon.load(dense(), input_shapes={"w": W.shape})
    assert [port.name for port in engine.inputs] == ["w", "x"]
    context = engine.create_context()
    context.set_input("w", OTHER_W)
    assert_dense(context.run({"x": X})["y"], {"w": OTHER_W})
    feeds = {"w": OTHER_W, "b": OTHER_B}
    assert_dense(engine.run({"x": X, **feeds})["y"], feeds)


def test_feeding_one_loads_the_same_files_or_none(tmp_path):
    path = tmp_path / "model.onnx"
    files = {"save_as_external_data": True, "all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(onnx.load_from_string(dense()), path, **files)
    engine = tenon.load(path)
    assert_dense(engine.run({"x": X, "w": OTHER_W})["y"], {"w": OTHER_W})
    (tmp_path / "w").write_bytes(OTHER_W.tobytes())
    with pytest.raises(tenon.Error, match="is not what the engine was loaded from"):
        engine.run({"x": X, "b": OTHER_B})


def test_an_edited_network_cannot_be_loaded_again():
    network = tenon.Network.load(dense())
    network.add_output("sum", network.find_tensor("sum"))
    with pytest.raises(tenon.Error, match="input_shapes"):
        tenon.compile(network).run({"x": X, "w": OTHER_W})


@pytest.mark.parametrize("ir_version", [3, 10])
def test_a_session_lists_what_onnx_runtime_lists(ir_version):
    def listed(module):
        nodes = module.InferenceSession(dense(ir_version)).get_overridable_initializers()
        return [(node.name, node.type, node.shape) for node in nodes]

    assert listed(stand_in) == listed(onnxruntime)


def test_a_session_takes_them_in_every_kind_of_run():
    session = stand_in.InferenceSession(dense())
    for feeds in FEEDS:
        for options in (None, stand_in.RunOptions()):
            assert_dense(session.run(None, {"x": X, **feeds}, options)[0], feeds)
        binding = session.io_binding()
        for name, array in {"x": X, **feeds}.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        assert_dense(binding.copy_outputs_to_cpu()[0], feeds)


def test_the_command_takes_one_by_name(run_model, tmp_path):
    np.save(tmp_path / "w.npy", OTHER_W)
    assert_dense(run_model(dense(), [X], "--input", f"w={tmp_path}/w.npy")[0], {"w": OTHER_W})
    assert_dense(run_model(dense(), [X])[0], {})
