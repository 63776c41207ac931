"""What every runtime is asked to do with a model: one call, or a series of them."""

from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


@dataclass(frozen=True)
class Script:
    # The first call has every input, in the model's order. The others lack those that are fed back.
    calls: list[Arrays]
    # In the model's order.
    output_names: list[str]
    # For each input that carries state, the index of the output that it takes from the call before.
    fed_back: dict[str, int] = field(default_factory=dict)
    # The sizes of the inputs' named dimensions, unless the shapes change.
    named_sizes: dict[str, int] = field(default_factory=dict)
    shapes_change: bool = False
    # For a script too long for one turn. Without it, a turn repeats the whole script.
    calls_per_turn: int | None = None

    def result_indices(self) -> list[int]:
        """The outputs that the caller gets: those that are not fed back."""
        return [k for k in range(len(self.output_names)) if k not in self.fed_back.values()]

    def pieces(self) -> list[list[Arrays]]:
        """The calls of each turn."""
        size = self.calls_per_turn or len(self.calls)
        return [self.calls[start : start + size] for start in range(0, len(self.calls), size)]

    def opening(self, count: int) -> "Script":
        return replace(self, calls=self.calls[:count])
