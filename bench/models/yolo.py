"""A detector with the blocks and sizes of the smallest YOLOv8: 8.7 GFLOP at 640x640."""

import torch
from torch import Tensor, nn

CLASSES = 80
# Each side of a box is the mean of a distribution over this many distances.
BINS = 16
STRIDES = (8, 16, 32)
# Seeded layers that are this far from linear do not magnify rounding errors, nor do trained ones.
NORMALIZATION_SCALE = 0.5
NORMALIZATION_BIAS = 0.5
# Most cells of a trained detector hold nothing.
SCORE_BIAS = -2.0


def convolve(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    normalization = nn.BatchNorm2d(outputs)
    nn.init.constant_(normalization.weight, NORMALIZATION_SCALE)
    nn.init.constant_(normalization.bias, NORMALIZATION_BIAS)
    return nn.Sequential(convolution, normalization, nn.SiLU())


class SplitBlock(nn.Module):  # type: ignore[misc]
    """C2f: half of the channels pass through bottlenecks, and every step's result is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        self.half_width = half = outputs // 2
        self.residual = residual
        self.enter = convolve(inputs, outputs)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(convolve(half, half, 3), convolve(half, half, 3)) for _ in range(depth)
        )
        self.leave = convolve((2 + depth) * half, outputs)

    def forward(self, maps: Tensor) -> Tensor:
        parts = list(self.enter(maps).split([self.half_width] * 2, dim=1))
        for bottleneck in self.bottlenecks:
            result = bottleneck(parts[-1])
            parts.append(parts[-1] + result if self.residual else result)
        return self.leave(torch.cat(parts, dim=1))


class PoolingPyramid(nn.Module):  # type: ignore[misc]
    """SPPF: three poolings in a row, joined with their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = convolve(width, width // 2)
        self.pool = nn.MaxPool2d(5, stride=1, padding=2)
        self.leave = convolve(2 * width, width)

    def forward(self, maps: Tensor) -> Tensor:
        parts = [self.enter(maps)]
        for _ in range(3):
            parts.append(self.pool(parts[-1]))
        return self.leave(torch.cat(parts, dim=1))


def stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    halve = convolve(inputs, outputs, 3, stride=2)
    return nn.Sequential(halve, SplitBlock(outputs, outputs, depth, residual=True))


def branch(inputs: int, outputs: int, bias: float) -> nn.Sequential:
    last = nn.Conv2d(outputs, outputs, 1)
    nn.init.normal_(last.weight, std=2 / outputs**0.5)
    nn.init.normal_(last.bias, bias, std=0.1)
    return nn.Sequential(convolve(inputs, outputs, 3), convolve(outputs, outputs, 3), last)


class Head(nn.Module):  # type: ignore[misc]
    """Gives each cell's box and scores. Boxes are shares of the image's side, as in the exports
    that are meant to be quantized: in pixels, they would leave the scores a single 8-bit step."""

    def __init__(self, widths: tuple[int, ...], side: int) -> None:
        super().__init__()
        self.boxes = nn.ModuleList(branch(width, 4 * BINS, 0.0) for width in widths)
        self.scores = nn.ModuleList(branch(width, CLASSES, SCORE_BIAS) for width in widths)
        self.expectation = nn.Conv2d(BINS, 1, 1, bias=False)
        self.expectation.weight.data = torch.arange(float(BINS)).view(1, BINS, 1, 1)
        rows = [torch.arange(side // stride) + 0.5 for stride in STRIDES]
        self.cells = [len(row) ** 2 for row in rows]
        self.centres = torch.cat([torch.cartesian_prod(row, row) for row in rows]).T.flip(0)[None]
        self.cell_sizes = torch.cat([torch.full((len(row) ** 2,), 1 / len(row)) for row in rows])

    def forward(self, levels: list[Tensor]) -> Tensor:
        cells = sum(self.cells)
        joined = [
            torch.cat([boxes(maps), scores(maps)], dim=1).view(-1, 4 * BINS + CLASSES, count)
            for maps, boxes, scores, count in zip(
                levels, self.boxes, self.scores, self.cells, strict=True
            )
        ]
        bins, scores = torch.cat(joined, dim=2).split([4 * BINS, CLASSES], dim=1)
        shares = bins.view(-1, 4, BINS, cells).transpose(1, 2).softmax(1)
        before, after = self.expectation(shares).view(-1, 4, cells).split([2, 2], dim=1)
        low, high = self.centres - before, self.centres + after
        boxes = torch.cat([(low + high) / 2, high - low], dim=1) * self.cell_sizes
        return torch.cat([boxes, scores.sigmoid()], dim=1)


class Detector(nn.Module):  # type: ignore[misc]
    def __init__(self, side: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolve(3, 16, 3, stride=2), stage(16, 32, 1), stage(32, 64, 2))
        self.middle = stage(64, 128, 2)
        self.coarse = nn.Sequential(stage(128, 256, 1), PoolingPyramid(256))
        self.upsample = nn.Upsample(scale_factor=2)
        self.up_to_middle, self.up_to_fine = SplitBlock(384, 128), SplitBlock(192, 64)
        self.halve_fine, self.halve_middle = convolve(64, 64, 3, 2), convolve(128, 128, 3, 2)
        self.down_to_middle, self.down_to_coarse = SplitBlock(192, 128), SplitBlock(384, 256)
        self.head = Head((64, 128, 256), side)

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.up_to_middle(torch.cat([self.upsample(coarse), middle], dim=1))
        fine = self.up_to_fine(torch.cat([self.upsample(middle), fine], dim=1))
        middle = self.down_to_middle(torch.cat([self.halve_fine(fine), middle], dim=1))
        coarse = self.down_to_coarse(torch.cat([self.halve_middle(middle), coarse], dim=1))
        return self.head([fine, middle, coarse])
