"""Branches, loops, functions, sequences and optionals, against ONNX Runtime."""

import itertools
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx_models import floats, run_onnxruntime

import tenon

X, Y = floats(3, 4), floats(3, 4, low=-1)


def parse(text, opset=19):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]>' + text)


def assert_same(actual, expected):
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected)
        for one, other in zip(actual or [], expected or [], strict=True):
            assert_same(one, other)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def check(model, *all_feeds):
    """One engine takes all the feeds twice, so nothing may be left over from a run."""
    for options in [{"strict": True}, {"backends": ["reference"], "optimize": False}]:
        engine = tenon.load(model.SerializeToString(), **options)
        for feeds in all_feeds * 2:
            assert_same(list(engine.run(feeds).values()), run_onnxruntime(model, feeds))
    return engine


def test_branches_see_outer_values_and_may_differ_in_rank():
    model = parse("""g (float[3,4] x, bool a, bool b) => (float[] y, float[] z, float[] same)
      <float[4] w = {1, 2, 3, 4}> {
      y = If(a) <then_branch = t () => (float[] r) {
          r = If(b) <then_branch = tt () => (float[] s) { s = Mul(late, w) },
                     else_branch = te () => (float[] s) { s = Identity(w) }> },
        else_branch = e () => (float[] r) { r = ReduceSum<keepdims = 0>(x) }>
      late = Neg(x)
      z = Exp(y)
      same = Identity(y) }""")
    check(
        model,
        *(
            {"x": X, "a": np.array(a), "b": np.array(b)}
            for a in (True, False)
            for b in (True, False)
        ),
    )


SQUEEZES = """g (float[3,N] x) => (float[] y) {
  shape = Shape(x)
  one = Constant<value = int64[1] {1}>()
  size = Gather(shape, one)
  single = Equal(size, one)
  y = If(single) <then_branch = t () => (float[] r) { r = Squeeze(x, one) },
                  else_branch = e () => (float[] r) { r = Relu(x) }> }"""


def test_a_branch_on_shapes_is_decided_by_the_plan_or_at_once():
    engine = check(parse(SQUEEZES), {"x": X}, {"x": floats(3, 1)})
    assert {x.op for x in engine.placement.layers if x.backend} <= {"Squeeze", "Clamp"}
    fixed = tenon.load(parse(SQUEEZES).SerializeToString(), input_shapes={"x": (3, 4)})
    assert [layer.op for layer in fixed.placement.layers] == ["Clamp"]


def test_a_branch_that_cannot_take_its_shapes_fails_only_if_it_runs():
    model = parse("""g (float[3,4] x, bool c) => (float[] y) {
      y = If(c) <then_branch = t () => (float[] r) { r = MatMul(x, x) },
                 else_branch = e () => (float[] r) { r = Neg(x) }> }""")
    engine = tenon.load(model.SerializeToString())
    with pytest.raises(tenon.InvalidArgumentError, match=r"\(If\).*\(MatMul\)"):
        engine.run([X, True])
    np.testing.assert_array_equal(engine.run([X, False])["y"], -X)


GROWS = """g (float[3,4] x, int64 n, bool go) => (float[] all, float[] a, float[] b, float[] sums)
  <float limit = {30}> {
  other = Neg(x)
  all, a, b, sums = Loop(n, go, x, x, other) <body = l
      (int64 i, bool c, float[] p, float[] q, float[] r)
      => (bool more, float[] p2, float[] q2, float[] r2, float[3,4] s) {
    p2 = Concat<axis = 0>(p, q)
    q2 = Identity(r)
    r2 = Identity(q)
    step = Cast<to = 1>(i)
    s = Mul(x, step)
    rows = Size(p2)
    count = Cast<to = 1>(rows)
    more = Less(count, limit) }> }"""


def test_a_loop_swaps_grows_stacks_and_stops():
    runs = [(1, True), (9, True), (0, True), (5, False), (-1, True), (2, True)]
    check(parse(GROWS), *({"x": X, "n": np.array(n), "go": np.array(go)} for n, go in runs))


