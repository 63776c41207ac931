"""ExecuteNetwork takes the flags and files of Arm NN's program, and prints what that prints."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

REPLACED_FLAGS = {
    "-f": "tenon run",
    "-y": "tenon inspect",
    "-z": "tenon inspect",
    "-b": "--backend-dir",
    "-n": "--threads",
    "-P": "--threads",
    "-l": "dequantized",
    "-q": "--mean",
    "-p": "--tensor",
    "-F": "--output-dir",
    "-r": "tenon bench",
    "-x": "--signature",
    "-T": "TFLite",
    "-A": "tenon compare",
    "-B": "tenon compare",
    "-C": "tenon compare",
    "-R": "same buffers",
    "-a": "tenon profile",
    "-g": "tenon profile",
    "-j": "tenon profile",
    "-k": "tenon profile",
    "-u": "tenon profile",
    "--infer-output-shape": "always inferred",
    "--allow-expanded-dims": "always inferred",
    "--parse-unsupported": "tenon inspect",
    "--bf16-turbo-mode": "--float16-storage",
    "--save-cached-network": "--cache-dir",
    "--cached-network-filepath": "--cache-dir",
    "--tuning-level": "--tune",
    "--tuning-path": "--tune",
    "--MLGOTuningFilePath": "--tune",
    "--file-format": "tenon profile",
    "--timeline-profiling": "tenon profile",
    "--output-network-details": "tenon inspect",
    "--output-network-details-only": "tenon inspect",
    "--import-inputs-if-aligned": "same buffers",
}


def save_model(path, nodes, dtype, shape):
    """The inputs are whatever the nodes read, and the outputs are all that they compute."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    inputs = dict.fromkeys(name for _, sources, _ in nodes for name in sources)
    graph = helper.make_graph(
        [helper.make_node(kind, sources, [name], f"{name}_layer") for kind, sources, name in nodes],
        "test",
        [helper.make_tensor_value_info(name, element, shape) for name in inputs],
        [helper.make_tensor_value_info(name, element, shape) for _, _, name in nodes],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


@pytest.fixture
def program(build_folder, tmp_path):
    """Runs in a folder with a model of two inputs and two outputs, and a file for each input."""
    nodes = [("Add", "xy", "sum"), ("Sub", "xy", "difference")]
    save_model(tmp_path / "pair.onnx", nodes, "f4", [1, 3])
    (tmp_path / "x.txt").write_text("1 2.5 -3\n")
    (tmp_path / "y.txt").write_text("10\n20\n30\n")

    def run(*words, stdout=subprocess.PIPE):
        words = [build_folder / "ExecuteNetwork", *words]
        streams = {"stdout": stdout, "stderr": subprocess.PIPE}
        return subprocess.run(words, cwd=tmp_path, text=True, timeout=600, **streams)

    return run


@pytest.fixture
def pair(program):
    return lambda words, **options: program(
        "-m", "pair.onnx", "-c", "CpuAcc", *words.split(), **options
    )


@pytest.fixture
def echo(program, tmp_path):
    """Feeds a file of three values to a model that returns them."""

    def run(dtype, content):
        save_model(tmp_path / "echo.onnx", [("Identity", "x", "y")], dtype, [3])
        (tmp_path / "x.txt").write_bytes(content)
        return program("-m", "echo.onnx", "-c", "CpuRef", "-d", "x.txt")

    return run


def printed(result):
    """The lines of tensors, in order."""
    assert result.returncode == 0, result.stderr
    lines = re.findall(r"^(\S+): ((?:[-\d.]+ )+)$", result.stdout, re.MULTILINE)
    return [(name, [json.loads(word) for word in values.split()]) for name, values in lines]


def assert_refused(result, *phrases):
    assert result.returncode == 1, result.stdout
    assert result.stderr.startswith("Fatal: ")
    for phrase in phrases:
        assert phrase in result.stderr


SUM = ("sum", [11, 22.5, 27])
DIFFERENCE = ("difference", [-9, -17.5, -33])


def test_the_report_has_the_original_form(pair):
    result = pair("-d x.txt,y.txt")
    assert (result.returncode, result.stderr) == (0, "")
    assert re.sub(r"\d+\.\d\d ms", "T ms", result.stdout).splitlines() == [
        "Info: Optimization time: T ms",
        "===== Network Info =====",
        "Inputs in order:",
        "x, [1,3], Float32",
        "y, [1,3], Float32",
        "Outputs in order:",
        "sum, [1,3], Float32",
        "difference, [1,3], Float32",
        "",
        "difference: -9.000000 -17.500000 -33.000000 ",
        "sum: 11.000000 22.500000 27.000000 ",
        "Info: Inference time: T ms",
    ]


def test_names_order_the_inputs_and_choose_the_outputs(pair):
    assert printed(pair("-i y,x -d y.txt,x.txt -o sum,difference")) == [SUM, DIFFERENCE]
    assert printed(pair("-d x.txt,y.txt -o sum")) == [SUM]


def test_long_forms_mean_the_same(program, tmp_path):
    words = (
        "--model-path=pair.onnx --compute CpuAcc,CpuRef --compute=CpuAcc --input-name x,y "
        "--input-tensor-shape 1,3:1,3 --output-name=sum --input-tensor-data x.txt,y.txt "
        "--iterations 2 --write-outputs-to-file out.txt --do-not-print-output=false "
        "--visualize-optimized-model --event-based-profiling --number-of-threads 2 "
        "--enable-fast-math --fp16-turbo-mode"
    )
    assert printed(program(*words.split())) == [SUM, SUM]
    assert (tmp_path / "out.txt").exists()
    assert (tmp_path / "pair.dot").exists()


def test_iterations_take_sets_of_files_in_turn(pair, tmp_path):
    result = pair("-I 3 -d x.txt,y.txt,y.txt,x.txt -o difference -w first,second")
    assert printed(result) == [DIFFERENCE, ("difference", [9, 17.5, 33]), DIFFERENCE]
    assert result.stdout.count("Inference time") == 3
    assert (tmp_path / "first").read_text() == "difference, Float32 : -9 -17.5 -33 "
    assert (tmp_path / "second").read_text() == "difference, Float32 : 9 17.5 33 "


def test_quiet_runs_write_files_that_can_be_fed_back(pair):
    assert printed(pair("-N -d x.txt,y.txt -w difference.txt,sum.txt")) == []
    assert printed(pair("-d sum.txt,difference.txt -o difference")) == [
        ("difference", [20, 40, 60])
    ]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.exists()}


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("-w a,pair.onnx", "would replace 'pair.onnx'"),
        ("-w a,./y.txt", "would replace 'y.txt'"),
        ("-w hard,b", "would replace 'x.txt'"),
        ("-v", "'pair.dot' would replace 'pair.onnx'"),
        ("-w a,./a", "the same file"),
        ("-w old,missing/b", "cannot write"),
        ("-o sum -w a,old", "no iteration would write 'old'"),
    ],
)
def test_no_file_is_lost_or_left_among_another_runs(pair, tmp_path, words, phrase):
    (tmp_path / "hard").hardlink_to(tmp_path / "x.txt")
    (tmp_path / "pair.dot").symlink_to("pair.onnx")
    (tmp_path / "old").write_text("an earlier result")
    before = contents(tmp_path)
    assert_refused(pair(f"-d x.txt,y.txt {words}"), phrase)
    assert contents(tmp_path) == before


