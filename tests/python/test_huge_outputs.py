"""The memory of huge results serves again, but never while the caller can reach it."""

import weakref

import numpy as np
import pytest

import tenon
from tenon import ops

COLUMNS = 1 << 20
ROWS = 8


def make_runner(way, **options):
    """What runs a network whose every row of 4 MiB repeats one number."""
    network = tenon.Network()
    x = network.add_input("x", "float32", (ROWS if way == "fixed" else None, 1))
    network.add_output("y", network.add(ops.Binary("add"), x, np.zeros(COLUMNS, np.float32)))
    engine = tenon.compile(network, threads=1, **options)
    return engine.create_context() if way == "context" else engine


def run(runner, value, rows=ROWS):
    return runner.run(np.full((rows, 1), value, np.float32))["y"]


@pytest.fixture(params=["fixed", "open", "context"])
def way(request):
    return request.param


def test_a_loop_alternates_between_two_blocks_until_they_are_trimmed(way):
    runner = make_runner(way)
    blocks = []
    for value in range(4):
        result = run(runner, value)
        assert result.shape == (ROWS, COLUMNS)
        assert result.flags.writeable
        assert (result == value).all()
        blocks.append(weakref.ref(result.base))
    assert blocks[0]() is blocks[2]() is not blocks[1]() is blocks[3]() is result.base
    runner.trim()
    assert blocks[0]() is None
    assert (result == 3).all()


def test_whatever_refers_to_a_result_keeps_its_values(way):
    runner = make_runner(way)
    keepers = [lambda y: y, lambda y: y[1::2].T, memoryview, np.from_dlpack]
    kept = [keep(run(runner, value)) for value, keep in enumerate(keepers)]
    for _ in range(3):
        run(runner, -1)
    del runner
    for value, part in enumerate(kept):
        assert (np.asarray(part) == value).all()


def test_a_block_is_replaced_if_it_is_too_small_or_much_too_large():
    runner = make_runner("open")
    for rows, block_rows in [(9, 9), (8, 9), (13, 13), (8, 8)]:
        result = run(runner, rows, rows)
        assert result.shape == (rows, COLUMNS)
        assert (result == rows).all()
        assert result.base.nbytes == block_rows * COLUMNS * 4
        del result


def test_no_block_is_kept_under_a_memory_limit(way):
    assert run(make_runner(way, max_memory_bytes=1 << 30), 1).flags.owndata
