"""The context in which `Engine.run` keeps a model's state and calls its signatures."""

from __future__ import annotations

import os
import threading
import time
import weakref

from tenon import _core
from tenon._errors import make_error
from tenon._types import Inputs, Outputs


class Stream:
    """Its calls take turns. With state, they must all come from the thread that made the first."""

    def __init__(self, engine: _core.Engine, has_state: bool) -> None:
        self._engine = engine
        self._has_state = has_state
        self._lock = threading.Lock()
        self._context: _core.Context | None = None
        # The kernel's id, as Python's is given to the next thread when one ends.
        self._owner: int | None = None
        _streams.add(self)

    def run(self, signature: str, inputs: Inputs, timeout: float | None) -> Outputs:
        timeout = self._await_turn(timeout)
        try:
            caller = threading.get_native_id()
            if self._has_state and self._owner not in (None, caller):
                raise make_error(
                    "the model has state, and another thread's calls of run have set it: give each "
                    "stream a context from create_context, or call reset_state to start a new one",
                    "invalid_argument",
                )
            if self._context is None:
                self._context = self._engine.create_context()
            self._context.select_signature(signature)
            outputs = self._context.run_once(inputs, timeout)
            self._owner = caller
            return outputs
        finally:
            self._lock.release()

    def _await_turn(self, timeout: float | None) -> float | None:
        """Takes the lock, and returns what is left of the timeout."""
        if self._lock.acquire(blocking=False):
            return timeout
        if timeout is None or not 0 <= timeout < threading.TIMEOUT_MAX:
            self._lock.acquire()
            return timeout
        start = time.monotonic()
        if not self._lock.acquire(timeout=timeout):
            raise make_error("the deadline passed during another call of run", "deadline_exceeded")
        return max(timeout - (time.monotonic() - start), 0)

    def reset(self) -> None:
        with self._lock:
            if self._context is not None:
                self._context.reset_state()
            self._owner = None

    def trim(self) -> None:
        with self._lock:
            if self._context is not None:
                self._context.trim()

    def follow_fork(self) -> None:
        """Any thread of the child may continue the stream, unless a call had left it half done."""
        if self._lock.locked():
            self._lock, self._context = threading.Lock(), None
        self._owner = None


_streams: weakref.WeakSet[Stream] = weakref.WeakSet()


def _follow_fork() -> None:
    for stream in _streams:
        stream.follow_fork()


os.register_at_fork(after_in_child=_follow_fork)
