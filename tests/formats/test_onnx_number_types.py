"""The floats of 8 bits or fewer and the integers of fewer than 8, against ml_dtypes."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import Fed, make_model, node

import tenon
from tenon import ops

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
SIGNED_FLOATS = [*FLOAT8, "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
NARROW = [*SIGNED_FLOATS, "float8_e8m0fnu", *INTEGERS]


def every_value(name):
    limits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(name)
    return np.arange(2**limits.bits, dtype=np.uint8).view(name)


def code_of(name):
    return helper.np_dtype_to_tensor_dtype(np.dtype(name))


def cast(x, name, **attributes):
    case = node("Cast", 28, Fed(x), to=code_of(name), **attributes)
    (y,) = tenon.load(case.model().SerializeToString()).run([x]).values()
    assert y.dtype == name
    return y


def assert_same_numbers(actual, expected):
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(
        np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
    )


@pytest.mark.parametrize("name", NARROW)
def test_every_value_widens_exactly(name):
    assert_same_numbers(cast(every_value(name), "float32"), every_value(name))


@pytest.mark.parametrize("name", INTEGERS)
def test_the_spare_bits_of_an_integer_are_ignored(name):
    values = every_value(name)
    noisy = (values.view(np.uint8) | (256 - len(values))).view(name)
    np.testing.assert_array_equal(cast(noisy, "int32"), values.astype(np.int32))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", SIGNED_FLOATS)
def test_every_float16_rounds_to_the_nearest_narrow_float(name, saturate):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = x if name in FLOAT8 else x[~np.isnan(x)]
    largest = float(ml_dtypes.finfo(name).max)
    with np.errstate(invalid="ignore", over="ignore"):
        x = np.concatenate([x, np.nextafter(x, np.float32(np.inf))])
        expected = (np.clip(x, -largest, largest) if saturate else x).astype(name)
    assert_same_numbers(cast(x, name, saturate=saturate), expected)


def test_saturating_to_the_same_type_removes_infinities():
    x = np.float32([np.inf, -np.inf, 2]).astype("float8_e5m2")
    assert_same_numbers(cast(x, "float8_e5m2"), np.float32([57344, -57344, 2]))


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_powers_of_two_round_as_asked(mode):
    x = np.ldexp(np.float32([[1], [1.01], [1.49], [1.5], [1.99]]), np.arange(-126, 127, 7))
    assert_same_numbers(
        cast(x, "float8_e8m0fnu", round_mode=mode), numpy_helper.to_float8e8m0(x, True, mode)
    )


def test_powers_of_two_out_of_range_follow_the_specification():
    x = np.float32([0, 1e-40, 3e38, np.inf, np.nan])
    ends = [2.0**-127, 2.0**-127, 2.0**127, 2.0**127, np.nan]
    assert_same_numbers(cast(x, "float8_e8m0fnu"), np.array(ends))
    assert np.isnan(cast(x, "float8_e8m0fnu", saturate=0, round_mode="nearest")).all()


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_wrap_and_floats_out_of_range_become_zero(name):
    limits = ml_dtypes.iinfo(name)
    whole = np.arange(-20, 20, dtype=np.int32)
    wrapped = (whole - limits.min) % 2**limits.bits + limits.min
    np.testing.assert_array_equal(cast(whole, name).astype(np.int32), wrapped)
    x = np.append(whole * np.float32(0.9), np.float32([np.nan, np.inf]))
    fits = (np.trunc(x) >= limits.min) & (np.trunc(x) <= limits.max)
    np.testing.assert_array_equal(cast(x, name).astype(np.int32), np.where(fits, np.trunc(x), 0))


@pytest.mark.parametrize("count", [1, 7, 20001])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", NARROW)
def test_stored_tensors_are_unpacked(name, raw, count):
    values = every_value(name)
    values = np.resize(values[np.isfinite(values.astype(np.float32))][::-1], count)
    tensor = helper.make_tensor("w", code_of(name), [count], values, raw=raw)
    model = make_model([helper.make_node("Identity", ["w"], ["y"])], [], ["y"], [tensor], 28)
    y = tenon.load(model.SerializeToString()).run()["y"]
    assert y.dtype == name
    assert_same_numbers(y, numpy_helper.to_array(tensor))


def test_packed_data_of_the_wrong_length_is_refused():
    tensor = TensorProto(name="w", data_type=TensorProto.INT4, dims=[5], raw_data=bytes(5))
    model = make_model([helper.make_node("Identity", ["w"], ["y"])], [], ["y"], [tensor], 21)
    with pytest.raises(tenon.Error, match=r"holds 5 bytes.* takes 3"):
        tenon.load(model.SerializeToString())


AXIS = np.int64([0])
LAYERS = [
    (ops.Unary("abs"), lambda x: [x]),
    (ops.Clamp(1, 1.5), lambda x: [x]),
    (ops.Binary("maximum"), lambda x: [x, x[::-1]]),
    (ops.Binary("multiply"), lambda x: [x, np.ones_like(x)]),
    (ops.Compare("less"), lambda x: [x, x[::-1]]),
    (ops.Reduce("minimum"), lambda x: [x]),
    (ops.ArgReduce(smallest=True), lambda x: [x]),
    (ops.ArgReduce(), lambda x: [x]),
    (ops.TopK(), lambda x: [x, np.int64([2])]),
    (ops.Pooling("max", (2,)), lambda x: [x.reshape(1, -1, 1)]),
    (ops.MatMul(), lambda x: [x[None], np.eye(4).astype(x.dtype)]),
    (ops.Transpose(), lambda x: [x.reshape(2, 2)]),
    (ops.Gather(), lambda x: [x, AXIS]),
    (ops.Pad("edge"), lambda x: [x, np.int64([1, 2])]),
]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", [*SIGNED_FLOATS, "int4", "int2"])
def test_layers_compute_on_the_numbers_and_not_on_their_bits(name, backend):
    def run(op, first, *rest):
        network = tenon.Network()
        tensor = network.add_input("x", first.dtype, first.shape)
        network.add_output("y", network.add(op, tensor, *rest))
        return tenon.compile(network, backends=[backend]).run(first)["y"].astype(np.float64)

    wide = np.array([1, -1, 0, 1], np.int32 if name in INTEGERS else np.float32)
    for op, operands in LAYERS:
        actual = run(op, *operands(wide.astype(name)))
        np.testing.assert_array_equal(actual, run(op, *operands(wide)), str(op))


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "int4"])
def test_the_command_takes_opaque_bytes_as_the_input_s_type(run_model, name):
    x = every_value(name)
    (y,) = run_model(node("Identity", 21, Fed(x)).model().SerializeToString(), [x])
    assert_same_numbers(y.view(name), x)
    for model_takes, given in [(np.uint8(x.view(np.uint8)), x), (x, x.view(np.uint8))]:
        with pytest.raises(RuntimeError, match=f"astype\\('{model_takes.dtype.name}'\\)"):
            run_model(node("Identity", 21, Fed(model_takes)).model().SerializeToString(), [given])


def test_ml_dtypes_is_imported_only_for_its_own_types():
    script = """
import sys, numpy, tenon
def run(dtype):
    network = tenon.Network()
    network.add_output("y", network.add(tenon.ops.Cast(dtype), network.add_input("x", "f4", [1])))
    return tenon.compile(network).run(numpy.float32([3]))["y"]
assert run("int8") == 3 and "ml_dtypes" not in sys.modules
assert run("int4").dtype.name == "int4" and run("bfloat16") == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)
