"""Checks and times runtimes side by side on one model, as docs/benchmarks.md explains."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from models.inputs import make_script
from models.script import Script
from models.suite import Model, Use, inspect, is_quantized
from models.traffic import count_weight_traffic
from peers.conversions import ConversionError, file_for
from peers.runtimes import PEERS, TENON, Runtime

from measures.checks import check_results
from measures.peak import BANDWIDTH, BANDWIDTH_SCRIPT, measure_peak
from measures.turns import Result, Settings, Worker, play_round, rotate, time_ratio

# Of a script that is timed from a fresh engine. Checking them all would double the time.
CHECKED_CALLS = 16


@dataclass(frozen=True)
class Traffic:
    # Of one call.
    weight_bytes: int
    # From the same rotation.
    bandwidth: Result


@dataclass(frozen=True)
class Comparison:
    name: str
    is_quantized: bool
    tenon: Result
    peers: list[Result]
    # Operations a second at the model's precision. None if the shapes change.
    peak: float | None = None
    # For a decoder.
    traffic: Traffic | None = None

    def speedup(self, runtimes: Iterable[Runtime]) -> float | None:
        """Tenon's speed as a multiple of the fastest of these peers, if any of them ran."""
        rivals = [peer for peer in self.peers if peer.runtime in runtimes and not peer.failure]
        if self.tenon.failure:
            return None
        return min((time_ratio(self.tenon, peer) for peer in rivals), default=None)


def find_files(
    results: list[Result], model: Model, script: Script, settings: Settings
) -> list[tuple[Result, Path]]:
    """Pairs each result with its runtime's form of the model, or notes why there is none."""
    files = []
    for result in results:
        try:
            files.append((result, file_for(result.runtime, model, script, settings.models)))
        except ConversionError as error:
            result.failure = str(error)
    return files


def measure(model: Model, settings: Settings) -> Comparison:
    report = inspect(model, settings.build / "tenon")
    script = make_script(model, report)
    tenon, *peers = results = [Result(runtime) for runtime in (TENON, *PEERS)]
    files = find_files(results, model, script, settings)
    peak = traffic = None
    with contextlib.ExitStack() as stack:

        def start(result: Result, file: Path, script: Script, task: str = "warm") -> Worker:
            return stack.enter_context(Worker(result, file, script, settings, task))

        checked = script.opening(CHECKED_CALLS) if model.use is Use.FRESH_SHAPES else script
        workers = [start(result, file, checked) for result, file in files]
        check_results(model, report, checked, results, settings)

        if model.use is Use.FRESH_SHAPES:
            stack.close()
            workers = [start(one, file, script, "fresh") for one, file in files if not one.failure]
            play_round(workers, settings)
        elif model.use is Use.DECODING:
            traffic = Traffic(count_weight_traffic(model.path), Result(BANDWIDTH))
            rotate([*workers, start(traffic.bandwidth, Path(), BANDWIDTH_SCRIPT)], settings)
        else:
            peak = measure_peak(is_quantized(report), settings)
            rotate(workers, settings)
    return Comparison(model.name, is_quantized(report), tenon, peers, peak, traffic)
