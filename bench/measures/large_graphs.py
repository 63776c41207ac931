"""How the time to load and compile grows with the number of layers, in graphs of several forms."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import onnx.parser

import tenon

# In ONNX's text form.
Nodes = Iterator[str]
HEADER = """<ir_version: 9, opset_import: ["" : 19]>
large (float[1, 2, 2, 2] x, bool flag) => (y)
<float[2, 2, 1, 1] filter = {1, 0, 0, 1}, float half = {0.5}, int64[4] shape = {1, 2, 2, 2}>"""
# A layer may have 65,536 inputs at most.
GROUP = 1000


def repeated(count: int, *steps: str) -> Nodes:
    """A chain from "x" to "y" that goes round `steps`, in which "$" is the tensor before."""
    names = ["x", *(f"t{k}" for k in range(count - 1)), "y"]
    for k in range(count):
        yield f"{names[k + 1]} = {steps[k % len(steps)].replace('$', names[k])}"


def elementwise(count: int) -> Nodes:
    return repeated(count, "Tanh($)", "Add($, x)")


def convolutions(count: int) -> Nodes:
    return repeated(count, "Conv($, filter)", "Mul($, half)", "Relu($)")


def movements(count: int) -> Nodes:
    return repeated(
        count, "Transpose <perm = [0, 1, 3, 2]> ($)", "Reshape($, shape)", "Identity($)"
    )


def branches(count: int) -> Nodes:
    then, otherwise = "a () => (a) { a = Neg($) }", "b () => (b) { b = Abs($) }"
    return repeated(count // 3, f"If <then_branch = {then}, else_branch = {otherwise}> (flag)")


def fan(count: int) -> Nodes:
    """Every layer reads the input, and all their results are live at once."""
    yield from (f"t{k} = Conv(x, filter)" if k % 2 else f"t{k} = Sin(x)" for k in range(count))
    groups = range(0, count, GROUP)
    for first in groups:
        members = ", ".join(f"t{k}" for k in range(first, min(first + GROUP, count)))
        yield f"c{first} = Concat <axis = 1> ({members})"
    members = ", ".join(f"c{first}" for first in groups)
    yield f"y = Concat <axis = 1> ({members})"


def skips(count: int) -> Nodes:
    """Down a chain and up again, as a U-Net goes."""
    depth = count // 2
    yield from (f"d{k} = Sin(d{k - 1})" if k else "d0 = Sin(x)" for k in range(depth))
    for k in reversed(range(depth)):
        below = f"u{k + 1}" if k + 1 < depth else "x"
        yield f"u{k} = Add(d{k}, {below})" if k else f"y = Add(d0, {below})"


FORMS = {f.__name__: f for f in (elementwise, convolutions, movements, branches, fan, skips)}


def make_model(nodes: Nodes) -> bytes:
    text = " ".join([HEADER, "{", *nodes, "}"])
    return bytes(onnx.parser.parse_model(text).SerializeToString())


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
