"""Runs of layers to grow a `RandomGraph` by: the patterns that passes rewrite and that `cpu` fuses,
and near misses of them. Each takes the graph and a value, and returns the value that it ends in."""

import math

import numpy as np
from random_graph import require

import tenon
from tenon import ops

SMOOTH_FUNCTIONS = [
    "abs", "negate", "sigmoid", "tanh", "erf", "leaky_relu", "elu", "hard_sigmoid", "hard_swish",
    "silu", "gelu", "gelu_tanh", "softplus", "sin", "cos", "atan",
]  # fmt: skip


def any_axis(g, x):
    require(x.rank > 0)
    return g.randrange(-x.rank, x.rank)


def numbers_like(g, x, values):
    """A constant that can meet `x` in a `Binary`."""
    values = np.asarray(values, np.float32)
    if x.is_float:
        return g.constant(values)
    quantization = g.quantization(x.dtype, np.abs(values).max(initial=1) / 70)
    return g.constant(quantization.quantize(values, x.dtype), quantization)


def compute(g, op, x, *others):
    """A layer on real numbers. A quantized one often chooses a new encoding."""
    if x.is_float or g.one_in(2):
        return g.add(op, x, *others)
    scale = x.quantization.scale * (256 if x.dtype == np.int16 else 1)
    return g.add(op, x, *others, quantization=g.quantization(x.dtype, 1.2 * scale))


def binary(g, function, a, b):
    """Either operand may come first, if that leaves a function of the same kind."""
    swaps = function != "divide" and g.one_in(8 if function == "prelu" else 3)
    return compute(g, ops.Binary(function), *((b, a) if swaps else (a, b)))


def broadcast_shape(g, x, channel_axis):
    """Mostly a number for each channel. Otherwise one along other axes, or one that adds axes."""
    shape = [1] * x.rank
    axes = g.choice([[], [channel_axis], [channel_axis], [channel_axis], None])
    lookalikes = [a for a in range(x.rank) if x.shape[a] == x.shape[channel_axis] != 1]
    if len(lookalikes) > 1 and not g.one_in(3):
        axes = [g.choice(lookalikes)]
    for axis in [a for a in range(x.rank) if g.one_in(2)] if axes is None else axes:
        if x.rank > 0:
            shape[axis] = g.choice([1, 1, 3]) if x.shape[axis] == 1 else x.shape[axis] or 1
    while shape[:1] == [1] and not g.one_in(4):
        shape.pop(0)
    return [1] * (x.rank + 1 - len(shape)) + shape if g.one_in(15) else shape


def channel_arithmetic(g, x, channel_axis=-1):
    function = g.choice(["add", "add", "subtract", "multiply", "multiply", "divide", "maximum"])
    values = g.floats(broadcast_shape(g, x, channel_axis))
    values = np.copysign(np.abs(values) + 0.5, values) * (not g.one_in(25) or function == "divide")
    return binary(g, function, x, numbers_like(g, x, values))


def clamp(g, x):
    bounds = [(0, math.inf), (0, 6), (-1, 1), (-math.inf, 0.3), (0.5, -0.5), (2, 3), ()]
    return compute(g, ops.Clamp(*g.choice(bounds)), x)


def spelled_activation(g, x):
    """SiLU, hard sigmoid and hard swish as exporters write them, or with one thing wrong."""

    def number(right, wrong):
        shape = [1] * (x.rank + 1) if g.one_in(12) else g.choice([[], [1]])
        return numbers_like(g, x, np.full(shape, wrong if g.one_in(9) else right))

    def sixth(y):
        if g.one_in(2):
            return binary(g, "divide", y, number(6, 6.1))
        return binary(g, "multiply", y, number(1 / 6, 0.17))

    def ramp():
        shifted = binary(g, "subtract" if g.one_in(12) else "add", x, number(3, 2.9))
        return compute(g, ops.Clamp(*g.choice([(0, 6)] * 8 + [(0, 5), (-1, 6)])), shifted)

    other = compute(g, ops.Unary("abs"), x) if g.one_in(8) else x
    hard = ops.Unary("hard_sigmoid", *g.choice([(1 / 6, 0.5)] * 4 + [(0.2, 0.5), (1 / 6, 0.4)]))
    spellings = [
        lambda: binary(g, "multiply", other, compute(g, ops.Unary("sigmoid"), x)),
        lambda: binary(g, "multiply", other, compute(g, hard, x)),
        lambda: sixth(ramp()),
        lambda: binary(g, "multiply", other, sixth(ramp())),
        lambda: sixth(binary(g, "multiply", other, ramp())),
        lambda: binary(g, "multiply", sixth(other), ramp()),
    ]
    return g.choice(spellings)()


