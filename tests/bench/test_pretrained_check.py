"""bench/check's verdicts, on small stand-ins for a pretrained model."""

import importlib
import re
from pathlib import Path

import onnx
import onnx.parser
import pytest


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Gives the exit status and the table. `change` alters what ONNX Runtime computes."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    monkeypatch.setattr("sys.argv", ["check", "--models-dir", str(tmp_path), "vit.dyn*"])
    command = importlib.import_module("check_pretrained")
    load_oracle = command.load_oracle

    def run(body, change=lambda y: y):
        def load_changed(*arguments):
            oracle = load_oracle(*arguments)
            return lambda inputs: {
                k: change(y) if k == "y" else y for k, y in oracle(inputs).items()
            }

        header = '<ir_version: 10, opset_import: ["": 19]>'
        text = f"{header} g (float[n, 3, 224, 224] pixels) => (float[n, 3, 224, 224] y) {{{body}}}"
        onnx.save(onnx.parser.parse_model(text), tmp_path / "vit.dynamo.onnx")
        monkeypatch.setattr(command, "load_oracle", load_changed)
        return command.main(), capsys.readouterr().out

    return run


def test_a_match_passes_and_layers_on_reference_are_listed(check):
    status, table = check("a = Cast<to = 11>(pixels) b = MatMul(a, a) y = Cast<to = 1>(b)")
    assert status == 0
    assert len(re.findall(r"\| vit.dynamo .*\| matches \|", table)) == 2
    assert "On reference in vit.dynamo: 1 MatMul" in table


@pytest.mark.parametrize(
    "change",
    [lambda y: y * 1.01, lambda y: y[:, 1:], lambda y: y.astype("f8"), lambda y: y * float("nan")],
    ids=["value", "shape", "type", "nan"],
)
def test_a_mismatch_fails(check, change):
    status, table = check("y = Relu(pixels)", change)
    assert status == 1
    assert table.count("MISMATCH") == 2


@pytest.mark.parametrize(("factor", "verdict"), [(1, "matches"), (1.01, "MISMATCH")])
def test_a_dynamically_quantized_model_is_judged_by_its_stages(check, factor, verdict):
    body = "a = Tanh(pixels) q, s, z = DynamicQuantizeLinear(a) y = DequantizeLinear(q, s, z)"
    status, table = check(body, lambda y: y * factor)
    assert status == (verdict == "MISMATCH")
    assert table.count(f"{verdict} stage by stage") == 2


def test_a_model_that_does_not_load_fails(check):
    status, table = check("y = Unheard(pixels)")
    assert status == 1
    assert re.search(r"FAILED: .*Unheard", table)
