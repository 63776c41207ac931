"""Runs of nodes to grow a `RandomProgram` by. Each takes a body and a value, and returns the value
that it ends in."""

from random_graph import require
from random_program import ONE, SYMBOLS, Body, N, S, T, Value, derived, fixed

MOST_ITERATIONS = 8
# No more than this is appended at a time.
LONGEST_PIECE = 8
LONGEST_SPLIT = 32


def any_axis(g, x):
    return g.choice(range(x.rank))


def spelled(g, x, axis):
    return axis - x.rank * g.one_in(2)


def along(x, axis, size):
    """The shape of a vector that lies along one axis of `x`."""
    return [size] + [1] * (x.rank - 1 - axis)


def count(g):
    return g.choice(g.counts)


def position(g, length):
    """From the start or from the end of something that is not empty."""
    index = g.node("Mod", count(g), length)
    return g.node("Sub", index, length) if g.one_in(3) else index


def is_fed(shape):
    return all(d.is_fixed or d in SYMBOLS for d in shape)


def not_empty(g, x, axis):
    if x.shape[axis].least > 0:
        return x
    return g.add(x.resized(axis, x.shape[axis] + ONE), "Pad", x, [0, 1], 0.5, [axis])


# Motifs that keep the shape.


def unary(g, x):
    return g.add(x.shape, g.choice(["Tanh", "Neg", "Sigmoid", "Relu", "Sin", "Identity"]), x)


def twin(g, x):
    if is_fed(x.shape) and g.one_in(3):
        return g.program.input(x.shape)
    return g.pick(lambda y: y.shape == x.shape and not y.length)


def binary(g, x):
    operands = [x, twin(g, x)]
    g.random.shuffle(operands)
    y = g.add(x.shape, g.choice(["Add", "Sub", "Mul", "Max"]), *operands)
    return g.add(x.shape, "Tanh", y)


def bias(g, x):
    sizes = [d.least if d.is_fixed and d.least < 20 and g.one_in(2) else 1 for d in x.shape]
    return g.add(x.shape, g.choice(["Add", "Mul"]), x, g.weights(*sizes))


def add_positions(g, x):
    """Numbers that follow from a size and from a count."""
    axis = any_axis(g, x)
    start = count(g)
    steps = g.node("Range", start, g.node("Add", start, g.size(x, axis)), 1)
    waves = g.node("Sin", g.node("Cast<to = 1>", steps))
    return g.add(x.shape, "Mul", x, g.node("Reshape", waves, along(x, axis, -1)))


def mix(g, x):
    axis = spelled(g, x, any_axis(g, x))
    if g.one_in(2):
        return g.add(x.shape, f"Softmax<axis = {axis}>", x)
    return g.add(x.shape, "Slice", x, [-1], [-(2**62)], [axis], [-1])


def attend(g, x):
    """To itself, or to another value whose rows are as wide, such as a cache."""
    require(x.rank >= 2 and x.shape[-1].most <= 16)
    keys = g.pick(lambda y: not y.length and y.resized(x.rank - 2, x.shape[-2]) == x.shape)
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    scores = g.node("MatMul", x, g.node(f"Transpose<perm = {order}>", keys))
    weights = g.add((*x.shape[:-1], keys.shape[-2]), "Softmax", g.node("Mul", scores, 0.25))
    return g.add(x.shape, "MatMul", weights, keys)


def may_fail(g, x):
    return g.add(x.shape, "Mul", x, g.node("Gather", [0.5, 2.0], "fault"))


def scatter(g, x):
    axis = g.choice([axis for axis in range(x.rank) if x.shape[axis].least > 0])
    reduction = g.choice(["none", "none", "add", "max"])
    if axis == 0 and not g.one_in(4):
        index = g.node("Reshape", position(g, g.size(x, 0)), [1, 1])
        return g.add(x.shape, f'ScatterND<reduction = "{reduction}">', x, index, row(g, x, 0))
    if axis > 0 and g.one_in(2):
        index = g.node("Mod", count(g), g.size(x, axis))
        starts = g.node("Expand", index, g.node("Shape<end = 1>", x))
        return g.add(x.shape, f"TensorScatter<axis = {axis}>", x, row(g, x, axis), starts)
    update = row(g, x, axis)
    indices = g.node("Expand", position(g, g.size(x, axis)), g.node("Shape", update))
    op = f'ScatterElements<axis = {axis}, reduction = "{reduction}">'
    return g.add(x.shape, op, x, indices, update)


