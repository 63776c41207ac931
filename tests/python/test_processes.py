"""Signals, forks and affinity masks, each in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

PROLOGUE = """
import os, signal, sys, threading

import numpy as np
import tenon
from tenon import ops

def pooling(**options):
    network = tenon.Network()
    x = network.add_input("x", np.float32, [2, None, 1])
    network.add_output("y", network.add(ops.Pooling("max", [2**22]), x))
    return tenon.compile(network, **options)

# One window each, and so many that the layer would take hours.
SHORT, ENDLESS = np.ones((2, 2**22, 1), np.float32), np.ones((2, 2**23, 1), np.float32)

def masks_of_new_threads(action):
    before = set(os.listdir("/proc/self/task"))
    action()
    return [os.sched_getaffinity(int(t)) for t in set(os.listdir("/proc/self/task")) - before]
"""


def check(script, **options):
    # With no thread of NumPy's, the script decides which threads there are.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    words = [sys.executable, "-c", PROLOGUE + textwrap.dedent(script)]
    result = subprocess.run(
        words, env=environment, capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_one_long_layer(threads):
    check(f"""
        engine = pooling(threads={threads})
        def interrupt(*_):
            assert engine.memory.total_bytes >= 0 and engine.run(SHORT)["y"].shape == (2, 1, 1)
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            engine.run(ENDLESS)
            sys.exit("the run ended")
        except KeyboardInterrupt:
            assert engine.run(SHORT)["y"].tolist() == [[[1]], [[1]]]
    """)


def test_a_child_runs_and_waits_for_no_run_of_its_parent():
    check("""
        engine = pooling(threads=2)
        finished = engine.run_async(SHORT)
        finished.result()
        endless = engine.run_async(ENDLESS)
        if (child := os.fork()) == 0:
            assert endless.exception().code == "cancelled"
            assert finished.result()["y"].shape == (2, 1, 1)
            assert engine.run(SHORT)["y"].shape == engine.run_async(SHORT).result()["y"].shape
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert endless.cancel()
    """)


CORES = os.sched_getaffinity(0)
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="the process has one core")
RUNS = ["engine.run(SHORT)", "engine.run_async(SHORT).result()"]


@needs_two_cores
@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("cores", [None, [min(CORES)]])
def test_threads_do_not_inherit_a_pinned_callers_core(run, cores):
    options = {"threads": 2} | ({"cores": cores} if cores else {})
    check(f"""
        engine = pooling(**{options})
        os.sched_setaffinity(0, {{{max(CORES)}}})
        masks = masks_of_new_threads(lambda: {run})
        assert masks and all(mask == {set(cores or CORES)} for mask in masks), masks
    """)


@needs_two_cores
@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_confined_process_stays_confined(run, from_the_start):
    one = {max(CORES)}
    check(
        f"""
        engine = pooling(threads=2)
        if not {from_the_start}:
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            for thread in os.listdir("/proc/self/task"):
                os.sched_setaffinity(int(thread), {one})
        masks = masks_of_new_threads(lambda: {run})
        assert masks and all(mask == {one} for mask in masks), masks
        """,
        preexec_fn=(lambda: os.sched_setaffinity(0, one)) if from_the_start else None,
    )
