"""`InferenceSession` over an engine."""

from __future__ import annotations

import functools
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import tenon
from tenon._errors import make_error
from tenon._structures import Group, group_ports, regroup
from tenon._types import Array, Model, Outputs
from tenon.compat._forks import follow_forks
from tenon.compat._subset import Subset
from tenon.compat.onnxruntime._binding import IOBinding
from tenon.compat.onnxruntime._options import RunOptions, SessionOptions
from tenon.compat.onnxruntime._values import OrtValue, type_name

CPU_PROVIDER = "CPUExecutionProvider"
FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class NodeArg:
    """An open dimension is the model's name for it, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def _named_dimensions(port: tenon.Port) -> list[tuple[int | None, str]]:
    shape = port.shape or ()
    return list(zip(shape, port.dimension_names or [""] * len(shape), strict=True))


def _describe(group: Group) -> NodeArg:
    port, kind = group.values, type_name(group.values.dtype)
    shape = [(name or None) if size is None else size for size, name in _named_dimensions(port)]
    if group.shapes is not None:
        kind, shape = f"seq({kind})", []
    return NodeArg(port.name, kind if group.presence is None else f"optional({kind})", shape)


def _load(model: Model, options: SessionOptions) -> tenon.Network:
    """Fixes the open input dimensions that the options name."""
    sizes = options._dimensions
    folder = options._entries.get(FOLDER_ENTRY)
    load = functools.partial(tenon.Network.load, model, external_data_folder=folder)
    try:
        network = load()
    except tenon.Error as error:
        advice = str(error).replace("external_data_folder", f"the session entry {FOLDER_ENTRY}")
        raise make_error(advice, error.code) from None
    shapes = {
        port.name: [sizes.get(name) if n is None else n for n, name in _named_dimensions(port)]
        for port in network.inputs
        if sizes.keys() & port.dimension_names
    }
    return load(input_shapes=shapes) if shapes else network


def _warn_of_other_providers(providers: Providers | None) -> None:
    for provider in [providers] if isinstance(providers, str) else providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != CPU_PROVIDER:
            warnings.warn(f"{name} is not available: Tenon runs this on the CPU", stacklevel=3)


class InferenceSession(Subset):
    """A model that is ready to run. Any number of threads may use it at once."""

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs:
            raise NotImplementedError(f"the keyword '{next(iter(kwargs))}' is not offered")
        self._options = SessionOptions() if sess_options is None else sess_options
        if not isinstance(self._options, SessionOptions):
            raise TypeError("sess_options must be a tenon.compat.onnxruntime.SessionOptions")
        _warn_of_other_providers(providers)
        engine_options = self._options._engine_options()
        network = _load(path_or_bytes, self._options)
        self._metadata = network.metadata
        self._overridable = network.overridable_inputs
        self._engine = tenon.compile(network, **engine_options)
        self._names = {
            "input": dict.fromkeys(
                node.name for node in self.get_inputs() + self.get_overridable_initializers()
            ),
            "output": dict.fromkeys(node.name for node in self.get_outputs()),
        }
        self._idle_contexts: WeakKeyDictionary[tenon.Engine, list[tenon.Context]]
        self._idle_contexts = WeakKeyDictionary()
        # Unlike the engine's own queue, this one is never full. It has no thread until it is used.
        self._background = ThreadPoolExecutor(max_workers=1)
        follow_forks(self)

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(group) for group in group_ports(self._engine.inputs)]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(group) for group in group_ports(self._declared_outputs())]

    def _declared_outputs(self) -> list[tenon.Port]:
        """With the model's own names for dimensions, where the engine shows formulas."""
        named = {name for port in self._engine.inputs for name in port.dimension_names}
        ports = []
        for index, port in enumerate(self._engine.outputs):
            key = f"onnx.output.{index}.dimension"
            names = tuple(
                self._metadata.get(f"{key}.{axis}", name if name in named else "")
                for axis, name in enumerate(port.dimension_names)
            )
            ports.append(replace(port, dimension_names=names))
        return ports

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_describe(group) for group in group_ports(self._overridable)]

    def get_modelmeta(self) -> ModelMetadata:
        entries = self._metadata
        return ModelMetadata(
            producer_name=entries.get("onnx.producer_name", ""),
            graph_name=entries.get("onnx.graph_name", ""),
            graph_description=entries.get("onnx.graph_description", ""),
            domain=entries.get("onnx.domain", ""),
            description=entries.get("description", ""),
            # The largest int64 is how ONNX Runtime says that there is none.
            version=int(entries.get("onnx.model_version", 2**63 - 1)),
            custom_metadata_map={
                key.removeprefix("custom."): value
                for key, value in entries.items()
                if key.startswith("custom.")
            },
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        _warn_of_other_providers(providers)

    def disable_fallback(self) -> None:
        """Has no effect, as there is one provider."""

    def enable_fallback(self) -> None:
        """Has no effect, as there is one provider."""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """Returns the named outputs or, given no names, all of them."""
        if output_names:
            self._require_names(output_names, "output")
        inputs = {**input_feed}
        for name, value in inputs.items():
            if isinstance(value, OrtValue):
                inputs[name] = value.numpy()
        if run_options is None:
            outputs = self._engine.run(inputs)
        else:
            outputs = self._run_until_terminated(inputs, run_options)
        return [outputs[name] for name in output_names] if output_names else [*outputs.values()]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, error)` on another thread. Success has error ""."""
        names, feed = list(output_names or ()), dict(input_feed)

        def work() -> None:
            try:
                outputs, error = self.run(names, feed, run_options), ""
            except Exception as failure:
                outputs, error = [], str(failure) or repr(failure)
            try:
                callback(outputs, user_data, error)
            except Exception:
                traceback.print_exc()  # There is no caller to raise it to.

        self._background.submit(work)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(y) for y in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def _follow_fork(self) -> None:
        """Calls that were waiting or under way go on only in the parent."""
        self._background = ThreadPoolExecutor(max_workers=1)

    def _require_names(self, names: Iterable[str], side: str) -> None:
        for name in names:
            if name not in self._names[side]:
                raise make_error(
                    f"there is no {side} {name!r}; the model has {list(self._names[side])}",
                    "invalid_argument",
                )

    def _run_until_terminated(self, inputs: dict[str, Any], options: RunOptions) -> Outputs:
        engine = self._engine._engine_for(inputs) or self._engine
        # A context would fill in a missing input from its last run.
        inputs = dict(engine._flatten(inputs))
        if missing := [port.name for port in engine.inputs if port.name not in inputs]:
            raise make_error(f"input '{missing[0]}' is missing", "invalid_argument")
        idle = self._idle_contexts.setdefault(engine, [])
        try:
            context = idle.pop()
        except IndexError:
            context = engine.create_context()
        try:
            if run_count := engine._native.next_run_count():
                context.restore_state(run_count)
            with options._watching(context):
                return regroup(engine._output_groups, context.run(inputs))
        finally:
            idle.append(context)
