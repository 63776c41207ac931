"""The context in which `Engine.run` keeps a model's state and calls its signatures."""

from __future__ import annotations

import os
import threading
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
        with self._lock:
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
        """The child has only the thread that forked. Another thread's stream starts again."""
        if self._lock.locked() or self._owner not in (None, _forking.id):
            self._lock, self._context, self._owner = threading.Lock(), None, None
        elif self._owner is not None:
            self._owner = threading.get_native_id()


_streams: weakref.WeakSet[Stream] = weakref.WeakSet()
_forking = threading.local()


def _before_fork() -> None:
    _forking.id = threading.get_native_id()


def _after_fork_in_child() -> None:
    for stream in _streams:
        stream.follow_fork()


os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)
