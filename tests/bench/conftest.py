import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def bench_module(monkeypatch):
    """Imports a module of bench/ by its name."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module


@pytest.fixture
def benchmark(build_folder, tmp_path, monkeypatch):
    """Runs the report. Its models are in tmp_path/models, and its test data in tmp_path."""
    (tmp_path / "models").mkdir()
    monkeypatch.setenv("TENON_TEST_DATA", str(tmp_path))

    def run(*arguments):
        folders = ["--build-dir", build_folder, "--models-dir", tmp_path / "models"]
        words = [sys.executable, ROOT / "bench/report.py", *folders, "--seconds", "0", *arguments]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    return run
