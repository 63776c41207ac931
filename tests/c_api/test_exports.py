"""The shared library exports the public interface, and nothing else."""

import re
import subprocess
from pathlib import Path

import pytest

HEADERS = Path(__file__).resolve().parents[2] / "include/tenon"
CLASS_DATA = re.compile(r"^(typeinfo|typeinfo name|vtable) for ")


@pytest.fixture(scope="module")
def symbols(build_folder):
    """The names with each symbol version."""
    command = ["nm", "-D", "--defined-only", "--demangle", build_folder / "libtenon.so"]
    versions = {}
    for line in subprocess.check_output(command, text=True).splitlines():
        _, kind, symbol = line.split(maxsplit=2)
        if kind != "A":  # The versions themselves.
            name, _, version = symbol.partition("@@")
            versions.setdefault(version, set()).add(name)
    return versions


def test_cpp_symbols_are_versioned_by_release_and_c_symbols_are_not(symbols, tenon):
    release = re.search(r"\d+\.\d+", tenon("--version").stdout)[0]
    assert set(symbols) == {"TENON_C_1", f"TENON_CXX_{release}"}


def test_the_c_symbols_are_the_headers_functions(symbols):
    header = (HEADERS / "c_api.h").read_text()
    assert symbols["TENON_C_1"] == set(re.findall(r"TENON_API [^(;]*\b(tenon_\w+)\(", header))


def test_cpp_symbols_belong_to_classes_and_functions_that_the_headers_define(symbols):
    text = "".join(header.read_text() for header in HEADERS.rglob("*.h"))
    classes = set(re.findall(r"(?:class|struct) (?:TENON_API )?(\w+)[^;{()]*\{", text))
    functions = set(re.findall(r"TENON_API [^(;{]*\b(\w+)\(", text))

    def is_public(symbol):
        name = re.split(r"[(\[]", CLASS_DATA.sub("", symbol))[0]
        namespace, *scopes, last = name.replace("::ops::", "::").split("::")
        is_declared = bool(scopes) or last in classes | functions
        return namespace == "tenon" and set(scopes) <= classes and is_declared

    names = [name for version in symbols if "CXX" in version for name in symbols[version]]
    assert "typeinfo for tenon::Error" in names
    assert [name for name in names if not is_public(name)] == []
