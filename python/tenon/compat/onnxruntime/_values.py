"""Tensors in the CPU's memory, and ONNX's names and numbers for their types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tenon._errors import make_error
from tenon._types import Array
from tenon.compat._subset import Subset

ElementType = npt.DTypeLike | int

_TYPE_NUMBERS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e4m3fnuz": 18,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 20,
    "uint4": 21,
    "int4": 22,
    "float4_e2m1fn": 23,
    "float8_e8m0fnu": 24,
    "uint2": 25,
    "int2": 26,
    "float6_e2m3fn": 27,
    "float6_e3m2fn": 28,
}
_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
    "float8_e8m0fnu": "float8e8m0",
}


def type_name(dtype: np.dtype[Any]) -> str:
    element = _ONNX_NAMES.get(dtype.name, dtype.name.replace("_", ""))
    return f"tensor({element})"


def to_dtype(element_type: ElementType) -> np.dtype[Any]:
    """From a NumPy type or ONNX's number for it."""
    if isinstance(element_type, int):
        name = next((name for name, n in _TYPE_NUMBERS.items() if n == element_type), "")
    else:
        name = np.dtype(element_type).name
    if name not in _TYPE_NUMBERS:
        raise NotImplementedError(f"Tenon has no tensors of the element type {element_type!r}")
    return np.dtype(name)


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise NotImplementedError(f"the device {device_type!r} is not offered: use 'cpu'")


def copy_exactly(source: Array, target: Array, purpose: str) -> None:
    """Neither broadcasts nor converts."""
    if source.shape != target.shape or source.dtype != target.dtype:
        raise make_error(
            f"{purpose} holds {target.dtype}{list(target.shape)}, "
            f"and cannot take {source.dtype}{list(source.shape)}",
            "invalid_argument",
        )
    target[...] = source


class OrtValue(Subset):
    """A tensor that shares the memory of the array it was made from, if that is dense."""

    def __init__(self, array: Array) -> None:
        self._array = np.asarray(array, to_dtype(array.dtype), order="C")

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(numpy_obj)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.zeros(shape, to_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        return cls(np.from_dlpack(data))

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def numpy(self) -> Array:
        return self._array.view()

    def update_inplace(self, data: Array | OrtValue) -> None:
        copy_exactly(np.asarray(data), self._array, "the OrtValue")

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def element_type(self) -> int:
        return _TYPE_NUMBERS[self._array.dtype.name]

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False
