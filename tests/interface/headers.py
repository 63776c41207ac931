"""Reads C and C++ headers with libclang."""

import subprocess

from clang.cindex import Diagnostic, Index


def declarations(folder, headers, language):
    """The top-level cursors of `headers` and what they include from `folder`, as "c" or "c++"."""
    builtins = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
    standard = "-std=c99" if language == "c" else "-std=c++20"
    unit = Index.create().parse(
        "all",
        ["-x", language, standard, f"-I{folder}", "-idirafter", builtins],
        [("all", "".join(f'#include "{header}"\n' for header in headers))],
    )
    errors = [str(note) for note in unit.diagnostics if note.severity >= Diagnostic.Error]
    assert errors == []
    return [
        cursor
        for cursor in unit.cursor.get_children()
        if cursor.location.file and cursor.location.file.name.startswith(str(folder))
    ]
