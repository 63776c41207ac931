"""The documentation's C, C++ and commands work. snippets.py has the conventions for pages."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from snippets import is_excerpt, programs, read_blocks

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page: read_blocks(page) for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]}
PROGRAMS = [
    pytest.param(language, *program, id=f"{page.name}-{language}-{index}")
    for page, blocks in sorted(PAGES.items())
    for language in ("c", "cpp")
    for index, program in enumerate(programs(blocks, language))
]
COMMANDS = [
    line
    for block in PAGES[ROOT / "docs/command-line.md"]
    if block.language == "sh"
    for line in block.code.replace("\\\n", " ").splitlines()
    if line.startswith("tenon ")
]


@pytest.fixture
def digits(tmp_path):
    """A copy of the folder that the examples run in."""
    return shutil.copytree(ROOT / "examples/digits", tmp_path / "digits")


def compiler(build_folder, language):
    """The build's own compiler and sanitizers, and its ccache."""
    text = (build_folder / "CMakeCache.txt").read_text()
    cache = dict(re.findall(r"^(\w+):\w+=(.*?)$", text, re.MULTILINE))
    words = {
        "c": [cache.get("CMAKE_C_COMPILER", "cc"), "-std=c99"],
        "cpp": [cache["CMAKE_CXX_COMPILER"], "-std=c++20"],
    }[language]
    if cache["TENON_SANITIZERS"]:
        words.append(f"-fsanitize={cache['TENON_SANITIZERS']}")
    return words if cache["TENON_CCACHE"].endswith("NOTFOUND") else [cache["TENON_CCACHE"], *words]


def succeed(words, folder):
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("language", "source", "can_run"), PROGRAMS)
def test_code_compiles_and_runs(build_folder, digits, language, source, can_run):
    (digits / f"page.{language}").write_text(source)
    command = compiler(build_folder, language)
    warnings = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-Wno-unused"]
    succeed([*command, *warnings, f"-I{ROOT}/include", "-c", f"page.{language}"], digits)
    library = [f"-L{build_folder}", f"-Wl,-rpath,{build_folder}", "-ltenon", "-pthread"]
    succeed([*command, "page.o", *library, "-o", "page"], digits)
    if can_run:
        succeed(["./page"], digits)


@pytest.mark.parametrize(
    "command",
    [pytest.param(c, marks=pytest.mark.long) if "--kernels" in c else c for c in COMMANDS],
)
def test_commands_run(tenon, digits, command):
    result = tenon(*shlex.split(command, comments=True)[1:], cwd=digits)
    assert result.returncode == 0, result.stderr


def test_excerpts_match_their_files():
    stale = [
        f"{block.page}:{block.line}"
        for blocks in PAGES.values()
        for block in blocks
        if "from" in block.directives
        and not is_excerpt(block.code, (ROOT / block.directives["from"]).read_text())
    ]
    assert stale == []


def test_no_block_is_missed():
    for page, blocks in PAGES.items():
        assert len(re.findall(r"^ *```", page.read_text(), re.MULTILINE)) == 2 * len(blocks), page
    assert {"c.md-c-0", "cpp.md-cpp-0"} <= {program.id for program in PROGRAMS}
    assert len({command.split()[1] for command in COMMANDS}) >= 6


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("b();\nc();", True),
        ("a() {\n  // ...\n}", True),
        ("b();\n...\nc();", True),
        ("c();\n...\nb();", False),
        ("a() {\nc();", False),
        ("b()", False),
        ("...", False),
    ],
)
def test_an_excerpt_is_whole_lines_in_order(code, expected):
    assert is_excerpt(code, "a() {\n  b();\n  c();\n}\n") == expected
