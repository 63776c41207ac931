"""Keeps one model loaded in one runtime, and times it on request.

    worker.py TASK FOLDER

FOLDER holds the runtime and the job, as job.pickle. The worker loads the model and does its task:

    warm      Plays the script once.
    fresh     Runs nothing.
    start-up  Makes the first call and then repeats it, to measure what the start has cost.

It writes the outputs to FOLDER as output_K.npy, and replies with its version, its `Work` and its
`StartUp`. Then each line that it reads asks for a turn, and it replies with the milliseconds of a
call, or None until a script that takes several turns has ended. Replies are pickles. A worker that
fails says why on standard error.
"""

import itertools
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from models.script import Array, Script
from peers.runtimes import Job, Loaded, Run, import_without_telemetry

from measures.resident import peak_resident_bytes, reset_peak, resident_bytes
from measures.turns import StartUp, least_time, time_calls

STEADY_RUNS = 3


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
    load: Callable[[], Loaded], job: Job, save: Callable[[Iterable[Array]], None]
) -> tuple[Loaded, StartUp]:
    reset_peak()
    bare = resident_bytes()
    start = time.perf_counter()
    loaded = load()
    outputs = loaded.run(job.inputs())
    first = (time.perf_counter() - start) * 1000
    save(outputs)
    del outputs
    steady = min(time_calls(loaded.run, [job.inputs()]) for _ in range(STEADY_RUNS))
    return loaded, StartUp(first - steady, peak_resident_bytes() - bare, steady)


def serve(task: str, folder: Path) -> Iterator[object]:
    """Yields the replies."""
    with (folder / "job.pickle").open("rb") as file:
        runtime, job = pickle.load(file)
    load = partial(runtime.load, import_without_telemetry(runtime.module), job)
    numbers = itertools.count()

    def save(outputs: Iterable[Array]) -> None:
        for output in outputs:
            np.save(folder / f"output_{next(numbers)}.npy", output)

    loaded, start_up = measure_start_up(load, job, save) if task == "start-up" else (load(), None)
    work = None
    if task == "warm":
        for inputs in job.script.calls:
            save(loaded.run(inputs))
        work = loaded.count_work and loaded.count_work()
    yield loaded.version(), work, start_up

    pieces = play_in_pieces(loaded.run, job.script)
    calls = job.script.calls if len(job.script.calls) > 1 else [None]
    for _ in sys.stdin:
        if loaded.play:
            yield least_time(loaded.play, [None]) / len(calls)
        else:
            yield next(pieces) if job.script.calls_per_turn else least_time(loaded.run, calls)


if __name__ == "__main__":
    # Whatever a runtime prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        for reply in serve(sys.argv[1], Path(sys.argv[2])):
            pickle.dump(reply, replies)
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or repr(error))
