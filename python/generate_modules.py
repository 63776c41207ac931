"""generate_modules.py FOLDER: writes the package's modules that mirror the C++ headers.

`ops.py` gets a dataclass for each descriptor, `_reports.py` one for each report, and `_options.py`
the keywords of the tables of options. They are plain source, so that editors and type checkers can
read them.
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HEADERS = Path(__file__).resolve().parents[1] / "include/tenon"

TYPES = {
    "bool": "bool",
    "int": "int",
    "int64_t": "int",
    "size_t": "int",
    "float": "float",
    "std::string": "str",
    "std::filesystem::path": "Path",
    "std::map<std::string, Shape>": "InputShapes | None",
    "DataType": "npt.DTypeLike",
    "DeviceChoice": "int | str",
    "Network": '"Network"',
    "Quantization": "Quantization | None",
}
TEMPLATES = {
    "std::vector<": "Sequence[{}]",
    "std::optional<": "{} | None",
    "std::map<std::string, ": "Mapping[str, {}]",
}
# What `Report` in src/reports.h makes of the types that it does not treat as the options do.
REPORT_TYPES = {
    "Guid": "int",
    "std::chrono::nanoseconds": "Seconds",
    "std::filesystem::path": "str",
    "std::vector<PlacedBackend>": "dict[str, str]",
    "std::vector<Refusal>": "dict[str, str]",
    "DataType": "str",
    "Shape": "Shape | None",
    "dtype": "np.dtype[Any]",
}
# What the headers' comments cannot say of the fields of these types.
REPORT_REMARKS = {
    "DataType": "The name of its dtype, which NumPy may not have.",
    "Shape": "None stands for an unknown dimension or rank.",
    "PortRole": 'An ONNX sequence or optional takes further ports, whose role is not "values".\n'
    "Nor is that of a state that only seeded random numbers depend on.",
}
REPORT_TEMPLATES = {"std::vector<": "tuple[{}, ...]", "std::map<std::string, ": "dict[str, {}]"}
CONSTANTS = {
    "true": "True",
    "false": "False",
    "std::numeric_limits<float>::infinity()": "math.inf",
    "-std::numeric_limits<float>::infinity()": "-math.inf",
    "std::numeric_limits<int>::max()": "2**31 - 1",
}
# C++ has a default for every field. Here, the first few fields of these must be given.
REQUIRED = {
    "Binary": 1, "Cast": 1, "Compare": 1, "DequantizePacked": 1, "GateActivation": 1, "If": 2,
    "Loop": 1, "MaxPoolingIndices": 1, "Pooling": 2, "Quantize": 2, "Reduce": 1, "Reinterpret": 1,
    "Split": 2, "Unary": 1,
}  # fmt: skip

COMMENT = r"(?P<comment>(?: *///.*\n)*)"
ENUM = re.compile(r"^ *enum class (\w+)[^{]*\{([^}]+)\};", re.MULTILINE)
STRUCT = re.compile(
    rf"^{COMMENT}struct (?:TENON_API )?(?P<name>\w+) \{{\n(?P<body>(?:.*\n)*?)\}};", re.MULTILINE
)
FIELD = re.compile(
    rf"^{COMMENT}  (?P<type>\w[\w:<>, ]*) (?P<name>\w+)"
    r"(?: = (?P<value>.*?)|\{(?P<braced>.*?)\})?;(?: *///< (?P<remark>.*))?$",
    re.MULTILINE,
)

OPS = '''"""Operators for `Network.add`. Each has the fields and the inputs of its namesake in C++.

Operators work on real numbers: a quantized input stands for the numbers that it encodes. Images are
channels-last, and negative axes count from the last.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy.typing as npt

from tenon._ports import Quantization

if TYPE_CHECKING:
    from tenon._network import Network


class Operator:
    """The base of all operators."""
