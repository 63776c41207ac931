"""The calls that ordinary programs make on LiteRT's, or TensorFlow Lite's, interpreter.

from tenon.compat.litert import Interpreter
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from tenon.compat._subset import refuse_name
from tenon.compat.litert._interpreter import Interpreter, OpResolverType, SignatureRunner

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> NoReturn:
    """Always fails, with the ValueError on which programs fall back to the CPU."""
    raise ValueError(f"Tenon cannot load LiteRT delegates, such as {library}")


if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        refuse_name("litert module", name)
