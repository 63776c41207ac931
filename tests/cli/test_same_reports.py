"""The command's JSON and Python's records tell the same things."""

import dataclasses
import json
import typing

import numpy as np
import pytest
from cli_support import DIGITS, succeeded
from described_models import tflite_identity

import tenon as module

MODEL = DIGITS / "model.onnx"


def keys_of(record):
    return {"operator" if each.name == "op" else each.name for each in dataclasses.fields(record)}


def test_placements_agree(tenon):
    printed = json.loads(succeeded(tenon("inspect", MODEL, "--json")))
    placement = module.load(MODEL).placement
    guids = {0: 0}
    for shown, layer in zip(printed["layers"], placement.layers, strict=True):
        assert shown.keys() == keys_of(layer)
        assert [(each["type"], each["shape"]) for each in shown["outputs"]] == [
            (each.type, list(each.shape)) for each in layer.outputs
        ]
        guids[shown["guid"]] = layer.guid
    for shown, edge in zip(printed["edges"], placement.edges, strict=True):
        ends = {key: guids[shown[key]] for key in ("from_guid", "to_guid")}
        assert shown | ends == dataclasses.asdict(edge)


def test_ports_agree(tenon):
    printed = json.loads(succeeded(tenon("inspect", MODEL, "--json")))
    for shown, port in zip(printed["inputs"], module.load(MODEL).inputs, strict=True):
        assert shown.keys() == keys_of(port) - {"dtype"} | {"type"}
        assert (shown["name"], shown["type"], shown["role"]) == (port.name, port.dtype, port.role)


@pytest.mark.parametrize(
    ("given", "shown", "record"),
    [
        ((0.5, 3), ([0.5], [3], None), (0.5, 3, 0)),
        (([0.5, 2], [1, -1], 1), ([0.5, 2], [1, -1], 1), ((0.5, 2), (1, -1), 1)),
    ],
)
def test_quantizations_agree(tenon, tmp_path, given, shown, record):
    model = tflite_identity(tmp_path, "int8", [1, 2], quantization=given)
    (port,) = json.loads(succeeded(tenon("inspect", model, "--json")))["inputs"]
    assert port["quantization"] == dict(zip(("scales", "zero_points", "axis"), shown, strict=True))
    assert module.load(model).inputs[0].quantization == module.Quantization(*record)


@pytest.mark.parametrize(
    ("record", "field", "spellings"),
    [
        (module.Port, "role", "values shapes presence generator run_count"),
        (module.ProfileEvent, "kind", "run plan workload"),
        (module.PlacedEdge, "strategy", "DirectCompatibility ExportToTarget CopyToTarget"),
    ],
)
def test_renaming_an_enumerator_does_not_pass_unseen(record, field, spellings):
    assert typing.get_args(typing.get_type_hints(record)[field]) == tuple(spellings.split())


def test_profiles_agree(tenon, tmp_path):
    succeeded(tenon("profile", MODEL, "--runs", 1, "--threads", 1, "--trace", tmp_path / "trace"))
    trace = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    events = module.load(MODEL, threads=1).profile(np.zeros((1, 1, 8, 8), np.float32))
    assert events
    last_run = [each["args"] for each in trace if each["cat"] == "workload"][-len(events) :]
    for shown, event in zip(last_run, events, strict=True):
        assert shown.keys() == keys_of(event) - {"name", "kind", "start", "duration"}
        assert shown["output"] == f"{event.output.type}{list(event.output.shape)}"
        assert shown["live_bytes"] == event.live_bytes
