"""Runs each page's Python blocks, in order and in one namespace, in a folder with sample files."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def program_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))


def tflite_model():
    """A dense layer over an 8x8 image, with a signature."""
    sys.path.insert(0, str(ROOT / "tests/formats"))
    import tflite_models as models

    operands = [models.fed(np.float32, 1, 8, 8, 1), models.stored(np.float32, 10, 64), None]
    model = models.OneOperator("FULLY_CONNECTED", operands).model()

    def aliases(name, tensors):
        return [models.schema.TensorMapT(name, tensors[0])]

    graph = model.subgraphs[0]
    inputs, outputs = aliases("image", graph.inputs), aliases("scores", graph.outputs)
    model.signatureDefs = [models.schema.SignatureDefT(inputs, outputs, "serving_default")]
    return models.serialize(model)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.ray] if page.stem == "ray" else [])
        for page in PAGES
        if program_of(page)
    ],
)
def test_the_python_blocks_run(page, tmp_path):
    program = program_of(page)
    shutil.copy(DIGITS / "model.onnx", tmp_path)
    shutil.copy(DIGITS / "labels.txt", tmp_path)
    (tmp_path / "images").mkdir()
    shutil.copy(DIGITS / "seven.png", tmp_path / "images")
    if "model.tflite" in program:
        (tmp_path / "model.tflite").write_bytes(tflite_model())
    (tmp_path / "page.py").write_text(program)
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
