"""`Interpreter` over an engine and one context."""

from __future__ import annotations

import enum
import pathlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

import tenon
from tenon._cached import cached_property
from tenon._core import copy_array, copy_if_alike
from tenon._errors import make_error
from tenon._types import Array, InputShapes, Outputs, Path
from tenon.compat._forks import follow_forks
from tenon.compat.litert._tensors import Tensor, closed


class OpResolverType(enum.Enum):
    """`BUILTIN_REF` selects the reference back end, and the others the tuned one."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


@dataclass(frozen=True)
class _Model:
    """A resize reads the model again, when its file may be gone, so its bytes are kept."""

    name: str
    content: bytes

    def load(self, shapes: InputShapes | None = None) -> tenon.Network:
        try:
            return tenon.Network.load(self.content, input_shapes=shapes)
        except tenon.Error as error:
            reason = str(error).removeprefix("the model in memory: ")
            raise make_error(f"cannot load {self.name}: {reason}", error.code) from None


def _read(path: Path | None, content: bytes | None) -> tuple[_Model, tenon.Network]:
    if (path is None) == (content is None):
        raise ValueError("give one of model_path and model_content")
    try:
        if path is None:
            model = _Model("model_content", bytes(content or b""))
        else:
            model = _Model(str(path), pathlib.Path(path).read_bytes())
        network = model.load()
    except OSError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    except tenon.Error as error:
        raise ValueError(str(error)) from error
    if network.metadata["format"] != "tflite":
        raise ValueError(f"{model.name} is not a TFLite model: use tenon.load")
    return model, network


def _refuse_subgraph(index: int) -> NoReturn:
    raise NotImplementedError(f"only the main subgraph, 0, is offered, and not {index}")


# Not a `Subset`, whose hook slows every attribute. Python's own error names a missing member.
class Interpreter:
    """A TFLite model with its inputs' and outputs' memory. One thread may use it at a time."""

    def __init__(
        self,
        model_path: Path | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        **experimental: bool,
    ) -> None:
        for name, value in {
            "experimental_delegates": experimental_delegates,
            **experimental,
        }.items():
            if not name.startswith("experimental_"):
                raise TypeError(f"Interpreter has no keyword '{name}'")
            if value:
                raise NotImplementedError(f"{name} is not offered")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be None or at least 1, and is {num_threads!r}")
        self._options: tenon.Options = {"threads": num_threads or 1}
        if OpResolverType(experimental_op_resolver_type) is OpResolverType.BUILTIN_REF:
            self._options["backends"] = ["reference"]

        self._model, self._network = _read(model_path, model_content)
        self._tensors: dict[int, Tensor] = {}
        self._inputs = self._add_tensors(self._network.inputs, "input")
        self._output_ports = self._network.outputs
        self._outputs = self._add_tensors(self._output_ports, "output")
        # Both are None until the tensors are allocated, and again after a resize.
        # A fork can take away the context alone.
        self._engine: tenon.Engine | None = None
        self._context: tenon.Context | None = None
        # The positions of the outputs whose shapes do not depend on the inputs' values.
        self._bound_outputs: list[int] = []
        self._infer_output_shapes()
        follow_forks(self)

    def get_input_details(self) -> list[dict[str, Any]]:
        return [tensor.details() for tensor in self._inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [tensor.details() for tensor in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """Only the inputs and outputs: other tensors do not outlast Tenon's rewrites."""
        if subgraph_index != 0:
            _refuse_subgraph(subgraph_index)
        return [self._tensors[index].details() for index in sorted(self._tensors)]

    def resize_tensor_input(
        self, input_index: int, tensor_size: npt.ArrayLike, strict: bool = False
    ) -> None:
        """Without `strict`, dimensions that the file fixes may change too."""
        tensor = self._find(input_index)
        if all(tensor is not other for other in self._inputs):
            raise ValueError(f"tensor {input_index} is not an input")
        sizes = np.asarray(tensor_size, np.int32)
        if sizes.ndim != 1 or (sizes < 0).any():
            raise ValueError(f"{tensor_size!r} is not a shape")
        shape = tuple(sizes.tolist())
        if strict and not tensor.file_allows(shape):
            raise RuntimeError(
                f"with strict=True, input '{tensor.port.name}' must keep the form "
                f"{tensor.port.shape}, which {shape} lacks"
            )
        if shape != tensor.shape:
            self._engine = self._context = None
            tensor.shape, tensor.values = shape, None

    def allocate_tensors(self) -> None:
        if self._engine is not None:
            return
        resized = self._infer_output_shapes()
        if all(tensor.file_allows(tensor.shape) for tensor in self._inputs):
            engine = self._engine_of_file
        else:
            engine = tenon.compile(resized, **self._options)
        for tensor in self._tensors.values():
            tensor.allocate()
        self._context = self._create_context(engine)
        self._engine = engine

    def set_tensor(self, tensor_index: int, value: npt.ArrayLike) -> None:
        """Copies `value`, which must have exactly the tensor's type and shape."""
        # The usual case calls nothing else in Python, which a tiny model would notice.
        tensor = self._tensors.get(tensor_index)
        if tensor is not None and copy_if_alike(tensor.values, value):
            return
        target, source = self._values(tensor_index), np.asarray(value)
        if source.dtype.name != target.dtype.name or source.shape != target.shape:
            raise ValueError(
                f"tensor {tensor_index}, '{self._find(tensor_index).port.name}', must be "
                f"{target.dtype}{list(target.shape)}, and is {source.dtype}{list(source.shape)}"
            )
        target[...] = source

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """Returns a copy."""
        if subgraph_index != 0:
            _refuse_subgraph(subgraph_index)
        tensor = self._tensors.get(tensor_index)
        values = None if tensor is None else tensor.values
        return copy_array(self._values(tensor_index) if values is None else values)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that returns the tensor's own memory. Keep the function, not its result."""
        return lambda: self._values(tensor_index).view()

    def invoke(self) -> None:
        context = self._context or self._allocated_context()
        if unbound := context._native.run_again():
            self._take_outputs(unbound)

    def reset_all_variables(self) -> None:
        """Resource variables start again too."""
        if self._context is not None:
            self._context.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            signature.name: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for signature in self._network.signatures
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """None stands for the only signature."""
        signatures = self._network.signatures
        found = [signature for signature in signatures if signature_key in (None, signature.name)]
        if len(found) != 1:
            raise ValueError(
                f"{signature_key!r} does not select one of the model's signatures, which "
                f"are {[signature.name for signature in signatures]}"
            )
        if self._network.metadata[f"tflite.signature.{found[0].name}.subgraph"] == "0":
            return SignatureRunner(self, found[0])
        return SubgraphRunner(self, found[0])

    @cached_property
    def _engine_of_file(self) -> tenon.Engine:
        """It serves all the shapes that the file allows, so moving among them compiles nothing."""
        return tenon.compile(self._network, **self._options)

    def _add_tensors(self, ports: Sequence[tenon.Port], side: str) -> list[Tensor]:
        metadata = self._network.metadata
        tensors = (Tensor.read(p, metadata, f"tflite.{side}.{k}") for k, p in enumerate(ports))
        # A tensor may be listed more than once.
        return [self._tensors.setdefault(tensor.index, tensor) for tensor in tensors]

    def _infer_output_shapes(self) -> tenon.Network:
        """Returns the network for the inputs' present shapes."""
        shapes = {x.port.name: x.shape for x in self._inputs if x.shape != x.port.shape}
        network = self._model.load(shapes) if shapes else self._network
        self._bound_outputs = []
        taken = {tensor.index for tensor in self._inputs}
        for position, (tensor, port) in enumerate(zip(self._outputs, network.outputs, strict=True)):
            tensor.shape = closed(port.shape)
            if tensor.shape == port.shape and tensor.index not in taken:
                self._bound_outputs.append(position)
            taken.add(tensor.index)
        return network

    def _create_context(self, engine: tenon.Engine) -> tenon.Context:
        context = engine.create_context()
        for position, tensor in enumerate(self._inputs):
            context.bind_input(position, tensor.values)
        for position in self._bound_outputs:
            context.bind_output(position, self._outputs[position].values)
        return context

    def _allocated_context(self) -> tenon.Context:
        if self._engine is None:
            raise RuntimeError("call allocate_tensors() before invoke(), and after each resize")
        if self._context is None:
            self._context = self._create_context(self._engine)
        return self._context

    def _take_outputs(self, unbound: Outputs) -> None:
        for tensor, port in zip(self._outputs, self._output_ports, strict=True):
            if port.name in unbound:
                tensor.shape = unbound[port.name].shape
                tensor.allocate()
                self._values(tensor.index)[...] = unbound[port.name]

    def _follow_fork(self) -> None:
        """Another thread may have selected a signature, or be in a run that never ends here."""
        try:
            if self._context is not None:
                self._context.select_signature("")
        except tenon.Error:
            self._context = None

    def _find(self, index: int) -> Tensor:
        if index not in self._tensors:
            raise ValueError(
                f"tensor {index} is not among the inputs and outputs, {sorted(self._tensors)}; "
                "for others, use tenon.load with extra_outputs"
            )
        return self._tensors[index]

    def _values(self, index: int) -> Array:
        values = self._find(index).values
        if values is None:
            raise ValueError(f"tensor {index} has no memory yet: call allocate_tensors()")
        return values


