"""External data in large files, and for models given as bytes."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from onnx import ModelProto, TensorProto, helper, numpy_helper
from onnx_models import declare, floats, make_model

import tenon
from tenon.compat import onnxruntime

X = floats(2, 40)
WEIGHTS = floats(40, 30)


def external(name, data_type, shape, location, offset=0):
    tensor = TensorProto(name=name, data_type=data_type, dims=shape)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))
    return tensor


def product(location="weights", offset=0):
    weights = external("w", TensorProto.FLOAT, WEIGHTS.shape, location, offset)
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    return make_model(nodes, [declare("x", X)], ["y"], [weights]).SerializeToString()


def assert_multiplies(engine):
    np.testing.assert_allclose(engine.run([X])["y"], X @ WEIGHTS, atol=1e-4)


@pytest.mark.parametrize("is_external", [False, True])
def test_files_that_were_copied_may_change(tmp_path, is_external):
    (tmp_path / "weights").write_bytes(WEIGHTS.tobytes())
    stored = make_model(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        [declare("x", X)],
        ["y"],
        [numpy_helper.from_array(WEIGHTS, "w")],
    )
    (tmp_path / "model").write_bytes(product() if is_external else stored.SerializeToString())
    network = tenon.Network.load(tmp_path / "model", copy_file=True)
    for file in tmp_path.iterdir():
        with file.open("r+b") as changed:
            changed.write(bytes(file.stat().st_size))
    assert_multiplies(tenon.compile(network))


def write_sparse(path, pieces):
    with path.open("wb") as file:
        for offset, values in pieces.items():
            file.seek(offset)
            file.write(values.tobytes())


@pytest.mark.parametrize("offset", [2**31 - 100, 2**32 - 101, 2**32 + 4096])
def test_weights_may_lie_past_two_and_four_gigabytes(tmp_path, offset):
    write_sparse(tmp_path / "weights", {offset: WEIGHTS})
    (tmp_path / "model.onnx").write_bytes(product(offset=offset))
    assert_multiplies(tenon.load(tmp_path / "model.onnx"))


@pytest.mark.long
def test_one_tensor_may_be_larger_than_four_gigabytes(tmp_path):
    rows, width = 2**20 + 3, 1024
    picked = np.int64([0, 2**19 + 1, rows - 1])
    values = floats(3, width)
    write_sparse(tmp_path / "table", dict(zip(picked * width * 4, values, strict=True)))
    table = external("w", TensorProto.FLOAT, [rows, width], "table")
    model = make_model(
        [helper.make_node("Gather", ["w", "i"], ["y"])], [declare("i", picked)], ["y"], [table]
    )
    engine = tenon.load(model.SerializeToString(), external_data_folder=tmp_path)
    np.testing.assert_array_equal(engine.run([picked])["y"], values)


def test_packed_external_data_is_unpacked(tmp_path):
    values = np.int8([-8, 7, -1, 0, 3]).astype(ml_dtypes.int4)
    (tmp_path / "codes").write_bytes(numpy_helper.from_array(values).raw_data)
    tensor = external("w", TensorProto.INT4, [5], "codes")
    model = make_model([helper.make_node("Identity", ["w"], ["y"])], [], ["y"], [tensor], 21)
    engine = tenon.load(model.SerializeToString(), external_data_folder=tmp_path)
    np.testing.assert_array_equal(engine.run()["y"], values)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    for place in (tmp_path, tmp_path / "data"):
        (place / "weights").write_bytes(WEIGHTS.tobytes())
    return tmp_path / "data"


def test_a_model_given_as_bytes_needs_a_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(tenon.Error, match="external_data_folder"):
        tenon.load(product())
    engine = tenon.load(product(), external_data_folder=".")
    monkeypatch.chdir("/")
    assert_multiplies(engine)
    assert_multiplies(pickle.loads(pickle.dumps(engine)))


def test_a_folder_replaces_that_of_the_model_s_file(folder, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(WEIGHTS.nbytes))
    (tmp_path / "model.onnx").write_bytes(product())
    assert_multiplies(tenon.load(tmp_path / "model.onnx", external_data_folder=folder))


def test_onnx_runtime_s_entry_for_the_folder_is_honoured(folder):
    options = onnxruntime.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(folder))
    (y,) = onnxruntime.InferenceSession(product(), options).run(None, {"x": X})
    np.testing.assert_allclose(y, X @ WEIGHTS, atol=1e-4)


@pytest.mark.parametrize("location", ["../weights", "link", "{above}/weights"])
def test_paths_stay_inside_the_given_folder(folder, location):
    (folder / "link").symlink_to("../weights")
    with pytest.raises(tenon.Error, match="outside the model's folder"):
        tenon.load(product(location.format(above=folder.parent)), external_data_folder=folder)


def test_a_cache_s_links_lead_to_its_own_blobs_and_no_others(tmp_path):
    snapshot = tmp_path / "ours/snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    for cache in ("ours", "theirs"):
        (tmp_path / cache / "blobs").mkdir(parents=True)
        (tmp_path / cache / "blobs/1f").write_bytes(WEIGHTS.tobytes())
        (snapshot / cache).symlink_to(f"../../../../{cache}/blobs/1f")
    assert_multiplies(tenon.load(product("ours"), external_data_folder=snapshot))
    with pytest.raises(tenon.Error, match="outside the model's folder"):
        tenon.load(product("theirs"), external_data_folder=snapshot)


def test_a_length_of_zero_means_the_whole_tensor(tmp_path):
    (tmp_path / "weights").write_bytes(bytes(8) + WEIGHTS.tobytes() + bytes(4))
    model = ModelProto.FromString(product(offset=8))
    model.graph.initializer[0].external_data.add(key="length", value="0")
    assert_multiplies(tenon.load(model.SerializeToString(), external_data_folder=tmp_path))


def test_an_empty_tensor_may_be_in_an_empty_file(tmp_path):
    (tmp_path / "nothing").touch()
    empty = external("w", TensorProto.FLOAT, (0, 40), "nothing")
    empty.external_data.add(key="length", value="0")
    nodes = [helper.make_node("Concat", ["x", "w"], ["y"], axis=0)]
    model = make_model(nodes, [declare("x", X)], ["y"], [empty]).SerializeToString()
    np.testing.assert_array_equal(tenon.load(model, external_data_folder=tmp_path).run(X)["y"], X)


def test_a_session_is_told_of_its_own_way_to_name_the_folder():
    with pytest.raises(tenon.Error, match=r"session entry session\.model_external_initializers"):
        onnxruntime.InferenceSession(product())
