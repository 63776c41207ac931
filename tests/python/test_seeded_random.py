"""A seeded generator advances from run to run, and every context has the same sequence."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest

import tenon
from tenon import ops
from tenon.compat import onnxruntime

X = np.full((2, 64), 0.5, np.float32)

UNIFORM = "y = RandomUniformLike<seed = 3.0>(x)"
BRANCH = """total = ReduceSum<keepdims = 0>(x)
  c = Cast<to = 9>(total)
  y = If(c) <then_branch = t () => (float[] r) { r = RandomNormalLike<seed = 1.0>(x) },
             else_branch = e () => (float[] r) { r = Neg(x) }>"""
LOOPS = """n = Constant<value = int64 {3}>()
  y = Loop(n, ) <body = outer (int64 i, bool c) => (bool d, float[] rows) {
    d = Identity(c)
    rows = Loop(n, ) <body = inner (int64 j, bool e) => (bool f, float[] row) {
      f = Identity(e)
      row = RandomUniform<shape = [8], seed = 3.0>() }> }>""".replace("(n, )", '(n, "")')
GRAPHS = [
    UNIFORM,
    "y = RandomNormalLike<seed = 0.5>(x)",
    "y = RandomUniform<shape = [8], seed = 0.0>()",
    "y = RandomNormal<shape = [8], seed = 2.0>()",
    "y = Bernoulli<seed = 2.0>(x)",
    "k = Multinomial<seed = 2.0, sample_size = 20>(x) y = Cast<to = 1>(k)",
    't = Constant<value = bool {1}>() y = Dropout<seed = 7>(x, "", t)',
    BRANCH,
    LOOPS,
]


def model(nodes):
    text = f'<ir_version: 10, opset_import: ["": 19]> g (float[n,64] x) => (float[] y) {{{nodes}}}'
    return onnx.parser.parse_model(text).SerializeToString()


def draws(runner, count):
    return [runner.run([X])["y"].tobytes() for _ in range(count)]


@pytest.mark.parametrize("nodes", GRAPHS)
def test_every_run_is_new_and_every_context_the_same(nodes):
    engine = tenon.load(model(nodes), strict=True)
    first = draws(engine.create_context(), 10)
    assert len(set(first)) == 10
    assert draws(engine.create_context(), 10) == first
    assert draws(engine, 10) == first
    assert draws(tenon.load(model(nodes), backends=["reference"], optimize=False), 10) == first


def test_every_iteration_of_every_run_is_new():
    engine = tenon.load(model(LOOPS))
    rows = np.stack([engine.run(X)["y"] for _ in range(3)]).reshape(27, 8)
    assert len(np.unique(rows, axis=0)) == 27


def test_the_generator_is_saved_and_reset_with_the_state_and_outlasts_a_trim():
    engine = tenon.load(model(UNIFORM))
    assert [state.role for state in engine.states] == ["run_count"]
    context = engine.create_context()
    expected = draws(engine.create_context(), 4)
    draws(context, 2)
    saved = context.save_state()
    context.trim()
    assert draws(context, 2) == expected[2:]
    context.restore_state(saved)
    assert draws(context, 2) == expected[2:]
    draws(engine, 2)
    engine.trim()
    assert draws(engine, 2) == expected[2:]
    for runner in (context, engine):
        runner.reset_state()
        assert draws(runner, 4) == expected


def test_threads_and_queued_runs_share_the_engine_s_sequence():
    engine = tenon.load(model(UNIFORM))
    with ThreadPoolExecutor(4) as threads:
        found = [draw for some in threads.map(draws, [engine] * 4, [5] * 4) for draw in some]
    futures = [engine.run_async(X) for _ in range(10)]
    found += [future.result()["y"].tobytes() for future in futures]
    assert sorted(found) == sorted(draws(engine.create_context(), 30))


def test_a_session_has_one_sequence_with_or_without_run_options():
    session = onnxruntime.InferenceSession(model(UNIFORM))
    found = [
        session.run(None, {"x": X}, options)[0].tobytes()
        for options in [None, onnxruntime.RunOptions()] * 2
    ]
    assert found == draws(tenon.load(model(UNIFORM)), 4)


def built(*position):
    network = tenon.Network()
    network.add_input("x", "float32", X.shape)
    network.add_output("y", network.add(ops.Random(seed=5), np.array([8]), *position))
    return network


def test_a_built_layer_advances_unless_it_is_given_a_position():
    third = draws(tenon.compile(built()), 3)[2]
    fixed = tenon.compile(built(np.array([2])))
    assert draws(fixed, 2) == [third, third]
    assert fixed.states == ()


def test_a_signature_advances_too():
    network = built(np.array([0]))
    network.add_signature("draw", built())
    engine = tenon.compile(network)
    found = [engine.run(X, signature="draw")["y"].tobytes() for _ in range(3)]
    assert found == draws(tenon.compile(built()), 3)


def test_a_saved_state_without_a_count_of_runs_starts_the_sequence_again():
    context = tenon.load(model(UNIFORM)).create_context()
    first = draws(context, 2)
    context.restore_state({})
    assert draws(context, 2) == first


def test_runs_that_feed_an_initializer_draw_from_the_same_sequence():
    text = """<ir_version: 10, opset_import: ["": 19]>
        g (float[2,64] x, float k = {1}) => (float[] y)
        { r = RandomUniformLike<seed = 3.0>(x) y = Mul(r, k) }"""
    engine = tenon.load(onnx.parser.parse_model(text).SerializeToString())
    expected = draws(engine.create_context(), 4)
    plain, fed = {"x": X}, {"x": X, "k": np.ones((), "f4")}
    for feeds in ([plain, fed, plain, fed], [fed, fed, plain, plain]):
        assert [engine.run(feed)["y"].tobytes() for feed in feeds] == expected
        engine.reset_state()
