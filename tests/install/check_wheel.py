"""The Python distribution, installed with pip into clean environments outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
# With the flags of the other builds, the library's objects come from the compiler cache.
BUILD = ["--config-settings", "cmake.define.TENON_WARNINGS_AS_ERRORS=ON"]
RUNTIMES = re.compile(r"linux-vdso|ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)")
PROGRAM = """
import importlib.metadata, sys, numpy, tenon
assert tenon.__version__ == importlib.metadata.version("tenon-runtime")
assert "ray" not in sys.modules
(scores,) = tenon.load(sys.argv[1]).run(numpy.zeros((2, 1, 8, 8), "f4")).values()
print(scores.shape, round(float(scores.sum()), 3))
"""


def run(*words, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment.setdefault("CXX", "c++")  # The other builds' name for it, to share their cache.
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *requirement):
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    run(folder / "bin/pip", "install", "--no-compile", *requirement, cwd=folder)
    return folder


def package_in(environment):
    (package,) = environment.glob("lib/python*/site-packages/tenon")
    return package


def check_installation(environment):
    output = run(environment / "bin/python", "-c", PROGRAM, DIGITS / "model.onnx", cwd=environment)
    assert output == "(2, 10) 2.0\n"
    words = ["run", "model.onnx", "--input", "seven.png", "--top", "1", "--labels", "labels.txt"]
    assert "seven" in run(environment / "bin/tenon", *words, cwd=DIGITS)
    assert {"py.typed", "_core.pyi"} <= set(os.listdir(package_in(environment)))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", *BUILD, ROOT, cwd=folder)
    (path,) = folder.glob("tenon_runtime-*.whl")
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("from_wheel"), wheel)


def test_the_wheel_gives_the_module_its_types_and_the_command(installed):
    check_installation(installed)


def test_the_wheel_needs_only_the_c_and_cpp_runtimes(installed):
    package = package_in(installed)
    files = (path for path in package.rglob("*") if path.is_file())
    binaries = [path for path in files if path.read_bytes()[:4] == b"\x7fELF"]
    # These need their drivers, and are opened only when they are asked for.
    for name in ("gles", "opencl"):
        binaries.remove(package / f"lib/tenon-backends/libtenon_backend_{name}.so")
    assert len(binaries) == 3  # The module, the command, and the one library that they share.
    for binary in binaries:
        for line in run("ldd", binary, cwd=installed).splitlines():
            name = Path(line.split()[0]).name.split(".so")[0]
            assert RUNTIMES.fullmatch(name) or f"=> {package}/" in line, f"{binary}: {line}"


def test_pip_installs_from_the_checkout(tmp_path):
    check_installation(install(tmp_path, *BUILD, ROOT))


def test_pip_installs_from_a_git_url(tmp_path):
    # A repository of its own, so that changes that are not committed yet are tested too.
    repository = tmp_path / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".git", "build", ".*_cache"))
    identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "Test"]):
        run("git", *command, cwd=repository)
    (tmp_path / "environment").mkdir()
    check_installation(install(tmp_path / "environment", *BUILD, f"git+file://{repository}"))


def test_the_ray_extra_is_all_that_the_ray_tests_need(wheel, tmp_path):
    environment = install(tmp_path, f"{wheel}[ray]", "pytest", "scikit-learn")
    files = [ROOT / "tests/python/test_ray.py", ROOT / "tests/python/test_manual.py"]
    words = ["-m", "pytest", "-m", "ray", "-p", "no:cacheprovider", *files]
    summary = run(environment / "bin/python", *words, cwd=tmp_path).splitlines()[-1]
    assert "passed" in summary
    assert "skipped" not in summary
