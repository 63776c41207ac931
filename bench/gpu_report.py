"""Checks the GPU back ends against `cpu`, and times them beside PyTorch where that has a GPU."""

import argparse
import importlib.util
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from measures.accuracy import check_output
from measures.turns import least_time
from models.gpu_models import MODELS, Floats, build_in_tenon, build_in_torch

import tenon


@dataclass
class Contestant:
    name: str
    run: Callable[[Floats], Any]
    # The least time of each turn, in milliseconds.
    turns: list[float] = field(default_factory=list)


def in_tenon(network: tenon.Network, backend: str, arguments: argparse.Namespace) -> Contestant:
    backends = list(dict.fromkeys([backend, "cpu"]))
    devices = {backend: arguments.device} if arguments.device and backend != "cpu" else {}
    engine = tenon.compile(
        network,
        backends=backends,
        devices=devices,
        tune=arguments.tune,
        cache_dir=arguments.cache_dir,
    )
    layers = [layer for layer in engine.placement.layers if layer.backend]
    taken = sum(layer.backend == backend for layer in layers)
    name = f"`{backend}`, {taken} of {len(layers)} layers: {engine.placement.backends[backend]}"
    return Contestant(name, lambda image: next(iter(engine.run([image]).values())))


def find_torch_device() -> str | None:
    if importlib.util.find_spec("torch") is None:
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else None


def compare(name: str, backends: list[str], arguments: argparse.Namespace) -> bool:
    """Prints a row for each contestant, and returns whether all were right."""
    model = MODELS[name]() if name in MODELS else None
    network = build_in_tenon(model) if model else tenon.Network.load(name)
    shape = [size or 1 for size in network.inputs[0].shape or ()]
    image = np.random.default_rng(0).standard_normal(shape, np.float32)
    contestants = [in_tenon(network, backend, arguments) for backend in ["cpu", *backends]]
    peer = None
    if model and (device := arguments.torch_device or find_torch_device()):
        peer = Contestant(f"PyTorch: {device}", build_in_torch(model, device))
        contestants.append(peer)
    outputs = [each.run(image).ravel() for each in contestants]
    end = time.perf_counter() + arguments.seconds
    while not contestants[0].turns or time.perf_counter() < end:
        for each in contestants:
            each.turns.append(least_time(each.run, [image]))
    accuracies = [check_output(output, outputs[0], None) for output in outputs]
    for each, accuracy in zip(contestants, accuracies, strict=True):
        ratio = f"{np.median(np.divide(peer.turns, each.turns)):.2f}x" if peer else "-"
        error = f"{accuracy.error:.1e}{'' if accuracy.is_acceptable else ' (over the tolerance)'}"
        print(f"| `{name}` | {each.name} | {min(each.turns):.4g} | {ratio} | {error} |")
    return all(accuracy.is_acceptable for accuracy in accuracies)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/gpu", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=list(MODELS),
        help=f"{', '.join(MODELS)}, or a file with one float32 input",
    )
    parser.add_argument("--backends", default="gles,opencl")
    parser.add_argument("--device", help="its index, or part of its name")
    parser.add_argument("--seconds", type=float, default=3, help="for each model")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--cache-dir")
    parser.add_argument("--torch-device", help="by default cuda, if PyTorch has it")
    arguments = parser.parse_args()

    wanted = arguments.backends.split(",")
    statuses = {status.id: status for status in tenon.devices()}
    backends = [name for name in wanted if name in statuses and statuses[name].available]
    for name in wanted:
        if name not in backends:
            reason = statuses[name].detail if name in statuses else "it was not built"
            print(f"{name} is left out: {reason}", file=sys.stderr)
    if not backends:
        return 1
    print("| Model | Runtime | Least ms | Speed over PyTorch's | Error |\n|---|---|--:|--:|---|")
    results = [compare(name, backends, arguments) for name in arguments.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
