"""Operators for `Network.add`. Each has the fields and the inputs of its namesake in C++.

Operators work on real numbers: a quantized input stands for the numbers that it encodes. Images are
channels-last, and negative axes count from the last.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy.typing as npt

from tenon._reports import Quantization

if TYPE_CHECKING:
    from tenon._network import Network


class Operator:
    """The base of all operators."""


@dataclass(frozen=True)
class If(Operator):
    """Inputs: the condition, the inputs of `then_branch`, and those of `else_branch`."""

    then_branch: "Network"
    else_branch: "Network"


@dataclass(frozen=True)
class Loop(Operator):
    """Inputs: the limit, the first condition, the `carried` tensors, and unchanging ones.

    The body takes the iteration's number and the tensors. It gives the next condition, the next
    carried tensors, and any to stack. Outputs: the last carried tensors, and the stacks.
    """

    body: "Network"
    carried: int = 0


@dataclass(frozen=True)
class Window:
    """Each list has an entry for each spatial axis, or none for ones and no padding."""

    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    padding: Literal["explicit", "same_upper", "same_lower"] = "explicit"
    pads_before: Sequence[int] = ()
    pads_after: Sequence[int] = ()


@dataclass(frozen=True)
class Convolution(Operator):
    """Inputs: data [N, spatial..., C], weights [O, kernel..., C / groups], optional bias [O]."""

    window: Window = Window()
    groups: int = 1


@dataclass(frozen=True)
class Pooling(Operator):
    function: Literal["max", "average"]
    kernel: Sequence[int]
    window: Window = Window()
    ceil_mode: bool = False
    count_padding: bool = False


@dataclass(frozen=True)
class MaxPoolingIndices(Operator):
    pooling: Pooling
    column_major: bool = False


@dataclass(frozen=True)
class MatMul(Operator):
    """Inputs: a [..., M, K], b [..., K, N], optional bias [N]."""

    transpose_a: bool = False
    transpose_b: bool = False


@dataclass(frozen=True)
class Unary(Operator):
    function: Literal[
        "abs", "negate", "exp", "log", "sqrt", "reciprocal_sqrt", "reciprocal", "floor", "ceil",
        "round", "sigmoid", "tanh", "erf", "leaky_relu", "elu", "hard_sigmoid", "hard_swish",
        "silu", "gelu", "gelu_tanh", "softplus", "sign", "sin", "cos", "tan", "asin", "acos",
        "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "log1p", "expm1",
    ]  # fmt: skip
    alpha: float = 0
    beta: float = 0


@dataclass(frozen=True)
class Clamp(Operator):
    lowest: float = -math.inf
    highest: float = math.inf


@dataclass(frozen=True)
class Binary(Operator):
    function: Literal[
        "add", "subtract", "multiply", "divide", "power", "minimum", "maximum",
        "squared_difference", "prelu", "floor_divide", "modulo", "remainder", "atan2",
        "bitwise_and", "bitwise_or", "bitwise_xor", "shift_left", "shift_right",
    ]  # fmt: skip


@dataclass(frozen=True)
class GateActivation:
    function: Literal[
        "sigmoid", "tanh", "relu", "affine", "clamp", "leaky_relu", "thresholded_relu",
        "scaled_tanh", "hard_sigmoid", "elu", "softsign", "softplus",
    ]  # fmt: skip
    alpha: float = 1
    beta: float = 0


@dataclass(frozen=True)
class Recurrence:
    """What `Rnn`, `Gru` and `Lstm` share, which have G gates of U units and a hidden state of H.

    Their first inputs: the data times the input weights, plus the bias, [steps, batch, G * U]; the
    recurrent weights [G * U, H]; optional int32 lengths [batch]; an optional hidden state
    [batch, H]. Their first outputs: the hidden state after every step, and after the last.
    """

    reverse: bool = False
    batch_major: bool = False
    clip: float = math.inf


@dataclass(frozen=True)
class Rnn(Operator):
    recurrence: Recurrence = Recurrence()
    activation: GateActivation = GateActivation("tanh")


@dataclass(frozen=True)
class Gru(Operator):
    """Gates: update, reset, candidate. Input 4: an optional bias of the recurrent weights."""

    recurrence: Recurrence = Recurrence()
    gate: GateActivation = GateActivation("sigmoid")
    candidate: GateActivation = GateActivation("tanh")
    reset_after: bool = False


@dataclass(frozen=True)
class Lstm(Operator):
    """Gates: input, forget, candidate, output. Output 2 is the last cell state.

    Optional inputs from 4: the cell state, the peephole weights, a projection's weights and bias,
    and the weights and bias of layer normalization.
    """

    recurrence: Recurrence = Recurrence()
    gate: GateActivation = GateActivation("sigmoid")
    candidate: GateActivation = GateActivation("tanh")
    output: GateActivation = GateActivation("tanh")
    coupling: Literal["none", "input_from_forget", "forget_from_input"] = "none"
    cell_bounds: Clamp = Clamp()
    projection_bounds: Clamp = Clamp()
    gate_scales: Sequence[float] = ()
    cell_output: Quantization | None = None


@dataclass(frozen=True)
class Cast(Operator):
    """`saturate` is for the 8-bit floats, and `rounding` for float8_e8m0fnu."""

    dtype: npt.DTypeLike
    saturate: bool = True
    rounding: Literal["up", "down", "nearest"] = "up"


@dataclass(frozen=True)
class Quantize(Operator):
    dtype: npt.DTypeLike
    quantization: Quantization


@dataclass(frozen=True)
class Dequantize(Operator):
    dtype: npt.DTypeLike = "float32"


@dataclass(frozen=True)
class QuantizeLinear(Operator):
    """Inputs: data, scales, optional zero points. The result carries no quantization."""

    dtype: npt.DTypeLike = "uint8"
    axis: int = -1
    block_size: int = 1
    saturate: bool = True


@dataclass(frozen=True)
class DequantizeLinear(Operator):
    """Inputs: data, optional scales, optional zero points."""

    dtype: npt.DTypeLike = "float32"
    axis: int = -1
    block_size: int = 1


@dataclass(frozen=True)
class PackCodes(Operator):
    radix: int = 16
    group_size: int = 1
    axis: int = -1
    dtype: npt.DTypeLike = "uint8"


@dataclass(frozen=True)
class UnpackCodes(Operator):
    """Inputs: the words, and the number of codes along `axis`."""

    radix: int = 16
    group_size: int = 1
    axis: int = -1


@dataclass(frozen=True)
class DequantizePacked(Operator):
    """`format` is one of GGUF's block layouts, named as in ONNX: "gguf:q4_0"."""

    format: str


