"""The error for a name that the original interface may have and this one lacks."""

from typing import TYPE_CHECKING, NoReturn


def refuse_name(owner: str, name: str) -> NoReturn:
    # An AttributeError, so that programs which probe with hasattr() take their other path.
    raise AttributeError(f"Tenon's {owner} does not offer '{name}'; see docs/migrating-python.md")


class Subset:
    """A class that has only some of its original's members."""

    __slots__ = ()

    if not TYPE_CHECKING:  # Type checkers should go on reporting the missing names.

        def __getattr__(self, name: str) -> NoReturn:
            refuse_name(type(self).__name__, name)
