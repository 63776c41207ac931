"""Arm NN files as a whole: ports, declared tensors, refusals, and damage."""

import re

import numpy as np
import pytest
from armnn_models import Model, Slot, byte, fields, info, integers, one_layer, tensor, uniform

X = uniform(2, 3)


def test_ports_keep_the_files_order_and_are_named_by_layer_or_binding(tenon, tmp_path, run_model):
    model = Model()
    # The first output comes before the layers that compute it.
    model.output(Slot(5), name="twice", binding=9)
    names = [("twice", 7), ("image", 3), ("", 5), ("twice", 1)]
    slots = [model.input(info(X.shape), name=name, binding=binding) for name, binding in names]
    model.add("Addition", slots[:2])
    model.output(slots[2], binding=4)
    model.output(slots[3], name="last", binding=0)
    (tmp_path / "model.armnn").write_bytes(model.serialize())
    text = tenon("inspect", tmp_path / "model.armnn").stdout
    found = re.findall(r"\b(input_\d|image|twice|output_\d|last)\b", text)
    assert found[:7] == ["input_7", "image", "input_5", "input_1", "twice", "output_4", "last"]
    results = run_model(model.serialize(), [X, 2 * X, 4 * X, 8 * X])
    np.testing.assert_array_equal(results, [3 * X, 4 * X, 8 * X])


@pytest.mark.parametrize("identifier", [None, b"ARMN"])
def test_a_file_is_recognised_with_or_without_its_identifier(run_model, identifier):
    model = Model()
    model.output(model.add("Abs", [model.input(info(X.shape))]))
    np.testing.assert_array_equal(run_model(model.serialize(identifier), [X])[0], abs(X))


def test_signed_bytes_need_no_tag(run_model):
    values = np.int8([-128, 5, 127])
    untagged = tensor(values, scale=0.5) | {1: byte(0)}
    (y,) = run_model(*one_layer("Cast", [untagged], outputs=[info((3,))]))
    assert y.tolist() == values.tolist()


def test_unspecified_dimensions_take_any_size(run_model):
    model, _ = one_layer("Abs", [(X, info((None, 3)))], outputs=[info((None, 3))])
    for x in (X, uniform(5, 3)):
        np.testing.assert_array_equal(run_model(model, [x])[0], abs(x))


def test_given_shapes_replace_the_declared_ones():
    # The command can only fill in unknown dimensions.
    module = pytest.importorskip("tenon")
    model = Model()
    x = model.input(info((1, 3)), name="x")
    views = fields(
        fields(0, 2, 2, [fields(integers(0, 0)), fields(integers(0, 1))]),
        [fields(integers(1, 1)), fields(integers(1, 2))],
    )
    parts = model.add("Splitter", [x], views, outputs=[info((1, 1)), info((1, 2))])
    origins = fields(1, 2, 2, [fields(integers(0, 0)), fields(integers(0, 2))])
    model.output(
        model.add("Concat", [Slot(parts.layer, 1), parts], origins, outputs=[info((1, 3))])
    )
    (y,) = module.load(model.serialize(), input_shapes={"x": [None, 3]}).run([X]).values()
    np.testing.assert_array_equal(y, X[:, [1, 2, 0]])


@pytest.mark.parametrize("shape", [(1, 2), (2, 1)])
def test_an_input_slot_may_describe_its_source_anew(run_model, shape):
    model, square, pair = Model(), uniform(2, 2), uniform(2)
    a, b = model.input(info((2, 2))), model.input(info((2,)))
    model.output(model.add("Addition", [a, Slot(b.layer, overridden=info(shape))]))
    (y,) = run_model(model.serialize(), [square, pair])
    np.testing.assert_array_equal(y, square + pair.reshape(shape))


@pytest.mark.parametrize("shape", [(3,), (1, 3)])
def test_a_list_of_one_may_stand_for_a_scalar(run_model, shape):
    (y,) = run_model(*one_layer("Gather", [X, integers(1)], {}, outputs=[info(shape)]))
    assert y.tolist() == X[1].reshape(shape).tolist()


def test_all_that_is_unsupported_is_listed_at_once(run_model):
    model, image = Model(), info((1, 2, 2, 1))
    x = model.input(image)
    for kind, descriptor in [
        ("StandIn", {}),
        ("Merge", None),
        ("Switch", None),
        (150, None),
        ("Normalization", {1: byte(1)}),
        ("StridedSlice", {6: 1}),
        ("ElementwiseUnary", fields(byte(99))),
        ("Activation", {3: 1}),
    ]:
        x = model.add(kind, [x], descriptor, outputs=[image])
    model.output(x)
    with pytest.raises(RuntimeError) as refusal:
        run_model(model.serialize(), [])
    for words in ("StandIn", "Merge", "Switch", "number 150", "LocalContrast", "ellipsis"):
        assert words in str(refusal.value)
    assert "operation number 99" in str(refusal.value)
    assert "field 3 of its descriptor" in str(refusal.value)


def connected(*sources):
    """An input, an Abs layer for each source, and an output of the last."""
    model = Model()
    last = model.input(info(X.shape))
    for source in sources:
        last = model.add("Abs", [source])
    model.output(last)
    return model.serialize()


def constant(changes):
    return one_layer("Addition", [X, tensor(X) | changes])[0]


BROKEN = {
    "depends on a cycle": connected(Slot(2), Slot(1)),
    "output 0 of layer 7, which does not exist": connected(Slot(7)),
    "output 1 of layer 0, which does not exist": connected(Slot(0, 1)),
    "it holds 8 bytes": constant({2: fields(integers(1, 2))}),
    "a constant has no data": constant({1: byte(0)}),
    "input 1 is missing": one_layer("Addition", [X])[0],
    "it takes no input 1": one_layer("Abs", [X, X])[0],
    "it has 2 outputs": one_layer("Abs", [X], outputs=[None, None])[0],
    "and declares [3, 2]": one_layer("Abs", [X], outputs=[info((3, 2))])[0],
    "is missing": one_layer("Lstm", [X, X, X], fields(4), {}, outputs=[None] * 4)[0],
    "it has no outputs": Model().serialize(b"ARMN"),
    "truncated or damaged": connected(Slot(0))[:-40],
}


@pytest.mark.parametrize("words", BROKEN)
def test_a_broken_file_is_explained(run_model, words):
    with pytest.raises(RuntimeError, match="not a valid Arm NN model.*" + re.escape(words)):
        run_model(BROKEN[words], [X])


@pytest.mark.long
def test_a_damaged_file_never_crashes_the_reader(tenon, tmp_path):
    operands = [uniform(1, 3, 3, 2), tensor(uniform(2, 2, 2, 2))]
    whole, _ = one_layer("Convolution2d", operands, fields(0, 0, 0, 0, 1, 1, 1, 1, False, byte(0)))
    generator, refused = np.random.default_rng(0), 0
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[generator.integers(8, len(whole))] = generator.choice([0, 1, 5, 128, 255])
        (tmp_path / "model").write_bytes(damaged)
        result = tenon("inspect", tmp_path / "model")
        assert result.returncode >= 0
        assert result.returncode == 0 or "model'" in result.stderr
        refused += result.returncode != 0
    assert refused > 20
