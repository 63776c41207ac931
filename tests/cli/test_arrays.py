"""Reading and writing .npy files, and matching them to inputs."""

import io
import os

import ml_dtypes
import numpy as np
import pytest
from cli_support import (
    assert_refused,
    fed_values,
    identity_model,
    node,
    save_array,
    save_model,
    succeeded,
)

TYPES = ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize(("byte_order", "layout"), [("<", "C"), (">", "C"), (">", "F")])
def test_values_survive_any_type_and_order(tenon, tmp_path, code, byte_order, layout):
    dtype = np.dtype(code)
    values = np.frombuffer(np.random.default_rng(0).bytes(24 * dtype.itemsize), dtype)
    values = values.view("u1") > 127 if code == "?" else np.nan_to_num(values)
    values = values.reshape(2, 3, 4)
    file = save_array(tmp_path, values.astype(dtype.newbyteorder(byte_order), order=layout))
    result = fed_values(tenon, identity_model(tmp_path, dtype, [2, 3, 4]), file)
    np.testing.assert_array_equal(result, values, strict=True)


def test_bfloat16_is_two_opaque_bytes(tenon, tmp_path):
    values = np.array([1.5, -3e20], ml_dtypes.bfloat16)
    model = identity_model(tmp_path, ml_dtypes.bfloat16, [2])
    result = fed_values(tenon, model, save_array(tmp_path, values))
    assert result.view(ml_dtypes.bfloat16).tolist() == values.tolist()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (5,)])
def test_every_version_holds_scalars_and_empty_arrays(tenon, tmp_path, version, shape):
    values = np.full(shape, 2.5, "f4")
    file = tmp_path / "no suffix"
    file.write_bytes(npy_bytes(values, version))
    model = identity_model(tmp_path, "f4", [f"d{axis}" for axis in range(len(shape))])
    np.testing.assert_array_equal(fed_values(tenon, model, file), values, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_float64_is_narrowed(tenon, tmp_path, dtype):
    values = np.array([0.1, -7, np.inf])
    result = fed_values(tenon, identity_model(tmp_path, dtype, [3]), save_array(tmp_path, values))
    np.testing.assert_array_equal(result, values.astype(dtype), strict=True)


def test_an_input_can_be_a_pipe(tenon, tmp_path):
    reader, writer = os.pipe()
    os.write(writer, npy_bytes(np.array([4, 5], "i4")))
    os.close(writer)
    result = tenon(
        "run", identity_model(tmp_path, "i4", [2]), "--input", "/dev/stdin", stdin=reader
    )
    os.close(reader)
    assert "[4, 5]" in succeeded(result)


GOOD = npy_bytes(np.zeros((2, 3), "f4"))
BAD_FILES = {
    "empty": (b"", "empty"),
    "foreign": (b"1,2,3\n4,5,6\n", "not a .npy, PNG, JPEG, BMP or WAV"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
    "cut magic": (GOOD[:7], "truncated"),
    "cut header": (GOOD[:40], "truncated"),
    "cut values": (GOOD[:-1], "23 of the 24 bytes"),
    "two arrays": (GOOD + GOOD, "one array in each file"),
    "future version": (GOOD[:6] + b"\x04" + GOOD[7:], "version 4"),
    "unknown key": (GOOD.replace(b"shape", b"shade"), "damaged"),
    "negative size": (GOOD.replace(b"(2, 3)", b"(2,-3)"), "damaged"),
    "huge": (GOOD.replace(b"3), }" + b" " * 12, b"3000000000000), }"), "truncated"),
    "shape": (
        npy_bytes(np.zeros((3, 2), "f4")),
        "float32[3, 2], but input 'x' takes float32[2, 3]",
    ),
    "rank": (npy_bytes(np.zeros((1, 2, 3), "f4")), "takes float32[2, 3]"),
    "type": (npy_bytes(np.zeros((2, 3), "i8")), "astype('float32')"),
    "overflow": (npy_bytes(np.full((2, 3), 1e300)), "too large"),
    "complex": (npy_bytes(np.zeros((2, 3), "c8")), "c8"),
    "objects": (npy_bytes(np.array([None])), "not supported"),
    "fields": (npy_bytes(np.zeros(2, [("a", "f4")])), "named fields"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused(tenon, tmp_path, name):
    contents, phrase = BAD_FILES[name]
    file = tmp_path / "input.npy"
    file.write_bytes(contents)
    result = tenon("run", identity_model(tmp_path, "f4", [2, 3]), "--input", file)
    assert_refused(result, file, phrase)


@pytest.mark.parametrize(("name", "phrase"), [("absent.npy", "No such file"), (".", "directory")])
def test_an_unreadable_file_is_refused(tenon, tmp_path, name, phrase):
    result = tenon("run", identity_model(tmp_path, "f4", [1]), "--input", tmp_path / name)
    assert_refused(result, phrase)


@pytest.fixture
def subtract(tenon, tmp_path):
    """Runs a - b=c, with files that hold 5 and 3."""
    inputs = {"a": ("i4", [1]), "b=c": ("i4", [1])}
    model = save_model(tmp_path / "m", [node("Sub", ["a", "b=c"], "y")], inputs, {"y": "i4"})
    save_array(tmp_path, np.array([5], "i4"), "five.npy")
    save_array(tmp_path, np.array([3], "i4"), "n=3.npy")
    return lambda words: tenon("run", model, *words.split(), cwd=tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        "--input five.npy --input n=3.npy",
        "--input five.npy n=3.npy",
        "--input b=c=n=3.npy --input a=five.npy",
        "--input n=3.npy --input a=five.npy",
    ],
)
def test_inputs_go_by_name_and_then_in_order(subtract, words):
    assert succeeded(subtract(words)) == "y: int32[1]\n  [2]\n"


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("", "input 'a' has no file"),
        ("--input five.npy", "input 'b=c' has no file"),
        ("--input five.npy five.npy five.npy", "too many"),
        ("--input z=five.npy", "no input named 'z'; its inputs are: 'a' (int32[1]), 'b=c'"),
        ("--input a=five.npy a=five.npy", "twice"),
        ("--input five.npy five.npy --mean 3", "apply to images"),
    ],
)
def test_inputs_that_do_not_match_are_refused(subtract, words, phrase):
    assert_refused(subtract(words), phrase)
