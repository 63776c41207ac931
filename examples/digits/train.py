"""Trains the bundled digit classifier, and writes model.onnx, labels.txt and seven.png.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak, from the UCI Machine Learning Repository.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

Floats = NDArray[np.float64]
Digits = NDArray[np.int64]
Weights = dict[str, Floats]

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SIDE = 8
CHANNELS = 16
FEATURES = CHANNELS * (SIDE // 2) ** 2
EPOCHS = 30
BATCH = 32
LEARNING_RATE = 0.005
# These tell `tenon run` how to prepare an image.
IMAGE_PROPERTIES = {"Image.BitmapPixelFormat": "Gray8", "Image.NominalPixelRange": "Normalized_0_1"}


def load_split() -> tuple[Floats, Floats, Digits, Digits]:
    """Training and held-out images, as [N, 1, 8, 8] from 0 to 1, and then their digits."""
    data = load_digits()
    images = data.images[:, np.newaxis] / 16
    train, held_out, train_digits, held_out_digits = train_test_split(
        images, data.target, test_size=0.2, random_state=0, stratify=data.target
    )
    return train, held_out, train_digits, held_out_digits


def windows(maps: Floats) -> Floats:
    """Each position's 3x3 neighbourhood, as [N, C, H, W, 3, 3]."""
    padded = np.pad(maps, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))


def convolve(maps: Floats, filters: Floats) -> Floats:
    return np.asarray(np.einsum("nchwij,ocij->nohw", windows(maps), filters, optimize=True))


def filter_gradient(maps: Floats, output_gradient: Floats) -> Floats:
    return np.asarray(np.einsum("nchwij,nohw->ocij", windows(maps), output_gradient, optimize=True))


def forward(weights: Weights, images: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The two feature maps, the pooled features and the probabilities."""
    first = np.maximum(convolve(images, weights["w1"]) + weights["b1"][:, None, None], 0)
    second = np.maximum(convolve(first, weights["w2"]) + weights["b2"][:, None, None], 0)
    blocks = second.reshape(-1, CHANNELS, SIDE // 2, 2, SIDE // 2, 2)
    features = blocks.mean(axis=(3, 5)).reshape(-1, FEATURES)
    logits = features @ weights["w3"] + weights["b3"]
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return first, second, features, powers / powers.sum(axis=1, keepdims=True)


def gradients(weights: Weights, images: Floats, digits: Digits) -> Weights:
    """Of the mean cross-entropy."""
    first, second, features, probabilities = forward(weights, images)
    at_logits = (probabilities - np.eye(len(NAMES))[digits]) / len(digits)
    at_pooled = (at_logits @ weights["w3"].T).reshape(-1, CHANNELS, SIDE // 2, SIDE // 2)
    at_second = at_pooled.repeat(2, axis=2).repeat(2, axis=3) / 4 * (second > 0)
    at_first = convolve(at_second, weights["w2"].swapaxes(0, 1)[..., ::-1, ::-1]) * (first > 0)
    return {
        "w1": filter_gradient(images, at_first),
        "b1": at_first.sum(axis=(0, 2, 3)),
        "w2": filter_gradient(first, at_second),
        "b2": at_second.sum(axis=(0, 2, 3)),
        "w3": features.T @ at_logits,
        "b3": at_logits.sum(axis=0),
    }


def train(images: Floats, digits: Digits) -> Weights:
    """Adam, from He's initialization."""
    random = np.random.default_rng(0)
    weights = {
        "w1": random.normal(0, np.sqrt(2 / 9), (CHANNELS, 1, 3, 3)),
        "b1": np.zeros(CHANNELS),
        "w2": random.normal(0, np.sqrt(2 / (9 * CHANNELS)), (CHANNELS, CHANNELS, 3, 3)),
        "b2": np.zeros(CHANNELS),
        "w3": random.normal(0, np.sqrt(2 / FEATURES), (FEATURES, len(NAMES))),
        "b3": np.zeros(len(NAMES)),
    }
    means = {name: np.zeros_like(value) for name, value in weights.items()}
    squares = {name: np.zeros_like(value) for name, value in weights.items()}
    step = 0
    for _ in range(EPOCHS):
        for batch in np.array_split(random.permutation(len(images)), len(images) // BATCH):
            step += 1
            rate = LEARNING_RATE * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            for name, gradient in gradients(weights, images[batch], digits[batch]).items():
                means[name] += 0.1 * (gradient - means[name])
                squares[name] += 0.001 * (gradient**2 - squares[name])
                weights[name] -= rate * means[name] / (np.sqrt(squares[name]) + 1e-8)
    return weights


def to_onnx(weights: Weights) -> onnx.ModelProto:
    node = helper.make_node
    nodes = [
        node("Conv", ["image", "w1", "b1"], ["conv1"], "conv1", pads=[1, 1, 1, 1]),
        node("Relu", ["conv1"], ["relu1"], "relu1"),
        node("Conv", ["relu1", "w2", "b2"], ["conv2"], "conv2", pads=[1, 1, 1, 1]),
        node("Relu", ["conv2"], ["relu2"], "relu2"),
        node("AveragePool", ["relu2"], ["pool"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["pool"], ["features"], "flatten"),
        node("Gemm", ["features", "w3", "b3"], ["logits"], "dense"),
        node("Softmax", ["logits"], ["probabilities"], "softmax"),
    ]
    float32 = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", float32, ["batch", 1, SIDE, SIDE])],
        [helper.make_tensor_value_info("probabilities", float32, ["batch", len(NAMES)])],
        [numpy_helper.from_array(value.astype("float32"), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    model.graph.input[0].type.denotation = "IMAGE"
    helper.set_model_props(model, IMAGE_PROPERTIES)
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().folder

    images, held_out, digits, held_out_digits = load_split()
    weights = train(images, digits)
    correct = np.sum(forward(weights, held_out)[-1].argmax(axis=1) == held_out_digits)
    print(f"{correct} of {len(held_out)} held-out images are classified correctly")

    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(to_onnx(weights), folder / "model.onnx")
    (folder / "labels.txt").write_text("".join(f"{name}\n" for name in NAMES))
    seven = held_out[held_out_digits == 7][0, 0]
    Image.fromarray(np.rint(seven * 255).astype(np.uint8)).save(folder / "seven.png")


if __name__ == "__main__":
    main()
