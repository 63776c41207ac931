"""Keeps runtimes loaded in processes of their own, and times them in turns."""

import contextlib
import math
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from models.script import Array, Script
from models.suite import ROOT
from peers.runtimes import Job, Runtime, Work

from measures.accuracy import Accuracy

TURN_MILLISECONDS = 50
LEAST_ROUNDS = 5
# Long enough for the last runtime's spinning threads to fall asleep.
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Settings:
    build: Path
    threads: int
    seconds: float
    # Where exported and converted models are kept.
    models: Path
    # For the runtime that keeps a cache.
    cache: Path | None = None

    def environment(self) -> dict[str, str]:
        """For a process that imports Tenon. NumPy's own pool would compete with a runtime's."""
        path = f"{self.build / 'python'}:{self.build / 'bench'}:{ROOT / 'bench'}"
        return {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": path}


@dataclass(frozen=True)
class StartUp:
    # From load to first result, less one steady run.
    milliseconds: float
    # Resident, above the process with its imports alone.
    peak_bytes: int
    steady_milliseconds: float


@dataclass
class Result:
    runtime: Runtime
    version: str = ""
    # Why the runtime has no times.
    failure: str = ""
    # None for the oracle itself, and if there is no oracle.
    accuracy: Accuracy | None = None
    # Tenon's, on a model that magnifies small differences: see stages.py.
    stage_accuracy: Accuracy | None = None
    is_oracle: bool = False
    # Of every call in turn, until they have been checked.
    outputs: list[Array] = field(default_factory=list)
    # Only Tenon tells this.
    work: Work | None = None
    # The time of a call in each round, in milliseconds.
    turns: list[float] = field(default_factory=list)
    start_ups: list[StartUp] = field(default_factory=list)

    def is_over_tolerance(self) -> bool:
        return any(one and not one.is_acceptable for one in (self.accuracy, self.stage_accuracy))

    def rate(self) -> float:
        """Operations a second, in the fastest run."""
        assert self.work
        return self.work.operations / min(self.turns) * 1000


def time_calls(run: Callable[[Any], object], calls: Sequence[Any]) -> float:
    start = time.perf_counter()
    for inputs in calls:
        run(inputs)
    return (time.perf_counter() - start) * 1000


def least_time(run: Callable[[Any], object], calls: Sequence[Any]) -> float:
    """Of a call, in milliseconds. It repeats the calls for a turn, once at least."""
    least = math.inf
    deadline = time.perf_counter() + TURN_MILLISECONDS / 1000
    while True:
        least = min(least, time_calls(run, calls))
        if time.perf_counter() >= deadline:
            return least / len(calls)


def load_outputs(folder: Path) -> list[Array]:
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


class Worker:
    """A process that speaks worker.py's protocol. Entering waits until it has done its task."""

    def __init__(
        self, result: Result, model: Path, script: Script, settings: Settings, task: str = "warm"
    ) -> None:
        self.result = result
        self.turns_per_round = len(script.pieces())
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.log = self.folder / "log"
        job = Job(model, settings.threads, script, settings.cache)
        (self.folder / "job.pickle").write_bytes(pickle.dumps((result.runtime, job)))
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("worker.py"), task, self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=settings.environment(),
            )

    def __enter__(self) -> "Worker":
        if greeting := self.read():
            self.result.version, self.result.work, start_up = greeting
            self.result.outputs = load_outputs(self.folder)
            if start_up:
                self.result.start_ups.append(start_up)
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.process.kill()
            self.finish()
        self.temporary.cleanup()

    def finish(self) -> None:
        """Lets the process end in good order."""
        self.process.communicate()

    def read(self) -> Any:
        """The next reply. If the worker has ended, this notes why and returns None."""
        assert self.process.stdout
        try:
            return pickle.load(self.process.stdout)
        except EOFError:
            status = self.process.wait()
            lines = self.log.read_text(errors="replace").splitlines()
            self.result.failure = lines[-1] if lines and status > 0 else f"exit status {status}"
            return None

    def take_turn(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), b"\n")
        if (milliseconds := self.read()) is not None:
            self.result.turns.append(milliseconds)


def working(workers: list[Worker]) -> list[Worker]:
    return [worker for worker in workers if not worker.result.failure]


def play_round(workers: list[Worker], settings: Settings) -> None:
    """Gives turns in rotation until every worker has been through its script."""
    for _ in range(max((worker.turns_per_round for worker in workers), default=0)):
        for worker in working(workers):
            if settings.threads > 1:
                time.sleep(PAUSE_SECONDS)
            worker.take_turn()


def rotate(workers: list[Worker], settings: Settings) -> None:
    deadline = time.monotonic() + settings.seconds
    rounds = 0
    while working(workers) and (rounds < LEAST_ROUNDS or time.monotonic() < deadline):
        play_round(workers, settings)
        rounds += 1


def time_ratio(base: Result, other: Result) -> float:
    """How many times as long as `base` the other takes: the median of the rounds' ratios."""
    return statistics.median(
        theirs / ours for ours, theirs in zip(base.turns, other.turns, strict=True)
    )
