"""The side-by-side benchmark's checks of outputs. Nothing here depends on a time."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"


@pytest.fixture
def benchmark(tenon):
    build = Path(tenon("--version").args[0]).parent

    def run(model):
        words = [ROOT / "bench/report.py", "--build-dir", build, "--seconds", "0", model]
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False)

    return run


def test_the_table_has_every_runtime(benchmark):
    result = benchmark(DIGITS / "model.onnx")
    assert result.returncode == 0, result.stderr
    assert re.search(r"\| Tenon .*\| \d\.\de[-+]\d+ \|", result.stdout)
    assert re.search(r"\| ONNX Runtime .*\dx \| oracle", result.stdout)
    assert re.search(r"\| LiteRT .*cannot read ONNX", result.stdout)
    assert "| OpenVINO" in result.stdout


def test_a_wrong_output_fails_the_benchmark(benchmark, tmp_path):
    shutil.copy(DIGITS / "model.onnx", tmp_path)
    np.save(tmp_path / "output_0.npy", np.ones((1, 10), "f4"))
    (tmp_path / "case.json").write_text(json.dumps({"outputs": [{"atol": 0.01}]}))
    result = benchmark(tmp_path / "model.onnx")
    assert result.returncode == 1
    assert re.search(r"\| Tenon .*over the tolerance", result.stdout)