def test_loops_nest_and_the_inner_length_depends_on_the_outer():
    model = parse("""g (float[3,4] x, int64 n) => (float[] y) {
      y = Loop(n, "", x) <body = outer (int64 i, bool c, float[] p) => (bool d, float[] q) {
        d = Identity(c)
        q = Loop(i, c, p) <body = inner (int64 j, bool e, float[] r) => (bool f, float[] s) {
          f = Identity(e)
          t = Add(r, x)
          s = Tanh(t) }> }> }""")
    check(model, *({"x": X, "n": np.array(n)} for n in (4, 0, 1)))


ENDLESS = """g (float[N] x, bool go) => (float[] y, float[] s) {
  y, s = Loop("", go, x) <body = l (int64 i, bool c, float[] p) => (bool d, float[] q, float[] r) {
    d = Identity(c)
    q = BODY
    r = Identity(q) }> }"""


def test_a_deadline_stops_an_endless_loop():
    engine = tenon.load(parse(ENDLESS.replace("BODY", "Identity(p)")).SerializeToString())
    with pytest.raises(tenon.Error) as raised:
        engine.run([np.zeros(0, "f4"), True], timeout=0.05)
    assert raised.value.code == "deadline_exceeded"


def test_tensors_of_different_shapes_do_not_stack():
    engine = tenon.load(
        parse(ENDLESS.replace("BODY", "Concat<axis = 0>(p, p)")).SerializeToString()
    )
    with pytest.raises(tenon.InvalidArgumentError, match="does not stack"):
        engine.run([np.zeros(2, "f4"), True])


SCAN_BODY = """body = b (float[] s, float[] p, float[] q) => (float[] t, float[] u, float[] v) {
  m = Mul(p, q)
  t = Add(s, m)
  u = Identity(t)
  v = Sub(p, s) }"""


@pytest.mark.parametrize(
    "attributes",
    [
        "scan_input_axes = [0, -1], scan_input_directions = [1, 0]",
        "scan_input_axes = [-2, 1], scan_output_axes = [1, -1], scan_output_directions = [0, 1]",
    ],
)
def test_scan_walks_each_axis_and_direction(attributes):
    model = parse(f"""g (float[4] s0, float[N,4] x, float[4,N] y)
        => (float[] a, float[] b, float[] c) {{
      a, b, c = Scan(s0, x, y) <num_scan_inputs = 2, {attributes}, {SCAN_BODY}> }}""")
    feeds = [{"s0": floats(4), "x": floats(n, 4), "y": floats(4, n)} for n in (3, 1)]
    engine = check(model, *feeds)
    with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
        engine.run({**feeds[0], "y": floats(4, 5)})


def test_the_scan_of_opset_8_has_batches_and_lengths():
    text = f"""g (int64[2] n, float[2,4] s0, float[2,3,4] x, float[2,3,4] y)
        => (float[] a, float[] b, float[] c) {{
      a, b, c = Scan(n, s0, x, y) <num_scan_inputs = 2, directions = [0, 1], {SCAN_BODY}> }}"""
    feeds = {"s0": floats(2, 4), "x": floats(2, 3, 4), "y": floats(2, 3, 4, low=0)}
    check(parse(text, opset=8), {**feeds, "n": np.array([3, 2])})


FUNCTIONS = """g (float[3,4] x, bool c) => (float[] y, float[] z) {
    y = my.Outer<slope = 0.5>(x, c)
    z = my.Leaky(x) }
  <domain: "my", opset_import: ["": 19]>
  Leaky <alpha: float = 0.25> (p) => (y) { y = LeakyRelu<alpha: float = @alpha>(p) }
  <domain: "my", opset_import: ["": 19, "my": 1]>
  Outer <slope> (x, c) => (r) {
    y = Neg(x)
    r = If(c) <then_branch = t () => (float[] s) { s = my.Leaky<alpha: float = @slope>(y) },
               else_branch = e () => (float[] s) { s = Identity(y) }> }"""


def test_functions_take_attributes_and_defaults_and_hide_their_names():
    model = parse(FUNCTIONS)
    engine = tenon.load(model.SerializeToString(), extra_outputs=["x"])
    y, z, x = engine.run([X, True]).values()
    assert_same([y, z, x], [np.where(X < 0, -X, -X / 2), np.where(X > 0, X, X / 4), X])
    assert_same(engine.run([X, False])["y"], -X)


