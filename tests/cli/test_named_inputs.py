"""Inputs given as values on the command line, and dimensions given by name."""

import json
import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from cli_support import assert_refused, identity_model, node, save_array, save_model, succeeded
from numpy.testing import assert_array_equal


@pytest.fixture
def feed(tenon, tmp_path):
    """Runs a model whose output is its input, in a folder of its own."""

    def run(dtype, shape, argument):
        model = identity_model(tmp_path, dtype, shape)
        return tenon("run", model, "--input", argument, "--output-dir", "out", cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("dtype", "shape", "text", "expected"),
    [
        ("i8", [], "16000", 16000),
        ("i8", [1], "-3", [-3]),
        ("i8", [2], f"{-(2**63)},{2**53 + 1}", [-(2**63), 2**53 + 1]),
        ("u8", [], str(2**64 - 1), 2**64 - 1),
        ("i1", ["n"], "[-128, 127]", [-128, 127]),
        ("i4", ["batch", "length"], "1,2,3", [[1, 2, 3]]),
        ("i4", [2, 2], " [[1,2], [3,4]] ", [[1, 2], [3, 4]]),
        ("i4", None, "[[1],[2]]", [[1], [2]]),
        ("i4", [1, "n"], "[]", [[]]),
        ("?", [4], "true,False,1,0", [True, False, True, False]),
        ("f4", [5], "0.7,1e-3,-inf,nan,16777216", [0.7, 1e-3, -np.inf, np.nan, 2**24]),
        ("f2", [], "2049.0", 2048),
        ("f8", [], "0.1", 0.1),
        (ml_dtypes.bfloat16, [], "0.1", 0.1),
        (ml_dtypes.int4, [2], "-8,7", [-8, 7]),
        (ml_dtypes.float8_e4m3fn, [], "0.375", 0.375),
    ],
)
def test_values_take_the_type_of_their_input(feed, tmp_path, dtype, shape, text, expected):
    succeeded(feed(dtype, shape, f"x={text}"))
    fed = np.load(tmp_path / "out/output_0.npy").view(dtype)
    assert_array_equal(fed, np.array(expected, dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "text", "phrase"),
    [
        ("u1", "256", "uint8 cannot hold 256"),
        ("u8", "-1", "cannot hold -1"),
        ("u8", str(2**64), "cannot hold"),
        ("i8", str(2**63), "cannot hold"),
        ("i8", "1,2.5", "'2.5' is not a whole number"),
        ("i8", "nan", "not a whole number"),
        ("i4", "true", "not a whole number"),
        ("?", "2", "cannot hold 2"),
        ("?", "0.5", "not true or false"),
        ("f4", "16777217", "cannot hold"),
        ("f4", "1e39", "cannot hold"),
        ("f4", "1e-50", "cannot hold"),
        ("f8", "1e400", "cannot hold"),
        ("f4", "1,two", "'two' is not a number"),
        (ml_dtypes.int4, "8", "cannot hold 8"),
        (ml_dtypes.float8_e4m3fn, "500.5", "cannot hold"),
        *[
            ("i4", text, "lists of equal lengths")
            for text in ("1,", "1,,2", "[1", "[1]]", "[1],[2]", "[[1],[2,3]]", "[[1],2]")
        ],
        ("i4", "[" * 10_000, "8 axes at most"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_values_that_would_change_are_refused(feed, dtype, text, phrase):
    assert_refused(feed(dtype, None, f"x={text}"), "input 'x'", phrase)


def test_values_must_have_the_shape_of_their_input(feed):
    assert_refused(feed("i4", [2, 2], "x=1,2,3,4"), "[1, 4]", "int32[2, 2]")
    assert_refused(feed("i4", [], "x=[1]"), "the shape [1]")


@pytest.mark.parametrize("text", ["5", "[5]", "[5,6]"])
def test_values_need_a_name(feed, text):
    assert_refused(feed("i4", None, text), "--input")


def test_a_file_comes_before_values_and_a_folder_does_not(feed, tmp_path):
    save_array(tmp_path, np.int32(9)).rename(tmp_path / "5")
    (tmp_path / "6").mkdir()
    for text, expected in [("5", 9), ("6", 6)]:
        succeeded(feed("i4", [], f"x={text}"))
        assert np.load(tmp_path / "out/output_0.npy") == expected
    assert_refused(feed("i4", [], "x=7.npy"), "7.npy", "No such file")


@pytest.fixture
def masked(tmp_path):
    """Two inputs share `length`, and a third has that name itself."""
    nodes = [node("Mul", ["ids", "mask"], "kept"), node("Add", ["kept", "length"], "y")]
    inputs = {
        "ids": ("f4", ["batch", "length"]),
        "mask": ("f4", ["batch", "length"]),
        "length": ("f4", []),
    }
    return save_model(tmp_path / "masked.onnx", nodes, inputs, {"y": "f4"})


def shape_options(shapes):
    return [f"--shape={shape}" for shape in shapes.split()]


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ("length=128", [1, 128]),
        ("length=0 batch=4", [4, 0]),
        ("2x7 length=7 batch=2", [2, 7]),
        ("mask=1x7 length=7 length=", [1, 7]),
    ],
)
def test_a_dimension_is_set_in_every_input_that_has_it(tenon, masked, shapes, expected):
    words = [masked, "--json", *shape_options(shapes)]
    timed = json.loads(succeeded(tenon("bench", *words, "--runs", 1)))
    assert [port["shape"] for port in timed["inputs"]] == [expected, expected, []]
    planned = json.loads(succeeded(tenon("inspect", *words)))["memory"]
    assert planned["input_shapes"] == [expected, expected, []]


@pytest.mark.parametrize(
    ("shapes", "phrase"),
    [
        ("", "--shape ids=NxN or --shape batch=N --shape length=N"),
        ("batch=2", "--shape ids=2xN or --shape length=N"),
        ("width=3", "its named dimensions are: 'batch', 'length'"),
        ("batch=2x3", "takes one size"),
        ("length=3 length=4", "'length' cannot be 4"),
        ("length=3 mask=1x4", "'length' cannot be 3, as input 'mask' has the shape [1, 4]"),
    ],
)
def test_dimensions_that_do_not_match_are_refused(tenon, masked, shapes, phrase):
    assert_refused(tenon("bench", masked, *shape_options(shapes)), phrase)


@pytest.mark.parametrize("command", ["bench", "profile", "compare"])
def test_values_and_dimensions_go_together(tenon, masked, command):
    words = [command, masked, "--input", "ids=1,2,3", "length=2"]
    words += [] if command == "compare" else ["--runs", 1]
    succeeded(tenon(*words, "--shape", "length=3"))
    assert_refused(tenon(*words, "--shape", "length=4"), "[1, 3]", "float32[?, 4]")


def test_inspect_names_the_dimensions_of_outputs(tenon, tmp_path):
    model = onnx.load(identity_model(tmp_path, "f4", ["batch", 3]))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    onnx.save(model, tmp_path / "named.onnx")
    text = succeeded(tenon("inspect", tmp_path / "named.onnx"))
    assert re.search(r"Outputs\n +y +float32\[batch, 3]", text)
