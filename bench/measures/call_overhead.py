"""Times whole calls of `engine.run` on a network that does next to nothing."""

import functools
import timeit

import numpy as np

import tenon

CALLS = 20_000
TURNS = 25


def main() -> None:
    network = tenon.Network()
    x = network.add_input("x", "float32", (4,))
    network.add_output("y", network.add(tenon.ops.Unary("negate"), x))
    engine = tenon.compile(network)
    # Runs alternate between two arrays, so that each has to bind new memory.
    arrays = [np.zeros(4, np.float32) for _ in range(2)]
    for label, forms in (
        ("by name", [{"x": array} for array in arrays]),
        ("in order", [[array] for array in arrays]),
    ):
        first, second = (functools.partial(engine.run, inputs) for inputs in forms)
        names = {"first": first, "second": second}
        turns = timeit.repeat("first(); second()", globals=names, number=CALLS // 2, repeat=TURNS)
        least, median = (value / CALLS * 1e6 for value in (min(turns), float(np.median(turns))))
        print(f"Inputs {label}: least {least:.2f} us a call, median {median:.2f} us")


if __name__ == "__main__":
    main()
