"""Keeps one model loaded in one runtime, and times it on request.

    worker.py RUNTIME TASK FOLDER

FOLDER holds the job, as job.pickle. The worker loads the model and does its task:

    warm      Plays the script once.
    fresh     Runs nothing.
    start-up  Makes the first call and then repeats it, to measure what the start has cost.

It writes the outputs to FOLDER as output_K.npy, and prints a line of JSON with its version and what
it has measured. Then each line that it reads is the length of a turn, and it answers with a line of
JSON: the time of a call, or null until a script that takes several turns has ended. Times are in
milliseconds. A worker that fails says why on standard error.
"""

import itertools
import json
import math
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from models.script import Array, Arrays, Script
from peers.runtimes import EXACT_ORACLES, PEERS, TENONS, Job, Loaded, Run, Runtime

from measures.peak import BANDWIDTH, PEAK
from measures.resident import peak_resident_bytes, reset_peak, resident_bytes

RUNTIMES = {each.name: each for each in (*TENONS, *PEERS, *EXACT_ORACLES.values(), PEAK, BANDWIDTH)}
STEADY_RUNS = 3


def time_calls(run: Run, calls: Sequence[Arrays | None]) -> float:
    start = time.perf_counter()
    for inputs in calls:
        run(inputs)
    return (time.perf_counter() - start) * 1000


def least_time(run: Run, script: Script, milliseconds: float) -> float:
    """Repeats the script for that long, once at least."""
    calls: Sequence[Arrays | None] = script.calls if len(script.calls) > 1 else [None]
    least = math.inf
    deadline = time.perf_counter() + milliseconds / 1000
    while True:
        least = min(least, time_calls(run, calls))
        if time.perf_counter() >= deadline:
            return least / len(calls)


def play_in_pieces(run: Run, script: Script) -> Iterator[float | None]:
    """Plays a piece for each item. After the last piece, the item is the mean time of a call."""
    *earlier, last = script.pieces()
    while True:
        total = 0.0
        for piece in earlier:
            total += time_calls(run, piece)
            yield None
        yield (total + time_calls(run, last)) / len(script.calls)


def measure_start_up(
    runtime: Runtime, job: Job, save: Callable[[Iterable[Array]], None]
) -> tuple[Loaded, dict[str, float]]:
    reset_peak()
    bare = resident_bytes()
    start = time.perf_counter()
    loaded = runtime.load(job)
    outputs = loaded.run(job.inputs())
    first = (time.perf_counter() - start) * 1000
    save(outputs)
    del outputs
    steady = min(time_calls(loaded.run, [job.inputs()]) for _ in range(STEADY_RUNS))
    return loaded, {
        "milliseconds": first - steady,
        "peak_bytes": peak_resident_bytes() - bare,
        "steady_milliseconds": steady,
    }


def begin(runtime: Runtime, job: Job, task: str, folder: Path) -> tuple[Loaded, dict[str, Any]]:
    """Does the task, and returns what it has measured too."""
    numbers = itertools.count()

    def save(outputs: Iterable[Array]) -> None:
        for output in outputs:
            np.save(folder / f"output_{next(numbers)}.npy", output)

    runtime.import_library()
    if task == "start-up":
        loaded, cost = measure_start_up(runtime, job, save)
        return loaded, {"start_up": cost}
    loaded = runtime.load(job)
    if task == "fresh":
        return loaded, {}
    for inputs in job.script.calls:
        save(loaded.run(inputs))
    return loaded, {"work": asdict(loaded.count_work())} if loaded.count_work else {}


def serve(runtime: str, task: str, folder: str) -> None:
    # Whatever a runtime prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    with Path(folder, "job.pickle").open("rb") as file:
        job: Job = pickle.load(file)
    loaded, measured = begin(RUNTIMES[runtime], job, task, Path(folder))
    print(json.dumps({"version": loaded.version(), **measured}), file=replies)
    pieces = play_in_pieces(loaded.run, job.script)
    for line in sys.stdin:
        if job.script.calls_per_turn:
            print(json.dumps(next(pieces)), file=replies)
        else:
            print(least_time(loaded.run, job.script, float(line)), file=replies)


if __name__ == "__main__":
    try:
        serve(*sys.argv[1:])
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or repr(error))
