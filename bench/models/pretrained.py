"""The pretrained models that bench/check and bench/run use, and the inputs that they give them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from models.script import Array, Arrays

Random = np.random.Generator
# Pairs of a batch size and a length.
Sizes = Iterable[tuple[int, int]]


@dataclass(frozen=True)
class Call:
    label: str
    inputs: Arrays
    # The outputs of the call before that are inputs too, by the input's name. Each runtime gets
    # its own, so that errors add up as they would in use.
    fed_back: dict[str, str] | None = None


Calls = Callable[[Random], Iterator[Call]]


def normal(random: Random, *shape: int) -> Array:
    return random.standard_normal(shape, np.float32)


def sentences(random: Random, sizes: Sizes = ((1, 7), (3, 32), (2, 128))) -> Iterator[Call]:
    for batch, length in sizes:
        # The later sentences are shorter, and padded.
        mask = (np.arange(length) < length - 3 * np.arange(batch)[:, None]).astype(np.int64)
        tokens = random.integers(1000, 30000, mask.shape) * mask
        inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * mask}
        yield Call(f"{batch} x {length} tokens", inputs)


def mixed_sentences(random: Random) -> Iterator[Call]:
    lengths = random.integers(4, 256, 500, endpoint=True)
    return sentences(random, [(1, int(length)) for length in lengths])


def phonemes(random: Random, lengths: Iterable[int] = (9, 41, 121)) -> Iterator[Call]:
    for length in lengths:
        # Piper puts a blank after each phoneme.
        ids = random.integers(14, 60, (1, length)) * (np.arange(length) % 2 == 0)
        # The noise of the sound, the pace, and the noise of the durations.
        scales = np.array([0, 1, 0], np.float32)
        inputs = {"input": ids, "input_lengths": np.array([length]), "scales": scales}
        yield Call(f"{length} phonemes", inputs)


def square_images(random: Random, batches: Iterable[int] = (1, 3)) -> Iterator[Call]:
    for batch in batches:
        yield Call(f"{batch} x 224 x 224", {"pixels": normal(random, batch, 3, 224, 224)})


def padded_images(random: Random) -> Iterator[Call]:
    for batch, height, width in ((1, 224, 224), (2, 161, 250), (1, 480, 640)):
        mask = np.ones((batch, height, width), np.int64)
        mask[1:, :, width * 2 // 3 :] = 0
        inputs = {"pixels": normal(random, batch, 3, height, width), "mask": mask}
        yield Call(f"{batch} x {height} x {width}", inputs)


def spectrograms(random: Random, batches: Iterable[int] = (1, 2)) -> Iterator[Call]:
    for batch in batches:
        yield Call(f"{batch} x 30 s", {"features": normal(random, batch, 80, 3000) / 2})


def transcripts(random: Random) -> Iterator[Call]:
    for batch, length, frames in ((1, 1, 1500), (1, 12, 1500), (3, 40, 200)):
        tokens = random.integers(0, 50000, (batch, length))
        inputs = {"tokens": tokens, "encoded": normal(random, batch, frames, 384)}
        yield Call(f"{batch} x {length} tokens, {frames} frames", inputs)


def generation(
    random: Random,
    texts: Iterable[tuple[int, Iterable[int]]] = ((1, (6, 1, 1, 1, 1)), (2, (17, 1, 3, 1))),
) -> Iterator[Call]:
    """Each text is a batch size, and the number of tokens in each of its calls."""
    parts = [f"{kind}_{layer}" for layer in range(6) for kind in ("keys", "values")]
    for batch, lengths in texts:
        past = 0
        for length in lengths:
            inputs: Arrays = {
                "tokens": random.integers(0, 50000, (batch, length)),
                "mask": np.ones((batch, past + length), np.int64),
                "positions": np.tile(np.arange(past, past + length), (batch, 1)),
            }
            label = f"{batch} x {length} tokens after {past}"
            if past == 0:
                empty = np.zeros((batch, 12, 0, 64), np.float32)
                yield Call(label, inputs | {f"past_{part}": empty for part in parts})
            else:
                yield Call(label, inputs, {f"past_{part}": f"present_{part}" for part in parts})
            past += length


EXPORTED: dict[str, Calls] = {
    "vit": square_images,
    "detr": padded_images,
    "whisper_encoder": spectrograms,
    "whisper_decoder": transcripts,
    "distilgpt2": generation,
}

# By the names that export_pretrained.py knows.
MODELS: dict[str, Calls] = {"minilm": sentences, "minilm_quantized": sentences, "piper": phonemes}
MODELS |= {
    f"{name}.{way}": EXPORTED[name] for name in EXPORTED for way in ("torchscript", "dynamo")
}
