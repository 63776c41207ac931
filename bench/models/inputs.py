"""Makes the script for a model: its inputs, and the order in which it gets them."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from models.script import Array, Arrays, Script
from models.suite import Model, SuiteError, Use

Report = dict[str, Any]

STREAM_STEPS = 32
# How far a stream's signal is rotated at each step, in elements.
STREAM_SHIFT = 7
CALLS_PER_TURN = 16


def random_input(kind: str, shape: list[int], random: np.random.Generator) -> Array:
    dtype = np.dtype(kind)
    if dtype.kind == "f":
        return np.asarray(random.standard_normal(shape), dtype)
    if kind in ("int8", "uint8"):
        return np.asarray(random.integers(0, 256, shape), np.uint8).view(dtype)
    # Wider integers are likely to be indices.
    return np.zeros(shape, dtype)


def tile(array: Array, shape: tuple[int, ...]) -> Array:
    indices = (np.arange(size) % period for size, period in zip(shape, array.shape, strict=True))
    return np.ascontiguousarray(array[np.ix_(*indices)])


def plain_inputs(model: Model, report: Report) -> Arrays:
    """The recorded inputs, or seeded random ones."""
    random = np.random.default_rng(0)
    shapes = [model.input_shape] if model.input_shape else report["memory"]["input_shapes"]
    inputs = {}
    for index, (port, shape) in enumerate(zip(report["inputs"], shapes, strict=True)):
        recorded = model.path.with_name(f"input_{index}.npy")
        if recorded.exists():
            array = np.load(recorded)
            if model.input_shape:
                array = tile(array, model.input_shape)
        elif shape is None or None in shape:
            raise SuiteError(f"input '{port['name']}' has unknown dimensions; save {recorded}")
        else:
            array = random_input(port["type"], list(shape), random)
        inputs[port["name"]] = array
    return inputs


def generated_script(model: Model, input_names: list[str], output_names: list[str]) -> Script:
    assert model.calls
    first, *later = model.calls(np.random.default_rng(0))
    fed_back = (later[0].fed_back if later else None) or {}
    if set(first.inputs) != set(input_names) or not set(fed_back.values()) <= set(output_names):
        raise SuiteError(f"{model.path} has other inputs or outputs than the published model")
    calls = [{name: first.inputs[name] for name in input_names}, *(call.inputs for call in later)]
    indices = {name: output_names.index(output) for name, output in fed_back.items()}
    return Script(calls, output_names, indices)


def stream(model: Model, report: Report, script: Script) -> Script:
    """Steps that each hand over new arrays. The first input is the signal."""
    (first,) = script.calls
    names = list(first)
    fed_back = {} if model.state_port is None else {names[model.state_port]: model.state_port}
    # Without state, the recorded outputs hold for every step as long as the values stay the same.
    shift = STREAM_SHIFT if has_state(model, report) else 0
    later = [
        {name: first[name].copy() for name in names if name not in fed_back}
        | {names[0]: np.roll(first[names[0]], step * shift)}
        for step in range(1, STREAM_STEPS)
    ]
    return replace(script, calls=[first, *later], fed_back=fed_back)


def has_state(model: Model, report: Report) -> bool:
    return model.state_port is not None or bool(report["states"])


def named_sizes(report: Report, inputs: Arrays) -> dict[str, int]:
    """Leaves out a name that stands for several sizes, as Paddle's "?" does."""
    pairs = {
        (name, size)
        for port, array in zip(report["inputs"], inputs.values(), strict=True)
        for name, size in zip(port["dimension_names"], array.shape, strict=False)
        if name
    }
    counts = Counter(name for name, _ in pairs)
    return {name: size for name, size in pairs if counts[name] == 1}


def make_script(model: Model, report: Report) -> Script:
    """`report` is the model's, from `tenon inspect`."""
    inputs, outputs = ([port["name"] for port in report[side]] for side in ("inputs", "outputs"))
    if model.calls:
        script = generated_script(model, inputs, outputs)
    else:
        script = Script([plain_inputs(model, report)], outputs)
    if model.use in (Use.DECODING, Use.FRESH_SHAPES):
        return replace(script, shapes_change=True, calls_per_turn=CALLS_PER_TURN)
    if model.use is Use.STREAM:
        script = stream(model, report, script)
    return replace(script, named_sizes=named_sizes(report, script.calls[0]))
