"""The arithmetic of the benchmark's tables, on made-up times."""

from dataclasses import replace

import pytest


@pytest.fixture
def result(bench_module):
    runtimes = bench_module("peers.runtimes")

    def make(turns, runtime=runtimes.TENON, operations=0, arena=0):
        work = runtimes.Work(operations, arena)
        failure = "" if turns else "cannot"
        return bench_module("measures.turns").Result(
            runtime, failure=failure, work=work, turns=turns
        )

    return make


@pytest.fixture
def compare(bench_module, result):
    """A model of 1e8 operations. The peak is in billions a second."""

    def make(name, tenon, peers, peak, is_quantized=False):
        runtimes = bench_module("peers.runtimes").PEERS
        peers = [result(turns, runtime) for turns, runtime in zip(peers, runtimes, strict=True)]
        tenon, peak = result(tenon, operations=10**8), peak * 1e9
        return bench_module("measures.measure").Comparison(name, is_quantized, tenon, peers, peak)

    return make


def test_a_row_has_ratios_by_round_and_marks_wrong_outputs(bench_module, compare):
    model = compare("a", [2, 4, 4], [[2, 8, 8], [], [6, 12, 12], [], [3, 6, 6]], 100)
    model.peers[4].accuracy = bench_module("measures.accuracy").Accuracy(1, False)
    row = bench_module("measures.summary").summarize([model])[2]
    assert row == "| `a` | 2 | 50% | 2 (2.00x) | - | 6 (3.00x) | - | 3 (1.50x) † | 2.00x | 1.50x |"


def test_the_means_are_geometric_and_say_what_they_leave_out(bench_module, compare):
    models = [
        compare("a", [1], [[2], [], [], [], [1]], 100),
        compare("b", [1], [[8], [], [9], [], [4]], 100),
        compare("failed", [], [[1], [], [], [], []], 100),
    ]
    three, five, absent = bench_module("measures.summary").describe_means(models)
    assert three.endswith("geometric mean 4.00x, lowest 2.00x, over 2 of 3 models")
    assert five.endswith("geometric mean 2.00x, lowest 1.00x, over 2 of 3 models")
    assert absent.endswith(": LiteRT, ncnn")


def test_each_precision_has_the_highest_peak_of_the_run(bench_module, compare):
    models = [
        compare("a", [2], [[]] * 5, 100),
        compare("b", [2], [[]] * 5, 50),
        compare("c", [2], [[]] * 5, 200, is_quantized=True),
    ]
    lines = bench_module("measures.summary").summarize(models)
    assert [line.split(" | ")[2] for line in lines[2:5]] == ["50%", "50%", "25%"]
    assert "100.0 GFLOP/s in float32 and 200.0 GOP/s in 8 bits" in lines[-1]


def test_growth_is_set_against_the_work(bench_module, result):
    scaling = bench_module("measures.scaling")
    base = result([10], operations=100, arena=10**6)
    batch = scaling.Size((8, 3, 4, 4), result([120], operations=800, arena=4 * 10**6))
    expected = ["8x3x4x4", "120", "15", "4", "8.00x", "12.00x", "4.00x", "1.50x", "0.50x"]
    assert scaling.scaling_row(base, batch) == expected


def test_weight_traffic_is_set_against_the_highest_bandwidth(bench_module, compare, result):
    streamed = bench_module("measures.peak").STREAMED_BYTES
    bandwidth = result([streamed / 1e7, streamed / 2e7])
    traffic = bench_module("measures.measure").Traffic(300_000_000, bandwidth)
    model = replace(compare("a", [20, 30], [[]] * 5, 0), peak=None, traffic=traffic)
    note = bench_module("measures.summary").summarize([model])[-1]
    assert "300 MB of weights a token. Tenon reaches 15.0 GB/s, 75% of the 20.0 GB/s" in note


def test_starts_are_set_against_the_quickest_and_the_lightest_peer(bench_module):
    runtimes, turns = bench_module("peers.runtimes"), bench_module("measures.turns")

    def starts(name, is_large, *costs):
        """Each cost is a runtime's starts, as pairs of milliseconds and megabytes."""
        results = {}
        for runtime, pairs in zip((*runtimes.TENONS, *runtimes.PEERS), costs, strict=True):
            steady = 3 if runtime is runtimes.LEAN_TENON else 2
            start_ups = [turns.StartUp(time, size * 10**6, steady) for time, size in pairs]
            failure = "" if pairs else "cannot"
            results[runtime] = turns.Result(runtime, failure=failure, start_ups=start_ups)
        return bench_module("measures.start_up").Starts(name, is_large, results)

    tenon = [(9, 40), (10, 40), (99, 40)]
    models = [
        starts("a", True, tenon, [(4, 1)], [(1, 25)], [(20, 80)], [], [(30, 50)], [], []),
        starts("b", False, [(1, 1)], [(-1, 1)], [], [], [(8, 1)], [], [], []),
    ]
    lines = bench_module("measures.start_up_summary").summarize_starts(models)
    assert [line for line in lines if line.startswith("| `")] == [
        "| `a` | 10 (2.00x) | 4 (5.00x) | 20 | - | 30 | - | - |",
        "| `b` | 1 (8.00x) | in the noise | - | 8 | - | - | - |",
        "| `a` | 40 (0.80x) | 25 (0.50x) | 80 | - | 50 | - | - |",
    ]
    assert [line.split(": geometric mean ")[1] for line in lines if "geometric" in line] == [
        "4.00x, lowest 2.00x, over 2 of 2 models",
        "5.00x, lowest 5.00x, over 1 of 1 models",
        "0.80x, highest 0.80x, over 1 of 1 models",
        "0.50x, highest 0.50x, over 1 of 1 models",
        "1.50x, highest 1.50x, over 1 of 1 models",
    ]