def activation(g, x, channel_axis=-1):
    kind = g.randrange(8)
    if kind == 0:
        return spelled_activation(g, x)
    if kind <= 2:
        slopes = numbers_like(g, x, g.floats(broadcast_shape(g, x, channel_axis)))
        return binary(g, "prelu", x, slopes)
    if kind <= 4:
        return compute(g, ops.Unary(g.choice(SMOOTH_FUNCTIONS), 0.2, 0.5), x)
    return clamp(g, clamp(g, x) if g.one_in(3) else x)


def partner(g, x):
    """Another value of the same shape, or in some runs of one that broadcasts to it."""
    twins = [v for v in g.values if (v.shapes, v.dtype, v.is_real) == (x.shapes, x.dtype, True)]
    if len(twins) > 1 and not g.one_in(4):
        return g.choice(twins)
    axis = any_axis(g, x)
    shapes = [list(shape) for shape in x.shapes]
    for shape in shapes:
        shape[axis] = 1 if g.one_in(4) else shape[axis]
    other = g.input(shapes, x.dtype, x.quantization)
    return activation(g, other) if g.one_in(2) else other


def residual(g, x, _channel_axis=-1):
    function = g.choice(["add"] * 6 + ["subtract", "multiply", "minimum", "squared_difference"])
    return binary(g, function, x, partner(g, x))


def tail(g, x, channel_axis=-1):
    for _ in range(g.randint(1, 4)):
        x = g.choice([channel_arithmetic, activation, residual] * 4 + [select])(g, x, channel_axis)
    return x


def pad(g, x, axes=None):
    """Mostly zeros on `axes`, which a window can take over."""
    axes = range(x.rank) if axes is None or g.one_in(8) else axes
    least = -1 if g.one_in(6) else 0
    amounts = [g.randint(least, 2) if a in axes else 0 for _ in "ab" for a in range(x.rank)]
    mode = g.choice(["reflect", "symmetric", "edge", "wrap"]) if g.one_in(6) else "constant"
    filler = None
    if g.one_in(3):
        zero = x.quantization.zero_point if x.quantization else 0
        filler = g.constant(np.array(g.choice([zero, zero, 0, 1]), x.dtype), x.quantization)
    return g.add(ops.Pad(mode), x, amounts, filler)


def weights_for(g, x, shape, channel_axis):
    """Weights of a shape that was seen before are often the same tensor."""
    kind = (list(shape), x.is_float, channel_axis)
    known = [weights for key, weights in g.weights if key == kind]
    if known and not g.one_in(3):
        return g.choice(known)
    spread = 1.5 / math.sqrt(math.prod(shape) / shape[channel_axis])
    if x.is_float:
        fed = g.one_in(8)
        weights = g.input([shape] * g.run_count) if fed else g.constant(g.floats(shape, spread))
        weights = g.add(ops.Clamp(-spread, spread), weights) if fed else weights
    else:
        count = g.choice([1, shape[channel_axis]])
        scales = tuple(spread / 128 * g.uniform(0.7, 1.4) for _ in range(count))
        quantization = tenon.Quantization(scales, (0,) * count, channel_axis)
        weights = g.constant(g.stored(shape, np.int8), quantization)
    g.weights.append((kind, weights))
    return weights


