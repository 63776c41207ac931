"""What programs may rely on in C and C++ headers, a fact on each line."""

import subprocess

from clang.cindex import AccessSpecifier, Diagnostic, Index, TranslationUnit
from clang.cindex import CursorKind as Kind

RECORDS = (Kind.STRUCT_DECL, Kind.CLASS_DECL, Kind.UNION_DECL, Kind.CLASS_TEMPLATE)
FUNCTIONS = (
    Kind.FUNCTION_DECL,
    Kind.CXX_METHOD,
    Kind.CONSTRUCTOR,
    Kind.CONVERSION_FUNCTION,
    Kind.FUNCTION_TEMPLATE,
)


def initializer(cursor):
    """What follows the name, or nothing if that is only `{}`."""
    words = [token.spelling for token in cursor.get_tokens()]
    rest = words[words.index(cursor.spelling) + 1 :] if cursor.spelling in words else []
    return "" if rest in ([], ["{", "}"]) else " " + "".join(rest).replace("=", "= ", 1)


def function_facts(cursor, name):
    """A line for each number of arguments that a call may have, so that defaults can be added."""
    if cursor.is_deleted_method():
        return
    parameters = [child for child in cursor.get_children() if child.kind == Kind.PARM_DECL]
    defaults = [initializer(parameter) for parameter in parameters]
    required = sum(not default.startswith(" =") for default in defaults)
    marks = [
        word
        for word, applies in [
            ("const", cursor.is_const_method()),
            ("static", cursor.is_static_method()),
            ("virtual", cursor.is_virtual_method()),
            ("explicit", cursor.is_explicit_method()),
        ]
        if applies
    ]
    for count in range(required, len(parameters) + 1):
        types = ", ".join(parameter.type.spelling for parameter in parameters[:count])
        yield " ".join([f"{name}({types}) -> {cursor.result_type.spelling}", *marks])
        if count < len(parameters):
            yield f"{name}({types}) implies {parameters[count].type.spelling}{defaults[count]}"


def record_facts(cursor, name):
    members = list(cursor.get_children())
    # A new pure function would break every class that a program derives.
    pure = sorted(m.spelling for m in members if m.kind in FUNCTIONS and m.is_pure_virtual_method())
    yield f"{name} is a class" + (f" that needs {', '.join(pure)}" if pure else "")
    visible = [member for member in members if member.access_specifier != AccessSpecifier.PRIVATE]
    for position, field in enumerate(m for m in visible if m.kind == Kind.FIELD_DECL):
        declared = field.type.spelling + initializer(field)
        yield f"{name}::{field.spelling} is field {position}: {declared}"
    for member in visible:
        if member.kind == Kind.CXX_BASE_SPECIFIER:
            yield f"{name} derives from {member.type.spelling}"
        yield from facts(member, name + "::")


def facts(cursor, scope):
    name = scope + ("enum" if "(unnamed" in cursor.spelling else cursor.spelling)
    if cursor.kind in (Kind.NAMESPACE, Kind.LINKAGE_SPEC) and cursor.spelling != "detail":
        for child in cursor.get_children():
            yield from facts(child, name + "::" if cursor.spelling else scope)
    elif cursor.kind in RECORDS and cursor.is_definition():
        yield from record_facts(cursor, name)
    elif cursor.kind in FUNCTIONS and cursor.semantic_parent == cursor.lexical_parent:
        yield from function_facts(cursor, name)
    elif cursor.kind == Kind.ENUM_DECL:
        for child in cursor.get_children():
            if child.kind == Kind.ENUM_CONSTANT_DECL:
                yield f"{name}::{child.spelling} = {child.enum_value}"
    elif cursor.kind in (Kind.TYPEDEF_DECL, Kind.TYPE_ALIAS_DECL):
        yield f"{name} stands for {cursor.underlying_typedef_type.spelling}"
    elif cursor.kind == Kind.VAR_DECL:
        yield f"{name} is a {cursor.type.spelling}"
    elif cursor.kind in (Kind.MACRO_DEFINITION, Kind.TYPE_ALIAS_TEMPLATE_DECL):
        yield f"{name} is defined"


def header_facts(folder, headers, language):
    """Of all that `headers` declare or include from `folder`. `language` is "c" or "c++"."""
    builtins = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
    standard = "-std=c99" if language == "c" else "-std=c++20"
    unit = Index.create().parse(
        "all",
        ["-x", language, standard, f"-I{folder}", "-idirafter", builtins],
        [("all", "".join(f'#include "{header}"\n' for header in headers))],
        TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    errors = [str(note) for note in unit.diagnostics if note.severity >= Diagnostic.Error]
    assert errors == []
    return {
        fact
        for cursor in unit.cursor.get_children()
        if cursor.location.file and cursor.location.file.name.startswith(str(folder))
        for fact in facts(cursor, "")
    }