def test_external_data_is_not_written_over(program, tmp_path):
    model = onnx.load(tmp_path / "pair.onnx")
    model.graph.input.pop()
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((1, 3), "f4"), "y"))
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=True, location="m.dot", size_threshold=0
    )
    before = contents(tmp_path)
    for words in ("-v", "-i x -s 1,3 -w a,m.dot"):
        assert_refused(program("-m", "m.onnx", "-c", "CpuAcc", *words.split()), "would replace")
    assert contents(tmp_path) == before


def test_outputs_may_share_a_device(pair):
    assert printed(pair("-d x.txt,y.txt -w /dev/null,/dev/null")) == [DIFFERENCE, SUM]


@pytest.mark.parametrize("files", ["/dev/stdout,/dev/stdout", "log,/dev/stdout,log,log,log,log"])
def test_outputs_take_their_place_in_redirected_standard_output(pair, tmp_path, files):
    assert pair("-d x.txt,y.txt -w a,b").returncode == 0
    tensors = (tmp_path / "a").read_text() + (tmp_path / "b").read_text()
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        result = pair(f"-d x.txt,y.txt -N -I 2 -w {files}", stdout=log)
    assert result.returncode == 0, result.stderr
    before, *after_each = (tmp_path / "log").read_text().split(tensors)
    assert before.startswith("earlier\n")
    assert "Network Info" in before
    assert [text.count("Inference time") for text in after_each] == [1, 1]


