"""What programs may rely on in Python modules, a fact on each line."""

import dataclasses
import enum
import inspect
import re
import types

SPECIAL = ("__init__", "__call__", "__enter__", "__exit__", "__await__")


def function_facts(function, name):
    required = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes any {parameter.kind.description} arguments"
            continue
        is_keyword = parameter.kind == parameter.KEYWORD_ONLY
        fact = f"{name} takes {parameter.name}" + ("" if is_keyword else f" at {position}")
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        else:
            fact += f" = {re.sub(r' at 0x[0-9a-f]+', '', repr(parameter.default))}"
        yield fact
    yield f"{name} needs ({', '.join(required)})"


def class_facts(cls, name):
    yield f"{name} is a class"
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{key} = {item.value!r}" for key, item in cls.__members__.items())
        return
    for base in cls.__mro__[1:]:
        if base.__name__[0] != "_" and base.__name__ not in ("object", "Generic", "ABC"):
            yield f"{name} derives from {base.__name__}"
    for own in (base for base in cls.__mro__ if base.__module__.startswith("tenon")):
        fields = [key for key in getattr(own, "__annotations__", {}) if key[0] != "_"]
        yield from (f"{name}.{key} exists" for key in fields)
        for key, member in vars(own).items():
            is_made_by_tenon = key == "__init__" and takes_internals(own)
            if (key[0] != "_" or key in SPECIAL) and not is_made_by_tenon:
                yield from facts(getattr(member, "__func__", member), f"{name}.{key}")


def takes_internals(cls):
    """A class that only Tenon makes has a constructor that is no promise."""
    if dataclasses.is_dataclass(cls):
        return cls.__module__ == "tenon._reports" and cls.__name__ != "Quantization"
    return cls.__module__ in ("tenon._engine", "tenon._context") and cls.__name__ != "DmaBuf"


def facts(thing, name):
    if inspect.isclass(thing) and thing.__module__.startswith("tenon"):
        yield from class_facts(thing, name)
    elif inspect.isfunction(thing):
        yield from function_facts(thing, name)
    else:
        yield f"{name} exists"


def module_facts(module):
    """Of the names in `__all__`, or else of the classes and functions that the module defines."""
    names = getattr(module, "__all__", None) or [
        name
        for name, thing in vars(module).items()
        if name[0] != "_"
        and not isinstance(thing, types.ModuleType)
        and getattr(thing, "__module__", "") == module.__name__
    ]
    return {f for name in names for f in facts(getattr(module, name), f"{module.__name__}.{name}")}
