"""Operators that read, write, find or generate by position."""

import itertools

import numpy as np
from tflite_models import Tensor, ints, options, result

from .case import KINDS, Case, constant, data, fixed, given, like, output


def gathering(kind):
    x = data(kind, 2, 3, 4)
    for dtype in ("i2", "i4", "i8"):
        yield Case("GATHER", [x, constant([3, 0, 0], dtype)], None, options("Gather", axis=-1))
        yield Case("GATHER_ND", [x, constant([[1, 2], [0, 1]], dtype)])
    yield Case(
        "GATHER", [x, constant([[2, 0], [1, 1]])], None, options("Gather", axis=1, batchDims=-1)
    )
    yield Case("GATHER", [x, ints()], None, options("Gather", axis=1))
    yield Case("EMBEDDING_LOOKUP", [ints(1, 0, 1), x])
    keys, table = ints(-11, 0, 5, 6, 1234), data(kind, 5, 2)
    operands = [given([1234, -20, 5, 1, -11, 2000]), keys, table]
    yield Case("HASHTABLE_LOOKUP", operands, like(table) + output("u8"))
    for combiner in range(3):
        operands = [ints(1, 0, 1, 0), constant([[0, 0, 0], [0, 0, 1], [1, 1, 0], [2, 0, 1]])]
        operands += [ints(3, 2, 2), constant([1, 2, 0.5, 4], "f4"), x]
        table = options("EmbeddingLookupSparse", combiner=combiner)
        yield Case("EMBEDDING_LOOKUP_SPARSE", operands, None, table)


def searching(kind):
    x = data(kind, 2, 9)
    yield Case("TOPK_V2", [x, constant(3)], like(x) + output("i32"))
    yield Case("TOPK_V2", [x, constant(9, "i2")], like(x) + output("i16"))
    yield Case("WHERE", [data(kind, 4, 5)], output("i64"))
    yield Case("WHERE", [Tensor(np.zeros(3, KINDS[kind]), is_fed=True)], output("i64"))
    repeats = Tensor(x.array[0, [3, 1, 3, 0, 1, 1, 8]], x.scale, x.zero_point, is_fed=True)
    for code, indices in ((2, "i32"), (4, "i64")):
        yield Case(
            "UNIQUE", [repeats], like(x) + output(indices), options("Unique", idxOutType=code)
        )
    for boundaries in ([-3, -1, -1, 0, 0.5, 1.5], [1]):
        yield Case("BUCKETIZE", [x], output("i32"), options("Bucketize", boundaries=boundaries))


def scattering(kind):
    x, element = data(kind, 4, 3, 2), fixed(data(kind))
    yield Case("SCATTER_ND", [constant([[2], [0], [2]]), data(kind, 3, 2), ints(4, 2)])
    table = options("SparseToDense", validateIndices=True)
    for indices, shape, values in (
        (constant([[0, 1], [2, 3]]), ints(3, 4), data(kind, 2)),
        (constant([1, 3], "i8"), constant([5], "i8"), data(kind, seed=1)),
        (constant(2), ints(4), data(kind, seed=1)),
    ):
        yield Case("SPARSE_TO_DENSE", [indices, shape, values, element], None, table)
    yield Case("SEGMENT_SUM", [x, ints(0, 0, 1, 2)])
    for function in ("SUM", "PROD", "MIN", "MAX"):
        name = f"UNSORTED_SEGMENT_{function}"
        yield Case(name, [x, ints(2, -3, 0, 2), constant(4)])
        yield Case(name, [x, constant([[0, 1, 1], [-1, 0, 0]] * 2), ints(2)])
    for shape, starts in (((2, 3, 2), ints(1, 5, -1)), ((2, 1, 1), constant([9, 1, 0], "i8"))):
        yield Case("DYNAMIC_UPDATE_SLICE", [x, data(kind, *shape), starts])
    for shape in ((4, 3, 2), (0, 3, 2)):
        yield Case("DYNAMIC_UPDATE_SLICE", [x, data(kind, *shape, seed=1), ints(1, 0, 0)])
    yield Case("MATRIX_DIAG", [data(kind, 2, 3)])
    yield Case("MATRIX_SET_DIAG", [x, data(kind, 4, 2)])
    yield Case("MATRIX_SET_DIAG", [data(kind, 2, 5), data(kind, 2)])


