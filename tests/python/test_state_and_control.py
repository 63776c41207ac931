"""Built networks with branches, loops, state and signatures."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from tenon import ops


def applying(op, shape=(2,)):
    network = tenon.Network()
    network.add_output("y", network.add(op, network.add_input("x", "f4", shape)))
    return network


def accumulator():
    """Adds the picked elements of its input to a total, and can be told a new total."""
    network, setter = tenon.Network(), tenon.Network()
    picked = network.add(
        ops.Gather(), network.add_input("x", "f4", (3,)), network.add_input("picks", "i8", (2,))
    )
    total = network.add(ops.Binary("add"), network.add_state("total", [1.0, 2.0]), picked)
    network.update_state("total", total)
    network.add_output("y", total)
    setter.add_output("old", setter.add_state("total", [1.0, 2.0]))
    setter.update_state("total", setter.add_input("new", "f4", (2,)))
    network.add_signature("set", setter)
    return network


STEP = [[10.0, 20.0, 30.0], [0, 2]]


def test_a_branch_gives_each_arm_its_own_inputs():
    network = tenon.Network()
    branch = ops.If(applying(ops.Unary("negate")), applying(ops.Unary("abs"), (None,)))
    inputs = network.add_input("c", bool, ()), network.add_input("x", "f4", (2,)), [-7.0]
    network.add_output("y", network.add(branch, *inputs))
    engine = tenon.compile(network, strict=True)
    assert engine.outputs[0].shape == (None,)
    assert [engine.run([c, [1.0, 2.0]])["y"].tolist() for c in (True, False)] == [[-1, -2], [7]]
    assert [layer.op for layer in engine.placement.layers] == ["If", "Negate", "Abs"]
    with pytest.raises(tenon.InvalidArgumentError, match=r"may be given float32\[1\]"):
        network.add(branch, inputs[0], [1.0], [1.0])


def test_a_loop_carries_and_stacks():
    body, network = tenon.Network(), tenon.Network()
    index = body.add_input("i", "i8", ())
    product = body.add(
        ops.Binary("multiply"), body.add_input("x", "f4", ()), body.add_input("k", "f4", ())
    )
    for name, tensor in {"more": body.add_constant(True), "x": product, "i": index}.items():
        body.add_output(name, tensor)
    last, stack = network.add_layer(
        ops.Loop(body, 1), network.add_input("n", "i8", ()), True, 1.0, 3.0
    )
    network.add_output("last", last)
    network.add_output("stack", stack)
    engine = tenon.compile(network)
    np.testing.assert_equal(engine.run(40)["stack"], np.arange(40))
    np.testing.assert_equal(engine.run(3), {"last": 27, "stack": [0, 1, 2]})
    with pytest.raises(tenon.Error, match="cannot have state"):
        network.add(ops.Loop(accumulator()), 1, True)


def test_each_context_has_its_own_state_and_can_save_restore_and_reset_it():
    engine = tenon.compile(accumulator())
    first, second = engine.create_context(), engine.create_context()
    assert first.run(STEP)["y"].tolist() == [11, 32]
    saved = first.save_state()
    first.trim()
    assert first.run()["y"].tolist() == [21, 62]
    assert second.save_state()["total"].tolist() == [1, 2]
    second.restore_state(saved)
    assert second.run(STEP)["y"].tolist() == [21, 62]
    first.reset_state()
    assert first.run()["y"].tolist() == [11, 32]


@pytest.mark.parametrize(
    ("states", "words"),
    [
        ({}, "'total' is missing"),
        ({"total": np.zeros(3, "f4")}, r"must be float32\[2\]"),
        ({"total": np.zeros(2, "i4")}, "is int32"),
        ({"total": np.zeros(2, "f4"), "other": np.zeros(1)}, "no state named 'other'"),
    ],
)
def test_neither_a_wrong_state_nor_a_failed_run_changes_the_state(states, words):
    context = tenon.compile(accumulator()).create_context()
    with pytest.raises(tenon.InvalidArgumentError, match=words):
        context.restore_state(states)
    with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
        context.run([STEP[0], [0, 3]])
    assert context.save_state()["total"].tolist() == [1, 2]


def test_signatures_share_state_and_keep_their_own_inputs():
    context = tenon.compile(accumulator()).create_context()
    context.run(STEP)
    context.select_signature("set")
    assert context.run({"new": [5.0, 5.0]})["old"].tolist() == [11, 32]
    context.select_signature("")
    assert context.run()["y"].tolist() == [15, 35]


def test_an_engine_carries_state_from_call_to_call():
    engine = tenon.compile(accumulator())
    assert [engine.run(STEP)["y"][0] for _ in range(3)] == [11, 21, 31]
    assert engine.run([[0.0, 0.0]], signature="set")["old"][0] == 31
    engine.reset_state()
    assert engine.run(STEP)["y"][0] == 11
    with pytest.raises(tenon.InvalidArgumentError, match="'picks' is missing"):
        engine.run(STEP[:1])
    with pytest.raises(tenon.Error, match="has state"):
        engine.run_async(STEP)


def on_a_new_thread(action):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(action).result()


def test_a_second_thread_cannot_join_the_stream_of_run():
    engine = tenon.compile(accumulator())
    assert on_a_new_thread(lambda: engine.run(STEP))["y"].tolist() == [11, 32]
    # A thread that starts after the first has ended may get its Python id.
    for action in (lambda: engine.run(STEP), lambda: engine.run([[0.0, 0.0]], signature="set")):
        with pytest.raises(tenon.InvalidArgumentError, match="create_context"):
            on_a_new_thread(action)
    engine.reset_state()
    assert engine.run(STEP)["y"].tolist() == [11, 32]
    with pytest.raises(tenon.InvalidArgumentError, match="create_context"):
        on_a_new_thread(lambda: engine.run(STEP))
    assert engine.run(STEP)["y"].tolist() == [21, 62]


def test_any_thread_may_call_a_signature_without_state():
    network = applying(ops.Unary("negate"))
    network.add_signature("abs", applying(ops.Unary("abs")))
    engine = tenon.compile(network)
    for _ in range(2):
        outputs = on_a_new_thread(lambda: engine.run([[-1.0, 2.0]], signature="abs"))
        assert outputs["y"].tolist() == [1, 2]


@pytest.mark.parametrize("is_forkers", [True, False])
def test_a_forked_child_continues_the_stream(is_forkers):
    engine = tenon.compile(accumulator())
    engine.run(STEP) if is_forkers else on_a_new_thread(lambda: engine.run(STEP))

    def check():
        assert engine.run(STEP)["y"].tolist() == [21, 62]

    (child := multiprocessing.get_context("fork").Process(target=check)).start()
    child.join()
    assert child.exitcode == 0


class HeldInput:
    """An input that keeps a call of `run` busy until it is released."""

    def __init__(self):
        self.is_read, self.may_go_on = threading.Event(), threading.Event()

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, **keywords):
        self.is_read.set()
        self.may_go_on.wait()
        return np.float32(STEP[0]).__dlpack__(**keywords)


def test_a_call_that_is_under_way_holds_up_neither_a_timeout_nor_a_child():
    engine, held = tenon.compile(accumulator()), HeldInput()

    def check():
        assert engine.run(STEP)["y"].tolist() == [11, 32]

    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(engine.run, [held, STEP[1]])
        try:
            assert held.is_read.wait(60)
            with pytest.raises(tenon.Error) as raised:
                engine.run(STEP, timeout=0.01)
            (child := multiprocessing.get_context("fork").Process(target=check)).start()
            child.join()
        finally:
            held.may_go_on.set()
    assert (raised.value.code, child.exitcode) == ("deadline_exceeded", 0)
    assert call.result()["y"].tolist() == [11, 32]
