"""Tenon against Arm NN 20.08, through layer_cases.cpp as compiled against each.

A missing Arm NN is a failure.
"""

import functools
import shutil
import subprocess
from fnmatch import fnmatch

import numpy as np
import pytest

BACKENDS = ["CpuRef", "CpuAcc"]

# All that 20.08's CpuRef runs. It has no Merge, QuantizedLstm, StandIn or Switch.
LAYERS = (
    "Activation Addition ArgMinMax BatchNormalization BatchToSpaceNd Comparison Concat Constant "
    "Convolution2d DepthToSpace DepthwiseConvolution2d Dequantize DetectionPostProcess Division "
    "ElementwiseUnary Fill Floor FullyConnected Gather InstanceNormalization L2Normalization "
    "LogSoftmax Lstm Maximum Mean Minimum Multiplication Normalization Pad Permute Pooling2d Prelu "
    "QLstm Quantize Rank Reshape Resize Slice Softmax SpaceToBatchNd SpaceToDepth Splitter Stack "
    "StridedSlice Subtraction Transpose TransposeConvolution2d"
)


def load_arrays(folder, kind="output"):
    count = len(list(folder.glob(f"{kind}_*.npy")))
    return [np.load(folder / f"{kind}_{index}.npy") for index in range(count)]


def load_results(folder):
    if (folder / "error.txt").exists():
        raise RuntimeError((folder / "error.txt").read_text())
    return load_arrays(folder)


def assert_agree(actual, expected):
    """Floats within 1e-5 of the largest, quantized values within a step, and the rest exactly."""
    assert len(actual) == len(expected) > 0
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"output {index}"
        if theirs.dtype.kind == "f":
            limit = 1e-5 * np.abs(theirs).max()
        else:
            limit = 1 if theirs.dtype.name in ("uint8", "int8", "int16") else 0
        error = np.abs(ours.astype("f8") - theirs).max()
        assert error <= limit, f"output {index} is off by {error:g}"
