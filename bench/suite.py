"""The models that are measured: where they come from, their inputs, and what they should give."""

import fnmatch
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from runtimes import Array

ROOT = Path(__file__).resolve().parent.parent
TEST_DATA = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))

TORCHVISION = ("resnet18", "resnet50", "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0")
DEFAULT = ("resnet50", "mobilenet_v2", "mobilenet_v2_int8")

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

    def format(self) -> str:
        with self.path.open("rb") as file:
            return "TFLite" if file.read(8)[4:] == b"TFL3" else "ONNX"

    def limits(self) -> list[dict[str, Any]] | None:
        """Each output's tolerance, for a model that lies in a folder with recorded outputs."""
        case = self.path.with_name("case.json")
        return json.loads(case.read_text())["outputs"] if case.exists() else None


def choose_models(patterns: list[str], exports: Path) -> tuple[list[Model], list[str]]:
    """The models that files or name patterns stand for, and the patterns that matched nothing."""
    known = [Model(name, exports / f"{name}.onnx") for name in TORCHVISION]
    known += [
        Model(path.parent.name, path) for path in sorted(TEST_DATA.glob("cases/core/*/model.*"))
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


def export_missing(models: list[Model], exports: Path) -> None:
    if missing := [model.name for model in models if not model.path.exists()]:
        command = [str(ROOT / "bench/export"), str(exports), *missing]
        if subprocess.run(command, check=False).returncode != 0:
            raise SuiteError(f"cannot export {', '.join(missing)}; put them in {exports}")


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


def write_inputs(model: Model, tenon: Path, folder: Path) -> None:
    """Fills `folder` as worker.py expects, with the recorded inputs or seeded random ones."""
    command = [str(tenon), "inspect", str(model.path), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SuiteError(result.stderr.strip())
    report = json.loads(result.stdout)
    names = {side: [port["name"] for port in report[side]] for side in ("inputs", "outputs")}
    (folder / "names.json").write_text(json.dumps(names))

    random = np.random.default_rng(0)
    shapes = report["memory"]["input_shapes"]
    for index, (port, shape) in enumerate(zip(report["inputs"], shapes, strict=True)):
        recorded = model.path.with_name(f"input_{index}.npy")
        if recorded.exists():
            shutil.copyfile(recorded, folder / recorded.name)
        elif shape is None or None in shape:
            raise SuiteError(f"input '{port['name']}' has unknown dimensions; save {recorded}")
        else:
            np.save(folder / recorded.name, random_input(port["type"], shape, random))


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
