import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenon


def test_the_stub_has_the_names_of_the_native_module():
    stub = Path(tenon.__file__).with_name("_core.pyi").read_text()
    native = tenon._core
    for name, member in vars(native).items():
        if name.startswith("_"):
            continue
        if isinstance(member, type):
            body = stub.split(f"class {name}:")[1].split("@final")[0]
            declared = {
                line.split("def ")[1].split("(")[0] for line in body.split("\n") if "def " in line
            }
            actual = {key for key in vars(member) if not key.startswith("_")}
            assert declared - {"__init__"} == actual
        else:
            assert f"\ndef {name}(" in stub


@pytest.mark.long
def test_a_type_checker_sees_the_package(tmp_path):
    program = tmp_path / "program.py"
    lines = [
        "import tenon",
        "tenon.load('m', threads='two').run([]).keys()",
        "tenon.ops.Pooling('max', [2], tenon.ops.Window(padding='same_upper'))",
        "tenon.ops.Unary('relu7')",
        "tenon.ops.Cast()",
    ]
    program.write_text("\n".join(lines))
    folder = Path(tenon.__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--no-error-summary", "--cache-dir", tmp_path, program],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(folder)},
    )
    threads, choice, missing = done.stdout.splitlines()
    assert 'Argument "threads" to "load" has incompatible type "str"' in threads
    assert "Literal['relu7']" in choice
    assert 'Missing positional argument "dtype"' in missing


def test_operators_have_the_comments_and_defaults_of_their_headers():
    assert tenon.ops.Slice.__doc__.startswith("Inputs: data, starts, ends")
    assert tenon.ops.Clamp() == tenon.ops.Clamp(-math.inf, math.inf)
    assert tenon.ops.Gru().candidate == tenon.ops.GateActivation("tanh", 1, 0)
    assert tenon.ops.Random() == tenon.ops.Random("uniform", "float32", None)
    assert tenon.ops.Resize().cubic_coefficient == -0.75
