"""How samples from 0 to 255 become an input's stored values, by the rules of `tenon run`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

import tenon


@dataclass(frozen=True)
class Scaling:
    """(sample - mean) / std. Each has one value, or one for each channel."""

    mean: Sequence[float] = (0,)
    std: Sequence[float] = (1,)

    def apply(self, samples: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return np.asarray((samples - np.array(self.mean)) / np.array(self.std))


# Their channels are red, green and blue.
NAMED_RANGES = {
    "zero-to-one": Scaling(std=[255]),
    "minus-one-to-one": Scaling([127.5], [127.5]),
    "zero-to-255": Scaling(),
    "imagenet": Scaling([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
}
UNIFORM_RANGES = [*list(NAMED_RANGES.values())[:3], Scaling([128]), Scaling([127.5], [255])]


def holds_whole_numbers(port: tenon.Port) -> bool:
    """Whether the integers stand for themselves, with or without a quantization that says so."""
    return port.dtype.kind in "iu" and port.quantization in (None, tenon.Quantization(1))


def stored_ends(port: tenon.Port, scaling: Scaling) -> npt.NDArray[Any]:
    """The integers for black and for white, before they are clipped."""
    ends = scaling.apply(np.array([[0], [255]]))
    return (port.quantization or tenon.Quantization(1)).quantize(ends, np.int32).astype(np.int64)


def can_store(port: tenon.Port, scaling: Scaling) -> bool:
    """Whole numbers would lose an image in fractions, and a quantization must leave 16 levels."""
    if port.dtype.kind not in "iu" or holds_whole_numbers(port):
        return port.dtype.kind not in "iu" or max(map(abs, scaling.std)) < 2
    black, white = stored_ends(port, scaling)
    return bool(np.all(abs(white - black) >= 16))


def clips_much(port: tenon.Port, scaling: Scaling) -> bool:
    """Whether over a quarter of the samples from 0 to 255 lie beyond the type in some channel."""
    if port.dtype.kind not in "iu":
        return False
    ends, limits = stored_ends(port, scaling).astype(float), np.iinfo(port.dtype)
    kept = ends.clip(limits.min, limits.max)
    return bool(np.any(abs(kept[1] - kept[0]) < 0.75 * abs(ends[1] - ends[0])))


def fills_bytes(port: tenon.Port, scaling: Scaling) -> bool:
    """Whether the input has 8 bits, and black and white come within two steps of their ends."""
    if port.dtype.itemsize != 1:
        return False
    limits = np.iinfo(port.dtype)
    return bool(np.all(np.abs(stored_ends(port, scaling) - [[limits.min], [limits.max]]) <= 2))


def default_scaling(port: tenon.Port, of_model: Scaling | None) -> Scaling | None:
    """None if the input's integers are the samples themselves."""
    if port.dtype == np.int8 and not port.quantization:
        return None
    advice = f"give --pixel-range ({', '.join(NAMED_RANGES)}), or else --mean and --std"
    is_too_fine = of_model is not None and not can_store(port, of_model)
    if is_too_fine and port.dtype.itemsize == 1 and holds_whole_numbers(port):
        return None
    if of_model and (port.quantization or not is_too_fine):
        if is_too_fine or clips_much(port, of_model):
            raise ValueError(
                f"the range of values that the model states does not fit its input '{port.name}'; "
                + advice
            )
        return None if fills_bytes(port, of_model) else of_model
    if port.quantization:
        if any(fills_bytes(port, scaling) for scaling in UNIFORM_RANGES):
            return None
    elif port.dtype.kind in "iu" and port.dtype.itemsize != 2:
        return None
    raise ValueError(
        f"the model does not say which range of values input '{port.name}' was trained on; "
        + advice
    )


def stored_values(
    samples: npt.NDArray[Any], port: tenon.Port, scaling: Scaling | None
) -> npt.NDArray[Any]:
    if scaling is None:
        unscaled = tenon.Quantization(1, -128 if port.dtype == np.int8 else 0)
        return unscaled.quantize(samples, port.dtype)
    if port.dtype.kind in "iu":
        quantization = port.quantization or tenon.Quantization(1)
        return quantization.quantize(scaling.apply(samples), port.dtype)
    return scaling.apply(samples).astype(port.dtype)
