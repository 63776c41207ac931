"""Runs clang-tidy in parallel, and skips what has passed before.

A pass is remembered under a hash of all that decides it: the source, every header that it
includes, the flags, the configuration and clang-tidy's version. The checkout's own path is left
out, so all checkouts share one cache.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon/clang-tidy"
# The flags were chosen for g++, and a header is sometimes checked as if it were a source.
EXTRA_FLAGS = ("-Wno-unknown-warning-option", "-Wno-pragma-once-outside-header")
CROSS_TARGET = "aarch64-linux-gnu"
TARGET_FLAG = "--target="


@dataclass(frozen=True)
class Unit:
    """A file and the way that it is compiled."""

    file: Path
    compiler: str
    flags: tuple[str, ...]


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        flags = words[: words.index("-o")]
        # Without the precompiled header, a file that forgets an include fails here.
        if "-include" in flags:
            del flags[flags.index("-include") : flags.index("-include") + 2]
        if Path(compiler).name.startswith(f"{CROSS_TARGET}-"):
            flags.append(f"{TARGET_FLAG}{CROSS_TARGET}")
        if "cmake_pch" not in entry["file"]:
            units.append(Unit(Path(entry["file"]), compiler, tuple(flags)))
    return units


def merge_builds(builds: list[Path]) -> list[Unit]:
    """Each file as the first build that has it compiles it."""
    units: dict[Path, Unit] = {}
    for build in builds:
        for unit in read_units(build):
            units.setdefault(unit.file, unit)
    return list(units.values())


def borrow_unit(file: Path, units: list[Unit]) -> Unit:
    """Gives a file that the build does not compile the flags of its nearest neighbour."""
    nearest = max(units, key=lambda unit: len(os.path.commonpath([file, unit.file])))
    # A fuzzer includes the command's readers.
    return Unit(file, nearest.compiler, (*nearest.flags, f"-I{ROOT}/cli", "-xc++"))


@functools.cache
def dependencies(unit: Unit) -> tuple[Path, ...]:
    """The source and all that it includes; nothing if it cannot be preprocessed."""
    flags = [flag for flag in unit.flags if not flag.startswith(TARGET_FLAG)]
    command = [unit.compiler, *flags, "-w", "-M", "-MT", "unit", str(unit.file)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    words = shlex.split(result.stdout.replace("\\\n", " ")) if result.returncode == 0 else []
    return tuple(Path(os.path.normpath(word)) for word in words[1:])


def choose_units(files: list[Path], known: list[Unit], pool: ThreadPoolExecutor) -> list[Unit]:
    """Covers each file: a header by a source that includes it, or else on its own."""
    chosen = [unit for unit in known if unit.file in files]
    included = {path for paths in pool.map(dependencies, chosen) for path in paths}
    compiled = {unit.file for unit in chosen}
    for file in sorted(set(files) - compiled - included):
        siblings = [unit for unit in known if unit.file.with_suffix(".h") == file]
        is_covered = any(file in dependencies(unit) for unit in siblings)
        chosen += siblings if is_covered else [borrow_unit(file, known)]
    return chosen


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def cache_entry(unit: Unit, version: str) -> Path | None:
    if not dependencies(unit):
        return None
    configurations = [folder / ".clang-tidy" for folder in unit.file.parents]
    files = [path for path in configurations if path.is_relative_to(ROOT) and path.exists()]
    files += dependencies(unit)
    parts = [version, *unit.flags, *EXTRA_FLAGS, *(f"{path} {digest(path)}" for path in files)]
    text = "\n".join(parts).replace(str(ROOT), "")
    return CACHE / hashlib.sha256(text.encode()).hexdigest()


def check(unit: Unit, program: str, version: str) -> str:
    """Returns "cached", "passed" or "failed"."""
    entry = cache_entry(unit, version)
    if entry is not None and entry.exists():
        return "cached"
    command = [program, "--quiet", str(unit.file), "--", *unit.flags, *EXTRA_FLAGS]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        print(f"{unit.file}:\n{result.stdout or result.stderr}", flush=True)
        return "failed"
    if entry is not None:
        try:
            CACHE.mkdir(parents=True, exist_ok=True)
            entry.touch()
        except OSError as error:
            print(f"The result cannot be cached: {error}", file=sys.stderr)
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True, help="clang-tidy")
    parser.add_argument(
        "--build", required=True, action="append", type=Path, help="a configured build folder"
    )
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()

    about = subprocess.check_output([arguments.program, "--version"], text=True)
    version = next(line for line in about.splitlines() if "version" in line)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        files = [file.resolve() for file in arguments.files]
        units = choose_units(files, merge_builds(arguments.build), pool)
        results = list(pool.map(lambda unit: check(unit, arguments.program, version), units))
    print(", ".join(f"{results.count(word)} {word}" for word in ("passed", "cached", "failed")))
    return 1 if "failed" in results else 0


if __name__ == "__main__":
    sys.exit(main())
