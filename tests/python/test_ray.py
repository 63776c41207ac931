"""The predictor on its own, and, in the tests marked `ray`, on a local instance of Ray."""

import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import tenon
from tenon import ops
from tenon.ray import Predictor, local_instance

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MODEL = EXAMPLES / "digits/model.onnx"
PIXELS = np.rint(load_digits().images[:48] / 16 * 255).astype(np.uint8)
IMAGES = (PIXELS[:, None] / 255).astype(np.float32)


@pytest.fixture(scope="module")
def expected():
    return tenon.load(MODEL).run(IMAGES)["probabilities"]


def objects(*values):
    column = np.empty(len(values), object)
    for row, value in enumerate(values):
        column[row] = value
    return column


def engine_of(dtype, shape, build):
    network = tenon.Network()
    network.add_output("y", build(network, network.add_input("x", dtype, shape)))
    return tenon.compile(network)


def test_importing_does_not_import_ray():
    program = "import sys, tenon, tenon.ray; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("batch_size", [None, 1, 5])
def test_open_and_fixed_batches_give_each_row_its_own_result(batch_size, expected):
    engine = tenon.load(MODEL, input_shapes={"image": [batch_size, 1, 8, 8]})
    engine = pickle.loads(pickle.dumps(engine))
    assert engine.inputs[0].shape == (batch_size, 1, 8, 8)
    result = Predictor(engine)({"image": IMAGES, "id": np.arange(48)})
    assert list(result) == ["id", "probabilities", "error"]
    assert list(result["error"]) == [""] * 48
    np.testing.assert_allclose(result["probabilities"], expected, atol=1e-6)


def test_no_row_sees_the_state_of_another():
    def accumulate(network, x):
        total = network.add(ops.Binary("add"), network.add_state("total", [[100.0]]), x)
        network.update_state("total", total)
        return total

    predictor = Predictor(engine_of("f4", (1, 1), accumulate))
    for _ in range(2):
        assert predictor({"x": np.float32([[1], [2], [3]])})["y"].tolist() == [[101], [102], [103]]


def test_bad_rows_get_an_error_and_spare_the_others(expected):
    good = IMAGES[0]
    batch = {
        "pixels": objects(good, good, None, good[:, :3], good.astype(np.float64), IMAGES[5]),
        "fault": objects(None, "unreadable", "", float("nan"), "", np.float32("nan")),
    }
    predictor = Predictor(
        MODEL, input_columns={"image": "pixels"}, error_column="fault", keep_inputs=True
    )
    result = predictor(batch)
    assert result["pixels"] is batch["pixels"]
    assert list(result["fault"][[0, 1, 5]]) == ["", "unreadable", ""]
    assert all("'image'" in error for error in result["fault"][2:5])
    assert np.isnan(result["probabilities"][1:5]).all()
    np.testing.assert_allclose(result["probabilities"][[0, 5]], expected[[0, 5]], atol=1e-6)


@pytest.mark.parametrize("count", [0, 2])
def test_a_batch_with_nothing_to_run_keeps_the_columns_form(count):
    result = Predictor(MODEL)({"image": objects(*[None] * count)})
    assert result["probabilities"].shape == (count, 10)
    assert result["probabilities"].dtype == np.float32


def test_one_rows_values_do_not_fail_its_batch():
    engine = engine_of("int64", [None], lambda net, x: net.add(ops.Gather(), [10, 20, 30], x))
    result = Predictor(engine)({"x": np.array([2, 7, 0])})
    assert result["y"].tolist() == [30, 0, 10]
    assert [bool(error) for error in result["error"]] == [False, True, False]


def test_rows_may_differ_in_shape():
    engine = engine_of("int64", [None, None], lambda net, x: net.add(ops.Concat(axis=1), x, x))
    result = Predictor(engine)({"x": objects([1], [2, 3], [4])})
    assert [row.tolist() for row in result["y"]] == [[1, 1], [2, 3, 2, 3], [4, 4]]


