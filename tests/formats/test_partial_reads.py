"""A large file is read in parts, and must load as its bytes do from memory, damaged or not."""

import armnn_models
import numpy as np
import onnx
import onnx_models
import pytest
import tflite_models

import tenon

# Each weight is longer than two of the blocks that are read, and every byte of it is 0x3C.
WIDTH, LAYERS = 5000, 8
WEIGHTS = np.frombuffer(b"\x3c" * 4 * WIDTH, np.float32)


def onnx_chain():
    """Weights as initializers and in nodes, in turn."""
    nodes, initializers = [], []
    for k in range(LAYERS):
        weights = onnx.numpy_helper.from_array(WEIGHTS, f"w{k}")
        if k % 2:
            initializers.append(weights)
        else:
            nodes.append(onnx.helper.make_node("Constant", [], [f"w{k}"], value=weights))
        nodes.append(onnx.helper.make_node("Add", [f"x{k}", f"w{k}"], [f"x{k + 1}"]))
    ports = [onnx_models.declare(f"x{k}", WEIGHTS) for k in (0, LAYERS)]
    graph = onnx.helper.make_graph(nodes, "chain", ports[:1], ports[1:], initializers)
    opsets = [onnx.helper.make_opsetid("", 19)]
    return onnx.helper.make_model(graph, opset_imports=opsets).SerializeToString()


def tflite_chain():
    weights = tflite_models.Tensor(WEIGHTS)
    operands = [tflite_models.Tensor(WEIGHTS, is_fed=True), weights]
    model = tflite_models.OneOperator("ADD", operands).model()
    graph = model.subgraphs[0]
    for _ in range(LAYERS - 1):
        inputs = [graph.outputs[0], tflite_models.add_tensor(model, weights, True)]
        graph.outputs = [tflite_models.add_tensor(model, weights, False)]
        tflite_models.add_operator(model, "ADD", inputs, graph.outputs)
    return tflite_models.serialize(model)


def armnn_chain():
    model = armnn_models.Model()
    x = model.input(armnn_models.info(WEIGHTS.shape))
    for _ in range(LAYERS):
        x = model.add("Addition", [x, model.constant(armnn_models.tensor(WEIGHTS))])
    model.output(x)
    return model.serialize()


def outcome(model):
    """The outputs' bytes, or the error without the model's name."""
    try:
        engine = tenon.load(model, threads=1, max_memory_bytes=64 << 20)
        return [array.tobytes() for array in engine.run([WEIGHTS]).values()]
    except tenon.Error as error:
        name = "the model in memory"
        return error.code, str(error) if isinstance(model, bytes) else str(error).replace(
            f"'{model}'", name
        )


@pytest.mark.parametrize("chain", [onnx_chain, tflite_chain, armnn_chain])
@pytest.mark.long
def test_a_file_loads_as_its_bytes_do(tmp_path, chain):
    whole, path = chain(), tmp_path / "model"
    assert len(whole) > 128 << 10
    path.write_bytes(whole)
    (output,) = outcome(path)
    np.testing.assert_allclose(np.frombuffer(output, "f4"), (LAYERS + 1) * WEIGHTS, rtol=1e-6)

    structure = np.flatnonzero(np.frombuffer(whole, np.uint8) != 0x3C)
    random = np.random.default_rng(0)
    refusals = 0
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[random.choice(structure)] = random.integers(256)
        path.write_bytes(damaged)
        expected = outcome(bytes(damaged))
        assert outcome(path) == expected
        refusals += isinstance(expected, tuple)
    assert 0 < refusals < 200
