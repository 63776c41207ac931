"""What `tenon run` prints and writes, and how the command fails."""

import re

import numpy as np
import pytest
from cli_support import (
    DIGITS,
    assert_refused,
    identity_model,
    node,
    save_array,
    save_model,
    succeeded,
)

MODEL = DIGITS / "model.onnx"
RUN_DIGITS = ("run", MODEL, "--input", DIGITS / "seven.png")


@pytest.fixture
def show(tenon, tmp_path):
    """Runs a model whose output is these values."""

    def run(values, *arguments, labels=None, dtype="f4"):
        values = np.array(values, dtype)
        if labels is not None:
            (tmp_path / "labels").write_bytes(labels)
            arguments += ("--labels", tmp_path / "labels")
        model = identity_model(tmp_path, dtype, values.shape)
        return tenon("run", model, "--input", save_array(tmp_path, values), *arguments)

    return run


def test_the_summary_has_the_first_values_and_statistics(show):
    assert succeeded(show([*range(9), np.nan])).splitlines() == [
        "y: float32[10]",
        "  [0, 1, 2, 3, 4, 5, 6, 7, ...]",
        "  min 0, mean 4, max 8, 1 not finite",
    ]


def test_the_statistics_cover_all_of_a_large_output(show):
    values = np.full(600_001, 3.0)
    values[[262_143, 262_144, -1]] = -4, np.inf, 10
    assert succeeded(show(values)).splitlines()[2] == "  min -4, mean 3, max 10, 1 not finite"


@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
def test_integers_are_printed_and_ranked_exactly(show, dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [most - 2, least + 1, most, most - 1, *[5] * 5]
    _, first, statistics = succeeded(show(values, dtype=dtype)).splitlines()
    assert first == f"  [{', '.join(map(str, values[:8]))}, ...]"
    assert statistics == f"  min {least + 1}, mean {sum(values) / 9:.6g}, max {most}"
    best = succeeded(show(values, "--top", 3, dtype=dtype))
    assert best == f"{most}  2\n{most - 1}  3\n{most - 2}  0\n"


@pytest.mark.parametrize("shape", [(3,), (1, 3), (1, 3, 1, 1), (1, 1, 3)])
def test_top_ranks_the_classes(show, shape):
    result = show(np.reshape([0.25, 0.125, 0.5], shape), "--top", 2)
    assert succeeded(result) == "0.5000  2\n0.2500  0\n"


def test_top_gives_four_decimals_to_scores_near_one_and_near_zero(show):
    assert succeeded(show([0.9999994, 5e-7], "--top", 2)) == "1.0000  0\n0.0000  1\n"


def test_top_ranks_each_item_of_a_batch_and_shows_nan(show):
    result = show([[1, 2], [3, np.nan]], "--top", 9)
    assert succeeded(result) == "y[0]:\n2.0000  1\n1.0000  0\ny[1]:\n   nan  1\n3.0000  0\n"


def test_top_needs_class_scores(show):
    assert_refused(show(np.zeros((1, 2, 2)), "--top", 1), "float32[1, 2, 2]", "--output-dir")


@pytest.mark.parametrize(
    "text",
    [
        "a cat\n\n犬\n",
        "a cat\n\n犬",
        "a cat\r\n\r\n犬\r\n",
        "a cat\r\r犬\r",
        "\ufeffa cat \n\n犬\n\n \r\n",
    ],
)
def test_labels_as_people_save_them(show, text):
    result = show([3, 1, 2], labels=text.encode())
    assert succeeded(result) == "3.0000  0  a cat\n2.0000  2  犬\n1.0000  1\n"


@pytest.mark.parametrize(
    ("labels", "phrases"),
    [
        (b"a\nb\n", ["2 labels", "3 classes"]),
        (b"background\na\nb\nc\n", ["4 labels", "3 classes", "background"]),
        (b"\n\n", ["0 labels"]),
        (b"", ["empty"]),
        ("a\nb\nc\n".encode("utf-16"), ["UTF-8"]),
    ],
)
def test_labels_that_do_not_fit_are_refused(show, labels, phrases):
    assert_refused(show([3, 1, 2], labels=labels), *phrases)


def test_tensor_adds_outputs_even_from_inside_a_fusion(run_model):
    image = np.random.default_rng(0).random((1, 1, 8, 8), "f4")
    scores, before, after = run_model(MODEL, [image], "--tensor", "conv1", "--tensor", "relu1")
    assert (scores.shape, before.shape) == ((1, 10), (1, 16, 8, 8))
    assert before.min() < 0
    np.testing.assert_array_equal(after, np.maximum(before, 0))


@pytest.mark.parametrize("command", ["run", "inspect", "profile", "bench", "compare"])
@pytest.mark.parametrize("fails", [False, True])
def test_names_cannot_control_the_terminal(tenon, tmp_path, command, fails):
    name = "é\x1b[2J\x9b\u202e\r"
    nodes = [node("Sqrt", [name], f"{name}y")]
    model = save_model(tmp_path / "m", nodes, {name: ("f4", [1])}, {f"{name}y": "f4"})
    words = ["--input", save_array(tmp_path, np.array([-1], "f4"))] if command != "inspect" else []
    result = tenon(command, model, *words, *(["--shape", "2"] if fails else []))
    text = result.stdout + result.stderr
    assert r"é\x1b[2J\xc2\x9b\xe2\x80\xae\x0d" in text
    assert text.replace("\n", "").isprintable()


def test_a_full_standard_output_is_an_error(tenon):
    with open("/dev/full", "w") as full:
        assert_refused(tenon(*RUN_DIGITS, stdout=full), "standard output")


BAD_MODELS = {
    "missing": (None, "No such file"),
    "empty": (b"", "empty"),
    "truncated": (MODEL.read_bytes()[:9000], "truncated"),
    "foreign": ((DIGITS / "seven.png").read_bytes(), "ONNX"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
}


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "profile", "compare"])
@pytest.mark.parametrize("name", BAD_MODELS)
def test_a_bad_model_is_refused(tenon, tmp_path, command, name):
    contents, phrase = BAD_MODELS[name]
    if contents is not None:
        (tmp_path / "model.onnx").write_bytes(contents)
    assert_refused(tenon(command, "model.onnx", cwd=tmp_path), "model.onnx", phrase)


