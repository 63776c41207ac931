"""Makes the model files that are missing: by writing, fetching, exporting or quantizing them."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from models import tiny
from models.suite import ENCODER_TOKENS, EXPORTED, QUANTIZED, ROOT, Model, SuiteError
from models.tflite_encoder import encoder_file

WRITTEN: dict[str, Callable[[], bytes]] = {
    "tiny.onnx": tiny.onnx_file,
    "tiny.tflite": tiny.tflite_file,
} | {
    f"transformer_{kind}_{tokens}.tflite": partial(encoder_file, tokens, kind == "dynrange")
    for kind in ("float", "dynrange")
    for tokens in ENCODER_TOKENS
}


def make_missing(models: list[Model], folder: Path) -> None:
    def file(name: str) -> Path:
        return folder / f"{name}.onnx"

    def make(names: list[str], *command: str | Path) -> None:
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
            raise SuiteError(f"cannot make {', '.join(names)}; put them in {folder}")

    paths = dict.fromkeys(path for model in models for path in (model.path, model.unquantized))
    missing = [path for path in paths if path and not path.exists()]
    for path in missing:
        if path.name in WRITTEN:
            folder.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f"{path.name}.partial")
            unfinished.write_bytes(WRITTEN[path.name]())
            unfinished.replace(path)

    names = [path.stem for path in missing if path.name not in WRITTEN]
    sources = dict.fromkeys(QUANTIZED.get(name, name) for name in names)
    absent = [name for name in sources if not file(name).exists()]
    if fetched := [name for name in absent if name not in EXPORTED]:
        make(fetched, ROOT / "bench/fetch", folder, *fetched)
    if exported := [name for name in absent if name in EXPORTED]:
        make(exported, ROOT / "bench/export", folder, *exported)
    for name in names:
        if name in QUANTIZED:
            quantizer = ROOT / "bench/models/quantize.py"
            make([name], sys.executable, quantizer, file(QUANTIZED[name]), file(name))
