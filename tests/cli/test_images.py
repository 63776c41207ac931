"""Images as inputs, against Pillow."""

import struct

import numpy as np
import pytest
from cli_support import assert_refused, fed_values, identity_model, node, save_model
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (10, 14, 3), "u1")
PHOTO = Image.fromarray(PIXELS)


@pytest.fixture
def file(tmp_path):
    """A PNG whose name says otherwise."""
    PHOTO.save(tmp_path / "photo.JPG", "PNG")
    return tmp_path / "photo.JPG"


def samples(tenon, file, shape=(1, "height", "width", 3)):
    return fed_values(tenon, identity_model(file.parent, "f4", shape), file, "--std", 1)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    + [("BMP", mode) for mode in ("RGB", "RGBA", "L", "P", "1")],
)
def test_lossless_images_are_exact(tenon, file, kind, mode):
    image = PHOTO.convert(mode)
    if "A" in mode:
        image.putalpha(100)
    image.save(file, kind)
    np.testing.assert_array_equal(samples(tenon, file)[0], image.convert("RGB"))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_differs_from_pillow_by_rounding(tenon, file, mode, progressive):
    PHOTO.convert(mode).save(file, "JPEG", subsampling=0, progressive=progressive)
    np.testing.assert_allclose(samples(tenon, file)[0], Image.open(file).convert("RGB"), atol=3)


def test_16_bit_samples_keep_their_precision(tenon, file):
    values = np.array([[0, 1], [300, 65535]], "u2")
    Image.fromarray(values).save(file, "PNG")
    np.testing.assert_allclose(samples(tenon, file, [2, 2]), values / 257, rtol=1e-6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_upright(tenon, file, kind, order, orientation):
    exif = Image.Exif()
    exif.endian = order
    exif[0x010F] = "a tag before the orientation"
    exif[0x0112] = orientation
    PHOTO.save(file, kind, exif=exif, subsampling=0)
    upright = ImageOps.exif_transpose(Image.open(file))
    np.testing.assert_allclose(samples(tenon, file)[0], upright, atol=3)


def exif_block(directory=8, count=1, kind=3, value=6):
    return b"Exif\0\0II*\0" + struct.pack("<IHHHII", directory, count, 0x0112, kind, 1, value)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("exif", "is_turned"),
    [
        (exif_block(), True),
        (exif_block(kind=4), True),
        (exif_block(count=0xFFFF), True),
        (exif_block(count=0), False),
        (exif_block(directory=0xFFFFFFFF), False),
        (exif_block(kind=2), False),
        (exif_block(value=0), False),
        (exif_block(value=9), False),
        (exif_block().replace(b"II", b"XX"), False),
        *[(exif_block()[:size], False) for size in (8, 12, 15, 20, 25)],
    ],
)
def test_damaged_exif_data_is_read_as_far_as_it_goes(tenon, file, kind, exif, is_turned):
    PHOTO.save(file, kind, exif=exif)
    assert samples(tenon, file).shape == ((1, 14, 10, 3) if is_turned else (1, 10, 14, 3))


GREY = PIXELS @ [0.299, 0.587, 0.114]
PLANES = PIXELS.transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([1, 10, 14, 3], PIXELS[None]),
        (["n", 3, "h", "w"], PLANES[None]),
        ([1, 3, 10, "w"], PLANES[None]),
        ([10, 14, 3], PIXELS),
        ([3, 10, 14], PLANES),
        ([1, 1, 10, 14], GREY[None, None]),
        ([1, 10, 14, 1], GREY[None, ..., None]),
        (["n", 10, 14], GREY[None]),
        ([10, 14], GREY),
        ([1, 10, 14, 4], np.array(PHOTO.convert("RGBA"))[None]),
    ],
)
def test_the_layout_comes_from_the_model(tenon, file, shape, expected):
    result = samples(tenon, file, shape)
    np.testing.assert_allclose(result, expected.astype("f4"), rtol=1e-6, strict=True)


