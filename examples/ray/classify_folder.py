"""Classifies every image under a folder with Ray Data, and writes one Parquet file."""

import argparse
import contextlib
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import image_input
import numpy as np
import pixel_scaling
import pyarrow as pa
import pyarrow.parquet as pq
import ray
from PIL import Image
from tqdm import tqdm

import tenon
from tenon.ray import Predictor, local_instance

SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "classes": pa.list_(pa.int64()),
        "labels": pa.list_(pa.string()),
        "scores": pa.list_(pa.float32()),
        "error": pa.string(),
    }
)


def printable(text: str | bytes) -> str:
    """Parquet's strings are UTF-8, and a file's name need not be."""
    return os.fsencode(text).decode(errors="backslashreplace")


class Classifier:
    """One worker's step from paths to rows of `SCHEMA`."""

    def __init__(
        self, engine: tenon.Engine, images: image_input.ImageInput, labels: list[str], top: int
    ) -> None:
        self.predictor = Predictor(engine)
        self.output = engine.outputs[0]
        self.images, self.labels, self.top = images, labels, top

    def __call__(self, batch: dict[str, Any]) -> pa.Table:
        paths = batch["path"]
        pixels, errors = np.full(len(paths), None), np.full(len(paths), None)
        for row, path in enumerate(paths):
            try:
                pixels[row] = self.images.read(os.fsdecode(path))
            except Exception as error:  # Pillow's decoders raise many kinds.
                errors[row] = f"{type(error).__name__}: {error}"
        result = self.predictor({self.images.port.name: pixels, "error": errors})
        rows = [
            {"path": printable(path), **({"error": printable(error)} if error else self.best(y))}
            for path, y, error in zip(paths, result[self.output.name], result["error"], strict=True)
        ]
        return pa.Table.from_pylist(rows, SCHEMA)

    def best(self, output: Any) -> dict[str, Any]:
        quantization = self.output.quantization
        real = quantization.dequantize(output[None]) if quantization else output
        scores = np.ravel(real)
        check_labels(self.labels, scores.size)
        # Python's numbers are exact for every type. NaN ranks first, as in `tenon run`.
        exact = scores.tolist()
        order = sorted(range(len(exact)), key=lambda k: (not math.isnan(exact[k]), -exact[k]))
        classes = order[: self.top]
        labels = [self.labels[index] for index in classes] if self.labels else None
        return {"classes": classes, "labels": labels, "scores": [float(exact[k]) for k in classes]}


def check_labels(labels: list[str], classes: int) -> None:
    if labels and len(labels) != classes:
        raise ValueError(f"there are {len(labels)} labels, and the model has {classes} classes")


def read_labels(path: Path) -> list[str]:
    """A blank line is a class without a name, except at the end."""
    return [line.strip() for line in path.read_text("utf-8-sig").rstrip().split("\n")]


def check_output(output: Path, sources: list[Path]) -> None:
    if output.is_dir():
        raise ValueError(f"{output} is a folder: name a file to write")
    for source in sources if output.exists() else ():
        if source.exists() and source.samefile(output):
            raise ValueError(f"the output {output} would replace {source}, which is read")


def find_images(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    suffixes = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    files = (Path(at, name) for at, _, names in os.walk(folder, onerror=fail) for name in names)
    paths = sorted(path.absolute() for path in files if path.suffix.lower() in suffixes)
    if not paths:
        raise ValueError(f"there are no images in {folder}")
    return paths


def source_files(network: tenon.Network, arguments: argparse.Namespace) -> list[Path]:
    entries = network.metadata.items()
    weights = [Path(file) for key, file in entries if key.startswith("onnx.external_data.")]
    return [arguments.model, *weights, *([arguments.labels] if arguments.labels else [])]


def prepare_worker(network: tenon.Network, arguments: argparse.Namespace) -> tuple[Any, ...]:
    """The arguments of `Classifier`, checked before Ray starts."""
    engine = tenon.compile(network, threads=1)
    if len(engine.inputs) != 1:
        raise ValueError(f"the model has {len(engine.inputs)} inputs, and must have one")
    scaling = arguments.pixel_range
    if arguments.mean or arguments.std:
        if scaling:
            raise ValueError("give either --pixel-range, or --mean and --std")
        scaling = pixel_scaling.Scaling(arguments.mean or [0], arguments.std or [1])
    images = image_input.ImageInput(engine.inputs[0], network.metadata, scaling)
    labels = read_labels(arguments.labels) if arguments.labels else []
    if classes := math.prod(size or 0 for size in (engine.outputs[0].shape or (0, 0))[1:]):
        check_labels(labels, classes)
    return engine, images, labels, arguments.top


def classify(
    paths: list[Path], worker: tuple[Any, ...], writer: Any, arguments: argparse.Namespace
) -> int:
    """Returns the number of rows with an error."""
    # A cluster's other machines do not have these modules.
    ray.cloudpickle.register_pickle_by_value(image_input)
    ray.cloudpickle.register_pickle_by_value(pixel_scaling)
    ray.data.DataContext.get_current().enable_progress_bars = False
    batches = math.ceil(len(paths) / arguments.batch_size)
    items = [{"path": os.fsencode(path)} for path in paths]
    results = ray.data.from_items(items, override_num_blocks=batches).map_batches(
        Classifier,
        fn_constructor_args=worker,
        batch_size=arguments.batch_size,
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_cpus=1,
    )
    failures = 0
    with tqdm(total=len(paths), unit="image") as progress:
        for table in results.iter_batches(batch_size=None, batch_format="pyarrow"):
            writer.write_table(table)
            failures += len(table) - table["error"].null_count
            progress.update(len(table))
    return failures


def parse_arguments() -> argparse.Namespace:
    def count(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError("must be at least 1")
        return int(text)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path, help="the Parquet file to write")
    parser.add_argument("--labels", type=Path, help="a text file with a line for each class")
    parser.add_argument("--top", type=count, default=5, help="classes to keep for each image")
    parser.add_argument("--pixel-range", choices=pixel_scaling.NAMED_RANGES, help="of the input")
    parser.add_argument("--mean", type=image_input.numbers, help="of samples from 0 to 255")
    parser.add_argument("--std", type=image_input.numbers, help="of samples from 0 to 255")
    parser.add_argument("--workers", type=count, default=2)
    parser.add_argument("--batch-size", type=count, default=32)
    parser.add_argument("--address", help="a Ray cluster to use, in place of a local instance")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    output = Path(os.path.realpath(arguments.output))
    with contextlib.ExitStack() as stack:
        try:
            paths = find_images(arguments.folder)
            network = tenon.Network.load(arguments.model)
            worker = prepare_worker(network, arguments)
            check_output(output, [*source_files(network, arguments), *paths])
            # An earlier result is replaced only by a complete one.
            scratch = stack.enter_context(
                tempfile.TemporaryDirectory(prefix=".", dir=output.parent)
            )
            partial = Path(scratch, output.name)
            writer = stack.enter_context(pq.ParquetWriter(partial, SCHEMA))
        except (OSError, ValueError, tenon.Error) as error:
            sys.exit(f"error: {error}")
        address = arguments.address
        stack.enter_context(ray.init(address) if address else local_instance(arguments.workers))
        failures = classify(paths, worker, writer, arguments)
        writer.close()
        partial.replace(output)
    print(f"{arguments.output}: {len(paths)} rows, {failures} with an error")


if __name__ == "__main__":
    main()
