"""Combinations of Resize's attributes, against ONNX's reference implementation."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops import op_resize

FILTERS = [
    *(
        {"mode": "nearest", "nearest_mode": rounding}
        for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    ),
    *(
        {"mode": mode, "antialias": antialias, "exclude_outside": exclude, "cubic_coeff_a": -0.5}
        for mode, antialias, exclude in itertools.product(["linear", "cubic"], [0, 1], [0, 1])
    ),
]
# The name of an operand, its values, and the attributes that go with it.
TARGETS = [
    ("scales", np.float32([0.625, 1.75]), {}),
    ("scales", np.float32([2.5, 0.25]), {}),
    ("sizes", np.int64([1, 11]), {}),
    ("sizes", np.int64([3, 9]), {"keep_aspect_ratio_policy": "not_larger"}),
    ("sizes", np.int64([3, 9]), {"keep_aspect_ratio_policy": "not_smaller"}),
]
MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]


class Resize(op_resize.Resize):
    """Given a float32 coefficient, the reference would compute its cubic weights in float32."""

    op_domain = ""

    def _run(self, *inputs, cubic_coeff_a=None, **attributes):
        return super()._run(*inputs, cubic_coeff_a=float(cubic_coeff_a), **attributes)


def float_tensor(name, shape=None):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_resize_follows_the_specification(run_model, mapping):
    data = np.random.default_rng(1).uniform(-1, 1, [2, 4, 8]).astype(np.float32)
    constants = [numpy_helper.from_array(np.float32([0.125, -0.25, 0.875, 1.125]), "region")]
    region = "region" if mapping == "tf_crop_and_resize" else ""
    nodes = []
    for index, (options, (kind, values, policy)) in enumerate(itertools.product(FILTERS, TARGETS)):
        operand = f"{kind}_{index}"
        constants.append(numpy_helper.from_array(values, operand))
        inputs = ["x", region, operand] if kind == "scales" else ["x", region, "", operand]
        attributes = {"coordinate_transformation_mode": mapping, **options, **policy}
        nodes.append(
            helper.make_node(
                "Resize", inputs, [f"y_{index}"], axes=[1, 2], extrapolation_value=7.0, **attributes
            )
        )
    outputs = [float_tensor(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "resize", [float_tensor("x", data.shape)], outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)])

    expected = ReferenceEvaluator(model, new_ops=[Resize]).run(None, {"x": data})
    actual = run_model(model.SerializeToString(), [data], "--backends", "reference")
    for node, got, wanted in zip(nodes, actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-7, err_msg=helper.printable_node(node))
