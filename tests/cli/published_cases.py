"""The published models in the test data, and their recorded inputs and outputs."""

import json

import numpy as np

CORE_CASES = [
    "anomaly_int8",
    "deeplabv3_dm05_uint8",
    "face_detect_short_fp16",
    "face_landmark_fp16",
    "kws_int8",
    "micro_speech_int8",
    "mnist",
    "mobilenet_v2_int8",
    "mobilenet_v2_uint8",
    "person_detect_int8",
    "resnet8_f32",
    "resnet8_int8",
    "ultraface_rfb320",
    "vww_f32",
    "yunet_n_dynamic",
]


def load_inputs(model):
    count = len(list(model.parent.glob("input_*.npy")))
    return [np.load(model.with_name(f"input_{index}.npy")) for index in range(count)]


def assert_recorded(model, outputs):
    limits = json.loads(model.with_name("case.json").read_text())["outputs"]
    for index, (actual, limit) in enumerate(zip(outputs, limits, strict=True)):
        expected = np.load(model.with_name(f"output_{index}.npy"))
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if actual.size > 0 and not limit.get("shape_only"):
            errors = np.abs(actual.astype("f8") - expected)
            missed = np.mean(~(errors <= limit["atol"]))
            assert missed <= limit.get("outliers", 0), f"output {index} is off by {errors.max()}"
