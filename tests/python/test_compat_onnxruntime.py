"""Each program runs on ONNX Runtime and on Tenon's stand-in, and must see the same."""

import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tenon
import tenon.compat.onnxruntime as stand_in

DIGITS = Path(__file__).resolve().parents[2] / "examples/digits/model.onnx"
IMAGES = np.random.default_rng(0).random((3, 1, 8, 8), np.float32)
X = np.float32([[1, -2, 3], [-4, 5, -6]])
FEED = {"x": X, "n": np.int64([7, 8])}


def parse(text):
    return onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]>' + text)


def two_by_two():
    return parse("""
        pair (float[rows, 3] x, int64[?] n) => (float[rows, 3] y, double[?] d) {
            y = Relu(x)
            d = Cast<to = 11>(n)
        }""")


MODEL = two_by_two().SerializeToString()


def ports(session):
    return [(p.name, p.type, p.shape) for p in session.get_inputs() + session.get_outputs()]


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def describes_ports(ort):
    return ports(ort.InferenceSession(MODEL)), ports(ort.InferenceSession(DIGITS))


def selects_outputs(ort):
    session = ort.InferenceSession(MODEL)
    return [session.run(names, FEED) for names in (None, [], ["d"], ["d", "y"])]


def takes_lists_views_and_values(ort):
    session = ort.InferenceSession(MODEL)
    forms = X.tolist(), X[::-1], ort.OrtValue.ortvalue_from_numpy(X)
    return [session.run(None, {**FEED, "x": x}, ort.RunOptions()) for x in forms]


def reads_metadata(ort):
    model = two_by_two()
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 12
    model.doc_string, model.graph.doc_string = "Größe", "two inputs"
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}", "format": "mine", "empty": ""})
    fields = [name for name in dir(onnxruntime.ModelMetadata) if not name.startswith("_")]
    found = [ort.InferenceSession(m).get_modelmeta() for m in (MODEL, model.SerializeToString())]
    return [[getattr(metadata, name) for name in fields] for metadata in found]


def falls_back_to_the_cpu(ort):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(
            MODEL, providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        )
    session.set_providers(["CPUExecutionProvider"])
    assert "CPUExecutionProvider" in ort.get_available_providers()
    return session.get_providers(), session.get_provider_options(), ort.get_device()


def has_the_same_defaults(ort):
    seen = []
    for name in "SessionOptions", "RunOptions":
        original, options = getattr(onnxruntime, name)(), getattr(ort, name)()
        for field in dir(original):
            if not field.startswith("_") and not callable(getattr(original, field)):
                value = getattr(options, field)
                seen.append((field, getattr(value, "value", value)))
    for enum in ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder:
        seen.append({name: member.value for name, member in enum.__members__.items()})
    return seen


