"""Lets objects replace, in a forked child, what belonged to the parent's other threads."""

from __future__ import annotations

import os
from typing import Protocol
from weakref import WeakValueDictionary


class Follower(Protocol):
    def _follow_fork(self) -> None: ...


# By id, as a program's subclass may not be hashable.
_followers: WeakValueDictionary[int, Follower] = WeakValueDictionary()


def follow_forks(follower: Follower) -> None:
    """Has `_follow_fork` called in each child, before its program goes on."""
    _followers[id(follower)] = follower


def _after_fork_in_child() -> None:
    for follower in list(_followers.values()):
        follower._follow_fork()


os.register_at_fork(after_in_child=_after_fork_in_child)
