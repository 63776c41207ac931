"""The parts of a case, and running one in both runtimes."""

from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from comparison import TOLERANCES
from tflite_models import (
    OneOperator,
    Tensor,
    add_operator,
    add_tensor,
    result,
    run_litert,
    serialize,
)

import tenon

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(1, 6)

# A kind is a type, with a quantization if it starts with q.
KINDS = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f64": np.float64,
    "c64": np.complex64,
    "q8": np.int8,
    "qu8": np.uint8,
    "q16": np.int16,
    "i4": ml_dtypes.int4,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
    "i32": np.int32,
    "u32": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "bool": np.bool_,
}
ZERO_POINTS = {"q8": -5, "qu8": 120, "q16": 0}


def scale_of(kind, scale):
    """`scale` suits 8 bits."""
    return scale / 256 if kind == "q16" else scale


def given(values, dtype="i4"):
    return Tensor(np.array(values, dtype), is_fed=True)


def constant(values, dtype="i4"):
    return Tensor(np.array(values, dtype))


def fixed(tensor):
    return replace(tensor, is_fed=False)


def data(kind, *shape, scale=0.02, positive=False, seed=0):
    """An input. Quantized ones span their type, and other integers are small."""
    generator = np.random.default_rng([seed, *shape])
    dtype = np.dtype(KINDS[kind])
    if kind in ZERO_POINTS:
        zero_point, limits = ZERO_POINTS[kind], np.iinfo(dtype)
        low = zero_point + limits.max // 8 if positive else limits.min
        values = generator.integers(low, limits.max, shape, endpoint=True)
        return Tensor(np.array(values, dtype), scale_of(kind, scale), zero_point, is_fed=True)
    if kind == "bool":
        values = generator.random(shape) < 0.5
    elif kind[0] in "iu":
        values = generator.integers(1 if positive else 0 if kind[0] == "u" else -7, 8, shape)
    else:
        values = generator.uniform(0.5 if positive else -2, 2, shape)
        values = values + 1j * generator.uniform(-2, 2, shape) if kind == "c64" else values
    return Tensor(np.array(values).astype(dtype), is_fed=True)


def output(kind, scale=0.02, zero_point=None):
    """One result, with another zero point than the inputs'."""
    if kind not in ZERO_POINTS:
        return [result(KINDS[kind])]
    if zero_point is None or kind == "q16":
        zero_point = {"q8": 3, "qu8": 131, "q16": 0}[kind]
    return [result(KINDS[kind], scale_of(kind, scale), zero_point)]


def like(tensor, count=1):
    return [result(tensor.array.dtype, tensor.scale, tensor.zero_point)] * count


def with_operand(case, slot, operand):
    return replace(case, operands=[*case.operands[:slot], operand, *case.operands[slot + 1 :]])


def plain_form(array):
    """How a port carries a type that LiteRT's or Tenon's ports lack, and the operator between."""
    if array.dtype == np.complex64:
        return np.stack([array.real, array.imag], -1), "BITCAST"
    if array.dtype.type.__module__ == "ml_dtypes":
        return array.astype(np.float32), "CAST"
    return array, None


