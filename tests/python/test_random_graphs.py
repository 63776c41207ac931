"""Optimized `cpu` against unoptimized `reference`, on random graphs.

TENON_RANDOM_SEEDS=5000 runs more of them, and TENON_RANDOM_SEEDS=417:418 runs one.
Without it, those from 100 on are long tests.
"""

import contextlib
import os
from unittest import mock

import numpy as np
import pytest
from random_graph import RandomGraph, UnfitError
from random_motifs import add_first_input, add_motif

import tenon

DEFAULT_SEEDS = 400
SEEDS = range(*map(int, os.environ.get("TENON_RANDOM_SEEDS", str(DEFAULT_SEEDS)).split(":")))
BATCH = 50
LATER = [] if "TENON_RANDOM_SEEDS" in os.environ else [pytest.mark.long]
FIRSTS = [pytest.param(first, marks=LATER if first >= 100 else []) for first in SEEDS[::BATCH]]


def grow(graph):
    add_first_input(graph)
    for _ in range(graph.randint(4, 14)):
        # The layers that a motif added before it met one that does not fit stay in the graph.
        with contextlib.suppress(UnfitError):
            add_motif(graph)
    graph.finish()
    return graph


def compile_elsewhere(graph, **options):
    """For another machine than this one, and two threads or many."""
    machine = {
        "TENON_CPU_CORE": graph.choice(["intel", "other"]),
        "TENON_CPU_CACHE": graph.choice(["256", "512", "1024"]),
        "TENON_CPU_LAST_CACHE": graph.choice(["1", "64", "6144"]),
    }
    with mock.patch.dict(os.environ, machine):
        return tenon.compile(graph.network, threads=graph.choice([2, 2, 5]), **options)


def check(graph, **options):
    plain = tenon.compile(graph.network, backends=["reference"], optimize=False, threads=1)
    alone = tenon.compile(graph.network, threads=1, **options)
    shared = compile_elsewhere(graph, **options)
    # The first size comes again, to a context that has since laid out its memory for others.
    for run in [*range(graph.run_count), 0]:
        inputs = [value.runs[run] for value in graph.inputs]
        results = [engine.run(inputs).values() for engine in (plain, alone, shared)]
        for value, expected, actual, again in zip(graph.outputs, *results, strict=True):
            where = f"{value.name} in run {run}"
            np.testing.assert_allclose(actual, expected, 0, value.error, err_msg=where, strict=True)
            np.testing.assert_array_equal(again, actual, f"{where} elsewhere", strict=True)


def check_batch(first, **options):
    for seed in range(first, min(first + BATCH, SEEDS.stop)):
        graph = RandomGraph(seed)
        try:
            check(grow(graph), **options)
        except (AssertionError, tenon.Error) as error:
            pytest.fail(f"seed {seed}: {error}\n\n{graph}", pytrace=False)


@pytest.mark.parametrize("first", FIRSTS)
def test_optimized_cpu_matches_plain_reference(first):
    check_batch(first, strict=True)


@pytest.mark.gpu
@pytest.mark.parametrize("first", SEEDS[::BATCH][:2])
def test_optimized_gles_matches_plain_reference(first):
    check_batch(first, backends=["gles"])


def test_the_graphs_reach_the_rewrites_and_the_fusions():
    unseen = {
        "Convolution with Pad",
        "Convolution with Multiply",
        "Convolution with Add",
        "Convolution with PRelu",
        "AveragePooling with Pad",
        "MatMul with Clamp",
        "TransposedConvolution with Clamp",
        "TransposedConvolution with Multiply",
        "HardSwish with Clamp",
        "Silu with Sigmoid",
        "convolution_f32, binary_f32",
        "depthwise_q8",
    }
    for seed in range(DEFAULT_SEEDS):
        graph = grow(RandomGraph(seed))
        engine = tenon.compile(graph.network, threads=1)
        for event in engine.profile([value.runs[0] for value in graph.inputs]):
            head = event.op.split("+")[0]
            unseen -= {event.kernel, *(f"{head} with {source.kind}" for source in event.sources)}
        if not unseen:
            break
    assert unseen == set()
