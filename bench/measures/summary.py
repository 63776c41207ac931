"""The Markdown table that ends a report, with a row for each model, and the notes under it."""

import statistics
from collections.abc import Sequence

from peers.runtimes import DIRECT_PEERS, PEERS

from measures.measure import Comparison
from measures.peak import STREAMED_BYTES
from measures.turns import Result

GROUPS = {"three": DIRECT_PEERS, "five": PEERS}
OVER_TOLERANCE = "†"
MARKS = (
    f"{OVER_TOLERANCE} marks an output over the tolerance, and a dash a model that the runtime "
    "cannot run."
)


def markdown_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return [head, "|---|" + "--:|" * (len(headings) - 1), *body]


def find_peaks(comparisons: list[Comparison]) -> dict[bool, float]:
    """The highest rate of the whole run, by whether it is for quantized models."""
    peaks: dict[bool, float] = {}
    for each in comparisons:
        if each.peak:
            peaks[each.is_quantized] = max(each.peak, peaks.get(each.is_quantized, 0))
    return peaks


def mark(result: Result) -> str:
    return f" {OVER_TOLERANCE}" if result.is_over_tolerance() else ""


def describe_time(result: Result, speedup: float | None = None) -> str:
    if result.failure:
        return "-"
    ratio = "" if speedup is None else f" ({speedup:.2f}x)"
    return f"{min(result.turns):.4g}{ratio}{mark(result)}"


def model_row(comparison: Comparison, peak: float | None) -> list[str]:
    tenon = comparison.tenon
    speedups = (comparison.speedup(group) for group in GROUPS.values())
    return [
        f"`{comparison.name}`",
        describe_time(tenon),
        f"{tenon.rate() / peak:.0%}" if peak and tenon.work and not tenon.failure else "-",
        *(describe_time(peer, comparison.speedup([peer.runtime])) for peer in comparison.peers),
        *("-" if speedup is None else f"{speedup:.2f}x" for speedup in speedups),
    ]


def describe_ratios(
    label: str, ratios: Sequence[float | None], is_lower_better: bool = False
) -> list[str]:
    """A line with the mean and the worst, unless no model has a ratio."""
    known = [ratio for ratio in ratios if ratio]
    if not known:
        return []
    worst = f"highest {max(known):.2f}x" if is_lower_better else f"lowest {min(known):.2f}x"
    return [
        f"- {label}: geometric mean {statistics.geometric_mean(known):.2f}x, {worst}, "
        f"over {len(known)} of {len(ratios)} models"
    ]


def describe_means(comparisons: list[Comparison]) -> list[str]:
    lines = []
    for count, group in GROUPS.items():
        label = f"Against the fastest of {count} ({', '.join(runtime.name for runtime in group)})"
        lines += describe_ratios(label, [each.speedup(group) for each in comparisons])
    ran = {peer.runtime for each in comparisons for peer in each.peers if not peer.failure}
    if absent := [runtime.name for runtime in PEERS if runtime not in ran]:
        lines.append(f"- Ran none of the models: {', '.join(absent)}")
    return lines


def describe_peaks(peaks: dict[bool, float]) -> str:
    units = {False: "GFLOP/s in float32", True: "GOP/s in 8 bits"}
    rates = [f"{peaks[key] / 1e9:.1f} {unit}" for key, unit in units.items() if key in peaks]
    return (
        f"- Peak: {' and '.join(rates) or 'not measured'}, by timing a loop that only multiplies "
        "and adds on one core during this run, times the threads. A model's share counts its "
        "plain arithmetic."
    )


def describe_traffic(comparison: Comparison) -> list[str]:
    traffic = comparison.traffic
    if traffic is None or traffic.bandwidth.failure or comparison.tenon.failure:
        return []
    # Bytes a millisecond, in GB/s.
    bandwidth = STREAMED_BYTES / min(traffic.bandwidth.turns) / 1e6
    reached = traffic.weight_bytes / min(comparison.tenon.turns) / 1e6
    return [
        f"- `{comparison.name}` reads {traffic.weight_bytes / 1e6:.4g} MB of weights a token. "
        f"Tenon reaches {reached:.1f} GB/s, {reached / bandwidth:.0%} of the {bandwidth:.1f} GB/s "
        "at which memory was read during this run."
    ]


def summarize(comparisons: list[Comparison]) -> list[str]:
    peaks = find_peaks(comparisons)
    headings = ["Model", "Tenon", "Share of peak", *(runtime.name for runtime in PEERS)]
    headings += [f"Fastest of {label}" for label in GROUPS]
    rows = [model_row(each, peaks.get(each.is_quantized)) for each in comparisons]
    return [
        *markdown_table(headings, rows),
        "",
        "- Times are the least seen, in milliseconds a call. Ratios are Tenon's speed as a "
        f"multiple of the peer's, round by round. {MARKS}",
        *describe_means(comparisons),
        *(line for each in comparisons for line in describe_traffic(each)),
        *([describe_peaks(peaks)] if any(each.peak for each in comparisons) else []),
    ]
