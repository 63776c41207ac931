"""The calls that ordinary programs make on ONNX Runtime.

import tenon.compat.onnxruntime as ort
"""

from typing import TYPE_CHECKING, NoReturn

from tenon import __version__ as __version__
from tenon.compat._subset import refuse_name
from tenon.compat.onnxruntime._binding import IOBinding
from tenon.compat.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from tenon.compat.onnxruntime._session import CPU_PROVIDER as _CPU_PROVIDER
from tenon.compat.onnxruntime._session import InferenceSession, ModelMetadata, NodeArg
from tenon.compat.onnxruntime._values import OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]


def get_available_providers() -> list[str]:
    return [_CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [_CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    """Tenon's version."""
    return __version__


def set_default_logger_severity(severity: int, /) -> None:
    """Has no effect: Tenon writes no log."""


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Has no effect: Tenon writes no log."""


def disable_telemetry_events() -> None:
    """Has no effect: Tenon has no telemetry."""


if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        refuse_name("onnxruntime module", name)
