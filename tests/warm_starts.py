"""Measures what a start with a filled `cache_dir` reads."""

import re
import subprocess
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import tenon as tn


def bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


def require_stamps(folder):
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", folder], text=True)
    if kind.strip() not in ("ext2/ext3", "xfs", "btrfs", "f2fs"):
        pytest.skip("this file system does not stamp every write")


def assert_warm_start_reads_no_weight(cache, path, x):
    """Returns the model's only output."""

    def run(**options):
        (y,) = tn.load(path, **options).run(x).values()
        return y

    def entries():
        return {file.name: file.stat().st_ino for file in cache.iterdir()}

    expected = run()
    assert_array_equal(run(cache_dir=cache), expected)
    files, before = entries(), bytes_read()
    assert_array_equal(run(cache_dir=cache), expected)
    assert bytes_read() - before < path.stat().st_size / 8
    assert entries() == files
    return expected
