"""Looks into a `cache_dir`, and runs models with one."""

import re
from pathlib import Path

from numpy.testing import assert_array_equal

import tenon as tn


def entries(cache):
    """By name, the inode and the size. An entry that was written again has another inode."""
    return {file.name: (file.stat().st_ino, file.stat().st_size) for file in cache.iterdir()}


def weight_count(cache):
    """A model's bundle is an entry too, but a small one unless it has many small weights."""
    return sum(size > 64 << 10 for _, size in entries(cache).values())


def total(cache):
    return sum(size for _, size in entries(cache).values())


def mapped(cache):
    return set(re.findall(rf"{re.escape(str(cache))}/(.*)", Path("/proc/self/maps").read_text()))


def result(case, **options):
    return tn.load(case.bytes(), **options).run(case.x)["y"]


def assert_served(cache, model, x, expected, **options):
    """A new engine maps every entry, and writes none."""
    before = entries(cache)
    assert mapped(cache) == set()
    make = tn.compile if isinstance(model, tn.Network) else tn.load
    engine = make(model, cache_dir=cache, **options)
    assert_array_equal(engine.run(x)["y"], expected)
    assert mapped(cache) == set(before) != set()
    assert entries(cache) == before
