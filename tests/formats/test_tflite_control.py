"""Subgraphs, variables and signatures, against LiteRT."""

import ctypes
import pickle

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers
from tflite_models import options, serialize

import tenon
from tenon.compat import litert

X = np.float32([1, -2, 3])


class Subgraph:
    """Adds a subgraph to a model. Tensors are their indices."""

    def __init__(self, model):
        self.model, self.index, self.graph = model, len(model.subgraphs), schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        model.subgraphs.append(self.graph)

    def tensor(self, kind="FLOAT32", shape=(3,)):
        entry = schema.TensorT()
        entry.name = f"s{self.index}t{len(self.graph.tensors)}"
        entry.type, entry.shape = getattr(schema.TensorType, kind), list(shape)
        self.graph.tensors.append(entry)
        return len(self.graph.tensors) - 1

    def input(self, *description):
        self.graph.inputs.append(self.tensor(*description))
        return self.graph.inputs[-1]

    def constant(self, array):
        index = self.tensor(array.dtype.name.upper(), array.shape)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def add(self, name, inputs, outputs=None, table=None):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes), inputs
        operator.outputs = [self.tensor()] if outputs is None else outputs
        kind = type(table).__name__[:-1]
        if hasattr(schema.BuiltinOptions, kind):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = table
        elif table is not None:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            operator.builtinOptions2 = table
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator.outputs[0] if len(operator.outputs) == 1 else operator.outputs

    def handle(self, name="total"):
        table = options("VarHandle", container="", sharedName=name)
        return self.add("VAR_HANDLE", [], [self.tensor("RESOURCE", ())], table)

    def read(self, handle):
        # LiteRT gives the result the variable's shape only if the file declares none.
        return self.add("READ_VARIABLE", [handle], [self.tensor("FLOAT32", ())])

    def accumulate(self, handle, x):
        total = self.add("ADD", [self.read(handle), x])
        self.add("ASSIGN_VARIABLE", [handle, total], [])
        return total

    def gives(self, *outputs):
        self.graph.outputs = list(outputs)

    def sign(self, name):
        def aliases(prefix, tensors):
            return [schema.TensorMapT(f"{prefix}{k}", index) for k, index in enumerate(tensors)]

        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = name, self.index
        signature.inputs = aliases("x", self.graph.inputs)
        signature.outputs = aliases("y", self.graph.outputs)
        self.model.signatureDefs.append(signature)


def subgraphs(count):
    model = schema.ModelT()
    model.version, model.buffers = 3, [schema.BufferT()]
    model.operatorCodes, model.subgraphs, model.signatureDefs = [], [], []
    return model, *(Subgraph(model) for _ in range(count))


def initialize(caller, start):
    start.add("ASSIGN_VARIABLE", [start.handle(), start.add("NEG", [start.constant(X * 10)])], [])
    caller.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))


def peer(content):
    return Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )


def check(model, *calls):
    """Each call is a signature's name and its inputs. State carries over from one to the next."""
    content = serialize(model)
    for chosen in [{"strict": True}, {"backends": ["reference"], "optimize": False}]:
        engine, expected = tenon.load(content, **chosen), peer(content)
        drop_in = litert.Interpreter(model_content=content)
        for name, *inputs in calls:
            feeds = {f"x{k}": np.asarray(x) for k, x in enumerate(inputs)}
            wanted = expected.get_signature_runner(name)(**feeds)
            np.testing.assert_equal(engine.run(feeds, signature=name), wanted)
            np.testing.assert_equal(drop_in.get_signature_runner(name)(**feeds), wanted)
    return engine


def test_while_grows_a_tensor_keeps_a_constant_and_writes_a_variable():
    model, main, test, body, start = subgraphs(4)
    initialize(main, start)
    kinds = [("INT32", ()), ("INT32", ()), ("FLOAT32", (3,)), ("FLOAT32", (3,)), ("RESOURCE", ())]
    i, n, *_ = (test.input(*kind) for kind in kinds)
    test.gives(test.add("LESS", [i, n], [test.tensor("BOOL", ())]))
    i, n, grown, weights, handle = (body.input(*kind) for kind in kinds)
    following = body.add("ADD", [i, body.constant(np.array(1, "i4"))], [body.tensor("INT32", ())])
    total = body.accumulate(handle, weights)
    grown = body.add("CONCATENATION", [grown, total], None, options("Concatenation"))
    body.gives(following, n, grown, weights, handle)
    inputs = [main.constant(np.array(0, "i4")), main.input("INT32", ()), main.input()]
    table = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    results = [main.tensor(*kind) for kind in kinds]
    main.add("WHILE", [*inputs, main.constant(X), main.handle()], results, table)
    main.gives(results[2], main.read(main.handle()))
    main.sign("loop")
    check(model, *(("loop", np.int32(n), X) for n in (2, 0, 3, 1)))


