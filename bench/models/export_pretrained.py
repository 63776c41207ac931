"""Fetches pretrained models, and exports those that are not ONNX already.

A name is MODEL, for a published ONNX file, or MODEL.torchscript or MODEL.dynamo, for an export by
one of PyTorch's exporters. The result is FOLDER/NAME.onnx.
"""

import argparse
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The libraries read this when they are imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
import transformers

from models.downloads import PUBLISHED

Tensors = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class Input:
    example: torch.Tensor
    # The dimensions that may change, by axis.
    dimensions: dict[int, str]


@dataclass(frozen=True)
class Recipe:
    model: torch.nn.Module
    # Calls `model` with the inputs in their order.
    call: Callable[..., Tensors]
    inputs: dict[str, Input]
    outputs: list[str]


class Exportable(torch.nn.Module):  # type: ignore[misc]
    """A model that takes and returns plain tensors."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model = recipe.model
        self.call = recipe.call

    def forward(self, *inputs: torch.Tensor) -> Tensors:
        return self.call(self.model, *inputs)


def vit() -> Recipe:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    images = Input(torch.randn(2, 3, 224, 224), {0: "batch"})
    return Recipe(model, lambda net, pixels: (net(pixels).logits,), {"pixels": images}, ["logits"])


def detr() -> Recipe:
    def call(model: Any, pixels: torch.Tensor, mask: torch.Tensor) -> Tensors:
        result = model(pixels, mask)
        return result.logits, result.pred_boxes

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    inputs = {
        "pixels": Input(torch.randn(2, 3, 160, 224), {0: "batch", 2: "height", 3: "width"}),
        "mask": Input(torch.ones(2, 160, 224).long(), {0: "batch", 1: "height", 2: "width"}),
    }
    return Recipe(model, call, inputs, ["logits", "boxes"])


def whisper() -> Any:
    return transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")


def whisper_encoder() -> Recipe:
    return Recipe(
        whisper().model.encoder,
        lambda net, features: (net(features).last_hidden_state,),
        {"features": Input(torch.randn(2, 80, 3000), {0: "batch"})},
        ["encoded"],
    )


def whisper_decoder() -> Recipe:
    def call(model: Any, tokens: torch.Tensor, encoded: torch.Tensor) -> Tensors:
        # Without a mask it looks for packed sequences, which TorchScript cannot export.
        result = model.model.decoder(
            tokens, torch.ones_like(tokens), encoder_hidden_states=encoded, use_cache=False
        )
        return (model.proj_out(result.last_hidden_state),)

    inputs = {
        "tokens": Input(torch.randint(50000, (2, 5)), {0: "batch", 1: "length"}),
        "encoded": Input(torch.randn(2, 30, 384), {0: "batch", 1: "frames"}),
    }
    return Recipe(whisper(), call, inputs, ["logits"])


def distilgpt2() -> Recipe:
    def call(
        model: Any,
        tokens: torch.Tensor,
        mask: torch.Tensor,
        positions: torch.Tensor,
        *past: torch.Tensor,
    ) -> Tensors:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(tokens, past_key_values=cache, attention_mask=mask, position_ids=positions)
        return result.logits, *(part for each in cache.layers for part in (each.keys, each.values))

    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    parts = [f"{kind}_{layer}" for layer in range(6) for kind in ("keys", "values")]
    inputs = {
        "tokens": Input(torch.randint(50000, (2, 3)), {0: "batch", 1: "length"}),
        "mask": Input(torch.ones(2, 8).long(), {0: "batch", 1: "total"}),
        "positions": Input(torch.arange(5, 8).repeat(2, 1), {0: "batch", 1: "length"}),
    }
    for part in parts:
        inputs[f"past_{part}"] = Input(torch.randn(2, 12, 5, 64), {0: "batch", 2: "past"})
    return Recipe(model, call, inputs, ["logits", *(f"present_{part}" for part in parts)])


def dinov2() -> Recipe:
    return Recipe(
        transformers.Dinov2Model.from_pretrained("facebook/dinov2-small"),
        lambda net, pixels: (net(pixels).last_hidden_state,),
        {"pixels": Input(torch.randn(1, 3, 224, 224), {})},
        ["features"],
    )


def wav2vec2() -> Recipe:
    return Recipe(
        transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h"),
        lambda net, samples: (net(samples).logits,),
        {"samples": Input(torch.randn(1, 16000), {1: "length"})},
        ["logits"],
    )


def t5_encoder() -> Recipe:
    inputs = {
        "tokens": Input(torch.randint(30000, (2, 9)), {0: "batch", 1: "length"}),
        "mask": Input(torch.ones(2, 9).long(), {0: "batch", 1: "length"}),
    }
    return Recipe(
        transformers.T5EncoderModel.from_pretrained("google-t5/t5-small"),
        lambda net, tokens, mask: (net(tokens, mask).last_hidden_state,),
        inputs,
        ["encoded"],
    )


RECIPES = {
    recipe.__name__: recipe
    for recipe in (
        vit,
        detr,
        whisper_encoder,
        whisper_decoder,
        distilgpt2,
        dinov2,
        wav2vec2,
        t5_encoder,
    )
}


def export(recipe: Recipe, exporter: str, path: Path) -> None:
    inputs = recipe.inputs
    options: dict[str, Any]
    if exporter == "dynamo":
        shapes = tuple(
            dict.fromkeys(each.dimensions, torch.export.Dim.DYNAMIC) for each in inputs.values()
        )
        options = {"dynamo": True, "dynamic_shapes": (shapes,), "external_data": False}
    else:
        axes = {name: each.dimensions for name, each in inputs.items()}
        options = {"dynamo": False, "dynamic_axes": axes, "opset_version": 17}
    with torch.no_grad():
        torch.onnx.export(
            Exportable(recipe).eval(),
            tuple(each.example for each in inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=recipe.outputs,
            **options,
        )


def make(name: str, folder: Path) -> None:
    partial = folder / f"{name}.partial"
    if name in PUBLISHED:
        PUBLISHED[name].download(partial)
    else:
        model, exporter = name.split(".")
        torch.manual_seed(0)
        export(RECIPES[model](), exporter, partial)
    partial.replace(folder / f"{name}.onnx")


def main() -> int:
    exports = [f"{model}.{way}" for model in RECIPES for way in ("torchscript", "dynamo")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=[*PUBLISHED, *exports], metavar="name")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    status = 0
    for name in arguments.names:
        try:
            make(name, arguments.folder)
        except Exception:
            # The others are still worth having.
            print(f"Cannot make {name}:\n{traceback.format_exc()}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
