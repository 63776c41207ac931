"""A TFLite model as a whole: tensors, buffers, ports and operator codes."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from comparison import assert_outputs, refusal
from tflite_models import OneOperator, add_operator, add_tensor, fed, result, serialize, stored

X, ADDEND = fed("f4", 1, 2000), stored("f4", 2000)


@pytest.fixture
def model():
    """t2 = t0 + t1, where t1 is a constant."""
    return OneOperator("ADD", [X, ADDEND]).model()


def test_only_the_signatures_unknown_dimensions_may_change(run_model, model):
    batch = np.tile(X.array, (3, 1))
    with pytest.raises(RuntimeError, match=r"\[1, 2000\]"):
        run_model(serialize(model), [batch], "--backends", "reference")
    model.subgraphs[0].tensors[0].shapeSignature = [-1, 2000]
    assert_outputs(run_model, serialize(model), [batch], [batch + ADDEND.array])


def test_a_buffer_may_follow_the_flatbuffer(run_model, tenon, tmp_path, model):
    buffer = model.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, 1001, ADDEND.array.nbytes
    contents = serialize(model).ljust(1001, b"\0") + ADDEND.array.tobytes()
    assert_outputs(run_model, contents, [X.array], [X.array + ADDEND.array])
    assert "truncated" in refusal(tenon, tmp_path / "model", contents[:-1])


def test_an_old_file_has_only_the_narrow_operator_code(run_model, model):
    model.operatorCodes[0].deprecatedBuiltinCode = schema.BuiltinOperator.SUB
    assert_outputs(run_model, serialize(model), [X.array], [X.array - ADDEND.array])


def test_ports_with_one_name_stay_apart(run_model):
    other = fed("f4", 2000)
    model = OneOperator("SUB", [X, other]).model()
    for tensor in model.subgraphs[0].tensors:
        tensor.name = "same"
    assert_outputs(run_model, serialize(model), [X.array, other.array], [X.array - other.array])


def test_everything_unsupported_is_listed_at_once(tenon, tmp_path, model):
    for name in ("SKIP_GRAM", "SKIP_GRAM", "Homemade", "STABLEHLO_SORT", "ABS"):
        last = add_tensor(model, result("f4"), False)
        add_operator(model, name, [last - 1], [last])
    model.subgraphs[0].tensors[last].type = schema.TensorType.COMPLEX64
    message = refusal(tenon, tmp_path / "model", serialize(model))
    assert "operators: Homemade, SKIP_GRAM (2 uses), STABLEHLO_SORT;" in message
    assert "(ABS): the type COMPLEX64 is not supported" in message
    assert message.count("COMPLEX64") == 1


def tensor(model):
    return model.subgraphs[0].tensors[1]


def operator(model):
    return model.subgraphs[0].operators[0]


@pytest.mark.parametrize(
    ("part", "field", "value", "words"),
    [
        (lambda model: model, "version", 4, "schema version 4"),
        (lambda model: model, "subgraphs", [], "no subgraph"),
        (lambda model: model.operatorCodes[0], "builtinCode", 9999, "operator number 9999"),
        (lambda model: model.subgraphs[0], "outputs", [3], "tensor 3 of 3"),
        (tensor, "buffer", 7, "buffer 7 of 2"),
        (tensor, "buffer", 0, "has no values"),
        (tensor, "shape", [2**15, 2**15], "holds 8000 bytes"),
        (tensor, "shape", [-2], "negative"),
        (tensor, "type", 99, "type number 99"),
        (tensor, "sparsity", schema.SparsityParametersT(), "sparse layout"),
        (operator, "opcodeIndex", 1, "operator code 1 of 1"),
        (operator, "inputs", [0, -2], "tensor -2"),
        (operator, "inputs", [0, -1], "input 1 is missing"),
        (operator, "inputs", [0, 2], "no earlier operator computes it"),
        (operator, "outputs", [0], "defined twice"),
        (operator, "outputs", [], "no outputs"),
    ],
)
def test_a_broken_graph_is_refused(tenon, tmp_path, model, part, field, value, words):
    setattr(part(model), field, value)
    assert words in refusal(tenon, tmp_path / "model", serialize(model))


def test_a_small_file_cannot_describe_an_enormous_one(tenon, tmp_path, model):
    class Shared(schema.TensorT):
        """Written once, however often it is listed."""

        offset = None

        def Pack(self, builder):
            self.offset = self.offset or super().Pack(builder)
            return self.offset

    shared = Shared()
    shared.shape = np.ones(20_000, np.int32)
    model.subgraphs[0].tensors += [shared] * 20_000
    assert "too many times" in refusal(tenon, tmp_path / "model", serialize(model))
