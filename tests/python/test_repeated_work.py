"""What a run leaves out or reorders to save time changes no result."""

import numpy as np
import pytest
from text_models import kernels, model, peer

import tenon
from tenon import ops


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1023), (1, 1024), (1, 1025), (4, 700), (5, 700)])
def test_a_product_has_the_same_bits_whichever_way_it_sweeps_its_weights(rows, columns, threads):
    x, weights, bias = normal(rows, 300), normal(300, columns), normal(columns)
    network = tenon.Network()
    data = network.add_input("x", "float32", x.shape)
    network.add_output("y", network.add(ops.MatMul(), data, weights, bias))
    context = tenon.compile(network, threads=threads).create_context()
    # Other data in between, so that no result can be left from the run before.
    first, _, _, second = (context.run([sign * x])["y"].copy() for sign in (1, -1, -1, 1))
    np.testing.assert_allclose(first, x.astype(float) @ weights + bias, atol=1e-4)
    np.testing.assert_array_equal(first, second)


def lending_its_shape(op, *operands):
    """A network that gives the shape of a layer over the sum of its two inputs."""
    network = tenon.Network()
    a, b = (network.add_input(name, "float32", (None, 3)) for name in "ab")
    y = network.add(op, network.add(ops.Binary("add"), a, b), *operands)
    network.add_output("shape", network.add(ops.Shape(), y))
    return tenon.compile(network)


def test_layers_that_only_lend_a_shape_do_not_run_but_are_checked():
    engine = lending_its_shape(ops.MatMul(), normal(3, 5))
    feeds = [normal(4, 3), normal(1, 3)]
    assert engine.run(feeds)["shape"].tolist() == [4, 5]
    assert not {event.kernel for event in engine.profile(feeds)} & {"matmul_f32", "binary_f32"}
    with pytest.raises(tenon.Error, match="broadcast"):
        engine.run([normal(4, 3), normal(2, 3)])


def test_one_that_checks_its_values_still_runs():
    engine = lending_its_shape(ops.Gather(axis=1), np.array([5]))
    with pytest.raises(tenon.Error, match="index 5"):
        engine.run([normal(2, 3)] * 2)


DECODER = """(int64 n, float[?, 12] memory, float[1, 8] h0) => (h, keys, ys) {
    h, keys, ys = Loop<body = step (int64 i, bool c, float[1, 8] old, float[?, 8] unused)
        => (bool d, float[1, 8] new, float[?, 8] k, float[1, 8] y) {
            d = Identity(c) p = MatMul(memory, w) q = Add(p, b) k = Tanh(q)
            z = Shape<end = 1>(k) last = Sub(z, one) row = Gather(k, last)
            a = Mul(row, old) e = ScatterND(k, first, old) s = ReduceMean(e, zero)
            t = Add(a, s) new = MatMul(t, u) y = Identity(new)
        }>(n, "", h0, h0)
}"""


@pytest.mark.parametrize("threads", [1, 2])
def test_a_loop_s_invariant_product_runs_once(threads):
    numbers = {"one": [1], "zero": [0], "first": [[0]]}
    contents = model(DECODER, w=normal(12, 8), b=normal(8), u=normal(8, 8) / 3, **numbers)
    engine = tenon.load(contents, threads=threads)
    context = engine.create_context()
    for steps, length in [(5, 7), (1, 7), (3, 20)]:
        feeds = {"n": np.array(steps), "memory": normal(length, 12) * steps, "h0": normal(1, 8)}
        for actual, wanted in zip(
            context.run(feeds).values(), peer(contents, **feeds), strict=True
        ):
            np.testing.assert_allclose(actual, wanted, atol=1e-5, strict=True)
        assert kernels(engine, feeds).count("matmul_f32") == steps + 1
    assert "matmul_f32" not in kernels(engine, {**feeds, "n": np.array(0)})


def loop_over(body, kind="float", **constants):
    text = f"""({kind}[1, 8] x, {kind}[1, 8] h) => (last) {{
        last = Loop<body = step (int64 i, bool c, {kind}[1, 8] old) => (bool d, {kind}[1, 8] y) {{
            d = Identity(c) {body} }}>(n, "", h) }}"""
    return tenon.load(model(text, n=np.array(1), **constants))


def test_an_invariant_product_of_float16_stays_wide():
    engine = loop_over("k = MatMul(x, w) y = Mul(k, old)", "float16", w=np.full((8, 8), 100, "f2"))
    y = engine.run([np.full((1, 8), 100, "f2"), np.full((1, 8), 2**-10, "f2")])["last"]
    np.testing.assert_array_equal(y, np.full((1, 8), 80_000 / 1024, "f2"))


def test_an_invariant_quantized_product_stays_in_bytes():
    body = """a = QuantizeLinear(x, s, z) b = DequantizeLinear(a, s, z)
        v = DequantizeLinear(w, s, z) k = MatMul(b, v)
        q = QuantizeLinear(k, s, z) r = DequantizeLinear(q, s, z) y = Mul(r, old)"""
    engine = loop_over(body, w=np.ones((8, 8), "i1"), s=np.float32(0.1), z=np.int8(0))
    assert "matmul_q8" in kernels(engine, [normal(1, 8)] * 2)
