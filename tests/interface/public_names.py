"""Every public name of each interface, as a `Name`."""

import dis
import importlib
import inspect
import re
import subprocess
import typing
from pathlib import Path

from clang.cindex import AccessSpecifier
from clang.cindex import CursorKind as Kind
from headers import declarations

CLASSES = (Kind.STRUCT_DECL, Kind.CLASS_DECL, Kind.CLASS_TEMPLATE, Kind.ENUM_DECL)
MEMBERS = (
    Kind.FUNCTION_DECL,
    Kind.FUNCTION_TEMPLATE,
    Kind.CXX_METHOD,
    Kind.FIELD_DECL,
    Kind.VAR_DECL,
    Kind.ENUM_CONSTANT_DECL,
    Kind.TYPE_ALIAS_DECL,
    Kind.TYPEDEF_DECL,
)
MODULES = ["", ".ops", ".onnx_backend", ".ray", ".compat.litert", ".compat.onnxruntime"]


class Name(typing.NamedTuple):
    full: str
    word: str
    # The class of a member, or the function of a parameter, which for a constructor is "Class(".
    owner: str = ""
    # Through its type, a program reaches other classes without naming them.
    type: str = ""


def names_below(cursor, scope="", owner=""):
    word = cursor.spelling
    if cursor.kind == Kind.LINKAGE_SPEC:
        yield from (name for child in cursor.get_children() for name in names_below(child, scope))
    if (
        cursor.access_specifier == AccessSpecifier.PRIVATE
        or not word.isidentifier()
        or word == owner
    ):
        return
    if cursor.kind in MEMBERS and cursor.semantic_parent == cursor.lexical_parent:
        yield Name(scope + word, word, owner, cursor.type.spelling)
    is_class = cursor.kind in CLASSES and cursor.is_definition()
    if is_class:
        yield Name(scope + word, word, owner)
    if is_class or (cursor.kind == Kind.NAMESPACE and word != "detail"):
        for child in cursor.get_children():
            yield from names_below(child, f"{scope}{word}::", word if is_class else "")


def cpp_names(folder, pattern):
    headers = sorted(path for path in folder.glob(pattern) if path.name != "c_api.h")
    return {name for top in declarations(folder, headers, "c++") for name in names_below(top)}


def parameters(function, full, word):
    for parameter in inspect.signature(function).parameters.values():
        if options := re.fullmatch(r"Unpack\[(\w+)]", str(parameter.annotation)):
            keywords = inspect.unwrap(function).__globals__[options[1]].__annotations__
        else:
            keywords = [] if parameter.kind == parameter.VAR_KEYWORD else [parameter.name]
        yield from (Name(f"{full}({key}=)", key, word) for key in keywords)


def names_of_object(thing, full, owner=""):
    word = full.rpartition(".")[2]
    function = getattr(thing, "fget", None) or getattr(thing, "func", None) or thing
    function = getattr(function, "__func__", function)
    if inspect.isfunction(function):
        yield Name(full, word, owner, str(function.__annotations__.get("return")))
        yield from parameters(function, full, word)
        return
    yield Name(full, word, owner)
    if owner or not inspect.isclass(thing):
        return
    for base in (base for base in thing.__mro__ if base.__module__.startswith("tenon")):
        for key, kind in inspect.get_annotations(base).items():
            yield Name(f"{full}.{key}", key, word, str(kind))
        for key, member in vars(base).items():
            if key == "__init__" and inspect.isfunction(member):
                yield from parameters(member, full, f"{word}(")
                code = dis.get_instructions(member)
                fields = [step.argval for step in code if step.opname == "STORE_ATTR"]
                yield from (Name(f"{full}.{field}", field, word) for field in fields)
            elif not key.startswith("_"):
                yield from names_of_object(member, f"{full}.{key}", word)


def python_names():
    modules = [importlib.import_module(f"tenon{name}") for name in MODULES]
    return {
        name
        for module in modules
        for key, thing in vars(module).items()
        if key in getattr(module, "__all__", ())
        or getattr(thing, "__module__", "") == module.__name__
        for name in names_of_object(thing, f"{module.__name__}.{key}")
    }


def command_names(program, *subcommand):
    """Where any spelling of a flag is shown, all are."""
    text = subprocess.check_output([program, *subcommand, "--help"], text=True)
    command = " ".join([Path(program).name, *subcommand])
    lines = [line.split(",") for line in re.findall(r"^  (-\S+)", text, re.MULTILINE)]
    names = {Name(f"{command} {flag}", word) for flags in lines for flag in flags for word in flags}
    for word in re.findall(r"^  (\w+)", text.partition("Subcommands:")[2], re.MULTILINE):
        names |= {Name(f"{command} {word}", word), *command_names(program, word)}
    return names
