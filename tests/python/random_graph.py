"""A network that grows a layer at a time, with the values of every tensor in each of a few runs.

Knowing the values lets it turn down a layer that is invalid at some size, that overflows, or whose
result a rounding could flip. What is left must agree however it is rewritten, fused and laid out.
"""

import random
from dataclasses import dataclass

import numpy as np

import tenon
from tenon import ops

# How far a float may be off, as a share of the largest number on the way to it.
TOLERANCE = 4e-5
LARGEST_NUMBER = 60
MOST_ELEMENTS = 150_000

# Float results that are the same bits on every back end, if their inputs are.
EXACT_OPERATORS = (
    ops.Clamp, ops.Concat, ops.Dequantize, ops.Expand, ops.Flatten, ops.Gather, ops.GatherElements,
    ops.Pad, ops.Reshape, ops.Select, ops.Slice, ops.Split, ops.Squeeze, ops.Tile, ops.TopK,
    ops.Transpose, ops.Unsqueeze, ops.Cast,
)  # fmt: skip


class UnfitError(Exception):
    """The layer does not suit its operands, and was not added."""


@dataclass(eq=False)
class Value:
    name: str
    tensor: tenon.Tensor
    runs: list
    is_constant: bool = False
    error: float = 0
    uses: int = 0

    def __post_init__(self):
        self.dtype = self.runs[0].dtype
        self.rank = self.runs[0].ndim
        self.quantization = self.tensor.quantization
        self.is_float = self.dtype.kind == "f"
        self.is_real = self.is_float or self.quantization is not None
        self.shapes = [array.shape for array in self.runs]
        # None where the size differs from run to run.
        self.shape = [s[0] if len(set(s)) == 1 else None for s in zip(*self.shapes, strict=True)]

    def size(self, axis):
        require(self.shape[axis])
        return self.shape[axis]

    def least(self, axis):
        return min(shape[axis] for shape in self.shapes)


def require(condition):
    if not condition:
        raise UnfitError


class RandomGraph(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.network = tenon.Network()
        self.run_count = self.choice([1, 3])
        self.inputs = []
        self.values = []
        self.weights = []
        self.outputs = []
        self.lines = []

    def one_in(self, count):
        return self.randrange(count) == 0

    def floats(self, shape, spread=1.0):
        return self.numbers.uniform(-spread, spread, shape).astype(np.float32)

    def stored(self, shape, dtype):
        limits = np.iinfo(dtype)
        return self.numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def quantization(self, dtype, scale):
        scale = float(np.float32(scale * self.uniform(0.7, 1.4)))
        if dtype == np.int16:
            return tenon.Quantization(scale / 256, 0)
        return tenon.Quantization(scale, self.randint(-30, 30) + (128 if dtype == np.uint8 else 0))

    def input(self, shapes, dtype=np.float32, quantization=None):
        runs = [self.stored(s, dtype) if quantization else self.floats(s, 4) for s in shapes]
        sizes = zip(*shapes, strict=True)
        declared = [s[0] if len(set(s)) == 1 and not self.one_in(12) else None for s in sizes]
        declared = None if self.one_in(25) else declared
        name = f"x{len(self.inputs)}"
        value = Value(name, self.network.add_input(name, dtype, declared, quantization), runs)
        self.lines.append(f"{name} = input {describe(value)} declared as {declared}")
        self.inputs.append(value)
        self.values.append(value)
        return value

    def constant(self, array, quantization=None):
        array = np.asarray(array)
        require(array.ndim <= 8)
        tensor = self.network.add_constant(array, quantization)
        value = Value(f"c{len(self.lines)}", tensor, [array] * self.run_count, is_constant=True)
        numbers = array.tolist() if array.size <= 16 else "..."
        self.lines.append(f"{value.name} = constant {describe(value)} {numbers}")
        return value

    def add(self, op, *operands, **encoding):
        return self.add_layer(op, *operands, **encoding)[0]

    def add_layer(self, op, *operands, **encoding):
        """A list is a vector of int64, and None an input that is left out."""
        results = self.evaluate(op, operands, encoding)
        values = [operand for operand in operands if isinstance(operand, Value)]
        error = max(value.error for value in values)
        if results[0][0].dtype.kind != "f":
            error = 0
        elif not isinstance(op, EXACT_OPERATORS):
            largest = max(np.abs(array).max(initial=1) for array in results[0])
            require(largest <= LARGEST_NUMBER)
            error = float(max(error * gain(op, values), TOLERANCE * largest))
            require(error <= TOLERANCE * LARGEST_NUMBER)
        names = [f"t{len(self.lines)}_{slot}" for slot in range(len(results))]
        listed = ", ".join(getattr(operand, "name", None) or str(operand) for operand in operands)
        self.lines.append(f"{', '.join(names)} = {op}({listed})")
        inputs = [x.tensor if isinstance(x, Value) else integers(x) for x in operands]
        tensors = self.network.add_layer(op, *inputs, **encoding)
        outputs = [
            Value(*parts, error=error) for parts in zip(names, tensors, results, strict=True)
        ]
        self.lines[-1] += f" -> {describe(outputs[0])}"
        for value in values:
            value.uses += 1
        self.values += outputs
        return outputs

    def evaluate(self, op, operands, encoding):
        """The layer alone, on `reference`. For each output, its values in each run."""
        network = tenon.Network()
        fed = [x for x in operands if isinstance(x, Value)]
        inputs = [
            network.add_input(f"x{slot}", x.dtype, x.shape, x.quantization)
            if isinstance(x, Value)
            else integers(x)
            for slot, x in enumerate(operands)
        ]
        try:
            for slot, tensor in enumerate(network.add_layer(op, *inputs, **encoding)):
                network.add_output(f"y{slot}", tensor)
            engine = tenon.compile(network, backends=["reference"], optimize=False, threads=1)
            runs = [engine.run([x.runs[run] for x in fed]) for run in range(self.run_count)]
        except tenon.Error as error:
            raise UnfitError from error
        results = [[run[name] for run in runs] for name in runs[0]]
        require(all(array.size <= MOST_ELEMENTS for array in results[0]))
        return results

    def pick(self, suits):
        """Mostly the newest value that suits, which makes chains, and else any, which branches."""
        candidates = [value for value in self.values if suits(value)]
        require(candidates)
        return self.choice(candidates) if self.one_in(3) else candidates[-1]

    def finish(self):
        """Every value without a use is an output, and so are some in the middle of the graph."""
        for value in self.values:
            for _ in range((value.uses == 0) + self.one_in(14)):
                self.network.add_output(f"y{len(self.outputs)}", value.tensor)
                self.outputs.append(value)
        self.lines.append("outputs: " + ", ".join(value.name for value in self.outputs))

    def __str__(self):
        return "\n".join(self.lines)


def gain(op, values):
    """How much a product typically magnifies the errors of its operands."""
    if isinstance(op, ops.Binary) and op.function in ("multiply", "squared_difference", "prelu"):
        return max(np.abs(array).max(initial=1) for value in values for array in value.runs) ** 0.5
    return 1


def integers(values):
    return None if values is None else np.array(values, np.int64)


def describe(value):
    shapes = " ".join(dict.fromkeys(str(list(shape)) for shape in value.shapes))
    return f"{value.dtype} {shapes} {value.quantization or ''}".strip()