@dataclass(frozen=True)
class Reinterpret(Operator):
    """The same bytes in another encoding of the same width."""

    dtype: npt.DTypeLike
    quantization: Quantization | None = None


@dataclass(frozen=True)
class Reshape(Operator):
    """Inputs: data, and the new shape, in which one dimension may be -1."""

    zero_copies_dimension: bool = False


@dataclass(frozen=True)
class Flatten(Operator):
    axis: int = 1


@dataclass(frozen=True)
class Squeeze(Operator):
    """Inputs: data, optional axes."""


@dataclass(frozen=True)
class Unsqueeze(Operator):
    """Inputs: data, axes."""


@dataclass(frozen=True)
class Shape(Operator):
    begin: int = 0
    end: int = 2**31 - 1
    dtype: npt.DTypeLike = "int64"


@dataclass(frozen=True)
class Rank(Operator):
    dtype: npt.DTypeLike = "int32"


@dataclass(frozen=True)
class Transpose(Operator):
    permutation: Sequence[int] = ()


@dataclass(frozen=True)
class Concat(Operator):
    axis: int = 0


@dataclass(frozen=True)
class Split(Operator):
    """Inputs: data, optional sizes."""

    axis: int
    count: int


@dataclass(frozen=True)
class Slice(Operator):
    """Inputs: data, starts, ends, optional axes, optional steps."""


@dataclass(frozen=True)
class Pad(Operator):
    """Inputs: data, the amounts before each axis and then after, optional value, optional axes."""

    mode: Literal["constant", "reflect", "symmetric", "edge", "wrap"] = "constant"


@dataclass(frozen=True)
class Gather(Operator):
    """Inputs: data, indices."""

    axis: int = 0
    batch_axes: int = 0


@dataclass(frozen=True)
class Expand(Operator):
    """Inputs: data, shape."""


@dataclass(frozen=True)
class Reduce(Operator):
    """Inputs: data, optional axes."""

    function: Literal["sum", "mean", "product", "minimum", "maximum"]
    keep_axes: bool = False
    empty_means_all: bool = False


@dataclass(frozen=True)
class ArgReduce(Operator):
    smallest: bool = False
    axis: int = -1
    keep_axis: bool = False
    last_of_ties: bool = False
    dtype: npt.DTypeLike = "int64"


@dataclass(frozen=True)
class Softmax(Operator):
    axis: int = -1
    beta: float = 1
    logarithm: bool = False


@dataclass(frozen=True)
class Resize(Operator):
    """Inputs: data, optional region, and one of scales (input 2) and sizes (input 3)."""

    axes: Sequence[int] = ()
    interpolation: Literal["nearest", "linear", "cubic"] = "nearest"
    mapping: Literal[
        "half_pixel", "half_pixel_symmetric", "half_pixel_or_zero", "half_pixel_unshifted",
        "align_corners", "asymmetric", "crop_and_resize",
    ] = "half_pixel"  # fmt: skip
    rounding: Literal["half_down", "half_up", "floor", "ceil"] = "half_down"
    aspect_ratio: Literal["stretch", "not_larger", "not_smaller"] = "stretch"
    antialias: bool = False
    exclude_outside: bool = False
    cubic_coefficient: float = -0.75
    extrapolation: float = 0
    float32_positions: bool = False