'''
REPORTS = """from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tenon._ports import Quantization, Shape

Seconds = float
"""
OPTIONS = """from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from tenon._types import InputShapes, Path
"""


class Field(NamedTuple):
    name: str
    type: str
    # The initializer, or "" for the type's own default.
    value: str
    comment: str


def read(*patterns: str) -> str:
    return "".join(path.read_text() for each in patterns for path in sorted(HEADERS.glob(each)))


def structs_in(source: str) -> dict[str, re.Match[str]]:
    return {found["name"]: found for found in STRUCT.finditer(source)}


def fields_in(body: str) -> Iterator[Field]:
    for found in FIELD.finditer(body):
        value = found["value"] or found["braced"] or ""
        yield Field(found["name"], found["type"], value, found["remark"] or found["comment"])


def with_dtypes(fields: Iterator[Field]) -> Iterator[Field]:
    """NumPy's word for a type is `dtype`, and an encoding is one of those and a quantization."""
    for field in fields:
        if field.type == "Encoding":
            yield Field("dtype", "DataType", "DataType::Float32", field.comment)
            yield Field("quantization", "Quantization", "", "")
        else:
            yield field._replace(name="dtype") if field.type == "DataType" else field


def choice(enumerator: str) -> str:
    return '"' + re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", enumerator).lower() + '"'


def annotation(
    kind: str, types: dict[str, str] = TYPES, templates: dict[str, str] = TEMPLATES
) -> str:
    for start, form in templates.items():
        if kind.startswith(start) and kind not in types:
            return form.format(annotation(kind[len(start) : -1], types, templates))
    return types.get(kind, kind)


def literal(value: str) -> str:
    scope, _, name = value.rpartition("::")
    if value in CONSTANTS or not scope:
        return CONSTANTS.get(value, value.removesuffix("F"))
    return f'"{name.lower()}"' if scope == "DataType" else choice(name)


def default(field: Field, structs: set[str]) -> str:
    if field.type in structs:
        return f"{field.type}({literal(field.value)})"
    if field.value:
        return literal(field.value)
    kind = annotation(field.type)
    return "None" if kind.endswith("| None") else '""' if kind == "str" else "()"


def docstring(comment: str) -> str:
    text = re.sub(r"^ */// ?", "", comment, flags=re.MULTILINE).strip()
    return textwrap.indent(f'r"""{text}\n"""\n', "    ") if text else ""


def enumerations(source: str) -> str:
    """Each `Literal` keeps the enumerators' order, by which the native module converts it."""
    lines = []
    for name, body in ENUM.findall(re.sub(r"//.*", "", source)):
        # As `Spelling` in enum_names.h has them.
        spell = repr if f"ToString({name} " in source else choice
        choices = ", ".join(map(spell, re.findall(r"\w+", body)))
        lines.append(f"{name} = Literal[{choices}]\n")
    return "".join(lines)


def ops_module() -> str:
    source = read("ops/*.h")
    structs = structs_in(source)
    classes: dict[str, str] = {}

    def define(name: str) -> None:
        body = structs[name]["body"]
        base = "(Operator)" if "Definition();" in body else ""
        text = docstring(structs[name]["comment"])
        for index, field in enumerate(with_dtypes(fields_in(body))):
            if field.type in structs:
                define(field.type)
            if index < REQUIRED.get(name, 0):
                declared = annotation(field.type).removesuffix(" | None")
            else:
                declared = f"{annotation(field.type)} = {default(field, set(structs))}"
            text += f"    {field.name}: {declared}\n{docstring(field.comment)}"
        classes[name] = f"@dataclass(frozen=True)\nclass {name}{base}:\n{text or '    pass'}"

    for name in structs:
        define(name)
    return "\n\n".join([OPS, enumerations(source), *classes.values()])


def reports_module() -> str:
    source = read("tensor.h", "network.h", "placement.h", "context.h", "engine.h")
    structs = structs_in(source)

    def reported(name: str) -> Iterator[Field]:
        """As in tensor_fields.h, the fields of a port's tensor stand among its own."""
        for field in fields_in(structs[name]["body"]):
            if (name, field.type) == ("Port", "TensorInfo"):
                for each in reported("TensorInfo"):
                    yield Field("dtype", "dtype", "", "") if each.type == "DataType" else each
            else:
                yield field

    classes = []
    for name, found in structs.items():
        is_report = "TENON_FIELDS" in found["body"] or name in ("TensorInfo", "Port")
        if is_report and f"std::vector<{name}>" not in REPORT_TYPES:
            text = f"@dataclass(frozen=True)\nclass {name}:\n{docstring(found['comment'])}"
            for field in reported(name):
                kind = annotation(field.type, TYPES | REPORT_TYPES, REPORT_TEMPLATES)
                value = f" = {literal(field.value)}" if field.type == "PortRole" else ""
                remark = field.comment or REPORT_REMARKS.get(field.type, "")
                text += f"    {field.name}: {kind}{value}\n{docstring(remark)}"
            classes.append(text)
    return "\n\n".join([REPORTS, enumerations(source), *classes])


def options_module() -> str:
    structs = structs_in(read("compile_options.h", "network.h"))
    listed = re.findall(r"TENON_OPTION\((\w+)", read("option_table.h"))
    classes = []
    for name in ("CompileOptions", "LoadOptions"):
        text = f"class {name}(TypedDict, total=False):\n"
        for field in fields_in(structs[name]["body"]):
            if field.name in listed:
                kind = "Path | None" if annotation(field.type) == "Path" else annotation(field.type)
                text += f"    {field.name}: {kind}\n{docstring(field.comment)}"
        classes.append(text)
    return "\n\n".join([OPTIONS, enumerations(read("compile_options.h")), *classes])


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    modules = {"ops.py": ops_module, "_reports.py": reports_module, "_options.py": options_module}
    for name, make in modules.items():
        # Writing through a link would change the file that it leads to.
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(f"# Made from the C++ headers by generate_modules.py.\n{make()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
