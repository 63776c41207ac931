"""Times runtimes side by side on one model, as docs/performance.md explains."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from runtimes import PEERS, TENON, Runtime
from suite import Accuracy, Model, check_outputs, load_arrays, write_inputs

TURN_MILLISECONDS = 50
LEAST_ROUNDS = 5
# Long enough for the last runtime's spinning threads to fall asleep.
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Settings:
    build: Path
    threads: int
    seconds: float


@dataclass
class Result:
    runtime: Runtime
    version: str = ""
    # Why the runtime has no times.
    failure: str = ""
    # None for the oracle itself, and if there is no oracle.
    accuracy: Accuracy | None = None
    is_oracle: bool = False
    # The least time of each turn, in milliseconds.
    turns: list[float] = field(default_factory=list)


class Worker:
    """A process that speaks worker.py's protocol."""

    def __init__(self, result: Result, model: Model, inputs: Path, settings: Settings) -> None:
        self.result = result
        self.outputs = inputs / result.runtime.name
        self.outputs.mkdir()
        self.log = self.outputs / "log"
        program = [sys.executable, str(Path(__file__).with_name("worker.py")), result.runtime.name]
        package = str(settings.build / "python")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, str(model.path), str(settings.threads), str(inputs), str(self.outputs)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                # NumPy's own pool would compete with the runtime's.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": package},
            )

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

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


def check_workers(model: Model, workers: list[Worker]) -> None:
    peers = [worker for worker in workers if worker.result.runtime is not TENON]
    if model.limits() is not None:
        expected = load_arrays(model.path.parent, "output")
    elif peers:
        expected = load_arrays(peers[0].outputs, "output")
        peers[0].result.is_oracle = True
    else:
        return
    for worker in workers:
        if not worker.result.is_oracle:
            actual = load_arrays(worker.outputs, "output")
            worker.result.accuracy = check_outputs(model, actual, expected)


def rotate(workers: list[Worker], settings: Settings) -> None:
    deadline = time.monotonic() + settings.seconds
    rounds = 0
    while workers and (rounds < LEAST_ROUNDS or time.monotonic() < deadline):
        for worker in workers:
            if settings.threads > 1:
                time.sleep(PAUSE_SECONDS)
            worker.take_turn()
        workers = [worker for worker in workers if not worker.result.failure]
        rounds += 1


def measure(model: Model, settings: Settings) -> list[Result]:
    """Tenon's result, and then each peer's."""
    results = [Result(runtime) for runtime in (TENON, *PEERS)]
    with contextlib.ExitStack() as stack:
        inputs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_inputs(model, settings.build / "tenon", inputs)
        workers = []
        for result in results:
            if model.format() not in result.runtime.formats:
                result.failure = f"cannot read {model.format()}"
                continue
            worker = Worker(result, model, inputs, settings)
            stack.callback(worker.stop)
            result.version = worker.read()
            if not result.failure:
                workers.append(worker)
        check_workers(model, workers)
        rotate(workers, settings)
    return results


def speedup(tenon: Result, peer: Result) -> float:
    """How many times as fast as the peer Tenon is: the median of the rounds' ratios."""
    return statistics.median(
        theirs / ours for ours, theirs in zip(tenon.turns, peer.turns, strict=True)
    )
