"""A name that a release's user docs show is in every later release. names/ lists them.

C's names are part of its ABI, which test_c_abi.py checks.
"""

import re

import pytest
from public_names import Name, command_names, cpp_names, python_names
from records import HERE, ROOT, check_record

PAGES = {page.stem: page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
del PAGES["architecture"]
PYTHON_PAGES = {"python", "migrating-python", "ray"}
ARM_NN_PAGES = {"from-arm-nn"}
# These name other programs' operators and flags, and none of Tenon's.
FOREIGN_PAGES = {"operators", "benchmarks", "performance"}
COMMON_PAGES = PAGES.keys() - PYTHON_PAGES - ARM_NN_PAGES - FOREIGN_PAGES - {"c", "cpp", "backends"}

# How to list each interface's names, the language of its examples, and its pages.
INTERFACES = {
    "cpp": (
        lambda _: cpp_names(ROOT / "include", "**/*.h"),
        "cpp",
        COMMON_PAGES | ARM_NN_PAGES | {"cpp", "backends"},
    ),
    "python": (lambda _: python_names(), "python", COMMON_PAGES | PYTHON_PAGES),
    "armnn": (lambda _: cpp_names(ROOT / "compat/armnn/include", "**/*.hpp"), "cpp", ARM_NN_PAGES),
    "tenon": (lambda build: command_names(build / "tenon"), "sh", COMMON_PAGES),
    "execute_network": (lambda build: command_names(build / "ExecuteNetwork"), "sh", ARM_NN_PAGES),
}


def words_shown(text, language):
    """Those in code spans, and in the code of a language's blocks."""
    block = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
    code = [body for kind, body in block.findall(text) if kind == language]
    code = [re.sub(r'"[^"\n]*"|(//|#).*', "", body) for body in code]
    code += re.findall(r"`([^`]+)`", block.sub("", text))
    flags_names_and_calls = [r"(?<![\w-])--?\w[\w-]*", r"\w+(?:\.\.\.\w+)?", r"\w+\("]
    return {word for form in flags_names_and_calls for word in re.findall(form, " ".join(code))}


def shown_on_page(names, words):
    """A member counts if its class is shown too, or is in the type of something that counts."""
    families = [word.replace("...", r"\w+") for word in words if "..." in word]
    names = {n for n in names if n.word in words or any(re.fullmatch(f, n.word) for f in families)}
    owners = {"", *(word.lower() for word in words)}
    shown = set()
    while reached := {name for name in names - shown if name.owner.lower() in owners}:
        shown |= reached
        owners |= {word.lower() for name in reached for word in re.findall(r"\w+", name.type)}
    # So does one that nothing else explains, if it is no plain word.
    explained = {name.word for name in shown}
    return shown | {
        name for name in names if name.word not in explained and re.search(r"_|[A-Z]", name.word)
    }


@pytest.mark.parametrize("interface", INTERFACES)
def test_all_that_released_docs_show_is_still_there(build_folder, rewrite, interface):
    list_names, language, pages = INTERFACES[interface]
    names = list_names(build_folder)
    texts = [PAGES[page].read_text() for page in pages]
    shown = {n.full for text in texts for n in shown_on_page(names, words_shown(text, language))}
    present = {name.full for name in names}
    check_record(HERE / f"names/{interface}.txt", present, shown, rewrite=rewrite)


PAGE = """An `Engine` has a size, and `Add...Layer` takes `--top K` or `cache_dir`.

```cpp
engine.Memory("Load").bytes;  // Trim
```

```python
engine.Run()
```
"""


@pytest.mark.parametrize(
    ("name", "is_shown"),
    [
        (Name("", "Engine"), True),
        (Name("", "Memory", "Engine"), True),
        (Name("", "bytes", "Usage"), True),
        (Name("", "cache_dir", "Options"), True),
        (Name("", "Memory", "Context"), False),
        (Name("", "AddPadLayer", "INetwork"), True),
        (Name("", "--top"), True),
        (Name("", "bytes", "Tensor"), False),
        (Name("", "size", "Engine"), False),
        (Name("", "Load"), False),
        (Name("", "Trim", "Engine"), False),
        (Name("", "Run", "Engine"), False),
    ],
)
def test_what_a_page_shows(name, is_shown):
    names = {name, Name("", "Memory", "Engine", "Usage ()")}
    assert (name in shown_on_page(names, words_shown(PAGE, "cpp"))) == is_shown
