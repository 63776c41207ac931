"""TFLite models whose outputs are their inputs, with a TFLITE_METADATA buffer."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

RGB, GRAYSCALE = 1, 2


def build(builder, value):
    """A dictionary is a table by field id, a list a vector of tables, and NumPy's are numbers."""
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [build(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {key: build(builder, x) for key, x in value.items() if not np.isscalar(x)}
    builder.StartObject(8)
    for key, field in value.items():
        if key in offsets:
            builder.PrependUOffsetTRelativeSlot(key, offsets[key], 0)
        elif isinstance(field, np.uint32):
            builder.PrependUint32Slot(key, int(field), 0)
        else:
            builder.PrependUint8Slot(key, field, 0)
    return builder.EndObject()


def tensor_metadata(mean=None, std=None, colours=RGB, sample_rate=None):
    image, audio = {0: 2, 1: {0: colours}}, {0: 4, 1: {0: np.uint32(sample_rate or 0)}}
    # Another kind of unit comes first.
    units = [{0: 3, 1: {}}]
    if mean is not None:
        units.append({0: 1, 1: {0: np.array(mean, "f4"), 1: np.array(std, "f4")}})
    return {3: audio if sample_rate else image, 4: units}


def metadata_buffer(inputs):
    builder = flatbuffers.Builder()
    builder.Finish(build(builder, {3: [{2: inputs}]}), b"M001")
    return bytes(builder.Output())


def tflite_identity(folder, dtype, shape, metadata=None, quantization=None, inputs=1):
    """`metadata` is the buffer, or a list with a `tensor_metadata` for each input."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.buffers, model.subgraphs = 3, [schema.BufferT()], [graph]
    graph.inputs = graph.outputs = list(range(inputs))
    graph.tensors = [schema.TensorT() for _ in range(inputs)]
    for index, tensor in enumerate(graph.tensors):
        tensor.name, tensor.shape = f"x{index}", shape
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if quantization:
            tensor.quantization = schema.QuantizationParametersT()
            scales, zero_points = (np.atleast_1d(x).tolist() for x in quantization[:2])
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, zero_points
            tensor.quantization.quantizedDimension = quantization[2] if len(scales) > 1 else 0
    if metadata is not None:
        contents = metadata if isinstance(metadata, bytes) else metadata_buffer(metadata)
        model.buffers.append(schema.BufferT(np.frombuffer(contents, "u1")))
        model.metadata = [schema.MetadataT("other", 0), schema.MetadataT("TFLITE_METADATA", 1)]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (folder / "identity.tflite").write_bytes(builder.Output())
    return folder / "identity.tflite"
