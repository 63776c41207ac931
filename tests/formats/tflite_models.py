"""Small TFLite models for tests, and what LiteRT's reference kernels compute for them."""

from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


@dataclass
class Tensor:
    array: np.ndarray
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    is_fed: bool = False


def stored(dtype, *shape, low=-2.0, high=2.0, **quantization):
    """Floats between the bounds, 8-bit integers over their range, and wider ones within 1,000."""
    dtype = np.dtype(dtype)
    if dtype.kind != "f":
        low, high = max(np.iinfo(dtype).min + 1, -1000), min(np.iinfo(dtype).max, 1000)
    generator = np.random.default_rng([*shape, int(abs(low) * 10)])
    return Tensor(generator.uniform(low, high, shape).astype(dtype), **quantization)


def fed(*arguments, **options):
    return replace(stored(*arguments, **options), is_fed=True)


def on_the_grid(*shape):
    """Floats that LiteRT's quantization of each row, or of each image, leaves as they are."""
    values = np.random.default_rng(0).integers(-127, 128, shape)
    values[..., :2] = -128, 127
    return Tensor((values / 64).astype("f4"), is_fed=True)


def result(dtype, scale=None, zero_point=0):
    """An output. Both runtimes work out its shape."""
    return Tensor(np.zeros((), dtype), scale, zero_point)


def ints(*values):
    return Tensor(np.array(values, np.int32))


def options(table, **fields):
    value = getattr(schema, f"{table}OptionsT")()
    for name, field in fields.items():
        assert hasattr(value, name), name
        setattr(value, name, field)
    return value


def packed(array):
    """Narrow integers share bytes, the first in the lowest bits."""
    stored_bytes = np.frombuffer(array.tobytes(), np.uint8)
    bits = {"int4": 4, "uint4": 4, "int2": 2}.get(array.dtype.name)
    if bits is None:
        return stored_bytes
    low_bits = np.unpackbits(stored_bytes[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(low_bits, bitorder="little")


def add_tensor(model, tensor, is_constant):
    tensors = model.subgraphs[0].tensors
    entry = schema.TensorT()
    entry.name = f"t{len(tensors)}"
    entry.shape = list(tensor.array.shape)
    entry.type = getattr(schema.TensorType, tensor.array.dtype.name.upper())
    if tensor.scale is not None:
        entry.quantization = schema.QuantizationParametersT()
        entry.quantization.scale = np.atleast_1d(np.float32(tensor.scale))
        entry.quantization.zeroPoint = [tensor.zero_point] * len(entry.quantization.scale)
        entry.quantization.quantizedDimension = tensor.axis
    if is_constant:
        entry.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = packed(tensor.array)
    tensors.append(entry)
    return len(tensors) - 1


def add_operator(model, name, inputs, outputs, table=None):
    """A name that is not a built-in operator's is a custom code."""
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.customCode = name if code.builtinCode == schema.BuiltinOperator.CUSTOM else None
    code.version = 2 if name == "BROADCAST_TO" else 1  # It has no version 1.
    operator = schema.OperatorT()
    operator.opcodeIndex = len(model.operatorCodes)
    operator.inputs, operator.outputs, operator.builtinOptions = inputs, outputs, table
    table_name = type(table).__name__[:-1]
    if hasattr(schema.BuiltinOptions2, table_name):
        operator.builtinOptions, operator.builtinOptions2 = None, table
        operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, table_name)
    elif table is not None:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, table_name)
    model.operatorCodes.append(code)
    model.subgraphs[0].operators.append(operator)


@dataclass
class OneOperator:
    name: str
    operands: list
    # By default one, stored as the first input is.
    results: list | None = None
    table: object = None
    # How far an integer result may be from LiteRT's, which rounds in other ways.
    steps: int = 0

    def __str__(self):
        return f"{self.name}-{self.feeds()[0].dtype}"

    def feeds(self):
        return [x.array for x in self.operands if x is not None and x.is_fed]

    def model(self, unknown_dimensions=False):
        model, graph = schema.ModelT(), schema.SubGraphT()
        model.version, model.buffers = 3, [schema.BufferT()]
        model.operatorCodes, model.subgraphs = [], [graph]
        graph.tensors, graph.operators = [], []
        slots = [-1 if x is None else add_tensor(model, x, not x.is_fed) for x in self.operands]
        given = [(k, x) for k, x in zip(slots, self.operands, strict=True) if x and x.is_fed]
        graph.inputs = [k for k, _ in given]
        for k, x in given if unknown_dimensions else []:
            graph.tensors[k].shapeSignature = [-1] * x.array.ndim
        first = given[0][1]
        results = self.results or [result(first.array.dtype, first.scale, first.zero_point)]
        graph.outputs = [add_tensor(model, y, False) for y in results]
        add_operator(model, self.name, slots, graph.outputs, self.table)
        return model


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run_litert(model, inputs, resolver=OpResolverType.BUILTIN_REF):
    interpreter = Interpreter(
        model_content=serialize(model), experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    for index, array in zip(model.subgraphs[0].inputs, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    # LiteRT cannot hand over an empty tensor that it sized during the run.
    return [
        interpreter.get_tensor(port["index"])
        if port["shape"].all()
        else np.zeros(port["shape"], port["dtype"])
        for port in interpreter.get_output_details()
    ]
