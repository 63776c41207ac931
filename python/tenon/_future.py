"""The result of an asynchronous run."""

from __future__ import annotations

import atexit
import concurrent.futures
import os
import weakref
from collections.abc import Generator
from typing import Any

from tenon import _core
from tenon._errors import make_error
from tenon._types import Outputs


class Future(concurrent.futures.Future[Outputs]):
    """A `concurrent.futures.Future` that asyncio can await. Cancelling it stops the run."""

    def __init__(self) -> None:
        super().__init__()
        self._outcome: tuple[Outputs | None, BaseException | None] | None = None
        _unfinished.add(self)

    def __await__(self) -> Generator[Any, None, Outputs]:
        import asyncio  # Here, as it takes longer to import than the rest of Tenon.

        return asyncio.wrap_future(self).__await__()

    def _finish(self, outputs: Outputs | None, error: BaseException | None) -> None:
        self._outcome = (outputs, error)
        if self.set_running_or_notify_cancel():
            if outputs is not None:
                self.set_result(outputs)
            else:
                self.set_exception(error)
        _unfinished.discard(self)


_unfinished: weakref.WeakSet[Future] = weakref.WeakSet()


def _finish_in_child() -> None:
    """No run goes on in a forked child, so none may be waited for there."""
    for future in list(_unfinished):
        outcome = future._outcome or (
            None,
            make_error("the run was started before this process was forked", "cancelled"),
        )
        Future.__init__(future)  # Its lock may be held, and its callbacks are the parent's.
        future._finish(*outcome)


os.register_at_fork(after_in_child=_finish_in_child)
# An engine's thread must not call into an interpreter that is shutting down.
atexit.register(_core.finish_asynchronous_runs)
