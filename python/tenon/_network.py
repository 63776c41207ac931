"""Networks: loading one, and building one layer by layer."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from tenon import _core, ops
from tenon._errors import make_error, require_known
from tenon._options import LoadOptions
from tenon._ports import Quantization, Shape
from tenon._reports import Port, Signature, SourceLayer
from tenon._types import Model

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Tensor:
    """A tensor of one network, with all that is known of it before a run."""

    _network: _core.Network = field(repr=False)
    _index: int

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._network.describe(self._index).dtype

    @property
    def shape(self) -> Shape | None:
        return self._network.describe(self._index).shape

    @property
    def quantization(self) -> Quantization | None:
        return self._network.describe(self._index).quantization


Operand = Tensor | npt.ArrayLike | None


def _as_array(values: npt.ArrayLike) -> npt.NDArray[np.generic]:
    array = np.asarray(values)
    is_python_float = array.dtype == np.float64 and not hasattr(values, "dtype")
    return array.astype(np.float32) if is_python_float else array


class Network:
    """What to compute. `Network()` is an empty one to build on."""

    def __init__(self) -> None:
        self._native = _core.Network()
        # What `load` would need to make this network again, or None once that is not enough.
        self._model: str | bytes | None = None
        self._load_keywords: dict[str, Any] = {}

    @classmethod
    def load(cls, model: Model, **options: Unpack[LoadOptions]) -> Network:
        """Reads a TFLite, ONNX or Arm NN model from a path or from bytes.

        `input_shapes` replace the file's, by input name. None stands for an unknown dimension.
        An ONNX model's external data is in `external_data_folder`, by default the file's own.
        A TFLite model's `signature` becomes the main graph. Large weights stay in the file until
        an engine packs them, unless `copy_file` has it read into memory.
        """
        require_known(options, LoadOptions.__optional_keys__)
        network = cls()
        options["input_shapes"] = copy.deepcopy(dict(options.get("input_shapes") or {}))
        if (folder := options.get("external_data_folder")) is not None:
            options["external_data_folder"] = os.path.join(os.getcwd(), folder)
        network._load_keywords = keywords = dict(options)
        if isinstance(model, bytes | bytearray | memoryview):
            network._model = bytes(model)
            network._native = _core.Network.from_bytes(network._model, keywords)
        else:
            network._native = _core.Network.from_file(model, keywords)
            network._model = os.path.join(os.getcwd(), model)
        return network

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._native.inputs()

    @property
    def overridable_inputs(self) -> tuple[Port, ...]:
        """The initializers that an ONNX model also lists as inputs, and that are constants here.

        A shape in `input_shapes` makes one an input.
        """
        return self._native.overridable_inputs()

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._native.outputs()

    @property
    def states(self) -> tuple[Port, ...]:
        """The tensors that each context keeps from one run to the next."""
        return self._native.states()

    @property
    def layers(self) -> tuple[SourceLayer, ...]:
        return self._native.layers()

    @property
    def metadata(self) -> dict[str, str]:
        """What the model's file says about itself. docs/formats.md lists the keys."""
        return self._native.metadata()

    @property
    def signatures(self) -> tuple[Signature, ...]:
        """The named ways to call the network, without any that need what Tenon lacks."""
        return self._native.signatures()

    @property
    def tensor_names(self) -> tuple[str, ...]:
        """The tensors that layers compute from the inputs, in an order of execution."""
        return self._native.tensor_names()

    def find_tensor(self, name: str) -> Tensor:
        return Tensor(self._native, self._native.find_tensor(name))

    def add_input(
        self,
        name: str,
        dtype: npt.DTypeLike,
        shape: Sequence[int | None] | None,
        quantization: Quantization | None = None,
    ) -> Tensor:
        """None stands for an unknown dimension, or as the shape for an unknown rank."""
        return self._added(self._native.add_input(name, dtype, shape, quantization))

    def add_constant(
        self, values: npt.ArrayLike, quantization: Quantization | None = None
    ) -> Tensor:
        """Copies the values. Python floats become float32, and Python integers int64."""
        return self._added(self._native.add_constant(_as_array(values), quantization))

    def add_state(
        self,
        name: str,
        initial: npt.ArrayLike,
        quantization: Quantization | None = None,
        *,
        shape: Sequence[int | None] | None = None,
    ) -> Tensor:
        """A tensor that each context keeps. `shape` has None for dimensions that may change."""
        array = _as_array(initial)
        fixed = array.shape if shape is None else shape
        return self._added(self._native.add_state(name, array, fixed, quantization))

    def update_state(self, name: str, tensor: Tensor) -> None:
        """Gives a state the value that it has after a run."""
        self._native.update_state(name, self._index_of(tensor))
        self._model = None

    def add_signature(self, name: str, network: Network) -> None:
        """Lets contexts call a copy of `network` too. States with the same name are one state."""
        self._native.add_signature(name, network._native)
        self._model = None

    def add_layer(
        self,
        op: ops.Operator,
        *inputs: Operand,
        name: str = "",
        dtype: npt.DTypeLike | None = None,
        quantization: Quantization | None = None,
    ) -> tuple[Tensor, ...]:
        """Adds a layer and returns its outputs.

        An input is a tensor, values for a new constant, or None for an optional input left out.
        `dtype` and `quantization` say how the result is stored; by default, as input 0 is.
        """
        indices = [-1 if operand is None else self._index_of(operand) for operand in inputs]
        if dtype is None and quantization is not None and indices:
            dtype = self._native.describe(indices[0]).dtype
        outputs = self._native.add_layer(op, indices, name, dtype, quantization)
        return tuple(self._added(index) for index in outputs)

    def add(
        self,
        op: ops.Operator,
        *inputs: Operand,
        name: str = "",
        dtype: npt.DTypeLike | None = None,
        quantization: Quantization | None = None,
    ) -> Tensor:
        """`add_layer`, returning the first output."""
        return self.add_layer(op, *inputs, name=name, dtype=dtype, quantization=quantization)[0]

    def add_output(self, name: str, tensor: Tensor) -> None:
        """Any tensor can be an output, also one that would otherwise vanish in a fusion."""
        self._native.add_output(name, self._index_of(tensor))
        self._model = None

    def _added(self, index: int) -> Tensor:
        self._model = None
        return Tensor(self._native, index)

    def _index_of(self, operand: Tensor | npt.ArrayLike) -> int:
        tensor = operand if isinstance(operand, Tensor) else self.add_constant(operand)
        if tensor._network is not self._native:
            raise make_error("the tensor belongs to another network", "invalid_argument")
        return tensor._index
