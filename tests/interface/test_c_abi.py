"""A C program that was built for a release runs with every later library.

c_abi.txt has each function's type, each field's offset and type, and each constant, as they are on
64-bit Linux.
"""

import pytest
from clang.cindex import CursorKind as Kind
from headers import declarations
from records import HERE, ROOT, check_record


def type_of(cursor):
    return cursor.type.get_canonical().spelling


def abi_of(folder, header):
    lines = set()
    for cursor in declarations(folder, [header], "c"):
        name, members = cursor.spelling, list(cursor.get_children())
        if cursor.kind in (Kind.FUNCTION_DECL, Kind.TYPEDEF_DECL):
            lines.add(f"{name}: {type_of(cursor)}")
        elif cursor.kind == Kind.ENUM_DECL:
            lines |= {f"{member.spelling} = {member.enum_value}" for member in members}
        elif cursor.kind == Kind.STRUCT_DECL and cursor.is_definition():
            for field in members:
                offset = field.get_field_offsetof() // 8
                lines.add(f"{name}.{field.spelling} at {offset}: {type_of(field)}")
            if members[0].spelling != "struct_size":
                lines.add(f"{name} has {cursor.type.get_size()} bytes")
    return lines


def test_the_header_has_the_released_abi(rewrite):
    abi = abi_of(ROOT / "include", "tenon/c_api.h")
    check_record(HERE / "c_abi.txt", abi, abi, rewrite=rewrite)


HEADER = """
typedef int status;
enum { FAST = 1, EXACT = 2 };
typedef struct options { long struct_size; int threads; int strict; } options;
typedef struct device { char* name; } device;
status load(const options* chosen, int size);
"""


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("load", "read", True),
        ("int size", "long size", True),
        ("int size", "int size, int flags", True),
        ("int status", "long status", True),
        ("EXACT = 2", "EXACT = 3", True),
        ("int threads;", "int cores; int threads;", True),
        ("int strict", "float strict", True),
        ("char* name;", "char* name; int index;", True),
        ("int size", "int bytes", False),
        ("EXACT = 2", "SMALL = 3, EXACT = 2", False),
        ("int strict;", "int strict; long cores;", False),
        ("status load", "void trim(void); status load", False),
    ],
)
def test_a_change_is_told_from_an_addition(tmp_path, old, new, breaks):
    def abi(text):
        (tmp_path / "api.h").write_text(text)
        return abi_of(tmp_path, "api.h")

    assert bool(abi(HEADER) - abi(HEADER.replace(old, new))) == breaks