def test_only_the_branch_that_runs_writes_its_variable():
    model, main, first, second, start = subgraphs(4)
    initialize(main, start)
    first.gives(first.accumulate(first.handle(), first.input()))
    second.gives(second.input())
    table = options("If", thenSubgraphIndex=first.index, elseSubgraphIndex=second.index)
    chosen = main.add("IF", [main.input("BOOL", (1,)), main.input()], None, table)
    main.gives(chosen, main.read(main.handle()))
    main.sign("choose")
    check(model, *(("choose", [flag], X) for flag in (True, False, True, True, False)))


def counter():
    """Signatures that add to a variable, replace it, and leave it alone."""
    model, add, replace, train, start = subgraphs(4)
    initialize(add, start)
    replace.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    add.gives(add.accumulate(add.handle(), add.input()))
    old = replace.add("NEG", [replace.read(replace.handle())])
    replace.add("ASSIGN_VARIABLE", [replace.handle(), replace.input("FLOAT32", (1,))], [])
    replace.gives(old)
    train.gives(train.add("NEG", [train.input()]))
    add.sign("add")
    replace.sign("replace")
    train.sign("train")
    return model


def test_signatures_share_a_variable_whose_shape_changes():
    engine = check(counter(), ("add", X), ("replace", X[:1]), ("replace", X[1:2]), ("add", X))
    assert [(port.name, port.shape) for port in engine.states] == [("total", (None,))]


def test_a_signature_that_cannot_be_read_spoils_no_other():
    model = counter()
    model.operatorCodes[-1].builtinCode = schema.BuiltinOperator.SKIP_GRAM
    model.operatorCodes[-1].deprecatedBuiltinCode = schema.BuiltinOperator.SKIP_GRAM
    engine = tenon.load(serialize(model))
    assert [signature.name for signature in engine.signatures] == ["add", "replace"]
    with pytest.raises(tenon.Error, match=r"'train'.*SKIP_GRAM"):
        engine.run(X, signature="train")
    with pytest.raises(tenon.InvalidArgumentError, match="has: 'add', 'replace'"):
        engine.run(X, signature="other")


def test_a_signature_can_be_loaded_as_the_main_graph(run_model):
    content = serialize(counter())
    np.testing.assert_equal(run_model(content, [X[:1]], "--signature", "replace"), [X * 10])
    engine = pickle.loads(pickle.dumps(tenon.load(content, signature="replace")))
    assert engine.inputs[0].shape == (1,)
    with pytest.raises(tenon.InvalidArgumentError, match="no signature named 'other'"):
        tenon.load(content, signature="other")


def test_a_composite_runs_as_its_decomposition():
    model, main, parts = subgraphs(2)
    a = parts.input()
    parts.gives(parts.add("MUL", [a, parts.add("NEG", [a])]))
    table = options("StableHLOComposite", name="my.square", decompositionSubgraphIndex=parts.index)
    table.compositeAttributes = list(flexbuffers.Dumps({}))
    once = main.add("STABLEHLO_COMPOSITE", [main.input()], None, table)
    main.gives(main.add("STABLEHLO_COMPOSITE", [once], None, table))
    main.sign("twice")
    check(model, ("twice", X))


