"""Exports torchvision's models and our own to ONNX, with seeded weights."""

import argparse
from pathlib import Path

import torch
import torchvision

from models import unet, waveform, yolo


def create(name: str) -> tuple[torch.nn.Module, tuple[int, ...]]:
    """The model, and the shape of one input."""
    if name == "waveform_1d":
        return waveform.WaveformNet(), (1, waveform.SAMPLES)
    if name == "unet_odd":
        return unet.UNet(), (3, *unet.IMAGE_SIZE)
    if name.startswith("yolo_"):
        side = int(name.removeprefix("yolo_"))
        return yolo.Detector(side), (3, side, side)
    options: dict[str, object] = {"weights": None}
    if name in torchvision.models.list_models(torchvision.models.segmentation):
        # By default these download a trained backbone.
        options["weights_backbone"] = None
    if name.startswith("convnext"):
        # The default scales each block by a millionth, which would hide its errors from the check.
        options["layer_scale"] = 1.0
    return torchvision.models.get_model(name, **options), (3, 224, 224)


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    model, size = create(name)
    images = torch.randn(2, *size)
    # With their initial statistics the normalizations do nothing, and activations die away or
    # explode. One batch sets them, so that every layer sees values of a trained network's size.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model.train()(images)

    partial = folder / f"{name}.partial"
    torch.onnx.export(
        model.eval(),
        (images[:1],),
        str(partial),
        input_names=["input"],
        opset_version=17,
        dynamo=False,
    )
    partial.replace(folder / f"{name}.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        export(name, arguments.folder)


if __name__ == "__main__":
    main()
