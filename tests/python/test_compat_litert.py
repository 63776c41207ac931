"""Each program runs on LiteRT's interpreter and on Tenon's stand-in, and must see the same."""

from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import interpreter as original
from ai_edge_litert import schema_py_generated as schema

import tenon
import tenon.compat.litert as stand_in

# The tensors' indices, which differ from the ports' positions.
SUM, B, STEPS, A, REAL, COUNT = range(6)


def make(table, **fields):
    value = table()
    vars(value).update(fields)
    return value


def sample(open_batch=False, rows=1, signatures=("serve",)):
    """sum = a + b, and real = dequantized steps. count is an input and an output."""

    def tensor(name, kind, scale=None):
        entry = make(schema.TensorT, name=name, shape=[rows, 3])
        entry.type = getattr(schema.TensorType, kind)
        entry.shapeSignature = [-1, 3] if open_batch else None
        if scale:
            entry.quantization = make(schema.QuantizationParametersT, scale=[scale], zeroPoint=[3])
        return entry

    def aliases(**indices):
        return [make(schema.TensorMapT, name=k, tensorIndex=v) for k, v in indices.items()]

    graph = make(schema.SubGraphT, inputs=[A, B, STEPS, COUNT], outputs=[REAL, SUM, COUNT])
    graph.tensors = [
        tensor("sum", "FLOAT32"),
        tensor("b", "FLOAT32"),
        tensor("steps", "INT8", 0.25),
        tensor("a", "FLOAT32"),
        tensor("real", "FLOAT32"),
        tensor("count", "INT32", 0.1),
    ]
    graph.operators = [
        make(schema.OperatorT, opcodeIndex=0, inputs=[A, B], outputs=[SUM]),
        make(schema.OperatorT, opcodeIndex=1, inputs=[STEPS], outputs=[REAL]),
    ]
    model = make(schema.ModelT, version=3, subgraphs=[graph], buffers=[schema.BufferT()])
    model.description = "a sample"
    model.operatorCodes = [
        make(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, version=version)
        for code, version in [
            (schema.BuiltinOperator.ADD, 1),
            (schema.BuiltinOperator.DEQUANTIZE, 2),
        ]
    ]
    model.signatureDefs = [
        make(
            schema.SignatureDefT,
            signatureKey=name,
            inputs=aliases(right=B, left=A, q=STEPS, n=COUNT),
            outputs=aliases(total=SUM, level=REAL),
        )
        for name in signatures
    ]
    return model


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else value


def details(interpreter):
    return interpreter.get_input_details(), interpreter.get_output_details()


def values_for(port, shape):
    return (np.arange(np.prod(shape)).reshape(shape) + port["index"]).astype(port["dtype"])


def invoke(interpreter):
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], values_for(port, port["shape"]))
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def describes(interpreter):
    before = details(interpreter)
    interpreter.allocate_tensors()
    return before, details(interpreter), interpreter.get_tensor_details()


def runs(interpreter):
    interpreter.allocate_tensors()
    first = invoke(interpreter)
    a = np.full_like(interpreter.get_tensor(A), 9)
    interpreter.set_tensor(A, a)
    a[...] = 0
    interpreter.reset_all_variables()
    interpreter.invoke()
    return first, interpreter.get_tensor(SUM)


def uses_memory_in_place(interpreter):
    interpreter.allocate_tensors()
    a, total = interpreter.tensor(A), interpreter.tensor(SUM)
    invoke(interpreter)
    a()[0] = [7, 8, 9]
    interpreter.invoke()
    return total().copy()


def resizes(interpreter):
    seen = []
    for shape in [4, 3], [2, 2, 5], [1, 3]:
        for port in interpreter.get_input_details():
            interpreter.resize_tensor_input(port["index"], shape)
        interpreter.allocate_tensors()
        seen += [details(interpreter), invoke(interpreter)]
    return seen


def resizes_strictly(interpreter):
    refused = []
    for shape in [5, 3], [1, 4], [3]:
        try:
            interpreter.resize_tensor_input(STEPS, shape, strict=True)
        except RuntimeError:
            refused.append(shape)
    return refused


def calls_a_signature(interpreter):
    runner = interpreter.get_signature_runner()
    ports = runner.get_input_details()
    seen = [interpreter.get_signature_list(), ports, runner.get_output_details()]
    for rows in 1, 4, 2:
        seen.append(runner(**{name: values_for(port, (rows, 3)) for name, port in ports.items()}))
    return seen


@pytest.mark.parametrize(("open_batch", "rows"), [(False, 1), (True, 1), (True, 2)])
@pytest.mark.parametrize(
    "program", [describes, runs, uses_memory_in_place, resizes, resizes_strictly, calls_a_signature]
)
def test_a_program_sees_the_same(program, open_batch, rows):
    model = serialize(sample(open_batch, rows))
    ours, theirs = (program(m.Interpreter(model_content=model)) for m in (stand_in, original))
    assert plain(ours) == plain(theirs)


@pytest.fixture(params=[stand_in, original], ids=["tenon", "original"])
def litert(request):
    return request.param


def test_both_refuse_wrong_calls(litert, tmp_path):
    content = serialize(sample(signatures=("one", "two")))
    for arguments in [
        {},
        {"model_path": str(tmp_path / "missing")},
        {"model_content": b"not a model at all"},
        {"model_content": content, "num_threads": 0},
    ]:
        with pytest.raises(ValueError):
            litert.Interpreter(**arguments)
    interpreter = litert.Interpreter(model_content=content)
    row = np.zeros((1, 3), np.float32)
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    with pytest.raises(ValueError):
        interpreter.set_tensor(A, row)
    interpreter.allocate_tensors()
    for index, value in (A, row[0]), (A, row[:, :1]), (A, row.tolist()), (STEPS, row), (99, row):
        with pytest.raises(ValueError):
            interpreter.set_tensor(index, value)
    for key in None, "three":
        with pytest.raises(ValueError):
            interpreter.get_signature_runner(key)
    with pytest.raises(ValueError):
        interpreter.get_signature_runner("two")(left=row)
    interpreter.resize_tensor_input(A, [1, 4])
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    with pytest.raises(RuntimeError):
        interpreter.allocate_tensors()


