"""Where the benchmark's models come from."""

import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tenon


def test_every_model_of_the_fetched_groups_has_a_source(bench_module, tmp_path, monkeypatch):
    suite = bench_module("models.suite")
    monkeypatch.setattr(suite, "TEST_DATA", tmp_path)
    models, unmatched = suite.choose_models(list(suite.APPLICATIONS), tmp_path)
    assert not unmatched and len(models) == len(suite.APPLICATIONS)
    sources = [*bench_module("models.downloads").PUBLISHED, *suite.EXPORTED, *suite.QUANTIZED]
    files = {*(f"{name}.onnx" for name in sources), *bench_module("models.making").WRITTEN}
    assert {path.name for each in models for path in (each.path, each.unquantized) if path} <= files


def test_no_held_out_model_is_in_another_group(bench_module):
    groups = dict(bench_module("models.suite").GROUPS)
    held_out = set(groups.pop("held-out"))
    assert len(held_out) == 10
    assert held_out.isdisjoint(name for names in groups.values() for name in names)


@pytest.mark.long
def test_a_file_is_taken_from_the_pinned_wheel(bench_module, tmp_path, monkeypatch):
    for version in "1.0", "2.0":
        with zipfile.ZipFile(tmp_path / f"voices-{version}-py3-none-any.whl", "w") as wheel:
            folder = f"voices-{version}.dist-info"
            wheel.writestr(f"{folder}/WHEEL", "Wheel-Version: 1.0\n")
            fields = f"Metadata-Version: 2.1\nName: voices\nVersion: {version}\n"
            wheel.writestr(f"{folder}/METADATA", fields + "Requires-Dist: absent\n")
            wheel.writestr("voices/model.onnx", version)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    file = bench_module("models.downloads").PackageFile("voices==1.0", "voices/model.onnx")
    file.download(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_text() == "1.0"


@pytest.mark.long
def test_the_dynamic_range_encoder_is_its_float_twin_rounded(bench_module, monkeypatch):
    encoder = bench_module("models.tflite_encoder")
    monkeypatch.setattr(encoder, "LAYERS", 1)
    monkeypatch.setattr(encoder, "VOCABULARY", 50)
    inputs = {"input_ids": np.int32([[3, 49, 7, 0]]), "attention_mask": np.int32([[1, 1, 1, 0]])}
    precise, rounded = (encoder.encoder_file(4, quantized) for quantized in (False, True))
    assert len(rounded) < len(precise) / 3

    def run(content):
        runner = Interpreter(model_content=content).get_signature_runner()
        return runner(**inputs)["last_hidden_state"]

    expected = run(precise)
    assert 1e-3 < np.abs(run(rounded) - expected).max() < 0.1
    actual = tenon.load(precise).run(inputs)["last_hidden_state"]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_a_dimension_is_fixed_only_if_its_name_has_one_size(bench_module):
    report = {"inputs": [{"dimension_names": ["batch", "", "?", "?"]}] * 2}
    inputs = dict.fromkeys("ab", np.zeros((6, 3, 4, 5)))
    assert bench_module("models.inputs").named_sizes(report, inputs) == {"batch": 6}
