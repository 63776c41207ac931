"""Random models with control flow, against ONNX Runtime, in one context whose shapes keep changing.

TENON_RANDOM_SEEDS=5000 runs more of them, and TENON_RANDOM_SEEDS=417:418 runs one.
Without it, those from 100 on are long tests.
"""

import contextlib
import copy
import itertools
import os
import re

import numpy as np
import onnxruntime
import pytest
from random_graph import UnfitError
from random_program import SYMBOLS, N, RandomProgram
from random_program_motifs import write_program, write_stream

import tenon

DEFAULT_SEEDS = 300
SEEDS = range(*map(int, os.environ.get("TENON_RANDOM_SEEDS", str(DEFAULT_SEEDS)).split(":")))
BATCH = 50
LATER = [] if "TENON_RANDOM_SEEDS" in os.environ else [pytest.mark.long]
FIRSTS = [pytest.param(first, marks=LATER if first >= 100 else []) for first in SEEDS[::BATCH]]
RUNS = 8
STEPS = 14
# How far a float may be off, as a share of its tensor's largest number or of 1.
TOLERANCE = 1e-4
OPTIONS = [
    {"threads": 1},
    {"threads": 1},
    {"threads": 2},
    {"threads": 1, "plan_cache_size": 1},
    {"threads": 1, "optimize": False},
    {"threads": 1, "optimize": False, "backends": ["reference"]},
]


def written(seed, write, *arguments):
    """The first program from this seed on in which the motifs that it must have all fit."""
    for attempt in itertools.count():
        program = RandomProgram(seed + (attempt << 32))
        with contextlib.suppress(UnfitError):
            write(program, *arguments)
            return program, program.finish()


def oracle(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Its plans share memory between tensors whose sizes it wrongly infers to be equal.
    options.enable_mem_reuse = False
    session = onnxruntime.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(None, feeds), strict=True))


def changing_sizes(program):
    """One symbol changes at a time, or all do, or earlier sizes come again."""
    random, history = program.random, []
    while True:
        sizes = {symbol: random.choice([0, 1, 1, 2, 3, 4, 5, 7]) for symbol in SYMBOLS}
        if history and random.randrange(3) == 0:
            sizes = random.choice(history)
        elif history and random.randrange(2) == 0:
            symbol = random.choice(SYMBOLS)
            sizes = history[-1] | {symbol: sizes[symbol]}
        history.append(sizes)
        yield sizes


def as_ports(engine, tensors):
    """Each sequence as its values and its shapes."""
    columns = {port.name: port.shape[1] for port in engine.inputs if port.role == "shapes"}
    ports = {}
    for name, x in tensors.items():
        ports[name] = x
        if isinstance(x, list):
            width = columns.get(f"{name}.shapes", 8)
            rows = [[*y.shape, *[-1] * (width - y.ndim)] for y in x]
            ports[name] = np.concatenate([np.float32([]), *(y.ravel() for y in x)])
            ports[f"{name}.shapes"] = np.array(rows, np.int64).reshape(len(x), width)
    return ports


def assert_close(actual, expected, where):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        error = TOLERANCE * np.abs(wanted).max(initial=1)
        is_close = (
            actual[name].shape == wanted.shape and (abs(actual[name] - wanted) <= error).all()
        )
        assert is_close, f"{name} in {where} is\n{actual[name]!r}\nand should be\n{wanted!r}"


def describe(step, feeds):
    return f"run {step} of " + str({k: x.shape if x.ndim else x.item() for k, x in feeds.items()})


def check_program(program, model):
    expect = oracle(model)
    engine = tenon.load(model, **program.random.choice(OPTIONS))
    context = engine.create_context()
    for run, sizes in zip(range(RUNS), changing_sizes(program), strict=False):
        feeds = program.feeds(sizes)
        ports = as_ports(engine, feeds)
        if program.main.one_in(8):
            # The run fails if it comes to a node that reads `fault`.
            with contextlib.suppress(tenon.InvalidArgumentError):
                context.run(ports | {"fault": 2})
        if program.main.one_in(16):
            context.trim()
        lent = copy.deepcopy(ports)
        assert_close(context.run(lent), as_ports(engine, expect(feeds)), describe(run, ports))
        assert all(np.array_equal(lent[name], ports[name]) for name in ports), "an input changed"


def check_stream(program, model):
    """The context feeds its states back, and the oracle is fed by hand."""
    expect = oracle(model)
    engine = tenon.load(model, **program.random.choice(OPTIONS))
    context = engine.create_context()
    for state, output in program.states.items():
        context.feed_back(output, state)
    states, kept, lent = {}, {}, []
    for step, sizes in zip(range(STEPS), changing_sizes(program), strict=False):
        if step == 0 or program.main.one_in(10):
            states, kept = {}, {N: max(sizes[N], 1)}
        feeds = program.feeds(sizes | kept) | states
        ports = as_ports(engine, feeds)
        given = {name: x.copy() for name, x in ports.items() if name not in states}
        lent += [(x, ports[name]) for name, x in given.items()]
        # State that is overwritten in place need not outlive a failed run.
        if "Scatter" not in program.text and program.main.one_in(6):
            with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
                context.run(given | {"fault": 2})
        if program.main.one_in(16):
            context.trim()
        actual, expected = context.run(given), as_ports(engine, expect(feeds))
        states = {state: expected[output] for state, output in program.states.items()}
        for output in program.states.values():
            if step == STEPS - 1 or program.main.one_in(2):
                actual[output] = context.output(output)
            else:
                del expected[output]
        assert_close(actual, expected, describe(step, ports))
    assert all(np.array_equal(*pair) for pair in lent), "an input changed"


def check_batch(first, check, write, *arguments):
    for seed in range(first, min(first + BATCH, SEEDS.stop)):
        program, model = written(seed, write, *arguments)
        try:
            check(program, model)
        except Exception as error:
            pytest.fail(f"seed {seed}: {error}\n\n{program}\n{program.states}", pytrace=False)


@pytest.mark.parametrize("first", FIRSTS)
def test_a_context_follows_changing_shapes(first):
    check_batch(first, check_program, write_program)


@pytest.mark.parametrize("first", FIRSTS)
def test_feeding_back_equals_feeding_by_hand(first):
    check_batch(first, check_stream, write_stream, STEPS)


def test_the_programs_reach_every_kind_of_node():
    texts = [written(seed, write_program)[0].text for seed in range(DEFAULT_SEEDS)]
    assert set(re.findall(r"= (\w+)", "".join(texts))) >= {
        "If", "Loop", "Scan", "RNN", "GRU", "LSTM", "Conv", "NonZero", "ScatterND", "TensorScatter",
        "ScatterElements", "SplitToSequence", "SequenceEmpty", "SequenceErase", "SequenceAt",
    }  # fmt: skip
