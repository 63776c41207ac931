"""How far outputs are from the expected ones, and whether that is acceptable."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from models.script import Array

# For models without recorded outputs, as shares of an output's largest value. Runtimes round
# quantized layers differently, and the steps add up.
FLOAT_TOLERANCE = 1e-3
QUANTIZED_TOLERANCE = 5e-2


@dataclass(frozen=True)
class Accuracy:
    # The largest error, as a share of the expected output's largest value.
    error: float
    is_acceptable: bool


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
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) or 1
    if limit is None:
        share = FLOAT_TOLERANCE if expected.dtype.kind == "f" else QUANTIZED_TOLERANCE
        limit = {"atol": share * largest}
    missed = np.mean(errors > limit["atol"])
    return Accuracy(float(errors.max() / largest), bool(missed <= limit.get("outliers", 0)))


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
