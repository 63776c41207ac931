"""The bundled example."""

import runpy

import numpy as np
from cli_support import DIGITS, succeeded
from PIL import Image


def test_the_bundled_image_is_a_seven(tenon):
    words = "run model.onnx --input seven.png --top 3 --labels labels.txt"
    lines = succeeded(tenon(*words.split(), cwd=DIGITS)).splitlines()
    assert len(lines) == 3
    score, index, label = lines[0].split()
    assert (index, label) == ("7", "seven")
    assert float(score) > 0.9


def test_the_stated_accuracy_is_the_models(run_model):
    _, images, _, digits = runpy.run_path(str(DIGITS / "train.py"))["load_split"]()
    (scores,) = run_model(DIGITS / "model.onnx", [images])
    correct = np.sum(scores.argmax(axis=1) == digits)
    assert f"classifies {correct} correctly" in (DIGITS / "README.md").read_text()
    bundled = np.array(Image.open(DIGITS / "seven.png"))
    assert any(np.array_equal(np.rint(image[0] * 255), bundled) for image in images)
