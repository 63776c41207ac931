"""The linker keeps one copy of each inline function. One that was compiled for AVX2 under a name
that other files share would crash a processor without AVX2, and no other test would notice."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_COMMAND", ROOT / "build/test/tenon")).resolve().parent


def test_every_kernel_symbol_names_its_instruction_set():
    tables = sorted(BUILD.glob("CMakeFiles/tenon_objects.dir/backends/cpu/kernels/*/*.o"))
    if not tables:
        pytest.skip("the command is not in its build folder")
    for table in tables:
        words = ["nm", "--demangle", "--defined-only", "--extern-only", table]
        lines = subprocess.check_output(words, encoding="utf-8").splitlines()
        code = [line for line in lines if line.split()[1] in "TW"]
        assert code
        # The names of some lambdas are too tangled for `nm` to demangle.
        name = table.parent.name
        spellings = f"tenon::cpu::{name}::", f"N5tenon3cpu{len(name)}{name}"
        assert [line for line in code if not any(each in line for each in spellings)] == []
