"""bench/check's verdicts, on small stand-ins for a pretrained model."""

import re
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest

SCRIPT = Path(__file__).parents[2] / "bench/check_pretrained.py"


@pytest.fixture
def check(tmp_path):
    def run(body):
        header = '<ir_version: 10, opset_import: ["": 19]>'
        text = f"{header} g (float[n, 3, 224, 224] pixels) => (float[n, 3, 224, 224] y) {{{body}}}"
        onnx.save(onnx.parser.parse_model(text), tmp_path / "vit.dynamo.onnx")
        words = [sys.executable, SCRIPT, "--models-dir", tmp_path, "vit.dyn*"]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    return run


def test_a_match_passes_and_layers_on_reference_are_listed(check):
    result = check("a = Cast<to = 11>(pixels) b = Sin(a) y = Cast<to = 1>(b)")
    assert result.returncode == 0, result.stderr
    assert len(re.findall(r"\| vit.dynamo .*\| matches \|", result.stdout)) == 2
    assert re.search(r"On reference in vit.dynamo: .*1 Sin", result.stdout)


def test_a_mismatch_fails(check):
    # The runtimes have different generators.
    result = check("y = RandomUniformLike<seed = 1.0>(pixels)")
    assert result.returncode == 1
    assert "MISMATCH" in result.stdout


def test_a_model_that_does_not_load_fails(check):
    result = check("y = Unheard(pixels)")
    assert result.returncode == 1
    assert re.search(r"FAILED: .*Unheard", result.stdout)
