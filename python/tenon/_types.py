"""Names for the types that the public functions take and return."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
Path = str | os.PathLike[str]
Model = Path | bytes | bytearray | memoryview
# By input name. None is an unknown dimension, or as a shape an unknown rank.
InputShapes = Mapping[str, Sequence[int | None] | None]
PortKey = int | str
# By name; in the model's order; or, for a model with one input, the array alone. A value is a NumPy
# array, an object with `__dlpack__`, or Python numbers.
Inputs = Mapping[str, Any] | Sequence[Any] | Any
Outputs = dict[str, Array]
