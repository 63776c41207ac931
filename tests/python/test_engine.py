"""Loading and running models."""

import asyncio
import concurrent.futures
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import tenon
from tenon import ops

MODEL = Path(__file__).parents[2] / "examples/digits/model.onnx"
IMAGES = np.random.default_rng(0).random((3, 1, 8, 8), np.float32)


def only(outputs):
    (array,) = outputs.values()
    return array


@pytest.fixture(scope="module")
def expected():
    return onnxruntime.InferenceSession(MODEL).run(None, {"image": IMAGES})[0]


def subtraction(dtype="float32", shape=(None,), **options):
    network = tenon.Network()
    a, b = (network.add_input(name, dtype, shape) for name in "ab")
    network.add_output("difference", network.add(ops.Binary("subtract"), a, b))
    return tenon.compile(network, **options)


def endless(**options):
    """An engine that takes minutes, in workloads of milliseconds, and its input."""
    network = tenon.Network()
    tensor = network.add_input("x", "float32", (1024, 512))
    weights = network.add_constant(np.eye(512, dtype=np.float32))
    for _ in range(10_000):
        tensor = network.add(ops.MatMul(), tensor, weights)
    network.add_output("y", tensor)
    return tenon.compile(network, threads=1, **options), np.zeros((1024, 512), np.float32)


@pytest.mark.parametrize("source", [MODEL, str(MODEL), MODEL.read_bytes()], ids=type)
def test_a_model_gives_the_right_answer_by_name_in_order_or_alone(source, expected):
    engine = tenon.load(source, backends=["cpu"], threads=2)
    for inputs in ({"image": IMAGES}, [IMAGES], IMAGES):
        outputs = engine.run(inputs)
        assert list(outputs) == [port.name for port in engine.outputs]
        np.testing.assert_allclose(only(outputs), expected, atol=1e-5)


def test_ports_and_placement_describe_the_model():
    engine = tenon.load(MODEL, threads=2)
    (image,) = engine.inputs
    assert (image.name, image.dtype, image.shape) == ("image", np.float32, (None, 1, 8, 8))
    assert engine.threads == 2
    assert {layer.backend for layer in engine.placement.layers} == {"cpu"}
    assert engine.placement.edges[0].from_backend == "application"
    assert {status.id for status in tenon.devices() if status.available} >= {"cpu", "reference"}


def test_a_profile_names_the_workloads_of_the_placement():
    engine = tenon.load(MODEL)
    events = engine.profile(IMAGES)
    assert {event.guid for event in events} <= {layer.workload for layer in engine.placement.layers}
    first = next(event for event in events if event.op.startswith("Convolution"))
    assert first.backend == "cpu"
    assert first.operations > 0
    assert "Conv" in [source.kind for source in first.sources]


def test_a_tensor_inside_the_model_can_be_an_extra_output():
    name = tenon.Network.load(MODEL).tensor_names[0]
    outputs = tenon.load(MODEL, extra_outputs=[name]).run(IMAGES)
    assert outputs[name].min() < 0  # It comes before the activation that it is fused with.


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), array.dtype, offset=1)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda array: array.repeat(2)[::2],
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.astype(">f4"),
        read_only,
        misaligned,
        OnlyDlpack,
        memoryview,
        np.ndarray.tolist,
    ],
)
def test_any_layout_of_the_right_type_works(disguise):
    values = np.array([1, 2, 3], np.float32)
    result = subtraction().run([disguise(values), [1, 1, 1]])
    assert only(result).tolist() == [0, 1, 2]


@pytest.mark.parametrize("disguise", [np.asarray, OnlyDlpack])
def test_inputs_are_borrowed_and_not_copied(disguise):
    values = np.zeros(2, np.float32)
    context = subtraction().create_context()
    context.run({"a": disguise(values), "b": [1, 1]})
    values[0] = 5
    assert only(context.run()).tolist() == [4, -1]
    assert context.copies == ()


