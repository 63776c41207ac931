"""The exceptions that Tenon raises."""

from collections.abc import Iterable
from typing import Any


class Error(RuntimeError):
    """Any failure of Tenon's.

    `code` is "invalid_argument", "invalid_model", "unsupported", "io", "out_of_memory",
    "backend_failure", "cancelled", "deadline_exceeded" or "busy".
    """

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.code)


class InvalidArgumentError(Error, ValueError):
    """The caller passed something wrong: a shape, a type, a name, an option."""


def make_error(message: str, code: str) -> Error:
    return (InvalidArgumentError if code == "invalid_argument" else Error)(message, code)


def require_known(options: Iterable[str], known: frozenset[str]) -> None:
    if unknown := sorted(set(options) - known):
        message = f"there is no option '{unknown[0]}'; try {', '.join(sorted(known))}"
        raise make_error(message, "invalid_argument")
