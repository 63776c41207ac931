"""Prints a table of Tenon against other runtimes, on the same model files."""

import argparse
import os
import platform
import shlex
import statistics
import sys
from pathlib import Path

from measure import Comparison, measure
from scaling import HEADINGS, measure_scaling, scaling_row
from suite import (
    CARRY_OVER,
    EXPORTED,
    QUANTIZED,
    ROOT,
    SUITE,
    TEST_DATA,
    Model,
    SuiteError,
    choose_models,
    make_missing,
)
from summary import markdown_table, summarize
from turns import Result, Settings

FEATURES = (
    "avx2",
    "fma",
    "avx_vnni",
    "avx512f",
    "avx512_vnni",
    "amx_int8",
    "asimddp",
    "i8mm",
    "sve",
)
REASON_WIDTH = 160


def parse_arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        metavar="MODEL",
        help=f"a file, or a name or pattern among {', '.join((*EXPORTED, *QUANTIZED))} and the "
        f"test data's core and broad cases (default: {' '.join(SUITE)})",
    )
    parser.add_argument(
        "--carry-over",
        action="store_true",
        help=f"measure the networks from outside the suite: {' '.join(CARRY_OVER)}",
    )
    parser.add_argument(
        "--scaling",
        action="store_true",
        help="measure Tenon alone, at batch 8 and at ten times the pixels (default: resnet50)",
    )
    parser.add_argument("--threads", type=int, default=1, help="for each runtime (default: 1)")
    parser.add_argument("--seconds", type=float, default=8, help="for each model (default: 8)")
    parser.add_argument(
        "--models-dir",
        type=Path,
        default=cache / "tenon/models",
        help="where exported and converted models are kept (default: %(default)s)",
    )
    parser.add_argument(
        "--build-dir", type=Path, default=ROOT / "build/bench", help="the Tenon build to measure"
    )
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be 1 or more")
    return arguments


def describe_hardware() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {name.strip(): value.strip() for name, _, value in lines}
    flags = facts.get("flags", facts.get("Features", "")).split()
    features = " ".join(feature for feature in FEATURES if feature in flags)
    cores = len(os.sched_getaffinity(0))
    return f"{facts.get('model name', platform.machine())} ({features}), {cores} usable cores"


def describe_accuracy(result: Result) -> str:
    if result.accuracy is None:
        return "oracle" if result.is_oracle else "unchecked"
    remark = "" if result.accuracy.is_acceptable else " (over the tolerance)"
    return f"{result.accuracy.error:.1e}{remark}"


def print_row(*cells: str) -> None:
    print("| {:<24} | {:<12} | {:>9} | {:>9} | {:>8} | {} |".format(*cells), flush=True)


def print_results(comparison: Comparison) -> None:
    name = comparison.name
    for result in (comparison.tenon, *comparison.peers):
        if result.failure:
            reason = result.failure[:REASON_WIDTH].replace("|", "/")
            print_row(name, result.runtime.name, "", "", "", reason)
            continue
        speedup = comparison.speedup([result.runtime])
        ratio = "" if speedup is None else f"{speedup:.2f}x"
        times = (f"{time:.4g}" for time in (min(result.turns), statistics.median(result.turns)))
        print_row(name, result.runtime.name, *times, ratio, describe_accuracy(result))
    if comparison.peak.failure:
        print(f"{name}: cannot measure the peak: {comparison.peak.failure}", file=sys.stderr)


def print_conditions(results: list[Result], settings: Settings) -> None:
    versions = {result.runtime.name: result.version for result in results if result.version}
    print(f"- Threads: {settings.threads}")
    print(f"- Versions: {', '.join(f'{name} {version}' for name, version in versions.items())}")
    print(f"- Hardware: {describe_hardware()}")
    print(f"- Command: `{shlex.join(['bench/run', *sys.argv[1:]])}`")


def report_comparisons(models: list[Model], settings: Settings) -> bool:
    """Returns whether Tenon ran every model within its tolerance."""
    print_row("Model", "Runtime", "Least ms", "Median ms", "Tenon is", "Error")
    print_row("---", "---", "--:", "--:", "--:", "---")
    comparisons = []
    for model in models:
        try:
            comparisons.append(measure(model, settings))
        except SuiteError as error:
            print(f"{model.name}: {error}", file=sys.stderr)
            continue
        print_results(comparisons[-1])

    print("", *summarize(comparisons), sep="\n")
    measured = {each.name for each in comparisons}
    if lost := [model.name for model in models if model.name not in measured]:
        print(f"- Could not be measured: {', '.join(lost)}")
    print_conditions([one for each in comparisons for one in (each.tenon, *each.peers)], settings)
    return not lost and not any(
        each.tenon.failure or each.tenon.is_over_tolerance() for each in comparisons
    )


def report_scaling(models: list[Model], settings: Settings) -> None:
    rows = []
    results = []
    for model in models:
        try:
            sizes = measure_scaling(model, settings)
        except SuiteError as error:
            raise SuiteError(f"{model.name}: {error}") from error
        rows += [[f"`{model.name}`", *scaling_row(sizes[0].result, size)] for size in sizes]
        results += [size.result for size in sizes]
    print(*markdown_table(["Model", *HEADINGS], rows), "", sep="\n")
    print(
        "- Ratios are to a model's first row, and those of time are taken round by round. Up to "
        "1.00x in the last two columns, the cost grows no faster than the work."
    )
    print_conditions(results, settings)


def main() -> int:
    arguments = parse_arguments()
    named = [*arguments.models, *(CARRY_OVER if arguments.carry_over else ())]
    default = ["resnet50"] if arguments.scaling else list(SUITE)
    models, unmatched = choose_models(named or default, arguments.models_dir)
    if unmatched:
        message = f"{', '.join(unmatched)}: no such file, and no such model in {TEST_DATA}"
        if named:
            raise SuiteError(f"{message}; see --help")
        print(f"Skipping {message}; set TENON_TEST_DATA", file=sys.stderr)
    make_missing(models, arguments.models_dir)

    settings = Settings(
        arguments.build_dir, arguments.threads, arguments.seconds, arguments.models_dir
    )
    if arguments.scaling:
        report_scaling(models, settings)
        return 0
    return 0 if report_comparisons(models, settings) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SuiteError as error:
        sys.exit(f"bench/run: {error}")