def test_inputs_without_files_are_zeros(pair):
    result = pair("-o sum")
    assert printed(result) == [("sum", [0, 0, 0])]
    assert "zeros" in result.stderr


def test_shapes_fill_in_unknown_dimensions(program, tmp_path):
    save_model(tmp_path / "open.onnx", [("Neg", "x", "y")], "f4", ["rows", "columns"])
    result = program("-m", "open.onnx", "-c", "CpuAcc", "-i", "x", "-s", "3,1", "-d", "x.txt")
    assert printed(result) == [("y", [-1, -2.5, 3])]
    assert "y, [3,1], Float32" in result.stdout


def test_the_profile_is_printed_once_as_json(pair):
    assert "{" not in pair("-N").stdout
    text = pair("-N -e -I 2").stdout
    profile, end = json.JSONDecoder().raw_decode(text, text.index("{"))
    assert "sum_layer" in json.dumps(profile)
    assert "{" not in text[end:]


def test_the_graph_is_written_beside_the_model(pair, tmp_path):
    assert pair("-v").returncode == 0
    assert (tmp_path / "pair.dot").read_text().startswith("digraph")


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_quantized_tflite_model_takes_and_gives_integers(program, shared_data, tmp_path, backend):
    case = shared_data / "cases/core/kws_int8"
    np.savetxt(tmp_path / "sound.txt", np.load(case / "input_0.npy").ravel())
    result = program("-m", case / "model.tflite", "-c", backend, "-d", "sound.txt")
    [(_, values)] = printed(result)
    limit = json.loads((case / "case.json").read_text())["outputs"][0]["atol"]
    np.testing.assert_allclose(values, np.load(case / "output_0.npy").ravel(), atol=limit)
    assert re.search(
        r"\[1,12\], QAsymmS8 Quantization Offset: -128 Quantization scale: 0.0039", result.stdout
    )


def test_an_lstm_starts_each_run_from_zeros(program, shared_data, tmp_path):
    case = shared_data / "cases/broad/mnist_lstm_f32"
    np.savetxt(tmp_path / "digit.txt", np.load(case / "input_0.npy").ravel())
    result = program("-m", case / "model.tflite", "-c", "CpuAcc", "-d", "digit.txt", "-I", "2")
    first, second = printed(result)
    assert first == second


def test_open_dimensions_are_named_and_a_scalar_has_none(program, tmp_path):
    save_model(tmp_path / "open.onnx", [("Neg", "x", "y")], "f4", [1, "n"])
    assert_refused(program("-m", "open.onnx", "-c", "CpuAcc"), "input 'x'", "leaves open")
    save_model(tmp_path / "scalar.onnx", [("Exp", "x", "y")], "f4", [])
    assert printed(program("-m", "scalar.onnx", "-c", "CpuAcc")) == [("y", [1])]


def test_a_shape_that_a_model_cannot_take_is_refused(program, shared_data):
    words = [
        "-m",
        shared_data / "cases/core/kws_int8/model.tflite",
        "-c",
        "CpuAcc",
        "-i",
        "input_1",
    ]
    assert program(*words, "-s", "1,49,10,1").returncode == 0
    assert_refused(program(*words, "-s", "2,49,10,1"), "shape [1,49,10,1], not [2,49,10,1]")


@pytest.mark.parametrize(
    ("dtype", "content", "values"),
    [
        ("f4", b"\xef\xbb\xbf1\r\n2\r\n3\r\n", [1, 2, 3]),
        ("f4", b"\t+1.5e1,  .5:-2,\n\n", [15, 0.5, -2]),
        ("u1", b"0 255 1.28e+02", [0, 255, 128]),
        ("i1", b"-128 127 +5", [-128, 127, 5]),
        ("i4", b"-2147483648 16777217 0", [-(2**31), 2**24 + 1, 0]),
        ("i8", b"9007199254740993 -1 0", [2**53 + 1, -1, 0]),
        (
            "i8",
            b"+9223372036854775807 -9223372036854775808 9007199254740993.0",
            [2**63 - 1, -(2**63), 2**53 + 1],
        ),
        ("?", b"1 0 1", [1, 0, 1]),
        ("f4", b'"1.5";"2"\r\n-3;', [1.5, 2, -3]),
    ],
)
def test_text_is_read_exactly(echo, dtype, content, values):
    assert printed(echo(dtype, content)) == [("y", values)]


