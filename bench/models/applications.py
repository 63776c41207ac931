"""Seeded inputs for the models that applications ship, like those that the applications give."""

from collections.abc import Iterator

import numpy as np

from models.pretrained import Call, Random, normal
from models.script import Array

# Kokoro's excitation is the sine of a running sum, and its vocoder reads the phase of that signal's
# spectrum, which jumps by a whole turn on a rounding error. These are the nodes that take the two.
KOKORO_PHASE_NODES = (
    "/decoder/decoder/generator/m_source/l_sin_gen/Sin",
    "/decoder/decoder/generator/Transpose_3",
)


def printed_page(random: Random, height: int, width: int, dot: int) -> Array:
    """Lines of made-up letters of 5 by 4 dots, as -1 on 1. On noise, a detector finds nothing."""
    rows, columns = np.ogrid[: height // dot + 1, : width // dot + 1]
    is_letter = (rows % 12 >= 3) & (rows % 12 < 8) & (columns % 5 > 0) & (columns % 40 >= 5)
    ink = is_letter & (random.random(is_letter.shape) < 0.6)
    page = np.kron(np.where(ink, -1, 1), np.ones((dot, dot)))[:height, :width]
    return np.asarray(page + random.normal(0, 0.05, page.shape), np.float32)


def text_images(random: Random, name: str, shape: tuple[int, ...], dot: int) -> Iterator[Call]:
    batch, channels, height, width = shape
    images = [[printed_page(random, height, width, dot)] * channels for _ in range(batch)]
    yield Call(f"{batch} x {height} x {width}", {name: np.array(images)})


def hebrew_letters(random: Random, length: int) -> Iterator[Call]:
    letters = random.integers(3, 43, (1, length)).astype(np.float32)
    yield Call(f"{length} letters", {"input_1": letters})


def arabic_letters(random: Random, length: int) -> Iterator[Call]:
    letters = random.integers(1, 40, (1, length))
    inputs = {
        "char_inputs": letters,
        "diac_inputs": 0 * letters,
        "input_lengths": np.array([length]),
    }
    yield Call(f"{length} letters", inputs)


def styled_phonemes(random: Random, length: int) -> Iterator[Call]:
    # Kokoro's text starts and ends with 0. The style stands for a voice.
    ids = np.pad(random.integers(43, 69, (1, length - 2)), ((0, 0), (1, 1)))
    inputs = {"input_ids": ids, "style": normal(random, 1, 256) / 10, "speed": np.ones(1, "f4")}
    yield Call(f"{length} phonemes", inputs)


def masked_tokens(
    random: Random, names: tuple[str, str], length: int, dtype: str
) -> Iterator[Call]:
    ids = random.integers(1000, 30000, (1, length)).astype(dtype)
    yield Call(f"{length} tokens", dict(zip(names, (ids, np.ones_like(ids)), strict=True)))


def sound(random: Random, samples: int) -> Iterator[Call]:
    yield Call(f"{samples} samples", {"samples": normal(random, 1, samples)})
