"""Turns image files into one example of a model's input, by the rules of `tenon run`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps
from pixel_scaling import NAMED_RANGES, Scaling, can_store, default_scaling, stored_values

import tenon

# By channel count, the likeliest first.
MODES = {3: "RGB", 1: "L", 4: "RGBA"}
PIXEL_FORMATS = ("gray", "rgb", "bgr", "rgba", "bgra")


class ImageInput:
    """For an input [N, H, W, C], [N, C, H, W] or [N, H, W]."""

    def __init__(
        self, port: tenon.Port, metadata: Mapping[str, str], given: Scaling | str | None
    ) -> None:
        """`metadata` is of a network whose first input is `port`. A string names a range."""
        self.port = port
        self.channel_axis, self.channels = find_channels(port)
        self.size = [n for k, n in enumerate((port.shape or ())[1:]) if k != self.channel_axis]
        pixel_format = metadata.get("input.0.pixel_format", "rgb")
        gamma = metadata.get("input.0.gamma", "srgb")
        if pixel_format not in PIXEL_FORMATS or gamma not in ("srgb", "linear"):
            raise ValueError(f"images in '{pixel_format}' with the gamma '{gamma}' are not known")
        self.is_linear = gamma == "linear"
        self.is_bgr = pixel_format.startswith("bgr") and self.channels >= 3
        if isinstance(given, str):
            given = self._named_range(given)
        self.scaling = given or default_scaling(port, stated_scaling(metadata))
        mean, std = (self.scaling.mean, self.scaling.std) if self.scaling else ([0], [1])
        if any(len(values) not in (1, self.channels) for values in (mean, std)):
            raise ValueError(
                f"the mean and the std need 1 value, or {self.channels}: one a channel"
            )
        if not np.isfinite([*mean, *std]).all() or 0 in std:
            raise ValueError("--mean and --std must be finite, and --std must not be 0")

    def _named_range(self, name: str) -> Scaling:
        scaling = NAMED_RANGES[name]
        if not can_store(self.port, scaling):
            raise ValueError(f"input '{self.port.name}' cannot hold the fractions of {name}")
        return Scaling(scaling.mean[::-1], scaling.std[::-1]) if self.is_bgr else scaling

    def read(self, path: str) -> npt.NDArray[Any]:
        values = stored_values(self._samples(path), self.port, self.scaling)
        if self.channel_axis is None:
            return values[..., 0]
        return np.moveaxis(values, -1, self.channel_axis)

    def _samples(self, path: str) -> npt.NDArray[Any]:
        """[H, W, C], from 0 to 255."""
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I;16"):
            # Pillow would clip these samples, not scale them.
            image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
        elif image.mode in ("I", "F"):
            raise ValueError("32-bit samples have no known range")
        height, width = self.size[0] or image.height, self.size[1] or image.width
        planes = [plane.convert("F") for plane in image.convert(MODES[self.channels]).split()]
        if self.is_linear:
            planes[:3] = map(linearized, planes[:3])
        if self.is_bgr:
            planes[:3] = reversed(planes[:3])
        planes = [plane.resize((width, height), Image.Resampling.BILINEAR) for plane in planes]
        return np.stack([np.asarray(plane) for plane in planes], -1)


def stated_scaling(metadata: Mapping[str, str]) -> Scaling | None:
    if "input.0.mean" not in metadata:
        return None
    return Scaling(numbers(metadata["input.0.mean"]), numbers(metadata["input.0.std"]))


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def linearized(plane: Image.Image) -> Image.Image:
    """Undoes sRGB's transfer function."""
    level = np.asarray(plane) / 255
    light = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return Image.fromarray((255 * light).astype(np.float32))


def find_channels(port: tenon.Port) -> tuple[int | None, int]:
    """The channels' axis within one example, if they have one, and their count."""
    shape = (port.shape or ())[1:]
    if port.dtype != np.bool_ and len(shape) == 2:
        return None, 1
    for channels in MODES if port.dtype != np.bool_ and len(shape) == 3 else ():
        if shape[0] == shape[2] == channels > 1:
            raise ValueError(f"the channels of input '{port.name}' could be first or last")
        if channels in (shape[0], shape[2]):
            return (0 if shape[0] == channels else 2), channels
    raise ValueError(f"input '{port.name}', {port.dtype}{port.shape}, is not a batch of images")