def unchanged(_g, x):
    return x


def alike(g, x):
    return g.choice([unary, binary, bias, add_positions, mix])(g, x) if x.rank else unary(g, x)


# Motifs that change it.


def row(g, x, axis):
    """Of size 1 on the axis: a new input, a view of `x`, or a function of all of it."""
    shape = x.resized(axis, ONE)
    if is_fed(shape) and g.one_in(2):
        return g.program.input(shape)
    if x.shape[axis].least > 0 and g.one_in(2):
        return g.add(shape, "Slice", x, *g.choice([([0], [1]), ([-1], [2**62])]), [axis])
    total = g.node("ReduceSum", x, [axis])
    return g.add(shape, "Cos", g.node("Div", total, float(max(1, x.shape[axis].most))))


def piece(g, x, axis):
    """Something to join to `x`."""

    def suits(y):
        joins = not y.length and y.rank == x.rank and y.resized(axis, x.shape[axis]) == x.shape
        return joins and y.shape[axis].most <= LONGEST_PIECE

    shape = x.resized(axis, g.choice([S, T, ONE]))
    if is_fed(shape) and g.one_in(2):
        y = g.program.input(shape)
    else:
        y = g.pick(suits) if any(map(suits, g.visible())) and g.one_in(2) else row(g, x, axis)
    return alike(g, y) if g.one_in(2) else y


def concat(g, parts, axis):
    total = sum((y.shape[axis] for y in parts[1:]), parts[0].shape[axis])
    op = f"Concat<axis = {spelled(g, parts[0], axis)}>"
    return g.add(parts[0].resized(axis, total), op, *parts)


def append(g, x, axis=None):
    """Mostly one piece at the end."""
    axis = any_axis(g, x) if axis is None else axis
    parts = [x, *(piece(g, x, axis) for _ in range(1 + g.one_in(5)))]
    return concat(g, parts[::-1] if g.one_in(6) else parts, axis)


def cut(g, x, axis=None):
    """By a constant, or by a count, which makes a size depend on data."""
    axis = any_axis(g, x) if axis is None else axis
    old = x.shape[axis]
    kind = g.randrange(4)
    if kind == 0:
        size = derived(f"{old.name}[1:]", max(old.least - 1, 0), max(old.most - 1, 0))
        return g.add(x.resized(axis, size), "Slice", x, [1], [2**63 - 1], [axis])
    if kind == 1:
        size = derived(f"{old.name}[-3:]", min(old.least, 3), min(old.most, 3))
        return g.add(x.resized(axis, size), "Slice", x, [-3], [2**63 - 1], [axis])
    end = count(g)
    if kind == 2:
        size = derived(f"{old.name}[:{end}]", 0, min(old.most, MOST_ITERATIONS))
        return g.add(x.resized(axis, size), "Slice", x, [0], g.vector(end), [axis])
    is_kept = g.node("Less", g.node("Mod", g.node("Range", 0, g.size(x, axis), 1), 3), end)
    kept = g.node("Reshape", g.node("NonZero", is_kept), [-1])
    size = derived(f"{old.name}[{end}]", 0, old.most)
    return g.add(x.resized(axis, size), f"Gather<axis = {axis}>", x, kept)


def transpose(g, x):
    require(x.rank > 1)
    order = g.random.sample(range(x.rank), x.rank)
    return g.add([x.shape[axis] for axis in order], f"Transpose<perm = {order}>", x)


