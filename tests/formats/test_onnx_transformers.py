"""Attention, rotary embedding, normalization and cache updates are one layer each, at any shape."""

import random
import re
from collections import Counter

import numpy as np
import onnx.parser
import pytest
from comparison import TOLERANCES
from onnx import numpy_helper
from onnx_models import Fed, fed, floats, ints, node, run_onnx_reference, run_onnxruntime

import tenon

BACKENDS = ["cpu", "reference", pytest.param("gles", marks=pytest.mark.gpu),
            pytest.param("opencl", marks=pytest.mark.gpu)]  # fmt: skip


class Dice(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)

    def normal(self, *shape, dtype=np.float32):
        return self.numbers.standard_normal(shape).astype(dtype)

    def maybe(self, share=0.5):
        return self.random() < share


def layers_of(engine):
    return Counter(layer.op for layer in engine.placement.layers)


def check(case, expected, backend, layer):
    for unknown in (False, True):
        model = case.model(unknown_dimensions=unknown).SerializeToString()
        alone, shared = (tenon.load(model, backends=[backend, "cpu"][: 1 + (backend != "cpu")],
                                    threads=n) for n in (1, 3))  # fmt: skip
        placed = [each.backend for each in alone.placement.layers if each.op == layer]
        assert placed == [backend]
        results = (engine.run(case.feeds()).values() for engine in (alone, shared))
        for actual, again, wanted in zip(*results, expected, strict=True):
            tolerance = TOLERANCES[wanted.itemsize]
            np.testing.assert_allclose(actual, wanted, tolerance, tolerance, strict=True)
            np.testing.assert_array_equal(again, actual)


def attention(dice, lengths, is_plain):
    """A plain case has only what ONNX Runtime takes, and leaves each query a key."""
    batch, groups = dice.choice([1, 2]), dice.choice([1, 2])
    heads, depth, width = groups * dice.choice([1, 3]), dice.choice([4, 24]), dice.choice([5, 32])
    queries = dice.choice(lengths)
    # ONNX Runtime lets a single query see every new key, whatever `is_causal` says.
    new = queries if dice.maybe(0.7) or (is_plain and queries == 1) else dice.choice(lengths)
    cache = dice.choice([None, "past", "lengths"])
    past = dice.choice(lengths) if cache == "past" else 0
    new += dice.choice(lengths) + queries if cache == "lengths" else 0
    keys = past + new
    attributes = {"is_causal": int(dice.maybe())}
    attributes |= {"scale": dice.choice([0.1, 0.4])} if dice.maybe(0.3) else {}
    attributes |= {"softcap": 2.0} if dice.maybe(0.3) else {}
    shapes = [(heads, queries, depth), (groups, new, depth), (groups, new, width)]
    if dice.maybe():
        attributes |= {"q_num_heads": heads, "kv_num_heads": groups}
        shapes = [(length, count * size) for count, length, size in shapes]
    operands = [dice.normal(batch, *shape) for shape in shapes] + [None] * 4
    if dice.maybe():
        outer = dice.choice([(), (1, 1), (batch, 1), (batch, heads)])
        mask = dice.normal(*outer, queries, keys if is_plain else dice.randint(0, keys))
        is_allowed = mask > -0.5
        is_allowed[..., :1] |= is_plain
        operands[3] = is_allowed if dice.maybe() else np.where(is_allowed, mask, -np.inf)
    if cache == "past":
        operands[4:6] = [dice.normal(batch, groups, past, size) for size in (depth, width)]
    if cache == "lengths":
        operands[6] = dice.numbers.integers(queries if is_plain else 0, keys + 1, batch)
    if not is_plain and dice.maybe(0.2):
        attributes[dice.choice(["left_window_size", "right_window_size"])] = dice.randint(0, 4)
    operands = [x if x is None else Fed(x) for x in operands]
    outputs = 3 if cache == "past" else 1
    return node("Attention", 24 if is_plain else 25, *operands, outputs=outputs, **attributes)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(40))
def test_attention_matches_onnxruntime(seed, backend):
    case = attention(Dice(seed), [1, 1, 2, 8, 9, 37, 140], is_plain=True)
    check(case, run_onnxruntime(case.model(), case.feeds()), backend, "Attention")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(60))
