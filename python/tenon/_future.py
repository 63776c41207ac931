"""The result of an asynchronous run."""

from __future__ import annotations

import atexit
import concurrent.futures
from collections.abc import Generator
from typing import Any

from tenon import _core
from tenon._types import Outputs


class Future(concurrent.futures.Future[Outputs]):
    """A `concurrent.futures.Future` that asyncio can await. Cancelling it stops the run."""

    def __await__(self) -> Generator[Any, None, Outputs]:
        import asyncio  # Here, as it takes longer to import than the rest of Tenon.

        return asyncio.wrap_future(self).__await__()

    def _finish(self, outputs: Outputs | None, error: BaseException | None) -> None:
        if not self.set_running_or_notify_cancel():
            return
        if outputs is not None:
            self.set_result(outputs)
        else:
            self.set_exception(error)


# An engine's thread must not call into an interpreter that is shutting down.
atexit.register(_core.finish_asynchronous_runs)