def generating(kind):
    x = data(kind)
    for axis, dtype in ((0, "i4"), (-1, "i8")):
        operands = [
            given([[0, 2], [-1, 3]], dtype),
            constant(3),
            fixed(x),
            fixed(data(kind, seed=1)),
        ]
        yield Case("ONE_HOT", operands, like(x), options("OneHot", axis=axis))
    for limits in [(7, -2, -3), (2, 2, 1)] + [(0, 0.3, 0.1)] * (kind == "f32"):
        yield Case("RANGE", [given(np.array(n).astype(KINDS[kind]), KINDS[kind]) for n in limits])
    for algorithm, words in ((0, 2), (1, 3), (2, 2)):
        state = given([2**63 + 12345, 2**32 - 2, 99][:words], "u8")
        results = [Tensor(state.array), Tensor(np.zeros((3, 5), KINDS[kind]))]
        table = options("StablehloRngBitGenerator", algorithm=algorithm)
        yield Case("STABLEHLO_RNG_BIT_GENERATOR", [state], results, table)
    table = options("Random", seed=7, seed2=-9)
    for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        yield Case(name, [given([3, 5])], like(x), table)
    if kind == "f32":
        logits = given([[0, 1, -np.inf, 2], [5, 5, 5, np.nan], [-1, 3, 0, 0]], "f4")
        for indices in ("i32", "i64"):
            yield Case("MULTINOMIAL", [logits, constant(21)], output(indices), table)


def boxes(kind):
    generator = np.random.default_rng(5)
    corners = generator.uniform(0, 1, (60, 4))
    operands = [given(corners, KINDS[kind]), given(generator.uniform(0, 1, 60), KINDS[kind])]
    count = [result("i4")]
    for limit, overlap, least in ((5, 0.3, 0), (80, 0.5, 0.2), (4, 0, 0), (3, 0.5, 2), (0, 0.5, 0)):
        limits = [constant(limit), constant(overlap, "f4"), constant(least, "f4")]
        yield Case("NON_MAX_SUPPRESSION_V4", operands + limits, count * 2)
        for sigma in (0, 0.2):
            results = [*count, result("f4"), *count]
            yield Case(
                "NON_MAX_SUPPRESSION_V5", [*operands, *limits, constant(sigma, "f4")], results
            )


def stablehlo_gathers(kind):
    x = data(kind, 3, 4, 2)
    for indices, offset, collapsed, mapped, vector_axis, sizes, rank in (
        (
            [[[0, 0], [1, 0], [2, 1]], [[0, 1], [-1, 1], [0, 9]]],
            [2, 3],
            [0],
            [1, 0],
            2,
            [1, 2, 2],
            4,
        ),
        ([[2, 0, 1], [1, 1, 0]], [0], [0, 2], [0, 2], 0, [1, 3, 1], 2),
        ([[3], [0]], [0, 2], [1], [1], 1, [3, 1, 2], 3),
    ):
        table = options(
            "StablehloGather",
            offsetDims=offset,
            collapsedSliceDims=collapsed,
            startIndexMap=mapped,
            indexVectorDim=vector_axis,
            sliceSizes=sizes,
        )
        results = [Tensor(np.zeros([1] * rank, KINDS[kind]), x.scale, x.zero_point)]
        yield Case("STABLEHLO_GATHER", [x, constant(indices, "i8")], results, table)


def stablehlo_scatters(kind):
    x = data(kind, 3, 4, 2)
    table = options(
        "StablehloScatter",
        updateWindowDims=[2, 3],
        insertedWindowDims=[0],
        scatterDimsToOperandDims=[1, 0],
        indexVectorDim=2,
        updateComputationSubgraphIndex=1,
    )
    indices = constant([[[0, 2], [1, 0], [3, 1]], [[-1, 1], [1, 0], [0, 9]]])
    operands = [x, indices, data(kind, 2, 3, 2, 2)]
    yield Case("STABLEHLO_SCATTER", operands, None, table, body=[])
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        yield Case("STABLEHLO_SCATTER", operands, None, table, body=[f"STABLEHLO_{name}"])


def windows(kind):
    x, first = data(kind, 2, 7, 6), fixed(data(kind, seed=3))
    sizes, strides, dilations = [1, 2, 3], [1, 3, 1], [1, 2, 1]
    lists = [constant(values, "i8") for values in (sizes, strides, dilations)]
    for function in (5, 6) if kind == "bool" else (1, 2, 3, 4):
        table = options("ReduceWindow", reduceFunction=function)
        yield Case("REDUCE_WINDOW", [x, first, *lists], None, table, constant_slots=(2, 3, 4))
    bodies = ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MINIMUM", "STABLEHLO_MAXIMUM")
    bodies = ("LOGICAL_AND", "LOGICAL_OR") if kind == "bool" else bodies
    shapes = (([1, 1, 1], [0] * 6), ([1, 2, 1], [0, 1, 2, -1, 1, 1]))
    for body, (spread, padding) in itertools.product(bodies, shapes):
        table = options(
            "StablehloReduceWindow",
            windowDimensions=sizes,
            windowStrides=strides,
            baseDilations=spread,
            windowDilations=dilations,
            padding=padding,
            bodySubgraphIndex=1,
        )
        yield Case("STABLEHLO_REDUCE_WINDOW", [x, first], None, table, body=[body])


MAKERS = (
    gathering,
    searching,
    scattering,
    generating,
    boxes,
    stablehlo_gathers,
    stablehlo_scatters,
    windows,
)
