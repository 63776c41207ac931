"""Contexts: streaming state and bound buffers."""

import mmap
import os

import numpy as np
import pytest

import tenon
from tenon import ops


def accumulator(shape):
    """total = state + sample, and its negation."""
    network = tenon.Network()
    state, sample = (network.add_input(name, "float32", shape) for name in ("state", "sample"))
    total = network.add(ops.Binary("add"), state, sample)
    network.add_output("total", total)
    network.add_output("negated", network.add(ops.Unary("negate"), total))
    return tenon.compile(network).create_context()


def test_an_output_that_is_fed_back_carries_state_until_it_is_reset():
    context = accumulator((1,))
    context.feed_back("total", "state")
    context.set_input("state", [0])
    steps = [context.run({"sample": [value]}) for value in (1, 2, 3)]
    assert [list(step) for step in steps] == [["negated"]] * 3
    assert [step["negated"][0] for step in steps] == [-1, -3, -6]
    assert context.output("total").tolist() == [6]
    assert context.run({"state": [100]})["negated"].tolist() == [-103]


def test_bound_arrays_with_gaps_between_rows_are_used_in_place():
    frame = np.arange(24, dtype=np.float32).reshape(1, 2, 4, 3)
    canvas = np.full((1, 2, 5, 3), 7, np.float32)
    context = accumulator((1, 2, 2, 3))
    context.bind_input("state", frame[:, :, 1:3], allow_copy=False)
    context.bind_input("sample", np.ones((1, 2, 2, 3), np.float32))
    context.bind_output("negated", canvas[:, :, :2], allow_copy=False)
    frame *= 2
    assert list(context.run()) == ["total"]
    np.testing.assert_array_equal(canvas[:, :, :2], -1 - frame[:, :, 1:3])
    assert (canvas[:, :, 2:] == 7).all()
    context.unbind_output("negated")
    assert list(context.run()) == ["total", "negated"]


def test_a_dma_buf_is_read_at_its_offset_and_row_stride():
    descriptor = os.memfd_create("frame")
    os.ftruncate(descriptor, 64)
    stored = np.frombuffer(mmap.mmap(descriptor, 64), np.float32)
    frame = tenon.DmaBuf(descriptor, offset=8, row_stride=16, row_axis=0, shape=(2, 2))
    os.close(descriptor)
    context = accumulator((None, 2))
    context.bind_input("state", frame, allow_copy=False)
    stored[:] = range(16)
    assert context.run({"sample": [[0, 0]]})["total"].tolist() == [[2, 3], [6, 7]]


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros((2, 2)), "must be float32"),
        (np.zeros((2, 3), np.float32), r"has the shape \[2, 2\]"),
        (np.zeros((2, 2), np.float32).T, "in C order"),
        (np.zeros((2, 2), ">f4"), "native byte order"),
        (np.frombuffer(bytes(16), np.float32).reshape(2, 2), "can be written"),
        ([[0, 0], [0, 0]], "only to an array"),
    ],
)
def test_an_array_that_cannot_be_written_in_place_is_refused(array, words):
    with pytest.raises(tenon.InvalidArgumentError, match=f"output 'total'.*{words}"):
        accumulator((2, 2)).bind_output("total", array)


def test_a_context_reports_its_copies_memory_and_profile():
    context = accumulator((1000,))
    misaligned = np.frombuffer(bytes(4001), np.float32, offset=1)
    context.bind_input("state", misaligned)
    context.set_profiling(True)
    context.run({"sample": misaligned})
    assert [(copy.port, copy.bytes) for copy in context.copies] == [("state", 4000)]
    assert [event.kind for event in context.take_profile()][:3] == ["run", "plan", "workload"]
    held = context.memory.held_bytes
    context.trim()
    assert context.memory.held_bytes == 8000 < held
