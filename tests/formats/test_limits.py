"""The limits of docs/limits.md: past each, a small process gets a clear refusal."""

import resource

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import declare, ints, make_model
from tflite_models import OneOperator, fed, serialize

import tenon as tn

X = declare("x", np.zeros(1, np.float32))


@pytest.fixture
def capped(tenon, tmp_path, build_folder):
    """Runs a command on a model in 1 GB of address space and a minute of processor time."""
    if "TENON_SANITIZERS:STRING=\n" not in (build_folder / "CMakeCache.txt").read_text():
        pytest.skip("a sanitizer needs far more address space")

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    def run(model, *arguments, command="bench"):
        contents = model if isinstance(model, bytes) else model.SerializeToString()
        (tmp_path / "model").write_bytes(contents)
        words = [command, tmp_path / "model", "--threads", 1, *arguments]
        return tenon(*words, *(["--runs", 1] if command == "bench" else []), preexec_fn=cap)

    return run


def node(kind, inputs, output, **attributes):
    return helper.make_node(kind, inputs, [output], **attributes)


def constants(**arrays):
    return [numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items()]


def chain(count):
    names = ["x", *map(str, range(count - 1)), "y"]
    nodes = [node(("Sin", "Neg")[k % 2], [names[k]], names[k + 1]) for k in range(count)]
    return make_model(nodes, [X], ["y"])


def doubling_functions(leaf):
    """Each of 40 functions calls the one before it twice."""
    model = make_model([node("f40", ["x"], "y", domain="d")], [X], ["y"])
    model.opset_import.append(helper.make_opsetid("d", 1))
    empty = numpy_helper.from_array(np.zeros(0, np.float32))
    for level in range(41):
        calls = [node(f"f{level - 1}", [a], b, domain="d") for a, b in ("xt", "ty")]
        body = calls if level else [node("Constant", [], "nothing", value=empty), leaf]
        model.functions.append(
            helper.make_function("d", f"f{level}", ["x"], ["y"], body, model.opset_import)
        )
    return model


def many_tflite_operators():
    model = OneOperator("NEG", [fed(np.float32, 1)]).model()
    model.subgraphs[0].operators[0].inputs = model.subgraphs[0].operators[0].outputs = None
    model.subgraphs[0].operators *= 250_001
    return serialize(model)


def nested(depth):
    def field(tag, body):
        length, size = b"", len(body)
        while size > 127:
            length, size = length + bytes([size & 127 | 128]), size >> 7
        return bytes([tag << 3 | 2]) + length + bytes([size]) + body

    # Protocol Buffers' own library stops at 100 levels.
    output = field(12, onnx.ValueInfoProto(name="y").SerializeToString())
    leaf = graph = field(1, node("Neg", ["x"], "y").SerializeToString()) + output
    for _ in range(depth):
        arms = [
            field(1, b"then_branch") + field(6, graph),
            field(1, b"else_branch") + field(6, leaf),
        ]
        branch = node("If", ["flag"], "y").SerializeToString() + b"".join(field(5, a) for a in arms)
        graph = field(1, branch) + output
    inputs = b"".join(
        field(11, i.SerializeToString()) for i in (X, declare("flag", np.array(True)))
    )
    opset = field(8, helper.make_opsetid("", 19).SerializeToString())
    return b"\x08\x0a" + field(7, graph + inputs) + opset


def expanded(*shape, then=()):
    nodes = [node("Expand", ["x", "shape"], "big" if then else "y"), *then]
    return make_model(nodes, [X], ["y"], constants(shape=ints(*shape)))


def shape_from_a_large_sum():
    nodes = [
        node("Expand", ["zero", "size"], "zeros"),
        node("ReduceSum", ["zeros"], "sum"),
        node("Expand", ["x", "sum"], "y"),
    ]
    return make_model(nodes, [X], ["y"], constants(zero=ints(0), size=ints(2**27)))


