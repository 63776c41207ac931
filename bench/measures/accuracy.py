"""How far outputs are from the expected ones, and whether that is acceptable."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from models.script import Array

# For models without recorded outputs, as shares of an output's largest value. Runtimes round
# quantized layers differently, and the steps add up.
FLOAT_TOLERANCE = 1e-3
QUANTIZED_TOLERANCE = 5e-2
# A runtime that is as near to the unrounded result as the oracle is lies within twice that distance
# of the oracle.
NOISE_FACTOR = 2
# For the 8-bit result of one layer: a value near a tie may round the other way.
ROUNDING_LIMIT = {"atol": 1.0, "mean": 0.01}
# Any finite values will do, in the right shape.
FINITE_LIMIT = {"atol": float(np.finfo(np.float64).max)}


@dataclass(frozen=True)
class Accuracy:
    # The largest error, as a share of the expected output's largest value.
    error: float
    is_acceptable: bool


def largest_value(expected: Array) -> float:
    values = expected.astype(float)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1


def plain_limit(expected: Array) -> dict[str, float]:
    share = FLOAT_TOLERANCE if expected.dtype.kind == "f" else QUANTIZED_TOLERANCE
    return {"atol": share * largest_value(expected)}


def noise_limit(expected: Array, neighbours: list[Array]) -> dict[str, float]:
    """For an output of a quantized model. `neighbours` differ from it by the model's own noise."""
    limit = plain_limit(expected)
    noises = [np.abs(each - expected) for each in neighbours if each.shape == expected.shape]
    noises = [noise for noise in noises if noise.size and np.isfinite(noise).all()]
    if expected.dtype.kind != "f" or not noises:
        return limit
    return {
        "atol": max(limit["atol"], *(NOISE_FACTOR * float(noise.max()) for noise in noises)),
        "mean": max(limit["atol"], *(NOISE_FACTOR * float(noise.mean()) for noise in noises)),
    }


def check_output(actual: Array, expected: Array, limit: dict[str, Any] | None) -> Accuracy:
    if actual.shape != expected.shape:
        return Accuracy(np.inf, False)
    if expected.size == 0 or (limit and limit.get("shape_only")):
        return Accuracy(0, True)
    values, wanted = actual.astype(float), expected.astype(float)
    same = np.isclose(values, wanted, rtol=0, atol=0, equal_nan=True)
    with np.errstate(invalid="ignore"):
        errors = np.where(
            same, 0, np.nan_to_num(np.abs(values - wanted), nan=np.inf, posinf=np.inf)
        )
    largest = largest_value(expected)
    limit = limit or plain_limit(expected)
    is_near = np.mean(errors > limit["atol"]) <= limit.get("outliers", 0)
    is_near_on_average = errors.mean() <= limit.get("mean", np.inf)
    return Accuracy(float(errors.max() / largest), bool(is_near and is_near_on_average))


def check_outputs(
    actual: list[Array], expected: list[Array], limits: list[dict[str, Any]] | None = None
) -> Accuracy:
    """The arrays are those of one or more calls, and `limits` those of one call."""
    if len(actual) != len(expected):
        return Accuracy(np.inf, False)
    each = [
        check_output(actual[index], wanted, limits[index % len(limits)] if limits else None)
        for index, wanted in enumerate(expected)
    ]
    return Accuracy(max(one.error for one in each), all(one.is_acceptable for one in each))
