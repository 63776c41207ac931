"""What the command says and does about the GPU back ends. A missing driver is a failure."""

import os

import numpy as np
import pytest
from cli_support import DIGITS, assert_refused, save_array, succeeded

MODEL = DIGITS / "model.onnx"


@pytest.fixture
def no_drivers(tmp_path):
    (tmp_path / "none").mkdir()
    names = ["OCL_ICD_VENDORS", "__EGL_VENDOR_LIBRARY_DIRS"]
    return os.environ | dict.fromkeys(names, str(tmp_path / "none"))


def row_of(text, backend):
    (row,) = (line for line in text.splitlines() if line.startswith(f"{backend} "))
    return row


@pytest.mark.parametrize("backend", ["gles", "opencl"])
class TestEachBackEnd:
    def test_software_renderers_are_marked(self, tenon, backend):
        text = succeeded(tenon("devices"))
        assert row_of(text, backend).split()[1] == "available"
        first_device = text.split(row_of(text, backend))[1].splitlines()[1]
        assert "device 0" in first_device
        for line in text.splitlines():
            assert "(software renderer)" in line or not ("llvmpipe" in line or "pthread" in line)

    def test_a_missing_driver_is_reported(self, tenon, backend, no_drivers):
        row = row_of(succeeded(tenon("devices", env=no_drivers)), backend)
        assert row.split()[1] == "unavailable"
        assert "driver" in row

    def test_without_a_driver_layers_fall_back_with_the_reason(self, tenon, backend, no_drivers):
        words = ["inspect", MODEL, "--backends", f"{backend},cpu"]
        assert "driver" in succeeded(tenon(*words, env=no_drivers))
        assert_refused(tenon(*words, "--device", f"{backend}=0", env=no_drivers), "driver")

    def test_the_share_of_multiply_adds_is_shown(self, tenon, backend):
        text = succeeded(tenon("inspect", MODEL, "--backends", backend, "--shape", "1x1x8x8"))
        assert [backend, "100.0%"] in [line.split()[0:4:3] for line in text.splitlines()]

    def test_digits_get_the_processors_scores(self, run_model, backend):
        images = [np.random.default_rng(0).uniform(0, 1, (5, 1, 8, 8)).astype("f4")]
        (scores,) = run_model(MODEL, images, "--backends", backend, "--strict")
        np.testing.assert_allclose(scores, run_model(MODEL, images)[0], atol=1e-5)


def test_tuning_shows_its_progress(tenon, tmp_path):
    image = save_array(tmp_path, np.zeros((1, 1, 8, 8), "f4"))
    result = tenon("run", MODEL, "--input", image, "--backends", "gles", "--tune")
    succeeded(result)
    assert f"tuning [{'#' * 40}]" in result.stderr


@pytest.mark.parametrize(
    ("words", "phrase", "status"),
    [
        ("--device gles", "BACKEND=DEVICE", 2),
        ("--device gles=0", "not a listed back end", 1),
        ("--device cpu=0", "has no devices", 1),
    ],
)
def test_a_wrong_choice_of_device_is_refused(tenon, words, phrase, status):
    assert_refused(tenon("inspect", MODEL, *words.split()), phrase, status=status)
