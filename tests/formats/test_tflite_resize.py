"""RESIZE_NEAREST_NEIGHBOR picks LiteRT's pixels, which float32 rounding decides."""

import itertools

import numpy as np
import pytest
from tflite_cases.case import Case, check, given
from tflite_models import Tensor, options, serialize

import tenon

FLAGS = list(itertools.product([False, True], repeat=2))


def resize(height, width, size, align_corners, half_pixel):
    image = np.arange(height * width, dtype="f4").reshape(1, height, width, 1)
    table = options(
        "ResizeNearestNeighbor", alignCorners=align_corners, halfPixelCenters=half_pixel
    )
    return Case("RESIZE_NEAREST_NEIGHBOR", [Tensor(image, is_fed=True), size], table=table)


@pytest.mark.parametrize(("align_corners", "half_pixel"), FLAGS)
def test_every_pair_of_sizes(align_corners, half_pixel):
    any_size = resize(1, 1, given([1, 1]), align_corners, half_pixel).model(unknown_dimensions=True)
    engine = tenon.load(serialize(any_size), threads=1)
    # The rows take the odd sizes and the columns the even ones, and then the other way round.
    for before, after, turn in itertools.product(range(1, 32, 2), range(1, 96, 2), (0, 1)):
        size = given([after + turn, after + 1 - turn])
        case = resize(before, before + 1, size, align_corners, half_pixel)
        (actual,) = engine.run(case.feeds()).values()
        np.testing.assert_array_equal(actual, case.expected()[0], f"{before} to {after}")


@pytest.mark.parametrize(("align_corners", "half_pixel"), FLAGS)
def test_sizes_that_the_file_fixes(align_corners, half_pixel):
    check(resize(14, 26, Tensor(np.int32([46, 22])), align_corners, half_pixel))
