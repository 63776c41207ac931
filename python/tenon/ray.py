"""Running a model over a Ray Data set. Ray comes with the extra `tenon-runtime[ray]`."""

from __future__ import annotations

import contextlib
import os
import pathlib
import site
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tenon._engine import Engine, load
from tenon._errors import InvalidArgumentError, make_error
from tenon._reports import Port
from tenon._types import Array, Model, Outputs

__all__ = ["Predictor", "local_instance"]


class Predictor:
    """A class for `Dataset.map_batches`, which adds a column for each of a model's outputs.

    A row holds one example: each input's values without the first axis, which is the batch. A row
    that has an error, or that the model cannot take, gets placeholders and stops nothing.
    """

    def __init__(
        self,
        model: Engine | Model,
        *,
        input_columns: Mapping[str, str] | None = None,
        keep_inputs: bool = False,
        error_column: str = "error",
    ) -> None:
        """A path or bytes are loaded with one thread, as Ray gives a worker one CPU by default.

        `input_columns` gives the column of each input that is not named as the input is.
        """
        self._engine = model if isinstance(model, Engine) else load(model, threads=1)
        names = [port.name for port in self._engine.inputs]
        self._columns = {name: name for name in names} | dict(input_columns or {})
        if unknown := [name for name in self._columns if name not in names]:
            raise _misuse(f"there is no input '{unknown[0]}'; the model has {names}")
        self._batch_size = _fixed_batch_size(self._engine.inputs)
        self._keep_inputs = keep_inputs
        self._error_column = error_column

    def __call__(self, batch: Mapping[str, Array]) -> dict[str, Array]:
        """Takes and returns Ray's "numpy" batch format, in the same order of rows."""
        columns = self._passed_columns(batch)
        inputs = {name: batch[column] for name, column in self._columns.items()}
        count = len(next(iter(inputs.values())))
        errors = [_as_error(value) for value in batch.get(self._error_column, [None] * count)]
        results: dict[int, Outputs] = {}
        for rows in self._group_rows(inputs, errors):
            self._predict(inputs, rows, results, errors)
        for port in self._engine.outputs:
            values = {row: outputs[port.name] for row, outputs in results.items()}
            columns[port.name] = _as_column(port, values, count)
        columns[self._error_column] = np.array(errors, object)
        return columns

    def _passed_columns(self, batch: Mapping[str, Array]) -> dict[str, Array]:
        """The columns that go through unchanged."""
        for name, column in self._columns.items():
            if column not in batch:
                raise _misuse(
                    f"input '{name}' needs the column '{column}', and the batch has "
                    f"{list(batch)}; name another in input_columns"
                )
        dropped = () if self._keep_inputs else self._columns.values()
        passed = {name: batch[name] for name in batch if name not in dropped}
        for port in self._engine.outputs:
            if port.name in passed or port.name == self._error_column:
                raise _misuse(f"output '{port.name}' would replace the column of that name")
        return passed

    def _group_rows(self, inputs: Mapping[str, Array], errors: list[str]) -> Iterator[list[int]]:
        """The rows without an error, in groups that each make one run."""
        groups: dict[tuple[Any, ...], list[int]] = {}
        for row in [row for row, error in enumerate(errors) if not error]:
            try:
                examples = [_example(inputs, name, row) for name in inputs]
            except ValueError as error:
                errors[row] = str(error)
            else:
                groups.setdefault(tuple((x.shape, x.dtype) for x in examples), []).append(row)
        for rows in groups.values():
            step = self._batch_size or len(rows)
            yield from (rows[start : start + step] for start in range(0, len(rows), step))

    def _predict(
        self,
        inputs: Mapping[str, Array],
        rows: list[int],
        results: dict[int, Outputs],
        errors: list[str],
    ) -> None:
        size = self._batch_size or len(rows)
        padded = rows + rows[-1:] * (size - len(rows))
        stacked = {name: np.stack([_example(inputs, name, r) for r in padded]) for name in inputs}
        try:
            outputs = self._run(stacked)
        except InvalidArgumentError as error:
            if len(rows) == 1:
                errors[rows[0]] = str(error)
                return
            # One row's values, such as an index out of range, may be to blame.
            for row in rows:
                self._predict(inputs, [row], results, errors)
            return
        for name, values in outputs.items():
            if values.shape[:1] != (size,):
                raise _misuse(
                    f"output '{name}' has the shape {values.shape} for a batch of {size}, "
                    "so it cannot be split into rows"
                )
        for position, row in enumerate(rows):
            results[row] = {name: values[position] for name, values in outputs.items()}

    def _run(self, inputs: Mapping[str, Array]) -> Outputs:
        # Rows come in no set order, so none may see the state that another has left.
        has_state = any(state.role == "values" for state in self._engine.states)
        return (self._engine.create_context() if has_state else self._engine).run(inputs)


def _misuse(message: str) -> Exception:
    return make_error(message, "invalid_argument")


def _fixed_batch_size(inputs: Sequence[Port]) -> int | None:
    sizes = {port.shape[0] for port in inputs if port.shape} - {None}
    if not inputs or len(sizes) > 1 or 0 in sizes or any(port.shape == () for port in inputs):
        shapes = {port.name: port.shape for port in inputs}
        raise _misuse(f"every input's first axis must be the batch, and the model has {shapes}")
    return sizes.pop() if sizes else None


def _as_error(value: object) -> str:
    # Ray and pandas can hand over a missing string as NaN.
    is_missing = value is None or (isinstance(value, float | np.floating) and np.isnan(value))
    return "" if is_missing else str(value)


def _example(inputs: Mapping[str, Array], name: str, row: int) -> Array:
    if inputs[name][row] is None:
        raise ValueError(f"the row has no value for input '{name}'")
    return np.asarray(inputs[name][row])


def _as_column(port: Port, values: Mapping[int, Array], count: int) -> Array:
    """A row without values gets NaN or, for integers, 0: Ray's tensor columns have no nulls."""
    shapes = {value.shape for value in values.values()}
    shape = min(shapes) if shapes else tuple(size or 0 for size in (port.shape or ())[1:])
    placeholder = np.full(shape, 0 if port.dtype.kind in "biu" else np.nan, port.dtype)
    is_ragged = len(shapes) > 1
    column = np.empty(count, object) if is_ragged else np.empty((count, *shape), port.dtype)
    for row in range(count):
        column[row] = values.get(row, placeholder)
    return column


@contextlib.contextmanager
def local_instance(cpus: int | None = None) -> Iterator[None]:
    """Runs Ray for the length of a `with` block, on the loopback interface alone.

    It has no dashboard, reports no usage and asks no cloud metadata service. Meanwhile, `HOME` is a
    temporary folder.
    """
    from unittest import mock

    import ray
    from ray._private import ray_constants

    with tempfile.TemporaryDirectory() as home:
        # Even with usage statistics off, Ray asks the clouds' metadata services where it runs,
        # unless it finds this file.
        pathlib.Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        environment = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Without this, which works on Linux too, Ray replaces 127.0.0.1 by the address that
            # leads to a public DNS server. This process has read it already, into a constant.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with (
            mock.patch.dict(os.environ, environment),
            mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
            ray.init(address="local", num_cpus=cpus, include_dashboard=False),
        ):
            yield
