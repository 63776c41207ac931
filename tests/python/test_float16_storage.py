"""What docs/cpu.md says of weights that are stored as float16."""

import numpy as np
import pytest
import weighted_models as models
from numpy.testing import assert_array_equal

import tenon as tn
from tenon import ops


def product(weights, rows):
    network = tn.Network()
    x = network.add_input("x", "f4", (rows, len(weights)))
    network.add_output("y", network.add(ops.MatMul(), x, weights))
    return network


def kernels(engine, x):
    return [event.kernel for event in engine.profile(x) if event.kernel]


@pytest.mark.parametrize("rows", [1, 7])
def test_weights_of_any_size_keep_eleven_bits_in_half_the_memory(rows):
    sizes = np.float32(10) ** np.linspace(-30, 30, 131, dtype="f4")
    weights, x = models.normal(301, 131) * sizes, models.normal(rows, 301)
    full = tn.compile(product(weights, rows))
    half = tn.compile(product(weights, rows), float16_storage=True)
    assert (kernels(full, x), kernels(half, x)) == (["matmul_f32"], ["matmul_f16"])
    assert half.memory.weight_bytes < 0.51 * full.memory.weight_bytes
    errors = np.abs(half.run(x)["y"] - x.astype("f8") @ weights)
    assert (errors <= 2.0**-11 * (np.abs(x) @ np.abs(weights))).all()


def test_float16_values_are_stored_exactly():
    every = np.arange(1 << 16, dtype="u2").view("f2").astype("f4")
    weights = np.random.default_rng(0).permutation(every[np.isfinite(every)]).reshape(248, 256)
    engine = tn.compile(product(weights, 248), float16_storage=True)
    assert_array_equal(engine.run(np.eye(248, dtype="f4"))["y"], weights)


@pytest.mark.parametrize("rows", [1, 3])
def test_infinities_and_nans_stay_in_their_columns(rows):
    weights, x = np.ones((256, 64), "f4"), np.ones((rows, 256), "f4")
    weights[5, :4] = np.inf, -np.inf, np.nan, 2.0**127
    weights[:, 4] = 0
    engine = tn.compile(product(weights, rows), float16_storage=True)
    assert_array_equal(engine.run(x)["y"], x @ weights)


@pytest.mark.parametrize("rows", [1, 3])
def test_huge_data_under_small_weights_stays_finite(rows):
    weights, x = np.full((256, 64), 2.0**-10, "f4"), np.full((rows, 256), 2.0**120, "f4")
    engine = tn.compile(product(weights, rows), float16_storage=True)
    assert_array_equal(engine.run(x)["y"], x @ weights)


def test_winograd_keeps_float32_unless_it_is_off():
    case = models.convolution()
    found = [
        " ".join(kernels(tn.load(case.bytes(), float16_storage=True, winograd=winograd), case.x))
        for winograd in (True, False)
    ]
    assert "winograd" in found[0]
    assert "convolution_f16" in found[1]


@pytest.mark.parametrize("kind", models.KINDS)
def test_the_cache_and_the_command_agree_with_python(tmp_path, run_model, kind):
    case = kind()
    full = tn.load(case.bytes(), cache_dir=tmp_path).run(case.x)["y"]
    half = tn.load(case.bytes(), float16_storage=True).run(case.x)["y"]
    np.testing.assert_allclose(half, full, atol=1e-3 * np.abs(full.astype("f8")).max())
    words = ["--float16-storage", "--cache-dir", tmp_path]
    assert_array_equal(run_model(case.bytes(), [case.x], *words)[0], half)
