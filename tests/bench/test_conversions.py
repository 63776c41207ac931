"""The cache of converted models, with small programs in place of the peers' converters."""

import os
import subprocess
import sys

import numpy as np
import pytest

COPY = "import shutil; shutil.copy('model.onnx', 'product')"


@pytest.fixture
def conversions(bench_module):
    return bench_module("peers.conversions")


@pytest.fixture
def convert(conversions, bench_module, tmp_path):
    def run(program, content=b"first", shape=(1, 3), package="pytest"):
        (tmp_path / "source").write_bytes(content)
        model = bench_module("models.suite").Model("name", tmp_path / "source")
        converter = conversions.Converter(
            package,
            lambda _, script: [sys.executable, "-c", program, str(script.calls[0]["x"].shape)],
            ("product",),
        )
        script = bench_module("models.script").Script([{"x": np.zeros(shape)}], ["y"])
        return conversions.convert(converter, model, script, tmp_path / "cache")

    return run


def test_a_conversion_is_kept_until_the_model_or_its_shape_changes(convert):
    convert(COPY).write_bytes(b"kept")
    assert convert(COPY).read_bytes() == b"kept"
    assert convert(COPY, content=b"second").read_bytes() == b"second"
    assert convert(COPY, shape=(2, 3)).read_bytes() == b"first"


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("print('NOT_SUPPORTED_OP: ARG_MAX'); print('Bye')", "failed: NOT_SUPPORTED_OP: ARG_MAX"),
        (f"{COPY}; raise SystemExit('half done')", "failed: half done"),
        ("import signal; signal.raise_signal(signal.SIGUSR1)", "crashed"),
        ("import mmap; mmap.mmap(-1, 7 << 30, mmap.MAP_PRIVATE)", "failed: .*allocate memory"),
    ],
)
def test_a_failure_is_kept_with_its_reason(conversions, convert, tmp_path, program, reason):
    attempts = tmp_path / "attempts"
    for _ in range(2):
        with pytest.raises(conversions.ConversionError, match=reason):
            convert(f"print(end='.', file=open({str(attempts)!r}, 'a'), flush=True); {program}")
    assert attempts.read_text() == "."


def test_an_interrupted_conversion_keeps_nothing(conversions, convert, tmp_path):
    with pytest.raises(conversions.ConversionError, match="crashed"):
        convert("import signal; signal.raise_signal(signal.SIGTERM)")
    assert not list((tmp_path / "cache").iterdir())


def test_an_absent_converter_is_named(conversions, convert):
    with pytest.raises(conversions.ConversionError, match="absent-converter is not installed"):
        convert(COPY, package="absent-converter")


def test_mnn_converts_with_its_reporting_tools_out_of_reach(conversions, tmp_path):
    (tmp_path / "MNN").mkdir()
    (tmp_path / "MNN/__init__.py").touch()
    (tmp_path / "MNN/tools.py").touch()
    (tmp_path / "_tools.py").write_text("def mnnconvert(words): import MNN.tools")
    command = conversions.mnn_command("model.onnx", None)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert "import of MNN.tools halted" in result.stderr
