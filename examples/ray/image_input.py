"""Turns image files into one example of a model's input, by the rules of `tenon run`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps

import tenon

# By channel count, the likeliest first.
MODES = {3: "RGB", 1: "L", 4: "RGBA"}


class ImageInput:
    """For an input [N, H, W, C], [N, C, H, W] or [N, H, W]."""

    def __init__(self, port: tenon.Port, mean: Sequence[float], std: Sequence[float]) -> None:
        self.port = port
        self.channel_axis, self.channels = find_channels(port)
        self.size = [n for k, n in enumerate((port.shape or ())[1:]) if k != self.channel_axis]
        if any(len(values) not in (0, 1, self.channels) for values in (mean, std)):
            raise ValueError(f"--mean and --std take 1 value, or {self.channels}: one a channel")
        if not np.isfinite([*mean, *std]).all() or 0 in std:
            raise ValueError("--mean and --std must be finite, and --std must not be 0")
        self.quantization = port.quantization
        if not mean and not std:
            if port.dtype.itemsize == 1:
                # An 8-bit input was quantized to cover the range of the pixels.
                mean, self.quantization = [128 if port.dtype == np.int8 else 0], None
            elif port.dtype.kind == "f" or port.quantization:
                std = [255]
        self.mean, self.std = np.array(mean or [0]), np.array(std or [1])

    def read(self, path: str) -> npt.NDArray[Any]:
        values: npt.NDArray[Any] = (self._samples(path) - self.mean) / self.std
        if self.port.dtype.kind in "iu":
            values = (self.quantization or tenon.Quantization(1)).quantize(values, self.port.dtype)
        values = values.astype(self.port.dtype)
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
        planes = [
            plane.convert("F").resize((width, height), Image.Resampling.BILINEAR)
            for plane in image.convert(MODES[self.channels]).split()
        ]
        return np.stack([np.asarray(plane) for plane in planes], -1)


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