@pytest.mark.parametrize(
    "dtype", ["float16", "float64", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"]
)
def test_every_type_comes_back_as_it_went_in(dtype):
    result = only(subtraction(dtype, ()).run([np.dtype(dtype).type(7), 2]))
    assert (result.dtype, result.shape, result) == (dtype, (), 5)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([np.zeros(2), np.zeros(2)], r"input 'a' must be uint8\[2\], and is float64"),
        ([[1, 2], np.zeros(3, np.uint8)], r"input 'b' must have the shape \[2\].* has \[3\]"),
        ([[1, 256], [0, 0]], "input 'a' .* cannot hold"),
        ([[1, 1.5], [0, 0]], "input 'a' .* cannot hold"),
        ([[1, [2]], [0, 0]], "input 'a' .* cannot be read"),
        ([None, "text"], "input 'a' must be uint8"),
        ({"a": [1, 2]}, "input 'b' is missing"),
        ({"a": [1, 2], "c": [1, 2]}, "no input 'c'; the network has 'a' uint8"),
        ([[1, 2]] * 3, "3 inputs were given"),
    ],
)
def test_a_wrong_input_is_named_with_what_it_should_be(inputs, words):
    engine = subtraction("uint8", (2,))
    engine.run([[1, 2], [3, 4]])  # What an earlier run was given must not stand in.
    with pytest.raises(tenon.InvalidArgumentError, match=words):
        engine.run(inputs)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"thread": 1}, "no option 'thread'"),
        ({"copy_file": "yes"}, "copy_file cannot be"),
        ({"signature": 1}, "must be a string"),
        ({"threads": "two"}, "threads cannot be"),
        ({"threads": -1}, "number of threads"),
        ({"backends": "cpu"}, "backends cannot be the string"),
        ({"backends": ["abacus"]}, "no back end 'abacus'"),
        ({"queue_capacity": 0}, "queue_capacity must be at least 1"),
        ({"concurrent_runs": -1}, "concurrent_runs must be at least 0"),
        ({"pinned_layers": ["dense"]}, "pinned_layers must be a mapping"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        tenon.load(MODEL, **options)


@pytest.mark.parametrize("name", sorted(tenon.Options.__optional_keys__))
def test_every_keyword_is_read(name):
    with pytest.raises(tenon.InvalidArgumentError, match=f"^{name} "):
        tenon.load(MODEL, **{name: object()})


def test_a_network_takes_only_the_load_options():
    with pytest.raises(tenon.InvalidArgumentError, match="no option 'threads'; try copy_file, "):
        tenon.Network.load(MODEL, threads=1)


def test_errors_have_a_code_and_can_be_pickled(tmp_path):
    with pytest.raises(tenon.Error, match=r"absent\.onnx") as raised:
        tenon.load(tmp_path / "absent.onnx")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, str(copy)) == ("io", str(raised.value))


@pytest.mark.parametrize("size", [3, 100_000])
def test_results_outlive_later_runs_and_the_engine(size):
    engine = subtraction(shape=(size,))
    zeros = np.zeros(size, np.float32)
    results = [only(engine.run([zeros + run, zeros])) for run in range(3)]
    engine.trim()
    del engine
    gc.collect()
    assert [set(result.tolist()) for result in results] == [{0}, {1}, {2}]


def test_an_engine_keeps_no_reference_to_inputs():
    values = np.zeros(2, np.float32)
    engine = subtraction()
    before = sys.getrefcount(values)
    engine.run([values, values])
    assert sys.getrefcount(values) == before


def test_many_threads_share_an_engine():
    engine = subtraction(threads=2)

    def work(number):
        values = np.full(50_000 + number % 5, number, np.float32)
        return set(only(engine.run([values, [1]])).tolist())

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(200))) == [{number - 1} for number in range(200)]


