"""Keeps one model loaded in one runtime, and times it on request.

    worker.py RUNTIME MODEL THREADS INPUTS OUTPUTS

The folder INPUTS holds input_K.npy, and names.json with the names of the inputs and outputs. The
worker runs the model once, writes output_K.npy to the folder OUTPUTS, and prints a line of JSON
with its version and, for Tenon, the run's work. Then each line that it reads is the length of a
turn: it runs the model for that long, once at least, and prints the least time. Both are in
milliseconds. A worker that fails says why on standard error.
"""

import json
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from peak import PEAK
from runtimes import EXACT_ORACLE, PEERS, TENON, Job

RUNTIMES = {runtime.name: runtime for runtime in (TENON, *PEERS, EXACT_ORACLE, PEAK)}


def take_turn(run: Callable[[], object], milliseconds: float) -> float:
    least = math.inf
    deadline = time.perf_counter() + milliseconds / 1000
    while True:
        start = time.perf_counter()
        run()
        end = time.perf_counter()
        least = min(least, end - start)
        if end >= deadline:
            return least * 1000


def serve(runtime: str, model: str, threads: str, inputs: str, outputs: str) -> None:
    # Whatever a runtime prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    names = json.loads(Path(inputs, "names.json").read_text())
    arrays = {
        name: np.load(Path(inputs, f"input_{k}.npy")) for k, name in enumerate(names["inputs"])
    }
    loaded = RUNTIMES[runtime].load(Job(Path(model), int(threads), arrays, names["outputs"]))
    for index, output in enumerate(loaded.run()):
        np.save(Path(outputs, f"output_{index}.npy"), output)
    work = asdict(loaded.count_work()) if loaded.count_work else None
    print(json.dumps({"version": loaded.version, "work": work}), file=replies)
    for line in sys.stdin:
        print(take_turn(loaded.run, float(line)), file=replies)


if __name__ == "__main__":
    try:
        serve(*sys.argv[1:])
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or repr(error))
