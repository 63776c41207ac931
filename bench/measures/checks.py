"""Finds what a model's outputs should be, and judges each runtime's, as the docs explain."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from models.inputs import Report, has_state
from models.script import Array, Script
from models.stages import cut_into_stages
from models.suite import Model, SuiteError, is_quantized
from peers.runtimes import EXACT_ORACLES, TENON, TENONS, Runtime

from measures.accuracy import Accuracy, check_outputs
from measures.turns import Result, Settings, Worker, load_outputs

# A runtime that is as near to the float model as the oracle is lies within twice that distance of
# the oracle.
QUANTIZATION_ERRORS = 2


def outputs_of(runtime: Runtime, path: Path, script: Script, settings: Settings) -> list[Array]:
    with Worker(Result(runtime), path, script, settings) as worker:
        if worker.result.failure:
            raise SuiteError(f"{runtime.name}: {worker.result.failure}")
        return worker.result.outputs


def expected_outputs(
    model: Model, report: Report, script: Script, settings: Settings
) -> list[Array] | None:
    """Those of every call in turn, or None where the first peer is to be the oracle."""

    def ask_oracle() -> list[Array]:
        return outputs_of(EXACT_ORACLES[model.format()], model.path, script, settings)

    if model.limits() is None:
        return ask_oracle() if is_quantized(report) and model.format() == "ONNX" else None
    recorded = load_outputs(model.path.parent)
    if len(recorded) != len(script.output_names):
        raise SuiteError(f"{model.path.parent} must hold an output_K.npy for each output")
    first = [recorded[index] for index in script.result_indices()]
    if has_state(model, report) and len(script.calls) > 1:
        return first + ask_oracle()[len(first) :]
    return first * len(script.calls)


def quantization_limits(
    unquantized: Path, script: Script, expected: list[Array], settings: Settings
) -> list[dict[str, float]]:
    precise = outputs_of(EXACT_ORACLES["ONNX"], unquantized, script, settings)
    return [
        {"atol": QUANTIZATION_ERRORS * float(np.abs(rounded - values).max())}
        for rounded, values in zip(expected, precise, strict=True)
    ]


def check_stages(model: Model, script: Script, settings: Settings) -> Accuracy:
    """Tenon's accuracy between the places where the model rounds its data."""
    stages = cut_into_stages(model.path)
    if stages is None:
        raise SuiteError(f"{model.path} is not quantized dynamically")
    names = list(dict.fromkeys([*script.output_names, *stages.given.values()]))
    script = replace(script.opening(1), output_names=names)
    with tempfile.TemporaryDirectory() as folder:
        observed, cut = Path(folder, "observed.onnx"), Path(folder, "cut.onnx")
        observed.write_bytes(stages.observed)
        cut.write_bytes(stages.cut)
        expected = outputs_of(EXACT_ORACLES["ONNX"], observed, script, settings)
        given = {name: expected[names.index(output)] for name, output in stages.given.items()}
        script = replace(script, calls=[script.calls[0] | given])
        return check_outputs(outputs_of(TENON, cut, script, settings), expected)


def check_results(
    model: Model, report: Report, script: Script, results: list[Result], settings: Settings
) -> None:
    """Gives an accuracy to each result that has played the script, and drops its outputs."""
    ran = [result for result in results if not result.failure]
    expected = expected_outputs(model, report, script, settings)
    if expected is None:
        oracle = next((result for result in ran if result.runtime not in TENONS), None)
        if oracle is None:
            return
        oracle.is_oracle = True
        expected = oracle.outputs
    limits = model.limits()
    if limits:
        limits = [limits[index] for index in script.result_indices()]
    elif model.unquantized:
        limits = quantization_limits(model.unquantized, script, expected, settings)
    for result in ran:
        if not result.is_oracle:
            result.accuracy = check_outputs(result.outputs, expected, limits)
        if model.unquantized and result.runtime is TENON:
            result.stage_accuracy = check_stages(model, script, settings)
        result.outputs = []
