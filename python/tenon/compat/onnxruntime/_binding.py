"""Inputs and outputs that stay attached from one run to the next."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tenon._errors import make_error
from tenon._types import Array
from tenon.compat._subset import Subset
from tenon.compat.onnxruntime._values import (
    ElementType,
    OrtValue,
    copy_exactly,
    require_cpu,
    to_dtype,
)

if TYPE_CHECKING:
    from tenon.compat.onnxruntime._options import RunOptions
    from tenon.compat.onnxruntime._session import InferenceSession


def _value_at(
    address: int, element_type: ElementType | None, shape: Sequence[int] | None
) -> OrtValue:
    if element_type is None or shape is None or any(size < 0 for size in shape):
        raise make_error("buffer_ptr needs an element_type and a full shape", "invalid_argument")
    dtype = to_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return OrtValue(np.empty(shape, dtype))
    if not address:
        raise make_error("buffer_ptr is null", "invalid_argument")
    memory = (ctypes.c_char * size).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape))


class IOBinding(Subset):
    """Inputs are read in place at each run, and outputs are copied into their buffers."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, OrtValue] = {}
        # None is an output for which each run makes a new tensor.
        self._outputs: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The caller keeps the memory at `buffer_ptr` alive."""
        require_cpu(device_type)
        self.bind_ortvalue_input(name, _value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._session._require_names([name], "input")
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        buffer = None if buffer_ptr is None else _value_at(buffer_ptr, element_type, shape)
        self._bind_output(name, buffer)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        if missing := [name for name in self._outputs if name not in self._results]:
            raise make_error(
                f"output '{missing[0]}' has no value yet: call run_with_iobinding first",
                "invalid_argument",
            )
        return [self._results[name] for name in self._outputs]

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU's memory needs no waiting for."""

    def synchronize_outputs(self) -> None:
        """The CPU's memory needs no waiting for."""

    def _bind_output(self, name: str, buffer: OrtValue | None) -> None:
        self._session._require_names([name], "output")
        self._outputs[name] = buffer
        if buffer is None:
            self._results.pop(name, None)
        else:
            self._results[name] = buffer

    def _run(self, session: InferenceSession, run_options: RunOptions | None) -> None:
        if not self._outputs:
            raise make_error("no output is bound: call bind_output first", "invalid_argument")
        arrays = session.run(list(self._outputs), self._inputs, run_options)
        for (name, buffer), array in zip(self._outputs.items(), arrays, strict=True):
            if buffer is None:
                self._results[name] = OrtValue(array)
            else:
                copy_exactly(array, buffer.numpy(), f"the buffer of output '{name}'")
