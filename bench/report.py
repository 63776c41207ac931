"""Prints a table of Tenon against other runtimes, on the same model files."""

import argparse
import os
import platform
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from measures.interfaces import measure_interfaces, summarize_interfaces
from measures.measure import Comparison, measure
from measures.scaling import HEADINGS, measure_scaling, scaling_row
from measures.start_up import measure_starts
from measures.start_up_summary import summarize_starts
from measures.summary import markdown_table, summarize
from measures.turns import Result, Settings
from models.making import make_missing
from models.suite import (
    CARRY_OVER,
    GROUPS,
    INTERFACE_MODELS,
    MODELS_DIR,
    ROOT,
    SUITE,
    TEST_DATA,
    Model,
    SuiteError,
    Use,
    choose_models,
    narrow_group,
)
from peers.runtimes import TENON

Measured = TypeVar("Measured")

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
    groups = " ".join(f"{group}: {', '.join(names)}." for group, names in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__, epilog=f"The groups are {groups}"
    )
    parser.add_argument(
        "models",
        nargs="*",
        metavar="MODEL",
        help="a file, or a name or pattern among the groups' models and the test data's core and "
        "broad cases (default: the suite)",
    )
    parser.add_argument(
        "--group", choices=GROUPS, help="measure this group, or those of its models that are named"
    )
    parser.add_argument(
        "--carry-over",
        action="store_true",
        help="measure the carry-over group, as well as any models that are named",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--start-up",
        action="store_true",
        help="measure the time to the first result, and peak memory (default: every group)",
    )
    modes.add_argument(
        "--scaling",
        action="store_true",
        help="measure Tenon alone, at batch 8 and at ten times the pixels (default: resnet50)",
    )
    modes.add_argument(
        "--interfaces",
        action="store_true",
        help="measure each way into Tenon, and the runtimes that it stands in for "
        f"(default: {', '.join(INTERFACE_MODELS)})",
    )
    parser.add_argument("--threads", type=int, default=1, help="for each runtime (default: 1)")
    parser.add_argument("--seconds", type=float, default=8, help="for each model (default: 8)")
    parser.add_argument(
        "--models-dir",
        type=Path,
        default=MODELS_DIR,
        help="where exported and converted models are kept (default: %(default)s)",
    )
    parser.add_argument(
        "--build-dir", type=Path, default=ROOT / "build/bench", help="the Tenon build to measure"
    )
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be 1 or more")
    if arguments.group and arguments.carry_over:
        parser.error("--carry-over cannot be combined with --group")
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
    stages = f", {result.stage_accuracy.error:.1e} stage by stage" if result.stage_accuracy else ""
    remark = " (over the tolerance)" if result.is_over_tolerance() else ""
    return f"{result.accuracy.error:.1e}{stages}{remark}"


def print_row(*cells: str) -> None:
    print("| {:<27} | {:<31} | {:>9} | {:>9} | {:>8} | {} |".format(*cells), flush=True)


def print_heading(*columns: str) -> None:
    print_row("Model", "Runtime", *columns, "Error")
    print_row("---", "---", "--:", "--:", "--:", "---")


def print_result(name: str, result: Result, times: list[float], third_cell: str) -> None:
    if result.failure:
        reason = result.failure[:REASON_WIDTH].replace("|", "/")
        print_row(name, result.runtime.name, "", "", "", reason)
        return
    cells = (f"{time:.4g}" for time in (min(times), statistics.median(times)))
    print_row(name, result.runtime.name, *cells, third_cell, describe_accuracy(result))


def print_comparison(comparison: Comparison) -> None:
    name = comparison.name
    for result in (comparison.tenon, *comparison.peers):
        speedup = comparison.speedup([result.runtime])
        print_result(name, result, result.turns, "" if speedup is None else f"{speedup:.2f}x")
    if comparison.traffic and (failure := comparison.traffic.bandwidth.failure):
        print(f"{name}: cannot measure the bandwidth: {failure}", file=sys.stderr)


def print_conditions(results: list[Result], settings: Settings) -> None:
    versions = {
        (TENON if result.runtime.is_tenon() else result.runtime).name: result.version
        for result in results
        if result.version
    }
    print(f"- Threads: {settings.threads}")
    print(f"- Versions: {', '.join(f'{name} {version}' for name, version in versions.items())}")
    print(f"- Hardware: {describe_hardware()}")
    print(f"- Command: `{shlex.join(['bench/run', *sys.argv[1:]])}`")


