"""Converts models for the peers that read only their own formats, and keeps the results."""

import hashlib
import re
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from models.script import Arrays, Script
from models.suite import Model

from peers.runtimes import MNN, NCNN, Runtime

TIME_LIMIT_SECONDS = 600
# On some models pnnx takes all the memory that there is.
MEMORY_LIMIT_BYTES = 6 << 30
# A converter that one of these ended was stopped from outside, and may succeed another time.
INTERRUPTIONS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
# The file that holds the reason, in place of the products.
FAILURE = "failure"
PNNX_TYPES = {"int64": "i64", "int32": "i32"}

# MNN.tools, which the mnnconvert command imports, installs a logging package with pip and reports
# each use to a server. The native module under it does neither.
MNN_PROGRAM = (
    "import sys; sys.modules['MNN.tools'] = None; import _tools; _tools.mnnconvert(sys.argv)"
)


class ConversionError(Exception):
    pass


@dataclass(frozen=True)
class Converter:
    package: str
    # To be run in a folder where the model is the file "model.onnx" or "model.tflite".
    command: Callable[[str, Script], list[str]]
    # The files that it must leave there. The runtime is given the first.
    products: tuple[str, ...]


def pnnx_shapes(inputs: Arrays) -> str:
    return ",".join(
        f"[{','.join(map(str, array.shape))}]{PNNX_TYPES.get(array.dtype.name, '')}"
        for array in inputs.values()
    )


def pnnx_command(source: str, script: Script) -> list[str]:
    # The package's Python side imports PyTorch, which the program in it does not need.
    program = metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    # Without a shape, the model's open dimensions stay open.
    shapes = [] if script.shapes_change else [f"inputshape={pnnx_shapes(script.calls[0])}"]
    return [str(program), source, *shapes, "fp16=0"]


def mnn_command(source: str, _script: Script) -> list[str]:
    framework = Path(source).suffix[1:].upper()
    files = ["--framework", framework, "--modelFile", source, "--MNNModel", "model.mnn"]
    fastest = ["--optimizePrefer", "2"]
    return [sys.executable, "-c", MNN_PROGRAM, *files, *fastest]


CONVERTERS = {
    NCNN: Converter("pnnx", pnnx_command, ("model.ncnn.param", "model.ncnn.bin")),
    MNN: Converter("MNN", mnn_command, ("model.mnn",)),
}


def describe_failure(status: int, output: str) -> str:
    if status < 0:
        return f"its converter crashed ({signal.strsignal(-status)})"
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    refusals = [line for line in lines if re.search(r"(not.?|un)support", line, re.IGNORECASE)]
    reason = (refusals or lines or [f"exit status {status}"])[-1]
    return f"its converter failed: {reason}"


def limit_memory() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    if most == resource.RLIM_INFINITY or most > MEMORY_LIMIT_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, most))


def run_converter(command: list[str], products: tuple[str, ...], folder: Path) -> str:
    """Why it cannot convert the model, or nothing. A failure that may not recur is raised."""
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT_SECONDS,
            check=False,
            preexec_fn=limit_memory,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ConversionError(f"its converter failed: {error}") from error
    # MNN's converter exits with 0 when it fails, too.
    if result.returncode == 0 and all((folder / name).exists() for name in products):
        return ""
    reason = describe_failure(result.returncode, result.stdout.decode(errors="replace"))
    if -result.returncode in INTERRUPTIONS:
        raise ConversionError(reason)
    return reason


def convert(converter: Converter, model: Model, script: Script, cache: Path) -> Path:
    """The converted file. It, or a failure, is kept until the model or the recipe changes."""
    try:
        version = metadata.version(converter.package)
    except metadata.PackageNotFoundError as error:
        raise ConversionError(f"{converter.package} is not installed") from error
    source = f"model.{model.format().lower()}"
    command = converter.command(source, script)
    # The program's own path is left out, so that environments can share a cache.
    recipe = repr((version, command[1:])).encode()
    digest = hashlib.sha256(recipe + model.path.read_bytes()).hexdigest()[:16]
    ending = f".{converter.package}.{digest}"
    # A file that is measured at several sizes may need only one conversion.
    kept = next(cache.glob(f"*{ending}"), cache / f"{Path(model.name).stem}{ending}")
    if not kept.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as temporary:
            folder = Path(temporary)
            (folder / source).symlink_to(model.path.resolve())
            failure = run_converter(command, converter.products, folder)
            finished = folder / "finished"
            finished.mkdir()
            if failure:
                (finished / FAILURE).write_text(failure)
            else:
                for name in converter.products:
                    (folder / name).rename(finished / name)
            finished.rename(kept)
    if (kept / FAILURE).exists():
        raise ConversionError((kept / FAILURE).read_text())
    return kept / converter.products[0]


def file_for(runtime: Runtime, model: Model, script: Script, models: Path) -> Path:
    """The model in a form that the runtime reads. `models` is where conversions are kept."""
    if model.format() not in runtime.formats:
        raise ConversionError(f"cannot read {model.format()}")
    if runtime not in CONVERTERS:
        return model.path
    return convert(CONVERTERS[runtime], model, script, models / "converted")
