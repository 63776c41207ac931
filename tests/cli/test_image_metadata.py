"""An image is prepared as the model says, and its range is never guessed."""

import numpy as np
import pytest
from cli_support import assert_refused, fed_values, identity_model, node, save_model, succeeded
from described_models import GRAYSCALE, metadata_buffer, tensor_metadata, tflite_identity
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

RGBA = np.random.default_rng(0).integers(0, 256, (10, 14, 4), "u1")
PIXELS = RGBA[..., :3]
SHAPE = [10, 14, 3]
FORMAT, RANGE, GAMMA = "Image.BitmapPixelFormat", "Image.NominalPixelRange", "Image.ColorSpaceGamma"
BGR = {FORMAT: "Bgr8", RANGE: "NominalRange_0_255"}
NAMES = ["zero-to-one", "minus-one-to-one", "zero-to-255", "imagenet"]


@pytest.fixture
def file(tmp_path):
    Image.fromarray(RGBA).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.mark.parametrize("command", ["run", "bench", "profile", "compare"])
def test_every_command_refuses_to_guess(tenon, file, command):
    result = tenon(command, identity_model(file.parent, "f4", SHAPE), "--input", file)
    assert_refused(result, "input 'x'", "--pixel-range", *NAMES)


@pytest.mark.parametrize(
    ("dtype", "properties"),
    [("f2", {}), ("u2", {}), ("f4", {FORMAT: "Rgb8"}), ("f4", {RANGE: "NominalRange_0_100"})],
)
def test_an_onnx_input_of_unknown_range_is_refused(tenon, file, dtype, properties):
    model = identity_model(file.parent, dtype, SHAPE, properties=properties)
    assert_refused(tenon("run", model, "--input", file), "--pixel-range")


@pytest.mark.parametrize(
    ("dtype", "properties", "words", "expected"),
    [
        ("f4", {RANGE: "NominalRange_0_255"}, "", PIXELS),
        ("f4", {RANGE: "Normalized_0_1", FORMAT: "Rgb8", GAMMA: "SRGB"}, "", PIXELS / 255),
        ("f4", {RANGE.upper(): "normalized_1_1"}, "", PIXELS / 127.5 - 1),
        ("f4", {RANGE: "NominalRange_16_235"}, "", 16 + PIXELS / 255 * 219),
        ("u1", {RANGE: "NominalRange_16_235"}, "", np.rint(16 + PIXELS / 255 * 219)),
        ("u1", {RANGE: "Normalized_0_1", FORMAT: "Bgr8"}, "", PIXELS[..., ::-1]),
        ("f4", BGR, "", PIXELS[..., ::-1]),
        ("f4", {**BGR, FORMAT: "Bgra8"}, "", RGBA[..., [2, 1, 0, 3]]),
        ("f4", BGR, "--pixel-range zero-to-one", PIXELS[..., ::-1] / 255),
        ("f4", BGR, "--mean 1,2,3", PIXELS[..., ::-1] - [1, 2, 3]),
        (
            "f4",
            BGR,
            "--pixel-range imagenet",
            ((PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])[..., ::-1],
        ),
    ],
)
def test_onnx_properties_are_followed(tenon, file, dtype, properties, words, expected):
    planes = expected.transpose(2, 0, 1)[None]
    model = identity_model(file.parent, dtype, planes.shape, properties=properties)
    assert_allclose(fed_values(tenon, model, file, *words.split()), planes, rtol=1e-6, atol=1e-6)


def test_linear_light_leaves_alpha_as_it_is(tenon, file):
    Image.new("RGBA", (2, 2), (10, 128, 255, 51)).save(file)
    properties = {RANGE: "Normalized_0_1", GAMMA: "Linear"}
    model = identity_model(file.parent, "f4", [2, 2, 4], properties=properties)
    assert_allclose(fed_values(tenon, model, file)[0, 0], [0.003035, 0.215861, 1, 0.2], atol=1e-6)


@pytest.mark.parametrize("properties", [{FORMAT: "Yuv8"}, {GAMMA: "Yuv8"}])
def test_unknown_colours_are_refused(tenon, file, properties):
    model = identity_model(file.parent, "f4", SHAPE, properties=properties)
    assert_refused(tenon("run", model, "--input", file, "--std", 1), "'yuv8'", ".npy")


def test_a_colour_images_range_is_not_a_masks(tenon, file):
    inputs = {"image": ("f4", [1, 3, 8, 8]), "mask": ("f4", [1, 1, 8, 8])}
    nodes = [node("Mul", list(inputs), "y")]
    model = save_model(file.parent / "m", nodes, inputs, {"y": "f4"}, properties=BGR)
    assert_refused(tenon("run", model, "--input", file, file), "input 'mask'", "--pixel-range")


def test_a_named_range_must_fit_the_input(tenon, file):
    def run(dtype, shape, name):
        model = identity_model(file.parent, dtype, shape)
        return tenon("run", model, "--input", file, "--pixel-range", name)

    assert_refused(run("u1", SHAPE, "zero-to-one"), "uint8", "fractions")
    assert_refused(run("f4", [10, 14], "imagenet"), "imagenet has 3 values", "1 channel")


