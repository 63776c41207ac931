"""How the time to load and compile grows with the number of layers, in graphs of several forms."""

import argparse
import time
from collections.abc import Callable, Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tenon

Nodes = Iterator[onnx.NodeProto]
# A layer may have 65,536 inputs at most.
GROUP = 1000


def node(kind: str, inputs: list[str], output: str, **attributes: object) -> onnx.NodeProto:
    return helper.make_node(kind, inputs, [output], None, None, None, None, **attributes)


def repeated(count: int, *steps: Callable[[str, str], onnx.NodeProto]) -> Nodes:
    """A chain from "x" to "y" that goes round `steps`."""
    names = ["x", *(f"t{k}" for k in range(count - 1)), "y"]
    for k in range(count):
        yield steps[k % len(steps)](names[k], names[k + 1])


def elementwise(count: int) -> Nodes:
    return repeated(count, lambda a, b: node("Tanh", [a], b), lambda a, b: node("Add", [a, "x"], b))


def convolutions(count: int) -> Nodes:
    return repeated(
        count,
        lambda a, b: node("Conv", [a, "filter"], b),
        lambda a, b: node("Mul", [a, "half"], b),
        lambda a, b: node("Relu", [a], b),
    )


def movements(count: int) -> Nodes:
    return repeated(
        count,
        lambda a, b: node("Transpose", [a], b, perm=[0, 1, 3, 2]),
        lambda a, b: node("Reshape", [a, "shape"], b),
        lambda a, b: node("Identity", [a], b),
    )


def branches(count: int) -> Nodes:
    def branch(source: str, target: str) -> onnx.NodeProto:
        arms = {
            name: helper.make_graph(
                [node(kind, [source], name)], name, [], [onnx.ValueInfoProto(name=name)]
            )
            for name, kind in [("then_branch", "Neg"), ("else_branch", "Abs")]
        }
        return node("If", ["flag"], target, **arms)

    return repeated(count // 3, branch)


def fan(count: int) -> Nodes:
    """Every layer reads the input, and all their results are live at once."""
    for k in range(count):
        yield node("Conv", ["x", "filter"], f"t{k}") if k % 2 else node("Sin", ["x"], f"t{k}")
    groups = range(0, count, GROUP)
    for first in groups:
        members = [f"t{k}" for k in range(first, min(first + GROUP, count))]
        yield node("Concat", members, f"c{first}", axis=1)
    yield node("Concat", [f"c{first}" for first in groups], "y", axis=1)


def skips(count: int) -> Nodes:
    """Down a chain and up again, as a U-Net goes."""
    depth = count // 2
    yield from (node("Sin", [f"d{k - 1}" if k else "x"], f"d{k}") for k in range(depth))
    for k in reversed(range(depth)):
        below = f"u{k + 1}" if k + 1 < depth else "x"
        yield node("Add", [f"d{k}", below], f"u{k}" if k else "y")


FORMS = {f.__name__: f for f in (elementwise, convolutions, movements, branches, fan, skips)}


def make_model(nodes: Nodes) -> bytes:
    constants = {
        "filter": np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1),
        "half": np.array(0.5, np.float32),
        "shape": np.array([1, 2, 2, 2]),
    }
    graph = helper.make_graph(
        list(nodes),
        "large",
        [
            helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 2, 2, 2]),
            helper.make_tensor_value_info("flag", onnx.TensorProto.BOOL, []),
        ],
        [onnx.ValueInfoProto(name="y")],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)])
    return bytes(model.SerializeToString())


def seconds_to_first_result(model: bytes) -> float:
    start = time.perf_counter()
    engine = tenon.load(model, threads=1)
    engine.run([np.ones((1, 2, 2, 2), np.float32), np.array(True)])
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=FORMS, help=", ".join(FORMS))
    parser.add_argument("--layers", type=int, default=100_000)
    arguments = parser.parse_args()
    counts = (arguments.layers // 10, arguments.layers)
    print(f"| Form | {counts[0]:,} layers | {counts[1]:,} layers | Ratio |\n|---|--:|--:|--:|")
    for name in arguments.forms:
        few, many = (seconds_to_first_result(make_model(FORMS[name](count))) for count in counts)
        print(f"| {name} | {few:.2f} s | {many:.2f} s | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    main()
