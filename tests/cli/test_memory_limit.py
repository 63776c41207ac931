"""The command's own work stays within --max-memory-bytes, and large tensors lose nothing by it."""

import resource
import wave

import numpy as np
import onnx.parser
import pytest
from cli_support import (
    DIGITS,
    assert_refused,
    node,
    save_array,
    save_model,
    succeeded,
)
from described_models import tflite_identity

MIB = 2**20


@pytest.fixture
def limited(tenon, build_folder):
    """The system refuses what passes `tensors` times the limit, and room for the program itself."""
    if "TENON_SANITIZERS:STRING=\n" not in (build_folder / "CMakeCache.txt").read_text():
        pytest.skip("a sanitizer needs far more memory")

    def run(*words, limit, tensors=1):
        most = tensors * limit + 24 * MIB
        return tenon(
            *words,
            *("--threads", 1, "--max-memory-bytes", limit),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (most, most)),
        )

    return run


def expanding(folder, dtype, count, reduces=False):
    nodes = [node("Expand", ["x", "shape"], "wide")]
    if reduces:
        nodes += [node("Sin", ["wide"], "sines"), node("ReduceSum", ["sines"], "y")]
    ports = {"x": (dtype, [1])}, {nodes[-1].output[0]: dtype}
    return save_model(folder / "m.onnx", nodes, *ports, {"shape": np.int64([1, count])})


def reducing(folder, shape, inputs=1):
    nodes = [node("ReduceMax", [f"x{k}"], f"y{k}") for k in range(inputs)]
    ports = {f"x{k}": ("f4", shape) for k in range(inputs)}, {f"y{k}": "f4" for k in range(inputs)}
    return save_model(folder / "m.onnx", nodes, *ports)


def test_ranking_takes_no_memory_for_each_class(limited, tmp_path):
    words = expanding(tmp_path, "u1", 4 * MIB), "--input", save_array(tmp_path, np.uint8([7]))
    assert succeeded(limited("run", *words, "--top", 2, limit=8 * MIB)) == "7  0\n7  1\n"


def test_writing_and_removing_outputs_copies_none(limited, tmp_path):
    words = expanding(tmp_path, "f4", 10 * MIB), "--input", save_array(tmp_path, np.float32([7]))
    words += ("--output-dir", tmp_path / "out")
    succeeded(limited("run", *words, limit=42 * MIB))
    (tmp_path / "out/output_0.npy").rename(tmp_path / "out/output_1.npy")
    succeeded(limited("run", *words, limit=42 * MIB))
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["output_0.npy"]
    assert np.array_equal(np.load(tmp_path / "out/output_0.npy"), np.full((1, 10 * MIB), 7, "f4"))


def test_comparing_takes_no_memory_for_each_value(limited, tmp_path):
    result = limited("compare", expanding(tmp_path, "u1", 4 * MIB), limit=8 * MIB, tensors=2)
    assert "As compiled: agrees" in succeeded(result)


def test_the_reference_of_a_comparison_has_the_limit(limited, tmp_path):
    model = expanding(tmp_path, "f4", 100 * MIB, reduces=True)
    assert_refused(limited("compare", model, limit=8 * MIB), "limit")


def test_the_search_for_a_faulty_fusion_has_the_limit(limited, tmp_path):
    # Folding the factor into the weights changes the rounding. The loop has 400 MB of results.
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17]>
        g (float[1, 4, 9, 9] x, float[250000] v) => (float[1, 8, 7, 7] y, float[250000] z) {
            b = Conv(x, w)
            y = Mul(b, factor)
            z = Loop(turns, "", v) <body = b (int64 k, bool go, float[250000] old)
                    => (bool on, float[250000] new) {
                on = Identity(go)
                new = Neg(old)
            }>
        }""")
    random = np.random.default_rng(0)
    constants = {
        "w": random.standard_normal((8, 4, 3, 3), "f4"),
        "factor": random.standard_normal((8, 1, 1), "f4"),
        "turns": np.array(400),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, tmp_path / "m.onnx")
    words = tmp_path / "m.onnx", "--backends", "reference", "--tolerance", 0
    result = limited("compare", *words, limit=8 * MIB, tensors=4)
    assert_refused(result, "workloads' results", "--max-memory-bytes")


@pytest.mark.parametrize("command", ["bench", "profile", "compare"])
@pytest.mark.parametrize(("count", "inputs"), [(200 * MIB, 1), (MIB, 3)])
def test_inputs_are_not_made_up_past_the_limit(limited, tmp_path, command, count, inputs):
    result = limited(command, reducing(tmp_path, [count], inputs), limit=8 * MIB)
    assert_refused(result, f"input 'x{inputs - 1}'", "--max-memory-bytes")


def test_an_input_is_made_up_without_copies(limited, tmp_path):
    result = limited("bench", reducing(tmp_path, [10 * MIB]), "--runs", 1, limit=42 * MIB)
    assert "median" in succeeded(result)


def test_an_array_of_the_users_is_not_counted(limited, tmp_path):
    array = save_array(tmp_path, np.arange(MIB, dtype="f4"))
    result = limited("run", reducing(tmp_path, [MIB]), "--input", array, limit=2 * MIB)
    assert "[1.04858e+06]" in succeeded(result)


def test_an_image_is_not_stretched_past_the_limit(limited, tmp_path):
    words = "--input", DIGITS / "seven.png", "--pixel-range", "zero-to-one"
    result = limited("run", reducing(tmp_path, [1, 1, 2000, 2000]), *words, limit=32 * MIB)
    assert_refused(result, "input 'x0'", "--max-memory-bytes")
    succeeded(limited("run", reducing(tmp_path, [1, 1, 950, 950]), *words, limit=32 * MIB))


def test_a_sound_is_not_padded_past_the_limit(limited, tmp_path):
    with wave.open(str(tmp_path / "s.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(200))
    words = reducing(tmp_path, [1, 10 * MIB]), "--input", tmp_path / "s.wav"
    assert_refused(limited("run", *words, limit=8 * MIB), "input 'x0'", "--max-memory-bytes")


@pytest.mark.parametrize("axis", [0, 1])
def test_long_rows_with_many_scales_are_ranked_as_numpy_ranks_them(tenon, tmp_path, axis):
    random = np.random.default_rng(axis)
    stored = random.integers(-128, 128, (3, 70_001), "i1")
    scales = 2.0 ** random.integers(-3, 4, stored.shape[axis])
    zero_points = random.integers(-50, 50, stored.shape[axis])
    model = tflite_identity(tmp_path, "i1", stored.shape, None, (scales, zero_points, axis))
    real = (stored - np.expand_dims(zero_points, 1 - axis)) * np.expand_dims(scales, 1 - axis)
    expected = []
    for item, row in enumerate(real):
        best = np.argsort(-row, kind="stable")[:400]
        expected += [[f"x0[{item}]:"], *([f"{row[k]:.4f}", str(k)] for k in best)]
    result = tenon("run", model, "--input", save_array(tmp_path, stored), "--top", 400)
    assert [line.split() for line in succeeded(result).splitlines()] == expected


def test_a_comparison_counts_and_places_values_all_through_a_large_tensor(tenon, tmp_path):
    values = np.ones((3, 70_001), "f4")
    values[1, 69_000], values[2, 70_000] = np.inf, np.nan
    ports = {"x": ("f4", values.shape)}, {"y": "f4"}
    model = save_model(tmp_path / "m.onnx", [node("Abs", ["x"], "y")], *ports)
    result = tenon("compare", model, "--input", save_array(tmp_path, values))
    assert "2 of 210003 values are not finite; the first is inf at [1, 69000]" in result.stdout