class SignatureRunner:
    """Made by `Interpreter.get_signature_runner`. It shares the interpreter's tensors."""

    def __init__(self, interpreter: Interpreter, signature: tenon.Signature) -> None:
        self._interpreter = interpreter
        self._inputs = {name: interpreter._inputs[k] for name, k in signature.inputs.items()}
        self._outputs = {name: interpreter._outputs[k] for name, k in signature.outputs.items()}

    def __call__(self, /, **inputs: Array) -> dict[str, Array]:
        """Resizes the model to the inputs, runs it, and returns copies of the outputs."""
        self._require_all(inputs)
        interpreter, tensors = self._interpreter, self._inputs
        for name, values in inputs.items():
            if not copy_if_alike(tensors[name].values, values):
                self._resize_and_set(inputs)
                break
        interpreter.allocate_tensors()
        interpreter.invoke()
        return {name: interpreter.get_tensor(y.index) for name, y in self._outputs.items()}

    def _resize_and_set(self, inputs: dict[str, Array]) -> None:
        interpreter = self._interpreter
        for name, values in inputs.items():
            interpreter.resize_tensor_input(self._inputs[name].index, np.shape(values))
        interpreter.allocate_tensors()
        for name, values in inputs.items():
            interpreter.set_tensor(self._inputs[name].index, values)

    def _require_all(self, inputs: dict[str, Array]) -> None:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the inputs must be {list(self._inputs)}, and are {list(inputs)}")

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: tensor.details() for name, tensor in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: tensor.details() for name, tensor in self._outputs.items()}


class SubgraphRunner(SignatureRunner):
    """A signature with a subgraph of its own. It shares the interpreter's variables."""

    def __init__(self, interpreter: Interpreter, signature: tenon.Signature) -> None:
        def describe(aliases: dict[str, int], ports: Sequence[tenon.Port]) -> dict[str, Tensor]:
            return {
                name: Tensor(k, ports[k], ports[k].quantization, closed(ports[k].shape))
                for name, k in aliases.items()
            }

        self._interpreter = interpreter
        self._name = signature.name
        self._inputs = describe(signature.inputs, signature.input_ports)
        self._outputs = describe(signature.outputs, signature.output_ports)

    def __call__(self, /, **inputs: Array) -> dict[str, Array]:
        self._require_all(inputs)
        self._interpreter.allocate_tensors()
        context = self._interpreter._allocated_context()
        context.select_signature(self._name)
        try:
            outputs = context.run(inputs)
        finally:
            context.select_signature("")
        return {name: outputs[name] for name in self._outputs}
