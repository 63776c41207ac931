import os
import subprocess
import sys
from pathlib import Path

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


def test_a_type_checker_sees_the_package(tmp_path):
    program = tmp_path / "program.py"
    program.write_text("import tenon\ntenon.load('m', threads='two').run([]).keys()\n")
    folder = Path(tenon.__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--no-error-summary", "--cache-dir", tmp_path, program],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(folder)},
    )
    (finding,) = done.stdout.splitlines()
    assert 'Argument "threads" to "load" has incompatible type "str"' in finding