@dataclass
class Case(OneOperator):
    custom_options: bytes | None = None
    # The names of the operators in subgraph 1, which takes two scalars: one, or none.
    body: list | None = None
    # Operands that LiteRT wants as constants.
    constant_slots: tuple = ()
    # The last results are working space, and not ports.
    scratch_outputs: int = 0
    # For an operator whose reference kernel is at fault.
    resolver: object = OpResolverType.BUILTIN_REF

    def feeds(self):
        return [plain_form(array)[0] for array in super().feeds()]

    def with_computed_operands(self):
        """Axes, shapes, pads and weights all become inputs."""
        first = next(x for x in self.operands if x is not None and x.is_fed)
        operands = [
            x if x is None or slot in self.constant_slots else replace(x, is_fed=True)
            for slot, x in enumerate(self.operands)
        ]
        return replace(self, operands=operands, results=self.results or like(first))

    def model(self, unknown_dimensions=False):
        model = super().model()
        graph = model.subgraphs[0]
        if self.custom_options is not None:
            graph.operators[0].customOptions = list(self.custom_options)
        for port, array in enumerate(super().feeds()):
            plain, bridge = plain_form(array)
            if bridge:
                inner = graph.inputs[port]
                graph.inputs[port] = add_tensor(model, Tensor(plain), False)
                add_operator(model, bridge, [graph.inputs[port]], [inner])
                graph.operators.insert(0, graph.operators.pop())
            # The length of a list of axes or sizes never changes, and nor do scales.
            is_open = unknown_dimensions and (plain.dtype not in (np.int32, np.int64) or port == 0)
            if is_open and graph.tensors[graph.inputs[port]].shape:
                signature = [-1] * array.ndim + [2] * (plain.ndim - array.ndim)
                graph.tensors[graph.inputs[port]].shapeSignature = signature
        graph.outputs = graph.outputs[: len(graph.outputs) - self.scratch_outputs]
        for port, dtype in enumerate(self.result_types()[: len(graph.outputs)]):
            if bridge := plain_form(np.zeros((), dtype))[1]:
                inner, graph.outputs[port] = graph.outputs[port], len(graph.tensors)
                add_tensor(model, result("f4"), False)
                add_operator(model, bridge, [inner], [graph.outputs[port]])
        if self.body is not None:
            self.add_body(model)
        return model

    def result_types(self):
        return [y.array.dtype for y in self.results] if self.results else [super().feeds()[0].dtype]

    def add_body(self, model):
        body = schema.SubGraphT()
        body.tensors, body.operators, body.inputs = [], [], [0, 1]
        body.outputs = [2 if self.body else 1]
        model.subgraphs.insert(0, body)
        for _ in range(3):
            add_tensor(model, result(self.result_types()[0]), False)
        for name in self.body:
            add_operator(model, name, [0, 1], [2])
        model.subgraphs.reverse()

    def expected(self):
        return run_litert(self.model(), self.feeds(), self.resolver)


def assert_model(contents, inputs, expected, steps=0, types=None):
    """On each back end, floats are within a few roundings of `types`, integers within `steps`."""
    for backend in ("reference", "cpu"):
        outputs = tenon.load(contents, backends=[backend], threads=1).run(inputs).values()
        for index, (actual, wanted) in enumerate(zip(outputs, expected, strict=True)):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), backend
            if wanted.dtype.kind == "f":
                is_bfloat = types is not None and types[index] == ml_dtypes.bfloat16
                tolerance = 8 * TOLERANCES[2] if is_bfloat else TOLERANCES[wanted.itemsize]
                np.testing.assert_allclose(actual, wanted, tolerance, tolerance, err_msg=backend)
            elif steps > 0:
                np.testing.assert_allclose(actual, wanted.astype(int), 0, steps, err_msg=backend)
            else:
                np.testing.assert_array_equal(actual, wanted, backend)


def check(case, expected=None):
    """With fixed shapes, with open ones, and with operands that only a run provides."""
    expected = case.expected() if expected is None else expected
    is_quantized = any(
        x is not None and x.scale is not None for x in case.operands + (case.results or [])
    )
    computed = case.with_computed_operands()
    forms = [(case, False), (case, True)]
    forms += [(computed, False)] if len(computed.feeds()) > len(case.feeds()) else []
    for form, unknown_dimensions in forms:
        contents = serialize(form.model(unknown_dimensions))
        steps = case.steps if is_quantized or case.name in AVERAGING else 0
        assert_model(contents, form.feeds(), expected, steps, case.result_types())


# These round also where integers have no scale.
AVERAGING = ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")


def error_of(case):
    """The message with which loading, or else running, the case fails."""
    try:
        tenon.load(serialize(case.model()), threads=1).run(case.feeds())
    except tenon.Error as error:
        return str(error)
    raise AssertionError("it ran")