def test_both_resize_after_the_file_is_gone(litert, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(serialize(sample()))
    resolver = litert.OpResolverType.BUILTIN_REF
    interpreter = litert.Interpreter(str(path), None, None, 2, resolver)
    path.unlink()
    interpreter.resize_tensor_input(A, [2, 3])
    interpreter.allocate_tensors()
    assert invoke(interpreter)[1].tolist() == [[4, 6, 8], [7, 9, 11]]


@pytest.mark.parametrize("case", ["resnet8_f32", "face_detect_short_fp16", "mobilenet_v2_uint8"])
def test_published_models_are_described_alike(case, shared_data):
    path = str(shared_data / "cases/core" / case / "model.tflite")
    ours, theirs = stand_in.Interpreter(path), original.Interpreter(path)
    theirs.allocate_tensors()
    assert plain(details(ours)) == plain(details(theirs))
    assert ours.get_signature_list() == theirs.get_signature_list()


def test_an_array_is_copied_whatever_its_layout():
    interpreter = stand_in.Interpreter(model_content=serialize(sample(rows=3)))
    interpreter.allocate_tensors()
    values = np.arange(9, dtype=np.float32).reshape(3, 3)
    unaligned = np.frombuffer(b" " + values.tobytes(), np.float32, offset=1).reshape(3, 3)
    for given in values, values.T, values[::-1], values.astype(">f4"), unaligned:
        interpreter.set_tensor(A, given)
        assert interpreter.get_tensor(A).tolist() == given.tolist()
        assert not np.shares_memory(interpreter.tensor(A)(), given)
    for wrong in values.view(np.int32), values.reshape(1, 9), values[None], None:
        with pytest.raises(ValueError, match=r"must be float32\[3, 3\]"):
            interpreter.set_tensor(A, wrong)


def test_a_runner_allocates_after_a_resize_that_it_did_not_make():
    interpreter = stand_in.Interpreter(model_content=serialize(sample(open_batch=True)))
    runner, row = interpreter.get_signature_runner(), np.ones((1, 3), np.float32)
    inputs = {"left": row, "right": row, "q": row.astype(np.int8), "n": row.astype(np.int32)}
    assert runner(**inputs)["total"].tolist() == [[2, 2, 2]]
    interpreter.resize_tensor_input(B, [2, 3])
    assert runner(**inputs | {"right": 2 * row})["total"].tolist() == [[3, 3, 3]]


def test_what_is_not_offered_is_refused():
    content = serialize(sample())
    with pytest.raises(NotImplementedError, match="preserve_all_tensors"):
        stand_in.Interpreter(model_content=content, experimental_preserve_all_tensors=True)
    with pytest.raises(NotImplementedError, match="delegates"):
        stand_in.Interpreter(model_content=content, experimental_delegates=[object()])
    with pytest.raises(ValueError, match="cannot load LiteRT delegates"):
        stand_in.load_delegate("libedgetpu.so.1")
    with pytest.raises(NotImplementedError, match="main subgraph"):
        stand_in.Interpreter(model_content=content).get_tensor(SUM, subgraph_index=1)
    with pytest.raises(AttributeError, match="num_subgraphs"):
        stand_in.Interpreter(model_content=content).num_subgraphs()
    with pytest.raises(ValueError, match="not a TFLite model"):
        stand_in.Interpreter(Path(__file__).parents[2] / "examples/digits/model.onnx")


def test_a_network_lists_the_signatures_that_it_can_serve():
    model = sample(signatures=("serve", "elsewhere", "inner"))
    model.signatureDefs[1].subgraphIndex = 1
    model.signatureDefs[2].outputs[0].tensorIndex = 2**31
    network = tenon.Network.load(serialize(model))
    inputs, outputs = {"left": 0, "right": 1, "q": 2, "n": 3}, {"level": 0, "total": 1}
    assert network.signatures == (
        tenon.Signature("serve", inputs, outputs, network.inputs, network.outputs),
    )
    assert network.metadata["description"] == "a sample"


def test_input_shapes_replace_the_files_and_take_the_blame_for_a_misfit():
    model = sample()
    network = tenon.Network.load(serialize(model), input_shapes={"steps": [None, 7, 2]})
    assert [port.shape for port in network.outputs] == [(None, 7, 2), (1, 3), (1, 3)]
    with pytest.raises(tenon.InvalidArgumentError, match="no input 'sum'"):
        tenon.Network.load(serialize(model), input_shapes={"sum": [1]})
    with pytest.raises(tenon.InvalidArgumentError, match="cannot take the given input shapes"):
        tenon.Network.load(serialize(model), input_shapes={"a": [1, 4]})
    model.subgraphs[0].outputs = []
    with pytest.raises(tenon.Error, match="not a valid TFLite model"):
        tenon.Network.load(serialize(model), input_shapes={"a": [1, 4]})


def test_a_damaged_file_is_named_by_its_path(tmp_path):
    (tmp_path / "cut.tflite").write_bytes(b"")
    with pytest.raises(ValueError, match=r"cannot load \S+cut.tflite: it is empty"):
        stand_in.Interpreter(model_path=tmp_path / "cut.tflite")
