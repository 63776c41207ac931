"""The runtimes that are measured, each behind a small adapter.

An adapter imports its runtime itself, so that each is loaded only in its own process.
"""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    import tenon

Array = NDArray[Any]


@dataclass(frozen=True)
class Job:
    model: Path
    threads: int
    # Both are in the model's order.
    inputs: dict[str, Array]
    output_names: list[str]


@dataclass(frozen=True)
class Work:
    # The plain arithmetic of one run, a multiply-add counting as two.
    operations: int
    arena_bytes: int


@dataclass(frozen=True)
class Loaded:
    version: str
    run: Callable[[], Iterable[Array]]
    count_work: Callable[[], Work] | None = None


def loaded_engine(engine: "tenon.Engine", job: Job) -> Loaded:
    import tenon

    def count_work() -> Work:
        events = engine.profile(job.inputs)
        context = engine.create_context()
        context.run(job.inputs)
        operations = sum(event.operations for event in events if event.kind == "workload")
        return Work(operations, context.memory.arena_bytes)

    version = f"{tenon.__version__} ({engine.placement.backends['cpu']})"
    return Loaded(version, lambda: engine.run(job.inputs).values(), count_work)


def load_tenon(job: Job) -> Loaded:
    import tenon

    shapes = {name: array.shape for name, array in job.inputs.items()}
    return loaded_engine(tenon.load(job.model, threads=job.threads, input_shapes=shapes), job)


def load_onnx_runtime(job: Job, is_exact: bool = False) -> Loaded:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def open_session(sizes: dict[str, int]) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        if is_exact:
            # Without VNNI, its default kernels saturate sums of 8-bit products at 16 bits.
            options.add_session_config_entry("session.x64quantprecision", "1")
        for name, size in sizes.items():
            options.add_free_dimension_override_by_name(name, size)
        return onnxruntime.InferenceSession(job.model, options, ["CPUExecutionProvider"])

    # It optimizes further when it knows the named dimensions.
    session = open_session({})
    named_sizes = {
        name: size
        for port in session.get_inputs()
        for name, size in zip(port.shape, job.inputs[port.name].shape, strict=False)
        if isinstance(name, str)
    }
    if named_sizes:
        session = open_session(named_sizes)
    return Loaded(onnxruntime.__version__, lambda: session.run(job.output_names, job.inputs))


def load_openvino(job: Job) -> Loaded:
    # With this import blocked, OpenVINO falls back on a stand-in that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(job.model)
    if model.is_dynamic():
        model.reshape({name: list(array.shape) for name, array in job.inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    compiled = core.compile_model(model, "CPU", settings)
    request = compiled.create_infer_request()
    for name, array in job.inputs.items():
        request.get_tensor(name).data[...] = array
    outputs = [compiled.output(name) for name in job.output_names]

    def run() -> list[Array]:
        results = request.infer(share_outputs=True)
        return [results[output] for output in outputs]

    return Loaded(metadata.version("openvino"), run)


def load_litert(job: Job) -> Loaded:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(job.model), num_threads=job.threads)
    inputs = []
    for port, array in zip(interpreter.get_input_details(), job.inputs.values(), strict=True):
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
        inputs.append((port["index"], array))
    interpreter.allocate_tensors()
    outputs = [port["index"] for port in interpreter.get_output_details()]

    def run() -> list[Array]:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return Loaded(metadata.version("ai-edge-litert"), run)


def load_ncnn(job: Job) -> Loaded:
    ncnn = import_module("ncnn")

    net = ncnn.Net()
    net.opt.num_threads = job.threads
    net.opt.use_winograd_convolution = True
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(job.model)) or net.load_model(str(job.model.with_suffix(".bin"))):
        # It has printed the reason.
        sys.exit(1)
    # The converter numbers the ports in the model's order.
    inputs = {
        f"in{index}": ncnn.Mat(array, batch_index=0).clone()
        for index, array in enumerate(job.inputs.values())
    }
    output_names = [f"out{index}" for index in range(len(job.output_names))]

    def extract(extractor: Any, name: str) -> Any:
        status, output = extractor.extract(name)
        if status != 0:
            raise RuntimeError(f"cannot compute {name}: status {status}")
        return output.numpy(batch_index=0)

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            for name, values in inputs.items():
                extractor.input(name, values)
            return [extract(extractor, name) for name in output_names]

    return Loaded(metadata.version("ncnn"), run)


def load_mnn(job: Job) -> Loaded:
    # Importing this part would install a logging package and send usage statistics.
    sys.modules["MNN.tools"] = None  # type: ignore[assignment]
    mnn = import_module("MNN")

    settings = {"backend": "CPU", "precision": "high", "numThread": job.threads}
    module = mnn.nn.load_module_from_file(
        str(job.model),
        list(job.inputs),
        job.output_names,
        runtime_manager=mnn.nn.create_runtime_manager((settings,)),
        shape_mutable=False,
        thread_num=job.threads,
    )
    types = {mnn.expr.float: "float32", mnn.expr.int: "int32", mnn.expr.uint8: "uint8"}
    inputs = []
    for port, array in zip(module.get_info()["inputs"], job.inputs.values(), strict=True):
        if port.dtype not in types:
            raise RuntimeError(f"its Python interface takes no input of {port.dtype}")
        values = array.astype(types[port.dtype])
        inputs.append(mnn.expr.const(values, list(array.shape), port.data_format, port.dtype))

    def run() -> list[Array]:
        outputs = module.forward(inputs)
        if not outputs:
            raise RuntimeError("its run gave no outputs")
        # What `read` returns lives only as long as the variable.
        return [output.read().copy() for output in outputs]

    return Loaded(metadata.version("MNN"), run)


@dataclass(frozen=True)
class Runtime:
    name: str
    formats: tuple[str, ...]
    load: Callable[[Job], Loaded]


TENON = Runtime("Tenon", ("ONNX", "TFLite"), load_tenon)
# These read the model's own file.
DIRECT_PEERS = (
    Runtime("ONNX Runtime", ("ONNX",), load_onnx_runtime),
    Runtime("LiteRT", ("TFLite",), load_litert),
    Runtime("OpenVINO", ("ONNX", "TFLite"), load_openvino),
)
NCNN = Runtime("ncnn", ("ONNX",), load_ncnn)
MNN = Runtime("MNN", ("ONNX", "TFLite"), load_mnn)
# Where no outputs are recorded, the first peer that runs a model is its oracle.
PEERS = (*DIRECT_PEERS, NCNN, MNN)
# The oracle of quantized ONNX models instead. It is not timed.
EXACT_ORACLE = Runtime("Exact ONNX Runtime", ("ONNX",), partial(load_onnx_runtime, is_exact=True))
