"""Published models against their recorded outputs. These need the test data."""

import json

import numpy as np
import pytest
from cli_support import assert_refused, fed_values, save_array, succeeded
from PIL import Image
from published_cases import CORE_CASES, assert_recorded, load_inputs


@pytest.fixture
def find_model(shared_data):
    return lambda case: next((shared_data / "cases/core" / case).glob("model.*"))


@pytest.mark.parametrize("case", CORE_CASES)
@pytest.mark.parametrize(
    "words", ["--strict --threads 1", "--strict --threads 2", "--backends reference"]
)
def test_outputs_match_the_recorded_ones(run_model, find_model, case, words):
    model = find_model(case)
    assert_recorded(model, run_model(model, load_inputs(model), *words.split()))


@pytest.mark.parametrize("case", CORE_CASES)
def test_the_arena_is_within_a_tenth_of_its_lower_bound(tenon, find_model, case):
    model = find_model(case)
    shapes = [f"--shape={'x'.join(map(str, array.shape))}" for array in load_inputs(model)]
    memory = json.loads(succeeded(tenon("inspect", model, "--json", *shapes)))["memory"]
    bound = memory["arena_lower_bound_bytes"]
    assert 0 < bound <= memory["arena_bytes"] <= 1.1 * bound


@pytest.mark.parametrize("case", ["kws_int8", "mnist", "resnet8_f32"])
def test_compare_accepts_them(tenon, find_model, case):
    model = find_model(case)
    text = succeeded(tenon("compare", model, "--input", model.with_name("input_0.npy")))
    assert text.count("agrees") == 2


@pytest.mark.parametrize("words", ["", "--mean 127.5 --std 127.5"])
def test_a_cat_is_a_cat(tenon, find_model, shared_data, words):
    inputs = shared_data / "inputs"
    result = tenon(
        *("run", find_model("mobilenet_v2_int8"), "--input", inputs / "chelsea.png", "--top", 3),
        *("--labels", inputs / "imagenet_labels.txt", *words.split()),
    )
    score, _, label = succeeded(result).splitlines()[0].split(maxsplit=2)
    assert "cat" in label.split()
    assert 0.1 < float(score) <= 1


@pytest.mark.parametrize(("image", "best"), [("grace_hopper.bmp", "1"), ("no_person.bmp", "0")])
def test_a_person_is_told_from_none(tenon, find_model, shared_data, image, best):
    model = find_model("person_detect_int8")
    result = tenon("run", model, "--input", shared_data / "inputs" / image, "--top", 1)
    assert succeeded(result).split()[1] == best


def test_an_image_gives_the_recorded_scores(tenon, find_model, shared_data, tmp_path):
    # This file holds the model's signed bytes, not a picture. Its top bits restore the picture.
    signed = np.array(Image.open(shared_data / "inputs/person.bmp").convert("L"))
    Image.fromarray(signed ^ 0x80).save(tmp_path / "person.bmp")
    model = find_model("person_detect_int8")
    scores = fed_values(tenon, model, tmp_path / "person.bmp")
    (limit,) = json.loads(model.with_name("case.json").read_text())["outputs"]
    expected = np.load(model.with_name("output_0.npy"))
    np.testing.assert_allclose(scores.astype(int), expected, rtol=0, atol=limit["atol"])


def test_scaled_samples_are_quantized_as_the_input_is(tenon, find_model, tmp_path):
    model = find_model("kws_int8")
    (port,) = json.loads(succeeded(tenon("inspect", model, "--json")))["inputs"]
    (scale,), (zero_point,) = port["quantization"]["scales"], port["quantization"]["zero_points"]
    pixels = np.random.default_rng(0).integers(0, 256, (49, 10), "u1")
    Image.fromarray(pixels).save(tmp_path / "image.png")
    words = ["--mean", 200, "--std", 4, "--tensor", port["name"], "--output-dir", tmp_path]
    succeeded(tenon("run", model, "--input", tmp_path / "image.png", *words))
    expected = np.rint((pixels - 200.0) / 4 / scale) + zero_point
    np.testing.assert_array_equal(np.load(tmp_path / "output_1.npy").squeeze(), expected)


def test_floats_for_a_quantized_input_are_refused(tenon, find_model, tmp_path):
    file = save_array(tmp_path, np.zeros((1, 49, 10, 1), "f4"))
    assert_refused(tenon("run", find_model("kws_int8"), "--input", file), "quantize it (scale 0.58")
