"""Products that leave a loop's body, to be computed for a block of iterations at a time."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import floats, run_onnxruntime

import tenon

WIDTH = 8
CELL = "s = Gather(x, {}) p = MatMul(s, w)"


def loop(step, data="T,B,5", start=0, stride=1):
    """`step` computes `p` from the iteration `i`, the carried counter `k` or the state `h`."""
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 19]>
      g (float[{data}] x, int64 n, float[B,{WIDTH}] h0) => (float[] last, float[] all)
        <int32 start = {{{start}}}, int32 stride = {{{stride}}}, int64 two = {{2}},
         int64[1] first = {{0}}, int64[2] rows = {{-1, 5}}, float half = {{0.5}}> {{
        count, last, all = Loop(n, "", start, h0) <body =
          b (int64 i, bool go, int32 k, float[B,{WIDTH}] h)
              => (bool on, int32 next, float[] state, float[] item) {{
            on = Identity(go) next = Add(k, stride) {step}
            back = MatMul(h, r) sum = Add(p, back) state = Tanh(sum) item = Identity(state) }}>
      }}""")
    weights = {
        "w": floats(5, WIDTH) / 4,
        "v": floats(WIDTH, 5) / 4,
        "r": floats(WIDTH, WIDTH) / 8,
        "bias": floats(WIDTH),
    }
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def feeds(steps, *shape, batch=2):
    return {"x": floats(*shape), "n": np.array(steps), "h0": floats(batch, WIDTH)}


def check(model, *all_feeds):
    """Returns how many products the last run took beside those of the state."""
    engine = tenon.load(model.SerializeToString(), strict=True)
    for given in all_feeds:
        expected = run_onnxruntime(model, given)
        for actual, wanted in zip(engine.run(given).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)
    return sum(event.kernel == "matmul_f32" for event in engine.profile(given)) - given["n"]


def test_blocks_cover_any_length_and_a_loop_may_end_early():
    lengths = [(1, 1), (63, 63), (64, 64), (65, 65), (3, 200), (70, 200), (130, 130)]
    assert check(loop(CELL.format("i")), *(feeds(n, length, 2, 5) for n, length in lengths)) == 3


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (loop(CELL.format("k"), start=3), (9, 2, 5)),
        (loop(CELL.format("k"), start=-3), (6, 2, 5)),
        (loop(CELL.format("k"), start=-1, stride=-1), (6, 2, 5)),
        (loop(CELL.format("k"), start=16, stride=-3), (17, 2, 5)),
        (loop("j = Mul(two, i)" + CELL.format("j")), (11, 2, 5)),
        (loop("j = Sub(n, i)" + CELL.format("j")), (7, 2, 5)),
        (loop("j = Cast<to = 7>(k)" + CELL.format("j")), (6, 2, 5)),
        (loop("s = Gather<axis = -2>(x, i) p = MatMul(s, w)", "B,T,5"), (2, 6, 5)),
        (loop("s = Gather(x, i) p = MatMul(s, w)", "T,5"), (6, 5)),
        (loop("s = Gather(x, i) p = Gemm<transB = 1>(s, v, bias)"), (6, 2, 5)),
        (loop("y = Transpose<perm = [1, 0, 2]>(x) s = Gather(y, i) p = MatMul(s, w)"), (2, 6, 5)),
        (
            loop(
                """j = Unsqueeze(i, first) s = Gather<axis = 1>(x, j) t = Reshape(s, rows)
                   u = Mul(half, t) e = Relu(u) q = MatMul(e, w) p = Add(bias, q)""",
                "2,T,5",
            ),
            (2, 6, 5),
        ),
    ],
)
def test_any_even_walk_through_an_invariant_is_one_product(model, shape):
    assert check(model, feeds(6, *shape)) == 1


def test_several_slices_and_several_products_of_each():
    step = """s = Gather(x, i) t = Gather(x, k) a = MatMul(s, w) b = Gemm<transB = 1>(s, v)
              c = MatMul(t, w) d = Mul(a, b) e = ReduceMean(s) p = Sum(c, d, e)"""
    assert check(loop(step, start=-1, stride=-1), feeds(6, 6, 2, 5)) == 3


def test_the_body_may_ask_for_the_shape_of_what_follows_a_product():
    step = "s = Gather(x, i) q = MatMul(s, w) t = Tanh(q) z = Size(t) f = Cast<to = 1>(z)"
    model = loop(step + " p = Div(t, f)")
    assert check(model, feeds(6, 6, 2, 5), feeds(4, 4, 3, 5, batch=3)) == 1


@pytest.mark.parametrize(
    "step",
    [
        "j = Mul(i, i)" + CELL.format("j"),
        "j = Div(i, two)" + CELL.format("j"),
        "m = ReduceMean(h) y = Add(x, m) s = Gather(y, i) p = MatMul(s, w)",
        "m = ReduceMean(h) s = Gather(x, i) t = Add(s, m) p = MatMul(t, w)",
        "m = ReduceMean(h) s = Gather(x, i) t = Add(w, m) p = MatMul(s, t)",
    ],
)
def test_other_products_stay_in_the_body(step):
    assert check(loop(step), feeds(6, 30, 2, 5)) == 6


def test_a_large_batch_takes_short_blocks():
    assert check(loop(CELL.format("i")), feeds(6, 6, 12_000, 5, batch=12_000)) == 3


@pytest.mark.parametrize(("start", "stride", "valid"), [(2, 1, 4), (0, -2, 4), (9, 1, 0)])
def test_an_index_out_of_range_fails_only_if_the_loop_reaches_it(start, stride, valid):
    engine = tenon.load(loop(CELL.format("k"), start=start, stride=stride).SerializeToString())
    assert len(engine.run(feeds(valid, 6, 2, 5))["all"]) == valid
    with pytest.raises(tenon.Error, match=f"index {start + stride * valid} "):
        engine.run(feeds(valid + 1, 6, 2, 5))
