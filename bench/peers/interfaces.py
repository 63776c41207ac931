"""An adapter for each way into Tenon. The compatibility modules run their originals' adapters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from models.script import Array, Arrays

from peers.runtimes import LITERT, ORT, TENON, Job, Loaded, Runtime, loaded_peer


def without_version(load: Callable[[Any, Job], Loaded], library: Any, job: Job) -> Loaded:
    """The context's adapter tells Tenon's version."""
    return replace(load(library, job), version=str)


def load_native(caller: str, native: Any, job: Job) -> Loaded:
    """`caller` is a class of measures/native_calls.cpp."""
    names = list(job.inputs())
    calls = [
        [(names.index(name), array, array.shape) for name, array in call.items()]
        for call in job.script.calls
    ]
    fed_back = [(output, names.index(name)) for name, output in job.script.fed_back.items()]
    results = job.script.result_indices()
    player = getattr(native, caller)(str(job.model), job.threads, names, calls, fed_back, results)
    ports = import_module("tenon").Network.load(job.model).outputs

    def run(_inputs: Arrays | None) -> list[Array]:
        return [
            np.frombuffer(data, ports[index].dtype).reshape(shape)
            for index, (data, shape) in zip(results, player.step(), strict=True)
        ]

    return Loaded(run, str, play=lambda _: player.play())


def load_engine(tenon: Any, job: Job) -> Loaded:
    engine = tenon.load(job.model, threads=job.threads, input_shapes=job.fixed_shapes())
    first = job.inputs()
    loaded = loaded_peer("", lambda inputs: list(engine.run(inputs or first).values()), job.script)
    return replace(loaded, version=str)


def load_signature_runner(litert: Any, job: Job) -> Loaded:
    interpreter = litert.Interpreter(str(job.model), num_threads=job.threads)
    runner = interpreter.get_signature_runner()
    aliases = {port["name"]: alias for alias, port in runner.get_input_details().items()}
    outputs = {port["name"]: alias for alias, port in runner.get_output_details().items()}
    order = [outputs[name] for name in job.script.output_names]
    first = job.inputs()

    def run(inputs: Arrays | None) -> list[Array]:
        results = runner(**{aliases[name]: array for name, array in (inputs or first).items()})
        return [results[alias] for alias in order]

    return replace(loaded_peer("", run, job.script), version=str)


def stand_in(original: Runtime, name: str, module: str) -> Runtime:
    return Runtime(name, module, partial(without_version, original.load), original.formats)


LITERT_RUNNER = replace(LITERT, name="LiteRT, signature", load=load_signature_runner)
# Each with the runtime that it stands in for.
ORIGINALS = {
    stand_in(ORT, "compat.onnxruntime", "tenon.compat.onnxruntime"): ORT,
    stand_in(LITERT, "compat.litert", "tenon.compat.litert"): LITERT,
    stand_in(LITERT_RUNNER, "compat.litert, signature", "tenon.compat.litert"): LITERT_RUNNER,
}
CPP = Runtime("C++", "tenon_bench", partial(load_native, "CppPlayer"))
C = Runtime("C", "tenon_bench", partial(load_native, "CPlayer"))
ENGINE = Runtime("engine.run", "tenon", load_engine)
# By their headings.
OWN_WAYS = {"C++": CPP, "C": C, "A context": TENON, "`engine.run`": ENGINE}
