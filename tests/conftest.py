"""Fixtures that every Python test may use."""

import functools
import gc
import itertools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from seed_files import SeedFiles

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(os.environ.get("TENON_COMMAND", ROOT / "build/test/tenon")).resolve()
TEST_DATA = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared")).resolve()

pytest.register_assert_rewrite("cli_support", "published_cases")

# ONNX Runtime is an oracle in some tests, and must not report on them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_addoption(parser):
    parser.addoption("--rewrite", action="store_true", help="bring generated files up to date")
    parser.addoption("--save-seeds", metavar="DIR", help="keep the tests' files for scripts/fuzz")


def pytest_sessionstart():
    gc.disable()


def pytest_collection_finish():
    """The thousands of cases live to the end, so Python's collector need never walk them."""
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session")
def seed_files(request, tmp_path_factory):
    folder = request.config.getoption("--save-seeds")
    return folder and SeedFiles(folder, tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def save_loaded_models(request, seed_files, monkeypatch):
    """The models of ONNX's own test suite are not ours, and stay out."""
    if seed_files and not request.path.stem.endswith(
        ("node_cases", "onnx_backend", "operator_page")
    ):
        from tenon import Network

        load = Network.load.__func__

        @functools.wraps(load)
        def save_and_load(cls, model, **options):
            seed_files.offer(model)
            return load(cls, model, **options)

        monkeypatch.setattr(Network, "load", classmethod(save_and_load))


@pytest.fixture(scope="session")
def rewrite(request):
    """Whether a test of a generated file should write it before it checks it."""
    return request.config.getoption("--rewrite")


@pytest.fixture(scope="session")
def tenon(seed_files):
    """Runs the command with these arguments. Keywords go to subprocess.run."""

    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        words = [str(word) for word in (COMMAND, *arguments)]
        for word in words if seed_files else ():
            seed_files.offer(word)
        return subprocess.run(words, encoding="utf-8", timeout=600, check=False, **options)

    return run


@pytest.fixture
def run_model(tenon, tmp_path):
    """Runs a model, given as bytes or a path, on arrays, and returns its outputs in order."""
    calls = itertools.count()

    def run(model, inputs, *arguments):
        folder = tmp_path / f"run_{next(calls)}"
        folder.mkdir()
        if isinstance(model, bytes):
            (folder / "model").write_bytes(model)
            model = folder / "model"
        words = ["run", model, "--output-dir", folder, *arguments]
        for index, array in enumerate(inputs):
            np.save(folder / f"input_{index}.npy", array)
            words += ["--input", folder / f"input_{index}.npy"]
        result = tenon(*words)
        if result.returncode != 0:
            raise RuntimeError(f"exit status {result.returncode}: {result.stderr}")
        count = len(list(folder.glob("output_*.npy")))
        return [np.load(folder / f"output_{index}.npy") for index in range(count)]

    return run


@pytest.fixture(scope="session")
def shared_data():
    """The folder of published models and inputs, which is not part of the project."""
    if not (TEST_DATA / "cases").is_dir():
        pytest.skip(f"no test data in {TEST_DATA}: set TENON_TEST_DATA to its folder")
    return TEST_DATA


@pytest.fixture(scope="session")
def build_folder():
    """The build that the command under test is in, with its libtenon.so."""
    return COMMAND.parent