def test_attention_with_short_masks_windows_and_queries_that_see_nothing(seed, backend):
    case = attention(Dice(seed), [1, 2, 5, 9, 20], is_plain=False)
    check(case, run_onnx_reference(case.model(), case.feeds()), backend, "Attention")


@pytest.mark.parametrize("seed", range(20))
def test_attention_is_one_layer_even_without_ranks(seed):
    case = attention(Dice(seed), [1, 2, 9], is_plain=False)
    model = case.model()
    for declared in model.graph.input:
        declared.type.tensor_type.ClearField("shape")
    engine = tenon.load(model.SerializeToString())
    assert layers_of(engine)["Attention"] == 1
    expected = run_onnx_reference(case.model(), case.feeds())
    np.testing.assert_allclose(engine.run(case.feeds())["y0"], expected[0], 1e-5, 1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_attention_whose_scores_are_wanted_keeps_its_layers(seed):
    case = attention(Dice(seed), [1, 2, 5, 9], is_plain=False)
    case.outputs = 4
    case.attributes["qk_matmul_output_mode"] = seed % 4
    check(case, run_onnx_reference(case.model(), case.feeds()), "cpu", "Softmax")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("batch", "queries", "new", "past"), [(0, 2, 2, 3), (1, 0, 0, 3), (1, 2, 2, 0), (1, 2, 0, 0)]
)
def test_attention_over_nothing(batch, queries, new, past, backend):
    q, k, v = fed(batch, queries, 8), fed(batch, new, 4), fed(batch, new, 6)
    cache = fed(batch, 2, past, 2), fed(batch, 2, past, 3)
    case = node(
        "Attention",
        24,
        q,
        k,
        v,
        None,
        *cache,
        outputs=3,
        q_num_heads=4,
        kv_num_heads=2,
        is_causal=1,
    )
    if batch * queries * new:
        expected = run_onnx_reference(case.model(), case.feeds())
    else:
        added = [np.zeros((batch, 2, new, size), np.float32) for size in (2, 3)]
        joined = [np.concatenate([old.array, x], 2) for old, x in zip(cache, added, strict=True)]
        expected = [np.zeros((batch, queries, 12), np.float32), *joined]
    check(case, expected, backend, "Attention")


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("queries", [1, 20])
def test_keys_past_the_valid_length_are_never_read(queries, backend):
    q, k, v = floats(1, 4, queries, 8), floats(1, 2, 50, 8), floats(1, 2, 50, 6)
    valid = node("Attention", 24, Fed(q), Fed(k[:, :, :21].copy()), Fed(v[:, :, :21].copy()))
    k[:, :, 21:] = v[:, :, 21:] = np.nan
    case = node("Attention", 24, Fed(q), Fed(k), Fed(v), None, None, None, Fed(ints(21)))
    check(case, run_onnxruntime(valid.model(), valid.feeds()), backend, "Attention")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_query_of_nan_is_not_taken_for_a_masked_one(backend):
    q = floats(1, 1, 3, 4)
    q[0, 0, :2] = np.nan
    mask = np.array([[False, False], [True, False], [True, True]])
    case = node("Attention", 24, Fed(q), fed(1, 1, 2, 4), fed(1, 1, 2, 5), Fed(mask))
    with np.errstate(invalid="ignore"):
        (expected,) = run_onnx_reference(case.model(), case.feeds())
    assert np.isnan(expected[0, 0, :, 0]).tolist() == [False, True, False]
    check(case, [expected], backend, "Attention")


