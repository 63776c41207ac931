"""Tenon as a back end of the `onnx` package, which this module alone needs.

The module's functions and the class `Backend` both have the `onnx.backend` interface. Keywords are
those of `tenon.load`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

from tenon._engine import Engine, load
from tenon._errors import Error, make_error
from tenon._network import Network

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

# ONNX's test runner passes a case's tolerances to `prepare` with the options.
_RUNNER_KEYWORDS = ("atol", "rtol")


def _to_input(value: Any) -> Any:
    """Leaves arrays, sequences of arrays and None as they are."""
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_to_input(item) for item in value]
    return np.asarray(value) if isinstance(value, np.generic) else value


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        if not value:
            raise make_error(f"the empty sequence '{name}' tells no type", "invalid_argument")
        element = helper.np_dtype_to_tensor_dtype(np.asarray(value[0]).dtype)
        return helper.make_tensor_sequence_value_info(name, element, None)
    array = np.asarray(value)
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, engine: Engine, output_names: Sequence[str]) -> None:
        self._engine = engine
        self._names = tuple(output_names)
        self._outputs = base.namedtupledict("Outputs", self._names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes inputs by name or in the model's order, or one array, and `Engine.run`'s keywords.

        The outputs can be indexed by position or by name. A sequence is a list of arrays, and an
        absent optional is None.
        """
        if isinstance(inputs, Mapping):
            inputs = {name: _to_input(value) for name, value in inputs.items()}
        elif isinstance(inputs, list | tuple):
            inputs = [_to_input(value) for value in inputs]
        else:
            inputs = [_to_input(inputs)]
        results = self._engine.run(inputs, **kwargs)
        return self._outputs(*(results[name] for name in self._names))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Inputs and outputs are in the host's memory, whichever back ends run the layers."""
        return device in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether Tenon can read the model."""
        try:
            Network.load(model.SerializeToString(), input_shapes=kwargs.get("input_shapes"))
        except Error:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise make_error(f"the device '{device}' is not supported; use 'CPU'", "unsupported")
        options = {key: value for key, value in kwargs.items() if key not in _RUNNER_KEYWORDS}
        engine = load(model.SerializeToString(), **options)
        return BackendRep(engine, [output.name for output in model.graph.output])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node in `opset_version`, by default the newest that `onnx` knows.

        It takes a value for each input that the node names. Outputs are inferred, so `outputs_info`
        is not needed.
        """
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(names):
                message = f"the node has {len(names)} inputs, and {len(values)} were given"
                raise make_error(message, "invalid_argument")
            inputs = dict(zip(names, values, strict=True))
        feeds = {name: _to_input(value) for name, value in inputs.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_declare(name, value) for name, value in feeds.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        opsets = {node.domain: 1, "": kwargs.pop("opset_version", onnx.defs.onnx_opset_version())}
        imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
        model = helper.make_model(graph, opset_imports=imports)
        return cls.prepare(model, device, **kwargs).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