def test_misuse_raises():
    with pytest.raises(ValueError, match="no input 'picture'"):
        Predictor(MODEL, input_columns={"picture": "pixels"})
    with pytest.raises(ValueError, match="needs the column 'image'"):
        Predictor(MODEL)({"pixels": IMAGES})
    with pytest.raises(ValueError, match="would replace"):
        Predictor(MODEL)({"image": IMAGES, "probabilities": np.arange(48)})
    with pytest.raises(ValueError, match="first axis must be the batch"):
        Predictor(engine_of("int64", [], lambda net, x: x))
    doubled = engine_of("int64", [None], lambda net, x: net.add(ops.Concat(axis=0), x, x))
    with pytest.raises(ValueError, match="cannot be split into rows"):
        Predictor(doubled)({"x": np.arange(3)})


@pytest.mark.ray
def test_two_workers_share_the_rows(tmp_path, expected):
    import ray

    class Witnessed(Predictor):
        def __call__(self, batch):
            # Each waits for the other, so that the first to start cannot take every batch.
            (tmp_path / str(os.getpid())).touch()
            deadline = time.monotonic() + 120
            while len(list(tmp_path.iterdir())) < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
            return {**super().__call__(batch), "process": np.full(len(batch["id"]), os.getpid())}

    items = [
        {"id": k, "image": image, "error": "unreadable" if k == 7 else None}
        for k, image in enumerate(IMAGES)
    ]
    with local_instance(cpus=2):
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        assert ray.get_runtime_context().gcs_address.startswith("127.0.0.1:")
        results = ray.data.from_items(items, override_num_blocks=16).map_batches(
            Witnessed,
            fn_constructor_args=(tenon.load(MODEL, threads=1),),
            batch_size=3,
            compute=ray.data.ActorPoolStrategy(size=2),
        )
        rows = sorted(results.take_all(), key=lambda row: row["id"])
    assert not ray.is_initialized()
    assert len({row["process"] for row in rows} - {os.getpid()}) == 2
    assert [row["error"] for row in rows] == [item["error"] or "" for item in items]
    wanted = np.where(np.arange(48)[:, None] == 7, np.nan, expected)
    np.testing.assert_allclose([row["probabilities"] for row in rows], wanted, atol=1e-6)


def classify_folder(*arguments):
    words = [sys.executable, EXAMPLES / "ray/classify_folder.py", MODEL, *arguments]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, check=False)


