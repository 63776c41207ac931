"""ONNX's sequences and optionals: lists and None for the caller, several ports for the engine."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon._errors import make_error
from tenon._reports import Port
from tenon._types import Inputs, Outputs


@dataclass
class Group:
    """The ports of one of the model's inputs or outputs."""

    values: Port
    shapes: Port | None = None
    presence: Port | None = None


def group_ports(ports: Sequence[Port]) -> list[Group]:
    groups: list[Group] = []
    for port in ports:
        if port.role == "values":
            groups.append(Group(port))
        else:
            setattr(groups[-1], port.role, port)
    return groups


def _pack(values: Port, shapes: Port, tensors: Any) -> dict[str, Any]:
    if not isinstance(tensors, list | tuple):
        raise make_error(f"input '{values.name}' must be a list of arrays", "invalid_argument")
    columns = (shapes.shape or (0, 0))[1] or 0
    arrays = [np.asarray(x, None if hasattr(x, "dtype") else values.dtype) for x in tensors]
    table = np.full((len(arrays), columns), -1, np.int64)
    for row, array in zip(table, arrays, strict=True):
        # Eight columns leave the rank open.
        if array.dtype != values.dtype or (array.ndim != columns and not array.ndim < columns == 8):
            raise make_error(
                f"input '{values.name}' must hold {values.dtype} arrays of rank "
                f"{'8 at most' if columns == 8 else columns}, and has {array.dtype}"
                f"{list(array.shape)}",
                "invalid_argument",
            )
        row[: array.ndim] = array.shape
    flat = np.concatenate([np.empty(0, values.dtype), *(array.ravel() for array in arrays)])
    return {values.name: flat, shapes.name: table}


def flatten(groups: Sequence[Group], inputs: Inputs) -> dict[str, Any]:
    """An optional that is not given is absent."""
    if not isinstance(inputs, Mapping):
        listed = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(listed) > len(groups):
            message = f"{len(listed)} inputs were given; the network has {len(groups)}"
            raise make_error(message, "invalid_argument")
        inputs = {group.values.name: value for group, value in zip(groups, listed, strict=False)}
    flat = dict(inputs)
    for group in groups:
        port = group.values
        if group.presence is not None:
            flat[group.presence.name] = np.bool_(flat.get(port.name) is not None)
            if flat.get(port.name) is None:
                empty = np.zeros([size or 0 for size in port.shape or ()], port.dtype)
                flat[port.name] = empty if group.shapes is None else []
        if group.shapes is not None and port.name in flat:
            flat |= _pack(port, group.shapes, flat[port.name])
    return flat


def regroup(groups: Sequence[Group], outputs: Outputs) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for group in groups:
        name = group.values.name
        results[name] = values = outputs[name]
        if group.presence is not None and not outputs[group.presence.name]:
            results[name] = None
        elif group.shapes is not None:
            results[name], start = [], 0
            for row in outputs[group.shapes.name]:
                shape = row[row >= 0].tolist()
                results[name].append(values[start : start + math.prod(shape)].reshape(shape))
                start += math.prod(shape)
    return results
