"""Finds what a model's outputs should be, and judges each runtime's, as the docs explain."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from models.inputs import Report, has_state
from models.script import Array, Arrays, Script
from models.stages import cut_into_stages
from models.suite import Model, SuiteError, is_quantized
from peers.runtimes import EXACT_ORACLES, LITERT, STAGE_ORACLE, TENON, Runtime

from measures.accuracy import (
    FINITE_LIMIT,
    ROUNDING_LIMIT,
    Accuracy,
    check_outputs,
    noise_limit,
    plain_limit,
)
from measures.turns import Result, Settings, Worker, load_outputs

# Each input is moved this many times, by up to this share of its range: half an 8-bit step.
NUDGES = 3
NUDGE = 1 / 510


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


def nudged(inputs: Arrays, random: np.random.Generator) -> Arrays:
    def nudge(array: Array) -> Array:
        if array.dtype.kind != "f" or array.size == 0:
            return array
        shifts = random.uniform(-NUDGE, NUDGE, array.shape) * np.ptp(array)
        return np.asarray(array + shifts, array.dtype)

    return {name: nudge(array) for name, array in inputs.items()}


def quantization_limits(
    model: Model, script: Script, expected: list[Array], settings: Settings
) -> list[dict[str, float]]:
    """From the model's own noise: how far the oracle's outputs are from the float model's, or
    else how far they move when the inputs move by less than the model can resolve."""
    # Not the reference kernels, which are slow, and no nearer to the truth here.
    oracle = EXACT_ORACLES["ONNX"] if model.format() == "ONNX" else LITERT
    if model.unquantized:
        runs = [outputs_of(oracle, model.unquantized, script, settings)]
    else:
        random = np.random.default_rng(0)
        calls = [nudged(call, random) for _ in range(NUDGES) for call in script.calls]
        outputs = outputs_of(oracle, model.path, replace(script, calls=calls), settings)
        runs = [outputs[k : k + len(expected)] for k in range(0, len(outputs), len(expected))]
    return [noise_limit(output, others) for output, *others in zip(expected, *runs, strict=True)]


def check_stages(model: Model, script: Script, settings: Settings) -> Accuracy:
    """Tenon's accuracy between the places where the model magnifies small differences."""
    stages = cut_into_stages(model.path, model.phase_nodes)
    if stages is None:
        raise SuiteError(f"{model.path} lacks the nodes at which it is cut into stages")
    names = list(dict.fromkeys([*script.output_names, *stages.given.values()]))
    script = replace(script.opening(1), output_names=names)
    with tempfile.TemporaryDirectory() as folder:
        observed, cut = Path(folder, "observed.onnx"), Path(folder, "cut.onnx")
        observed.write_bytes(stages.observed)
        cut.write_bytes(stages.cut)
        expected = outputs_of(STAGE_ORACLE, observed, script, settings)
        given = {name: expected[names.index(output)] for name, output in stages.given.items()}
        script = replace(script, calls=[script.calls[0] | given])
        limits = [plain_limit(y) if y.dtype.kind == "f" else ROUNDING_LIMIT for y in expected]
        return check_outputs(outputs_of(TENON, cut, script, settings), expected, limits)


def check_results(
    model: Model, report: Report, script: Script, results: list[Result], settings: Settings
) -> None:
    """Gives an accuracy to each result that has played the script, and drops its outputs."""
    ran = [result for result in results if not result.failure]
    expected = expected_outputs(model, report, script, settings)
    if expected is None:
        oracle = next((result for result in ran if not result.runtime.is_tenon()), None)
        if oracle is None:
            return
        oracle.is_oracle = True
        expected = oracle.outputs
    limits = model.limits()
    if limits:
        limits = [limits[index] for index in script.result_indices()]
    elif model.phase_nodes:
        limits = [FINITE_LIMIT]
    elif model.unquantized or (is_quantized(report) and any(y.dtype.kind == "f" for y in expected)):
        limits = quantization_limits(model, script, expected, settings)
    for result in ran:
        if not result.is_oracle:
            result.accuracy = check_outputs(result.outputs, expected, limits)
        if model.has_stages and result.runtime is TENON:
            result.stage_accuracy = check_stages(model, script, settings)
        result.outputs = []
