"""The options of a session and of a run."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator
from dataclasses import dataclass, field

from tenon import Context, Options
from tenon._errors import make_error
from tenon.compat._subset import Subset


class GraphOptimizationLevel(enum.IntEnum):
    """Every level but the first turns on all of Tenon's rewrites."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _find_entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise make_error(f"there is no configuration entry '{key}'", "invalid_argument")
    return entries[key]


@dataclass(slots=True, eq=False, kw_only=True)
class SessionOptions(Subset):
    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL

    # These ask for files that Tenon does not write, so a session refuses them.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    # These, like most configuration entries, tune ONNX Runtime's own workings and have no effect.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _dimensions: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return _find_entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Fixes every input dimension that the model calls `name`."""
        self._dimensions[name] = size

    def _engine_options(self) -> Options:
        if self.enable_profiling:
            raise NotImplementedError("enable_profiling is not offered: use `tenon profile`")
        if self.optimized_model_filepath:
            raise NotImplementedError(
                "optimized_model_filepath is not offered: Tenon writes no ONNX files"
            )
        level = GraphOptimizationLevel(self.graph_optimization_level)
        return {
            "threads": self.intra_op_num_threads,
            "optimize": level != GraphOptimizationLevel.ORT_DISABLE_ALL,
        }


@dataclass(slots=True, eq=False, kw_only=True)
class RunOptions(Subset):
    """Only `terminate` has an effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _terminate: bool = field(default=False, init=False, repr=False)
    _running: set[Context] = field(default_factory=set, init=False, repr=False)

    @property
    def terminate(self) -> bool:
        """While this is true, runs with these options fail, those under way too."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        if value:
            for context in self._running.copy():
                context.cancel()

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return _find_entry(self._entries, key)

    @contextlib.contextmanager
    def _watching(self, context: Context) -> Iterator[None]:
        self._running.add(context)
        try:
            self._require_not_terminated()
            yield
            # `cancel` misses a run that is only about to start.
            self._require_not_terminated()
        finally:
            self._running.discard(context)

    def _require_not_terminated(self) -> None:
        if self._terminate:
            raise make_error("the run was stopped by RunOptions.terminate", "cancelled")
