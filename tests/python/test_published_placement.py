"""Published models give their recorded outputs on `cpu` alone. These need the test data."""

import json

import numpy as np

import tenon


def check_case(folder):
    engine = tenon.load(next(folder.glob("model.*")), strict=True)
    inputs = [np.load(folder / f"input_{index}.npy") for index in range(len(engine.inputs))]
    limits = json.loads((folder / "case.json").read_text())["outputs"]
    for index, (actual, limit) in enumerate(zip(engine.run(inputs).values(), limits, strict=True)):
        expected = np.load(folder / f"output_{index}.npy")
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if actual.size > 0 and not limit.get("shape_only"):
            errors = np.abs(actual.astype("f8") - expected)
            missed = np.mean(~(errors <= limit["atol"]))
            assert missed <= limit.get("outliers", 0), f"output {index} is off by {errors.max()}"


def test_no_layer_is_left_to_the_reference_back_end(shared_data):
    folders = sorted(path.parent for path in shared_data.glob("cases/*/*/case.json"))
    assert folders
    failures = {}
    for folder in folders:
        try:
            check_case(folder)
        except (AssertionError, tenon.Error) as error:
            failures[folder.name] = str(error)
    assert failures == {}
