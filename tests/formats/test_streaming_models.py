"""Published models that keep state, against their peers step by step. These need the test data."""

import json
import wave

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tenon

STEPS = 100
BACKENDS = [{"strict": True}, {"backends": ["reference"]}]


def read_case(shared_data, name):
    folder = shared_data / "cases/broad" / name
    inputs = [np.load(path) for path in sorted(folder.glob("input_*.npy"))]
    limits = [
        output["atol"] for output in json.loads((folder / "case.json").read_text())["outputs"]
    ]
    return next(folder.glob("model.*")), inputs, limits


@pytest.mark.parametrize("options", BACKENDS)
@pytest.mark.parametrize("name", ["wakeword_okay_nabu_int8", "mnist_lstm_f32", "mnist_lstm_int8"])
def test_state_in_the_context_follows_litert(shared_data, name, options):
    path, (first,), (limit,) = read_case(shared_data, name)
    peer = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    peer.allocate_tensors()
    context = tenon.load(path, **options).create_context()
    states = set()
    for step in range(STEPS):
        x = np.roll(first, step * 7)
        peer.set_tensor(peer.get_input_details()[0]["index"], x)
        peer.invoke()
        (y,) = context.run([x]).values()
        expected = peer.get_tensor(peer.get_output_details()[0]["index"])
        np.testing.assert_allclose(y.astype("f8"), expected, 0, limit, err_msg=f"step {step}")
        states.add(b"".join(state.tobytes() for state in context.save_state().values()))
    assert len(states) > 10


@pytest.mark.parametrize("options", BACKENDS)
@pytest.mark.parametrize("name", ["dtln1", "silero_vad"])
def test_state_that_is_fed_back_follows_onnx_runtime(shared_data, name, options):
    path, inputs, limits = read_case(shared_data, name)
    with wave.open(str(shared_data / "inputs/yes_1000ms.wav")) as file:
        speech = np.frombuffer(file.readframes(16000), "<i2").astype("f4") / 32768
    peer = onnxruntime.InferenceSession(path)
    feeds = dict(zip([port.name for port in peer.get_inputs()], inputs, strict=True))
    signal, state = list(feeds)[:2]
    context = tenon.load(path, **options).create_context()
    context.set_input(state, feeds[state])
    context.feed_back(1, state)
    for step in range(STEPS):
        window = np.roll(speech, -step * 128)
        if name == "dtln1":
            window = np.abs(np.fft.rfft(window[:512])).astype("f4")
        feeds[signal] = window[: inputs[0].size].reshape(inputs[0].shape)
        (y,) = context.run({key: x for key, x in feeds.items() if key != state}).values()
        expected, feeds[state] = peer.run(None, feeds)
        np.testing.assert_allclose(y, expected, 0, limits[0], err_msg=f"step {step}")
