"""Contexts: one caller's working memory and bound buffers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tenon import _core
from tenon._reports import BoundaryCopy, ContextMemory, ProfileEvent
from tenon._types import Array, Inputs, Outputs, PortKey


@dataclass(frozen=True)
class DmaBuf:
    """A tensor in a dma-buf, such as a camera's frame. Keep it, and bind it again and again.

    The buffer is mapped once, here, and the descriptor may then be closed. `row_stride` is the
    bytes from one index of `row_axis` to the next, or 0 if rows have no gaps. An input needs
    `shape` if the model leaves it open.
    """

    descriptor: int
    offset: int = 0
    row_stride: int = 0
    row_axis: int = -3
    shape: Sequence[int] | None = None

    def __post_init__(self) -> None:
        mapping = _core.DmaBuf(
            self.descriptor, self.offset, self.row_stride, self.row_axis, self.shape
        )
        object.__setattr__(self, "_native", mapping)


def _native(buffer: Any) -> Any:
    return vars(buffer)["_native"] if isinstance(buffer, DmaBuf) else buffer


class Context:
    """Made by `Engine.create_context`. Inputs stay set from one run to the next.

    One thread may use it at a time, but any may call `cancel`.
    """

    def __init__(self, native: _core.Context) -> None:
        self._native = native

    def select_signature(self, name: str) -> None:
        """Turns all later calls to a signature and its names, or with "" to the main graph."""
        self._native.select_signature(name)

    def set_input(self, input: PortKey, values: Any) -> None:
        """Borrows the values if they are dense and in native byte order, and else copies them."""
        self._native.set_input(input, values)

    def bind_input(self, input: PortKey, buffer: Any, *, allow_copy: bool = True) -> None:
        """Has every run read an array, whose rows may have gaps, or a `DmaBuf`.

        Without `allow_copy`, a run fails if it cannot use the memory in place.
        """
        self._native.bind(False, input, _native(buffer), allow_copy)

    def bind_output(self, output: PortKey, buffer: Any, *, allow_copy: bool = True) -> None:
        """Has every run write an array, whose rows may have gaps, or a `DmaBuf`."""
        self._native.bind(True, output, _native(buffer), allow_copy)

    def unbind_output(self, output: PortKey) -> None:
        self._native.unbind_output(output)

    def feed_back(self, output: PortKey, input: PortKey) -> None:
        """After every run, makes this output the next run's input, with no copy: streaming state.

        Set the input for the first step, and again to reset the state. An output that is the input
        with something appended or scattered in, as a KV cache is, is updated in place.
        """
        self._native.feed_back(output, input)

    def truncate(self, input: PortKey, axis: int, length: int) -> None:
        """Keeps the first `length` indices along `axis` of an input, usually a fed-back one."""
        self._native.truncate(input, axis, length)

    def run(self, inputs: Inputs | None = None, *, timeout: float | None = None) -> Outputs:
        """Sets the inputs that are given, and runs.

        Returns new arrays for the outputs that are neither bound nor fed back.
        """
        return self._native.run(inputs, timeout)

    def output(self, output: PortKey) -> Array:
        """A copy of one of the last run's outputs."""
        return self._native.output(output)

    def save_state(self) -> dict[str, Array]:
        """Copies of the states, by name. Only a run that succeeds changes them."""
        return self._native.save_state()

    def restore_state(self, states: Mapping[str, Array]) -> None:
        """Takes a copy of every state, from any context of the same network."""
        self._native.restore_state(dict(states))

    def reset_state(self) -> None:
        self._native.reset_state()

    def cancel(self) -> None:
        """Makes the run under way, if any, fail before its next workload."""
        self._native.cancel()

    @property
    def copies(self) -> tuple[BoundaryCopy, ...]:
        """The inputs and outputs that the last run could not use in place, and why."""
        return self._native.copies()

    @property
    def memory(self) -> ContextMemory:
        return self._native.memory()

    def trim(self) -> None:
        """Frees the plans and arenas. Bindings, states and the last outputs stay."""
        self._native.trim()

    def set_profiling(self, on: bool) -> None:
        self._native.set_profiling(on)

    def take_profile(self) -> tuple[ProfileEvent, ...]:
        """Returns the events so far, and forgets them."""
        return self._native.take_profile()
