"""What it costs each runtime to start on a model: time, and peak memory."""

import random
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from models.inputs import make_script
from models.suite import Model, inspect
from peers.runtimes import CACHED_TENON, LEAN_TENON, PEERS, TENON, Runtime

from measures.checks import check_results
from measures.measure import find_files
from measures.turns import Result, Settings, Worker

# A model whose file is larger has its memory reported.
LARGE_BYTES = 10_000_000
LEAST_STARTS = 3


@dataclass(frozen=True)
class Starts:
    name: str
    is_large: bool
    results: dict[Runtime, Result]


def read_ahead(file: Path, is_converted: bool) -> None:
    """Brings the model into the page cache, so that no runtime waits for the disk."""
    for path in file.parent.iterdir() if is_converted else [file]:
        with path.open("rb") as stream:
            while stream.read(1 << 20):
                pass


def measure_starts(model: Model, settings: Settings) -> Starts:
    report = inspect(model, settings.build / "tenon")
    script = make_script(model, report)
    is_large = model.path.stat().st_size > LARGE_BYTES
    runtimes = [TENON, CACHED_TENON, *([LEAN_TENON] if is_large else []), *PEERS]
    by_runtime = {runtime: Result(runtime) for runtime in runtimes}
    results = list(by_runtime.values())
    files = find_files(results, model, script, settings)
    script = script.opening(1)
    order = random.Random(model.name)
    with tempfile.TemporaryDirectory() as cache:
        settings = replace(settings, cache=Path(cache))
        with Worker(by_runtime[CACHED_TENON], model.path, script, settings) as filling:
            filling.finish()

        def start_each() -> None:
            # A start is quicker in memory that the last process has just freed, so no runtime may
            # always come first, or always follow the same one.
            for result, file in order.sample(files, len(files)):
                if not result.failure:
                    read_ahead(file, is_converted=file != model.path)
                    with Worker(result, file, script, settings, "start-up"):
                        pass

        start_each()
        check_results(model, report, script, results, settings)
        deadline = time.monotonic() + settings.seconds
        for _ in range(LEAST_STARTS - 1):
            start_each()
        while time.monotonic() < deadline and not all(result.failure for result in results):
            start_each()
    return Starts(model.name, is_large, by_runtime)
