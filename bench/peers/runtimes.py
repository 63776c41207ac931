"""The runtimes that are measured, each behind a small adapter.

An adapter is given its runtime's module, which is imported only in that runtime's own process. It
does nothing but load the model, since `--start-up` counts all of its time.
"""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from models.script import Array, Arrays, Script

if TYPE_CHECKING:
    import tenon

# Takes a call of the script, or None to repeat the last one, and gives the outputs in the model's
# order. They may live only until the next call.
Run = Callable[[Arrays | None], Iterable[Array]]
# The same, where each call has every input and gives every output.
PlainRun = Callable[[Arrays | None], list[Array]]


@dataclass(frozen=True)
class Job:
    model: Path
    threads: int
    script: Script
    # A folder that outlives the process, for a runtime that keeps a cache.
    cache: Path | None = None

    def inputs(self) -> Arrays:
        return self.script.calls[0]

    def fixed_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {name: array.shape for name, array in self.inputs().items()}
        return {} if self.script.shapes_change else shapes


@dataclass(frozen=True)
class Work:
    # The plain arithmetic of one run, a multiply-add counting as two.
    operations: int
    arena_bytes: int


@dataclass(frozen=True)
class Loaded:
    run: Run
    version: Callable[[], str]
    count_work: Callable[[], Work] | None = None
    # Makes all the script's calls without Python. It is timed in place of `run`.
    play: Callable[[None], None] | None = None


def loaded_peer(package: str, run: PlainRun, script: Script) -> Loaded:
    """Hands the state from call to call, for a runtime that leaves that to its caller."""
    state: Arrays = {}
    results = script.result_indices()

    def run_with_state(inputs: Arrays | None) -> list[Array]:
        outputs = run(inputs and state | inputs)
        for name, index in script.fed_back.items():
            state[name] = outputs[index]
        return [outputs[index] for index in results]

    return Loaded(run_with_state if script.fed_back else run, partial(metadata.version, package))


