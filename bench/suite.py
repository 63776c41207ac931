"""The models that are measured: where they come from, their inputs, and what they should give."""

import fnmatch
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from runtimes import Array

ROOT = Path(__file__).resolve().parent.parent
TEST_DATA = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))

CLASSIFIERS = ("resnet18", "resnet50", "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0")
SUITE = (
    *CLASSIFIERS,
    "yunet_n_dynamic",
    "face_detect_short_fp16",
    "selfie_segmentation_fp16",
    "mobilenet_v2_int8",
    "mobilenet_v2_uint8",
    "deeplabv3_dm05_uint8",
    "movenet_lightning_int8",
    "resnet50_int8",
)
# Other kinds of convolution, to see whether gains on the suite carry over.
CARRY_OVER = (
    "regnet_y_400mf",
    "lraspp_mobilenet_v3_large",
    "convnext_tiny",
    "squeezenet1_1",
    "densenet121",
    "unet_odd",
    "waveform_1d",
    "shufflenet_v2_x1_0",
    "resnext50_32x4d",
)
EXPORTED = (*CLASSIFIERS, *CARRY_OVER)
# The exported model that each is made from.
QUANTIZED = {"resnet50_int8": "resnet50"}
# Published models that are measured at another size than their recorded input's.
INPUT_SHAPES = {"yunet_n_dynamic": (1, 3, 640, 640)}

# For models without recorded outputs, as shares of an output's largest value. Runtimes round
# quantized layers differently, and the steps add up.
FLOAT_TOLERANCE = 1e-3
QUANTIZED_TOLERANCE = 5e-2


class SuiteError(Exception):
    pass


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    # For a model with one input: a shape in place of the recorded or declared one.
    input_shape: tuple[int, ...] | None = None

    def format(self) -> str:
        with self.path.open("rb") as file:
            return "TFLite" if file.read(8)[4:] == b"TFL3" else "ONNX"

    def limits(self) -> list[dict[str, Any]] | None:
        """Each output's tolerance, for a model that lies in a folder with recorded outputs."""
        case = self.path.with_name("case.json")
        applies = case.exists() and self.input_shape is None
        return json.loads(case.read_text())["outputs"] if applies else None


def choose_models(patterns: list[str], exports: Path) -> tuple[list[Model], list[str]]:
    """The models that files or name patterns stand for, and the patterns that matched nothing."""
    known = [Model(name, exports / f"{name}.onnx") for name in (*EXPORTED, *QUANTIZED)]
    known += [
        Model(path.parent.name, path, INPUT_SHAPES.get(path.parent.name))
        for group in ("core", "broad")
        for path in sorted(TEST_DATA.glob(f"cases/{group}/*/model.*"))
    ]
    models: list[Model] = []
    unmatched = []
    for pattern in patterns:
        matches = [model for model in known if fnmatch.fnmatchcase(model.name, pattern)]
        if Path(pattern).is_file():
            matches = [Model(pattern, Path(pattern))]
        if not matches:
            unmatched.append(pattern)
        models += [model for model in matches if model not in models]
    return models, unmatched


def make_missing(models: list[Model], exports: Path) -> None:
    def file(name: str) -> Path:
        return exports / f"{name}.onnx"

    def make(names: list[str], *command: str | Path) -> None:
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
            raise SuiteError(f"cannot make {', '.join(names)}; put them in {exports}")

    missing = [model.name for model in models if not model.path.exists()]
    sources = dict.fromkeys(QUANTIZED.get(name, name) for name in missing)
    if names := [name for name in sources if not file(name).exists()]:
        make(names, ROOT / "bench/export", exports, *names)
    for name in missing:
        if name in QUANTIZED:
            quantizer = ROOT / "bench/quantize.py"
            make([name], sys.executable, quantizer, file(QUANTIZED[name]), file(name))