@pytest.mark.parametrize(
    ("dtype", "quantization", "mean", "std", "expected"),
    [
        ("f4", None, [127.5], [127.5], PIXELS / 127.5 - 1),
        ("f4", None, [1, 2.5, 3], [2], (PIXELS - [1, 2.5, 3]) / 2),
        ("u1", (1 / 128, 128), [127.5], [127.5], PIXELS),
        ("u1", (1 / 64, 131), [127], [64 * 3], np.rint((PIXELS - 127.0) / 3) + 131),
        ("u1", None, [127.5], [127.5], PIXELS),
        ("u1", (1, 0), [0], [255], PIXELS),
        ("i2", (2**-14, 0), [128], [128], (PIXELS - 128.0) * 128),
    ],
)
def test_tflite_normalization_is_followed(tenon, file, dtype, quantization, mean, std, expected):
    model = tflite_identity(file.parent, dtype, SHAPE, [tensor_metadata(mean, std)], quantization)
    assert_allclose(fed_values(tenon, model, file), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("quantization", "mean", "std"),
    [((1 / 128, 128), 0, 1), ((1 / 255, 0), 127.5, 127.5), ((0.5, 0), 0, 255)],
)
def test_a_range_that_contradicts_the_quantization_is_refused(tenon, file, quantization, mean, std):
    model = tflite_identity(
        file.parent, "u1", SHAPE, [tensor_metadata([mean], [std])], quantization
    )
    assert_refused(tenon("run", model, "--input", file), "does not fit", "--pixel-range")


def test_steps_of_one_cannot_hold_a_named_range_of_fractions(tenon, file):
    model = tflite_identity(file.parent, "u1", SHAPE, None, (1, 0))
    result = tenon("run", model, "--input", file, "--pixel-range", "zero-to-one")
    assert_refused(result, "fractions")


@pytest.mark.parametrize(
    ("declared", "pixel_format"),
    [([1, "C", 10, 14], "Bgr8"), ([1, 10, 14, "C"], "Bgr8"), ([1, 10, 14, 3], "Bgra8")],
)
def test_bgr_reaches_an_input_with_open_channels_or_no_alpha(tenon, file, declared, pixel_format):
    model = identity_model(file.parent, "u1", declared, properties={FORMAT: pixel_format})
    expected = PIXELS[None, ..., ::-1]
    expected = expected.transpose(0, 3, 1, 2) if declared[1] == "C" else expected
    shape = "x=" + "x".join(map(str, expected.shape))
    assert_array_equal(fed_values(tenon, model, file, "--shape", shape), expected)


def test_each_tflite_input_has_its_own(tenon, file):
    metadata = [tensor_metadata([0], [255], GRAYSCALE), tensor_metadata([100], [1], GRAYSCALE)]
    model = tflite_identity(file.parent, "f4", [1, 10, 14, 1], metadata, inputs=2)
    first = fed_values(tenon, model, file, "--input", file)
    assert_allclose(first[0, ..., 0], PIXELS @ [0.299, 0.587, 0.114] / 255, atol=1e-6)
    assert_allclose(np.load(file.parent / "outputs/output_1.npy"), first * 255 - 100, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "quantization"),
    [("u1", (1 / 128, 128)), ("u1", (1, 0)), ("i1", (1 / 255, -128)), ("i1", (2 / 255, -1))],
)
def test_bytes_that_cover_a_usual_range_are_the_samples(tenon, file, dtype, quantization):
    model = tflite_identity(file.parent, dtype, SHAPE, None, quantization)
    assert_array_equal(fed_values(tenon, model, file), PIXELS.astype(int) + np.iinfo(dtype).min)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"), [("i1", 0.0187, -14), ("u1", 0.0126, 131), ("i2", 2**-14, 0)]
)
def test_any_other_quantization_needs_a_range(tenon, file, dtype, scale, zero_point):
    model = tflite_identity(file.parent, dtype, SHAPE, None, (scale, zero_point))
    assert_refused(tenon("run", model, "--input", file), "--pixel-range")
    values = fed_values(tenon, model, file, "--pixel-range", "minus-one-to-one")
    assert_allclose((values.astype(int) - zero_point) * scale, PIXELS / 127.5 - 1, atol=scale / 2)


WHOLE = metadata_buffer([tensor_metadata([0], [255])])
UNUSABLE = {
    "no normalization": [tensor_metadata()],
    "too many inputs": [tensor_metadata([0], [255])] * 2,
    "zero": [tensor_metadata([0], [0])],
    "nan": [tensor_metadata([np.nan], [1])],
    "truncated": WHOLE[:-20],
    "empty": b"",
    "another format": WHOLE.replace(b"M001", b"M002"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_unusable_metadata_says_nothing_and_spoils_no_model(tenon, file, name):
    model = tflite_identity(file.parent, "f4", SHAPE, UNUSABLE[name])
    assert_refused(tenon("run", model, "--input", file), "--pixel-range")
    succeeded(tenon("run", model, "--input", file, "--pixel-range", "zero-to-one"))


def test_metadata_for_other_channels_is_refused(tenon, file):
    model = tflite_identity(file.parent, "f4", SHAPE, [tensor_metadata([1, 2], [1, 1])])
    assert_refused(tenon("run", model, "--input", file), "the model's", "2 values", "3 channels")


@pytest.mark.parametrize("name", ["mobilenet_v2_int8", "mobilenet_v2_uint8"])
def test_metadata_is_read_as_tflites_own_tools_write_it(tenon, shared_data, file, name):
    from ai_edge_litert import schema_py_generated as schema

    published = (shared_data / "cases/core" / name / "model.tflite").read_bytes()
    model = schema.Model.GetRootAs(published)
    entries = [model.Metadata(index) for index in range(model.MetadataLength())]
    (buffer,) = [model.Buffers(e.Buffer()) for e in entries if e.Name() == b"TFLITE_METADATA"]
    as_floats = tflite_identity(file.parent, "f4", SHAPE, buffer.DataAsNumpy().tobytes())
    assert_allclose(fed_values(tenon, as_floats, file), PIXELS / 127.5 - 1, atol=1e-6)
