"""The GPU back ends on software drivers, whose compilers are slow. `scripts/test gpu` runs this.

A missing driver is a failure.
"""

import json
import os
import subprocess
import sys

import pytest
from cli_support import ROOT, succeeded
from published_cases import CORE_CASES, assert_recorded, load_inputs

BACKENDS = ["gles", "opencl"]
SUITES = (
    "ByteProducts Conversions Convolutions Elementwise EveryBackend Fusion Logic MatMuls Movement "
    "Pooling Reductions Resize Softmax Types Views"
)
TOO_LARGE_TO_SIMULATE = "*AcrossBlocks*:*Winograd*:*AtEveryValue*:*WithoutSaturating"


@pytest.fixture
def run_harness(build_folder):
    def run(backend, most_cases, *wrapper, left_out="", **variables):
        pattern = ":".join(f"{suite}.*" for suite in SUITES.split()) + f"-{left_out}"
        variables |= {"TENON_EXPECTED_DEVICE": backend, "TENON_MOST_CASES": str(most_cases)}
        done = subprocess.run(
            [*wrapper, build_folder / "tests/tenon_api_tests", f"--gtest_filter={pattern}"],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        assert f"from {len(SUITES.split())} test suites ran" in done.stdout
        return done.stdout

    return run


def test_the_harness_passes_on_gles_with_valid_shaders(run_harness, tmp_path):
    run_harness("gles", 1000, MESA_SHADER_DUMP_PATH=str(tmp_path))
    shaders = [path.rename(path.with_suffix(".comp")) for path in tmp_path.glob("CS_*")]
    assert len(shaders) > 100
    done = subprocess.run(["glslangValidator", *shaders], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sample_of_the_harness_passes(run_harness, backend):
    run_harness(backend, 6)


def test_the_harness_passes_on_opencl(run_harness):
    run_harness("opencl", 1000)


def test_the_kernels_are_clean_under_oclgrind(run_harness, tmp_path):
    # It reports an invalid access in its log, and not by its status.
    log = tmp_path / "log"
    words = ["oclgrind", "--data-races", "--uniform-writes", "--log", log]
    run_harness("opencl", 6, *words, left_out=TOO_LARGE_TO_SIMULATE)
    assert log.read_text() == ""


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", CORE_CASES)
def test_core_models_run_on_the_device(tenon, run_model, shared_data, backend, case):
    model = next((shared_data / "cases/core" / case).glob("model.*"))
    inputs = load_inputs(model)
    words = ["--backends", f"{backend},cpu"]
    assert_recorded(model, run_model(model, inputs, *words))
    shapes = [f"--shape={'x'.join(map(str, array.shape))}" for array in inputs]
    report = json.loads(succeeded(tenon("inspect", model, "--json", *words, *shapes)))
    assert report["multiply_adds"][backend] >= 0.95 * sum(report["multiply_adds"].values())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("group", ["broad", "edge"])
def test_other_models_pass_with_fall_back(run_model, shared_data, backend, group):
    folders = sorted(path.parent for path in shared_data.glob(f"cases/{group}/*/case.json"))
    assert folders
    failures = {}
    for folder in folders:
        model = next(folder.glob("model.*"))
        try:
            outputs = run_model(model, load_inputs(model), "--backends", f"{backend},cpu")
            assert_recorded(model, outputs)
        except (AssertionError, RuntimeError) as error:
            failures[folder.name] = str(error)
    assert failures == {}


def test_the_benchmark_checks_its_classifiers_on_both():
    words = [sys.executable, ROOT / "bench/gpu_report.py", "--seconds", "0"]
    text = succeeded(subprocess.run(words, capture_output=True, text=True))
    for backend in BACKENDS:
        assert f"`mobilenet_v2` | `{backend}`, 100 of 100 layers" in text
        assert f"`resnet50` | `{backend}`, 122 of 122 layers" in text
