"""Files that are not models, or not whole ones."""

import gzip
import io
import os
import pickle
import tarfile
import zipfile

import numpy as np
import onnx_models
import pytest
import tflite_models
from comparison import assert_outputs, refusal
from PIL import Image

X, ADDEND = onnx_models.fed(3000), onnx_models.floats(3000, low=0)
MODELS = {
    "ONNX": onnx_models.node("Add", 13, X, ADDEND).model().SerializeToString(),
    "TFLite": tflite_models.serialize(
        tflite_models.OneOperator(
            "ADD", [tflite_models.Tensor(X.array, is_fed=True), tflite_models.Tensor(ADDEND)]
        ).model()
    ),
}


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def write_zip(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("data.pkl", b"")


def write_tar(stream):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))


def image(kind):
    return written(lambda stream: Image.new("RGB", (2, 2)).save(stream, kind))


FOREIGN = {
    "empty; download": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html></html>",
    "it is text": b"Entry not found",
    "PyTorch": written(write_zip),
    "tar archive": written(write_tar),
    "gzip": gzip.compress(MODELS["ONNX"]),
    "pickle": pickle.dumps({}),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(50),
    # The length of this header starts with the byte that an ONNX model starts with.
    "safetensors": (264).to_bytes(8, "little") + b"{}".ljust(264),
    "NumPy array": written(lambda stream: np.save(stream, ADDEND)),
    "PNG image": image("PNG"),
    "JPEG image": image("JPEG"),
    "BMP image": image("BMP"),
    "not a TFLite, ONNX or Arm NN model": bytes(1000),
}


@pytest.mark.parametrize("words", FOREIGN)
def test_a_foreign_file_is_recognised(tenon, tmp_path, words):
    assert words in refusal(tenon, tmp_path / "model.onnx", FOREIGN[words])


def test_a_path_that_is_not_a_file_is_refused(tenon, tmp_path):
    assert "check the path" in refusal(tenon, tmp_path / "absent.onnx")
    assert "it is a directory" in refusal(tenon, tmp_path)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read any file")
def test_an_unreadable_file_is_refused(tenon, tmp_path):
    path = tmp_path / "model.onnx"
    path.touch(mode=0)
    assert "check the permissions" in refusal(tenon, path)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("length", [12, 200, 6000, -6])
def test_a_truncated_model_is_called_so(tenon, tmp_path, kind, length):
    message = refusal(tenon, tmp_path / "model", MODELS[kind][:length])
    assert message.startswith(f"not a valid {kind} model: ")
    assert "truncated" in message
    assert message.endswith("download or export it again")


@pytest.mark.parametrize(("kind", "name"), [("ONNX", "model.tflite"), ("TFLite", "модель.onnx")])
def test_the_content_tells_the_format(run_model, tmp_path, kind, name):
    (tmp_path / name).write_bytes(MODELS[kind])
    assert_outputs(run_model, tmp_path / name, [X.array], [X.array + ADDEND])


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_may_come_through_a_pipe(tenon, tmp_path, kind):
    np.save(tmp_path / "x.npy", X.array)
    source, sink = os.pipe()
    with open(source, "rb") as stream:
        with open(sink, "wb") as writer:
            writer.write(MODELS[kind])
        arguments = ["--input", tmp_path / "x.npy", "--output-dir", tmp_path]
        result = tenon("run", "/dev/stdin", *arguments, stdin=stream)
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), X.array + ADDEND)


def test_names_from_a_model_cannot_break_the_message(tenon, tmp_path):
    model = onnx_models.node("Two\nLines\x1b[0m\0!", 13, X).model().SerializeToString()
    message = refusal(tenon, tmp_path / "model", model)
    assert message.isprintable()
    assert message.endswith("export the model without what is unsupported")
