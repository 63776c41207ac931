"""The Markdown table that ends a report, with a row for each model, and the notes under it."""

import statistics
from collections.abc import Sequence

from measure import Comparison
from runtimes import DIRECT_PEERS, PEERS
from turns import Result

GROUPS = {"three": DIRECT_PEERS, "five": PEERS}
OVER_TOLERANCE = "†"


def markdown_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return [head, "|---|" + "--:|" * (len(headings) - 1), *body]


def find_peaks(comparisons: list[Comparison]) -> dict[bool, float]:
    """The highest rate of the whole run, by whether it is for quantized models."""
    peaks: dict[bool, float] = {}
    for each in comparisons:
        if not each.peak.failure:
            peaks[each.is_quantized] = max(each.peak.rate(), peaks.get(each.is_quantized, 0))
    return peaks


def describe_time(result: Result, speedup: float | None = None) -> str:
    if result.failure:
        return "-"
    ratio = "" if speedup is None else f" ({speedup:.2f}x)"
    mark = f" {OVER_TOLERANCE}" if result.is_over_tolerance() else ""
    return f"{min(result.turns):.4g}{ratio}{mark}"


def model_row(comparison: Comparison, peak: float | None) -> list[str]:
    tenon = comparison.tenon
    speedups = (comparison.speedup(group) for group in GROUPS.values())
    return [
        f"`{comparison.name}`",
        describe_time(tenon),
        f"{tenon.rate() / peak:.0%}" if peak and not tenon.failure else "-",
        *(describe_time(peer, comparison.speedup([peer.runtime])) for peer in comparison.peers),
        *("-" if speedup is None else f"{speedup:.2f}x" for speedup in speedups),
    ]


def describe_means(comparisons: list[Comparison]) -> list[str]:
    lines = []
    for label, group in GROUPS.items():
        if speedups := [ratio for each in comparisons if (ratio := each.speedup(group))]:
            names = ", ".join(runtime.name for runtime in group)
            lines.append(
                f"- Against the fastest of {label} ({names}): geometric mean "
                f"{statistics.geometric_mean(speedups):.2f}x, lowest {min(speedups):.2f}x, "
                f"over {len(speedups)} of {len(comparisons)} models"
            )
    ran = {peer.runtime for each in comparisons for peer in each.peers if not peer.failure}
    if absent := [runtime.name for runtime in PEERS if runtime not in ran]:
        lines.append(f"- Ran none of the models: {', '.join(absent)}")
    return lines


def describe_peaks(peaks: dict[bool, float]) -> str:
    units = {False: "GFLOP/s in float32", True: "GOP/s in 8 bits"}
    rates = [f"{peaks[key] / 1e9:.1f} {unit}" for key, unit in units.items() if key in peaks]
    return (
        f"- Peak: {' and '.join(rates) or 'not measured'}, by timing a cache-resident MatMul in "
        "Tenon during this run. A model's share counts its plain arithmetic."
    )


def summarize(comparisons: list[Comparison]) -> list[str]:
    peaks = find_peaks(comparisons)
    headings = ["Model", "Tenon", "Share of peak", *(runtime.name for runtime in PEERS)]
    headings += [f"Fastest of {label}" for label in GROUPS]
    rows = [model_row(each, peaks.get(each.is_quantized)) for each in comparisons]
    return [
        *markdown_table(headings, rows),
        "",
        "- Times are the least seen, in milliseconds. Ratios are Tenon's speed as a multiple of "
        f"the peer's, round by round. {OVER_TOLERANCE} marks an output over the tolerance, and a "
        "dash a model that the runtime cannot run.",
        *describe_means(comparisons),
        describe_peaks(peaks),
    ]
