"""Runs that feed an ONNX model's overridable initializers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from tenon._reports import Port
from tenon._types import Inputs, InputShapes

if TYPE_CHECKING:
    from tenon._engine import Engine

# Each has packed weights of its own.
_KEPT_ENGINES = 4


class Overrides:
    """An engine has its initializers as constants, so a run that feeds some needs another."""

    def __init__(self, ports: Sequence[Port]) -> None:
        self.shapes = {port.name: port.shape for port in ports}
        # The oldest comes first. Threads read it freely, so it is replaced and never changed.
        self._engines: dict[frozenset[str], Engine] = {}

    def engine_for(self, inputs: Inputs, load: Callable[[InputShapes], Engine]) -> Engine | None:
        """None if no initializer is among the inputs. `load` makes one that takes more inputs."""
        if not isinstance(inputs, Mapping) or self.shapes.keys().isdisjoint(inputs):
            return None
        names = frozenset(self.shapes.keys() & inputs)
        engine = self._engines.get(names)
        if engine is None:
            engine = load({name: self.shapes[name] for name in names})
            self._engines = dict([*self._engines.items(), (names, engine)][-_KEPT_ENGINES:])
        return engine

    def trim(self) -> None:
        for engine in self._engines.values():
            engine.trim()
