"""`tenon profile --html` and `tenon inspect --dot`, read back as a browser and Graphviz would."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from cli_support import DIGITS, assert_refused, node, save_model, succeeded
from onnx import helper

HOSTILE = '"><script>alert(1)</script>&lt;\\N\\" ]; a -> b \x1b[2J\n\u202e名'
SHOWN = HOSTILE.replace("\x1b", r"\x1b").replace("\n", r"\x0a").replace("\u202e", r"\xe2\x80\xae")


class Page(HTMLParser):
    """The tags, and each table as rows of its cells' text."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.tables, self.cells = [], {}, None
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self.rows = self.tables[dict(attributes)["id"]] = []
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.cells = self.rows[-1]
            self.cells.append("")

    def handle_endtag(self, tag):
        self.cells = None if tag == "table" else self.cells

    def handle_data(self, data):
        if self.cells:
            self.cells[-1] += data.rstrip("\n")

    def column(self, table, heading):
        index = self.tables[table][0].index(heading)
        return [row[index] if index < len(row) else "" for row in self.tables[table][1:]]


def profile(tenon, model, folder, *arguments):
    succeeded(tenon("profile", model, "--html", folder / "page.html", "--runs", 2, *arguments))
    return Page(folder / "page.html")


def drawn(tenon, model, *arguments):
    """Graphviz's reading of the graph: each node's lines, and each edge's ends and style."""
    if shutil.which("dot") is None:
        pytest.skip("Graphviz is not installed")
    dot = succeeded(tenon("inspect", model, "--dot", *arguments))
    graph = json.loads(subprocess.check_output(["dot", "-Tjson"], input=dot, text=True))
    labels = [[op["text"] for op in n["_ldraw_"] if op["op"] == "T"] for n in graph["objects"]]
    edges = {(labels[e["tail"]][1], labels[e["head"]][1], e.get("style")) for e in graph["edges"]}
    return labels, edges


@pytest.fixture
def diamond(tmp_path):
    nodes = [
        node("Softmax", ["x"], "a"),
        node("Softmax", ["a"], "b"),
        node("Softmax", ["b"], "c", axis=0),
        node("MatMul", ["a", "c"], "y"),
    ]
    return save_model(tmp_path / "m.onnx", nodes, {"x": (np.float32, [16, 16])}, {"y": np.float32})


def test_the_page_needs_nothing_else_and_its_links_lead_somewhere(tenon, tmp_path):
    page = profile(tenon, DIGITS / "model.onnx", tmp_path)
    ids = {attributes.get("id") for _, attributes in page.tags}
    links = [a[key] for _, a in page.tags for key in ("href", "src") if key in a]
    assert len(links) > 5
    assert all(link[0] == "#" and link[1:] in ids for link in links)
    assert not re.search(r"url\(|@import|<script", (tmp_path / "page.html").read_text())
    shares = [float(cell[:-1]) for cell in page.column("graph", "Share") if cell]
    assert sum(shares) == pytest.approx(100, abs=1)


def test_the_page_has_back_ends_in_colour_and_the_arena(tenon, diamond, tmp_path):
    page = profile(tenon, diamond, tmp_path, "--pin", "b_layer=reference", "--threads", 1)
    assert page.column("graph", "Name") == ["x", "a_layer", "b_layer", "c_layer", "y_layer", "y"]
    port, cpu, reference, *rest = (a["fill"] for tag, a in page.tags if tag == "circle")
    assert len({port, cpu, reference}) == 3
    assert rest == [cpu, cpu, port]
    assert page.column("graph", "Arena")[1:3] == ["1.0 KiB", "2.0 KiB"]


def test_a_copy_is_marked(tenon, diamond, tmp_path, build_folder):
    arguments = ["--backend-dir", build_folder / "test-backends", "--backends", "example,cpu"]
    nodes = [node("Sin", ["x"], "a"), node("Softmax", ["a"], "b"), node("Sin", ["b"], "y")]
    save_model(diamond, nodes, {"x": (np.float32, [2, 3])}, {"y": np.float32})
    page = profile(tenon, diamond, tmp_path, *arguments)
    assert [row[1] for row in page.tables["graph"][1:]] == ["", "", "copy", "copy", ""]
    assert page.column("copies", "Operators") == ["Copy", "Copy"]
    assert drawn(tenon, diamond, *arguments)[1] == {
        ("x", "a_layer", None),
        ("a_layer", "b_layer", "dashed"),
        ("b_layer", "y_layer", "dashed"),
        ("y_layer", "y", None),
    }


def test_edges_cross_branches(tenon, tmp_path):
    def arm(kind):
        return helper.make_graph(
            [node(kind, ["a"], kind)], kind, [], [onnx.ValueInfoProto(name=kind)]
        )

    nodes = [
        node("Softmax", ["x"], "a"),
        node("If", ["flag"], "b", then_branch=arm("Sin"), else_branch=arm("Cos")),
        node("Add", ["a", "b"], "y"),
    ]
    inputs = {"x": (np.float32, [4]), "flag": (np.bool_, [])}
    model = save_model(tmp_path / "m.onnx", nodes, inputs, {"y": np.float32})
    pairs = ["x a", "a b", "flag b", "b Sin", "b Cos", "a y", "b y"]
    expected = {tuple(n if n in inputs else f"{n}_layer" for n in pair.split()) for pair in pairs}
    assert {edge[:2] for edge in drawn(tenon, model)[1]} == expected | {("y_layer", "y")}


def test_names_stay_text(tenon, tmp_path):
    nodes = [helper.make_node("Softmax", [HOSTILE], ["y"], HOSTILE)]
    inputs, outputs = {HOSTILE: (np.float32, [4])}, {"y": np.float32}
    model = save_model(tmp_path / '<b id="x">.onnx', nodes, inputs, outputs)
    page = profile(tenon, model, tmp_path, "--trace", tmp_path / "trace")
    assert page.column("graph", "Name") == [SHOWN, SHOWN, "y"]
    assert not any(tag == "script" or a.get("id") == "x" for tag, a in page.tags)
    assert [lines[1] for lines in drawn(tenon, model)[0]] == [SHOWN, SHOWN, "y"]
    trace = (tmp_path / "trace").read_text()
    assert trace.isascii()
    assert HOSTILE in {event["name"] for event in json.loads(trace)["traceEvents"]}


def test_a_thousand_layers_get_a_row_each_and_few_lanes(tenon, tmp_path):
    nodes = [node("Softmax", [f"t{k - 1}" if k else "x"], f"t{k}") for k in range(1000)]
    nodes.append(node("Concat", [f"t{k}" for k in range(1000)], "y", axis=0))
    model = save_model(tmp_path / "m.onnx", nodes, {"x": (np.float32, [4])}, {"y": np.float32})
    page = profile(tenon, model, tmp_path)
    assert len(page.column("graph", "Name")) == 1003
    (width,) = {a["width"] for tag, a in page.tags if tag == "svg" and "width" in a}
    assert int(width) < 250


def test_dot_and_json_exclude_each_other(tenon, diamond):
    assert_refused(tenon("inspect", diamond, "--dot", "--json"), "--dot", status=2)
