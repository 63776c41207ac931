"""Outputs show their open dimensions in terms of the inputs'."""

import numpy as np
import onnx
import onnxruntime
import pytest

import tenon
from tenon.compat import onnxruntime as compat


def model(graph):
    text = f'<ir_version: 10, opset_import: ["" : 21]> g {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


CACHE = model("""(float[1,seq,8] x, float[1,past,8] kept) => (float[1,total,8] y)
    { y = Concat<axis=1>(kept, x) }""")
POOLING = model("""(float[batch,3,height,?] x) => (float[batch,3,?,?] y)
    { y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) }""")
SUM = model("(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
MIXED_SUM = model("(float[n] a, float[m] b) => (float[either] y) { y = Add(a, b) }")
SEARCH = model("(float[n] x) => (int64[1,found] y) { y = NonZero(x) }")
FORMULA = model('(float["a + b"] x) => (float[k] y) { y = Concat<axis=0>(x, x) }')
UNFOLDED = model("""(float[batch,seq,4] x) => (float[?,?,4] y) <int64[2] rows = {-1, 4}>
    { shape = Shape(x) flat = Reshape(x, rows) y = Reshape(flat, shape) }""")


@pytest.mark.parametrize(
    ("data", "names"),
    [
        (CACHE, ("", "past + seq", "")),
        (POOLING, ("batch", "", "height / 2", "x[3] / 2")),
        (SUM, ("n",)),
        (MIXED_SUM, ("either",)),
        (SEARCH, ("", "found")),
        (UNFOLDED, ("batch", "seq", "")),
        (FORMULA, ("2 * (a + b)",)),
    ],
)
def test_an_output_has_a_formula_or_the_models_name(data, names):
    assert tenon.Network.load(data).outputs[0].dimension_names == names
    assert tenon.load(data).outputs[0].dimension_names == names


def test_the_metadata_keeps_a_name_that_a_formula_replaced():
    assert tenon.Network.load(CACHE).metadata["onnx.output.0.dimension.1"] == "total"


@pytest.mark.parametrize("data", [CACHE, POOLING, SUM, MIXED_SUM, SEARCH])
def test_a_session_shows_what_onnx_runtime_does(data):
    ours, theirs = (module.InferenceSession(data) for module in (compat, onnxruntime))
    assert ours.get_outputs()[0].shape == theirs.get_outputs()[0].shape


def test_axes_of_one_name_may_differ_in_a_run():
    engine = tenon.load(
        model("""(float[n] a, float[n] b) => (int64[1] size)
        { y = Add(a, b) size = Shape(y) }""")
    )

    def size(a, b):
        return engine.run({"a": np.zeros(a, "f4"), "b": np.zeros(b, "f4")})["size"].item()

    assert [size(3, 3), size(1, 4), size(4, 1), size(1, 0)] == [3, 4, 4, 0]
    with pytest.raises(tenon.Error, match="do not broadcast"):
        size(2, 3)
