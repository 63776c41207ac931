"""Neural-network inference on TFLite, ONNX and Arm NN models.

engine = tenon.load("model.tflite", threads=2)
outputs = engine.run({"image": array})
"""

from tenon import ops
from tenon._context import Context, DmaBuf
from tenon._core import version as _version
from tenon._engine import Engine, Options, compile, devices, load
from tenon._errors import Error, InvalidArgumentError
from tenon._future import Future
from tenon._network import Network, Tensor
from tenon._ports import Quantization
from tenon._reports import (
    BackendStatus,
    BoundaryCopy,
    ContextMemory,
    EngineMemory,
    PlacedEdge,
    PlacedLayer,
    Placement,
    Port,
    ProfileEvent,
    Signature,
    SourceLayer,
    TensorInfo,
)

__version__ = _version()

__all__ = [
    "BackendStatus",
    "BoundaryCopy",
    "Context",
    "ContextMemory",
    "DmaBuf",
    "Engine",
    "EngineMemory",
    "Error",
    "Future",
    "InvalidArgumentError",
    "Network",
    "Options",
    "PlacedEdge",
    "PlacedLayer",
    "Placement",
    "Port",
    "ProfileEvent",
    "Quantization",
    "Signature",
    "SourceLayer",
    "Tensor",
    "TensorInfo",
    "compile",
    "devices",
    "load",
    "ops",
]
