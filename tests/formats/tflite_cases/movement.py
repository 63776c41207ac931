"""Operators that reshape, join, cut, pad or reorder."""

import itertools

from tflite_models import ints, options

from .case import Case, constant, data, fixed, given, like, output


def reshaping(kind):
    x = data(kind, 2, 3, 4)
    yield Case("RESHAPE", [x, ints(-1, 6)])
    yield Case("RESHAPE", [x], None, options("Reshape", newShape=[4, -1]))
    if kind != "c64":  # Its port has one more axis.
        yield Case("RESHAPE", [x, ints(1, 2, 1, 3, 1, 2, 2, 1)])
    yield Case("RESHAPE", [data(kind, 0, 3), ints(3, 0)])
    for axes in ([-1], [0, -3], []):
        yield Case("SQUEEZE", [data(kind, 1, 3, 1)], None, options("Squeeze", squeezeDims=axes))
    yield Case("EXPAND_DIMS", [x, constant(-2)])
    yield Case("SHAPE", [x], output("i32"), options("Shape", outType=2))
    yield Case("SHAPE", [x], output("i64"), options("Shape", outType=4))
    yield Case("RANK", [x], output("i32"))


def joining(kind):
    x = data(kind, 2, 3, 4)
    parts = [x, data(kind, 2, 0, 4), data(kind, 2, 1, 4)]
    yield Case("CONCATENATION", parts, None, options("Concatenation", axis=-2))
    yield Case(
        "PACK", [x, data(kind, 2, 3, 4, seed=1)], None, options("Pack", valuesCount=2, axis=-2)
    )
    yield Case("UNPACK", [x], like(x, 3), options("Unpack", num=3, axis=-2))
    yield Case("SPLIT", [constant(2), x], like(x, 2), options("Split", numSplits=2))
    table = options("SplitV", numSplits=3)
    yield Case("SPLIT_V", [x, ints(1, -1, 0), constant(-2)], like(x, 3), table)
    yield Case("BROADCAST_TO", [data(kind, 3, 1), ints(2, 3, 4)])
    yield Case("BROADCAST_TO", [data(kind, 2, 1), constant([2, 1, 2, 1, 1, 2, 3], "i8")])
    yield Case("TILE", [data(kind, 2, 3), ints(2, 3)])
    yield Case("TILE", [data(kind, 2, 3), constant([0, 1], "i8")])
    yield Case("FILL", [ints(2, 3), data(kind)])
    if kind in ("i32", "i64"):
        dtype = x.array.dtype
        for a, b in (([2, 1, 3], [5, 1]), ([], [0, 1]), ([1], [1, 4])):
            yield Case("BROADCAST_ARGS", [given(a, dtype), constant(b, dtype)])


def strided(x, begin, end, strides, **masks):
    operands = [x, ints(*begin), ints(*end), ints(*strides)]
    return Case("STRIDED_SLICE", operands, None, options("StridedSlice", **masks))


def slicing(kind):
    x = data(kind, 2, 3, 4)
    yield Case("SLICE", [x, ints(1, 1, 0), ints(1, -1, 3)])
    yield Case("SLICE", [x, constant([0, 3, 1], "i8"), constant([2, 0, 2], "i8")])
    yield strided(x, (0, 1, -3), (2, 9, -1), (1, 1, 1))
    yield strided(x, (1, 1, 1), (1, 1, 1), (1, -1, -2), beginMask=0b011, endMask=0b110)
    yield strided(x, (-1, -2, 9), (-9, 0, -9), (-1, -1, -3))
    yield strided(x, (-1, 1), (0, 2), (1, 1), shrinkAxisMask=0b11)
    masks = {"newAxisMask": 1, "ellipsisMask": 2, "shrinkAxisMask": 4}
    yield strided(x, (0, 0, 2), (0, 0, 3), (1, 1, 1), **masks)
    yield strided(x, (1, 0, 0, 1), (2, 0, 0, 3), (1, 1, 1, 1), shrinkAxisMask=1, newAxisMask=0b110)
    yield strided(x, (1, 1, -3), (1, 2, 2), (1, 1, 1), offset=True)
    yield strided(x, (1, 1, 1), (1, 2, 2), (1, 1, 1), offset=True, beginMask=2)
    yield strided(x, (1, 2, 0), (2, 1, 4), (1, 1, 1))


