"""The custom operator TFLite_Detection_PostProcess, against LiteRT's."""

from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_cases.case import Case, check, error_of, output
from tflite_models import Tensor, serialize

import tenon

OPTIONS = {
    "num_classes": 11,
    "max_detections": 20,
    "max_classes_per_detection": 1,
    "nms_score_threshold": 0.5,
    "nms_iou_threshold": 0.3,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


def detection(quantized=False, columns=12, offset_columns=4, **changes):
    generator = np.random.default_rng(3)
    arrays = [
        generator.uniform(-2, 2, (1, 300, offset_columns)),
        generator.uniform(0, 1, (1, 300, columns)) ** 8,
        np.hstack([generator.uniform(0, 1, (300, 2)), generator.uniform(0.1, 0.5, (300, 2))]),
    ]
    operands = [Tensor(array.astype("f4"), is_fed=True) for array in arrays]
    if quantized:
        encodings = ((0.02, 120), (1 / 255, 0), (1 / 250, 2))
        operands = [
            Tensor((x.array / scale + zero).round().astype("u1"), scale, zero, is_fed=True)
            for x, (scale, zero) in zip(operands, encodings, strict=True)
        ]
    operands[2].is_fed = False
    fields = {name: value for name, value in (OPTIONS | changes).items() if value is not None}
    options = bytes(flexbuffers.Dumps(fields))
    return Case("TFLite_Detection_PostProcess", operands, output("f32") * 4, custom_options=options)


def expected_of(case, places_each=1):
    """LiteRT leaves the places after the last detection unwritten."""
    *lists, count = case.expected()
    for values in lists:
        values[:, int(count[0]) * places_each :] = 0
    return [*lists, count]


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"columns": 11, "offset_columns": 6},
        {"columns": 21, "num_classes": 20},
        {"detections_per_class": 1},
        {"max_detections": 400, "nms_iou_threshold": 0.1},
        {"nms_score_threshold": 0.0, "nms_iou_threshold": 1.0},
        {"nms_score_threshold": 2.0},
    ],
    ids=str,
)
def test_matches_litert(quantized, regular, changes):
    case = detection(quantized, use_regular_nms=regular, **changes)
    check(case, expected_of(case))


def test_a_detection_may_list_several_classes():
    case = detection(max_classes_per_detection=3)
    check(case, expected_of(case, 3))


def test_each_image_of_a_batch_is_searched_alone():
    case = detection()
    images = [case.feeds(), [array[:, ::-1].copy() for array in case.feeds()]]
    engine = tenon.load(serialize(case.model(unknown_dimensions=True)))
    apart = [engine.run(image).values() for image in images]
    together = engine.run([np.concatenate(pair) for pair in zip(*images, strict=True)]).values()
    for whole, *parts in zip(together, *apart, strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(parts))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (detection(num_classes=None), "'num_classes' is missing"),
        (detection(y_scale="ten"), "'y_scale' is missing, or is not a number"),
        (detection(max_detections=2**40), "out of range"),
        (detection(num_classes=5), "not those of 5 classes"),
        (detection(nms_iou_threshold=0.0), "overlap threshold"),
        (detection(max_classes_per_detection=0), "0 classes"),
        (replace(detection(), custom_options=b""), "FlexBuffers"),
        (replace(detection(), custom_options=bytes(flexbuffers.Dumps([1, 2]))), "FlexBuffers"),
        (replace(detection(), custom_options=detection().custom_options[60:]), "FlexBuffers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_options_are_an_error(case, words):
    assert words in error_of(case)


def test_options_may_follow_the_flatbuffer():
    case = detection()
    model = case.model()
    operator = model.subgraphs[0].operators[0]
    operator.customOptions = None
    operator.largeCustomOptionsOffset = 10001
    operator.largeCustomOptionsSize = len(case.custom_options)
    engine = tenon.load(serialize(model).ljust(10001, b"\0") + case.custom_options)
    for actual, wanted in zip(engine.run(case.feeds()).values(), expected_of(case), strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-5, 1e-5)
