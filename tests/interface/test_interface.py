"""Nothing that a release published may disappear or change.

The text files here record it. `--rewrite` adds what is new to them, and never removes a line.
"""

import importlib
import re
import subprocess
from pathlib import Path

import pytest
from header_facts import header_facts
from python_facts import facts, module_facts

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MODULES = ["", ".ops", ".onnx_backend", ".ray", ".compat.litert", ".compat.onnxruntime"]


def c(_build):
    return header_facts(ROOT / "include", ["tenon/c_api.h"], "c")


def cpp(_build):
    headers = sorted(set(ROOT.glob("include/**/*.h")) - {ROOT / "include/tenon/c_api.h"})
    return header_facts(ROOT / "include", headers, "c++")


def armnn(_build):
    folder = ROOT / "compat/armnn/include"
    return header_facts(folder, sorted(folder.glob("**/*.hpp")), "c++")


def python(_build):
    return {f for name in MODULES for f in module_facts(importlib.import_module(f"tenon{name}"))}


def option_facts(words):
    text = subprocess.check_output([*words, "--help"], text=True)
    name = " ".join([Path(words[0]).name, *words[1:]])
    for flags, value in re.findall(r"^  (-\S+)( \S)?", text, re.MULTILINE):
        takes_value = value and len(flags) < 27
        yield from (f"{name} {flag}{' VALUE' if takes_value else ''}" for flag in flags.split(","))
    for command in re.findall(r"^  (\w+)", text.partition("Subcommands:")[2], re.MULTILINE):
        yield from option_facts([*words, command])


def commands(build):
    return {f for name in ("tenon", "ExecuteNetwork") for f in option_facts([build / name])}


@pytest.mark.parametrize("list_facts", [c, cpp, armnn, python, commands])
def test_all_that_was_published_is_still_there(build_folder, rewrite, list_facts):
    record = HERE / f"{list_facts.__name__}.txt"
    present = list_facts(build_folder)
    recorded = set(record.read_text().splitlines())
    assert sorted(recorded - present) == [], "programs rely on these: put them back"
    if rewrite:
        record.write_text("".join(f"{fact}\n" for fact in sorted(present)))
    else:
        assert sorted(present - recorded) == [], "if these are for good, run with --rewrite"


HEADER = """
enum class Mode { Fast, Exact };
struct Options { int threads = 1; bool strict = false; };
class Backend { public: virtual void Start() = 0; int Count() const; private: int count_; };
void Load(int size, bool copy = false);
"""


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("Load", "Read", True),
        ("int size", "long size", True),
        ("copy = false", "copy", True),
        ("copy = false", "copy = true", True),
        ("Fast, Exact", "Exact, Fast", True),
        ("int threads = 1;", "int cores; int threads = 1;", True),
        ("threads = 1", "threads = 2", True),
        ("Count() const", "Count()", True),
        ("public:", "public: virtual void Stop() = 0;", True),
        ("public:", "public: virtual void Stop() {}", False),
        ("int size", "int bytes", False),
        ("copy = false", "copy = false, int flags = 0", False),
        ("strict = false;", "strict = false; int cores = 0;", False),
        ("count_", "total_", False),
    ],
)
def test_a_change_to_a_header_is_told_from_an_addition(tmp_path, old, new, breaks):
    def facts_of(text):
        (tmp_path / "api.h").write_text(text)
        return header_facts(tmp_path, ["api.h"], "c++")

    assert bool(facts_of(HEADER) - facts_of(HEADER.replace(old, new))) == breaks


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda path, threads=1: 0, True),
        (lambda model, threads=2: 0, True),
        (lambda model, *, threads=1: 0, True),
        (lambda model, threads=1, *, device: 0, True),
        (lambda model, threads=1, device=None: 0, False),
    ],
)
def test_a_change_to_a_function_is_told_from_an_addition(changed, breaks):
    before = set(facts(lambda model, threads=1: 0, "load"))
    assert bool(before - set(facts(changed, "load"))) == breaks