def test_a_function_follows_its_own_opset():
    model = parse("""g (float[2,3,4] x) => (float[] y) { y = my.Old(x) }
      <domain: "my", opset_import: ["": 11]> Old (p) => (q) { q = Softmax(p) }""")
    y = tenon.load(model.SerializeToString()).run(floats(2, 3, 4))["y"]
    np.testing.assert_allclose(y.sum((1, 2)), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("body", "words"),
    [("q = my.F(p)", "recursive"), ("q = my.Missing(p)", "unsupported operator: my.Missing")],
)
def test_a_function_that_cannot_be_expanded_is_refused(body, words):
    model = parse(f"""g (float[2] x) => (float[] y) {{ y = my.F(x) }}
      <domain: "my", opset_import: ["": 19, "my": 1]> F (p) => (q) {{ {body} }}""")
    with pytest.raises(tenon.Error, match=words):
        tenon.load(model.SerializeToString())


EDITS = """g (seq(float[]) s, float[] x, int64 at) => (seq(float[]) more, seq(float[]) fewer,
                                                       float[] one, int64 n) {
  more = SequenceInsert(s, x, at)
  fewer = SequenceErase(more, at)
  one = SequenceAt(more, at)
  n = SequenceLength(fewer) }"""


def test_a_sequence_holds_tensors_of_any_shapes():
    s = [X, floats(0, 2), floats(5), np.array(7, "f4")]
    engine = check(parse(EDITS), *({"s": s, "x": Y, "at": np.array(k)} for k in (0, 2, 4, -1, -4)))
    for position in (5, -5, -11):
        with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
            engine.run([s, Y, position])
    with pytest.raises(tenon.InvalidArgumentError, match="must hold float32"):
        engine.run([[X.astype("f8")], Y, 0])


@pytest.mark.parametrize("shape", ["3,4", "A,B"])
@pytest.mark.parametrize(
    ("split", "join"),
    [
        ("<axis = 1, keepdims = 0>(x)", "axis = -1, new_axis = 1"),
        ("<axis = -1>(x, three)", "axis = 1"),
        ("<axis = 0>(x, sizes)", "axis = 0"),
    ],
)
def test_splitting_and_joining(shape, split, join):
    model = parse(f"""g (float[{shape}] x) => (seq(float[]) s, float[] y)
      <int64 three = {{3}}, int64[2] sizes = {{1, 2}}> {{
      s = SplitToSequence{split}
      y = ConcatFromSequence<{join}>(s) }}""")
    engine = check(model, {"x": X})
    assert shape != "3,4" or "Loop" not in {layer.op for layer in engine.placement.layers}


def test_a_loop_builds_a_sequence():
    model = parse("""g (float[3,4] x, int64 n) => (float[] y) <int64[1] zero = {0}> {
      empty = SequenceEmpty()
      s = Loop(n, "", empty) <body = l (int64 i, bool c, seq(float[]) p)
          => (bool d, seq(float[]) q) {
        d = Identity(c)
        end = Unsqueeze(i, zero)
        part = Slice(x, zero, end)
        q = SequenceInsert(p, part) }>
      y = ConcatFromSequence<axis = 0>(s) }""")
    check(model, *({"x": X, "n": np.array(n)} for n in (4, 1, 2)))


def test_an_optional_is_none_when_absent():
    model = parse("""g (optional(float[N]) x) => (bool has, float[] y, optional(float[N]) same) {
      has = OptionalHasElement(x)
      same = Identity(x)
      y = If(has) <then_branch = t () => (float[] r) { r = OptionalGetElement(x) },
                   else_branch = e () => (float[] r) { r = Constant<value = float[1] {9}>() }> }""")
    engine = tenon.load(model.SerializeToString())
    assert_same(list(engine.run([X[0]]).values()), [np.array(True), X[0], X[0]])
    assert_same(list(engine.run({}).values()), [np.array(False), np.float32([9]), None])
    assert engine.run_async([None]).result()["same"] is None


def test_taking_an_absent_optional_fails():
    model = parse("g (optional(float[N]) x) => (float[] y) { y = OptionalGetElement(x) }")
    with pytest.raises(tenon.InvalidArgumentError, match="has no value"):
        tenon.load(model.SerializeToString()).run([None])