def sets_options(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("rows", 2)
    session = ort.InferenceSession(MODEL, sess_options=options)
    kept = session.get_session_options()
    entry = kept.get_session_config_entry("session.intra_op.allow_spinning")
    return ports(session), session.run(None, FEED), kept.intra_op_num_threads, entry


def terminates(ort):
    session, options = ort.InferenceSession(MODEL), ort.RunOptions()
    options.terminate = True
    with pytest.raises(Exception, match="terminate"):
        session.run(None, FEED, options)
    options.terminate = False
    return session.run(None, FEED, options)


def runs_in_the_background(ort):
    options, calls = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(MODEL, options)
    seen = []
    for feed in FEED, {**FEED, "x": X[:, :2].copy()}:
        session.run_async(["y"], feed, lambda *arguments: calls.put(arguments), "mine")
        outputs, data, error = calls.get(timeout=60)
        seen.append((outputs, data, bool(error)))
    return seen


def binds_arrays(ort):
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    for name, array in FEED.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("d")
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu(), [value.shape() for value in binding.get_outputs()]


def binds_memory(ort):
    session = ort.InferenceSession(MODEL)
    x, y = X.copy(), np.zeros_like(X)
    n = ort.OrtValue.ortvalue_from_numpy(np.int64([1, 2]))
    d = ort.OrtValue.ortvalue_from_shape_and_type([2], np.float64)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_ortvalue_input("n", n)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_ortvalue_output("d", d)
    seen = []
    for _ in range(2):
        session.run_with_iobinding(binding)
        seen += [y.copy(), d.numpy().copy()]
        x *= -1
        n.update_inplace(np.int64([5, 6]))
    return seen


def describes_values(ort):
    feed = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    assert feed["x"].data_ptr() == X.ctypes.data
    values = list(ort.InferenceSession(MODEL).run_with_ort_values(["y", "d"], feed))
    values += [ort.OrtValue.ortvalue_from_numpy(np.ones(2, code)) for code in "?bBhHiIlLe"]
    calls = "numpy shape data_type element_type tensor_size_in_bytes device_name is_tensor"
    return [[getattr(value, call)() for call in calls.split()] for value in values]


@pytest.mark.parametrize(
    "program",
    [
        describes_ports,
        selects_outputs,
        takes_lists_views_and_values,
        reads_metadata,
        falls_back_to_the_cpu,
        has_the_same_defaults,
        sets_options,
        terminates,
        runs_in_the_background,
        binds_arrays,
        binds_memory,
        describes_values,
    ],
)
def test_a_program_sees_the_same(program):
    assert plain(program(stand_in)) == plain(program(onnxruntime))


@pytest.mark.parametrize("model", [DIGITS, str(DIGITS), DIGITS.read_bytes()], ids=type)
def test_a_trained_model_gives_the_same_scores(model):
    ours, theirs = (
        ort.InferenceSession(model).run(None, {"image": IMAGES}) for ort in (stand_in, onnxruntime)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("ort", [stand_in, onnxruntime], ids=["tenon", "original"])
@pytest.mark.parametrize("with_options", [False, True])
@pytest.mark.parametrize(
    ("outputs", "feed", "message"),
    [
        (None, {"x": X}, "'n'.* missing"),
        (None, {**FEED, "other": X}, "other"),
        (["other"], FEED, "other"),
        (None, {**FEED, "x": X.astype(np.float64)}, "float"),
        (None, {**FEED, "x": X.T}, "3"),
    ],
)
def test_both_refuse_a_wrong_call(ort, with_options, outputs, feed, message):
    session, options = ort.InferenceSession(MODEL), ort.RunOptions() if with_options else None
    session.run(None, FEED, options)
    with pytest.raises(Exception, match=message):
        session.run(outputs, feed, options)


def test_terminate_stops_a_run_under_way():
    # Minutes of work, were it not stopped.
    steps = "\n".join(f"x{k + 1} = MatMul(x{k}, x0)" for k in range(2000))
    model = parse(f"chain (float[n, n] x0) => (float[n, n] x2000) {{ {steps} }}")
    session, options = stand_in.InferenceSession(model.SerializeToString()), stand_in.RunOptions()
    threading.Timer(0.5, setattr, (options, "terminate", True)).start()
    with pytest.raises(tenon.Error) as raised:
        session.run(None, {"x0": np.eye(1500, dtype=np.float32)}, options)
    assert raised.value.code == "cancelled"
    assert "RunOptions" not in str(raised.value), "the run itself was not interrupted"


def test_a_buffer_of_another_shape_is_refused():
    session = stand_in.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X[:1])
    binding.bind_cpu_input("n", FEED["n"])
    binding.bind_ortvalue_output("y", stand_in.OrtValue.ortvalue_from_numpy(X.copy()))
    with pytest.raises(ValueError, match="buffer of output 'y'"):
        session.run_with_iobinding(binding)


def test_what_is_not_offered_is_refused():
    for name, value in ("enable_profiling", True), ("optimized_model_filepath", "out.onnx"):
        options = stand_in.SessionOptions()
        setattr(options, name, value)
        with pytest.raises(NotImplementedError, match=name):
            stand_in.InferenceSession(MODEL, options)
    with pytest.raises(NotImplementedError, match="cuda"):
        stand_in.OrtValue.ortvalue_from_numpy(X, "cuda")
    with pytest.raises(AttributeError, match="does not offer 'add_initializer'"):
        stand_in.SessionOptions().add_initializer("x", None)
    with pytest.raises(AttributeError, match="does not offer 'LoraAdapter'"):
        stand_in.LoraAdapter()
    with pytest.raises(AttributeError, match="intra_op_threads"):
        stand_in.SessionOptions().intra_op_threads = 2
