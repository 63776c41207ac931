"""bench, inspect, profile, compare and devices."""

import json
import os
import re

import numpy as np
import pytest
from cli_support import (
    DIGITS,
    ROOT,
    assert_refused,
    identity_model,
    node,
    save_array,
    save_model,
    succeeded,
)

MODEL = DIGITS / "model.onnx"


def report(tenon, *arguments):
    return json.loads(succeeded(tenon(*arguments, "--json")))


def test_bench_reports_times_and_memory(tenon):
    found = report(tenon, "bench", MODEL, "--runs", 7, "--threads", 2, "--shape", "image=3x1x8x8")
    assert (found["runs"], found["threads"]) == (7, 2)
    assert found["inputs"][0]["shape"] == [3, 1, 8, 8]
    assert 0 < found["least_ms"] <= found["median_ms"] <= found["p99_ms"]
    parts = found["load_ms"] + found["compile_ms"] + found["first_run_ms"]
    assert found["startup_ms"] == pytest.approx(parts)
    assert found["peak_resident_bytes"] > found["weight_bytes"] >= 5050 * 4
    assert found["backends"][0]["id"] == "cpu"
    assert found["backends"][0]["description"]


@pytest.mark.long
def test_bench_checks_every_kernel_in_every_instruction_set(tenon):
    sets = report(tenon, "bench", "--kernels")["instruction_sets"]
    in_use = report(tenon, "bench", MODEL, "--runs", 1)["backends"][0]["description"]
    assert (sets[0]["name"], sets[-1]["name"]) == ("portable", in_use)
    table = (ROOT / "backends/cpu/products/product_table.h").read_text()
    products = set(re.findall(r'"((?:matmul|convolution|depthwise|winograd\d)_\w+)"', table))
    assert products
    assert products | {"attention_f32"} <= {entry["kernel"] for entry in sets[0]["kernels"]}
    for found in sets:
        first = found["kernels"][0]
        share = first["operations_per_second"] / found["float32_peak"]
        assert first["share_of_peak"] == pytest.approx(share)
        assert [entry for entry in found["kernels"] if entry["divergence"]] == []


@pytest.mark.long
def test_bench_prints_the_kernels_up_to_the_cap(tenon):
    text = succeeded(tenon("bench", "--kernels", env=os.environ | {"TENON_CPU_ISA": "portable"}))
    assert re.findall(r"^(\w+): one core peaks at", text, re.MULTILINE) == ["portable"]
    assert re.search(r"^  matmul_q8 .* right +[\d.]+ +\d+% ", text, re.MULTILINE)


def test_bench_takes_a_model_or_the_kernels(tenon):
    assert_refused(tenon("bench"), "MODEL is required", status=2)
    assert_refused(tenon("bench", MODEL, "--kernels"), "excludes", status=2)
    assert_refused(tenon("bench", "--kernels", "--threads", 2), "excludes", status=2)


def test_bench_prints_text_for_an_image(tenon):
    text = succeeded(tenon("bench", MODEL, "--input", DIGITS / "seven.png", "--runs", 1))
    for title in ("least", "median", "99th percentile", "start-up", "peak memory"):
        assert re.search(rf"^{title} +\d", text, re.MULTILINE)


@pytest.mark.parametrize("command", ["bench", "profile", "compare"])
def test_unknown_dimensions_need_a_shape(tenon, tmp_path, command):
    model = identity_model(tmp_path, "f4", ["n", 3, "width"])
    assert_refused(tenon(command, model), "--shape x=Nx3xN")
    assert_refused(tenon(command, model, "--shape", "1x4x5"), "[?, 3, ?], not [1, 4, 5]")
    assert_refused(tenon(command, model, "--shape", "z=1x3x5"), "no input named 'z'")


def test_inspect_describes_the_model(tenon):
    found = report(tenon, "inspect", MODEL)
    assert found["inputs"][0]["name"] == "image"
    assert found["inputs"][0]["shape"] == [None, 1, 8, 8]
    assert found["outputs"][0]["type"] == "float32"
    assert found["operators"]["Conv"] == found["operators"]["Relu"] == 2
    assert found["memory"]["input_shapes"] == [[1, 1, 8, 8]]
    assert found["memory"]["arena_bytes"] >= found["memory"]["arena_lower_bound_bytes"] > 0
    larger = report(tenon, "inspect", MODEL, "--shape", "50x1x8x8")
    assert larger["memory"]["arena_bytes"] >= 50 * 16 * 8 * 8 * 4