def product(g, op, x, shape, channel_axis):
    require(x.dtype != np.int16)
    weights = weights_for(g, x, shape, channel_axis)
    bias = g.floats(shape[channel_axis])
    bias = g.constant(bias if x.is_float else (bias * 2000).astype(np.int32))
    return compute(g, op, x, weights, None if g.one_in(3) else bias)


def any_window(g, axes, most_padding):
    strides = [g.choice([1, 1, 1, 2, 3]) for _ in range(axes)]
    dilations = [g.choice([1, 1, 1, 2]) for _ in range(axes)]
    if g.one_in(2):
        return ops.Window(strides, dilations, g.choice(["same_upper", "same_lower"]))
    pads = [[g.randint(0, most_padding) for _ in range(axes)] for _ in "ab"]
    return ops.Window(strides, dilations, "explicit", *pads)


def convolve(g, x):
    channels = x.size(-1)
    groups = g.choice([1, 1, 1, channels, math.gcd(channels, 2)])
    outputs = channels if g.one_in(2) else groups * g.choice([1, 2, 3, 8][: 2 if groups > 4 else 4])
    kernel = [g.choice([1, 1, 2, 3, 3])] * (x.rank - 2)
    window = any_window(g, x.rank - 2, 1)
    if g.one_in(2):
        window = ops.Window(padding="same_upper")
    kind = ops.TransposedConvolution if g.one_in(5) else ops.Convolution
    return product(g, kind(window, groups), x, [outputs, *kernel, channels // groups], 0)


def pool(g, x):
    kernel = [g.randint(2, 3) for _ in range(x.rank - 2)]
    window = any_window(g, x.rank - 2, g.randint(0, 1))
    function = g.choice(["max", "average", "average"])
    return compute(g, ops.Pooling(function, kernel, window, g.one_in(4), g.one_in(2)), x)


def image_layer(g, x):
    """Often channels first, between transposes, as the ONNX reader leaves it."""
    require(3 <= x.rank <= 5)
    is_channels_first = x.shape[1] is not None and not g.one_in(3)
    spatial = list(range(1, x.rank - 1))
    if g.one_in(3):
        x = pad(g, x, [axis + is_channels_first for axis in spatial])
    if is_channels_first:
        x = g.add(ops.Transpose([0, *range(2, x.rank), 1]), x)
    x = pool(g, x) if g.one_in(4) else convolve(g, x)
    if is_channels_first:
        x = g.add(ops.Transpose([0, x.rank - 1, *spatial]), x)
    return tail(g, x, 1 if is_channels_first else -1)


def dense_layer(g, x):
    require(x.rank > 0)
    op = ops.MatMul(x.rank > 1 and g.one_in(6), g.one_in(2))
    depth = x.size(-2 if op.transpose_a else -1)
    if x.is_float and g.one_in(8):
        return tail(g, g.add(op, x, g.constant(g.floats([depth], 1 / depth**0.5))))
    columns = g.choice([depth, depth, 1, 5, 8, 19])
    shape = [columns, depth] if op.transpose_b else [depth, columns]
    return tail(g, product(g, op, x, shape, 0 if op.transpose_b else 1))


def transpose(g, x):
    return g.add(ops.Transpose(g.sample(range(x.rank), x.rank)), x)


def reshape(g, x):
    axis = any_axis(g, x) % x.rank
    units = [a for a in range(x.rank) if x.shape[a] == 1]
    kind = g.randrange(6)
    if kind == 0:
        y = g.add(ops.Flatten(axis), x)
    elif kind == 1:
        y = g.add(ops.Squeeze(), x, g.sample(units, g.randint(0, len(units))))
    elif kind == 2:
        y = g.add(ops.Unsqueeze(), x, g.sample(range(x.rank + 2), 2))
    elif kind == 3:
        y = g.add(ops.Reshape(True), x, [0] * axis + [-1])
    elif kind == 4:
        y = g.add(ops.Reshape(True), x, [0] * (x.rank - 1) + [g.choice([1, 2, 3]), -1])
    else:
        y = g.add(ops.Reshape(), x, g.add(ops.Shape(), transpose(g, x)))
    return reshape(g, y) if g.one_in(3) else y


def take_slice(g, x):
    axis = any_axis(g, x)
    step = g.choice([1, 1, 1, 2, -1])
    ends = [(g.choice([0, 0, 1, -2]), g.choice([-1, 2, 99, 99, 99])), (-1, -99)][step < 0]
    return g.add(ops.Slice(), x, [ends[0]], [ends[1]], [axis], [step])


def join(g, x, others=None, axis=None):
    """Values of one encoding. The same one may be there twice."""
    parts = [x, *(others or [g.choice([x, partner(g, x)]) for _ in range(g.randint(0, 2))])]
    for index, part in enumerate(parts):
        if part.quantization != x.quantization:
            parts[index] = g.add(ops.Quantize(x.dtype, x.quantization), part)
    return g.add(ops.Concat(any_axis(g, x) if axis is None else axis), *parts)


def split_and_join(g, x):
    """Parts that become views, with layers that may write in place or between other parts."""
    axis = g.choice([-1, any_axis(g, x)])
    parts = g.add_layer(ops.Split(axis, g.randint(1, 3)), x)
    if g.one_in(4):
        return join(g, parts[0], [*parts[1:], activation(g, parts[-1])], g.choice([axis, axis, 0]))
    parts = [g.choice([activation, channel_arithmetic, lambda _, y: y])(g, y) for y in parts]
    g.shuffle(parts)
    return join(g, parts[0], parts[1:] + [x] * g.one_in(3) or [parts[0]], axis)


def branches(g, x):
    """Convolutions that write straight into their parts of a concatenation."""
    require(3 <= x.rank <= 4)
    op = ops.Convolution(ops.Window(padding="same_upper"))
    shapes = [[g.choice([2, 8]), *[g.choice([1, 3])] * (x.rank - 2), x.size(-1)] for _ in "ab"]
    first, second = (tail(g, product(g, op, x, shape, 0)) for shape in shapes)
    return join(g, first, [second] + [x] * g.one_in(2), -1)


def repeat(g, x):
    counts = [g.choice([1, 1, 1, 2, 3]) for _ in range(x.rank)]
    if g.one_in(2):
        return g.add(ops.Tile(), x, counts)
    return g.add(
        ops.Expand(), x, [c if s == 1 else 1 for c, s in zip(counts, x.shape, strict=True)]
    )


def gather(g, x):
    axis = any_axis(g, x)
    require(x.least(axis) > 0)
    shape = g.choice([[], [1], [3], [2, 2]])
    indices = g.constant(g.numbers.integers(-x.least(axis), x.least(axis), shape))
    return g.add(ops.Gather(axis), x, indices)


def sort_and_scatter(g, x):
    require(x.error == 0)
    axis = any_axis(g, x)
    values, indices = g.add_layer(ops.TopK(axis, g.one_in(2)), x, [min(2, x.least(axis))])
    if g.one_in(2):
        return g.add(ops.GatherElements(axis), x, indices)
    return g.add(ops.ScatterElements(axis, g.choice(["replace", "add"])), x, indices, values)


def reduce(g, x):
    axes = g.sample(range(x.rank), g.randint(0, min(x.rank, 2)))
    function = g.choice(["mean", "mean", "sum", "minimum", "maximum"])
    y = compute(g, ops.Reduce(function, not g.one_in(3)), x, axes)
    return binary(g, g.choice(["multiply", "subtract"]), x, y) if g.one_in(2) else y


def along_axis(g, x):
    axis = any_axis(g, x)
    if x.error == 0 and g.one_in(3):
        g.add(ops.ArgReduce(g.one_in(2), axis, g.one_in(2), g.one_in(2)), x)
        return x
    if g.one_in(4):
        return compute(g, ops.CumulativeSum(g.one_in(2), g.one_in(2)), x, [axis])
    return compute(g, ops.Softmax(axis, 1, g.one_in(3)), x)


def resize(g, x):
    axes = g.sample(range(x.rank), min(x.rank, g.randint(1, 2)))
    mapping = g.choice(["half_pixel", "asymmetric", "align_corners"])
    scales = g.constant(np.float32([g.choice([1, 2, 2, 1.5, 0.5]) for _ in axes]))
    return compute(g, ops.Resize(axes, g.choice(["nearest", "linear"]), mapping), x, None, scales)


def select(g, x, _channel_axis=-1):
    threshold = g.uniform(-1, 1)
    require(all((np.abs(array - threshold) > x.error).all() for array in x.runs))
    relation = g.choice(["less", "greater_or_equal"])
    condition = g.add(ops.Compare(relation), x, numbers_like(g, x, threshold))
    if x.is_float and g.one_in(3):
        return binary(g, "multiply", x, g.add(ops.Cast(np.float32), condition))
    return g.add(ops.Select(), condition, x, partner(g, x))


def quantize(g, x):
    """Into an encoding in which no error that is allowed could move a value across a tie."""
    dtype = np.dtype(g.choice([np.int8, np.int8, np.uint8] + [np.int16] * (x.error == 0)))
    for _ in range(8):
        quantization = g.quantization(dtype, 0.1 if x.error else 0.04)
        steps = [array / quantization.scale % 1 for array in x.runs] if x.error else []
        if all((np.abs(s - 0.5) > x.error / quantization.scale).all() for s in steps):
            return g.add(ops.Quantize(dtype, quantization), x)
    return x


def convert(g, x):
    if x.is_float:
        return g.add(ops.Cast(np.float32), x) if g.one_in(8) else quantize(g, x)
    kind = g.randrange(5)
    if kind == 0:
        return quantize(g, x)
    if kind == 1:
        plain = g.add(ops.Reinterpret(x.dtype), x)
        other = g.quantization(x.dtype, 0.04)
        return g.add(ops.Reinterpret(x.dtype, g.choice([x.quantization, other])), plain)
    y = g.add(ops.Dequantize(), x)
    if kind == 2:
        # Quantized layers as ONNX spells them, and longer runs that only look like one.
        return quantize(g, g.choice([clamp, transpose, residual, image_layer, reduce])(g, y))
    return y


def linear(g, x, columns, op=None):
    """With weights of its own, which rewrites may join or cut."""
    op = op or ops.MatMul(False, g.one_in(2))
    shape = [columns, *[1] * (x.rank - 2), x.size(-1)]
    if isinstance(op, ops.MatMul):
        shape = [columns, x.size(-1)][:: 1 if op.transpose_b else -1]
    weights = g.constant(g.floats(shape, 1 / math.sqrt(x.size(-1))))
    return g.add(op, x, weights, None if g.one_in(3) else g.constant(g.floats(columns)))


def tokens(g, x):
    """An image's pixels as a list of tokens, and back."""
    require(x.rank == 4)
    planes = g.add(ops.Transpose([0, 3, 1, 2]), x)
    y = g.add(ops.Reshape(True), planes, [0, 0, -1])
    y = g.add(ops.Transpose([0, 2, 1]), activation(g, y, 1) if g.one_in(2) else y)
    y = g.add(ops.Transpose([0, 2, 1]), tail(g, y) if g.one_in(2) else y)
    y = g.add(ops.Reshape(g.one_in(2)), y, g.add(ops.Shape(), planes))
    return y if g.one_in(4) else g.add(ops.Transpose([0, 2, 3, 1]), y)


def channel_shuffle(g, x):
    """A shuffle of the second axis, or a near miss that moves or joins other factors."""
    require(x.rank in (3, 4))
    y = g.add(ops.Transpose([0, x.rank - 1, *range(1, x.rank - 1)]), x)
    require(None not in y.shape[1:] and 0 not in y.shape)
    y = g.add(ops.Concat(1), y, y, *[y][: g.randint(0, 1)])
    groups = g.choice([count for count in (2, 3) if y.shape[1] % count == 0])
    rest = y.shape[2:]
    y = g.add(ops.Reshape(True), y, [0, groups, y.shape[1] // groups, *rest])
    y = transpose(g, y) if g.one_in(8) else g.add(ops.Transpose([0, 2, 1, *range(3, y.rank)]), y)
    y = g.add(ops.Reshape(True), y, [0, -1, *(rest[::-1] if g.one_in(6) else rest)])
    return g.add(ops.Transpose([0, *range(2, y.rank), 1]), y)


def patches(g, x):
    """Transposes with reshapes between them that split an axis, or merge two."""
    for _ in range(g.randint(2, 3)):
        x = transpose(g, x)
        axis = any_axis(g, x) % x.rank
        middle = g.choice([[2, -1], [-1, 2], [3, -1], [-1]])
        after = x.shape[axis + 1 + (len(middle) == 1 or g.one_in(3)) :]
        require(None not in after and x.rank < 7)
        x = g.add(ops.Reshape(True), x, [0] * axis + middle + after)
    return transpose(g, x)


def heads(g, x):
    """Queries, keys and values: from three products, or from one that is then taken apart."""
    count, size = g.randint(1, 3), g.choice([2, 5])
    if g.one_in(2):
        parts = [linear(g, x, count * size) for _ in "qkv"]
        parts = [g.add(ops.Reshape(True), y, [0, 0, count, size]) for y in parts]
        return [g.add(ops.Transpose([0, 2, 1, 3]), y) for y in parts]
    y = g.add(ops.Reshape(True), linear(g, x, 3 * count * size), [0, 0, 3, count, size])
    y = g.add(ops.Transpose([2, 0, 3, 1, 4]), y)
    if g.one_in(3):
        return [g.add(ops.Gather(0), y, g.constant(np.int64(index))) for index in range(3)]
    if g.one_in(2):
        parts = g.add_layer(ops.Split(0, 3), y)
    else:
        parts = [g.add(ops.Slice(), y, [index], [index + 1]) for index in range(3)]
    return [g.add(ops.Squeeze(), part, [0]) for part in parts]


def encoder_block(g, x):
    """Attention and dense layers, of which often only a few rows are read."""
    require(x.is_float and x.rank in (3, 4))
    x = x if x.rank == 3 else g.add(ops.Reshape(True), x, [0, -1, x.size(-1)])
    require(max(shape[1] for shape in x.shapes) < 100)
    queries, keys, values = heads(g, x)
    scores = g.add(ops.MatMul(), queries, g.add(ops.Transpose([0, 1, 3, 2]), keys))
    if g.one_in(2):
        mask = [g.choice([1, size or 1]) for size in scores.shape[g.randint(0, 2) :]]
        scores = binary(g, "add", scores, g.constant(g.floats(mask)))
    y = g.add(ops.MatMul(), g.add(ops.Softmax(-1), scores), values)
    y = g.add(ops.Transpose([0, 2, 1, 3]), y)
    y = linear(g, g.add(ops.Reshape(True), y, [0, 0, y.size(2) * y.size(3)]), x.size(-1))
    y = binary(g, "add", x, y)
    y = tail(g, linear(g, y, 4)) if g.one_in(2) else y
    axis = g.choice([1, 1, 1, 0, 2])
    if g.one_in(2):
        return g.add(ops.Gather(axis), y, g.constant(np.int64(g.choice([0, -1, [1], [0, 0]]))))
    return g.add(ops.Slice(), y, *g.choice([([0], [1]), ([-1], [99]), ([1], [3])]), [axis])


def siblings(g, x):
    """Convolutions of one image, which other convolutions read."""
    require(x.is_float and x.rank in (3, 4))
    window, act = any_window(g, x.rank - 2, 1), ops.Unary(g.choice(SMOOTH_FUNCTIONS), 0.2, 0.5)
    for _ in range(g.randint(2, 3)):
        y = linear(g, x, g.choice([1, 3, 8]), ops.Convolution(window))
        y = convolve(g, activation(g, y) if g.one_in(5) else g.add(act, y))
    return y


def neck(g, x):
    """A pointwise convolution of an upsampled image, or of one that has others beside it."""
    require(x.is_float and x.rank == 4)
    mapping = g.choice(["half_pixel", "asymmetric", "align_corners"])
    op = ops.Resize([], g.choice(["nearest", "linear"]), mapping)
    scales = g.constant(np.float32([1, 2, g.choice([1, 2]), g.choice([1] * 7 + [2])]))
    parts = [g.add(op, linear(g, x, 32), None, scales) for _ in range(g.randint(1, 2))]
    parts += [g.add(op, x, None, scales) for _ in range(g.randint(0, 2))]
    g.shuffle(parts)
    whole = parts[0] if len(parts) == 1 else g.add(ops.Concat(g.choice([-1, 3, 3, 1])), *parts)
    for _ in range(g.randint(1, 2)):
        window = any_window(g, 2, 1) if g.one_in(6) else ops.Window()
        y = tail(g, linear(g, whole, g.choice([3, 16]), ops.Convolution(window)))
    return y


def gated_residual(g, x):
    gate = compute(g, ops.Reduce("mean", True), x, [any_axis(g, x)])
    gated = binary(g, "multiply", x, compute(g, ops.Unary("sigmoid"), gate))
    return binary(g, "subtract" if g.one_in(6) else "add", x, gated)


def reshaped_tail(g, x):
    """Layers that a reshape keeps from the product that they could fuse with."""
    require(x.is_float and x.rank > 1)
    y = linear(g, x, g.choice([4, 6]))
    return tail(g, g.add(ops.Flatten(y.rank - 1), y) if g.one_in(2) else reshape(g, y))


MOTIFS = {
    image_layer: 20, dense_layer: 9, branches: 3, activation: 3, channel_arithmetic: 2, residual: 3,
    transpose: 3, reshape: 3, take_slice: 2, join: 2, split_and_join: 3, pad: 1, repeat: 1,
    gather: 1, sort_and_scatter: 1, reduce: 2, along_axis: 2, resize: 1, select: 1, convert: 4,
    tokens: 2, patches: 3, encoder_block: 3, siblings: 2, neck: 1, gated_residual: 1,
    channel_shuffle: 1,
    reshaped_tail: 1,
}  # fmt: skip


def add_motif(g):
    """Products are what most rewrites are about, so they look for a value that suits them."""
    (motif,) = g.choices(list(MOTIFS), list(MOTIFS.values()))
    if motif in (image_layer, branches, tokens, encoder_block, siblings, neck):
        motif(g, g.pick(lambda x: takes_weights(x) and 3 <= x.rank <= 5))
    elif motif is dense_layer:
        motif(g, g.pick(takes_weights))
    else:
        motif(g, g.pick(lambda x: x.is_real))


def takes_weights(x):
    return x.is_real and x.dtype != np.int16 and x.rank > 0 and bool(x.shape[-1])


def add_first_input(g):
    """One in twenty is large enough for threads to share, and some sizes are zero."""
    rank = g.choice([0, 1, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 5, 5, 6, 8])
    shape = [g.choice([1, 2, 3] if rank > 5 else [1, 3, 4, 4, 5, 8, 9]) for _ in range(rank)]
    if 3 <= rank <= 5:
        shape[0] = g.choice([1, 1, 2])
    if rank in (2, 3, 4) and g.one_in(3):
        shape = [shape[-1]] * rank  # No axis can be told from the channels by its size.
    if g.one_in(20):
        shape = [1, 24, 33, 32]
    varying = [axis for axis in range(len(shape) - 1) if g.one_in(4 if axis == 1 else 2)]
    shapes = [list(shape) for _ in range(g.run_count)]
    for sizes in shapes[1:]:
        for axis in varying:
            sizes[axis] = 0 if g.one_in(10) else max(1, sizes[axis] + g.randint(-2, 2))
    if g.one_in(4):
        dtype = np.dtype(g.choice([np.int8, np.uint8]))
        return g.input(shapes, dtype, g.quantization(dtype, 0.03))
    return g.input(shapes)
