"""Writes TFLite files through the format's schema, which needs no TensorFlow."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt
from ai_edge_litert import schema_py_generated as schema

from models.script import Array

Shape = Sequence[int]

# The versions that the converter gives these operators when their weights are int8.
VERSIONS = {"FULLY_CONNECTED": 12, "GATHER": 2, "DEQUANTIZE": 2}


class Writer:
    """Collects one subgraph. Tensors are known by their indices."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[], name="main")
        self.buffers = [schema.BufferT()]
        self.operator_names: list[str] = []

    def tensor(self, shape: Shape, kind: str = "float32", **fields: Any) -> int:
        index = len(self.graph.tensors)
        fields = {
            "name": f"tensor_{index}",
            "type": getattr(schema.TensorType, kind.upper()),
        } | fields
        self.graph.tensors.append(schema.TensorT(shape=list(shape), hasRank=True, **fields))
        return index

    def shape(self, tensor: int) -> list[int]:
        return list(self.graph.tensors[tensor].shape)

    def constant(self, values: npt.ArrayLike, kind: str = "float32", **fields: Any) -> int:
        array = np.asarray(values, kind)
        self.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(array.shape, kind, buffer=len(self.buffers) - 1, **fields)

    def quantized_constant(self, values: Array, per_channel: bool) -> int:
        scales = np.abs(values).max(axis=1 if per_channel else None, keepdims=True) / 127
        parameters = schema.QuantizationParametersT(
            scale=scales.ravel().astype(np.float32), zeroPoint=np.zeros(scales.size, np.int64)
        )
        return self.constant(np.round(values / scales), "int8", quantization=parameters)

    def apply(
        self, name: str, /, inputs: list[int], shape: Shape, options: Any = None, **fields: Any
    ) -> int:
        """Adds an operator, and returns its output."""
        if name not in self.operator_names:
            self.operator_names.append(name)
        output = self.tensor(shape, **fields)
        operator = schema.OperatorT(self.operator_names.index(name), inputs, [output])
        if options:
            table = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = options
        self.graph.operators.append(operator)
        return output

    def elementwise(self, name: str, *inputs: int) -> int:
        shape = np.broadcast_shapes(*map(self.shape, inputs))
        options = getattr(schema, f"{name.title().replace('_', '')}OptionsT", None)
        return self.apply(name, list(inputs), shape, options and options())

    def reshape(self, tensor: int, shape: Shape) -> int:
        return self.apply("RESHAPE", [tensor, self.constant(shape, "int32")], shape)

    def transpose(self, tensor: int, order: Shape) -> int:
        shape = [self.shape(tensor)[axis] for axis in order]
        inputs = [tensor, self.constant(order, "int32")]
        return self.apply("TRANSPOSE", inputs, shape, schema.TransposeOptionsT())

    def signature(self) -> schema.SignatureDefT:
        inputs, outputs = (
            [schema.TensorMapT(self.graph.tensors[index].name, index) for index in side]
            for side in (self.graph.inputs, self.graph.outputs)
        )
        return schema.SignatureDefT(inputs, outputs, "serving_default")

    def file(self) -> bytes:
        codes = [
            schema.OperatorCodeT(
                deprecatedBuiltinCode=min(getattr(schema.BuiltinOperator, name), 127),
                builtinCode=getattr(schema.BuiltinOperator, name),
                version=VERSIONS.get(name, 1),
            )
            for name in self.operator_names
        ]
        model = schema.ModelT(
            3, codes, [self.graph], buffers=self.buffers, signatureDefs=[self.signature()]
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
