"""What exporters spell out in many layers runs as one workload, and gives what the layers would."""

import math
import random

import numpy as np
import pytest

import tenon
from tenon import ops


class Formula(random.Random):
    """A network with inputs for two runs of different sizes."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.network = tenon.Network()
        self.runs = [[], []]

    def normal(self, *shape):
        return self.numbers.standard_normal(shape).astype(np.float32)

    def input(self, make):
        """`make` takes the number of the run."""
        arrays = [np.ascontiguousarray(make(run)) for run in range(2)]
        shape = [a if a == b else None for a, b in zip(*(x.shape for x in arrays), strict=True)]
        for run, array in zip(self.runs, arrays, strict=True):
            run.append(array)
        return self.network.add_input(f"x{len(self.runs[0])}", arrays[0].dtype, shape)

    def add(self, op, *operands, **encoding):
        arrays = {float: np.float32, list: np.int64}
        operands = [np.array(x, arrays[type(x)]) if type(x) in arrays else x for x in operands]
        return self.network.add_layer(op, *operands, **encoding)[0]

    def binary(self, function, a, b):
        swaps = function in ("add", "multiply") and self.random() < 0.5
        return self.add(ops.Binary(function), *((b, a) if swaps else (a, b)))

    def unary(self, function, x):
        return self.add(ops.Unary(function), x)

    def mean(self, x, axis=-1):
        return self.add(ops.Reduce("mean", keep_axes=True), x, [axis])

    def check(self, *outputs, tolerance=2e-5):
        """Returns the workloads of the last run."""
        for index, output in enumerate(outputs):
            self.network.add_output(f"y{index}", output)
        plain = tenon.compile(self.network, backends=["reference"], optimize=False)
        alone, shared = (tenon.compile(self.network, strict=True, threads=n) for n in (1, 3))
        rewritten = tenon.compile(self.network, backends=["reference"])
        device = tenon.compile(self.network, backends=["gles"])
        assert "gles" in device.placement.backends
        for inputs in self.runs:
            for actual, expected in zip(
                device.run(inputs).values(), plain.run(inputs).values(), strict=True
            ):
                np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
            results = [engine.run(inputs).values() for engine in (plain, rewritten, alone, shared)]
            for expected, defined, actual, again in zip(*results, strict=True):
                np.testing.assert_allclose(defined, expected, tolerance, tolerance, strict=True)
                np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
                np.testing.assert_array_equal(again, actual, strict=True)
        return [event for event in alone.profile(self.runs[1]) if event.kind == "workload"]


def kernels(events):
    return [event.kernel for event in events]


def operand(f, shapes, orders):
    """A tensor that has the shapes once it is transposed."""
    order = f.choice(orders)
    stored = f.input(lambda run: f.normal(*shapes[run]).transpose(np.argsort(order)))
    return f.add(ops.Transpose(order), stored)


def attention_weights(f, sizes):
    """`sizes` has the batch, heads, queries, keys and depth of each run."""
    queries = operand(f, [(b, h, q, d) for b, h, q, _, d in sizes], [[0, 1, 2, 3], [0, 2, 1, 3]])
    shared, is_by_key = f.random() < 0.2, f.random() < 0.3
    shapes = [
        (b, 1 if shared else h, *((k, d) if is_by_key else (d, k))) for b, h, _, k, d in sizes
    ]
    keys = operand(f, shapes, [[0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 3, 1]])
    if f.random() < 0.4:
        queries, keys = (f.binary("multiply", x, 0.5) for x in (queries, keys))
    scores = f.add(ops.MatMul(transpose_b=is_by_key), queries, keys)
    scores = f.binary(*f.choice([("divide", scores, 5.0), ("multiply", scores, -0.2)]))

    def mask():
        kept = [f.random() < 0.6 for _ in range(4)]
        first = f.randrange(3)
        shapes = [[n if keep else 1 for n, keep in zip(s, kept, strict=False)] for s in sizes]
        return lambda run: f.normal(*shapes[run][first:])

    if f.random() < 0.3:
        make, fill = mask(), f.choice([-np.inf, -1e4, 0.5])
        condition = f.input(lambda run: make(run) > 0)
        scores = f.add(ops.Select(), condition, *f.sample([scores, float(fill)], 2))
    if f.random() < 0.7:
        bias = mask()
        hidden = f.input(lambda run: np.where((x := bias(run)) > 1, np.float32(-np.inf), x))
        scores = f.binary("add", scores, hidden)
    return f.add(ops.Softmax(f.choice([-1, 3])), scores)


@pytest.mark.parametrize("seed", range(120))
def test_attention_in_every_form(seed):
    f = Formula(seed)
    heads, depth, width = f.choice([1, 3]), f.choice([1, 8, 21]), f.choice([1, 16, 37])
    lengths = [1, 2, 7, 33, 110]
    sizes = [
        (f.choice([1, 2]), heads, f.choice(lengths), f.choice([0, *lengths]), f.choice([0, depth])),
        (2, heads, f.choice(lengths[1:]), f.choice(lengths[1:]), depth),
    ]
    weights = attention_weights(f, sizes)
    if f.random() < 0.5:
        is_nan = f.add(ops.Compare("not_equal"), weights, weights)
        weights = f.add(ops.Select(), is_nan, 0.0, weights)
    shapes = [(b, h, k, width) for b, h, _, k, _ in sizes]
    values = operand(f, shapes, [[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]])
    result = f.add(ops.Transpose([0, 2, 1, 3]), f.add(ops.MatMul(), weights, values))
    assert kernels(f.check(result)) == ["attention_f32"]


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]])
def test_attention_whose_mask_is_wider_than_its_scores(order):
    f = Formula(0)
    queries = f.input(lambda run: f.normal(2, 3, 1 + 4 * run, 9))
    scores = f.add(ops.MatMul(), queries, operand(f, [(2, 3, 9, 1)] * 2, [order]))
    keeps = f.input(lambda _: f.normal(5, 20) > 0)
    weights = f.add(ops.Softmax(), f.add(ops.Select(), keeps, scores, 0.5))
    result = f.add(ops.MatMul(), weights, f.input(lambda _: f.normal(2, 3, 20, 4)))
    assert kernels(f.check(result)) == ["attention_f32"]


def test_attention_whose_weights_are_wanted_keeps_its_layers():
    f = Formula(0)
    weights = attention_weights(f, [(1, 2, 3, 4, 5)] * 2)
    result = f.add(ops.MatMul(), weights, f.input(lambda _: f.normal(1, 2, 4, 5)))
    assert "attention_f32" not in kernels(f.check(result, weights))


def normalize(f, x, width, axis=-1):
    centers = f.random() < 0.7
    mean = f.mean(x, axis) if centers else None
    centered = f.binary("subtract", x, mean) if centers else x
    squares = f.choice([
        lambda: f.binary("power", centered, 2.0),
        lambda: f.binary("multiply", centered, centered),
        lambda: f.binary(*(("squared_difference", x, mean) if centers else ("power", x, 2.0))),
    ])()  # fmt: skip
    variance = f.binary("add", f.mean(squares, axis), 1e-3)
    y = f.choice([
        lambda: f.binary("divide", centered, f.unary("sqrt", variance)),
        lambda: f.binary("multiply", centered, f.unary("reciprocal_sqrt", variance)),
        lambda: f.binary("multiply", centered, f.unary("reciprocal", f.unary("sqrt", variance))),
        lambda: f.binary("multiply", centered, f.binary("divide", 1.0, f.unary("sqrt", variance))),
    ])()  # fmt: skip
    for function in ("multiply", "add"):
        y = f.binary(function, y, f.normal(*f.choice([[], [1]]), width)) if f.random() < 0.7 else y
    return y


@pytest.mark.parametrize("seed", range(40))
def test_normalization_in_every_form(seed):
    f = Formula(seed)
    width = f.choice([1, 5, 32, 45, 4200])
    x = f.input(lambda run: f.normal(2, 40 * run, width) + 3)
    assert kernels(f.check(normalize(f, x, width), tolerance=1e-4)) == ["normalize_f32"]


def test_normalization_along_another_axis_keeps_its_layers():
    f = Formula(0)
    x = f.input(lambda _: f.normal(2, 6, 6))
    assert "normalize_f32" not in kernels(f.check(normalize(f, x, 6, axis=1)))


def gate(f, x, form, factor=0.044715):
    root = float(np.sqrt(2 / np.pi))
    if form < 2:
        scaled = f.binary(*[("divide", x, 2**0.5), ("multiply", x, 2**-0.5)][form])
        return f.binary("add", f.unary("erf", scaled), 1.0)
    if form == 2:
        cube = f.binary("multiply", f.binary("power", x, 3.0), factor)
        inner = f.binary("multiply", f.binary("add", x, cube), root)
    else:
        square = f.binary("multiply", f.binary("multiply", x, factor), x)
        inner = (
            f.binary("multiply", f.binary("add", x, f.binary("multiply", square, x)), root)
            if form == 3
            else f.binary("multiply", f.binary("multiply", x, root), f.binary("add", square, 1.0))
        )
    return f.binary("add", f.unary("tanh", inner), 1.0)


@pytest.mark.parametrize("grouping", range(3))
@pytest.mark.parametrize("form", range(5))
def test_gelu_in_every_form(form, grouping):
    f = Formula(form)
    x = f.input(lambda run: np.linspace(-20, 20, 4001 + run, dtype=np.float32))
    factors = [x, gate(f, x, form), 0.5]
    last = factors.pop(grouping)
    y = f.binary("multiply", f.binary("multiply", *factors), last)
    assert [event.op for event in f.check(y, tolerance=1e-6)] == ["Gelu" + "Tanh" * (form >= 2)]


@pytest.mark.parametrize("instruction_set", ["portable", ""])
def test_gelu_is_within_its_bound_everywhere(instruction_set, monkeypatch):
    monkeypatch.setenv("TENON_CPU_ISA", instruction_set)
    far = [-3e38, -1e9, -20, 20, 1e9, 3e38]
    x = np.float32([*np.linspace(-7, 7, 20001), *far, np.inf, -np.inf, np.nan])
    network = tenon.Network()
    network.add_output(
        "y", network.add(ops.Unary("gelu"), network.add_input("x", x.dtype, x.shape))
    )
    y = tenon.compile(network, strict=True).run(x)["y"]
    expected = np.array([value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()])
    np.testing.assert_allclose(
        y[:-3] / np.maximum(1, x[:-3]), expected[:-3] / np.maximum(1, x[:-3]), 0, 2e-7
    )
    np.testing.assert_array_equal(y[-3:], expected[-3:])


def test_a_gate_with_another_number_is_no_gelu():
    f = Formula(0)
    x = f.input(lambda _: 3 * f.normal(99))
    y = f.binary("multiply", f.binary("multiply", x, 0.5), gate(f, x, 2, 0.045))
    assert not any("Gelu" in event.op for event in f.check(y))


@pytest.mark.parametrize("seed", range(30))
def test_a_dynamically_quantized_product_has_the_same_bits(seed):
    f = Formula(seed)
    dtype, depth, columns = f.choice([np.uint8, np.int8]), f.choice([3, 70]), f.choice([1, 16, 77])
    data = f.input(lambda run: f.numbers.integers(0, 256, (1 + 19 * run, depth)).astype(dtype))
    zero_point = f.input(lambda _: f.numbers.integers(0, 256, 1).astype(dtype))
    spread = f.choice([30, 128])
    codes = f.numbers.integers(-spread, spread, (depth, columns)).astype(np.int8)
    weights = f.network.add_constant(codes, tenon.Quantization(1.0, f.choice([0, 0, 5])))
    centered = f.add(ops.DequantizeLinear(np.int16), data, None, zero_point)
    sums = f.add(ops.Cast(np.float32), f.add(ops.MatMul(), centered, weights, dtype=np.int32))
    count = f.choice([1, columns])
    y = f.binary("multiply", sums, f.input(lambda _: f.normal(count) / 1000))
    y = f.binary("add", y, f.normal(columns)) if f.random() < 0.7 else y
    y = f.add(ops.Clamp(-9), y) if f.random() < 0.5 else y
    y = f.binary("add", y, f.input(lambda run: f.normal(1 + 19 * run, columns)))
    assert set(kernels(f.check(y, tolerance=0))) - {"expand"} == {"matmul_dynamic_q8"}


def size(f, x, axis):
    dimensions = f.add(ops.Shape(), x)
    return f.choice([
        lambda: f.add(ops.Unsqueeze(), f.add(ops.Gather(), dimensions, np.int64(axis)), [0]),
        lambda: f.add(ops.Slice(), dimensions, [axis], [axis + 1 or 9]),
        lambda: f.add(ops.Shape(axis, axis + 1 or 9), x),
    ])()  # fmt: skip


def reshape(f, x, *sizes):
    return f.add(ops.Reshape(f.random() < 0.5), x, f.add(ops.Concat(), *sizes))


@pytest.mark.parametrize("seed", range(8))
def test_a_product_between_reshapes_still_fuses(seed):
    f = Formula(seed)
    x = f.input(lambda run: f.normal(1 + run, 3 + run, 6))
    y = f.add(ops.MatMul(), reshape(f, x, [-1], size(f, x, -1)), f.normal(6, 6))
    y = f.binary("add", f.unary("tanh", reshape(f, y, size(f, x, 0), size(f, x, 1), [6])), x)
    assert [event.op for event in f.check(y)] == ["MatMul+Tanh+Add"]


@pytest.mark.parametrize("seed", range(40))
def test_sizes_are_followed_only_where_they_must_be_equal(seed):
    f = Formula(seed)
    x = f.input(lambda run: f.normal(*[(1, 3, 4), (2, 1, 4)][run]))
    other = f.input(lambda run: f.normal(*[(3, 1, 4), (1, 5, 4)][run]))

    def project(rows):
        return f.add(ops.MatMul(), reshape(f, rows, [-1, 4]), f.normal(4, 4))

    for _ in range(4):
        first, second = size(f, x, 0), size(f, x, 1)
        x = f.choice([
            lambda x=x: f.add(ops.Transpose([1, 0, 2]), x),
            lambda x=x: f.add(ops.Concat(f.randrange(2)), x, x),
            lambda x=x: f.mean(x, f.randrange(2)),
            lambda x=x, sizes=(second, first): reshape(f, x, *sizes, [4]),
            lambda x=x, sizes=(second, first): reshape(f, project(x), *sizes, [4]),
            lambda x=x: f.binary("add", f.mean(x, 0), f.mean(other, 1)),
        ])()  # fmt: skip
    f.check(x, f.add(ops.Shape(), x), reshape(f, x, size(f, x, 1), [-1]))


@pytest.mark.parametrize("seed", range(24))
def test_elementwise_layers_run_in_pieces(seed):
    f = Formula(seed)
    shape = f.choice([(40_001,), (3, 13_001), (7, 131, 37), (2, 3, 2, 41, 70)])
    y = f.input(lambda run: f.normal(*shape[:-1], shape[-1] + run))
    for function in f.sample(["multiply", "subtract", "maximum"], 3):
        kept, first = [f.random() < 0.5 for _ in shape], f.randrange(len(shape))

        def make(run, kept=kept, first=first):
            sizes = [*shape[:-1], shape[-1] + run]
            return f.normal(
                *[n if keep else 1 for n, keep in zip(sizes, kept, strict=True)][first:]
            )

        y = f.binary(function, y, f.input(make))
    y = f.add(ops.Cast(np.float64), f.unary("tanh", y))
    (kernel,) = kernels(f.check(y))
    assert kernel.startswith("pieces of")


def test_a_chain_of_16_bit_activations_keeps_its_tables():
    network = tenon.Network()
    y = network.add_input("x", np.int16, [64, 1024], tenon.Quantization(1e-4, 0))
    for function in ("tanh", "sigmoid"):
        (y,) = network.add_layer(ops.Unary(function), y)
    network.add_output("y", y)
    x = np.arange(-(2**15), 2**15).astype(np.int16).reshape(64, 1024)
    engine = tenon.compile(network)
    assert "pieces of lookup_q16 + lookup_q16" in kernels(engine.profile(x))
    plain = tenon.compile(network, backends=["reference"], optimize=False)
    np.testing.assert_array_equal(engine.run(x)["y"], plain.run(x)["y"])
