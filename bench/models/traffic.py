"""How many bytes of weights a model must read for each token."""

from pathlib import Path

import onnx


def count_weight_traffic(path: Path) -> int:
    """Counts each weight of an ONNX model once, but not a table that is only looked up."""
    graph = onnx.load(path).graph
    read = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
    return sum(
        onnx.numpy_helper.to_array(tensor).nbytes
        for tensor in graph.initializer
        if tensor.name in read
    )