def load_arrays(folder: Path, prefix: str) -> list[Array]:
    count = len(list(folder.glob(f"{prefix}_*.npy")))
    return [np.load(folder / f"{prefix}_{index}.npy") for index in range(count)]


def random_input(kind: str, shape: list[int], random: np.random.Generator) -> Array:
    dtype = np.dtype(kind)
    if dtype.kind == "f":
        return np.asarray(random.standard_normal(shape), dtype)
    if kind in ("int8", "uint8"):
        return np.asarray(random.integers(0, 256, shape), np.uint8).view(dtype)
    # Wider integers are likely to be indices.
    return np.zeros(shape, dtype)


def inspect(model: Model, tenon: Path) -> dict[str, Any]:
    command = [str(tenon), "inspect", str(model.path), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SuiteError(result.stderr.strip())
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def is_quantized(report: dict[str, Any]) -> bool:
    """Whether any layer of the inspected model computes 8-bit values."""
    types = {output["type"] for layer in report["layers"] for output in layer["outputs"]}
    return not types.isdisjoint(("int8", "uint8"))


def write_names(inputs: list[str], outputs: list[str], folder: Path) -> None:
    (folder / "names.json").write_text(json.dumps({"inputs": inputs, "outputs": outputs}))


def tile(array: Array, shape: tuple[int, ...]) -> Array:
    indices = (np.arange(size) % period for size, period in zip(shape, array.shape, strict=True))
    return np.ascontiguousarray(array[np.ix_(*indices)])


def write_inputs(model: Model, report: dict[str, Any], folder: Path) -> None:
    """Fills `folder` as worker.py expects, with the recorded inputs or seeded random ones."""
    inputs, outputs = ([port["name"] for port in report[side]] for side in ("inputs", "outputs"))
    write_names(inputs, outputs, folder)

    random = np.random.default_rng(0)
    shapes = [model.input_shape] if model.input_shape else report["memory"]["input_shapes"]
    for index, (port, shape) in enumerate(zip(report["inputs"], shapes, strict=True)):
        recorded = model.path.with_name(f"input_{index}.npy")
        if recorded.exists():
            array = np.load(recorded)
            if model.input_shape:
                array = tile(array, model.input_shape)
        elif shape is None or None in shape:
            raise SuiteError(f"input '{port['name']}' has unknown dimensions; save {recorded}")
        else:
            array = random_input(port["type"], list(shape), random)
        np.save(folder / recorded.name, array)


@dataclass(frozen=True)
class Accuracy:
    # The largest error, as a share of the expected output's largest value.
    error: float
    is_acceptable: bool


def check_output(actual: Array, expected: Array, limit: dict[str, Any] | None) -> Accuracy:
    if actual.shape != expected.shape:
        return Accuracy(np.inf, False)
    if expected.size == 0 or (limit and limit.get("shape_only")):
        return Accuracy(0, True)
    values, wanted = actual.astype(float), expected.astype(float)
    same = np.isclose(values, wanted, rtol=0, atol=0, equal_nan=True)
    with np.errstate(invalid="ignore"):
        errors = np.where(
            same, 0, np.nan_to_num(np.abs(values - wanted), nan=np.inf, posinf=np.inf)
        )
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) or 1
    if limit is None:
        share = FLOAT_TOLERANCE if expected.dtype.kind == "f" else QUANTIZED_TOLERANCE
        limit = {"atol": share * largest}
    missed = np.mean(errors > limit["atol"])
    return Accuracy(float(errors.max() / largest), bool(missed <= limit.get("outliers", 0)))


def check_outputs(model: Model, actual: list[Array], expected: list[Array]) -> Accuracy:
    if len(actual) != len(expected):
        return Accuracy(np.inf, False)
    limits = model.limits()
    each = [
        check_output(actual[index], expected[index], limits[index] if limits else None)
        for index in range(len(expected))
    ]
    return Accuracy(max(one.error for one in each), all(one.is_acceptable for one in each))
