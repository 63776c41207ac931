"""Engines: networks compiled for this machine."""

from __future__ import annotations

import copy
import pickle
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from tenon import _core, _structures
from tenon._cached import cached_property
from tenon._context import Context
from tenon._errors import make_error, require_known
from tenon._future import Future
from tenon._network import Network
from tenon._options import CompileOptions, LoadOptions
from tenon._overrides import Overrides
from tenon._reports import BackendStatus, EngineMemory, Placement, Port, ProfileEvent, Signature
from tenon._stream import Stream
from tenon._types import Inputs, InputShapes, Model, Outputs, Path

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(CompileOptions, total=False):
    """The keywords of `load` and `compile`."""

    cores: Sequence[int]
    extra_outputs: Sequence[str]


class _AllOptions(LoadOptions, Options, total=False):
    """`load` also takes the keywords of `Network.load`."""


class Engine:
    """Made by `load` or `compile`. Any number of threads may use it at once."""

    def __init__(self, network: Network, options: Options, *, _takes_network: bool = False) -> None:
        require_known(options, Options.__optional_keys__)
        self._model = network._model
        self._load_keywords = network._load_keywords
        self._options = copy.deepcopy(options)
        self._overrides = Overrides(network.overridable_inputs)
        self._native = _core.Engine(network._native, dict(options), _takes_network)
        self._is_structured, self._takes_turns, has_values = self._native.traits()
        self._is_plain = not self._is_structured and not self._takes_turns
        self._stream = Stream(self._native, has_values)

    @cached_property
    def _input_groups(self) -> list[_structures.Group]:
        return _structures.group_ports(self.inputs)

    @cached_property
    def _output_groups(self) -> list[_structures.Group]:
        return _structures.group_ports(self.outputs)

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        return self._native.inputs()

    @cached_property
    def outputs(self) -> tuple[Port, ...]:
        return self._native.outputs()

    @cached_property
    def states(self) -> tuple[Port, ...]:
        """The tensors that each context keeps from one run to the next."""
        return self._native.states()

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        return self._native.signatures()

    @cached_property
    def placement(self) -> Placement:
        """Where each layer runs and why, and how tensors pass between back ends."""
        return self._native.placement()

    @property
    def threads(self) -> int:
        return self._native.threads()

    @property
    def memory(self) -> EngineMemory:
        return self._native.memory()

    def run(
        self, inputs: Inputs = (), *, timeout: float | None = None, signature: str = ""
    ) -> Outputs:
        """Runs on inputs given by name or in the model's order, and returns new arrays by name.

        It releases the GIL and obeys Ctrl-C. `timeout` is in seconds. An ONNX sequence is a list,
        and an absent optional None. A model's state carries over from call to call, so a second
        thread gets an error until `reset_state`: give each stream a context of its own.
        """
        if self._overrides.shapes and (other := self._engine_for(inputs)):
            return other.run(inputs, timeout=timeout, signature=signature)
        if self._is_plain and not signature:
            return self._native.run(inputs, timeout)
        if self._is_structured and not signature:
            return _structures.regroup(
                self._output_groups, self._native.run(self._flatten(inputs), timeout)
            )
        return self._stream.run(signature, inputs, timeout)

    def reset_state(self) -> None:
        """Returns the state that `run` keeps to its first value. Any thread may then call `run`."""
        self._native.reset_run_count()
        self._stream.reset()

    def run_async(
        self, inputs: Inputs = (), *, priority: int = 0, timeout: float | None = None
    ) -> Future:
        """Queues a run on the engine's own threads. Leave the inputs unchanged until it ends.

        Higher priorities start first. If the queue is full, this raises an error with code "busy".
        """
        if other := self._engine_for(inputs):
            return other.run_async(inputs, priority=priority, timeout=timeout)
        if self._takes_turns:
            raise make_error(
                "the model has state, which queued runs would change in no set order: "
                "use run, or a context for each stream",
                "unsupported",
            )
        future = Future()
        # The run must not keep this object alive, as its last user may be an engine thread.
        groups = self._output_groups

        def finish(outputs: Outputs | None, error: BaseException | None) -> None:
            future._finish(outputs and _structures.regroup(groups, outputs), error)

        run = self._native.run_async(self._flatten(inputs), priority, timeout, finish)
        future.add_done_callback(lambda _: run.cancel())
        return future

    def profile(self, inputs: Inputs = ()) -> tuple[ProfileEvent, ...]:
        """The workloads of one warm run, with their times."""
        context = (self._engine_for(inputs) or self).create_context()
        context.run(self._flatten(inputs))
        context.set_profiling(True)
        context.run()
        return tuple(event for event in context.take_profile() if event.kind == "workload")

    def create_context(self) -> Context:
        return Context(self._native.create_context())

    def trim(self) -> None:
        """Frees idle working memory, plans and packed weights. They are rebuilt when needed."""
        self._stream.trim()
        self._native.trim()
        self._overrides.trim()

    def _engine_for(self, inputs: Inputs) -> Engine | None:
        """Another engine, if the inputs feed initializers."""
        return self._overrides.engine_for(inputs, self._load_again)

    def _load_again(self, more_shapes: InputShapes) -> Engine:
        if self._model is None:
            raise make_error(
                "the network was edited, so load it with the fed initializers in input_shapes",
                "invalid_argument",
            )
        keywords: dict[str, Any] = {**self._load_keywords, **self._options}
        keywords["input_shapes"] = {**keywords["input_shapes"], **more_shapes}
        engine = _load_same(self._model, keywords, self._file_digest)
        engine._native.share_run_count(self._native)
        return engine

    def _flatten(self, inputs: Inputs) -> Inputs:
        if not self._is_structured:
            return inputs
        return _structures.flatten(self._input_groups, inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._model is None:
            raise pickle.PicklingError(
                "only an engine for an unchanged model file or bytes can be pickled: "
                "build this network again in the other process"
            )
        keywords = {**self._load_keywords, **self._options}
        return _load_same, (self._model, keywords, self._file_digest)

    @cached_property
    def _file_digest(self) -> str:
        return self._native.file_digest()


def _load_same(model: str | bytes, keywords: dict[str, Any], file_digest: str) -> Engine:
    """Stored pickles name this function, so its name and its parameters must stay."""
    engine = load(model, **keywords)
    if engine._file_digest != file_digest:
        files = f"'{model}' or its external data" if isinstance(model, str) else "the external data"
        raise make_error(
            f"{files} is not what the engine was loaded from: put that back, "
            "or load this model with tenon.load",
            "io",
        )
    return engine


def compile(network: Network, **options: Unpack[Options]) -> Engine:
    """Rewrites the network, places its layers on back ends and packs its weights."""
    return Engine(network, options)


def load(model: Model, **options: Unpack[_AllOptions]) -> Engine:
    """Reads a TFLite, ONNX or Arm NN model from a path or from bytes, and compiles it."""
    rest: dict[str, Any] = dict(options)
    loading = {key: rest.pop(key) for key in options if key in LoadOptions.__optional_keys__}
    return Engine(Network.load(model, **loading), cast(Options, rest), _takes_network=True)


def devices(backend_directories: Sequence[Path] = ()) -> tuple[BackendStatus, ...]:
    """The back ends that can be found, and why any of them is not available."""
    return _core.list_backends(backend_directories)
