"""A rewritten or fused layer stays in range wherever the layers that it replaces do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from text_models import kernels, model, normal

import tenon

BACKENDS = ["cpu", "reference", "gles"]


def attend(scores, q, k, v, backend, **constants):
    ports = ", ".join(f"float[1,?,?] {name}" for name in "qkv")
    text = f"({ports}) => (float[1,?,?] y) {{ {scores} p = Softmax(s) y = MatMul(p, v) }}"
    engine = tenon.load(model(text, **constants), backends=[backend], strict=True)
    assert [layer.op for layer in engine.placement.layers] == ["Attention"]
    return engine.run([q, k, v])["y"]


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("keys", [1, 2, 3, 64, 1000])
def test_attention_averages_values_near_the_largest_float(backend, keys):
    q, k = normal(1, 9, 16) / 100, normal(1, 16, keys)
    v = np.float32(3e38) - abs(normal(1, keys, 20)) * np.float32(1e37)
    y = attend("s = MatMul(q, k)", q, k, v, backend)
    assert_allclose(y, softmax(q.astype("f8") @ k) @ v, rtol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("scores", "scale", "sizes"),
    [
        ("a = Mul(q, c) s = MatMul(a, k)", 1e-6, (1e21, 1e21)),
        ("b = Mul(k, c) s = MatMul(q, b)", 1e-6, (1e21, 1e21)),
        ("a = Mul(q, c) b = Mul(k, c) s = MatMul(a, b)", 1e-3, (1e21, 1e21)),
        ("m = MatMul(q, k) s = Mul(m, c)", 1e6, (1e35, 1e-5)),
    ],
)
def test_attention_s_scores_stay_in_range_wherever_the_scale_was(backend, scores, scale, sizes):
    q, k, v = normal(1, 9, 16), normal(1, 16, 7), normal(1, 7, 20)
    y = attend(scores, q * sizes[0], k * sizes[1], v, backend, c=np.float32(scale))
    assert_allclose(y[0], v[0, (q @ k)[0].argmax(-1)], rtol=1e-5)


@pytest.mark.parametrize(
    ("data", "weights", "scale"), [(1e-30, 1e30, 1e12), (1e35, 1e-30, 1e-15), (1, 1, 1e-3)]
)
def test_a_scale_is_folded_into_weights_only_if_they_stay_in_range(data, weights, scale):
    x, w = np.float32(data) * normal(4, 8), np.float32(weights) * normal(8, 8)
    text = "(float[4,8] x) => (float[4,8] y) { p = MatMul(x, w) y = Mul(p, c) }"
    engine = tenon.load(model(text, w=w, c=np.float32(scale)))
    expected = x.astype("f8") @ w * scale
    assert_allclose(engine.run(x)["y"], expected, atol=1e-6 * abs(expected).max())
    assert len(kernels(engine, x)) == (1 if weights == 1 else 2)


@pytest.mark.parametrize(
    "body",
    [
        "s = Sigmoid(x) y = Mul(x, s)",
        "d = Div(x, root) e = Erf(d) a = Add(e, one) h = Mul(x, half) y = Mul(h, a)",
        'y = Gelu<approximate="tanh">(x)',
        "s = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, s)",
    ],
)
def test_a_recognised_activation_passes_huge_numbers(body):
    x = np.float32([3e38, 1e20, 1e13, -1e13, -1e20, -3e38])
    numbers = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    engine = tenon.load(model(f"(float[6] x) => (float[6] y) {{ {body} }}", **numbers))
    assert kernels(engine, x) == ["unary_f32"]
    assert_allclose(engine.run(x)["y"], np.maximum(x, 0), rtol=1e-6)


@pytest.mark.parametrize("odd", [np.inf, np.nan])
@pytest.mark.parametrize("how", ["constant", "streamed", "fed", "gles"])
@pytest.mark.parametrize(
    ("shape", "taps", "outputs", "groups", "window"),
    [
        ((1, 5, 4), (4,), 8, 1, {"strides": [2]}),
        ((2, 300, 64), (8,), 40, 1, {"strides": [4], "pads_before": [1], "pads_after": [2]}),
        ((2, 5, 6, 6), (4, 3), 4, 2, {"strides": [2, 1], "dilations": [1, 2]}),
        ((1, 7, 1, 19), (3, 5), 19, 19, {"strides": [2, 2], "pads_before": [1, 0]}),
        ((1, 4, 3, 32), (2, 2), 1, 1, {"strides": [3, 1]}),
    ],
)
def test_a_transposed_convolution_s_weight_meets_only_the_data(
    odd, how, shape, taps, outputs, groups, window
):
    x, w = abs(normal(*shape)), normal(outputs, *taps, shape[-1] // groups)
    w.reshape(outputs, -1)[0, 0], w.reshape(outputs, -1)[-1, -1] = odd, -odd
    network = tenon.Network()
    data = network.add_input("x", "f4", shape)
    weights = network.add_input("w", "f4", w.shape) if how == "fed" else w
    op = tenon.ops.TransposedConvolution(tenon.ops.Window(**window), groups)
    network.add_output("y", network.add(op, data, weights, normal(outputs)))
    inputs = [x, w] if how == "fed" else [x]
    expected = tenon.compile(network, backends=["reference"], optimize=False).run(inputs)["y"]
    assert np.isfinite(expected[..., 0]).any() and not np.isfinite(expected[..., 0]).all()
    backend = "gles" if how == "gles" else "cpu"
    engine = tenon.compile(
        network, backends=[backend], strict=True, threads=2, prefer_memory=how == "streamed"
    )
    assert_allclose(engine.run(inputs)["y"], expected, rtol=0, atol=1e-4)
