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


def can_store(port: tenon.Port, scaling: Scaling) -> bool:
    """Integers with no quantization would lose most of an image that is scaled to fractions."""
    return port.dtype.kind not in "iu" or port.quantization is not None or max(scaling.std) < 2


def fills_bytes(port: tenon.Port, scaling: Scaling) -> bool:
    """Whether the input has 8 bits, and black and white come within two steps of their ends."""
    if port.dtype.itemsize != 1:
        return False
    ends = scaling.apply(np.array([[0], [255]]))
    stored = (port.quantization or tenon.Quantization(1)).quantize(ends, np.int32)
    limits = np.iinfo(port.dtype)
    return bool(np.all(np.abs(stored - [[limits.min], [limits.max]]) <= 2))


def default_scaling(port: tenon.Port, of_model: Scaling | None) -> Scaling | None:
    """None if the input's integers are the samples themselves."""
    if port.dtype == np.int8 and not port.quantization:
        return None
    if of_model and can_store(port, of_model):
        return None if fills_bytes(port, of_model) else of_model
    if port.quantization:
        if any(fills_bytes(port, scaling) for scaling in UNIFORM_RANGES):
            return None
    elif port.dtype.kind in "iu" and port.dtype.itemsize != 2:
        return None
    raise ValueError(
        f"the model does not say which range of values input '{port.name}' was trained on; "
        f"give --pixel-range ({', '.join(NAMED_RANGES)}), or else --mean and --std"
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