def test_inspect_shows_fusions_and_memory(tenon):
    text = succeeded(tenon("inspect", MODEL))
    assert "float32[batch, 1, 8, 8]" in text
    assert re.search(r"cpu +Convolution\+.*'conv2' \(Conv\), 'relu2' \(Relu\)", text)
    assert re.search(r"arena +\d.*\n +lower bound +\d", text)


def test_inspect_says_why_it_has_no_arena(tenon, tmp_path):
    model = identity_model(tmp_path, "f4", ["n", "width"])
    assert "--shape x=NxN" in succeeded(tenon("inspect", model))
    assert report(tenon, "inspect", model)["memory"]["arena_bytes"] is None


def test_a_pinned_layer_moves_and_gets_edges(tenon):
    found = report(tenon, "inspect", MODEL, "--pin", "conv2=reference")
    convolutions = [layer for layer in found["layers"] if layer["operator"] == "Convolution"]
    assert [layer["backend"] for layer in convolutions] == ["cpu", "reference"]
    ends = {(edge["from_backend"], edge["to_backend"]) for edge in found["edges"]}
    assert {("cpu", "reference"), ("reference", "cpu")} <= ends


def test_a_refusal_is_explained_and_fails_under_strict(tenon, tmp_path):
    nodes = [node("MatMul", ["x", "x"], "y")]
    model = save_model(tmp_path / "m", nodes, {"x": ("f8", [2, 2])}, {"y": "f8"})
    (layer,) = report(tenon, "inspect", model)["layers"]
    (refusal,) = layer["refusals"]
    assert (layer["backend"], refusal["backend"]) == ("reference", "cpu")
    assert refusal["reason"] in succeeded(tenon("inspect", model))
    assert_refused(tenon("inspect", model, "--strict"), "y_layer", refusal["reason"])


def test_json_keeps_names_as_they_are(tenon, tmp_path):
    name = 'a"\\\n\x1b犬'
    text = succeeded(tenon("inspect", identity_model(tmp_path, "f4", [1], name), "--json"))
    assert text.isascii()
    assert json.loads(text)["inputs"][0]["name"] == name


def test_profile_prints_a_table_and_writes_a_trace(tenon, tmp_path):
    text = succeeded(tenon("profile", MODEL, "--runs", 3, "--trace", tmp_path / "trace.json"))
    assert re.match(r" *ms +share +GFLOP/s +bytes +back end +kernel", text)
    assert sum(map(float, re.findall(r"([\d.]+)%", text))) == pytest.approx(100, abs=1)
    assert "Medians of 3 runs" in text

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"X"}
    runs = [event for event in events if event["cat"] == "run"]
    convolutions = [event for event in events if event["name"] == "conv2"]
    assert len(runs) == len(convolutions) == 4
    for run, event in zip(runs, convolutions, strict=True):
        assert run["ts"] <= event["ts"] <= event["ts"] + event["dur"] <= run["ts"] + run["dur"]
        assert event["args"]["operations"] >= 2 * 8 * 8 * 16 * 16 * 9
        assert "relu2" in [source["name"] for source in event["args"]["sources"]]


def test_a_trace_that_cannot_be_written_is_an_error(tenon, tmp_path):
    assert_refused(tenon("profile", MODEL, "--trace", tmp_path / "absent/trace"), "cannot write")


def test_compare_passes_a_sound_model(tenon):
    lines = succeeded(tenon("compare", MODEL, "--input", DIGITS / "seven.png")).splitlines()
    assert lines[0].startswith("Layer by layer: agrees with the reference in 8 tensors")
    assert lines[1].startswith("As compiled: agrees with the reference in 1 output")