def test_a_body_may_declare_its_counter_as_a_vector():
    model = parse("""g (float[3,4] x, int64 n) => (float[] y) {
      y = Loop(n, "") <body = l (int64[1] i, bool[1] c) => (bool[1] d, float[] r) {
        d = Identity(c)
        r = Gather(x, i) }> }""")
    assert check(model, {"x": X, "n": np.array(2)}).outputs[0].shape == (None, 1, 4)


def test_after_no_iterations_a_stack_has_its_declared_shape():
    model = parse("""g (float[A,B] x, int64 n) => (float[] y) {
      y = Loop(n, "") <body = l (int64 i, bool c) => (bool d, float[3,4] r) {
        d = Identity(c)
        r = Neg(x) }> }""")
    check(model, *({"x": X, "n": np.array(n)} for n in (0, 2)))


def test_an_arm_that_never_runs_may_be_invalid_for_its_constants():
    model = parse("""g (float[3,4] x, bool c) => (int64[] y) <int64 two = {2}> {
      shape = Shape(x)
      y = If(c) <then_branch = t () => (int64[] r) { r = Gather(shape, two) },
                 else_branch = e () => (int64[] r) { r = Identity(shape) }> }""")
    check(model, {"x": X, "c": np.array(False)})


@pytest.mark.parametrize("axis", [1, 2, -1, -2])
def test_a_scan_stacks_results_of_unknown_rank_along_any_axis(axis):
    model = parse(f"""g (float[] x) => (float[] y) {{
      y = Scan(x) <num_scan_inputs = 1, scan_output_axes = [{axis}],
                   body = b (float[] row) => (float[] r) {{ r = Neg(row) }}> }}""")
    x = floats(2, 3, 4)
    assert_same(tenon.load(model.SerializeToString()).run(x)["y"], np.moveaxis(-x, 0, axis))


def test_an_empty_cache_may_have_other_sizes_than_what_joins_it():
    model = parse("""g (float[a,b,c] past, float[d,e,f] new) => (float[] y, int64[] s, float[] z) {
      y = Concat<axis = 1>(past, new, past)
      s = Shape(y)
      negated = Neg(new)
      joined = Concat<axis = -2>(past, negated)
      t = Shape(joined)
      z = Reshape<allowzero = 1>(joined, t) }""")
    pasts = [floats(1, 0, 4), floats(2, 2, 4), floats(0, 0, 0), floats(5, 0, 1)]
    engine = check(model, *({"past": past, "new": floats(2, 3, 4)} for past in pasts))
    with pytest.raises(tenon.Error, match="where another has"):
        engine.run([floats(1, 1, 4), floats(2, 3, 4)])


def work_of_an_iteration(engine, feeds):
    """The operators that run more often when the loop's limit `n` grows by one."""

    def work(n):
        events = engine.profile({**feeds, "n": np.array(n)})
        return Counter(event.op for event in events if event.kind == "workload")

    growth = work(3) - work(2)
    del growth["Copy"]  # The runtime's own, of the condition.
    return growth


READS = """g (int64 n, float[{shape}] t) => (float[] y) <int64[1] zero = {{0}}> {{
  s = SplitToSequence(t)
  first = ReduceMax(t, zero)
  y = Loop(n, "", first) <body = l (int64 i, bool c, float[] p) => (bool d, float[] q) {{
    d = Identity(c)
    e = SequenceAt(s, i)
    q = Add(p, e) }}> }}"""


@pytest.mark.parametrize("shape", ["N,4", "3,4"])
def test_a_loop_looks_a_tensor_up_with_one_gather(shape):
    engine = check(parse(READS.format(shape=shape)), *({"n": np.array(n), "t": X} for n in (3, 0)))
    assert work_of_an_iteration(engine, {"t": X}) == {"Gather": 1, "Add": 1}
    with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
        engine.run({"n": 4, "t": X})


APPENDS = """g (int64 n, float[{shape}] x) => (float[] y) {{
  empty = SequenceEmpty()
  s = Loop(n, "", empty) <body = l (int64 i, bool c, seq(float[]) p) => (bool d, seq(float[]) q) {{
    d = Identity(c)
    q = SequenceInsert(p, x) }}>
  y = ConcatFromSequence<{join}>(s) }}"""


