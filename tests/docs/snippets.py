"""Reads the code blocks of a Markdown page, and makes programs of its C and C++.

A page's blocks in one language are statements of one `main`, in order. Each sees the variables of
those before it, and may declare them again. `#include` lines move to the top, and `assert` and the
usual standard headers are there already. A block that has its own `main` is a program by itself.

HTML comments directly before a block change this:

    <!-- from: PATH -->     An excerpt of that file, in any language: it is compared, not compiled.
                            Indentation may differ. A line of `...` or `// ...` skips lines.
    <!-- file scope -->     Definitions, which go before `main`.
    <!-- given: CODE -->    Statements that the block needs and the reader does not.
    <!-- compile only -->   It cannot run here. Later blocks do not see its variables.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

BLOCK = re.compile(
    r"(?P<comments>(?:^ *<!--(?:(?!-->).)*--> *\n)*)"
    r"^ *```(?P<language>[^\s`]*)[^\n]*\n(?P<code>.*?)^ *``` *$",
    re.MULTILINE | re.DOTALL,
)
INCLUDE = re.compile(r"^#include.*$", re.MULTILINE)
ELISION = re.compile(r"^ *(?://|#)? *\.\.\. *$", re.MULTILINE)
DIRECTIVES = {"from", "file scope", "given", "compile only"}
HEADERS = {
    "c": "assert.h stdio.h tenon/c_api.h",
    "cpp": "algorithm array cassert fstream iostream sys/eventfd.h sys/mman.h unistd.h vector"
    " tenon/tenon.h",
}


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str
    directives: dict[str, str]

    def located(self) -> str:
        """The code without its includes, marked so that the compiler's messages name the page."""
        return f'#line {self.line} "{self.page}"\n{INCLUDE.sub("", self.code)}'


def read_blocks(page: Path) -> list[Block]:
    text = page.read_text()
    blocks = []
    for match in BLOCK.finditer(text):
        line = text.count("\n", 0, match.start("code")) + 1
        directives = {}
        for comment in re.findall(r"<!--(.*?)-->", match["comments"], re.DOTALL):
            name, _, value = (part.strip() for part in comment.partition(":"))
            if name not in DIRECTIVES:
                raise ValueError(f"{page}:{line}: '{name}' is not one of {sorted(DIRECTIVES)}")
            directives[name] = value
        language = {"c++": "cpp"}.get(match["language"], match["language"])
        blocks.append(Block(page, line, language, textwrap.dedent(match["code"]), directives))
    return blocks


def is_excerpt(code: str, source: str) -> bool:
    def unindented(text: str) -> str:
        return "\n" + "".join(f"{line.strip()}\n" for line in text.strip().splitlines())

    rest = unindented(source)
    parts = [unindented(part) for part in ELISION.split(code) if part.strip()]
    for part in parts:
        start = rest.find(part)
        if start < 0:
            return False
        rest = rest[start + len(part) - 1 :]
    return bool(parts)


def join_blocks(blocks: list[Block]) -> str:
    top = [f"#include <{header}>" for header in HEADERS[blocks[0].language].split()]
    top += [line for block in blocks for line in INCLUDE.findall(block.code)]
    body = []
    depth = 0
    for block in blocks:
        code = f"{block.directives.get('given', '')}\n{block.located()}"
        if "file scope" in block.directives:
            top.append(code)
        elif "compile only" in block.directives:
            body.append(f"if (0) {{\n{code}}}")
        else:
            body.append(f"{{\n{code}")
            depth += 1
    return "\n".join([*top, "int main(void) {", *body, "}" * depth, "return 0;", "}", ""])


def programs(blocks: list[Block], language: str) -> list[tuple[str, bool]]:
    """The source of each of a page's programs, and whether it can be run."""
    chosen = [b for b in blocks if b.language == language and "from" not in b.directives]
    whole = [block for block in chosen if "int main(" in block.code]
    parts = [block for block in chosen if block not in whole]
    result = [(block.code, "compile only" not in block.directives) for block in whole]
    return [*result, (join_blocks(parts), True)] if parts else result