@pytest.mark.parametrize(("height", "width"), [(5, 7), (2, 5), (23, 31), (6, 20)])
def test_resizing_filters_as_pillow_does(tenon, file, height, width):
    planes = [Image.fromarray(plane.astype("f4")) for plane in PLANES]
    expected = [plane.resize((width, height), Image.Resampling.BILINEAR) for plane in planes]
    np.testing.assert_allclose(samples(tenon, file, [3, height, width]), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("dtype", "words", "expected"),
    [
        ("f4", "--pixel-range zero-to-one", PIXELS / 255),
        ("f2", "--pixel-range zero-to-one", PIXELS / 255),
        ("f4", "--pixel-range minus-one-to-one", PIXELS / 127.5 - 1),
        ("u2", "--pixel-range zero-to-255", PIXELS),
        (
            "f4",
            "--pixel-range imagenet",
            (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        ),
        ("u1", "", PIXELS),
        ("i1", "", PIXELS - 128.0),
        ("i4", "", PIXELS),
        ("f4", "--mean 127.5 --std 127.5", PIXELS / 127.5 - 1),
        ("f4", "--mean -1,2,3", PIXELS - [-1, 2, 3]),
        ("f4", "--mean 1 2 3 --std 2,4,8", (PIXELS - [1, 2, 3]) / [2, 4, 8]),
        ("i1", "--mean 127.5 --std 2", np.rint((PIXELS - 127.5) / 2)),
    ],
)
def test_scaling(tenon, file, dtype, words, expected):
    model = identity_model(file.parent, dtype, [10, 14, 3])
    result = fed_values(tenon, model, file, *words.split())
    np.testing.assert_allclose(result, expected.astype(dtype), atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("dtype", "shape", "words", "phrase"),
    [
        ("i1", [10, 14, 3], "--std 1", "clipped"),
        ("f4", [10, 14, 3], "--mean 0.5 --std 0.5", "multiply fractions by 255"),
        ("f4", [1, 3, 8, 4], "--std 1", "channels first"),
    ],
)
def test_a_doubtful_request_gets_a_remark(tenon, file, dtype, shape, words, phrase):
    result = tenon(
        "run", identity_model(file.parent, dtype, shape), "--input", file, *words.split()
    )
    assert result.returncode == 0
    assert phrase in result.stderr


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP"])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_a_truncated_image_is_refused(tenon, file, kind, share):
    PHOTO.save(file, kind)
    whole = file.read_bytes()
    file.write_bytes(whole[: int(len(whole) * share)])
    result = tenon("run", identity_model(file.parent, "f4", [10, 14, 3]), "--input", file)
    assert_refused(result, file, "truncated")


def test_a_huge_image_is_refused_before_it_is_decoded(tenon, file):
    PHOTO.save(file, "BMP")
    whole = file.read_bytes()
    file.write_bytes(whole[:18] + struct.pack("<ii", 20000, 20000) + whole[26:])
    result = tenon("run", identity_model(file.parent, "f4", [10, 14, 3]), "--input", file)
    assert_refused(result, "20000x20000", "shrink")


@pytest.mark.parametrize(
    "shape", [[1, 784], ["n", 784], [1, 8, 8, 8], [2, 8, 8, 3], [1, 3, 8, 3], list("nchw"), [9]]
)
def test_an_input_that_is_not_one_image_is_refused(tenon, file, shape):
    result = tenon("run", identity_model(file.parent, "f4", shape), "--input", file)
    assert_refused(result, "input 'x'", ".npy file instead")


def test_scaling_must_match_the_channels(tenon, file):
    model = identity_model(file.parent, "f4", [10, 14, 3])
    assert_refused(tenon("run", model, "--input", file, "--mean", "1,2"), "2 values", "3 channels")


def test_shape_chooses_the_size(tenon, file):
    nodes = [node("Relu", ["x"], "y")]
    model = save_model(file.parent / "m", nodes, {"x": ("f4", list("nchw"))}, {"y": "f4"})
    assert fed_values(tenon, model, file, "--shape", "1x3x6x5", "--std", 1).shape == (1, 3, 6, 5)
