"""The runtimes that are measured, each behind a small adapter.

An adapter imports its runtime itself, so that each is loaded only in its own process.
"""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Job:
    model: Path
    threads: int
    # Both are in the model's order.
    inputs: dict[str, Array]
    output_names: list[str]


@dataclass(frozen=True)
class Loaded:
    version: str
    run: Callable[[], Iterable[Array]]


def load_tenon(job: Job) -> Loaded:
    import tenon

    engine = tenon.load(job.model, threads=job.threads)
    version = f"{tenon.__version__} ({engine.placement.backends['cpu']})"
    return Loaded(version, lambda: engine.run(job.inputs).values())


def load_onnx_runtime(job: Job) -> Loaded:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def open_session(sizes: dict[str, int]) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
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


@dataclass(frozen=True)
class Runtime:
    name: str
    formats: tuple[str, ...]
    load: Callable[[Job], Loaded]


TENON = Runtime("Tenon", ("ONNX", "TFLite"), load_tenon)
# Where no outputs are recorded, the first peer that runs a model is its oracle.
PEERS = (
    Runtime("ONNX Runtime", ("ONNX",), load_onnx_runtime),
    Runtime("LiteRT", ("TFLite",), load_litert),
    Runtime("OpenVINO", ("ONNX", "TFLite"), load_openvino),
)
