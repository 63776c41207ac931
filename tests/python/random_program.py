"""An ONNX model that grows a node at a time, with branches, loops and sequences.

Its dimensions are symbols, and a node is added only if it is valid for every size that they can
take. Decisions follow from integers alone, so no rounding can flip one.
"""

import contextlib
import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
from random_graph import UnfitError, require

MOST_ELEMENTS = 150_000


@dataclass(frozen=True)
class Dimension:
    """Two are equal only if their sizes are equal in every run."""

    name: str
    least: int
    most: int

    @property
    def is_fixed(self):
        return self.name.isdigit()

    def __add__(self, other):
        return derived(
            f"({self.name}+{other.name})", self.least + other.least, self.most + other.most
        )

    def __mul__(self, other):
        return derived(
            f"({self.name}*{other.name})", self.least * other.least, self.most * other.most
        )


def fixed(size):
    return Dimension(str(size), size, size)


def derived(name, least, most):
    return fixed(least) if least == most else Dimension(name, least, most)


ONE = fixed(1)
# The sizes that each run chooses. A stream's states keep N until they are reset.
N, S, T = SYMBOLS = [Dimension(name, 0, 7) for name in "NST"]


@dataclass(eq=False)
class Value:
    """A float tensor, or with `length` a sequence, whose tensors differ on the axis `ragged`."""

    name: str
    shape: tuple
    length: Dimension | None = None
    ragged: int | None = None
    is_used: bool = False

    @property
    def rank(self):
        return len(self.shape)

    def resized(self, axis, dimension):
        return (*self.shape[:axis], dimension, *self.shape[axis + 1 :])

    def declaration(self, dimensions=""):
        tensor = f"float[{dimensions}]"
        return f"seq({tensor}) {self.name}" if self.length else f"{tensor} {self.name}"


class Body:
    """The model's graph, or one inside it, which sees the values of those around it."""

    def __init__(self, program, outer=None):
        self.program = program
        self.random = program.random
        self.outer = outer
        self.depth = outer.depth + 1 if outer else 0
        self.lines = []
        self.values = []
        self.checksums = []
        # The names of small int64 scalars that are not negative.
        self.counts = list(outer.counts) if outer else ["m", "n"]

    def randrange(self, count):
        return self.random.randrange(count)

    def one_in(self, count):
        return self.randrange(count) == 0

    def choice(self, options):
        require(options)
        return self.random.choice(options)

    def nodes(self, op, *inputs, count):
        """An input is a `Value`, a name, or the numbers of a constant. Returns names."""
        names = [self.name_of(x) for x in inputs]
        outputs = [self.program.new_name() for _ in range(count)]
        self.lines.append(f"{', '.join(outputs)} = {op}({', '.join(names)})")
        return outputs

    def node(self, op, *inputs):
        return self.nodes(op, *inputs, count=1)[0]

    def name_of(self, x):
        if isinstance(x, Value):
            x.is_used = True
            return x.name
        if isinstance(x, str):
            return x or '""'
        array = np.asarray(x)
        kind = "float" if array.dtype.kind == "f" else "int64"
        sizes = str(list(array.shape)) if array.ndim else ""
        return self.node(f"Constant<value = {kind}{sizes} {{{str(array.ravel().tolist())[1:-1]}}}>")

    def declare(self, name, shape, length=None, ragged=None):
        require(math.prod(d.most for d in (*shape, length or ONE)) <= MOST_ELEMENTS)
        self.values.append(Value(name, tuple(shape), length, ragged))
        return self.values[-1]

    def add(self, shape, op, *inputs, **sequence):
        require(len(shape) <= 5)
        return self.declare(self.node(op, *inputs), shape, **sequence)

    def weights(self, *shape, spread=1.0):
        return self.program.numbers.uniform(-spread, spread, shape).round(3)

    def size(self, x, axis):
        """The name of a scalar."""
        return self.node("Gather", self.node("Shape", x), axis)

    def vector(self, scalar):
        return self.node("Unsqueeze", scalar, [0])

    def visible(self):
        return (self.outer.visible() if self.outer else []) + self.values

    def pick(self, suits):
        """Mostly the newest value that suits, which makes chains, and else any, which branches."""
        candidates = [value for value in self.visible() if suits(value)]
        require(candidates)
        return self.choice(candidates) if self.one_in(2) else candidates[-1]

    def attempt(self, motif, *arguments):
        """The nodes that a motif added before it met one that does not fit stay in the graph."""
        with contextlib.suppress(UnfitError):
            motif(self, *arguments)

    def checksum_of(self, x):
        """A scalar that depends on every element, and on its place."""
        if x.length:
            inner = Body(self.program, self)
            element = inner.declare(self.program.new_name(), x.shape)
            total = inner.vector(inner.checksum_of(element))
            body = inner.text([element.declaration()], [f"float[] {total}"])
            totals = self.node("SequenceInsert", self.node(f"SequenceMap<body = {body}>", x), [1.0])
            x = self.node("ConcatFromSequence<axis = 0>", totals)
        count = self.node("Cast<to = 1>", self.node("Size", x))
        waves = self.node("Cos", self.node("Range", 0.0, count, 1.0))
        total = self.node("MatMul", self.node("Reshape", x, [-1]), waves)
        return self.node("Div", total, self.node("Sqrt", self.node("Add", count, 1.0)))

    def checksum(self):
        """Of the values that nothing else reads, and of the bodies inside this one."""
        unread = [self.checksum_of(x) for x in self.values if not x.is_used]
        return self.node("Sum", 0.0, *self.checksums, *unread)

    def result(self, x):
        """The declaration of an output. ONNX Runtime needs each to come from a node of its own."""
        if isinstance(x, str):
            return f"float {self.node('Identity', x)}"
        return Value(self.node("Identity", x), x.shape, x.length).declaration()

    def text(self, inputs, outputs):
        lines = "".join("\n" + line for line in self.lines).replace("\n", "\n  ")
        return f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{{lines} }}"


