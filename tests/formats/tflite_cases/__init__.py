"""One-operator TFLite models. Each family makes its cases for any kind of element."""

from functools import cache

from . import arithmetic, indexing, movement, weighted


@cache
def cases_of(kind):
    """By operator, whether or not LiteRT runs the operator on this kind."""
    cases = {}
    for family in (arithmetic, indexing, movement, weighted):
        for make in family.MAKERS:
            for case in make(kind):
                cases.setdefault(case.name, []).append(case)
    return cases
