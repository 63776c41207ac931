"""Makes docs/operators.md. The readers tell which operators they know, and the test cases, compiled
without rewrites, show what each becomes and where that runs."""

import importlib
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnx_models
import tflite_models
from ai_edge_litert import schema_py_generated as schema
from onnx_node_cases import all_cases, to_array, with_constant_parameters
from tflite_cases import cases_of
from tflite_cases.supported import SUPPORTED

import tenon

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PAGE = ROOT / "docs/operators.md"

INTRODUCTION = """\
# Operators

What Tenon reads, and where it runs. [formats.md](formats.md) has the limits of single operators.
This page is generated: `pytest tests/formats/test_operator_page.py -m long --rewrite`.

A reader translates each operator into layers of Tenon's own, and `reference` runs all of those.

- **Becomes** lists the layers that the operator's test cases become before any rewrite, under the
  names that `tenon inspect` shows. One node uses some of them. Branches, loops and arithmetic on
  shapes and constants are the runtime's own work and are left out, which may leave a dash.
- **`cpu`** is "Yes" if `cpu` has a kernel of its own for every such layer. "Not always" lists those
  that fall back to `reference` in some case, such as one of another type. "Reference kernel" lists
  those for which `cpu` runs the scalar code of `reference`, always or in some cases. For the rare
  types of the other layers, see [generic kernels](cpu.md#what-it-runs).

"Not sampled" marks an operator that is read, and has no one-node test case to show its layers.
"""

# What a profile calls the workloads in which `cpu` runs an operator's reference kernel.
REFERENCE_KERNELS = {"shared", "scan", "non_zero", "top_k"}


def names_in_tables(folder):
    """Whatever starts a row of a reader's tables. `is_read` sorts out the operators."""
    sources = (ROOT / "src/formats" / folder).glob("*.cpp")
    return {name for path in sources for name in re.findall(r'\{"([\w.]+)",', path.read_text())}


def is_read(name, model):
    try:
        tenon.Network.load(model)
    except tenon.Error as error:
        return f"unsupported operator: {name}" not in str(error)
    return True


def onnx_probe(name):
    domain, _, op_type = name.rpartition(".")
    case = onnx_models.node(op_type, 21, onnx_models.fed(1), domain=domain)
    return case.model().SerializeToString()


def tflite_probe(name):
    case = tflite_models.OneOperator(name, [tflite_models.fed("f4", 1)])
    return tflite_models.serialize(case.model())


def parametrized_cases(pattern):
    """The cases, with a `model` method, of the tests that have one for their first parameter."""
    for path in sorted(HERE.glob(pattern)):
        for test in vars(importlib.import_module(path.stem)).values():
            for mark in getattr(test, "pytestmark", []) if callable(test) else []:
                if mark.name == "parametrize":
                    firsts = (item[0] if isinstance(item, tuple) else item for item in mark.args[1])
                    yield from (case for case in firsts if hasattr(case, "model"))


def onnx_samples():
    for case in all_cases():
        if len(case.model.graph.node) == 1:
            inputs = [to_array(value) for value in case.data_sets[0][0]]
            yield with_constant_parameters(case.model, inputs)[0].SerializeToString()
    for case in parametrized_cases("test_onnx_*.py"):
        yield case.model().SerializeToString()


def tflite_samples():
    for name, kinds in SUPPORTED.items():
        for kind in kinds:
            yield from (tflite_models.serialize(case.model()) for case in cases_of(kind)[name])
    for case in parametrized_cases("test_tflite_*.py"):
        model = case.model()
        yield model if isinstance(model, bytes) else tflite_models.serialize(model)


def onnx_subject(model):
    node = onnx.ModelProto.FromString(model).graph.node[0]
    return f"{node.domain}.{node.op_type}".lstrip(".")


def tflite_subject(model):
    code = schema.ModelT.InitFromPackedBuf(model).operatorCodes[0]
    names = {number: name for name, number in vars(schema.BuiltinOperator).items()}
    return code.customCode.decode() if code.customCode else names[code.builtinCode]


def kernels_run(engine):
    """Pairs of a layer and its kernel, for zeros or, if the model refuses those, for ones."""
    for number in (0, 1):
        try:
            inputs = {
                port.name: np.full([size or 1 for size in port.shape or ()], number, port.dtype)
                for port in engine.inputs
            }
            return [(event.op, event.kernel) for event in engine.profile(inputs)]
        except (tenon.Error, TypeError, ValueError):
            continue
    return []


def survey(samples, subject_of):
    """For each operator, its layers, and the ways in which each runs: "fallback", "reference" for
    that kernel on `cpu`, or "own"."""
    found = defaultdict(lambda: defaultdict(set))
    for model in samples:
        try:
            # `cpu` adds casts around 16-bit floats, which are not what the operator becomes.
            as_read, placed = (
                tenon.load(model, backends=[first], optimize=False, threads=1)
                for first in ("reference", "cpu")
            )
        except tenon.Error:
            continue  # The refusals have tests of their own.
        ways = defaultdict(set)
        for layer in placed.placement.layers:
            if layer.backend == "reference":
                ways[layer.op].add("fallback")
        for op, kernel in kernels_run(placed):
            ways[op].add("reference" if kernel in REFERENCE_KERNELS else "own")
        layers = found[subject_of(model)]
        for layer in as_read.placement.layers:
            if layer.backend:
                layers[layer.op] |= ways[layer.op]
    return found


def row(name, layers):
    if layers is None:
        return f"| `{name}` | Not sampled | |"
    notes = defaultdict(list)
    for op, ways in sorted(layers.items()):
        if "fallback" in ways:
            notes["Not always"].append(op)
        if "reference" in ways:
            notes["Reference kernel" + (" in some cases" if "own" in ways else "")].append(op)
    support = ". ".join(f"{title}: {', '.join(ops)}" for title, ops in sorted(notes.items()))
    return f"| `{name}` | {', '.join(sorted(layers)) or '-'} | {support or 'Yes'} |"


def section(title, standard, others, probe, found):
    names = sorted(standard | others, key=lambda name: ("." in name, name.lower(), name))
    read = [name for name in names if is_read(name, probe(name))]
    count = len(standard.intersection(read))
    refused = ", ".join(f"`{name}`" for name in names if name in standard and name not in read)
    lines = [
        f"\n## {title}\n",
        f"{count} of the {len(standard)} standard operators, and {len(read) - count} others.\n",
        "| Operator | Becomes | `cpu` |\n|---|---|---|",
        *(row(name, found.get(name)) for name in read),
        f"\nRefused by name: {refused}.\n",
    ]
    return "\n".join(lines)


def make_page():
    onnx_names = {s.name for s in onnx.defs.get_all_schemas() if not s.domain}
    tflite_names = {name for name in vars(schema.BuiltinOperator) if name.isupper()} - {
        "CUSTOM",
        "PLACEHOLDER_FOR_GREATER_OP_CODES",
    }
    return (
        INTRODUCTION
        + section(
            "ONNX",
            onnx_names,
            names_in_tables("onnx") | {"ai.onnx.preview.FlexAttention"},
            onnx_probe,
            survey(onnx_samples(), onnx_subject),
        )
        + section(
            "TFLite",
            tflite_names,
            names_in_tables("tflite"),
            tflite_probe,
            survey(tflite_samples(), tflite_subject),
        )
    )