def test_stablehlo_chooses_a_case_and_loops():
    model, main, *cases, test, body = subgraphs(6)
    for case, name in zip(cases, ["NEG", "ABS", "SQUARE"], strict=True):
        case.gives(case.add(name, [case.input()]))
    test.gives(
        test.add(
            "LESS",
            [test.input("FLOAT32", ()), test.constant(np.array(9, "f4"))],
            [test.tensor("BOOL", ())],
        )
    )
    x = body.input("FLOAT32", ())
    body.gives(body.add("ADD", [x, x], [body.tensor("FLOAT32", ())]))
    table = options("StablehloCase", branchSubgraphIndices=[case.index for case in cases])
    chosen = main.add("STABLEHLO_CASE", [main.input("INT32", ()), main.input()], None, table)
    table = options("StablehloWhile", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    main.gives(
        chosen,
        main.add(
            "STABLEHLO_WHILE", [main.input("FLOAT32", ())], [main.tensor("FLOAT32", ())], table
        ),
    )
    engine = tenon.load(serialize(model))
    for index, expected in [(0, -X), (1, abs(X)), (2, X * X), (-1, X * X), (7, X * X)]:
        np.testing.assert_equal(list(engine.run([index, X, 1.5]).values()), [expected, 12])


@pytest.mark.parametrize(("callee", "words"), [(0, "recursive"), (5, "subgraph 5 of 1")])
def test_a_call_that_cannot_be_made_is_refused(callee, words):
    model, main = subgraphs(1)
    table = options("StableHLOComposite", name="my", decompositionSubgraphIndex=callee)
    main.gives(main.add("STABLEHLO_COMPOSITE", [main.input()], None, table))
    with pytest.raises(tenon.Error, match=words):
        tenon.load(serialize(model))


def test_two_outputs_of_a_signature_may_be_one_tensor():
    model, main = subgraphs(1)
    y = main.add("NEG", [main.input()])
    main.gives(y, y)
    main.sign("both")
    check(model, ("both", X))


def test_no_signature_runs_after_initializers_that_disagree():
    model, main, *others, start, rival = subgraphs(5)
    initialize(main, start)
    rival.add("ASSIGN_VARIABLE", [rival.handle(), rival.constant(X)], [])
    for name, graph in zip("abc", [main, *others], strict=True):
        if graph is not main:
            graph.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=rival.index))
        graph.gives(graph.accumulate(graph.handle(), graph.input()))
        graph.sign(name)
    engine = tenon.load(serialize(model))
    for name in "bc":
        with pytest.raises(tenon.Error, match="different first values"):
            engine.run(X, signature=name)


class CTensor(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("data", ctypes.POINTER(ctypes.c_float)),
        ("byte_size", ctypes.c_size_t),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


def test_c_selects_signatures_and_saves_state(build_folder):
    library, content = ctypes.CDLL(str(build_folder / "libtenon.so")), serialize(counter())
    network, engine, view, context, saved = (ctypes.c_void_p() for _ in range(5))
    zero, out = ctypes.c_size_t(0), ctypes.byref

    def call(name, *arguments):
        assert getattr(library, f"tenon_{name}")(*arguments) == 0, name

    def tensor(*values):
        data, shape = (ctypes.c_float * len(values))(*values), (ctypes.c_int64 * 1)(len(values))
        return CTensor(ctypes.sizeof(CTensor), data, 4 * len(values), 1, 1, shape)

    def run(x):
        y = tensor()
        call("context_set_input", context, zero, out(x))
        call("context_run", context, None)
        call("context_get_output", context, zero, out(y))
        return y.data[: y.shape[0]]

    call("network_load_bytes", content, ctypes.c_size_t(len(content)), None, out(network))
    call("compile", network, None, out(engine))
    assert library.tenon_engine_for_signature(engine, b"other", out(view)) != 0
    call("engine_for_signature", engine, b"replace", out(view))
    call("engine_find_input", view, b"x0", out(ctypes.c_size_t()))
    call("context_create", view, out(context))
    assert run(tensor(5)) == [10, -20, 30]
    call("context_save_state", context, out(saved))
    call("state_get", saved, b"total", out(total := tensor()))
    assert total.data[: total.shape[0]] == [5]
    call("state_set", saved, b"total", out(tensor(7)))
    call("context_restore_state", context, saved)
    call("context_select_signature", context, b"add")
    assert run(tensor(1, 2, 3)) == [8, 9, 10]
    call("context_reset_state", context)
    assert run(tensor(0, 0, 0)) == [-10, 20, -30]
    handles = {
        "state": [saved],
        "context": [context],
        "engine": [view, engine],
        "network": [network],
    }
    for kind, owned in handles.items():
        for handle in owned:
            getattr(library, f"tenon_{kind}_destroy")(handle)
