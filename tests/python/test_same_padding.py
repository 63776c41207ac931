"""Poolings whose stride exceeds their window, so that `SAME` padding is negative."""

import pytest
from numpy.testing import assert_allclose
from text_models import model, normal, peer

import tenon


@pytest.mark.parametrize("operator", ["AveragePool", "LpPool"])
@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(("kernel", "strides"), [([1, 2], [3, 6]), ([3, 1], [7, 4])])
def test_the_windows_are_onnx_runtime_s(operator, mode, kernel, strides):
    pooling = f'{operator}<auto_pad="{mode}", kernel_shape={kernel}, strides={strides}>'
    data = model(f"(float[1,2,H,W] x) => (float[1,2,?,?] y) {{ y = {pooling}(x) }}")
    engine = tenon.load(data)
    for size in range(7, 15):
        x = normal(1, 2, size, size + 1)
        assert_allclose(engine.run(x)["y"], peer(data, x=x)[0], atol=1e-6, strict=True)
