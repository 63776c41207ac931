"""The arithmetic of the benchmark's tables, on made-up times."""

import pytest


@pytest.fixture
def result(bench_module):
    runtimes = bench_module("runtimes")

    def make(turns, runtime=runtimes.TENON, operations=0, arena=0):
        work = runtimes.Work(operations, arena)
        failure = "" if turns else "cannot"
        return bench_module("turns").Result(runtime, failure=failure, work=work, turns=turns)

    return make


@pytest.fixture
def compare(bench_module, result):
    """A model of 1e8 operations, where the peak's MatMul has 1e9."""

    def make(name, tenon, peers, peak, is_quantized=False):
        runtimes = bench_module("runtimes").PEERS
        peers = [result(turns, runtime) for turns, runtime in zip(peers, runtimes, strict=True)]
        tenon, peak = result(tenon, operations=10**8), result(peak, operations=10**9)
        return bench_module("measure").Comparison(name, is_quantized, tenon, peers, peak)

    return make


def test_a_row_has_ratios_by_round_and_marks_wrong_outputs(bench_module, compare):
    model = compare("a", [2, 4, 4], [[2, 8, 8], [], [6, 12, 12], [], [3, 6, 6]], [10])
    model.peers[4].accuracy = bench_module("suite").Accuracy(1, False)
    row = bench_module("summary").summarize([model])[2]
    assert row == "| `a` | 2 | 50% | 2 (2.00x) | - | 6 (3.00x) | - | 3 (1.50x) † | 2.00x | 1.50x |"


def test_the_means_are_geometric_and_say_what_they_leave_out(bench_module, compare):
    models = [
        compare("a", [1], [[2], [], [], [], [1]], [10]),
        compare("b", [1], [[8], [], [9], [], [4]], [10]),
        compare("failed", [], [[1], [], [], [], []], [10]),
    ]
    three, five, absent = bench_module("summary").describe_means(models)
    assert three.endswith("geometric mean 4.00x, lowest 2.00x, over 2 of 3 models")
    assert five.endswith("geometric mean 2.00x, lowest 1.00x, over 2 of 3 models")
    assert absent.endswith(": LiteRT, ncnn")


def test_each_precision_has_the_highest_peak_of_the_run(bench_module, compare):
    models = [
        compare("a", [2], [[]] * 5, [20, 10]),
        compare("b", [2], [[]] * 5, [20]),
        compare("c", [2], [[]] * 5, [5], is_quantized=True),
    ]
    lines = bench_module("summary").summarize(models)
    assert [line.split(" | ")[2] for line in lines[2:5]] == ["50%", "50%", "25%"]
    assert "100.0 GFLOP/s in float32 and 200.0 GOP/s in 8 bits" in lines[-1]


def test_growth_is_set_against_the_work(bench_module, result):
    scaling = bench_module("scaling")
    base = result([10], operations=100, arena=10**6)
    batch = scaling.Size((8, 3, 4, 4), result([120], operations=800, arena=4 * 10**6))
    expected = ["8x3x4x4", "120", "15", "4", "8.00x", "12.00x", "4.00x", "1.50x", "0.50x"]
    assert scaling.scaling_row(base, batch) == expected
