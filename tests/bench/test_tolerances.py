"""The checks of outputs that right runtimes do not reproduce closely. Each must be able to fail."""

import numpy as np
import onnx
import pytest


@pytest.fixture
def accuracy(bench_module):
    return bench_module("measures.accuracy")


def test_a_quantized_output_may_be_off_by_twice_its_noise(accuracy):
    expected = np.linspace(-1, 1, 1000, dtype=np.float32)
    # A tenth of the values move, by one step.
    noise = np.where(np.arange(1000) % 10 == 0, 0.05, 0).astype(np.float32)
    limit = accuracy.noise_limit(expected, [expected, expected + noise])

    def accepts(errors):
        return accuracy.check_output(expected + errors, expected, limit).is_acceptable

    assert accepts(-1.9 * np.roll(noise, 3))
    assert not accepts(2.1 * noise * (np.arange(1000) == 0))
    # A bias of half a step is smaller than the largest noise, and is wrong all the same.
    assert not accepts(0.025)
    assert not accepts(np.where(np.arange(1000) == 5, np.nan, 0))


def test_noise_that_cannot_be_measured_allows_nothing_more(accuracy):
    expected = np.ones(4, np.float32)
    for neighbour in expected, expected * np.inf, np.zeros(5, np.float32):
        assert accuracy.noise_limit(expected, [neighbour])["atol"] == accuracy.FLOAT_TOLERANCE


def test_a_waveform_of_any_phase_must_be_finite_and_of_the_right_length(accuracy):
    expected = np.sin(np.arange(100, dtype=np.float32))

    def accepts(waveform):
        return accuracy.check_output(waveform, expected, accuracy.FINITE_LIMIT).is_acceptable

    assert accepts(-expected)
    for wrong in expected[:-1], expected + np.nan, expected + np.inf:
        assert not accepts(wrong)


def test_a_model_is_cut_before_the_nodes_that_are_named(bench_module, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        tone (float[4] x) => (float[4] y) { phase = Exp(x) [sine] y = Sin(phase) }""")
    onnx.save(model, tmp_path / "tone.onnx")
    cut_into_stages = bench_module("models.stages").cut_into_stages
    assert cut_into_stages(tmp_path / "tone.onnx") is None
    stages = cut_into_stages(tmp_path / "tone.onnx", ["sine"])
    assert stages.given == {"phase.given": "phase"}
    graph = onnx.load_from_string(stages.cut).graph
    assert [port.name for port in graph.output] == ["y", "phase"]
    assert graph.node[1].input == ["phase.given"]
