"""Tenon against itself: how time and memory grow with the batch and with the image."""

import contextlib
from dataclasses import dataclass, replace

from models.inputs import make_script
from models.suite import Model, SuiteError, Use, inspect
from peers.runtimes import TENON

from measures.turns import Result, Settings, Worker, rotate, time_ratio

BATCH = 8
# Ten times the pixels, by whole factors, so that every layer's maps grow alike.
STRETCH = (2, 5)
HEADINGS = (
    "Input",
    "Least ms",
    "Ms an image",
    "Arena MB",
    "Work",
    "Time",
    "Arena",
    "Time / work",
    "Arena / work",
)


@dataclass(frozen=True)
class Size:
    shape: tuple[int, ...]
    result: Result


def grown_shapes(model: Model, declared: list[list[int] | None]) -> list[tuple[int, ...]]:
    """One image of the model's size, a batch of them, and one larger image."""
    shape = model.input_shape or (declared[0] if len(declared) == 1 else None)
    if shape is None or len(shape) != 4 or None in shape[1:]:
        raise SuiteError("scaling needs one input, an image of a known size")
    larger = list(shape[1:])
    first_spatial_axis = 0 if model.format() == "TFLite" else 1
    for axis, factor in enumerate(STRETCH, first_spatial_axis):
        larger[axis] *= factor
    return [(1, *shape[1:]), (BATCH, *shape[1:]), (1, *larger)]


def measure_scaling(model: Model, settings: Settings) -> list[Size]:
    report = inspect(model, settings.build / "tenon")
    shapes = grown_shapes(model, [port["shape"] for port in report["inputs"]])
    sizes = [Size(shape, Result(TENON)) for shape in shapes]
    with contextlib.ExitStack() as stack:
        workers = []
        for size in sizes:
            script = make_script(
                replace(model, input_shape=size.shape, use=Use.REPEATED, calls=None), report
            )
            workers.append(stack.enter_context(Worker(size.result, model.path, script, settings)))
        rotate(workers, settings)
    for size in sizes:
        if size.result.failure:
            raise SuiteError(f"at {describe_shape(size.shape)}: {size.result.failure}")
    return sizes


def describe_shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def scaling_row(base: Result, size: Size) -> list[str]:
    """The cells under HEADINGS. The ratios are to `base`."""
    result = size.result
    assert base.work and result.work
    least = min(result.turns)
    amounts = (least, least / size.shape[0], result.work.arena_bytes / 1e6)
    # A model may do no arithmetic, or need no arena.
    work = max(result.work.operations, 1) / max(base.work.operations, 1)
    arena = max(result.work.arena_bytes, 1) / max(base.work.arena_bytes, 1)
    time = time_ratio(base, result)
    return [
        describe_shape(size.shape),
        *(f"{amount:.4g}" for amount in amounts),
        *(f"{ratio:.2f}x" for ratio in (work, time, arena, time / work, arena / work)),
    ]
