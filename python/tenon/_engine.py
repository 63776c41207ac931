"""Engines: networks compiled for this machine."""

from __future__ import annotations

import copy
import functools
import pickle
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from tenon import _core
from tenon._context import Context
from tenon._errors import make_error
from tenon._future import Future
from tenon._network import Network
from tenon._reports import BackendStatus, EngineMemory, Placement, Port, ProfileEvent
from tenon._types import Inputs, InputShapes, Model, Outputs, Path

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    """The keywords of `load` and `compile`."""

    backends: Sequence[str]
    threads: int
    cores: Sequence[int]
    strict: bool
    optimize: bool
    extra_outputs: Sequence[str]
    backend_directories: Sequence[Path]
    pinned_layers: Mapping[str, str]
    plan_cache_size: int
    concurrent_runs: int
    queue_capacity: int


class Engine:
    """Made by `load` or `compile`. Any number of threads may use it at once."""

    def __init__(self, network: Network, options: Options) -> None:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(sorted(Options.__optional_keys__))
            raise make_error(f"there is no option '{unknown[0]}'; try {known}", "invalid_argument")
        self._model = network._model
        self._input_shapes = network._input_shapes
        self._options = copy.deepcopy(options)
        self._native = _core.Engine(network._native, dict(options))

    @functools.cached_property
    def inputs(self) -> tuple[Port, ...]:
        return self._native.inputs()

    @functools.cached_property
    def outputs(self) -> tuple[Port, ...]:
        return self._native.outputs()

    @functools.cached_property
    def placement(self) -> Placement:
        """Where each layer runs and why, and how tensors pass between back ends."""
        return self._native.placement()

    @property
    def threads(self) -> int:
        return self._native.threads()

    @property
    def memory(self) -> EngineMemory:
        return self._native.memory()

    def run(self, inputs: Inputs = (), *, timeout: float | None = None) -> Outputs:
        """Runs on inputs given by name or in the model's order, and returns new arrays by name.

        It releases the GIL and obeys Ctrl-C. `timeout` is in seconds.
        """
        return self._native.run(inputs, timeout)

    def run_async(
        self, inputs: Inputs = (), *, priority: int = 0, timeout: float | None = None
    ) -> Future:
        """Queues a run on the engine's own threads. Leave the inputs unchanged until it ends.

        Higher priorities start first. If the queue is full, this raises an error with code "busy".
        """
        future = Future()
        run = self._native.run_async(inputs, priority, timeout, future._finish)
        future.add_done_callback(lambda _: run.cancel())
        return future

    def profile(self, inputs: Inputs = ()) -> tuple[ProfileEvent, ...]:
        """The workloads of one warm run, with their times."""
        context = self.create_context()
        context.run(inputs)
        context.set_profiling(True)
        context.run()
        return tuple(event for event in context.take_profile() if event.kind == "workload")

    def create_context(self) -> Context:
        return Context(self._native.create_context())

    def trim(self) -> None:
        """Frees idle working memory, plans and packed weights. They are rebuilt when needed."""
        self._native.trim()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._model is None:
            raise pickle.PicklingError(
                "only an engine for an unchanged model file or bytes can be pickled: "
                "build this network again in the other process"
            )
        return functools.partial(
            load, self._model, input_shapes=self._input_shapes, **self._options
        ), ()


def compile(network: Network, **options: Unpack[Options]) -> Engine:
    """Rewrites the network, places its layers on back ends and packs its weights."""
    return Engine(network, options)


def load(
    model: Model, *, input_shapes: InputShapes | None = None, **options: Unpack[Options]
) -> Engine:
    """Reads a TFLite or ONNX model from a path or from bytes, and compiles it."""
    return Engine(Network.load(model, input_shapes=input_shapes), options)


def devices(backend_directories: Sequence[Path] = ()) -> tuple[BackendStatus, ...]:
    """The back ends that can be found, and why any of them is not available."""
    return _core.list_backends(backend_directories)