@pytest.mark.parametrize(
    ("dtype", "content", "phrase"),
    [
        ("f4", b"", "has 0 values, but the input 'x' takes 3"),
        ("f4", b"1 2", "has 2 values"),
        ("f4", b"1 2 3 4", "has 4 values"),
        ("f4", b"1 two 3", "value 2 of 'x.txt' is 'two'"),
        ("f4", b"1 2 3x", "'3x'"),
        ("f4", b"1 2 1e40", "'1e40'"),
        ("f4", "1 2 3".encode("utf-16"), "not ASCII or UTF-8"),
        ("u1", b"1 2 256", "'256'"),
        ("u1", b"1 2 -1", "'-1'"),
        ("i1", b"1 2 0.5", "'0.5'"),
        ("i4", b"1 2 nan", "'nan'"),
        ("i8", b"1 2 9223372036854775808", "cannot hold"),
        ("i8", b"1 2 -9223372036854775809", "cannot hold"),
        ("i8", b"1 2 9007199254740993.5", "cannot hold"),
        ("f4", b"1,5;2", "'1,5', which is not a plain number"),
        ("f4", b'"1,200",3', "not a plain number"),
        ("f4", b'1,"",3', "not a plain number"),
        ("?", b"1 0 2", "'2'"),
        ("f2", b"1 2 3", "Float16 tensors have no text form"),
    ],
)
def test_bad_text_is_refused(echo, dtype, content, phrase):
    assert_refused(echo(dtype, content), phrase)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("-i x,z", "no input 'z', only 'x', 'y'"),
        ("-i x", "all 2 of the model's inputs"),
        ("-i x,x", "named twice"),
        ("-o total", "no output 'total'"),
        ("-d x.txt", "1 input files do not make whole sets for 2 inputs"),
        ("-d x.txt,missing.txt", "cannot read the input file 'missing.txt'"),
        ("-d x.txt,.", "cannot read the input file '.'"),
        ("-w a,b,c", "3 output files"),
        ("-d x.txt,y.txt -w missing/a,b", "cannot write the output file 'missing/a'"),
        ("-s 1,3", "one shape for each name"),
        ("-i x,y -s 1,three:1,3", "not 'three'"),
        ("-I 0", "--iterations takes whole numbers from 1"),
        ("--number-of-threads=-1", "not '-1'"),
        ("-c Npu", "'Npu' is not a back end"),
        ("-m missing.onnx", "no model file 'missing.onnx'"),
        ("-m x.txt", "does not end in .tflite"),
        ("--unheard-of", "--unheard-of"),
    ],
)
def test_wrong_usage_is_refused(pair, words, phrase):
    assert_refused(pair(words), phrase)


@pytest.mark.parametrize("extension", ["tflite", "onnx", "armnn"])
def test_a_file_that_is_no_model_is_refused(pair, tmp_path, extension):
    (tmp_path / f"text.{extension}").write_text("This is no model.")
    assert_refused(pair(f"-m text.{extension}"), f"'text.{extension}': it is text")


def test_the_model_and_the_back_end_are_required(program):
    assert_refused(program("-m", "pair.onnx"), "--compute")
    assert_refused(program("-c", "CpuRef"), "--model-path")


@pytest.mark.parametrize("words", [[], ["-h"], ["--help"]])
def test_help_lists_the_flags(program, words):
    result = program(*words)
    assert result.returncode == 0
    assert "--input-tensor-data" in result.stdout


@pytest.mark.parametrize(("flag", "advice"), REPLACED_FLAGS.items())
def test_other_flags_name_what_replaces_them(pair, flag, advice):
    for words in (flag, f"{flag} 1 -N", f"{flag} -N"):
        assert_refused(pair(words), flag, "is not supported", advice)


def test_all_replaced_flags_are_named_at_once(pair):
    assert_refused(pair("--model-format=onnx-binary --tuning-level 2"), "extension", "--tune")