@dataclass(frozen=True)
class TransposedConvolution(Operator):
    """Inputs: as for `Convolution`."""

    window: Window = Window()
    groups: int = 1
    output_padding: Sequence[int] = ()
    output_size: Sequence[int] = ()


@dataclass(frozen=True)
class Compare(Operator):
    relation: Literal["equal", "not_equal", "less", "less_or_equal", "greater", "greater_or_equal"]


@dataclass(frozen=True)
class Select(Operator):
    """Inputs: a condition, the values where it holds, and those where it does not."""


@dataclass(frozen=True)
class Tile(Operator):
    """Inputs: data, repeats."""


@dataclass(frozen=True)
class GatherElements(Operator):
    """Inputs: data, indices."""

    axis: int = 0


@dataclass(frozen=True)
class GatherNd(Operator):
    """Inputs: data, indices."""

    batch_axes: int = 0


@dataclass(frozen=True)
class ScatterElements(Operator):
    """Inputs: data, indices, updates."""

    axis: int = 0
    function: Literal["replace", "add", "multiply", "minimum", "maximum"] = "replace"


@dataclass(frozen=True)
class ScatterNd(Operator):
    """Inputs: data, indices, updates."""

    function: Literal["replace", "add", "multiply", "minimum", "maximum"] = "replace"


@dataclass(frozen=True)
class Assert(Operator):
    """Inputs: data, booleans. Gives the data if all are true, and otherwise fails."""

    message: str = ""


@dataclass(frozen=True)
class Bitcast(Operator):
    """The same bytes in a type of another width, which adds or removes a last axis."""

    dtype: npt.DTypeLike = "uint8"


@dataclass(frozen=True)
class RandomBits(Operator):
    """Inputs: a uint64 state, a count. Outputs: the next state, that many uint32 words."""

    generator: Literal["philox", "threefry"] = "philox"


@dataclass(frozen=True)
class DetectionPostProcess(Operator):
    """Inputs: offsets, scores, anchors. Outputs: boxes, classes, scores, their number."""

    classes: int = 1
    max_detections: int = 1
    per_class: bool = False
    classes_per_detection: int = 1
    detections_per_class: int = 100
    score_threshold: float = 0.0
    overlap_threshold: float = 0.5
    y_scale: float = 1.0
    x_scale: float = 1.0
    height_scale: float = 1.0
    width_scale: float = 1.0


@dataclass(frozen=True)
class Range(Operator):
    """Inputs: start, limit, step."""


@dataclass(frozen=True)
class CumulativeSum(Operator):
    """Inputs: data, axis."""

    exclusive: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class TopK(Operator):
    """Inputs: data, k. Outputs: values, indices."""

    axis: int = -1
    smallest: bool = False


@dataclass(frozen=True)
class NonZero(Operator):
    """Inputs: data, and how many of its elements are not zero."""


@dataclass(frozen=True)
class CumulativeReduce(Operator):
    """Inputs: data, axis."""

    function: Literal["product", "log_sum_exp"] = "product"
    exclusive: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class NonMaxSuppression(Operator):
    """Inputs: boxes, scores, most boxes for a class; optional overlap limit, score floor, sigma.

    Outputs: the boxes' indices, padded with -1, and their scores.
    """

    centered_boxes: bool = False
    drop_at_limit: bool = False


@dataclass(frozen=True)
class Unique(Operator):
    """Outputs: first positions, each slice's owner, counts, and the number of distinct slices."""

    axis: int = 0
    sorted: bool = False


@dataclass(frozen=True)
class FourierTransform(Operator):
    """Inputs: data [..., 1 or 2], optional length, optional axis."""

    inverse: bool = False
    one_sided: bool = False


@dataclass(frozen=True)
class Random(Operator):
    """Inputs: a shape, and optionally an int64 position that picks one of a seed's sequences.

    By default that is the number of the context's run, so each run gives new numbers.
    """

    distribution: Literal["uniform", "normal"] = "uniform"
    dtype: npt.DTypeLike = "float32"
    seed: int | None = None


@dataclass(frozen=True)
class GridSample(Operator):
    """Inputs: data [N, spatial..., C], grid [N, positions..., spatial axes]."""

    interpolation: Literal["nearest", "linear", "cubic"] = "linear"
    units: Literal["edges", "centers", "pixels"] = "edges"
    border: Literal["zeros", "edge", "reflect"] = "zeros"


@dataclass(frozen=True)
class RegionPooling(Operator):
    """Inputs: data [N, H, W, C], boxes [R, 4], each box's image [R]."""

    function: Literal["aligned_average", "aligned_max", "max"] = "aligned_average"
    height: int = 1
    width: int = 1
    scale: float = 1
    samples: int = 0
    half_pixel: bool = True


@dataclass(frozen=True)
class Determinant(Operator):
    """Input: square matrices."""


@dataclass(frozen=True)
class LinearAttention(Operator):
    """Inputs: queries, keys, values; optional state, decay, rate. Outputs: results, last state."""

    all_states: bool = False
