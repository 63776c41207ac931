"""Models in float16 and bfloat16 keep float32 between their layers on `cpu`."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from text_models import kernels, model, normal, peer

import tenon
from tenon import ops

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
LARGE = np.float16([1.001, 300, 2000])

NORMALIZATION = """m = ReduceMean(x, last) c = Sub(x, m) s = Pow(c, two) v = ReduceMean(s, last)
    e = Add(v, epsilon) r = Sqrt(e) n = Div(c, r) y = Mul(n, gain)"""
ATTENTION = """k = Transpose<perm=[0,2,1]>(x) s = MatMul(x, k) t = Mul(s, half) b = Add(t, mask)
    p = Softmax(b) y = MatMul(p, x)"""
PATTERNS = {
    "normalization": (NORMALIZATION, (2, 5, 64), "normalize_f32"),
    "layer_normalization": ("y = LayerNormalization(x, gain, gain)", (2, 5, 64), "normalize_f32"),
    "residual": ("n = LayerNormalization(x, gain) y = Add(n, x)", (2, 5, 64), "normalize_f32"),
    "attention": (ATTENTION, (2, 5, 64), "attention_f32"),
    "gelu": (
        """p = MatMul(x, w) d = Div(p, root) e = Erf(d) a = Add(e, one) m = Mul(p, a)
        y = Mul(m, half)""",
        (2, 5, 64),
        "matmul_f32",
    ),
    "channels": ("p = MatMul(x, w) m = Mul(p, gain) y = Sub(m, gain)", (2, 5, 64), "matmul_f32"),
    "winograd": (
        """c = Conv<pads=[1,1,1,1]>(x, window) b = BatchNormalization(c, gain, gain, gain, gain)
        y = Relu(b)""",
        (1, 64, 28, 28),
        "winograd4_f32",
    ),
    "strips": ("c = Conv(x, point) r = Relu(c) y = Conv(r, point)", (1, 64, 96, 96), "strips of"),
}


def pattern_model(name, element, numbers):
    """The model in `element`, with constants that are first rounded to `numbers`."""
    body, shape, _ = PATTERNS[name]
    constants = {
        "one": 1, "two": 2, "half": 0.5, "root": 2**0.5, "epsilon": 1e-3,
        "gain": abs(normal(64)) + 0.5, "w": normal(64, 64) / 8, "mask": normal(5, 5),
        "window": normal(64, 64, 3, 3) / 24, "point": normal(64, 64, 1, 1) / 8,
    }  # fmt: skip
    dtype = TYPES.get(element, np.float32)
    constants = {k: np.asarray(v).astype(numbers).astype(dtype) for k, v in constants.items()}
    if dtype == np.float32:
        constants["root"] = np.float32(2**0.5)
    port = f"{element}[{','.join(map(str, shape))}]"
    return model(f"({port} x) => ({port} y) {{ {body} }}", last=[-1], **constants)


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("name", PATTERNS)
def test_it_runs_as_the_float32_model_does_and_rounds_once(name, element):
    dtype = TYPES[element]
    x = normal(*PATTERNS[name][1], dtype=dtype)
    narrow, wide = (
        tenon.load(pattern_model(name, e, dtype), strict=True) for e in (element, "float")
    )
    assert_array_equal(narrow.run(x)["y"], wide.run(x.astype("f4"))["y"].astype(dtype), strict=True)
    used, wanted = (
        [k for name in kernels(engine, data) for k in name.replace(" + ", ", ").split(", ")]
        for engine, data in ((narrow, x), (wide, x.astype("f4")))
    )
    assert [k for k in used if k != "cast"] == wanted
    assert used.count("cast") == 2
    assert PATTERNS[name][2] in " ".join(used)


@pytest.mark.parametrize("options", [{}, {"optimize": False}])
def test_an_outlier_does_not_turn_a_normalized_row_to_zeros(options):
    x = normal(2, 5, 64, dtype="f2")
    x[:, :, 7] = 900
    data = pattern_model("normalization", "float16", "f2")
    y = tenon.load(data, strict=True, **options).run(x)["y"]
    assert_allclose(y, peer(data, x=x)[0], atol=2e-3, rtol=2e-3)
    assert (y[:, :, 7] > 3).all()


@pytest.mark.parametrize("options", [{}, {"optimize": False}])
def test_the_lowest_mask_does_not_turn_a_row_to_nan(options):
    data = model(
        "(float16[2,3] x) => (float16[2,3] y) { s = Add(x, mask) y = Softmax(s) }",
        mask=np.full(3, np.finfo("f2").min),
    )
    y = tenon.load(data, **options).run(np.full((2, 3), -40, "f2"))["y"]
    assert_allclose(y, 1 / 3, atol=1e-3)


@pytest.mark.parametrize(
    ("given", "result", "body"),
    [
        ("float", "float", "h = Cast<to=10>(x) y = Cast<to=1>(h)"),
        ("float", "float", "s = Mul(x, x) h = Cast<to=10>(s) y = Cast<to=1>(h)"),
        ("float", "float", "s = Mul(x, x) h = Cast<to=10>(s) r = Sqrt(h) y = Cast<to=1>(r)"),
        ("float", "float", "h = Cast<to=10>(x) t = Concat<axis=0>(h, h) y = Cast<to=1>(t)"),
        ("float16", "float", "s = Mul(x, x) y = Cast<to=1>(s)"),
        ("float16", "float16", "w = Cast<to=1>(x) s = Mul(w, w) h = Cast<to=10>(s) y = Sqrt(h)"),
        ("float16", "float16", "s = Mul(x, x) t = Transpose(s) y = Sqrt(t)"),
        ("float16", "float16", "y = Mul(x, x)"),
    ],
)
@pytest.mark.parametrize("optimize", [True, False])
def test_casts_round_where_onnx_runtime_does(given, result, body, optimize):
    data = model(f"({given}[3] x) => ({result}[?] y) {{ {body} }}")
    x = LARGE if given == "float16" else np.float32([1.0003, 300.1, 1e5])
    y = tenon.load(data, optimize=optimize).run(x)["y"]
    assert_allclose(y, peer(data, x=x)[0], rtol=1e-6, strict=True)


def test_bodies_are_widened_too():
    root = "s = Mul({0}, {0}) {1} = Sqrt(s)"
    data = model(
        f"""(float16[3] x, bool c) => (float16[3] y, float16[3] z) {{
        y = If(c) <then_branch = t () => (float16[3] a) {{ {root.format("x", "a")} }},
                   else_branch = e () => (float16[3] b) {{ b = Neg(x) }}>
        z = Loop(twice, c, x) <body = l (int64 i, bool go, float16[3] v) => (bool on, float16[3] w)
                               {{ on = Identity(go) {root.format("v", "w")} }}> }}""",
        twice=np.int64(2),
    )
    for y in tenon.load(data, strict=True).run([LARGE, np.array(True)]).values():
        assert_array_equal(y, LARGE, strict=True)


def square_and_root(network, x):
    return network.add(ops.Unary("sqrt"), network.add(ops.Binary("multiply"), x, x))


def test_a_bitcast_sees_the_bits_of_float16():
    network = tenon.Network()
    y = square_and_root(network, network.add_input("x", "f2", [3]))
    network.add_output("y", network.add(ops.Bitcast("u1"), y))
    assert tenon.compile(network).run(LARGE)["y"].tobytes() == LARGE.tobytes()


def test_a_state_keeps_its_type():
    network = tenon.Network()
    state = network.add_state("total", np.zeros(3, "f2"))
    total = network.add(ops.Binary("add"), state, network.add_input("x", "f2", [3]))
    total = square_and_root(network, total)
    network.update_state("total", total)
    network.add_output("y", total)
    context = tenon.compile(network, strict=True).create_context()
    for count in (1, 2):
        assert_array_equal(context.run(LARGE)["y"], count * LARGE, strict=True)


def test_layers_that_only_move_data_keep_every_bit():
    x = np.arange(1 << 16, dtype="u2").view("f2").reshape(256, 256)
    data = model(
        "(float16[256,256] x) => (float16[512,256] y) { t = Transpose(x) y = Concat<axis=0>(t, x) }"
    )
    engine = tenon.load(data)
    assert engine.run(x)["y"].tobytes() == np.concatenate([x.T, x]).tobytes()
    assert "cast" not in kernels(engine, x)


def test_a_table_is_widened_after_its_rows_are_picked():
    table, rows = normal(4096, 64, dtype="f2"), np.int64([5, 4000])
    data = model(
        "(int64[2] i) => (float16[2,64] y) { e = Gather(table, i) s = Mul(e, e) y = Sqrt(s) }",
        table=table,
    )
    engine = tenon.load(data)
    assert_array_equal(engine.run(rows)["y"], abs(table[rows]), strict=True)
    assert kernels(engine, rows)[:2] == ["gather", "cast"]
    assert engine.memory.weight_bytes < 1.1 * table.nbytes


def test_a_cache_is_extended_in_float16():
    data = model(
        """(float16[9,3] past, float16[1,3] x) => (float16[10,3] present)
        { k = Neg(x) present = Concat<axis=0>(past, k) }"""
    )
    past, engine = normal(9, 3, dtype="f2"), tenon.load(data)
    assert_array_equal(engine.run([past, LARGE[None]])["present"], np.vstack([past, -LARGE]))
    assert [layer.op for layer in engine.placement.layers] == ["Cast", "Negate", "Cast", "Concat"]


def test_only_the_packed_form_of_widened_weights_stays():
    weights = normal(512, 512, dtype="f2")
    engine = tenon.load(
        model("(float16[4,512] x) => (float16[4,512] y) { y = MatMul(x, w) }", w=weights)
    )
    assert engine.memory.weight_bytes < 1.1 * 4 * weights.size


@pytest.mark.parametrize(
    ("element", "pin", "backend", "casts"),
    [("float16", None, "gles", 0), ("float16", "cpu", "cpu", 2), ("bfloat16", None, "gles", 2)],
)
def test_a_back_end_before_cpu_gets_what_it_takes_as_it_is(element, pin, backend, casts):
    network, weights = tenon.Network(), normal(512, 512, dtype=TYPES[element])
    x = network.add_input("x", weights.dtype, weights.shape)
    network.add_output("y", network.add(ops.MatMul(), x, weights, name="product"))
    pins = {"product": pin} if pin else {}
    engine = tenon.compile(network, backends=["gles", "cpu"], pinned_layers=pins, strict=True)
    (product,) = (layer for layer in engine.placement.layers if layer.op == "MatMul")
    assert (product.backend, len(engine.placement.layers)) == (backend, 1 + casts)
    exact = weights.astype("f8") @ weights.astype("f8")
    assert_allclose(engine.run(weights)["y"].astype("f8"), exact, rtol=2**-8, atol=1e-3)


@pytest.mark.parametrize(
    "test",
    [
        "i = IsInf(s)",
        "i = IsInf<detect_negative=0>(s)",
        "i = Equal(s, inf)",
        "a = Abs(s) i = GreaterOrEqual(a, inf)",
        "f = Cast<to=1>(s) i = IsInf(f)",
    ],
)
@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"backends": ["reference"]}])
def test_a_test_for_infinity_sees_an_overflow(test, options):
    data = model(
        f"(float16[4] x) => (bool[4] i) {{ s = Add(x, top) {test} }}",
        top=np.float16(65504),
        inf=np.float16(np.inf),
    )
    found = tenon.load(data, **options).run(np.float16([0, 15.99, 16, 9000]))["i"]
    assert found.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    "options", [{"backends": ["reference"]}, {"pinned_layers": {"s": "reference"}}]
)
def test_the_reference_keeps_float32_too(options):
    data = model("(float16[3] x) => (float16[3] y) { s = Mul(x, x) y = Sqrt(s) }")
    engine = tenon.load(data, **options)
    assert "reference" in [layer.backend for layer in engine.placement.layers]
    assert_array_equal(engine.run(LARGE)["y"], LARGE, strict=True)


@pytest.mark.parametrize(
    "move", ["n = Shape(x) m = Expand(s, n)", "m = Slice(s, zero, three)", "m = Concat<axis=0>(s)"]
)
@pytest.mark.parametrize("size", [3, "N"])
def test_constants_keep_float32_through_layers_that_move_them(move, size):
    body = f"s = Mul(c, c) {move} r = Sqrt(m) y = Add(x, r)"
    data = model(
        f"(float16[{size}] x) => (float16[3] y) {{ {body} }}", c=LARGE, zero=[0], three=[3]
    )
    assert_array_equal(tenon.load(data).run(np.zeros(3, "f2"))["y"], LARGE, strict=True)


def test_a_computed_table_is_stored_in_float16():
    table, rows = normal(4096, 64, dtype="f2"), np.int64([5, 4000])
    data = model(
        "(int64[2] i) => (float16[2,64] y) { t = Neg(table) e = Gather(t, i) y = Abs(e) }",
        table=table,
    )
    engine = tenon.load(data)
    assert_array_equal(engine.run(rows)["y"], abs(table[rows]), strict=True)
    assert engine.memory.weight_bytes < 1.1 * table.nbytes
