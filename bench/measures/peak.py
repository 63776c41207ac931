"""The machine's limits: the rate of a loop that only multiplies and adds, and memory's speed."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from models.script import Array, Arrays, Script
from peers.runtimes import Job, Loaded, Runtime

from measures.turns import Result, Settings, Worker

# Far more than the caches hold.
STREAMED_BYTES = 512 << 20
STREAMED_ROW = 4096


def load_peaks(native: Any, _job: Job) -> Loaded:
    return Loaded(lambda _inputs: [np.array(native.measure_peaks())], lambda: "")


def measure_peak(is_quantized: bool, settings: Settings) -> float | None:
    """Operations a second: one core's, as `tenon bench --kernels` has it, for each thread."""
    with Worker(Result(PEAKS), Path(), Script([{}], []), settings) as worker:
        if worker.result.failure:
            print(f"Cannot measure the peak: {worker.result.failure}", file=sys.stderr)
            return None
        ((float32, int8),) = worker.result.outputs
    return float(int8 if is_quantized else float32) * settings.threads


def load_bandwidth(numpy: Any, job: Job) -> Loaded:
    """Each thread multiplies its part of a large matrix by a vector, which reads it once."""
    matrix = np.ones(STREAMED_BYTES // 4, np.float32).reshape(-1, STREAMED_ROW)
    parts = np.array_split(matrix, job.threads)
    vector = job.inputs()["vector"]
    pool = ThreadPoolExecutor(job.threads)

    def run(_inputs: Arrays | None) -> list[Array]:
        return list(pool.map(lambda part: np.dot(part, vector), parts))

    return Loaded(run, lambda: numpy.__version__)


PEAKS = Runtime("Peak", "tenon_bench", load_peaks)
BANDWIDTH = Runtime("Bandwidth", "numpy", load_bandwidth)
BANDWIDTH_SCRIPT = Script([{"vector": np.ones(STREAMED_ROW, np.float32)}], [])
