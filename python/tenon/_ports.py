"""The shapes and quantizations of ports and other tensors, in NumPy's terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class Quantization:
    """A stored integer q stands for scale * (q - zero_point).

    With tuples, there is a scale and a zero point for each index along `axis`.
    """

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...] = 0
    axis: int = 0

    def dequantize(self, stored: npt.ArrayLike) -> npt.NDArray[np.float32]:
        """The real numbers that `stored` stands for."""
        values = np.asarray(stored).astype(np.float32)
        scale, zero_point = self._along(values.ndim)
        return np.asarray((values - zero_point) * scale)

    def quantize(self, real: npt.ArrayLike, dtype: npt.DTypeLike) -> npt.NDArray[Any]:
        """The nearest stored values of `dtype`."""
        values = np.asarray(real, np.float32)
        scale, zero_point = self._along(values.ndim)
        limits = np.iinfo(np.dtype(dtype).name)
        steps = np.rint(values / scale).astype(np.float64) + zero_point
        return np.asarray(np.clip(steps, limits.min, limits.max)).astype(dtype)

    def _along(self, rank: int) -> tuple[npt.NDArray[np.float32], npt.NDArray[np.float32]]:
        def spread(values: Any) -> npt.NDArray[np.float32]:
            array = np.asarray(values, np.float32)
            return array.reshape(-1, *[1] * (rank - self.axis - 1)) if array.ndim else array

        return spread(self.scale), spread(self.zero_point)
