"""A network over one axis, as for speech: strided layers, then separable and dilated ones."""

from torch import Tensor, nn

SAMPLES = 32000
CLASSES = 29
WIDTH = 128


def convolve(inputs: int, outputs: int, kernel: int, **options: int) -> nn.Sequential:
    padding = kernel // 2 * options.get("dilation", 1)
    convolution = nn.Conv1d(inputs, outputs, kernel, padding=padding, bias=False, **options)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU())


class WaveformNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(
            convolve(1, 64, 10, stride=5),
            convolve(64, 64, 8, stride=4),
            convolve(64, WIDTH, 4, stride=2),
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                convolve(WIDTH, WIDTH, kernel, groups=WIDTH),
                convolve(WIDTH, WIDTH, 1),
                convolve(WIDTH, WIDTH, 3, dilation=dilation),
            )
            for kernel, dilation in ((11, 1), (17, 2), (25, 4), (33, 8))
        )
        self.head = nn.Conv1d(WIDTH, CLASSES, 1)

    def forward(self, samples: Tensor) -> Tensor:
        frames = self.front(samples)
        for block in self.blocks:
            frames = frames + block(frames)
        return self.head(frames)