def import_without_telemetry(module: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # Without the first, OpenVINO falls back on a stand-in that sends nothing. The second would
    # install a logging package and send usage statistics.
    for blocked in ("openvino_telemetry", "MNN.tools"):
        sys.modules[blocked] = None  # type: ignore[assignment]
    library = import_module(module)
    if module == "onnxruntime":
        library.disable_telemetry_events()
    return library


def loaded_engine(engine: "tenon.Engine", job: Job) -> Loaded:
    context = engine.create_context()
    for name, index in job.script.fed_back.items():
        context.feed_back(index, name)

    def count_work() -> Work:
        events = engine.profile(job.inputs())
        operations = sum(event.operations for event in events if event.kind == "workload")
        return Work(operations, context.memory.arena_bytes)

    def version() -> str:
        return f"{import_module('tenon').__version__} ({engine.placement.backends['cpu']})"

    return Loaded(
        lambda inputs: context.run(inputs).values(),
        version,
        None if job.script.shapes_change else count_work,
    )


def load_tenon(library: Any, job: Job, **options: Any) -> Loaded:
    shapes = job.fixed_shapes()
    engine = library.load(job.model, threads=job.threads, input_shapes=shapes, **options)
    return loaded_engine(engine, job)


def load_cached_tenon(library: Any, job: Job) -> Loaded:
    return load_tenon(library, job, cache_dir=job.cache)


def load_onnx_runtime(
    onnxruntime: Any, job: Job, is_exact: bool = False, level: str = "ORT_ENABLE_ALL"
) -> Loaded:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.inter_op_num_threads = 1
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    if is_exact:
        # Without VNNI, its default kernels saturate sums of 8-bit products at 16 bits.
        options.add_session_config_entry("session.x64quantprecision", "1")
    # It optimizes further when it knows the named dimensions.
    for name, size in job.script.named_sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    session = onnxruntime.InferenceSession(job.model, options, ["CPUExecutionProvider"])
    names = job.script.output_names
    given: Arrays = {}

    def run(inputs: Arrays | None) -> Any:
        nonlocal given
        given = inputs or given
        return session.run(names, given)

    return loaded_peer("onnxruntime", run, job.script)


def load_openvino(openvino: Any, job: Job) -> Loaded:
    core = openvino.Core()
    model = core.read_model(job.model)
    if model.is_dynamic() and job.fixed_shapes():
        model.reshape({name: list(shape) for name, shape in job.fixed_shapes().items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    compiled = core.compile_model(model, "CPU", settings)
    request = compiled.create_infer_request()
    # Writing to these views, and picking outputs by position, costs the least in Python.
    buffers = {name: request.get_tensor(name).data for name in job.fixed_shapes()}
    positions = [compiled.outputs.index(compiled.output(name)) for name in job.script.output_names]

    def run(inputs: Arrays | None) -> list[Array]:
        if inputs and buffers:
            for name, array in inputs.items():
                buffers[name][...] = array
            inputs = None
        results = request.infer(inputs, share_outputs=True).to_tuple()
        return [results[position] for position in positions]

    return loaded_peer("openvino", run, job.script)


def load_litert(litert: Any, job: Job, kernels: str = "AUTO") -> Loaded:
    interpreter = litert.Interpreter(
        str(job.model),
        num_threads=job.threads,
        experimental_op_resolver_type=litert.OpResolverType[kernels],
    )
    indices = {}
    ports = interpreter.get_input_details()
    for port, (name, array) in zip(ports, job.inputs().items(), strict=True):
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
        indices[name] = port["index"]
    interpreter.allocate_tensors()
    outputs = [port["index"] for port in interpreter.get_output_details()]
    given: Arrays = {}

    def run(inputs: Arrays | None) -> list[Array]:
        nonlocal given
        given = inputs or given
        for name, array in given.items():
            interpreter.set_tensor(indices[name], array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return loaded_peer("ai-edge-litert", run, job.script)


def load_ncnn(ncnn: Any, job: Job) -> Loaded:
    net = ncnn.Net()
    net.opt.num_threads = job.threads
    net.opt.use_winograd_convolution = True
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(job.model)) or net.load_model(str(job.model.with_suffix(".bin"))):
        # It has printed the reason.
        sys.exit(1)
    # The converter numbers the ports in the model's order.
    input_names = {name: f"in{index}" for index, name in enumerate(job.inputs())}
    output_names = [f"out{index}" for index in range(len(job.script.output_names))]
    given = {}

    def extract(extractor: Any, name: str) -> Any:
        status, output = extractor.extract(name)
        if status != 0:
            raise RuntimeError(f"cannot compute {name}: status {status}")
        return output.numpy(batch_index=0)

    def run(inputs: Arrays | None) -> list[Array]:
        for name, array in (inputs or {}).items():
            # Its indices have 32 bits.
            values = array.astype("int32") if array.dtype == "int64" else array
            given[input_names[name]] = ncnn.Mat(values, batch_index=0).clone()
        with net.create_extractor() as extractor:
            for name, matrix in given.items():
                extractor.input(name, matrix)
            return [extract(extractor, name) for name in output_names]

    return loaded_peer("ncnn", run, job.script)


def load_mnn(mnn: Any, job: Job) -> Loaded:
    settings = {"backend": "CPU", "precision": "high", "numThread": job.threads}
    module = mnn.nn.load_module_from_file(
        str(job.model),
        list(job.inputs()),
        job.script.output_names,
        runtime_manager=mnn.nn.create_runtime_manager((settings,)),
        shape_mutable=job.script.shapes_change,
        thread_num=job.threads,
    )
    types = {mnn.expr.float: "float32", mnn.expr.int: "int32", mnn.expr.uint8: "uint8"}
    ports = {}
    for name, port in zip(job.inputs(), module.get_info()["inputs"], strict=True):
        if port.dtype not in types:
            raise RuntimeError(f"its Python interface takes no input of {port.dtype}")
        ports[name] = (types[port.dtype], port.data_format, port.dtype)
    given = dict.fromkeys(ports)

    def run(inputs: Arrays | None) -> list[Array]:
        for name, array in (inputs or {}).items():
            kind, layout, dtype = ports[name]
            values = array.astype(kind, copy=False)
            given[name] = mnn.expr.const(values, list(array.shape), layout, dtype)
        outputs = module.forward(list(given.values()))
        if not outputs:
            raise RuntimeError("its run gave no outputs")
        # What `read` returns lives only as long as the variable.
        return [output.read().copy() for output in outputs]

    return loaded_peer("MNN", run, job.script)


@dataclass(frozen=True)
class Runtime:
    name: str
    module: str
    load: Callable[[Any, Job], Loaded]
    formats: tuple[str, ...] = ("ONNX", "TFLite")

    def is_tenon(self) -> bool:
        return self.module.startswith("tenon")


TENON = Runtime("Tenon", "tenon", load_tenon)
CACHED_TENON = Runtime("Tenon, warm cache", "tenon", load_cached_tenon)
LEAN_TENON = Runtime("Tenon, prefer_memory", "tenon", partial(load_tenon, prefer_memory=True))
TENONS = (TENON, CACHED_TENON, LEAN_TENON)
ORT = Runtime("ONNX Runtime", "onnxruntime", load_onnx_runtime, ("ONNX",))
LITERT = Runtime("LiteRT", "ai_edge_litert.interpreter", load_litert, ("TFLite",))
# These read the model's own file.
DIRECT_PEERS = (ORT, LITERT, Runtime("OpenVINO", "openvino", load_openvino))
NCNN = Runtime("ncnn", "ncnn", load_ncnn, ("ONNX",))
MNN = Runtime("MNN", "MNN", load_mnn)
# Where no outputs are recorded, the first peer that runs a model is its oracle.
PEERS = (*DIRECT_PEERS, NCNN, MNN)
# By format, the oracles of quantized ONNX models and of streams with state. They are not timed.
EXACT_ORACLES = {
    "ONNX": replace(ORT, name="Exact ONNX Runtime", load=partial(load_onnx_runtime, is_exact=True)),
    "TFLite": replace(
        LITERT, name="Reference LiteRT", load=partial(load_litert, kernels="BUILTIN_REF")
    ),
}
# It computes each node as it is written. Its fused 8-bit softmax is a step off in many values.
STAGE_ORACLE = replace(
    ORT,
    name="Unoptimized ONNX Runtime",
    load=partial(load_onnx_runtime, is_exact=True, level="ORT_DISABLE_ALL"),
)
