"""The machine's peak rate, as Tenon reaches it on one MatMul whose operands stay in the cache."""

from pathlib import Path

import numpy as np
from runtimes import Job, Loaded, Runtime, loaded_engine
from suite import random_input, write_names

# A thread's rows, the weights and the results take under 512 KiB, the size of a small L2. The sums
# are long, so that storing or requantizing the results counts for little.
DEPTH = 512
ROWS_PER_THREAD = {"float32": 96, "int8": 192}
COLUMNS = {"float32": 128, "int8": 256}


def write_peak_inputs(is_quantized: bool, threads: int, folder: Path) -> None:
    kind = "int8" if is_quantized else "float32"
    shape = [ROWS_PER_THREAD[kind] * threads, DEPTH]
    np.save(folder / "input_0.npy", random_input(kind, shape, np.random.default_rng(0)))
    write_names(["rows"], ["product"], folder)


def load_peak(job: Job) -> Loaded:
    """Builds the network for the job's input. There is no model file."""
    import tenon

    rows = job.inputs["rows"]
    kind = rows.dtype.name
    values = random_input(kind, [DEPTH, COLUMNS[kind]], np.random.default_rng(1))
    operands = results = None
    if kind == "int8":
        operands, results = tenon.Quantization(1 / 128), tenon.Quantization(1 / 2)
    network = tenon.Network()
    left = network.add_input("rows", rows.dtype, rows.shape, operands)
    right = network.add_constant(values, operands)
    network.add_output(
        "product", network.add(tenon.ops.MatMul(), left, right, quantization=results)
    )
    return loaded_engine(tenon.compile(network, threads=job.threads, strict=True), job)


PEAK = Runtime("Peak", (), load_peak)