def rotary(dice, dtype=np.float32):
    batch, heads, tokens = dice.choice([1, 2]), dice.choice([1, 3]), dice.choice([1, 4, 70])
    size = dice.choice([2, 12, 64])
    rotated = dice.choice([0, 2, size // 4 * 2])
    shape = (batch, heads, tokens, size) if dice.maybe() else (batch, tokens, heads * size)
    positions = Fed(dice.numbers.integers(0, 90, (batch, tokens))) if dice.maybe(0.7) else None
    table = (*((90,) if positions else (batch, tokens)), (rotated or size) // 2)
    angles = dice.normal(*table)
    tables = [wave(angles).astype(dtype) for wave in (np.cos, np.sin)]
    return node("RotaryEmbedding", 23, Fed(dice.normal(*shape, dtype=dtype)), *tables, positions,
                num_heads=heads, rotary_embedding_dim=rotated,
                interleaved=int(dice.maybe()))  # fmt: skip


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(24))
def test_rotary_embedding_matches_onnxruntime(seed, backend):
    case = rotary(Dice(seed), np.float16 if seed % 6 == 0 else np.float32)
    check(case, run_onnxruntime(case.model(), case.feeds()), backend, "RotaryEmbedding")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("position", [-1, 9, 2**32])
def test_a_position_outside_the_table_is_an_error(position, backend):
    table = floats(9, 2)
    case = node("RotaryEmbedding", 23, fed(1, 1, 2, 4), table, table, Fed(ints(0, position)[None]))
    engine = tenon.load(case.model().SerializeToString(), backends=[backend])
    with pytest.raises(tenon.InvalidArgumentError, match=f" {position} is out of range"):
        engine.run(case.feeds())


HEADS, TABLE, WIDE = fed(2, 2, 3, 4), floats(9, 2), floats(9, 3)
PLACES = Fed(np.zeros((2, 3), np.int64))
INVALID = [
    (node("Attention", 24, HEADS, fed(2, 2, 3, 5), HEADS), "4 elements, and the keys 5"),
    (node("Attention", 24, HEADS, HEADS, fed(2, 2, 4, 4)), "3 keys and 4 values"),
    (node("Attention", 24, HEADS, HEADS, fed(2, 1, 3, 4)), "different numbers of heads"),
    (node("Attention", 24, fed(2, 3, 3, 4), HEADS, HEADS), "equal parts"),
    (node("Attention", 24, HEADS, HEADS, HEADS, fed(3, 4)), "longer than the 3 keys"),
    (node("Attention", 24, HEADS, HEADS, HEADS, fed(2, 3)), "broadcast"),
    (node("Attention", 24, HEADS, HEADS, HEADS, None, None, None, Fed(ints(1))), "2 entries"),
    (node("RotaryEmbedding", 23, HEADS, WIDE, WIDE, PLACES), "not for 2 pairs"),
    (node("RotaryEmbedding", 23, HEADS, TABLE, floats(8, 2), PLACES), "and the sines"),
    (node("RotaryEmbedding", 23, fed(2, 2, 4, 4), TABLE, TABLE, PLACES), "not those of the tokens"),
    (node("RotaryEmbedding", 23, fed(2, 3, 8), TABLE, TABLE, PLACES), "a number of heads"),
    (node("RotaryEmbedding", 23, fed(2, 3, 8), TABLE, TABLE, PLACES, num_heads=3), "equal parts"),
    (node("RotaryEmbedding", 23, HEADS, WIDE, WIDE, PLACES, rotary_embedding_dim=6), "rotated"),
    (node("RMSNormalization", 23, HEADS, floats(5)), "[5]"),
    (node("TensorScatter", 24, HEADS, fed(2, 1, 1, 4)), "the updates are"),
]


@pytest.mark.parametrize("unknown", [False, True])
@pytest.mark.parametrize(("case", "words"), INVALID, ids=str)
def test_operands_that_do_not_fit_are_an_error(case, words, unknown):
    with pytest.raises(tenon.Error, match=re.escape(words)):
        tenon.load(case.model(unknown).SerializeToString()).run(case.feeds())


CUBE = fed(2, 3, 20)
NORMALIZATIONS = [
    node("LayerNormalization", 17, CUBE, floats(20), floats(20, low=0)),
    node("LayerNormalization", 17, CUBE, fed(20), fed(20, low=0), outputs=3),
    node("LayerNormalization", 17, CUBE, floats(3, 20), floats(3, 20, low=0), axis=1),
    node("LayerNormalization", 17, fed(2, 0, 20), floats(20)),
    node("LayerNormalization", 17, fed(3, 20, dtype="f2"), floats(20, dtype="f2")),
    node("RMSNormalization", 23, CUBE, floats(20), epsilon=0.1),
    node("RMSNormalization", 23, CUBE, floats(1)),
    node("RMSNormalization", 23, CUBE, floats(3, 1)),
    node("SimplifiedLayerNormalization", 17, CUBE, floats(20)),
    node("SkipLayerNormalization", 17, CUBE, fed(2, 3, 20, low=0), *floats(3, 20),
         domain="com.microsoft"),
    node("SkipSimplifiedLayerNormalization", 17, CUBE, fed(2, 3, 20, low=0), *floats(2, 20),
         domain="com.microsoft"),
]  # fmt: skip


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", NORMALIZATIONS, ids=str)
def test_normalization_matches_onnxruntime(case, backend):
    check(case, run_onnxruntime(case.model(), case.feeds()), backend, "Normalize")
    as_read = tenon.load(case.model(True).SerializeToString(), optimize=False)
    assert layers_of(as_read)["Normalize"] == 1


@pytest.mark.parametrize("mode", ["linear", "circular"])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_a_cache_goes_straight_through_one_scatter(axis, mode):
    shape = [2, 5, 6, 7]
    update = fed(*shape[:axis], 2, *shape[axis + 1 :], low=5, high=6)
    starts = Fed(ints(3, shape[axis] - 1 if mode == "circular" else 0))
    case = node("TensorScatter", 24, fed(*shape), update, starts, axis=axis, mode=mode)
    check(case, run_onnxruntime(case.model(), case.feeds()), "cpu", "ScatterNd")
    layers = [each.op for each in tenon.load(case.model().SerializeToString()).placement.layers]
    assert layers[-1] == "ScatterNd"
    assert not {"Reshape", "Transpose"} & set(layers)


def parse(text, opset=23, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, k) for k, x in constants.items())
    return model


@pytest.mark.parametrize(("element", "dtype"), [("float", "f4"), ("float16", "f2")])
def test_a_decoder_block_is_fused_at_open_lengths(element, dtype):
    dice = Dice(0)
    sizes = {"g": [32], "wq": [32, 32], "wk": [32, 16], "wv": [32, 16], "c": [64, 4], "s": [64, 4]}
    model = parse(
        f"""({element}[B,S,32] x, int64[B,S] at, {element}[B,2,P,8] pk, {element}[B,2,P,8] pv)
        => ({element}[B,S,32] y, {element}[B,2,T,8] nk, {element}[B,2,T,8] nv) {{
        n = RMSNormalization(x, g) q = MatMul(n, wq) k = MatMul(n, wk) v = MatMul(n, wv)
        qr = RotaryEmbedding<num_heads=4>(q, c, s, at)
        kr = RotaryEmbedding<num_heads=2>(k, c, s, at)
        y, nk, nv = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(qr, kr, v, "", pk, pv)
        }}""",
        **{name: dice.normal(*size, dtype=dtype) / 4 for name, size in sizes.items()},
    )
    engine = tenon.load(model.SerializeToString(), strict=True)
    layers = layers_of(engine)
    assert [layers[op] for op in ("Normalize", "RotaryEmbedding", "Attention")] == [1, 2, 1]
    assert layers["Concat"] == 2
    assert dtype == "f2" or layers.total() <= 16
    context, cache = engine.create_context(), [np.zeros((2, 2, 0, 8), dtype)] * 2
    for tokens in (11, 1, 1, 3):
        at = np.tile(np.arange(tokens) + cache[0].shape[2], (2, 1))
        feeds = {"x": dice.normal(2, tokens, 32, dtype=dtype), "at": at}
        feeds |= {"pk": cache[0], "pv": cache[1]}
        expected = run_onnxruntime(model, feeds)
        for actual, wanted in zip(context.run(feeds).values(), expected, strict=True):
            tolerance = TOLERANCES[wanted.itemsize]
            np.testing.assert_allclose(actual, wanted, tolerance, tolerance, strict=True)
        cache = expected[1:]


def test_transposes_around_attention_are_taken_in():
    model = parse("""(float[1,S,4,8] x) => (float[1,S,4,8] y) { h = Transpose<perm=[0,2,1,3]>(x)
        a = Attention<is_causal=1>(h, h, h) y = Transpose<perm=[0,2,1,3]>(a) }""")
    engine, feeds = tenon.load(model.SerializeToString()), {"x": floats(1, 12, 4, 8)}
    assert layers_of(engine) == {"Attention": 1}
    np.testing.assert_allclose(engine.run(feeds)["y"], run_onnxruntime(model, feeds)[0], 1e-5, 1e-5)


@pytest.mark.parametrize(("axis", "expands"), [(2, 0), (1, 2)])
def test_repeated_heads_are_not_expanded_if_they_are_neighbours(axis, expands):
    repeat = "#u = Unsqueeze(#, axis) #e = Expand(#u, wide) #r = Reshape(#e, merged)"
    model = parse(
        f"""(float[1,6,3,8] q, float[1,2,5,8] k, float[1,2,5,8] v) => (float[1,6,3,8] y) {{
        {repeat.replace("#", "k")} {repeat.replace("#", "v")} t = Transpose<perm=[0,1,3,2]>(kr)
        s = MatMul(q, t) p = Softmax(s) y = MatMul(p, vr) }}""",
        axis=ints(axis),
        wide=np.insert(ints(1, 2, 5, 8), axis, 3),
        merged=ints(1, 6, 5, 8),
    )
    engine = tenon.load(model.SerializeToString())
    assert (layers_of(engine)["Attention"], layers_of(engine)["Expand"]) == (1, expands)
    feeds = {"q": floats(1, 6, 3, 8), "k": floats(1, 2, 5, 8), "v": floats(1, 2, 5, 8, low=0)}
    np.testing.assert_allclose(engine.run(feeds)["y"], run_onnxruntime(model, feeds)[0], 1e-5, 1e-5)


def test_repeated_heads_are_not_expanded_at_open_lengths():
    repeat = """#u = Unsqueeze(#, two) #n = Shape<start=2, end=3>(#)
        #w = Concat<axis=0>(split, #n, width) #m = Concat<axis=0>(merged, #n, width)
        #e = Expand(#u, #w) #r = Reshape(#e, #m)"""
    model = parse(
        f"""(float[1,6,S,8] q, float[1,2,T,8] k, float[1,2,T,8] v) => (float[1,6,S,8] y) {{
        {repeat.replace("#", "k")} {repeat.replace("#", "v")} t = Transpose<perm=[0,1,3,2]>(kr)
        s = MatMul(q, t) p = Softmax(s) y = MatMul(p, vr) }}""",
        two=ints(2),
        split=ints(1, 2, 3),
        merged=ints(1, 6),
        width=ints(8),
    )
    engine = tenon.load(model.SerializeToString())
    assert (layers_of(engine)["Attention"], layers_of(engine)["Expand"]) == (1, 0)
    for queries, keys in [(3, 5), (1, 1), (1, 9)]:
        feeds = {"q": floats(1, 6, queries, 8), "k": floats(1, 2, keys, 8)}
        feeds["v"] = floats(1, 2, keys, 8, low=0)
        expected = run_onnxruntime(model, feeds)[0]
        np.testing.assert_allclose(engine.run(feeds)["y"], expected, 1e-5, 1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_attention_that_is_resized_gives_what_a_new_context_gives(threads):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 23]>
        g (float[B, H, S, 16] q, float[B, G, T, 16] k, float[B, G, T, 8] v, float[M, T] mask)
        => (float[B, H, S, 8] y) { y = Attention(q, k, v, mask) }""")
    engine = tenon.load(model.SerializeToString(), threads=threads, plan_cache_size=1, strict=True)
    context, numbers = engine.create_context(), np.random.default_rng(1)
    for _ in range(60):
        batch, groups, share = numbers.choice([1, 2, 3], 3)
        queries, keys = numbers.choice([1, 2, 8, 9, 70]), numbers.choice([1, 5, 300])
        shapes = [
            (batch, groups * share, queries, 16),
            (batch, groups, keys, 16),
            (batch, groups, keys, 8),
            (numbers.choice([1, queries]), keys),
        ]
        inputs = [numbers.standard_normal(shape, np.float32) for shape in shapes]
        expected = engine.create_context().run(inputs)["y"]
        np.testing.assert_array_equal(context.run(inputs)["y"], expected, strict=True)
