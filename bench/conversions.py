"""Converts models for the peers that read only their own formats, and keeps the results."""

import hashlib
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from runtimes import MNN, NCNN
from suite import Model

Shapes = list[tuple[int, ...]]

TIME_LIMIT_SECONDS = 600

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
    command: Callable[[str, Shapes], list[str]]
    # The files that it must leave there. The runtime is given the first.
    products: tuple[str, ...]


def pnnx_command(source: str, shapes: Shapes) -> list[str]:
    # The package's Python side imports PyTorch, which the program in it does not need.
    program = metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    sizes = ",".join(f"[{','.join(map(str, shape))}]" for shape in shapes)
    return [str(program), source, f"inputshape={sizes}", "fp16=0"]


def mnn_command(source: str, _shapes: Shapes) -> list[str]:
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


def run_converter(command: list[str], products: tuple[str, ...], folder: Path) -> None:
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ConversionError(f"its converter failed: {error}") from error
    # MNN's converter exits with 0 when it fails, too.
    if result.returncode != 0 or not all((folder / name).exists() for name in products):
        output = result.stdout.decode(errors="replace")
        raise ConversionError(describe_failure(result.returncode, output))


def convert(converter: Converter, model: Model, shapes: Shapes, cache: Path) -> Path:
    """The converted file. It is made anew if the model, the converter or its options change."""
    try:
        version = metadata.version(converter.package)
    except metadata.PackageNotFoundError as error:
        raise ConversionError(f"{converter.package} is not installed") from error
    source = f"model.{model.format().lower()}"
    command = converter.command(source, shapes)
    # The program's own path is left out, so that environments can share a cache.
    recipe = repr((version, command[1:])).encode()
    digest = hashlib.sha256(recipe + model.path.read_bytes()).hexdigest()[:16]
    kept = cache / f"{Path(model.name).stem}.{converter.package}.{digest}"
    if not kept.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as temporary:
            folder = Path(temporary)
            (folder / source).symlink_to(model.path.resolve())
            run_converter(command, converter.products, folder)
            finished = folder / "finished"
            finished.mkdir()
            for name in converter.products:
                (folder / name).rename(finished / name)
            finished.rename(kept)
    return kept / converter.products[0]
