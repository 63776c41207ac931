"""Prints a table of Tenon against other runtimes, on the same model files."""

import argparse
import os
import platform
import statistics
import sys
from pathlib import Path

from measure import Result, Settings, measure, speedup
from suite import DEFAULT, ROOT, TEST_DATA, TORCHVISION, SuiteError, choose_models, export_missing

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
        help=f"a file, or a name or pattern among {', '.join(TORCHVISION)} and the test data's "
        f"core cases (default: {' '.join(DEFAULT)})",
    )
    parser.add_argument("--threads", type=int, default=1, help="for each runtime (default: 1)")
    parser.add_argument("--seconds", type=float, default=8, help="for each model (default: 8)")
    parser.add_argument(
        "--models-dir",
        type=Path,
        default=cache / "tenon/models",
        help="where the exported torchvision models are kept (default: %(default)s)",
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


def print_results(name: str, results: list[Result]) -> float | None:
    """Returns Tenon's speed as a multiple of the fastest peer's."""
    tenon = results[0]
    ratios = []
    for result in results:
        if result.failure:
            reason = result.failure[:REASON_WIDTH].replace("|", "/")
            print_row(name, result.runtime.name, "", "", "", reason)
            continue
        ratio = ""
        if result is not tenon and not tenon.failure:
            ratios.append(speedup(tenon, result))
            ratio = f"{ratios[-1]:.2f}x"
        times = (f"{time:.4g}" for time in (min(result.turns), statistics.median(result.turns)))
        print_row(name, result.runtime.name, *times, ratio, describe_accuracy(result))
    return min(ratios, default=None)


def main() -> int:
    arguments = parse_arguments()
    models, unmatched = choose_models(arguments.models or list(DEFAULT), arguments.models_dir)
    if unmatched:
        message = f"{', '.join(unmatched)}: no such file, and no such model in {TEST_DATA}"
        if arguments.models:
            raise SuiteError(f"{message}; see --help")
        print(f"Skipping {message}; set TENON_TEST_DATA", file=sys.stderr)
    export_missing(models, arguments.models_dir)

    settings = Settings(arguments.build_dir, arguments.threads, arguments.seconds)
    print_row("Model", "Runtime", "Least ms", "Median ms", "Tenon is", "Error")
    print_row("---", "---", "--:", "--:", "--:", "---")
    versions: dict[str, str] = {}
    ratios = {}
    has_failed = False
    for model in models:
        try:
            results = measure(model, settings)
        except SuiteError as error:
            print(f"{model.name}: {error}", file=sys.stderr)
            has_failed = True
            continue
        if (ratio := print_results(model.name, results)) is not None:
            ratios[model.name] = ratio
        versions |= {result.runtime.name: result.version for result in results if result.version}
        tenon = results[0]
        has_failed |= bool(tenon.failure or (tenon.accuracy and not tenon.accuracy.is_acceptable))

    print()
    if ratios:
        each = ", ".join(f"{name} {ratio:.2f}x" for name, ratio in ratios.items())
        mean = statistics.geometric_mean(ratios.values())
        print(f"- Tenon's speed against the fastest peer: {each}; geometric mean {mean:.2f}x")
    print(f"- Threads: {settings.threads}")
    print(f"- Versions: {', '.join(f'{name} {version}' for name, version in versions.items())}")
    print(f"- Hardware: {describe_hardware()}")
    return 1 if has_failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SuiteError as error:
        sys.exit(f"bench/run: {error}")