@pytest.mark.parametrize("join", ["axis = 0", "axis = -1", "axis = 1, new_axis = 1"])
@pytest.mark.parametrize("shape", ["3,4", "N,4"])
def test_a_loop_appends_to_what_is_there(shape, join):
    model = parse(APPENDS.format(shape=shape, join=join))
    engine = check(model, *({"n": np.array(n), "x": X} for n in (3, 1)))
    work = work_of_an_iteration(engine, {"x": X})
    assert not {"CumulativeSum", "Product", "Abs"} & set(work)
    assert shape != "3,4" or set(work) <= {"Concat", "Unsqueeze"}
    with pytest.raises(tenon.InvalidArgumentError, match=r"is empty|out of range"):
        engine.run({"n": 0, "x": X})


@pytest.mark.parametrize("shape", ["N,4", "N,M"])
@pytest.mark.parametrize(
    ("edit", "kind", "positions"),
    [
        ("SequenceAt(s, at)", "float[]", range(-3, 3)),
        ("SequenceErase(s, at)", "seq(float[])", range(-3, 3)),
        ("SequenceInsert(s, x, at)", "seq(float[])", range(-3, 4)),
    ],
)
def test_tensors_of_one_shape_are_edited_at_any_position(shape, edit, kind, positions):
    model = parse(f"""g (float[{shape}] t, float[4] x, int32 at) => ({kind} y) {{
      s = SplitToSequence<keepdims = 0>(t)
      y = {edit} }}""")
    tables = [X] if shape == "N,4" else [X, floats(3, 0), floats(3, 2)]
    engine = check(
        model, *({"t": t, "x": Y[0], "at": np.array(k, "i4")} for t in tables for k in positions)
    )
    for t, position in itertools.product(tables, (positions.start - 1, positions.stop)):
        with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
            engine.run([t, Y[0], position])


@pytest.mark.parametrize("source", ["SplitToSequence(t)", "SplitToSequence(t, two)"])
def test_a_loop_erases_from_the_end_until_nothing_is_left(source):
    model = parse(f"""g (float[N,4] t, int64 n) => (seq(float[]) y) <int64 two = {{2}}> {{
      s = {source}
      y = Loop(n, "", s) <body = l (int64 i, bool c, seq(float[]) p) => (bool d, seq(float[]) q) {{
        d = Identity(c)
        q = SequenceErase(p) }}> }}""")
    engine = check(model, *({"t": X, "n": np.array(n)} for n in (2, 0, 1)))
    assert "CumulativeSum" not in work_of_an_iteration(engine, {"t": floats(9, 4)})
    with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
        engine.run([X, 4])


def test_a_declared_shape_does_not_prove_that_tensors_are_alike():
    model = parse("""g (float[3,4] x, float[N,M] z, int64 n) => (seq(float[3,4]) y) {
      s = SequenceConstruct(x)
      y = Loop(n, "", s) <body = l (int64 i, bool c, seq(float[3,4]) p)
          => (bool d, seq(float[3,4]) q) {
        d = Identity(c)
        q = SequenceInsert(p, z) }> }""")
    y = tenon.load(model.SerializeToString()).run([X, floats(2, 6), 2])["y"]
    assert_same(y, [X, floats(2, 6), floats(2, 6)])


@pytest.mark.parametrize("rank", [0, 7, 8])
def test_an_optional_sequence_passes_through_a_branch_at_any_rank(rank):
    shape = (1,) * (rank - 1) + (2,) * (rank > 0)
    model = parse(f"""g (float{list(shape) or ""} x, bool c, int64 at) => (float[] y) {{
      maybe = If(c) <then_branch = t () => (optional(seq(float[])) r) {{
          negated = Neg(x)
          s = SequenceConstruct(x, negated)
          r = Optional(s) }},
        else_branch = e () => (optional(seq(float[])) r) {{ r = Optional<type = seq(float[])>() }}>
      s = OptionalGetElement(maybe)
      y = SequenceAt(s, at) }}""")
    engine, x = tenon.load(model.SerializeToString()), np.full(shape, 3, "f4")
    assert_same(engine.run([x, True, 1])["y"], np.asarray(-x))
    with pytest.raises(tenon.InvalidArgumentError, match="has no value"):
        engine.run([x, False, 1])