@pytest.mark.ray
def test_the_example_classifies_a_folder(tmp_path, expected):
    import pyarrow.parquet

    for k, pixels in enumerate(PIXELS):
        image = Image.fromarray(pixels)
        forms = [image, image.convert("RGB"), Image.fromarray(pixels.astype(np.uint16) * 257)]
        forms[k % 3].save(tmp_path / f"{k:02}.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "00.png").read_bytes()[:50])
    (tmp_path / "gone.png").symlink_to("nowhere")
    (tmp_path / os.fsdecode(b"text\xff.jpg")).write_text("not an image")
    (tmp_path / "notes.txt").write_text("not listed")
    labels, output = EXAMPLES / "digits/labels.txt", tmp_path / "classes.parquet"
    result = classify_folder(tmp_path, output, "--labels", labels, "--top=2", "--batch-size=8")
    assert result.returncode == 0, result.stderr
    assert "51 rows, 3 with an error" in result.stdout
    assert "51/51" in result.stderr

    rows = sorted(pyarrow.parquet.read_table(output).to_pylist(), key=lambda row: row["path"])
    names = labels.read_text().splitlines()
    for row, scores in zip(rows[:48], expected, strict=True):
        assert row["error"] is None
        assert row["classes"] == np.argsort(-scores)[:2].tolist()
        assert row["labels"] == [names[index] for index in row["classes"]]
        np.testing.assert_allclose(row["scores"], scores[row["classes"]], atol=1e-6)
    assert [Path(row["path"]).name for row in rows[48:]] == ["cut.png", "gone.png", r"text\xff.jpg"]
    assert all(row["error"] and row["classes"] is None for row in rows[48:])


@pytest.mark.ray
def test_the_example_refuses_labels_of_another_model(tmp_path):
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    output = tmp_path / "classes.parquet"
    result = classify_folder(EXAMPLES / "digits", output, "--labels", tmp_path / "labels.txt")
    assert result.returncode == 1
    assert "2 labels, and the model has 10 classes" in result.stderr
    assert not output.exists()


@pytest.mark.ray
@pytest.mark.parametrize("name", ["labels.txt", "seven.png"])
def test_the_example_keeps_the_files_that_it_reads(tmp_path, name):
    folder = shutil.copytree(EXAMPLES / "digits", tmp_path / "digits")
    result = classify_folder(folder, folder / name, "--labels", folder / "labels.txt")
    assert result.returncode == 1
    assert "would replace" in result.stderr
    assert (folder / name).read_bytes() == (EXAMPLES / "digits" / name).read_bytes()


@pytest.fixture
def read_blue(tmp_path, monkeypatch):
    """One pixel of (0, 102, 255), as the example gives it to such an input."""
    monkeypatch.syspath_prepend(EXAMPLES / "ray")
    from image_input import ImageInput
    from pixel_scaling import Scaling

    def read(dtype, quantization=None, given=None, shape=(1, 4, 5, 3), **stated):
        Image.new("RGB", (20, 9), (0, 102, 255)).save(tmp_path / "blue.png")
        quantization = quantization and tenon.Quantization(*quantization)
        port = tenon.Port("x", np.dtype(dtype), shape, quantization, ())
        metadata = {f"input.0.{key}": value for key, value in stated.items()}
        given = Scaling(*given) if isinstance(given, tuple) else given
        values = ImageInput(port, metadata, given).read(tmp_path / "blue.png")
        assert (values.dtype, values.shape) == (dtype, shape[1:])
        return values[:, 2, 2] if shape[1] == 3 else values[2, 2]

    return read


@pytest.mark.parametrize(
    ("dtype", "details", "pixel"),
    [
        ("float32", {"shape": (None, 3, 4, 5), "given": "zero-to-one"}, [0, 0.4, 1]),
        ("float32", {"given": ([0, 2, 5], [2]), "mean": "9", "std": "9"}, [0, 50, 125]),
        ("float32", {"shape": (1, 4, 5), "given": ([0], [1])}, 89),
        ("float32", {"pixel_format": "bgr", "mean": "127.5", "std": "127.5"}, [1, -0.2, -1]),
        ("float32", {"pixel_format": "bgr", "given": "imagenet"}, [2.64, -0.25, -2.117904]),
        ("float32", {"gamma": "linear", "given": "zero-to-one"}, [0, 0.1328683, 1]),
        ("uint8", {"shape": (1, 6, 5, 4), "quantization": (1 / 128, 128)}, [0, 102, 255, 255]),
        ("uint8", {"mean": "127.5", "std": "127.5"}, [0, 102, 255]),
        ("int8", {"quantization": (1 / 255, -128)}, [-128, -26, 127]),
        ("int8", {"quantization": (0.5, 9), "given": ([0], [3])}, [9, 77, 127]),
        ("int16", {"quantization": (0.001, 0), "mean": "0", "std": "255"}, [0, 400, 1000]),
        ("uint8", {"quantization": (1, 0), "mean": "0", "std": "255"}, [0, 102, 255]),
        ("int32", {}, [0, 102, 255]),
    ],
)
def test_the_example_takes_layout_and_scaling_from_the_model(read_blue, dtype, details, pixel):
    np.testing.assert_allclose(read_blue(dtype, **details), pixel, 1e-6)


@pytest.mark.parametrize(
    ("dtype", "quantization"),
    [("float32", None), ("uint16", None), ("int16", (2**-15, 0)), ("int8", (0.0187, -14))],
)
def test_the_example_guesses_no_range(read_blue, dtype, quantization):
    with pytest.raises(ValueError, match="--pixel-range"):
        read_blue(dtype, quantization)


@pytest.mark.parametrize(
    ("quantization", "details", "phrase"),
    [
        ((1, 0), {"given": "zero-to-one"}, "fractions"),
        ((1 / 255, 0), {"mean": "127.5", "std": "127.5"}, "does not fit"),
        ((0.5, 0), {"mean": "0", "std": "255"}, "does not fit"),
    ],
)
def test_the_example_refuses_a_range_that_does_not_fit(read_blue, quantization, details, phrase):
    with pytest.raises(ValueError, match=phrase):
        read_blue("uint8", quantization, **details)
