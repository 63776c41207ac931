"""The machine's limits: Tenon's rate on a MatMul that stays in the cache, and memory's speed."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from models.inputs import random_input
from models.script import Array, Arrays, Script
from peers.runtimes import Job, Loaded, Runtime, loaded_engine

# A thread's rows, the weights and the results take under 512 KiB, the size of a small L2. The sums
# are long, so that storing or requantizing the results counts for little.
DEPTH = 512
ROWS_PER_THREAD = {"float32": 96, "int8": 192}
COLUMNS = {"float32": 128, "int8": 256}

# Far more than the caches hold.
STREAMED_BYTES = 512 << 20
STREAMED_ROW = 4096


def peak_script(is_quantized: bool, threads: int) -> Script:
    kind = "int8" if is_quantized else "float32"
    shape = [ROWS_PER_THREAD[kind] * threads, DEPTH]
    return Script([{"rows": random_input(kind, shape, np.random.default_rng(0))}], ["product"])


def load_peak(tenon: Any, job: Job) -> Loaded:
    """Builds the network for the job's input. There is no model file."""
    rows = job.inputs()["rows"]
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


def load_bandwidth(numpy: Any, job: Job) -> Loaded:
    """Each thread multiplies its part of a large matrix by a vector, which reads it once."""
    matrix = np.ones(STREAMED_BYTES // 4, np.float32).reshape(-1, STREAMED_ROW)
    parts = np.array_split(matrix, job.threads)
    vector = job.inputs()["vector"]
    pool = ThreadPoolExecutor(job.threads)

    def run(_inputs: Arrays | None) -> list[Array]:
        return list(pool.map(lambda part: np.dot(part, vector), parts))

    return Loaded(run, lambda: numpy.__version__)


PEAK = Runtime("Peak", "tenon", load_peak)
BANDWIDTH = Runtime("Bandwidth", "numpy", load_bandwidth)
BANDWIDTH_SCRIPT = Script([{"vector": np.ones(STREAMED_ROW, np.float32)}], [])
