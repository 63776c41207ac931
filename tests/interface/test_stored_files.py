"""What users stored with a release opens, whole, in every later one.

Each folder of stored/ was written by the release that it is named for, and is never written again.
"""

import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenon

STORED = Path(__file__).resolve().parent / "stored/0.1.0"
# A folder for each kind of layer: a file of `ISerializer`'s, and what the built network computed.
LAYERS = zipfile.Path(STORED / "armnn_layers.zip")


def arrays(folder, side):
    files = sorted((f for f in folder.iterdir() if f.name.startswith(side)), key=lambda f: f.name)
    return [np.load(file.open("rb")) for file in files]


def assert_close(actual, expected):
    assert (actual.dtype, actual.size) == (expected.dtype, expected.size)
    if expected.dtype.kind == "f":
        assert_allclose(actual.ravel(), expected.ravel(), rtol=1e-5, atol=1e-5)
    else:
        assert_array_equal(actual.ravel(), expected.ravel())


@pytest.mark.parametrize("case", list(LAYERS.iterdir()), ids=lambda case: case.name)
def test_an_armnn_file_computes_what_its_network_did(case):
    engine = tenon.load((case / "model.armnn").read_bytes())
    outputs = engine.run({f"input_{k}": x for k, x in enumerate(arrays(case, "input"))})
    expected = arrays(case, "output")
    assert len(outputs) == len(expected) > 0
    for index, values in enumerate(expected):
        assert_close(outputs[f"output_{index}"], values)


def test_an_armnn_file_keeps_its_names_its_ids_and_the_table_that_only_tenon_has():
    network = tenon.Network.load(STORED / "broadcast.armnn")
    assert (network.metadata["armnn.input.0.id"], network.metadata["armnn.output.0.id"]) == (
        "7",
        "9",
    )
    assert {"rows", "add"} <= {layer.name for layer in network.layers}
    outputs = tenon.compile(network).run({"row": [[1, 2, 3]]})
    assert outputs["sum"].tolist() == [[11, 22, 33], [41, 52, 63]]


@pytest.fixture
def unpickle(tmp_path, monkeypatch):
    """The pickles' absolute paths are in /proc/self/cwd, and so in this copy of the folder."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return lambda name: pickle.loads(Path(f"engine_{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["path", "bytes", "external_path", "external_bytes"])
def test_a_pickled_engine_runs_and_pickles_again(unpickle, name):
    engine = unpickle(name)
    for copy in (engine, pickle.loads(pickle.dumps(engine))):
        # Relu(x @ [[1, 2], [3, -4]])
        assert copy.run([[[1, 1], [5, 2]]])["y"].tolist() == [[4, 0], [11, 2]]


def test_a_pickled_engine_keeps_its_options(unpickle):
    """It names all of that release's options but `cores`, which depend on the machine."""
    engine = unpickle("options")
    assert (engine.threads, engine.inputs[0].shape) == (2, (1, 2))
    outputs = engine.run([[[1, 1]]])
    assert (outputs["y"].tolist(), outputs["product"].tolist()) == ([[4, 0]], [[4, -2]])


def test_a_pickled_engine_keeps_its_signature(unpickle):
    (old_total,) = unpickle("signature").run([[0]]).values()
    assert old_total.tolist() == [10, -20, 30]


@pytest.mark.parametrize("name", ["variable", "lstm", "lstm_int8"])
def test_a_saved_state_continues_its_stream(name):
    """The expected output is LiteRT's, for the second of two runs."""
    next_run = np.load(STORED / f"{name}_next_run.npz")
    context = tenon.load(STORED / f"{name}.tflite").create_context()
    (from_the_start,) = context.run([next_run["input"]]).values()
    assert not np.allclose(from_the_start, next_run["output"], atol=1e-3)
    context.restore_state(dict(np.load(STORED / f"{name}_state.npz")))
    (continued,) = context.run([next_run["input"]]).values()
    assert_close(continued, next_run["output"])


def test_a_weight_cache_is_used_or_rebuilt_within_its_bound(tmp_path):
    """The stored entry is for these weights."""
    weights = (np.arange(128 * 128, dtype="f4") % 7).reshape(128, 128)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "g (float[1, 128] x) => (float[1, 128] y) { y = MatMul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    shutil.unpack_archive(STORED / "weight_cache.zip", tmp_path)
    x = np.arange(128, dtype="f4")[None]
    for _ in range(2):
        engine = tenon.load(model.SerializeToString(), cache_dir=tmp_path, max_cache_bytes=100_000)
        assert_array_equal(engine.run(x)["y"], x @ weights)
        (entry,) = tmp_path.iterdir()
        assert str(entry) in Path("/proc/self/maps").read_text()
