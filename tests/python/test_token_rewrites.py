"""Rewrites that save copies and products: which workloads are left, and that results stay."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon
from tenon import ops


class Model:
    """A network with a sample for each input. With `is_open`, the first axes are left unknown."""

    def __init__(self, is_open=False):
        self.numbers = np.random.default_rng(0)
        self.network = tenon.Network()
        self.samples = []
        self.is_open = is_open

    def normal(self, *shape):
        return self.numbers.standard_normal(shape).astype(np.float32)

    def input(self, *shape, open_axes=1):
        self.samples.append(self.normal(*shape))
        count = open_axes * self.is_open
        declared = [None] * count + list(shape[count:])
        return self.network.add_input(f"x{len(self.samples)}", np.float32, declared)

    def add(self, op, *operands):
        return self.add_layer(op, *operands)[0]

    def add_layer(self, op, *operands):
        operands = [np.int64(x) if isinstance(x, list) else x for x in operands]
        return self.network.add_layer(op, *operands)

    def transpose(self, x, *order):
        return self.add(ops.Transpose(order), x)

    def reshape(self, x, *sizes):
        return self.add(ops.Reshape(True), x, list(sizes))

    def dense(self, x, depth, columns):
        return self.add(ops.MatMul(), x, self.normal(depth, columns) / depth, self.normal(columns))

    def convolve(self, x, *shape):
        op = ops.Convolution(ops.Window(padding="same_upper"))
        return self.add(op, x, self.normal(*shape) / shape[-1], self.normal(shape[0]))

    def attend(self, queries, keys, values):
        """Of two heads of 8."""
        scores = self.add(ops.MatMul(), queries, self.transpose(keys, 0, 1, 3, 2))
        y = self.add(ops.MatMul(), self.add(ops.Softmax(-1), scores), values)
        return self.reshape(self.transpose(y, 0, 2, 1, 3), 0, 0, 16)

    def self_attention(self, x):
        parts = [self.reshape(self.dense(x, 16, 16), 0, 0, 2, 8) for _ in "qkv"]
        return self.attend(*(self.transpose(part, 0, 2, 1, 3) for part in parts))

    def check(self, *outputs, **options):
        """Returns the workloads that read data."""
        for index, output in enumerate(outputs):
            self.network.add_output(f"y{index}", output)
        plain = tenon.compile(self.network, backends=["reference"], optimize=False)
        self.engine = tenon.compile(self.network, strict=True, threads=1, **options)
        results = [engine.run(self.samples).values() for engine in (self.engine, plain)]
        for actual, expected in zip(*results, strict=True):
            np.testing.assert_allclose(actual, expected, 2e-5, 2e-5, strict=True)
        events = self.engine.profile(self.samples)
        return [event for event in events if event.kind == "workload" and event.kernel != "shape"]

    def kernels(self, *outputs, **options):
        """Which convolutions are thin depends on the instruction set."""
        return [event.kernel.removeprefix("thin_") for event in self.check(*outputs, **options)]


@pytest.fixture(params=[False, True], ids=["fixed", "open"])
def m(request):
    return Model(request.param)


def test_transposes_between_convolutions_and_tokens_cancel(m):
    planes = m.transpose(m.convolve(m.input(2, 4, 6, 3, open_axes=3), 8, 1, 1, 3), 0, 3, 1, 2)
    tokens = m.transpose(m.add(ops.Unary("gelu"), m.reshape(planes, 0, 0, -1)), 0, 2, 1)
    y = m.transpose(m.dense(tokens, 8, 8), 0, 2, 1)
    y = m.transpose(m.add(ops.Reshape(), y, m.add(ops.Shape(), planes)), 0, 2, 3, 1)
    assert m.kernels(m.convolve(y, 8, 1, 1, 8)) == [
        "convolution_f32",
        "matmul_f32",
        "convolution_f32",
    ]


def test_cutting_an_image_into_patches_is_one_copy(m):
    y = m.reshape(m.transpose(m.input(2, 4, 6, 5), 0, 3, 1, 2), -1, 2, 3, 2)
    y = m.transpose(m.reshape(m.transpose(y, 0, 2, 1, 3), -1, 5, 6, 4), 0, 3, 2, 1)
    assert m.kernels(m.dense(y, 5, 8)) == ["transpose", "matmul_f32"]


@pytest.mark.parametrize("groups", [2, 3])
def test_a_channel_shuffle_between_convolutions_is_one_copy(m, groups):
    y = m.transpose(m.convolve(m.input(2, 4, 5, 3), 12, 1, 1, 3), 0, 3, 1, 2)
    for _ in range(3):
        kept, changed = (m.add(ops.Slice(), y, [first], [first + 6], [1]) for first in (0, 6))
        changed = m.transpose(m.convolve(m.transpose(changed, 0, 2, 3, 1), 6, 1, 1, 6), 0, 3, 1, 2)
        y = m.add(ops.Concat(1), kept, m.add(ops.Clamp(0), changed))
        y = m.reshape(y, 0, groups, 12 // groups, 4, 5)
        y = m.reshape(m.transpose(y, 0, 2, 1, 3, 4), 0, 12, 4, 5)
    events = m.check(m.convolve(m.transpose(y, 0, 2, 3, 1), 8, 1, 1, 12))
    moved = [event.output.shape[-2:] for event in events if event.kernel == "transpose"]
    assert moved == [(12 // groups, groups)] * 3


def test_a_reshape_between_transposes_still_checks_its_sizes():
    m = Model(is_open=True)
    x, like = m.input(1, 6, 4, open_axes=2), m.input(2, 3, open_axes=2)
    target = m.add(ops.Concat(0), [1, 4], m.add(ops.Shape(), like))
    m.check(m.transpose(m.add(ops.Reshape(), m.transpose(x, 0, 2, 1), target), 0, 2, 3, 1))
    with pytest.raises(tenon.Error, match=r"(?i)reshape"):
        m.engine.run([m.samples[0], m.normal(2, 2)])


def test_queries_keys_and_values_are_one_product(m):
    y = m.dense(m.self_attention(m.input(2, 20, 16, open_axes=2)), 16, 8)
    assert m.kernels(y) == ["matmul_f32", "attention_f32", "matmul_f32"]


@pytest.mark.parametrize("spelling", ["split", "slice", "gather"])
def test_attention_reads_the_parts_of_one_product_in_place(m, spelling):
    y = m.reshape(m.dense(m.input(2, 20, 16, open_axes=2), 16, 48), 0, 0, 3, 2, 8)
    y = m.transpose(y, 2, 0, 3, 1, 4)
    if spelling == "gather":
        parts = [m.add(ops.Gather(0), y, np.array(index)) for index in range(3)]
    else:
        slices = (m.add(ops.Slice(), y, [index], [index + 1]) for index in range(3))
        parts = m.add_layer(ops.Split(0, 3), y) if spelling == "split" else slices
        parts = [m.add(ops.Squeeze(), part, [0]) for part in parts]
    assert m.kernels(m.attend(*parts)) == ["matmul_f32", "attention_f32"]


def test_convolutions_of_one_image_are_one(m):
    x = m.input(1, 5, 5, 4, open_axes=3)
    branches = [m.add(ops.Unary("silu"), m.convolve(x, n, 3, 3, 4)) for n in (8, 5)]
    heads = [m.convolve(y, 2, 1, 1, n) for y, n in zip(branches, (8, 5), strict=True)]
    assert len(m.check(*heads)) == 3


@pytest.mark.parametrize("prefer_memory", [False, True])
@pytest.mark.parametrize("stored", ["by_row", "by_column", "transposed", "float16"])
def test_joined_weights_are_read_from_the_file_in_parts(tmp_path, stored, prefer_memory):
    m, nodes, weights, expected = Model(), [], [], []
    x = m.normal(3, 300)
    for index, columns in enumerate([150, 7, 210]):
        w = m.normal(300, columns).astype(np.float16 if stored == "float16" else np.float32)
        is_turned = stored in ("by_column", "transposed")
        weights.append(numpy_helper.from_array(w.T.copy() if is_turned else w, f"w{index}"))
        change = {"transposed": ("Transpose", {}), "float16": ("Cast", {"to": 1})}
        kind, attributes = change.get(stored, ("Identity", {}))
        nodes += [
            helper.make_node(kind, [f"w{index}"], [f"v{index}"], **attributes),
            helper.make_node(
                "Gemm", ["x", f"v{index}"], [f"p{index}"], transB=int(stored == "by_column")
            ),
            helper.make_node("Transpose", [f"p{index}"], [f"y{index}"]),
        ]
        expected.append((x @ w.astype(np.float32)).T)
    ports = [helper.make_tensor_value_info(name, 1, None) for name in ("y0", "y1", "y2")]
    graph = helper.make_graph(
        nodes, "g", [helper.make_tensor_value_info("x", 1, x.shape)], ports, weights
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx"
    )
    for _ in ("cold", "warm"):
        engine = tenon.load(
            tmp_path / "m.onnx", prefer_memory=prefer_memory, cache_dir=tmp_path / "cache"
        )
        for actual, wanted in zip(engine.run([x]).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=2e-4)
        assert [event.kernel for event in engine.profile([x])].count("matmul_f32") == 1


@pytest.mark.parametrize("picker", ["gather", "slice"])
def test_only_the_rows_that_are_read_are_computed(m, picker):
    x = m.input(2, 20, 16, open_axes=2)
    y = m.add(ops.Binary("add"), x, m.self_attention(x))
    y = m.dense(m.add(ops.Unary("gelu"), m.dense(y, 16, 64)), 64, 16)
    last = (
        m.add(ops.Gather(1), y, np.array(-1))
        if picker == "gather"
        else m.add(ops.Slice(), y, [-1], [2**62], [1])
    )
    products = [event.operations for event in m.check(last) if event.kernel == "matmul_f32"]
    keys_and_values = 2 * 2 * 20 * 16 * 32
    assert max(products) >= keys_and_values
    assert sum(products) < 1.5 * keys_and_values


def load_text(graph):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 19]>' + graph)
    return tenon.load(model.SerializeToString())


def test_a_row_is_picked_from_a_later_result_of_a_loop():
    engine = load_text("""g (float[T,5] x, int64 n) => (float[] y)
      <int64 zero = {0}, int64 one = {1}, int64 last = {-1}> {
        count, all = Loop(n, "", zero) <body =
          b (int64 i, bool go, int64 k) => (bool on, int64 next, float[5] item) {
            on = Identity(go) next = Add(k, one) item = Gather(x, i) }>
        y = Gather(all, last) }""")
    x = Model().normal(6, 5)
    np.testing.assert_array_equal(engine.run([x, np.array(4)])["y"], x[3])


def test_a_row_out_of_range_fails_only_in_a_run_that_picks_it():
    engine = load_text("""g (float[2,1] x, bool far) => (float[] y)
      <float[1,1] w = {2}, float[2,1] shifts = {1, 2}, int64 zero = {0}, int64 nine = {9}> {
        y = If(far) <
          then_branch = a () => (float[] r) {
            p = MatMul(x, w) q = Sub(shifts, p) r = Gather(q, nine) },
          else_branch = b () => (float[] s) { s = Gather(x, zero) }> }""")
    x = np.float32([[3], [4]])
    assert engine.run([x, np.array(False)])["y"] == 3
    with pytest.raises(tenon.Error, match="index 9 "):
        engine.run([x, np.array(True)])


def test_a_pointwise_convolution_comes_before_the_upsampling():
    m = Model()
    scales = np.float32([1, 2, 2, 1])
    large = m.add(ops.Resize([], "linear"), m.input(1, 4, 4, 96), None, scales)
    y = m.convolve(m.add(ops.Concat(3), m.input(1, 8, 8, 8), large), 32, 1, 1, 104)
    events = m.check(m.add(ops.Unary("silu"), y))
    assert len(events) == 3
    assert sum(event.operations for event in events) < 2 * 64 * 104 * 32 / 2


def test_arithmetic_behind_a_reshape_fuses_with_its_product(m):
    y = m.add(ops.Flatten(2), m.dense(m.input(2, 5, 16), 16, 8))
    y = m.add(ops.Binary("add"), m.add(ops.Binary("multiply"), y, m.normal(8)), m.normal(8))
    y = m.add(ops.Unary("hard_swish"), m.reshape(y, -1, 5, 8))
    assert m.kernels(m.dense(y, 8, 8)) == ["matmul_f32", "matmul_f32"]


def test_a_gated_residual_is_one_pass(m):
    x, gate = m.input(1, 8, 8, 16), m.input(1, 1, 1, 16)
    y = m.add(ops.Binary("add"), x, m.add(ops.Binary("multiply"), x, gate))
    assert sum(event.operations for event in m.check(y)) == 16 + 8 * 8 * 16


@pytest.mark.parametrize("width", [1, 7, 8, 9, 10, 33])
def test_slices_of_every_second_pixel_are_one_copy(width):
    m = Model()
    rows = m.add(ops.Slice(), m.input(3, 6, width), [1], [99], [1], [2])
    assert m.kernels(m.add(ops.Slice(), rows, [0], [99], [2], [2])).count("slice") == 1


def test_a_split_whose_parts_are_concatenated_copies_nothing(m):
    parts = m.add_layer(ops.Split(3, 2), m.convolve(m.input(1, 4, 4, 3, open_axes=3), 16, 1, 1, 3))
    y = m.add(ops.Concat(3), *parts, m.convolve(parts[1], 8, 1, 1, 8))
    assert m.kernels(m.convolve(y, 8, 1, 1, 24)) == ["convolution_f32"] * 3


def test_a_part_is_reshaped_into_a_part():
    m = Model()
    part = m.add(ops.Slice(), m.input(4, 10), [1], [7], [1])
    assert "copy" in m.kernels(m.add(ops.Concat(1), m.reshape(part, 3, 8), m.input(3, 2)))


def test_attention_survives_runs_of_masked_keys_on_any_number_of_threads():
    """Scores grow along the keys, and the first runs of keys are hidden from most queries."""
    m = Model()
    q, k, v, mask = (
        m.input(1, 3, 70, 8),
        m.input(1, 3, 8, 300),
        m.input(1, 3, 300, 8),
        m.input(70, 300),
    )
    m.samples[3] += np.linspace(0, 20, 300, dtype=np.float32)
    m.samples[3][5:, :200] = -np.inf
    m.samples[3][17] = -np.inf
    m.samples[0][0, 1, 33, 2] = np.nan
    weights = m.add(ops.Softmax(-1), m.add(ops.Binary("add"), m.add(ops.MatMul(), q, k), mask))
    assert m.kernels(m.add(ops.MatMul(), weights, v)) == ["attention_f32"]
    alone = m.engine.run(m.samples)["y0"]
    assert np.isnan(alone).sum() == 4 * 8
    for threads in (4, 16):
        np.testing.assert_array_equal(
            tenon.compile(m.network, threads=threads).run(m.samples)["y0"], alone
        )
