"""Seeded image classifiers, described once and built both in Tenon and in PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

import tenon
from tenon import ops

Floats = npt.NDArray[np.float32]
IMAGE_SHAPE = (1, 3, 224, 224)
CLASSES = 1000


@dataclass
class Convolution:
    """With its batch normalization folded in. Map 0 is the image, and layer k makes map k + 1."""

    source: int
    weights: Floats
    bias: Floats
    stride: int
    groups: int
    # The map that is added before the activation.
    residual: int | None
    # The top of the ReLU, or None for no activation.
    highest: float | None
    # Whether a 3x3 maximum with stride 2 follows.
    pools: bool


@dataclass
class Classifier:
    """Convolutions, of which the last takes the mean of its map first."""

    layers: list[Convolution] = field(default_factory=list)
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def channels(self, source: int) -> int:
        return len(self.layers[source - 1].bias) if source else IMAGE_SHAPE[1]

    def add(
        self,
        source: int,
        channels: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        residual: int | None = None,
        highest: float | None = np.inf,
        pools: bool = False,
    ) -> int:
        shape = (channels, self.channels(source) // groups, kernel, kernel)
        # This keeps the maps at about one size through all the layers.
        gain = 2 if highest and residual is None else 0.5
        weights = self.random.standard_normal(shape) * np.sqrt(gain / np.prod(shape[1:]))
        bias = self.random.standard_normal(channels) / 10
        arrays = weights.astype(np.float32), bias.astype(np.float32)
        self.layers.append(Convolution(source, *arrays, stride, groups, residual, highest, pools))
        return len(self.layers)


def mobilenet_v2() -> Classifier:
    model = Classifier()
    x = model.add(0, 32, 3, 2, highest=6)
    stages = zip(
        (16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1), strict=True
    )
    for channels, blocks, stride in stages:
        for block in range(blocks):
            y = x if channels == 16 else model.add(x, 6 * model.channels(x), highest=6)
            wide = model.channels(y)
            y = model.add(y, wide, 3, 1 if block else stride, groups=wide, highest=6)
            x = model.add(y, channels, residual=x if block else None, highest=None)
    model.add(model.add(x, 1280, highest=6), CLASSES, highest=None)
    return model


def resnet50() -> Classifier:
    model = Classifier()
    x = model.add(0, 64, 7, 2, pools=True)
    for width, blocks, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            y = model.add(model.add(x, width), width, 3, 1 if block else stride)
            shortcut = x if block else model.add(x, 4 * width, 1, stride, highest=None)
            x = model.add(y, 4 * width, residual=shortcut)
    model.add(x, CLASSES, highest=None)
    return model


MODELS = {"mobilenet_v2": mobilenet_v2, "resnet50": resnet50}


def padded_window(kernel: int, stride: int) -> ops.Window:
    pads = (kernel // 2,) * 2
    return ops.Window((stride, stride), pads_before=pads, pads_after=pads)


def build_in_tenon(model: Classifier) -> tenon.Network:
    network = tenon.Network()
    image = network.add_input("image", "float32", IMAGE_SHAPE)
    maps = [network.add(ops.Transpose((0, 2, 3, 1)), image)]
    for layer in model.layers:
        x = maps[layer.source]
        if layer is model.layers[-1]:
            x = network.add(ops.Reduce("mean", keep_axes=True), x, [1, 2])
        window = padded_window(layer.weights.shape[-1], layer.stride)
        weights = layer.weights.transpose(0, 2, 3, 1)
        x = network.add(ops.Convolution(window, layer.groups), x, weights, layer.bias)
        if layer.residual is not None:
            x = network.add(ops.Binary("add"), x, maps[layer.residual])
        if layer.highest:
            x = network.add(ops.Clamp(0, layer.highest), x)
        if layer.pools:
            x = network.add(ops.Pooling("max", (3, 3), padded_window(3, 2)), x)
        maps.append(x)
    network.add_output("scores", maps[-1])
    return network


def build_in_torch(model: Classifier, device: str) -> Callable[[Floats], Any]:
    """In strict float32. Like Tenon's, a call takes and gives arrays of the host."""
    import torch

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    functional = torch.nn.functional
    constants = [
        [torch.from_numpy(array).to(device) for array in (layer.weights, layer.bias)]
        for layer in model.layers
    ]

    def run(image: Floats) -> Any:
        with torch.inference_mode():
            maps = [torch.from_numpy(image).to(device)]
            for layer, (weights, bias) in zip(model.layers, constants, strict=True):
                x = maps[layer.source]
                if layer is model.layers[-1]:
                    x = x.mean((2, 3), keepdim=True)
                padding = weights.shape[-1] // 2
                x = functional.conv2d(x, weights, bias, layer.stride, padding, 1, layer.groups)
                if layer.residual is not None:
                    x += maps[layer.residual]
                if layer.highest:
                    x.clamp_(0, layer.highest)
                maps.append(functional.max_pool2d(x, 3, 2, 1) if layer.pools else x)
            return maps[-1].cpu().numpy()

    return run
