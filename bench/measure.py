"""Checks and times runtimes side by side on one model, as docs/performance.md explains."""

import contextlib
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from conversions import CONVERTERS, ConversionError, convert
from peak import PEAK, write_peak_inputs
from runtimes import EXACT_ORACLE, PEERS, TENON, Runtime
from suite import Model, SuiteError, check_outputs, inspect, is_quantized, load_arrays, write_inputs
from turns import Result, Settings, Worker, rotate, time_ratio, working


@dataclass(frozen=True)
class Comparison:
    name: str
    is_quantized: bool
    tenon: Result
    peers: list[Result]
    # Of the model's precision, from the same rotation.
    peak: Result

    def speedup(self, runtimes: Iterable[Runtime]) -> float | None:
        """Tenon's speed as a multiple of the fastest of these peers, if any of them ran."""
        rivals = [peer for peer in self.peers if peer.runtime in runtimes and not peer.failure]
        if self.tenon.failure:
            return None
        return min((time_ratio(self.tenon, peer) for peer in rivals), default=None)


def file_for(runtime: Runtime, model: Model, inputs: Path, settings: Settings) -> Path:
    if model.format() not in runtime.formats:
        raise ConversionError(f"cannot read {model.format()}")
    if runtime not in CONVERTERS:
        return model.path
    shapes = [array.shape for array in load_arrays(inputs, "input")]
    return convert(CONVERTERS[runtime], model, shapes, settings.models / "converted")


def run_exact_oracle(model: Model, inputs: Path, settings: Settings) -> Path:
    """Returns the folder of its outputs."""
    with Worker(Result(EXACT_ORACLE), model.path, inputs, settings) as oracle:
        if oracle.result.failure:
            raise SuiteError(f"{EXACT_ORACLE.name}: {oracle.result.failure}")
        return oracle.outputs


def check_workers(model: Model, workers: list[Worker], expected: Path | None) -> None:
    """`expected` is a folder of outputs. Without one, the first peer is the oracle."""
    if expected is None:
        oracle = next((worker for worker in workers if worker.result.runtime is not TENON), None)
        if oracle is None:
            return
        oracle.result.is_oracle = True
        expected = oracle.outputs
    wanted = load_arrays(expected, "output")
    for worker in workers:
        if not worker.result.is_oracle:
            actual = load_arrays(worker.outputs, "output")
            worker.result.accuracy = check_outputs(model, actual, wanted)


def measure(model: Model, settings: Settings) -> Comparison:
    report = inspect(model, settings.build / "tenon")
    peers = [Result(runtime) for runtime in PEERS]
    comparison = Comparison(model.name, is_quantized(report), Result(TENON), peers, Result(PEAK))
    with contextlib.ExitStack() as stack:
        inputs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_inputs(model, report, inputs)
        expected = None
        if model.limits() is not None:
            expected = model.path.parent
        elif comparison.is_quantized and model.format() in EXACT_ORACLE.formats:
            expected = run_exact_oracle(model, inputs, settings)

        workers = []
        for result in (comparison.tenon, *peers):
            try:
                file = file_for(result.runtime, model, inputs, settings)
            except ConversionError as error:
                result.failure = str(error)
                continue
            workers.append(stack.enter_context(Worker(result, file, inputs, settings)))
        check_workers(model, working(workers), expected)

        matrix = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_peak_inputs(comparison.is_quantized, settings.threads, matrix)
        workers.append(stack.enter_context(Worker(comparison.peak, matrix, matrix, settings)))
        rotate(workers, settings)
    return comparison