def endless_loop(stacks):
    outputs = ["more", "next", *(["item"] if stacks else [])]
    body = helper.make_graph(
        [node("Neg", ["value"], "next"), node("Expand", ["value", "size"], "item")],
        "body",
        [declare("i", np.array(0)), declare("more", np.array(True)), declare("value", ints(0))],
        [onnx.ValueInfoProto(name=name) for name in outputs],
    )
    loop = helper.make_node("Loop", ["", "yes", "first"], ["y", "stack"][: 1 + stacks], body=body)
    return make_model(
        [loop], [X], loop.output, constants(yes=True, first=ints(1), size=ints(2**16))
    )


PAST_A_LIMIT = {
    "operators": (lambda: chain(250_001), "more than 250000 operators"),
    "TFLite operators": (many_tflite_operators, "more than 250000 operators"),
    "functions": (
        lambda: doubling_functions(node("Neg", ["x"], "y")),
        "more than 250000 operators",
    ),
    "layers": (
        lambda: doubling_functions(node("Max", ["x"] * 1000, "y")),
        "more than 750000 layers",
    ),
    "operands": (
        lambda: doubling_functions(node("Concat", ["x"] + ["nothing"] * 1000, "y", axis=0)),
        "more than 2000000 inputs and outputs",
    ),
    "inputs of a layer": (
        lambda: make_model([node("Concat", ["x"] * 65537, "y", axis=0)], [X], ["y"]),
        "more than 65536 inputs",
    ),
    "nesting": (lambda: nested(3000), "nested more than 64 deep"),
    "rank": (lambda: expanded(*[1] * 9), "more than 8 dimensions"),
    "elements": (lambda: expanded(2**17, 2**17 + 1), "too many elements"),
    "elements of an empty tensor": (lambda: expanded(2**40, 0), "too many elements"),
    "elements that overflow": (lambda: expanded(2**32, 2**32), "too many elements"),
    "shape arithmetic": (shape_from_a_large_sum, "decides shapes takes more than 256 MiB"),
    "the machine's memory": (lambda: expanded(2**30), "cannot allocate 4294967296 bytes"),
    "a stack without end": (lambda: endless_loop(stacks=True), "cannot allocate"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
@pytest.mark.long
def test_past_a_limit_the_refusal_is_clear(capped, limit):
    make, phrase = PAST_A_LIMIT[limit]
    result = capped(make())
    assert result.returncode == 1
    assert phrase in result.stderr
    assert len(result.stderr) < 4000


@pytest.mark.long
def test_a_hundred_thousand_layers_run(capped):
    result = capped(chain(100_000))
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.long
def test_as_many_tensors_may_be_live_at_once(capped):
    names = list(map(str, range(50_000)))
    nodes = [node("Softmax", ["x"], name) for name in names] + [node("Max", names, "y")]
    result = capped(make_model(nodes, [X], ["y"]))
    assert (result.returncode, result.stderr) == (0, "")


def test_constants_past_the_limit_are_computed_in_the_run():
    # 4 MiB each, from a few bytes.
    nodes = []
    for k in range(300):
        nodes.append(node("Expand", ["one", "size"], f"ones{k}"))
        nodes.append(node("Add", [f"sum{k - 1}" if k else "x", f"ones{k}"], f"sum{k}"))
    model = make_model(nodes, [X], ["sum299"], constants(one=np.float32(1), size=ints(2**20)))
    engine = tn.load(model.SerializeToString())
    assert 2**27 < engine.memory.total_bytes <= 2**28
    np.testing.assert_array_equal(engine.run([np.float32([2])])["sum299"], np.full(2**20, 302))


def if_flag(nodes, output):
    arms = {
        name: helper.make_graph(nodes, name, [], [onnx.ValueInfoProto(name=nodes[-1].output[0])])
        for name in ("then_branch", "else_branch")
    }
    return node("If", ["flag"], output, **arms)


def negations(source, count, prefix="n"):
    names = [source, *(f"{prefix}{k}" for k in range(count))]
    return [node("Neg", [names[k]], names[k + 1]) for k in range(count)]


def folded_in_bodies():
    sums = [node("Expand", ["one", "size"], f"own{k}") for k in range(30)]
    body = [*sums, node("Sum", ["x", "big", *(n.output[0] for n in sums)], "total")]
    return [
        *(if_flag(body, f"b{k}") for k in range(10)),
        node("Sum", [f"b{k}" for k in range(10)], "y"),
    ]


# Each starts from "big", 4 MiB of ones, and "stored", 1 MiB that is in the file.
COSTLY_FOLDS = {
    "products": lambda: [
        node("MatMul", ["big" if k == 0 else f"m{k - 1}", "big"], f"m{k}" if k < 299 else "y")
        for k in range(300)
    ],
    "reshapes": lambda: [
        *negations("big", 23),
        *(node("Reshape", ["n22", "size"], f"r{k}") for k in range(400)),
        node("Neg", ["x"], "y"),
    ],
    "reductions": lambda: [
        *(node("ReduceSum", ["stored"], f"r{k}") for k in range(20_000)),
        node("Concat", [f"r{k}" for k in range(20_000)], "y", axis=0),
    ],
    "captured": lambda: [if_flag(negations("big", 20_000), "y")],
    "bodies": folded_in_bodies,
}


@pytest.mark.parametrize("kind", COSTLY_FOLDS)
def test_folding_cannot_exhaust_memory_or_time(capped, kind):
    nodes = [node("Expand", ["one", "size"], "big"), *COSTLY_FOLDS[kind]()]
    stored = constants(one=np.float32(1), size=ints(1024, 1024), stored=np.ones(2**18, np.float32))
    model = make_model(nodes, [X, declare("flag", np.array(True))], ["y"], stored)
    result = capped(model, command="inspect")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("command", ["bench", "profile", "compare"])
def test_a_timeout_stops_an_endless_loop(capped, command):
    result = capped(endless_loop(stacks=False), "--timeout", 0.01, command=command)
    assert result.returncode == 1
    assert "deadline" in result.stderr


def test_the_memory_limit_is_an_option(capped):
    model = expanded(2**20, then=[node("Softmax", ["big"], "y")])
    assert "memory limit of 1000000" in capped(model, "--max-memory-bytes", 10**6).stderr
    assert capped(model, "--max-memory-bytes", 10**7).returncode == 0
    with pytest.raises(tn.Error, match="memory limit") as failure:
        tn.load(model.SerializeToString(), max_memory_bytes=10**6).run([np.float32([1])])
    assert failure.value.code == "out_of_memory"


def with_sparse_gigabytes(nodes, dtype=np.float32):
    """Has "sparse", of 2^30 elements, of which the file holds one."""
    value = numpy_helper.from_array(np.array([7], dtype), "sparse")
    sparse = helper.make_sparse_tensor(value, numpy_helper.from_array(ints(3)), [2**30])
    return make_model(nodes, [X], ["y"], constants(i=ints(3)), sparse_initializer=[sparse])


def test_a_sparse_constant_is_charged_when_it_is_made(capped):
    model = with_sparse_gigabytes(
        [node("Gather", ["sparse", "i"], "g"), node("Add", ["g", "x"], "y")]
    )
    assert [port.name for port in tn.Network.load(model.SerializeToString()).outputs] == ["y"]
    assert "memory limit of 1000000" in capped(model, "--max-memory-bytes", 10**6).stderr


def test_loading_takes_no_memory_out_of_proportion_to_the_file(capped):
    model = with_sparse_gigabytes([node("Reshape", ["x", "sparse"], "y")], np.int64)
    assert "out of proportion" in capped(model, command="inspect").stderr


def test_a_timeout_stops_one_long_layer(capped):
    pool = node("MaxPool", ["big"], "y", kernel_shape=[2**22])
    result = capped(expanded(1, 1, 2**23, then=[pool]), "--timeout", 0.5)
    assert result.returncode == 1
    assert "deadline" in result.stderr
