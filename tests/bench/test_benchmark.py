"""The side-by-side benchmark's reports and checks of outputs. Nothing here depends on a time."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"


@pytest.fixture
def convolutions(tmp_path):
    """Two 3x3 convolutions on a 1x8x6x6 image."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        convolutions (float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y) {
            middle = Conv <pads = [1, 1, 1, 1]> (x, first)
            y = Conv <pads = [1, 1, 1, 1]> (middle, second)
        }""")
    random = np.random.default_rng(0)
    for name in ("first", "second"):
        weights = random.choice(np.float32([-1, 1]), (8, 8, 3, 3))
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, tmp_path / "float.onnx")
    return tmp_path / "float.onnx"


def test_the_table_has_every_runtime(benchmark):
    result = benchmark(DIGITS / "model.onnx")
    assert result.returncode == 0, result.stderr
    assert re.search(r"\| Tenon .*\| \d\.\de[-+]\d+ \|", result.stdout)
    assert re.search(r"\| ONNX Runtime .*\dx \| oracle", result.stdout)
    assert re.search(r"\| LiteRT .*cannot read ONNX", result.stdout)
    for peer in ("OpenVINO", "ncnn", "MNN"):
        assert re.search(rf"^\| \S+ +\| {peer} ", result.stdout, re.MULTILINE)
    assert re.search(r"model.onnx` \| [\d.]+ \| \d+% \| [\d.]+ \([\d.]+x\) \| - ", result.stdout)
    assert re.search(r"Peak: [\d.]+ GFLOP/s in float32", result.stdout)


def test_a_wrong_output_fails_the_benchmark(benchmark, tmp_path):
    shutil.copy(DIGITS / "model.onnx", tmp_path)
    np.save(tmp_path / "output_0.npy", np.ones((1, 10), "f4"))
    (tmp_path / "case.json").write_text(json.dumps({"outputs": [{"atol": 0.01}]}))
    result = benchmark(tmp_path / "model.onnx")
    assert result.returncode == 1
    assert re.search(r"\| Tenon .*over the tolerance", result.stdout)


def test_a_quantized_model_is_judged_by_the_exact_oracle(benchmark, convolutions, tmp_path):
    quantized = tmp_path / "quantized.onnx"
    words = [sys.executable, ROOT / "bench/models/quantize.py", convolutions, quantized]
    subprocess.run(words, capture_output=True, check=True)
    result = benchmark(quantized)
    assert result.returncode == 0, result.stdout + result.stderr
    # The ONNX Runtime that is timed is checked like any other peer.
    assert re.search(r"\| ONNX Runtime .*\dx \| \d\.\de", result.stdout)
    assert re.search(r"Peak: [\d.]+ GOP/s in 8 bits", result.stdout)


def test_scaling_grows_the_batch_and_the_image(benchmark, convolutions):
    result = benchmark("--scaling", convolutions)
    assert result.returncode == 0, result.stderr
    rows = [line.split(" | ") for line in result.stdout.splitlines() if line.startswith("| `")]
    work = {row[1]: row[5] for row in rows}
    assert work == {"1x8x6x6": "1.00x", "8x8x6x6": "8.00x", "1x8x12x30": "10.00x"}
    assert float(rows[2][4]) > float(rows[0][4]) > 0
