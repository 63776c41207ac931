"""Small Arm NN files for tests. A table is a dictionary from its fields' ids to their values."""

from dataclasses import dataclass

import flatbuffers
import numpy as np

# The members of the schema's union of layers that tests use.
TAGS = {
    "Activation": 1, "Addition": 2, "BatchToSpaceNd": 3, "Constant": 5, "Convolution2d": 6,
    "DepthwiseConvolution2d": 7, "FullyConnected": 8, "Input": 9, "Output": 11, "Pooling2d": 13,
    "SpaceToBatchNd": 16, "Equal": 19, "Normalization": 21, "Pad": 22, "Rsqrt": 23, "Greater": 25,
    "ResizeBilinear": 26, "StridedSlice": 28, "Gather": 29, "Merger": 31, "Splitter": 33,
    "Lstm": 35, "QuantizedLstm": 36, "Merge": 39, "Switch": 40, "Concat": 41,
    "TransposeConvolution2d": 44, "Resize": 45, "Abs": 47, "StandIn": 54, "ElementwiseUnary": 55,
    "QLstm": 57, "LogicalBinary": 60, "Reduce": 61, "Cast": 62, "Shape": 63,
    "UnidirectionalSequenceLstm": 64, "ChannelShuffle": 65, "Convolution3d": 66, "Pooling3d": 67,
    "GatherNd": 68, "BatchMatMul": 69, "ElementwiseBinary": 70, "ReverseV2": 71, "Tile": 72,
    "ScatterNd": 73, "BroadcastTo": 200,
}  # fmt: skip
TYPES = {
    "float16": 0, "float32": 1, "int32": 3, "bool": 4, "uint8": 6, "int16": 7, "int8": 8,
    "int64": 10,
}  # fmt: skip

byte = np.uint8
NHWC, NCHW, NDHWC, NCDHW = map(byte, range(4))


@dataclass
class Slot:
    """An output slot, as a connection refers to it."""

    layer: int
    output: int = 0
    overridden: dict | None = None


def integers(*values):
    return np.array(values, np.int32)


def uniform(*shape, dtype=np.float32, seed=0):
    """Floats within 1, 8-bit integers over their range, and wider ones within 1,000."""
    kind = np.dtype(dtype)
    low, high = (-1, 1)
    if kind.kind != "f":
        low, high = max(np.iinfo(kind).min + 1, -1000), min(np.iinfo(kind).max, 1000)
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(kind)


def info(shape, dtype=np.float32, scale=None, zero_point=0, axis=0):
    """A TensorInfo. None stands for an unknown dimension, or for an unknown shape."""
    table = {1: byte(TYPES[np.dtype(dtype).name]), 3: zero_point}
    if shape is None or len(shape) == 0:
        table[6] = 0 if shape is None else 2
    else:
        table[0] = integers(*(size or 0 for size in shape))
        table[7] = np.array([size is not None for size in shape], byte)
    if np.ndim(scale) > 0:
        return table | {4: np.float32(scale), 5: axis}
    return table | {2: float(scale or 0)}


def tensor(array, **quantization):
    """A ConstTensor."""
    data = np.ascontiguousarray(array).reshape(-1).view(f"i{array.itemsize}")
    tag = byte(array.itemsize.bit_length())
    return {0: info(array.shape, array.dtype, **quantization), 1: tag, 2: {0: data}}


def fields(*values):
    return dict(enumerate(values))


def write(builder, value):
    """Writes what a table refers to by an offset."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [write(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    indirect = (str, np.ndarray, list, dict)
    offsets = {k: write(builder, v) for k, v in value.items() if isinstance(v, indirect)}
    builder.StartObject(max(value, default=0) + 1)
    for field, item in value.items():
        if field in offsets:
            builder.PrependUOffsetTRelativeSlot(field, offsets[field], 0)
        elif isinstance(item, Slot):
            builder.Prep(4, 8)
            builder.PrependUint32(item.output)
            builder.PrependUint32(item.layer)
            builder.PrependStructSlot(field, builder.Offset(), 0)
        elif isinstance(item, bool | byte):
            builder.PrependUint8Slot(field, int(item), None)
        elif isinstance(item, float):
            builder.PrependFloat32Slot(field, item, None)
        elif item is not None:
            builder.PrependInt32Slot(field, item, None)
    return builder.EndObject()


class Model:
    def __init__(self, version=1):
        self.layers = []
        self.bindings = {"Input": [], "Output": []}
        self.version = version

    def add(self, kind, inputs=(), *rest, outputs=(None,), name="", binding=None):
        """`rest` is the fields after the layer's base. It returns the first output."""
        index = len(self.layers)
        base = {
            0: index,
            1: name,
            3: [fields(k, x, x.overridden is not None, x.overridden) for k, x in enumerate(inputs)],
            4: [fields(k, output) for k, output in enumerate(outputs)],
        }
        if kind in self.bindings:
            self.bindings[kind].append(index if binding is None else binding)
            base = fields(base, self.bindings[kind][-1])
        self.layers.append(fields(byte(TAGS.get(kind, kind)), fields(base, *rest)))
        return Slot(index)

    def input(self, description, **options):
        return self.add("Input", outputs=[description], **options)

    def constant(self, table):
        return self.add("Constant", [], table, outputs=[table[0]])

    def output(self, slot, **options):
        self.add("Output", [slot], outputs=[], **options)

    def serialize(self, identifier=None):
        """Arm NN writes no identifier, though its schema has one."""
        builder = flatbuffers.Builder()
        ids = [integers(*self.bindings[kind]) for kind in ("Input", "Output")]
        root = fields(self.layers, *ids, fields(1, self.version, self.version))
        builder.Finish(write(builder, root), identifier)
        return bytes(builder.Output())


def one_layer(kind, operands, *rest, outputs=(None,), version=1):
    """An operand is an array to feed, such an array and its TensorInfo, or a ConstTensor.

    It returns the file, and the arrays to feed.
    """
    model, slots, feeds = Model(version), [], []
    for operand in operands:
        if isinstance(operand, dict):
            slots.append(model.constant(operand))
            continue
        is_described = isinstance(operand, tuple)
        feeds.append(operand[0] if is_described else operand)
        slots.append(
            model.input(operand[1] if is_described else info(operand.shape, operand.dtype))
        )
    layer = model.add(kind, slots, *rest, outputs=outputs).layer
    for output in range(len(outputs)):
        model.output(Slot(layer, output))
    return model.serialize(), feeds


def quantized(array, scale, zero_point=0):
    return array, info(array.shape, array.dtype, scale, zero_point)
