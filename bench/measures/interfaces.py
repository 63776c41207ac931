"""What a call costs through each way into Tenon, and through the runtimes that it stands in for."""

import contextlib
from dataclasses import dataclass

from models.inputs import make_script
from models.suite import Model, SuiteError, inspect
from peers.interfaces import LITERT_RUNNER, ORIGINALS, OWN_WAYS
from peers.runtimes import Runtime

from measures.checks import check_results
from measures.summary import MARKS, describe_ratios, mark, markdown_table
from measures.turns import Result, Settings, Worker, rotate, time_ratio


@dataclass(frozen=True)
class Ways:
    name: str
    # Only those that apply to the model.
    results: dict[Runtime, Result]

    def speedup(self, stand_in: Runtime) -> float | None:
        """As a multiple of its original's speed, if both ran."""
        ours, theirs = self.results.get(stand_in), self.results.get(ORIGINALS[stand_in])
        if ours and theirs and not ours.failure and not theirs.failure:
            return time_ratio(ours, theirs)
        return None


def measure_interfaces(model: Model, settings: Settings) -> Ways:
    report = inspect(model, settings.build / "tenon")
    script = make_script(model, report)
    if script.shapes_change:
        raise SuiteError("the interfaces are measured only on calls of one shape")
    runtimes = list(OWN_WAYS.values())
    for stand_in, original in ORIGINALS.items():
        lacks_signature = original is LITERT_RUNNER and len(report["signatures"]) != 1
        if model.format() in original.formats and not lacks_signature:
            runtimes += [stand_in, original]
    results = {runtime: Result(runtime) for runtime in runtimes}
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(Worker(result, model.path, script, settings))
            for result in results.values()
        ]
        check_results(model, report, script, list(results.values()), settings)
        rotate(workers, settings)
    return Ways(model.name, results)


def describe_call(result: Result | None, speedup: float | None = None) -> str:
    if result is None or result.failure:
        return "-"
    ratio = "" if speedup is None else f" ({speedup:.2f}x)"
    return f"{min(result.turns) * 1000:.2f}{ratio}{mark(result)}"


def interface_row(ways: Ways) -> list[str]:
    row = [f"`{ways.name}`", *(describe_call(ways.results[way]) for way in OWN_WAYS.values())]
    for stand_in, original in ORIGINALS.items():
        row.append(describe_call(ways.results.get(stand_in), ways.speedup(stand_in)))
        row.append(describe_call(ways.results.get(original)))
    return row


def summarize_interfaces(measured: list[Ways]) -> list[str]:
    headings = ["Model", *OWN_WAYS, *(each.name for pair in ORIGINALS.items() for each in pair)]
    lines = [
        *markdown_table(headings, [interface_row(ways) for ways in measured]),
        "",
        "- Times are the least seen, in microseconds a call. Ratios are a compatibility module's "
        f"speed as a multiple of its original's, round by round. {MARKS}",
    ]
    for stand_in in ORIGINALS:
        lines += describe_ratios(stand_in.name, [ways.speedup(stand_in) for ways in measured])
    return lines