def test_compare_names_the_first_layer_that_diverges(tenon, tmp_path):
    # The two back ends round a long sum differently, which a tolerance of 0 makes a fault.
    nodes = [node("Relu", ["x"], "a"), node("MatMul", ["a", "w"], "b"), node("Neg", ["b"], "y")]
    weights = {"w": np.random.default_rng(0).standard_normal((500, 40), "f4")}
    model = save_model(tmp_path / "m", nodes, {"x": ("f4", [7, 500])}, {"y": "f4"}, weights)
    succeeded(tenon("compare", model))
    result = tenon("compare", model, "--tolerance", 0)
    assert_refused(result, "'b_layer' (MatMul) diverges")
    assert "tensor 'b'" in result.stdout


def test_compare_prints_integers_with_all_their_digits(tenon, tmp_path):
    # The sums' rounding is within the tolerance for floats, and integers have none.
    nodes = [node("MatMul", ["x", "w"], "a"), node("Cast", ["a"], "y", to=7)]
    weights = {"w": np.random.default_rng(0).random((500, 40), "f4") * 2**54}
    model = save_model(tmp_path / "m", nodes, {"x": ("f4", [7, 500])}, {"y": "i8"}, weights)
    result = tenon("compare", model)
    assert_refused(result, "'y_layer' (Cast) diverges")
    actual, expected = map(int, re.search(r"worst is (\d+) for (\d+) at", result.stdout).groups())
    assert actual != expected
    assert all(2**53 < value == int(np.float32(value)) for value in (actual, expected))


def test_compare_names_the_first_layer_that_is_not_finite(tenon, tmp_path):
    nodes = [node("Neg", ["x"], "a"), node("Sqrt", ["a"], "b"), node("Neg", ["b"], "y")]
    model = save_model(tmp_path / "m", nodes, {"x": ("f4", [3])}, {"y": "f4"})
    result = tenon("compare", model, "--input", save_array(tmp_path, np.array([-1, 4, -9], "f4")))
    assert_refused(result, "'b_layer' (Sqrt) turns non-finite")
    assert "1 of 3 values are not finite; the first is nan at [1]" in result.stdout


@pytest.mark.parametrize("backends", ["cpu", "gles,cpu"])
def test_compare_passes_a_float16_model_whose_roundings_matter(tenon, tmp_path, backends):
    nodes = [node("Mul", ["x", "x"], "a"), node("Cos", ["a"], "y")]
    model = save_model(tmp_path / "m", nodes, {"x": ("f2", [65536])}, {"y": "f2"})
    x = save_array(tmp_path, np.linspace(8, 16, 65536).astype("f2"))
    result = tenon("compare", model, "--input", x, "--backends", backends)
    assert result.returncode == 0, result.stdout + result.stderr


def test_compare_finds_a_fault_that_only_a_fusion_has(tenon, tmp_path):
    # Folding the factor into the weights changes the rounding, on the reference back end too.
    random = np.random.default_rng(0)
    nodes = [
        node("Abs", ["x"], "a"),
        node("Conv", ["a", "w"], "b"),
        node("Mul", ["b", "factor"], "c"),
        node("Abs", ["c"], "y"),
    ]
    constants = {
        "w": random.standard_normal((8, 4, 3, 3), "f4"),
        "factor": random.standard_normal((8, 1, 1), "f4"),
    }
    model = save_model(tmp_path / "m", nodes, {"x": ("f4", [1, 4, 9, 9])}, {"y": "f4"}, constants)
    result = tenon("compare", model, "--backends", "reference", "--tolerance", 0)
    assert result.stdout.startswith("Layer by layer: agrees")
    assert_refused(result, "the workload Convolution", "'b_layer' (Conv), 'c_layer' (Mul)")


def test_devices_lists_the_built_in_back_ends(tenon):
    text = succeeded(tenon("devices"))
    for name in ("cpu", "reference"):
        assert re.search(rf"^{name} +available +built in", text, re.MULTILINE)


def test_devices_says_why_a_file_was_refused(tenon, tmp_path):
    (tmp_path / "libtenon_backend_broken.so").write_text("not a library")
    text = succeeded(tenon("devices", "--backend-dir", tmp_path))
    assert re.search(r"unavailable +\S+libtenon_backend_broken.so +\S", text)
