"""Weights on their way from the file to a kernel: in parts, on threads, or in each run."""

import itertools
import subprocess
import sys

import numpy as np
import onnx
import pytest
import weighted_models as models
from numpy.testing import assert_array_equal
from onnx.reference import ReferenceEvaluator

import tenon as tn


@pytest.mark.parametrize(("kind", "change"), [(kind, {}) for kind in models.KINDS] + models.CHANGES)
def test_packing_in_parts_gives_the_right_weights(kind, change):
    case = kind(**change)
    unpacked = tn.load(case.bytes(), backends=["reference"], optimize=False)
    expected = unpacked.run(case.x)["y"].astype("f8")
    y = tn.load(case.bytes(), threads=3, strict=True).run(case.x)["y"]
    share = {"float32": 1e-5, "float16": 1e-3, "int8": 0, "int32": 0}[y.dtype.name]
    assert np.abs(y - expected).max() <= share * np.abs(expected).max()


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("dtype", ["u1", "i4"])
def test_transposing_in_squares_is_right_at_every_edge(dtype, backend):
    for rows, columns in itertools.product(
        [2, 3, 4, 7, 8, 9, 15, 16, 17, 24, 64, 65, 75], repeat=2
    ):
        x = models.codes(2, rows, columns, dtype=dtype)
        case = models.case(x, [models.node("Transpose", "x", perm=[0, 2, 1])])
        y = tn.load(case.bytes(), backends=[backend]).run(x)["y"]
        assert_array_equal(y, x.transpose(0, 2, 1))


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("kind", [models.matmul, models.convolution, models.permuted_batch])
def test_weights_may_lie_at_any_address(tmp_path, kind, shift):
    case = kind()
    case.model.producer_name = "x" * (1 + shift)
    onnx.save(case.model, tmp_path / "model.onnx")
    (expected,) = ReferenceEvaluator(case.model).run(None, {"x": case.x})
    y = tn.load(tmp_path / "model.onnx").run(case.x)["y"]
    assert np.abs(y - expected).max() <= 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize("kind", models.KINDS)
@pytest.mark.parametrize("threads", [1, 3])
def test_preferring_memory_keeps_no_large_weight_and_changes_no_bit(kind, threads):
    case = kind()
    usual = tn.load(case.bytes(), winograd=False)
    light = tn.load(case.bytes(), prefer_memory=True, threads=threads)
    for _ in range(2):
        assert_array_equal(light.run(case.x)["y"], usual.run(case.x)["y"])
    # The weights that every step of a recurrent layer reads stay packed.
    kept = 512 * 128 * 4 if kind is models.recurrent else 0
    assert light.memory.weight_bytes - kept < 8192 < usual.memory.weight_bytes - kept


@pytest.mark.parametrize("width", [3, 32, 333])
def test_preferring_memory_picks_the_same_rows_of_a_table(tmp_path, width):
    table, rows = models.normal(20_000, width), np.array([[0, 19_999], [-1, 7]])
    onnx.save(models.case(rows, [models.node("Gather", "w x")], w=table).model, tmp_path / "m")
    assert_array_equal(tn.load(tmp_path / "m", prefer_memory=True).run(rows)["y"], table[rows])


@pytest.mark.parametrize(
    ("starts", "ends", "steps"),
    [
        ([2], [3], [1]),
        ([1], [4], [1]),
        ([3, 10], [4, 90], [1, 1]),
        ([3, 5, 7], [4, 6, 9], [1, 1, 1]),
        ([0], [5], [2]),
        ([4], [1], [-1]),
        ([0, 10], [5, 90], [1, 1]),
        ([2], [2], [1]),
    ],
)
def test_a_slice_of_stored_weights_is_folded_right(tmp_path, starts, ends, steps):
    stack = models.normal(5, 100, 200)
    nodes = [models.node("Slice", "w a b axes c", "s"), models.node("Add", "x s")]
    lists = {"a": starts, "b": ends, "axes": range(len(starts)), "c": steps}
    onnx.save(models.case(np.zeros(1, "f4"), nodes, w=stack, **lists).model, tmp_path / "m")
    expected = stack[tuple(map(slice, starts, ends, steps))]
    assert_array_equal(tn.load(tmp_path / "m").run(np.zeros(1, "f4"))["y"], expected)


def test_the_command_prefers_memory(tenon, tmp_path):
    onnx.save(models.convolution().model, tmp_path / "model.onnx")
    for flags, has_winograd in (([], True), (["--prefer-memory"], False)):
        run = tenon("profile", tmp_path / "model.onnx", *flags)
        assert run.returncode == 0, run.stderr
        assert ("winograd" in run.stdout) == has_winograd


PEAK = """
import re, sys, numpy as np, tenon
def kilobytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
x = np.load(sys.argv[2])
before = kilobytes("VmRSS")
tenon.load(sys.argv[1], prefer_memory=sys.argv[3] == "True", threads=2).run(x)
print((kilobytes("VmHWM") - before) * 1024)
"""


def look_up():
    nodes = [models.node("Gather", "w x")]
    return models.case(np.array([5, 6, -1]), nodes, w=models.normal(65536, 256))


def layer_of_a_stack():
    nodes = [models.node("Gather", "stack k", "w"), models.node("MatMul", "x w")]
    return models.case(models.normal(3, 512), nodes, stack=models.normal(64, 512, 512), k=7)


@pytest.mark.parametrize(
    ("kind", "prefer_memory", "share"),
    [
        (lambda: models.matmul(shape=(4096, 4096)), False, 1.3),
        (lambda: models.chain(64, 512), True, 0.3),
        (look_up, False, 1.3),
        (look_up, True, 0.3),
        (layer_of_a_stack, False, 0.3),
    ],
)
@pytest.mark.long
def test_the_file_does_not_stay_in_memory(tmp_path, kind, prefer_memory, share):
    case, model, x = kind(), tmp_path / "model.onnx", tmp_path / "x.npy"
    onnx.save(case.model, model)
    np.save(x, case.x)
    assert model.read_bytes().index(case.model.graph.initializer[0].raw_data[:16]) % 4 != 0
    command = [sys.executable, "-c", PEAK, model, x, str(prefer_memory)]
    assert int(subprocess.check_output(command)) < share * model.stat().st_size


def test_the_memory_limit_covers_the_arrays_that_run_returns():
    nodes = [models.node("Expand", "x size")]
    case = models.case(np.ones(1, "f4"), nodes, size=[1 << 24])
    with pytest.raises(tn.Error) as raised:
        tn.load(case.bytes(), max_memory_bytes=16 << 20).run(case.x)
    assert raised.value.code == "out_of_memory"