def reshape(g, x):
    """To a shape that the graph works out from the value's own."""
    axis = any_axis(g, x)
    size = x.shape[axis]
    if axis + 1 < x.rank and g.one_in(2):
        middle, end = [size * x.shape[axis + 1]], axis + 2
        sizes = g.vector(g.node("Mul", g.size(x, axis), g.size(x, axis + 1)))
    elif size.is_fixed and size.least % 2 == 0:
        middle, end, sizes = [fixed(2), fixed(size.least // 2)], axis + 1, [2, size.least // 2]
    else:
        middle, end, sizes = [ONE], axis, [1]
    before, after = g.node(f"Shape<end = {axis}>", x), g.node(f"Shape<start = {end}>", x)
    target = g.node("Concat<axis = 0>", before, sizes, after)
    return g.add([*x.shape[:axis], *middle, *x.shape[end:]], "Reshape<allowzero = 1>", x, target)


def broadcast(g, x):
    """An axis of size 1 meets one that may be 0, 1 or more."""
    return g.add(x.shape, "Sub", *g.random.sample([x, row(g, x, any_axis(g, x))], 2))


def dense(g, x):
    require(x.rank > 1 and x.shape[-1].is_fixed and x.shape[-1].least > 0)
    depth, width = x.shape[-1].least, g.choice([1, 4, 9])
    weights = g.weights(depth, width, spread=depth**-0.5)
    return bias(g, g.add((*x.shape[:-1], fixed(width)), "MatMul", x, weights))


def convolve(g, x):
    require(x.rank in (3, 4) and x.shape[1].is_fixed and 0 < x.shape[1].least <= 8)
    for axis in range(2, x.rank):
        x = not_empty(g, x, axis)
    channels = x.shape[1].least
    groups = g.choice([1, channels])
    weights = g.weights(channels, channels // groups, *[3] * (x.rank - 2), spread=0.3)
    op = f"Conv<group = {groups}, pads = {[1] * 2 * (x.rank - 2)}>"
    return unary(g, g.add(x.shape, op, x, weights))


def recur(g, x):
    require(x.rank == 3 and x.shape[2].is_fixed and 0 < x.shape[2].least <= 16)
    x = not_empty(g, not_empty(g, x, 0), 1)
    kind, gates = g.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = g.choice(["forward", "reverse", "bidirectional"])
    ways, width = 1 + (direction == "bidirectional"), g.choice([1, 3, 4])
    inputs = [g.weights(ways, gates * width, n, spread=0.4) for n in (x.shape[2].least, width)]
    inputs.append(g.weights(ways, 2 * gates * width) if g.one_in(2) else "")
    lengths = g.node("Mod", g.node("Range", 0, g.size(x, 1), 1), g.size(x, 0))
    inputs.append(g.node("Cast<to = 6>", g.node("Add", lengths, 1)) if g.one_in(3) else "")
    last = (fixed(ways), x.shape[1], fixed(width))
    if is_fed(last) and g.one_in(2):
        inputs.append(g.program.input(last))
    op = f'{kind}<hidden_size = {width}, direction = "{direction}">'
    every, *states = g.nodes(op, x, *inputs, count=2 + (kind == "LSTM"))
    for state in states:
        g.declare(state, last)
    return g.declare(every, (x.shape[0], *last))


# Sequences.


def like(sequence, length):
    return {"length": length, "ragged": sequence.ragged}


def element_for(g, sequence, x):
    """From `x`, which has the sequence's shape on the axes that are not ragged."""
    return alike(g, x) if sequence.ragged is None else cut(g, alike(g, x), sequence.ragged)


def make_sequence(g, x):
    axis = any_axis(g, x)
    size = x.shape[axis]
    kind = g.randrange(6)
    require(kind > 2 or size.most <= LONGEST_SPLIT)
    if kind == 0:
        shape = x.shape[:axis] + x.shape[axis + 1 :]
        return g.add(shape, f"SplitToSequence<axis = {axis}, keepdims = 0>", x, length=size)
    if kind == 1:
        op = f"SplitToSequence<axis = {spelled(g, x, axis)}>"
        return g.add(x.resized(axis, ONE), op, x, length=size)
    if kind == 2:
        length = g.program.new_dimension(min(size.least, 1), size.most)
        shape = x.resized(axis, g.program.new_dimension(1, 2))
        return g.add(shape, f"SplitToSequence<axis = {axis}>", x, 2, length=length, ragged=axis)
    if kind == 3 and is_fed(x.shape):
        shape = x.resized(axis, g.program.new_dimension(0, 3))
        return g.program.input(shape, length=g.choice(SYMBOLS), ragged=axis)
    if kind == 4:
        return g.add(x.shape, "SequenceConstruct", x, alike(g, x), length=fixed(2))
    shape = x.resized(axis, g.program.new_dimension(0, size.most))
    return g.add(shape, "SequenceConstruct", cut(g, x, axis), x, length=fixed(2), ragged=axis)


def element_at(g, sequence):
    require(sequence.length.least > 0)
    shape, axis = sequence.shape, sequence.ragged
    if axis is not None:
        shape = sequence.resized(axis, g.program.new_dimension(0, shape[axis].most))
    index = g.choice([0, -1]) if g.one_in(3) else position(g, g.node("SequenceLength", sequence))
    return g.add(shape, "SequenceAt", sequence, index)


def insert(g, sequence):
    def suits(y):
        axis = sequence.ragged
        if y.length or y.rank != sequence.rank or axis is None:
            return not y.length and y.shape == sequence.shape
        return y.resized(axis, sequence.shape[axis]) == sequence.shape

    if sequence.length.least > 0 and g.one_in(2):
        x = element_at(g, sequence)
    elif is_fed(sequence.shape) and g.one_in(3):
        x = g.program.input(sequence.shape)
    else:
        x = g.pick(suits)
    place = []
    if g.one_in(3):
        place = [g.node("Mod", count(g), g.node("Add", g.node("SequenceLength", sequence), 1))]
    inputs = [sequence, element_for(g, sequence, x), *place]
    return g.add(sequence.shape, "SequenceInsert", *inputs, **like(sequence, sequence.length + ONE))


def filled(g, sequence):
    return sequence if sequence.length.least > 0 else insert(g, sequence)


def erase(g, sequence):
    sequence = filled(g, sequence)
    place = [position(g, g.node("SequenceLength", sequence))] if g.one_in(2) else []
    length = g.program.new_dimension(sequence.length.least - 1, sequence.length.most - 1)
    return g.add(sequence.shape, "SequenceErase", sequence, *place, **like(sequence, length))


def read(g, sequence):
    return element_at(g, filled(g, sequence))


def join(g, sequence):
    sequence = filled(g, sequence)
    shape, axis = sequence.shape, sequence.ragged
    if axis is None and (not shape or g.one_in(2)):
        axis = g.randrange(sequence.rank + 1)
        op = f"ConcatFromSequence<axis = {axis - (sequence.rank + 1) * g.one_in(2)}, new_axis = 1>"
        return g.add((*shape[:axis], sequence.length, *shape[axis:]), op, sequence)
    axis = any_axis(g, sequence) if axis is None else axis
    size = g.program.new_dimension(0, shape[axis].most * sequence.length.most)
    op = f"ConcatFromSequence<axis = {spelled(g, sequence, axis)}>"
    return g.add(sequence.resized(axis, size), op, sequence)


def map_sequence(g, sequence):
    body = Body(g.program, g)
    element = body.declare(g.program.new_name(), sequence.shape)
    y = unary(body, element) if sequence.ragged is not None else alike(body, element)
    op = f"SequenceMap<body = {body.text([element.declaration()], [body.result(y)])}>"
    return g.add(sequence.shape, op, sequence, **like(sequence, sequence.length))


# Branches and loops.


def condition(g, x):
    kind = g.randrange(3)
    if kind == 0:
        return "flag"
    if kind == 1 and x.rank and not x.length:
        return g.node(g.choice(["Equal", "Greater"]), g.size(x, any_axis(g, x)), g.randrange(3))
    return g.node("Less", count(g), g.choice([2, count(g)]))


def either(g, a, b):
    return a if a == b else g.program.new_dimension(min(a.least, b.least), max(a.most, b.most))


def branch(g, x, changes=None):
    """The arms may give different sizes."""
    require(g.depth < 3)
    plain = [insert, erase] if x.length else [alike, alike, append, cut, scatter]
    arms, results = [], []
    for _ in range(2):
        body = Body(g.program, g)
        y = x if g.one_in(4) else g.choice(changes or plain)(body, x)
        grow(body, g.randrange(2))
        arms.append(body.text([], [body.result(y), body.result(body.checksum())]))
        results.append(y)
    op = f"If<then_branch = {arms[0]}, else_branch = {arms[1]}>"
    name, checksum = g.nodes(op, condition(g, x), count=2)
    g.checksums.append(checksum)
    a, b = results
    shape = [either(g, *pair) for pair in zip(a.shape, b.shape, strict=True)]
    return g.declare(name, shape, **like(x, x.length and either(g, a.length, b.length)))


def recurrence(g, x, steps):
    """How a loop or a stream treats what starts as `x`: a value that describes it at every step,
    and the motif that gives the next."""

    def sometimes(change):
        return lambda body, old: branch(body, old, [change])

    name = g.program.new_name()
    if x.length:
        length = g.program.new_dimension(0, x.length.most + 2 * steps)
        changes = [insert, insert, insert, sometimes(insert), erase, unchanged]
        return Value(name, x.shape, **like(x, length)), g.choice(changes)
    if not x.rank or g.one_in(2):
        changes = [scatter] * 6 + [alike, alike, twin, sometimes(scatter), unchanged]
        return Value(name, x.shape), g.choice(changes)
    axis = any_axis(g, x)

    def extend(body, old):
        return append(body, old, axis)

    def slide(body, old):
        return cut(body, extend(body, old), axis)

    def rewind(body, old):
        return extend(body, cut(body, old, axis))

    def rework(body, old):
        return alike(body, extend(body, old))

    size = g.program.new_dimension(0, x.shape[axis].most + steps * LONGEST_PIECE)
    changes = [extend] * 5 + [sometimes(extend), slide, rewind, rework]
    return Value(name, x.resized(axis, size)), g.choice(changes)


def advance(g, olds, changes):
    """The next values. Other nodes read the old and the new ones, before and after each changes."""

    def read_some(values):
        for x in values:
            if g.one_in(2):
                g.attempt(add_motif, x)

    read_some(olds)
    news = [change(g, old) for old, change in zip(olds, changes, strict=True)]
    read_some(olds + news)
    grow(g, g.randrange(2))
    if len(olds) > 1 and olds[0].shape == olds[1].shape and not (olds[0].length or olds[1].length):
        news[:2] = g.choice([news[:2], news[1::-1], [news[0], olds[0]], [news[0], news[0]]])
    return news


def carry(g, body, x):
    """The first values for a loop, and what its body takes and gives in their place."""
    firsts = [x] + [g.choice([x, g.pick(lambda _: True)]) for _ in range(g.randrange(3))]
    if not x.length and g.one_in(4):
        ragged = g.choice([None, None, *range(x.rank)])
        shape = x.shape
        if ragged is not None:
            shape = x.resized(ragged, g.program.new_dimension(0, shape[ragged].most))
        firsts.append(g.add(shape, "SequenceEmpty", length=fixed(0), ragged=ragged))
    plans = [recurrence(g, first, MOST_ITERATIONS) for first in firsts]
    olds = [body.declare(old.name, old.shape, **like(old, old.length)) for old, _ in plans]
    return firsts, olds, advance(body, olds, [change for _, change in plans])


def declare_last(g, name, old):
    """Its sizes are its own, as the body's stand for those of each iteration."""

    def own(dimension):
        return g.program.new_dimension(dimension.least, dimension.most)

    outer = {d for y in g.visible() for d in y.shape}
    shape = [d if d in outer else own(d) for d in old.shape]
    return g.declare(name, shape, **like(old, old.length and own(old.length)))


def loop(g, x):
    require(g.depth < 2)
    body = Body(g.program, g)
    index, going, total = (g.program.new_name() for _ in range(3))
    body.counts += [index] * 3
    firsts, olds, news = carry(g, body, x)
    stacks = [] if x.length or g.one_in(2) else [alike(body, x)]
    limits = [count(g), g.randrange(4)]
    if x.rank and not x.length and x.shape[0].most < MOST_ITERATIONS:
        limits.append(g.size(x, 0))
    # ONNX leaves open the shape of a stack of nothing.
    limit = g.node("Add", g.choice(limits), len(stacks))
    start = "" if stacks or g.one_in(2) else condition(g, x)
    goes_on = body.node("Less", index, count(g)) if g.one_in(3) else body.node("Identity", going)
    results = [body.result(y) for y in news + stacks]
    text = body.text(
        [f"int64 {index}", f"bool {going}", f"float {total}", *(y.declaration() for y in olds)],
        [f"bool {goes_on}", body.result(body.node("Add", total, body.checksum())), *results],
    )
    inputs = [limit, start, 0.0, *firsts]
    checksum, *names = g.nodes(f"Loop<body = {text}>", *inputs, count=1 + len(results))
    g.checksums.append(checksum)
    if stacks:
        g.declare(names.pop(), (g.program.new_dimension(1, MOST_ITERATIONS), *x.shape))
    lasts = [declare_last(g, name, old) for name, old in zip(names, olds, strict=True)]
    return lasts[0]


def scan(g, x):
    require(g.depth < 2 and x.rank > 1)
    axis, to = g.choice([(0, 0), (any_axis(g, x), any_axis(g, x))])
    require(x.shape[axis].most <= 2 * MOST_ITERATIONS)
    # ONNX Runtime divides by zero when it moves an axis of an empty tensor.
    for other in range(x.rank) if axis or to else [0]:
        x = not_empty(g, x, other)
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    first = g.add(shape, "Squeeze", row(g, x, axis), [axis])
    body = Body(g.program, g)
    total = g.program.new_name()
    state, step = (body.declare(g.program.new_name(), shape) for _ in range(2))
    # Where it can, the step meets weights, in a product that leaves the loop.
    width = shape[-1].least if shape[-1].is_fixed else 0
    term = body.node("MatMul", step, g.weights(width, width, spread=0.3)) if 0 < width < 9 else step
    new = alike(body, body.add(shape, "Tanh", body.node("Add", state, term)))
    grow(body, g.randrange(3))
    # ONNX Runtime needs their ranks.
    ranked = "[" + ",".join("?" * len(shape)) + "]"
    results = [body.result(y).replace("[]", ranked) for y in (new, g.choice([state, new, step]))]
    text = body.text(
        [f"float {total}", state.declaration(), step.declaration()],
        [body.result(body.node("Add", total, body.checksum())), *results],
    )
    op = (
        f"Scan<num_scan_inputs = 1, scan_input_axes = [{axis}], scan_output_axes = [{to}], "
        f"scan_input_directions = [{g.randrange(2)}], scan_output_directions = [{g.randrange(2)}], "
        f"body = {text}>"
    )
    checksum, last, stack = g.nodes(op, 0.0, first, x, count=3)
    g.checksums.append(checksum)
    g.declare(last, shape)
    return g.declare(stack, (*shape[:to], x.shape[axis], *shape[to:]))


TENSOR_MOTIFS = {
    unary: 2, binary: 3, bias: 1, add_positions: 2, mix: 2, attend: 3, may_fail: 1, scatter: 2,
    append: 3, cut: 3, transpose: 2, reshape: 3, broadcast: 2, dense: 3, convolve: 4, recur: 6,
    make_sequence: 5, branch: 3, loop: 6, scan: 2,
}  # fmt: skip
SEQUENCE_MOTIFS = {insert: 2, erase: 2, read: 3, join: 3, map_sequence: 1, branch: 1, loop: 3}


def add_motif(g, x):
    motifs = SEQUENCE_MOTIFS if x.length else TENSOR_MOTIFS
    (motif,) = g.random.choices(list(motifs), list(motifs.values()))
    motif(g, x)


def grow(g, motifs):
    for _ in range(motifs):
        g.attempt(add_motif, g.pick(lambda _: True))


def any_shape(g, symbols):
    """Some are wide, as the runtime treats small tensors and large ones differently."""
    rank = g.choice([1, 2, 2, 3, 3, 3, 4])
    shape = [g.choice([*symbols, fixed(g.choice([1, 2, 3])), fixed(5)]) for _ in range(rank - 1)]
    return [*shape, g.choice([symbols[0], *map(fixed, [1, 4, 4, 6, 16, 300])])]


def write_program(program):
    program.input(any_shape(program.main, [N, S, T]))
    grow(program.main, program.random.randint(2, 6))


def write_stream(program, steps):
    g = program.main
    first = Value("", tuple(any_shape(g, [N])))
    firsts = [first, first, Value("", tuple(any_shape(g, [N])))][: g.choice([1, 1, 2, 3])]
    plans = [recurrence(g, x, steps) for x in firsts]
    olds = [program.input(old.shape) for old, _ in plans]
    news = advance(g, olds, [change for _, change in plans])
    program.states = {old.name: program.output(new) for old, new in zip(olds, news, strict=True)}
    # A run can fail after the states' next values are there.
    g.checksums.append(g.checksum_of(may_fail(g, row(g, news[0], 0))))
