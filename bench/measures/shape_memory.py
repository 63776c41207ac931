"""Tells whether Tenon's memory stays flat while one engine runs 10,000 different input shapes.

The network is one tiny attention layer, so that the time goes to what each new shape costs.
"""

import itertools
import sys
from typing import Any

import numpy as np
import onnx
import onnx.parser

import tenon
from measures.resident import resident_bytes

SIZES = range(1, 101)
# By then every bounded cache is full.
SETTLING_SHAPES = 1000
# About 100 bytes a shape.
FLAT_BYTES = 1_000_000
WIDTH = 8

NETWORK = f"""
<ir_version: 8, opset_import: ["" : 17]>
attention (float[batch, length, {WIDTH}] x) => (float[batch, length, {WIDTH}] y)
<int64[2] heads = {{2, {WIDTH // 2}}}> {{
    whole = Shape(x)
    leading = Shape <end = 2> (x)
    split = Concat <axis = 0> (leading, heads)
    projected = MatMul(x, weights)
    parts = Reshape(projected, split)
    queries = Transpose <perm = [0, 2, 1, 3]> (parts)
    keys = Transpose <perm = [0, 2, 3, 1]> (parts)
    scores = MatMul(queries, keys)
    shares = Softmax(scores)
    mixed = MatMul(shares, queries)
    ordered = Transpose <perm = [0, 2, 1, 3]> (mixed)
    joined = Reshape(ordered, whole)
    total = Add(joined, x)
    y = LayerNormalization(total, scale)
}}"""


def describe_growth(sizes: range = SIZES, settling: int = SETTLING_SHAPES, **options: Any) -> str:
    """The batch and the length each take every one of `sizes`. `options` are the engine's."""
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(NETWORK)
    for name, shape in (("weights", (WIDTH, WIDTH)), ("scale", (WIDTH,))):
        weights = random.standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    engine = tenon.load(model.SerializeToString(), **options)
    # The largest comes first, because memory rightly grows to fit it.
    *others, largest = itertools.product(sizes, sizes)
    shapes = [largest, *random.permutation(others)]
    values = random.standard_normal(max(sizes) ** 2 * WIDTH, np.float32)
    readings = []
    for part in (shapes[:settling], shapes[settling:]):
        for batch, length in part:
            engine.run([values[: batch * length * WIDTH].reshape(batch, length, WIDTH)])
        readings.append(resident_bytes())
    before, after = readings
    return (
        f"- Tenon's memory is {'flat' if after - before <= FLAT_BYTES else 'NOT flat'}: "
        f"{before / 1e6:.1f} MB resident after {settling:,} shapes of a small attention layer, and "
        f"{after / 1e6:.1f} MB after {len(shapes):,}."
    )


if __name__ == "__main__":
    print(describe_growth(threads=int(sys.argv[1])))
