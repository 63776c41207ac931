"""Denormals are numbers like any other, but inside products whose results nothing magnifies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from text_models import kernels, model, normal

import tenon

TINY = np.float32(1e-40)
STEP = 2.0**-149
SMALL = np.geomspace(STEP, 1e-36, 200).astype("f4")
NEGATIVE = np.linspace(-110, -80, 301, dtype="f4")


@pytest.fixture(autouse=True, params=["portable", None])
def instruction_set(request, monkeypatch):
    if request.param:
        monkeypatch.setenv("TENON_CPU_ISA", request.param)


def load(body, x, **constants):
    shape = ",".join(map(str, x.shape))
    unknown = ",".join("?" * x.ndim)
    text = f"(float[{shape}] x) => (float[{unknown}] y) {{ {body} }}"
    return tenon.load(model(text, **constants), strict=True)


def run(body, x, **constants):
    return load(body, x, **constants).run(x)["y"]


@pytest.mark.parametrize(
    ("body", "x", "function"),
    [
        ("y = Log(x)", SMALL, np.log),
        ("y = Sqrt(x)", SMALL, np.sqrt),
        ("y = Sign(x)", SMALL, np.sign),
        ("y = Ceil(x)", SMALL, np.ceil),
        ("y = Floor(x)", -SMALL, np.floor),
        ("y = Tanh(x)", SMALL, np.tanh),
        ("y = Relu(x)", SMALL, np.abs),
        ("y = Add(x, x)", SMALL, lambda x: 2 * x),
        ("y = Div(x, x)", SMALL, np.ones_like),
        ("y = Pow(x, quarter)", SMALL, lambda x: x**0.25),
        ("y = ReduceSum(x)", SMALL[:20], lambda x: x.sum(keepdims=True)),
        ("b = Cast<to=9>(x) y = Cast<to=1>(b)", SMALL, np.ones_like),
        ("y = Exp(x)", NEGATIVE, np.exp),
        ("y = Sigmoid(x)", NEGATIVE, np.exp),
        ("y = Softplus(x)", NEGATIVE, np.exp),
    ],
)
def test_tiny_arguments_and_results_are_right(body, x, function):
    y = run(body, x, quarter=np.float32(0.25))
    assert_allclose(y, function(x.astype("f8")), rtol=2e-6, atol=STEP)


@pytest.mark.parametrize(
    ("function", "usual", "rare"),
    [
        ("Exp", np.linspace(-90, 90, 4000), [-100, -np.inf, np.nan]),
        ("Log", np.geomspace(1e-39, 3e38, 4000), [TINY, 0, -1, np.nan]),
    ],
)
def test_a_rare_argument_leaves_the_bits_of_its_neighbours_alone(function, usual, rare):
    x = usual.astype("f4")
    engine = load(f"y = {function}(x)", x)
    alone = engine.run(x)["y"]
    for value in rare:
        x[::2] = value
        assert_array_equal(engine.run(x)["y"][1::2], alone[1::2])


@pytest.mark.parametrize(("shape", "axis"), [((3, 2), 1), ((3, 300), 1), ((40, 20), 0)])
def test_a_softmax_keeps_its_tail_and_masks_to_exact_zeros(shape, axis):
    x = np.resize(np.float32([-95, -100, -np.inf, -1e9, -88]), shape)
    np.moveaxis(x, axis, 0)[0] = 0
    y = run(f"y = Softmax<axis={axis}>(x)", x)
    assert_allclose(y, np.exp(x.astype("f8")), rtol=2e-6, atol=STEP)
    assert not y[x < -1e8].any()


@pytest.mark.parametrize("body", ["s = ReduceSum(x)", "s = MatMul(x, w)", "s = MatMul(x, n)"])
@pytest.mark.parametrize("shape", [(), (64,), (5, 64)], ids=["scalar", "bias", "residual"])
def test_a_tiny_epsilon_guards_a_division(body, shape):
    x, epsilon = np.zeros((5, 64), "f4"), np.full(shape, TINY)
    y = run(f"{body} d = Add(s, e) y = Div(x, d)", x, w=normal(64, 64), n=normal(64, 1), e=epsilon)
    assert_array_equal(y, x)


CONVOLUTIONS = {
    "convolution_f32": ("Conv(x, w)", (16, 16, 1, 1)),
    "depthwise": ("Conv<group=16, pads=[1,1,1,1]>(x, w)", (16, 1, 3, 3)),
    "winograd": ("Conv<pads=[1,1,1,1]>(x, w)", (64, 16, 3, 3)),
}


@pytest.mark.parametrize("kernel", CONVOLUTIONS)
def test_a_logarithm_after_a_convolution_sees_its_epsilon(kernel):
    convolution, weights = CONVOLUTIONS[kernel]
    x = np.zeros((1, 16, 24, 24), "f4")
    engine = load(f"c = {convolution} p = Add(c, e) y = Log(p)", x, w=normal(*weights), e=TINY)
    assert kernel in " ".join(kernels(engine, x))
    assert_allclose(engine.run(x)["y"], np.log(float(TINY)), rtol=1e-6)


@pytest.mark.parametrize("function", ["Exp", "Sigmoid", "Softplus"])
def test_an_exponential_fused_into_a_product_keeps_its_tail(function):
    x = np.resize(NEGATIVE, (9, 32))
    engine = load(f"p = MatMul(x, w) y = {function}(p)", x, w=np.eye(32, dtype="f4"))
    assert kernels(engine, x) == ["matmul_f32"]
    assert_allclose(engine.run(x)["y"], np.exp(x.astype("f8")), rtol=2e-6, atol=STEP)


def test_a_softmax_keeps_its_tail_for_a_product_under_a_logarithm():
    x = np.float32([[0, -90, -95]])
    y = run("p = Softmax(x) m = MatMul(p, w) y = Log(m)", x, w=np.eye(3, dtype="f4"))
    assert_allclose(y, x, atol=1e-3)


def test_in_strips_only_the_products_flush():
    x = np.zeros((1, 16, 128, 128), "f4")
    body = "c = Conv(x, w) r = Relu(c) y = Max(r, e)"
    engine = load(body, x, w=normal(16, 16, 1, 1), e=TINY)
    assert any("strips of" in k and "convolution_f32 + binary_f32" in k for k in kernels(engine, x))
    assert_array_equal(engine.run(x)["y"], np.full_like(x, TINY))


ONES, ZEROS = np.ones((16, 16), "f4"), np.zeros((4, 16), "f4")
BRANCH = """z = ReduceSum<keepdims=0>(x) c = Less(z, one) y = If(c) <
    then_branch = t () => (float[4,16] a) { a = Div(x, s) },
    else_branch = u () => (float[4,16] b) { b = Neg(s) }>"""


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("y = Add(p, e)", TINY),
        ("y = Add(p, whole)", TINY),
        ("y = Clip(p, e)", TINY),
        ("s = Add(p, e) r = MatMul(s, w) y = Div(x, r)", 0),
        (f"s = Add(p, e) {BRANCH}", 0),
    ],
)
def test_a_fused_denormal_constant_is_kept(rest, expected):
    constants = {"e": TINY, "whole": ZEROS + TINY, "one": np.float32(1)}
    assert_array_equal(run(f"p = MatMul(x, w) {rest}", ZEROS, w=ONES, **constants), expected)


@pytest.mark.parametrize("division", ["y = Div(p, d)", "r = Reciprocal(d) y = Mul(p, r)"])
def test_a_tiny_numerator_is_kept_for_a_tiny_divisor(division):
    body = f"t = Exp(x) p = MatMul(t, w) s = ReduceSum(t, last) d = Add(s, e) {division}"
    assert_allclose(run(body, ZEROS - 88, w=ONES, e=TINY, last=[1]), 1, rtol=2e-3)


def test_an_exponential_fused_after_a_shift_keeps_its_tail():
    body = "p = MatMul(x, x) s = Add(p, k) t = Exp(s) y = Log(t)"
    y = run(body, ZEROS[:1, :1], k=np.float32([[-90]]))
    assert_allclose(y, -90, rtol=1e-6)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("y = Sign(v200)", 1),
        ("y = Relu(v200)", 0),
        ("s = Add(x, one) r = Sqrt(s) y = Div(v200, r)", 0),
    ],
)
def test_a_distant_layer_decides_whether_a_product_flushes(last, expected):
    chain = " ".join(f"v{k + 1} = Max(v{k}, x)" for k in range(200))
    body = f"t = Add(x, e) v0 = MatMul(t, w) {chain} {last}"
    assert_array_equal(run(body, ZEROS, w=ONES, e=TINY, one=np.float32(1)), expected)


def looping(body):
    return f"""y = Loop(twice, "", x) <body = step (int64 i, bool c, float[4,16] old)
        => (bool d, float[4,16] new) {{ d = Identity(c) {body} }}>"""


def branching(body):
    return f"""z = ReduceSum<keepdims=0>(x) c = Less(z, one) y = If(c) <
        then_branch = t () => (float[4,16] a) {{ {body} }},
        else_branch = u () => (float[4,16] b) {{ b = Neg(x) }}>"""


CROSSINGS = {
    "into a branch": "p = MatMul(t, w) " + branching("a = Sign(p)"),
    "out of a branch": branching("a = MatMul(t, w)").replace("y = If", "p = If") + " y = Sign(p)",
    "into a loop": "p = MatMul(t, w) " + looping("s = Sign(p) new = Max(s, old)"),
    "hoisted": looping("p = MatMul(t, w) m = Max(p, old) new = Sign(m)"),
    "ahead": looping("r = Gather(t, i) p = MatMul(r, w) m = Max(p, old) new = Sign(m)"),
    "carried": looping(
        "s = Sign(old) u = Mul(t, old) v = Add(u, t) p = MatMul(v, w) new = Max(s, p)"
    ),
    "past a computed shape": """p = MatMul(t, w) top = ReduceMax<keepdims=0>(x)
        none = Cast<to=7>(top) to = Add(none, sizes) r = Expand(p, to) y = Sign(r)""",
}


@pytest.mark.parametrize("crossing", CROSSINGS)
def test_a_layer_in_another_stage_sees_a_tiny_product(crossing):
    constants = {"one": np.float32(1), "twice": np.array(2), "sizes": [4, 16]}
    y = run(f"t = Add(x, e) {CROSSINGS[crossing]}", ZEROS, w=ONES, e=TINY, **constants)
    assert_array_equal(y, ZEROS + 1)


def test_a_tiny_product_is_kept_for_a_reciprocal_from_outside_its_loop():
    body = "t = Add(x, e) s = Add(x, small) r = Reciprocal(s) "
    body += looping(
        "u = Min(t, old) v = Max(u, t) p = MatMul(v, w) q = Mul(p, r) new = MatMul(q, w)"
    )
    small = np.float32(1e-38)
    y = run(body, ZEROS, w=ONES, e=TINY, small=small, twice=np.array(2))
    assert_allclose(y, 256 * float(TINY) / float(small), rtol=1e-5)


def test_a_later_run_sees_a_tiny_product_in_a_state():
    network = tenon.Network()
    old = network.add_state("kept", ZEROS)
    x = network.add_input("x", "f4", ZEROS.shape)
    network.update_state("kept", network.add(tenon.ops.MatMul(), x, ONES))
    network.add_output("y", network.add(tenon.ops.Unary("sign"), old))
    context = tenon.compile(network).create_context()
    context.run(ZEROS + TINY)
    assert_array_equal(context.run(ZEROS)["y"], ZEROS + 1)
