"""Plain records that describe networks, engines and runs, as their namesakes in C++ do."""

from dataclasses import dataclass
from typing import Any, Literal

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


@dataclass(frozen=True)
class Port:
    """An input, an output or another tensor. None stands for an unknown dimension or rank.

    An ONNX sequence or optional takes further ports, whose `role` is not "values". Nor is that of
    a state that only seeded random numbers depend on.
    """

    name: str
    dtype: np.dtype[Any]
    shape: Shape | None
    quantization: Quantization | None
    dimension_names: tuple[str, ...]
    role: Literal["values", "shapes", "presence", "generator", "run_count"] = "values"


@dataclass(frozen=True)
class TensorInfo:
    """A tensor inside a network. `type` is the name of its dtype, which NumPy may not have."""

    type: str
    shape: Shape | None
    quantization: Quantization | None


@dataclass(frozen=True)
class Signature:
    """A named way to call a network: its own name for each port, with the port's index."""

    name: str
    inputs: dict[str, int]
    outputs: dict[str, int]
    input_ports: tuple[Port, ...]
    output_ports: tuple[Port, ...]


@dataclass(frozen=True)
class SourceLayer:
    """A layer as the model's author wrote it."""

    guid: int
    name: str
    kind: str


@dataclass(frozen=True)
class PlacedLayer:
    """A layer of the rewritten network. Layers that were fused have the same `workload`.

    `backend` is empty for shape arithmetic, which never runs. `refusals` has the reason of each
    back end that was asked first.
    """

    guid: int
    name: str
    op: str
    backend: str
    refusals: dict[str, str]
    workload: int
    sources: tuple[SourceLayer, ...]
    outputs: tuple[TensorInfo, ...]


@dataclass(frozen=True)
class PlacedEdge:
    """How a tensor passes between two workloads, or to or from "application" or "runtime"."""

    tensor: str
    from_layer: str
    to_layer: str
    from_backend: str
    to_backend: str
    strategy: Literal["DirectCompatibility", "ExportToTarget", "CopyToTarget"]
    reason: str
    from_guid: int
    to_guid: int


@dataclass(frozen=True)
class Placement:
    """What compiling decided. `backends` has each one's device or instruction set."""

    backends: dict[str, str]
    layers: tuple[PlacedLayer, ...]
    edges: tuple[PlacedEdge, ...]


@dataclass(frozen=True)
class ProfileEvent:
    """A span of a profiled run. Times are in seconds; a multiply-add is two operations."""

    kind: Literal["run", "plan", "workload"]
    guid: int
    name: str
    op: str
    backend: str
    kernel: str
    sources: tuple[SourceLayer, ...]
    start: float
    duration: float
    operations: int
    bytes: int
    output: TensorInfo
    live_bytes: int


@dataclass(frozen=True)
class BoundaryCopy:
    """An input or an output that the last run could not use in place."""

    port: str
    is_output: bool
    bytes: int
    reason: str


@dataclass(frozen=True)
class EngineMemory:
    weight_bytes: int
    total_bytes: int
    cached_plans: int


@dataclass(frozen=True)
class ContextMemory:
    arena_bytes: int
    arena_lower_bound: int
    held_bytes: int


@dataclass(frozen=True)
class BackendStatus:
    """A back end that was found. `detail` is its device, or why it is not available."""

    id: str
    path: str
    available: bool
    detail: str
    devices: tuple[str, ...]
