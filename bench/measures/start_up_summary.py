"""The Markdown tables of start-up time and of peak memory, and the notes under them."""

import statistics
from collections.abc import Callable, Sequence

from peers.runtimes import CACHED_TENON, LEAN_TENON, PEERS, TENON, Runtime

from measures.start_up import LARGE_BYTES, Starts
from measures.summary import MARKS, describe_ratios, mark, markdown_table
from measures.turns import Result, StartUp

Cost = Callable[[StartUp], float]


def milliseconds(start_up: StartUp) -> float:
    return start_up.milliseconds


def megabytes(start_up: StartUp) -> float:
    return start_up.peak_bytes / 1e6


def median_cost(result: Result, cost: Cost) -> float | None:
    """None if the runtime failed, or if noise has hidden the cost."""
    if result.failure:
        return None
    median = statistics.median(map(cost, result.start_ups))
    return median if median > 0 else None


def advantage(starts: Starts, runtime: Runtime, cost: Cost) -> float | None:
    """The lowest cost among the peers, as a multiple of this runtime's."""
    ours = median_cost(starts.results[runtime], cost)
    theirs = [median_cost(starts.results[peer], cost) for peer in PEERS]
    least = min(filter(None, theirs), default=None)
    return least / ours if least and ours else None


def memory_share(starts: Starts, runtime: Runtime) -> float | None:
    ratio = advantage(starts, runtime, megabytes)
    return ratio and 1 / ratio


def speedup(starts: Starts, runtime: Runtime) -> float | None:
    return advantage(starts, runtime, milliseconds)


def lean_slowdown(starts: Starts) -> float | None:
    """What the saving of memory costs: a steady run's time, as a multiple of the default's."""
    lean, plain = (
        median_cost(starts.results[runtime], lambda start_up: start_up.steady_milliseconds)
        for runtime in (LEAN_TENON, TENON)
    )
    return lean / plain if lean and plain else None


def cost_table(
    models: Sequence[Starts],
    ours: Sequence[Runtime],
    cost: Cost,
    ratio: Callable[[Starts, Runtime], float | None],
) -> list[str]:
    def cell(starts: Starts, runtime: Runtime) -> str:
        result = starts.results[runtime]
        amount = median_cost(result, cost)
        if amount is None:
            return "-" if result.failure else f"in the noise{mark(result)}"
        multiple = ratio(starts, runtime) if runtime in ours else None
        return f"{amount:.4g}{f' ({multiple:.2f}x)' if multiple else ''}{mark(result)}"

    runtimes = (*ours, *PEERS)
    rows = [[f"`{each.name}`", *(cell(each, runtime) for runtime in runtimes)] for each in models]
    return markdown_table(["Model", *(runtime.name for runtime in runtimes)], rows)


def summarize_starts(models: list[Starts]) -> list[str]:
    large = [each for each in models if each.is_large]
    lines = [
        *cost_table(models, (TENON, CACHED_TENON), milliseconds, speedup),
        "",
        "- Times are from load to first result, less one steady run, in milliseconds. Ratios are "
        f"the quickest peer's time as a multiple of Tenon's. {MARKS}",
        *describe_ratios(TENON.name, [speedup(each, TENON) for each in models]),
        *describe_ratios(
            f"{CACHED_TENON.name}, on the models over {LARGE_BYTES / 1e6:g} MB",
            [speedup(each, CACHED_TENON) for each in large],
        ),
    ]
    if large:
        lines += [
            "",
            *cost_table(large, (TENON, LEAN_TENON), megabytes, memory_share),
            "",
            "- Peak resident memory above the bare process, in MB. Ratios are Tenon's memory as a "
            "multiple of the lightest peer's.",
        ]
        for runtime in (TENON, LEAN_TENON):
            shares = [memory_share(each, runtime) for each in large]
            lines += describe_ratios(runtime.name, shares, is_lower_better=True)
        label = f"{LEAN_TENON.name}, time of a steady run over the default's"
        lines += describe_ratios(
            label, [lean_slowdown(each) for each in large], is_lower_better=True
        )
    return lines