def test_unsupported_operators_are_listed_at_once(tenon, tmp_path):
    nodes = [node("Frobnicate", ["x"], "a"), node("Relu", ["a"], "b"), node("Twirl", ["b"], "y")]
    model = save_model(tmp_path / "m", nodes, {"x": ("f4", [1])}, {"y": "f4"})
    assert_refused(tenon("run", model), "Frobnicate", "Twirl")


@pytest.mark.parametrize(
    "words", ["--tensor absent", "--backends absent", "--pin absent=cpu", "--pin conv1=absent"]
)
def test_an_unknown_name_is_refused(tenon, words):
    assert_refused(tenon(*RUN_DIGITS, *words.split()), "absent")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("", "command"),
        ("walk", "walk"),
        ("run", "MODEL"),
        ("run m extra", "extra"),
        ("run m --fast", "--fast"),
        ("run m --input", "--input"),
        ("run m --top 0", "--top"),
        ("run m --top 1 --top 2", "--top"),
        ("run m --threads -1", "--threads"),
        ("run m --threads two", "--threads"),
        ("run m --mean nan", "--mean"),
        ("run m --std 1,0,1", "--std"),
        ("run m --pixel-range 0-1", "zero-to-one"),
        ("run m --pixel-range imagenet --mean 1", "excludes"),
        ("run m --std 1 --pixel-range imagenet", "excludes"),
        ("run m --pin conv1", "LAYER=BACKEND"),
        ("bench m --shape x=1x?", "--shape"),
        ("bench m --shape 1x1x1x1x1x1x1x1x1", "--shape"),
        ("bench m --runs 0", "--runs"),
        ("compare m --tolerance -1", "--tolerance"),
    ],
)
def test_wrong_usage_has_status_2(tenon, words, phrase):
    assert_refused(tenon(*words.split()), phrase, "--help", status=2)


def test_version_and_help(tenon):
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+\n", succeeded(tenon("--version")))
    assert "compare" in succeeded(tenon("--help"))
    assert "--labels" in succeeded(tenon("run", "--help"))