class RandomProgram:
    """Besides its tensors, it takes the counts `m` and `n`, `flag`, and `fault`, which is 0 in a
    run that should succeed."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.serials = itertools.count()
        self.main = Body(self)
        self.inputs = []
        self.outputs = []
        # For each input that is a state, the name of the output that is fed back to it.
        self.states = {}
        self.text = ""

    def new_name(self):
        return f"v{next(self.serials)}"

    def new_dimension(self, least, most):
        return derived(self.new_name(), least, most)

    def input(self, shape, **sequence):
        self.inputs.append(self.main.declare(self.new_name(), shape, **sequence))
        return self.inputs[-1]

    def output(self, x):
        self.outputs.append(self.main.result(x))
        return self.outputs[-1].split()[-1]

    def declaration(self, x):
        """An open dimension mostly has its name, and sometimes a fixed one is left open."""
        if self.main.one_in(20):
            return x.declaration()
        names = ["?" if self.main.one_in(8) else d.name for d in x.shape]
        return x.declaration(",".join(names))

    def finish(self):
        """Every value that nothing reads is an output, and so are some others."""
        for x in list(self.main.values):
            if not x.is_used or self.main.one_in(10):
                self.output(x)
        self.output(self.main.checksum())
        inputs = ["int64 m", "int64 n", "bool flag", "int64 fault"]
        inputs += [self.declaration(x) for x in self.inputs]
        self.text = self.main.text(inputs, self.outputs)
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 24]>' + self.text)
        return model.SerializeToString()

    def sample(self, x, sizes):
        """Values for an input. A dimension that `sizes` lacks takes a small size of its own."""

        def size(dimension):
            own = self.random.randint(dimension.least, min(dimension.most, dimension.least + 3))
            return sizes.get(dimension, own)

        def tensor():
            return self.numbers.uniform(-1, 1, [size(d) for d in x.shape]).astype(np.float32)

        return [tensor() for _ in range(size(x.length))] if x.length else tensor()

    def feeds(self, sizes):
        counts = {name: np.array(self.random.randint(0, 4)) for name in "mn"}
        controls = {**counts, "flag": np.array(self.main.one_in(2)), "fault": np.array(0)}
        return controls | {x.name: self.sample(x, sizes) for x in self.inputs}

    def __str__(self):
        return self.text
