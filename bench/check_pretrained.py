"""Checks Tenon against ONNX Runtime on pretrained models, each at several input sizes.

It exits with 1 if a model is missing, fails, or gives an output that is over the tolerance.
"""

import argparse
import fnmatch
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measures.accuracy import FLOAT_TOLERANCE, check_output
from models.pretrained import MODELS, Call
from models.script import Arrays
from models.stages import cut_into_stages
from models.suite import MODELS_DIR, ROOT
from peers.runtimes import import_without_telemetry

import tenon


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    names = ", ".join(MODELS)
    parser = argparse.ArgumentParser(prog="bench/check", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"names or patterns; by default all of {names}")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--models-dir", type=Path, default=MODELS_DIR, help="where models are kept")
    arguments = parser.parse_args()
    chosen: list[str] = []
    for pattern in arguments.models or ["*"]:
        matches = fnmatch.filter(MODELS, pattern)
        if not matches:
            parser.error(f"no model matches '{pattern}'; there are {names}")
        chosen += [model for model in matches if model not in chosen]
    return arguments, chosen


def load_oracle(model: Path | bytes, threads: int) -> Callable[[Arrays], Arrays]:
    onnxruntime = import_without_telemetry("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Without this, its 8-bit products can saturate on x86-64.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def inputs_of(call: Call, before: Arrays) -> Arrays:
    return call.inputs | {name: before[output] for name, output in (call.fed_back or {}).items()}


def largest_error(actual: Arrays, expected: Arrays) -> float:
    """As a share of an expected output's largest value. A wrong name, type or shape is infinite."""
    if list(actual) != list(expected) or any(actual[k].dtype != expected[k].dtype for k in actual):
        return np.inf
    return max(check_output(actual[name], array, None).error for name, array in expected.items())


def print_row(*cells: str) -> None:
    print("| {:<27} | {:<28} | {:>7} | {} |".format(*cells), flush=True)


def check(model: str, path: Path, threads: int, slow_layers: Counter[str]) -> bool:
    """Prints a row for each call, and counts the layers that run on `reference`."""
    engine = tenon.load(path, threads=threads)
    slow_layers.update(each.op for each in engine.placement.layers if each.backend == "reference")
    stages = cut_into_stages(path)
    oracle = load_oracle(stages.observed if stages else path, threads)
    staged = tenon.load(stages.cut, threads=threads) if stages else None
    actual: Arrays = {}
    expected: Arrays = {}
    matches = True
    for call in MODELS[model](np.random.default_rng(0)):
        expected = oracle(inputs_of(call, expected))
        actual = engine.run(inputs_of(call, actual))
        if stages and staged:
            whole = largest_error(actual, {name: expected[name] for name in actual})
            given = {name: expected[output] for name, output in stages.given.items()}
            by_stage = largest_error(staged.run(call.inputs | given), expected)
            error = by_stage if np.isfinite(whole) else whole
            remark = f" stage by stage; the whole differs by {whole:.1e}"
        else:
            error, remark = largest_error(actual, expected), ""
        verdict = "matches" if error <= FLOAT_TOLERANCE else "MISMATCH"
        print_row(model, call.label, f"{error:.1e}", verdict + remark)
        matches &= error <= FLOAT_TOLERANCE
    return matches


def main() -> int:
    arguments, models = parse_arguments()
    paths = {model: arguments.models_dir / f"{model}.onnx" for model in models}
    if missing := [name for name, path in paths.items() if not path.exists()]:
        # One that is still missing afterwards fails below, and the others are checked.
        subprocess.run([ROOT / "bench/fetch", arguments.models_dir, *missing], check=False)

    print_row("Model", "Input", "Error", "Result")
    print_row("---", "---", "--:", "---")
    slow_layers: dict[str, Counter[str]] = {model: Counter() for model in models}
    failed = []
    for model in models:
        try:
            matches = check(model, paths[model], arguments.threads, slow_layers[model])
        except tenon.Error as error:
            print_row(model, "", "", f"FAILED: {error}")
            matches = False
        if not matches:
            failed.append(model)

    print(f"\n- {len(models) - len(failed)} of {len(models)} models match")
    for name, counts in slow_layers.items():
        if counts:
            print(f"- On reference in {name}: {', '.join(f'{n} {op}' for op, n in counts.items())}")
    if not any(slow_layers.values()):
        print("- No layer of a model that loaded runs on reference")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