def measure_each(
    models: list[Model], settings: Settings, method: Callable[[Model, Settings], Measured]
) -> Iterator[Measured]:
    """Leaves out a model that cannot be measured, and says why."""
    for model in models:
        try:
            yield method(model, settings)
        except SuiteError as error:
            print(f"{model.name}: {error}", file=sys.stderr)


def conclude(
    models: list[Model], measured: list[str], results: list[Result], settings: Settings
) -> bool:
    """Prints the last notes, and returns whether Tenon ran every model within its tolerance."""
    if lost := [model.name for model in models if model.name not in measured]:
        print(f"- Could not be measured: {', '.join(lost)}")
    print_conditions(results, settings)
    ours = (result for result in results if result.runtime.is_tenon())
    return not lost and not any(each.failure or each.is_over_tolerance() for each in ours)


def report_shape_memory(settings: Settings) -> bool:
    """Returns whether it could be measured."""
    sys.stdout.flush()
    command = [sys.executable, str(ROOT / "bench/measures/shape_memory.py"), str(settings.threads)]
    return subprocess.run(command, env=settings.environment(), check=False).returncode == 0


def report_comparisons(models: list[Model], settings: Settings) -> bool:
    print_heading("Least ms", "Median ms", "Tenon is")
    comparisons = []
    for comparison in measure_each(models, settings, measure):
        print_comparison(comparison)
        comparisons.append(comparison)
    print("", *summarize(comparisons), sep="\n")
    is_complete = True
    if any(model.use is Use.FRESH_SHAPES for model in models):
        is_complete = report_shape_memory(settings)
    results = [one for each in comparisons for one in (each.tenon, *each.peers)]
    return conclude(models, [each.name for each in comparisons], results, settings) and is_complete


def report_start_up(models: list[Model], settings: Settings) -> bool:
    print_heading("Least ms", "Median ms", "Starts")
    measured = []
    for starts in measure_each(models, settings, measure_starts):
        for result in starts.results.values():
            times = [each.milliseconds for each in result.start_ups]
            print_result(starts.name, result, times, str(len(times)))
        measured.append(starts)
    print("", *summarize_starts(measured), sep="\n")
    results = [result for each in measured for result in each.results.values()]
    return conclude(models, [each.name for each in measured], results, settings)


def report_interfaces(models: list[Model], settings: Settings) -> bool:
    print_heading("Least ms", "Median ms", "")
    measured = []
    for ways in measure_each(models, settings, measure_interfaces):
        for result in ways.results.values():
            print_result(ways.name, result, result.turns, "")
        measured.append(ways)
    print("", *summarize_interfaces(measured), sep="\n")
    results = [result for each in measured for result in each.results.values()]
    return conclude(models, [each.name for each in measured], results, settings)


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


def default_names(arguments: argparse.Namespace) -> list[str]:
    if arguments.group:
        return list(GROUPS[arguments.group])
    if arguments.interfaces:
        return list(INTERFACE_MODELS)
    if arguments.start_up:
        # The model of the shapes group is among the encoders too.
        return [name for group, names in GROUPS.items() if group != "shapes" for name in names]
    return ["resnet50"] if arguments.scaling else list(SUITE)


def chosen_models(arguments: argparse.Namespace) -> list[Model]:
    named = [*arguments.models, *(CARRY_OVER if arguments.carry_over else ())]
    if arguments.group:
        named = narrow_group(arguments.group, named)
    models, unmatched = choose_models(named or default_names(arguments), arguments.models_dir)
    if unmatched:
        message = f"{', '.join(unmatched)}: no such file, and no such model in {TEST_DATA}"
        if named or not models:
            raise SuiteError(f"{message}; see --help")
        print(f"Skipping {message}; set TENON_TEST_DATA", file=sys.stderr)
    return models


def main() -> int:
    arguments = parse_arguments()
    models = chosen_models(arguments)
    make_missing(models, arguments.models_dir)

    settings = Settings(
        arguments.build_dir, arguments.threads, arguments.seconds, arguments.models_dir
    )
    if arguments.scaling:
        report_scaling(models, settings)
        return 0
    report = report_start_up if arguments.start_up else report_comparisons
    if arguments.interfaces:
        report = report_interfaces
    return 0 if report(models, settings) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SuiteError as error:
        sys.exit(f"bench/run: {error}")
