"""Checking what the command makes of a model."""

import numpy as np

# The plain path, and whatever a user gets by default.
BACKEND_ARGUMENTS = [("--backends", "reference"), ()]

# Relative and absolute, by bytes in a float: a few roundings of values near 1.
TOLERANCES = {2: 2e-3, 4: 1e-5, 8: 1e-12}


def assert_outputs(run_model, model, inputs, expected, steps=0):
    """Floats must be close, and integers within `steps`."""
    for arguments in BACKEND_ARGUMENTS:
        outputs = run_model(model, list(inputs), *arguments)
        for actual, wanted in zip(outputs, map(np.asarray, expected), strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind == "f":
                tolerance = TOLERANCES[wanted.itemsize]
                np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)
            elif steps > 0:
                np.testing.assert_allclose(actual.astype(int), wanted.astype(int), 0, steps)
            else:
                np.testing.assert_array_equal(actual, wanted)


def refusal(tenon, path, contents=None):
    """The one line with which the command refuses the file, less the file's name."""
    if contents is not None:
        path.write_bytes(contents)
    result = tenon("inspect", path, "--backends", "reference")
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    _, name, message = line.partition(f"'{path}': ")
    assert name, line
    return message