def test_other_threads_run_during_a_run_and_ctrl_c_stops_it():
    engine, zeros = endless()
    # Neither the timer's thread nor the handler could run if the GIL were held.
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt) as raised:
            engine.run(zeros, timeout=30)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert raised.value.__context__ is None
    with pytest.raises(tenon.Error, match="deadline") as raised:
        engine.run(zeros, timeout=0.01)
    assert raised.value.code == "deadline_exceeded"


def test_a_future_can_be_waited_for_or_awaited(expected):
    engine = tenon.load(MODEL)
    np.testing.assert_allclose(only(engine.run_async(IMAGES).result()), expected, atol=1e-5)

    async def classify_each():
        return await asyncio.gather(*(engine.run_async(image[None]) for image in IMAGES))

    results = [only(outputs)[0] for outputs in asyncio.run(classify_each())]
    np.testing.assert_allclose(results, expected, atol=1e-5)


def test_a_future_carries_an_error_and_may_outlive_its_engine():
    future = subtraction().run_async([[1, 2], [1, 2, 3]])
    assert isinstance(future.exception(), tenon.InvalidArgumentError)


def test_cancelling_a_future_frees_the_engine_and_the_queue_is_bounded():
    engine, zeros = endless(concurrent_runs=1, queue_capacity=1)
    futures = []
    with pytest.raises(tenon.Error, match="waiting already"):
        for _ in range(3):
            futures.append(engine.run_async(zeros))
    assert all(future.cancel() for future in futures)
    assert not concurrent.futures.wait(futures, timeout=30).not_done


@pytest.mark.parametrize(
    "last_words",
    [
        "engine, x = test_engine.endless(); engine.run_async(x)",
        "engine = test_engine.subtraction(); x = test_engine.np.zeros(100_000, 'f4')\n"
        "def loop():\n  while True: engine.run([x, x]); started.set()\n"
        "threading.Thread(target=loop, daemon=True).start(); started.wait()",
        "engine = test_engine.subtraction(); late.append(lambda: engine.run_async([[1], [2]]))",
    ],
    ids=["queued", "in a daemon thread", "from an exit handler"],
)
def test_the_interpreter_exits_cleanly_with_runs_under_way(last_words):
    script = f"""
import atexit, contextlib, sys, threading
late, started = [], threading.Event()
@atexit.register
def after_tenons_own_handler():
    with contextlib.suppress(RuntimeError):
        [action() for action in late]
sys.path.insert(0, {str(Path(__file__).parent)!r})
import test_engine
{last_words}
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_long_queue_leaves_few_arenas_behind():
    engine = tenon.load(MODEL, concurrent_runs=1, queue_capacity=10_000)
    images = np.zeros((200, 1, 8, 8), np.float32)
    engine.run(images)
    one = engine.memory.total_bytes
    for future in [engine.run_async(images) for _ in range(20 * os.cpu_count())]:
        future.result()
    assert engine.memory.total_bytes <= 2 * os.cpu_count() * one


def describe_and_run(engine):
    return engine.threads, list(engine.placement.backends), only(engine.run(IMAGES))


@pytest.mark.parametrize("by_bytes", [False, True])
def test_an_engine_travels_to_another_process_with_its_options(by_bytes, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.chdir(MODEL.parent)
        model = MODEL.read_bytes() if by_bytes else MODEL.name
        engine = tenon.load(model, backends=["reference"], threads=3)
    assert (len(pickle.dumps(engine)) > MODEL.stat().st_size) == by_bytes
    with multiprocessing.get_context("fork").Pool(1) as pool:
        threads, backends, scores = pool.apply(describe_and_run, [engine])
    assert (threads, backends) == (3, ["reference"])
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_an_engine_that_no_file_describes_refuses_to_be_pickled():
    network = tenon.Network.load(MODEL)
    network.add_output("extra", network.find_tensor(network.tensor_names[0]))
    with pytest.raises(pickle.PicklingError, match="unchanged model"):
        pickle.dumps(tenon.compile(network))