def padding(kind):
    x, element = data(kind, 2, 3, 4), fixed(data(kind))
    pairs = [[0, 1], [2, 0], [1, 2]]
    yield Case("PAD", [x, constant(pairs)])
    yield Case("PAD", [x, constant(pairs, "i8")])
    yield Case("PADV2", [x, constant(pairs), element])
    for mode in (0, 1):
        yield Case("MIRROR_PAD", [x, constant(pairs)], None, options("MirrorPad", mode=mode))
    yield Case("DILATE", [x, ints(2, 1, 3), element])
    fields = {"edgePaddingLow": [1, -1, 0], "edgePaddingHigh": [0, 2, -2]}
    table = options("StablehloPad", interiorPadding=[0, 1, 2], **fields)
    yield Case("STABLEHLO_PAD", [x, element], None, table)


def reordering(kind):
    x = data(kind, 2, 3, 4)
    yield Case("TRANSPOSE", [x, ints(2, 0, -2)])
    yield Case("TRANSPOSE", [data(kind, 2, 1, 3, 2, 1, 2), ints(5, 3, 1, 0, 2, 4)])
    yield Case("TRANSPOSE", [data(kind, 0, 3), ints(1, 0)])
    yield Case("REVERSE_V2", [x, ints(1)])
    yield Case("REVERSE_V2", [x, ints(-1, 1)])
    for (time, batch), dtype in itertools.product(((2, 1), (0, 1)), ("i4", "i8")):
        table = options("ReverseSequence", seqDim=time, batchDim=batch)
        lengths = constant([x.array.shape[time], 0, 2], dtype)
        yield Case("REVERSE_SEQUENCE", [x, lengths], None, table)
    table = options("DepthToSpace", blockSize=2)
    yield Case("DEPTH_TO_SPACE", [data(kind, 2, 3, 2, 8)], None, table)
    table = options("SpaceToDepth", blockSize=2)
    yield Case("SPACE_TO_DEPTH", [data(kind, 2, 4, 6, 3)], None, table)
    margins = constant([[1, 0], [2, 3]])
    yield Case("SPACE_TO_BATCH_ND", [data(kind, 2, 5, 4, 3), ints(2, 3), margins])
    yield Case("SPACE_TO_BATCH_ND", [data(kind, 2, 5, 3), ints(3), constant([[0, 1]])])
    yield Case("BATCH_TO_SPACE_ND", [data(kind, 12, 3, 4, 2), ints(2, 3), margins])
    yield Case("BATCH_TO_SPACE_ND", [data(kind, 6, 2, 3), ints(3), constant([[0, 1]])])


def relabelling(kind):
    """The output declares another quantization than the input."""
    if kind == "qu8":
        x, other = data(kind, 2, 3, 4), output(kind, 0.5)
        yield Case("RESHAPE", [x, ints(-1)], other)
        yield Case("TRANSPOSE", [x, ints(2, 1, 0)], other)
        yield Case("SLICE", [x, ints(0, 1, 1), ints(1, 2, 2)], other)
        yield Case("PAD", [x, constant([[1, 1]] * 3)], other)
        yield Case("MAXIMUM", [x, data(kind, 4, scale=0.1)], other)
        operands = [x, data(kind, 1, 3, 4, scale=0.05)]
        yield Case("CONCATENATION", operands, output(kind, 0.03), options("Concatenation"), 1)


MAKERS = (reshaping, joining, slicing, padding, reordering, relabelling)
