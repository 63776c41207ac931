"""Keeps runtimes loaded in processes of their own, and times them in turns."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from runtimes import Runtime, Work
from suite import Accuracy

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


@dataclass
class Result:
    runtime: Runtime
    version: str = ""
    # Why the runtime has no times.
    failure: str = ""
    # None for the oracle itself, and if there is no oracle.
    accuracy: Accuracy | None = None
    is_oracle: bool = False
    # Only Tenon tells this.
    work: Work | None = None
    # The least time of each turn, in milliseconds.
    turns: list[float] = field(default_factory=list)

    def is_over_tolerance(self) -> bool:
        return self.accuracy is not None and not self.accuracy.is_acceptable

    def rate(self) -> float:
        """Operations a second, in the fastest run."""
        assert self.work
        return self.work.operations / min(self.turns) * 1000


class Worker:
    """A process that speaks worker.py's protocol. Entering waits until it has run the model."""

    def __init__(self, result: Result, model: Path, inputs: Path, settings: Settings) -> None:
        self.result = result
        self.outputs = inputs / result.runtime.name
        self.outputs.mkdir()
        self.log = self.outputs / "log"
        program = [sys.executable, str(Path(__file__).with_name("worker.py")), result.runtime.name]
        package = str(settings.build / "python")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, str(model), str(settings.threads), str(inputs), str(self.outputs)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                # NumPy's own pool would compete with the runtime's.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": package},
            )

    def __enter__(self) -> "Worker":
        if reply := self.read():
            greeting = json.loads(reply)
            self.result.version = greeting["version"]
            self.result.work = greeting["work"] and Work(**greeting["work"])
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def read(self) -> str:
        """The next reply. If the worker has ended, this notes why and returns nothing."""
        assert self.process.stdout
        reply: str = self.process.stdout.readline().decode().strip()
        if not reply:
            status = self.process.wait()
            lines = self.log.read_text(errors="replace").splitlines()
            self.result.failure = lines[-1] if lines and status > 0 else f"exit status {status}"
        return reply

    def take_turn(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{TURN_MILLISECONDS}\n".encode())
        if reply := self.read():
            self.result.turns.append(float(reply))


def working(workers: list[Worker]) -> list[Worker]:
    return [worker for worker in workers if not worker.result.failure]


def rotate(workers: list[Worker], settings: Settings) -> None:
    deadline = time.monotonic() + settings.seconds
    rounds = 0
    while working(workers) and (rounds < LEAST_ROUNDS or time.monotonic() < deadline):
        for worker in working(workers):
            if settings.threads > 1:
                time.sleep(PAUSE_SECONDS)
            worker.take_turn()
        rounds += 1


def time_ratio(base: Result, other: Result) -> float:
    """How many times as long as `base` the other takes: the median of the rounds' ratios."""
    return statistics.median(
        theirs / ours for ours, theirs in zip(base.turns, other.turns, strict=True)
    )
