"""A model's inputs and outputs as LiteRT describes them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon import Port, Quantization
from tenon._ports import Shape
from tenon._types import Array


@dataclass
class Tensor:
    # The tensor's index in the file.
    index: int
    # With the file's own open dimensions, whatever it has been resized to.
    port: Port
    quantization: Quantization | None
    shape: tuple[int, ...]
    values: Array | None = None

    @classmethod
    def read(cls, port: Port, metadata: Mapping[str, str], key: str) -> Tensor:
        """`key` is what this port's entries in the network's metadata start with."""
        quantization = port.quantization
        if f"{key}.scale" in metadata:
            scale, zero_point = metadata[f"{key}.scale"], metadata[f"{key}.zero_point"]
            quantization = Quantization(float(scale), int(zero_point))
        shape = closed(port.shape)
        if stored := metadata.get(f"{key}.shape"):
            shape = tuple(int(size) for size in stored.split("x"))
        return cls(int(metadata[f"{key}.index"]), port, quantization, shape)

    def file_allows(self, shape: tuple[int, ...]) -> bool:
        declared = self.port.shape or ()
        return len(declared) == len(shape) and all(
            size in (None, given) for size, given in zip(declared, shape, strict=True)
        )

    def allocate(self) -> None:
        """Keeps the values if the shape is unchanged."""
        if self.values is None or self.values.shape != self.shape:
            self.values = np.zeros(self.shape, self.port.dtype)

    def details(self) -> dict[str, Any]:
        declared = self.port.shape or ()
        signature = [-1 if n is None else n for n in declared] if None in declared else self.shape
        quantization = self.quantization or Quantization((), ())
        scales = np.array(quantization.scale, np.float32, ndmin=1)
        zero_points = np.array(quantization.zero_point, np.int32, ndmin=1)
        is_single = scales.size == 1
        return {
            "name": self.port.name,
            "index": self.index,
            "shape": np.array(self.shape, np.int32),
            "shape_signature": np.array(signature, np.int32),
            "dtype": self.port.dtype.type,
            "quantization": (float(scales[0]), int(zero_points[0])) if is_single else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zero_points,
                "quantized_dimension": quantization.axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }


def closed(shape: Shape | None) -> tuple[int, ...]:
    """With 1 for each open dimension, as converters write it."""
    return tuple(1 if size is None else size for size in shape or ())
