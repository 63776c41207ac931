"""A small U-Net whose sizes suit no kernel: every channel count and every map size is odd."""

from itertools import pairwise

import torch
from torch import Tensor, nn

WIDTHS = (13, 27, 51, 99)
CLASSES = 5
# One more than a multiple of 16, so that the sizes stay odd through three halvings.
IMAGE_SIZE = (145, 177)


def convolve(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def level(outer: int, inner: int) -> nn.ModuleList:
    """The steps down to maps of half the size, back up, and over the joined maps."""
    down = nn.Sequential(convolve(outer, inner, stride=2), convolve(inner, inner))
    up = nn.ConvTranspose2d(inner, outer + 1, 3, stride=2, padding=1)
    return nn.ModuleList([down, up, convolve(2 * outer + 1, outer)])


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolve(3, WIDTHS[0])
        self.levels = nn.ModuleList(level(*widths) for widths in pairwise(WIDTHS))
        self.head = nn.Conv2d(WIDTHS[0], CLASSES, 1)

    def forward(self, image: Tensor) -> Tensor:
        maps = self.stem(image)
        skipped = []
        for down, _, _ in self.levels:
            skipped.append(maps)
            maps = down(maps)
        for _, up, merge in reversed(self.levels):
            maps = merge(torch.cat([skipped.pop(), up(maps)], dim=1))
        return self.head(maps)
