"""WAV files as programs save them, fed to inputs that take samples."""

import struct
import wave

import numpy as np
import pytest
from cli_support import assert_refused, fed_values, identity_model
from described_models import tensor_metadata, tflite_identity

RATE = 16000
# Multiples of 1/128, which every width holds exactly.
SAMPLES = np.random.default_rng(1).integers(-127, 128, 400) / 128


def chunk(name, body, length=None):
    return (
        name
        + struct.pack("<I", len(body) if length is None else length)
        + body
        + b"\0" * (len(body) % 2)
    )


def encode(samples, kind):
    if kind == "u1":
        return (samples * 128 + 128).astype(kind).tobytes()
    if kind[0] == "f":
        return samples.astype(kind).tobytes()
    wide = (samples * 2**31).astype("<i4").reshape(-1, 1).view(np.uint8)
    return wide[:, 4 - int(kind[1]) :].tobytes()


def wav(samples, kind="i2", rate=RATE, extensible=False, before=b"", after=b"", length=None):
    channels = samples.shape[1] if samples.ndim == 2 else 1
    width, code = int(kind[1]), 3 if kind[0] == "f" else 1
    frame = channels * width
    header = struct.pack("<HIIHH", channels, rate, rate * frame, frame, 8 * width)
    if extensible:
        header = b"\xfe\xff" + header + struct.pack("<HHIH14x", 22, 8 * width, 0, code)
    else:
        header = struct.pack("<H", code) + header
    data = chunk(b"data", encode(samples, kind), length)
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", header) + before + data + after)


def save(folder, contents, name="sound.wav"):
    (folder / name).write_bytes(contents)
    return folder / name


SAVED_FORMS = {
    **{kind: wav(SAMPLES, kind) for kind in ("u1", "i2", "i3", "i4", "f4", "f8")},
    "extensible integers": wav(SAMPLES, "i3", extensible=True),
    "extensible floats": wav(SAMPLES, "f4", extensible=True),
    "stereo": wav(np.stack([SAMPLES + 1 / 256, SAMPLES - 1 / 256], 1)),
    "tags": wav(SAMPLES, before=chunk(b"LIST", b"odd"), after=chunk(b"id3 ", b"title")),
    "from a pipe": wav(SAMPLES, length=0xFFFFFFFF),
    "never finished": b"RIFF" + bytes(4) + wav(SAMPLES, length=0)[8:],
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_form_gives_the_same_samples(tenon, tmp_path, form):
    model = identity_model(tmp_path, np.float32, [1, "n"])
    values = fed_values(tenon, model, save(tmp_path, SAVED_FORMS[form], "Запись 1.WAV"))
    np.testing.assert_array_equal(values, [SAMPLES])


@pytest.mark.parametrize(
    ("declared", "shape"),
    [([400], (400,)), (["b", 400, 1], (1, 400, 1)), (["b", "n"], (1, 400)), (["n", 1], (400, 1))],
)
def test_the_axis_comes_from_the_model(tenon, tmp_path, declared, shape):
    with wave.open(str(tmp_path / "sound"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(encode(SAMPLES, "i2"))
    values = fed_values(tenon, identity_model(tmp_path, np.int16, declared), tmp_path / "sound")
    np.testing.assert_array_equal(
        values, (SAMPLES * 32768).astype(np.int16).reshape(shape), strict=True
    )


@pytest.mark.parametrize(("length", "remark"), [(160, "only its start"), (800, "silence follows")])
def test_another_length_gets_a_remark(tenon, tmp_path, length, remark):
    model, sound = identity_model(tmp_path, np.float32, [length]), save(tmp_path, wav(SAMPLES))
    assert remark in tenon("run", model, "--input", sound).stderr
    expected = np.pad(SAMPLES, (0, 400))[:length]
    np.testing.assert_array_equal(fed_values(tenon, model, sound), expected)


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_resampling_keeps_a_tone_and_drops_what_would_alias(tenon, tmp_path, rate):
    def tone(hertz, samples_a_second):
        return 0.4 * np.sin(
            2 * np.pi * hertz * np.arange(samples_a_second // 10) / samples_a_second
        )

    too_high = tone(11000, rate) if rate > RATE else 0
    model = identity_model(tmp_path, np.float32, ["n"])
    sound = save(tmp_path, wav(tone(3000, rate) + too_high, "f4", rate))
    values = fed_values(tenon, model, sound, "--sample-rate", RATE)
    assert values.shape == (RATE // 10,)
    np.testing.assert_allclose(values[80:-80], tone(3000, RATE)[80:-80], atol=1e-4)

    assert_refused(tenon("run", model, "--input", sound), f"at {rate} Hz", "--sample-rate")
    assert fed_values(tenon, model, sound, "--sample-rate", rate).shape == (rate // 10,)


def test_the_rate_comes_from_the_model_unless_it_is_given(tenon, tmp_path):
    model = tflite_identity(tmp_path, "f4", [1, 800], [tensor_metadata(sample_rate=32000)])
    sound = save(tmp_path, wav(np.full(400, 0.5), "f4"))
    np.testing.assert_allclose(fed_values(tenon, model, sound)[0, 80:-80], 0.5, atol=1e-4)
    values = fed_values(tenon, model, sound, "--sample-rate", RATE)
    np.testing.assert_array_equal(values[0], np.repeat([0.5, 0], 400))


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [
        (wav(SAMPLES)[:-10], "truncated"),
        (wav(SAMPLES)[:30], "truncated"),
        (wav(SAMPLES[:0]), "no samples"),
        (wav(SAMPLES[:0], after=chunk(b"LIST", b"tags")), "no samples"),
        (wav(SAMPLES, rate=0), "do not add up"),
        (wav(SAMPLES * np.nan, "f4"), "not a finite number"),
        (wav(SAMPLES).replace(b"\x10\0\0\0\x01", b"\x10\0\0\0\x55"), "compressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(tenon, tmp_path, contents, phrase):
    model = identity_model(tmp_path, np.float32, ["n"])
    assert_refused(tenon("run", model, "--input", save(tmp_path, contents)), "sound.wav", phrase)


@pytest.mark.parametrize(
    ("dtype", "shape", "phrase"),
    [
        (np.float32, [1, 49, 40], "not one row of samples"),
        (np.float32, [1, 80, "frames"], "not one row of samples"),
        (np.float32, [1, "frames", 80], "not one row of samples"),
        (np.int64, [400], "needs floats"),
    ],
)
def test_an_input_that_takes_no_samples_is_refused(tenon, tmp_path, dtype, shape, phrase):
    model = identity_model(tmp_path, dtype, shape)
    assert_refused(tenon("run", model, "--input", save(tmp_path, wav(SAMPLES))), phrase)
