"""Tenon against Arm NN 20.08, through layer_cases.cpp as compiled against each.

A missing Arm NN is a failure.
"""

import subprocess
from fnmatch import fnmatch

import numpy as np
import pytest

BACKENDS = ["CpuRef", "CpuAcc"]

# All that 20.08's CpuRef runs. It has no Merge, QuantizedLstm, StandIn or Switch.
LAYERS = (
    "Activation Addition ArgMinMax BatchNormalization BatchToSpaceNd Comparison Concat Constant "
    "Convolution2d DepthToSpace DepthwiseConvolution2d Dequantize DetectionPostProcess Division "
    "ElementwiseUnary Fill Floor FullyConnected Gather InstanceNormalization L2Normalization "
    "LogSoftmax Lstm Maximum Mean Minimum Multiplication Normalization Pad Permute Pooling2d Prelu "
    "QLstm Quantize Rank Reshape Resize Slice Softmax SpaceToBatchNd SpaceToDepth Splitter Stack "
    "StridedSlice Subtraction Transpose TransposeConvolution2d"
)


def load_arrays(folder, kind="output"):
    count = len(list(folder.glob(f"{kind}_*.npy")))
    return [np.load(folder / f"{kind}_{index}.npy") for index in range(count)]


def load_results(folder):
    if (folder / "error.txt").exists():
        raise RuntimeError((folder / "error.txt").read_text())
    return load_arrays(folder)


def assert_agree(actual, expected):
    """Floats within 1e-5 of the largest, quantized values within a step, and the rest exactly."""
    assert len(actual) == len(expected) > 0
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"output {index}"
        if theirs.dtype.kind == "f":
            limit = 1e-5 * np.abs(theirs).max()
        else:
            limit = 1 if theirs.dtype.name in ("uint8", "int8", "int16") else 0
        error = np.abs(ours.astype("f8") - theirs).max()
        assert error <= limit, f"output {index} is off by {error:g}"


def quantize(values, scale, zero, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(values / scale) + zero, limits.min, limits.max).astype(dtype)


def stacked(folder):
    """20.08 copies four bytes for each element when it stacks on the first axis, and overruns."""
    return [np.stack(load_arrays(folder, "input"))]


def normalized_in_space(folder):
    """CpuRef takes the image to be NCHW, whatever its layout."""
    [image] = load_arrays(folder, "input")
    squares = np.pad(image**2, [(0, 0), (1, 1), (1, 1), (0, 0)])
    sums = np.lib.stride_tricks.sliding_window_view(squares, (3, 3), (1, 2)).sum((-2, -1))
    return [image / (1.5 + 0.2 * sums) ** 0.75]


def requantized(folder):
    """CpuRef's Normalization stores its result with the scale of its input. Both zeros are 102."""
    [result] = load_results(folder)
    return [quantize(result - 102.0, 2, 102, "u1")]


def first_and_third_box(_folder):
    """In 20.08 a box that was suppressed still suppresses others. Later releases mend that."""
    boxes, classes, scores = np.zeros((1, 9, 4), "f4"), *np.zeros((2, 1, 9), "f4")
    boxes[0, :2] = [[-0.5, -0.5, 0.5, 0.5], [-0.5, 0.5, 0.5, 1.5]]
    classes[0, :2] = 1
    scores[0, :2] = [0.75, 0.25]
    return [boxes, classes, scores, np.array([2], "f4")]


def float_lstm(folder):
    """The first output is working memory: Arm NN leaves its gates there, and Tenon gives zeros.

    CpuRef adds a projection with no bias to whatever is in its output, so zeros stand in for none.
    """
    scratch, *rest = load_arrays(folder.with_name(folder.name.replace("+unbiased", "+zeros")))
    return [np.zeros_like(scratch), *rest]


def lstm_without_activation(folder):
    """With no activation, CpuRef gates the candidate where it should gate the cell state."""
    scratch, state, cell, _ = load_results(folder)
    candidate = scratch.reshape(4, *cell.shape)[1]
    state = state / candidate * cell
    return [np.zeros_like(scratch), state, cell, state]


def float_lstm_quantized(folder):
    """CpuRef's QLstm ignores the gates' biases unless it normalizes, and rounds after every term.

    So the standard is Arm NN's float Lstm on the same real values.
    """
    twin = folder.with_name(folder.name.replace("QAsymmS8", "Float32"))
    _, state, cell, _ = float_lstm(twin)
    state = quantize(state, 1 / 120, 3, "i1")
    return [state, quantize(cell, 1 / 512, 0, "i2"), state]


# Where Tenon is meant to differ: what gives the right results, from the folder of Arm NN's.
# The first pattern that matches is taken.
CORRECTIONS = {
    "DetectionPostProcess-chained-*": first_and_third_box,
    "Lstm-*-activation0-*": lstm_without_activation,
    "Lstm-*-Float32": float_lstm,
    "Lstm-*-QAsymmS8": float_lstm_quantized,
    "Normalization-twice-the-scale-*": requantized,
    "Normalization-within3-NHWC-*": normalized_in_space,
    "Stack-axis0-QAsymm*": stacked,
}

# 20.08's serializer crashes on an Lstm with an input gate and no peepholes, or with a projection
# and no bias. The Stack has crashed before it gets there.
NOT_SERIALIZED = [
    "Lstm-full-Float32",
    "Lstm-full-norm-Float32",
    "Lstm-full-projection-Float32",
    "Lstm-full-projection-norm-Float32",
    "Lstm-*+unbiased-*",
    "Stack-axis0-QAsymm*",
]

# 20.08's serializer writes SoftReLu as Sigmoid, and no axis for Softmax. These files must give what
# Arm NN's own deserializer makes of them.
SERIALIZED_WRONGLY = ["Activation-SoftReLu-*", "Softmax-beta-axis*"]

# The TFLite models of the core set that 20.08 loads. It refuses deeplabv3_dm05_uint8 (ARG_MAX), the
# two with float16 weights, and person_detect_int8 (the axis of a bias); Debian has no ONNX parser.
MODELS = [
    "anomaly_int8",
    "kws_int8",
    "micro_speech_int8",
    "mobilenet_v2_int8",
    "mobilenet_v2_uint8",
    "resnet8_f32",
    "resnet8_int8",
    "vww_f32",
]


def matches(name, patterns):
    return any(fnmatch(name, pattern) for pattern in patterns)


def assert_all(names, check):
    """Reports every case that fails, and not only the first."""
    failures = {}
    for name in names:
        try:
            check(name)
        except (AssertionError, RuntimeError) as error:
            failures[name] = str(error).splitlines()[0]
    assert names
    assert failures == {}


class Results:
    """Runs the two programs when their results are first asked for."""

    def __init__(self, programs, temporary):
        self.programs = programs
        self.temporary = temporary
        self.folders = {}
        self.names = self.call("arm", "list").split()

    def call(self, side, *words):
        program = self.programs / f"layer_cases_{side}"
        assert program.exists(), f"build {program.name}; Arm NN's needs libarmnn-dev 20.08"
        done = subprocess.run([program, *words], capture_output=True, text=True, timeout=1200)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def made(self, side, command, backend, *models):
        key = (side, command, backend, *models)
        if key not in self.folders:
            folder = self.temporary.mktemp(f"{side}_{command}_{backend}")
            self.call(side, command, backend, folder, *models)
            self.folders[key] = folder
        return self.folders[key]

    def built(self, side, backend="CpuRef"):
        return self.made(side, "build", backend)

    def read(self, side, backend, writer, patterns=("*",)):
        """What one side's deserializer gives for the files of a side's serializer."""
        files = sorted(self.built(writer).glob("*/model.armnn"))
        files = [file for file in files if matches(file.parent.name, patterns)]
        return self.made(side, "run", backend, *files)

    def expected(self, name):
        folder = self.built("arm") / name
        for pattern, correct in CORRECTIONS.items():
            if fnmatch(name, pattern):
                return correct(folder)
        return load_arrays(folder) if matches(name, NOT_SERIALIZED) else load_results(folder)

    def expected_of_file(self, name):
        if matches(name, SERIALIZED_WRONGLY):
            return load_results(self.read("arm", "CpuRef", "arm", SERIALIZED_WRONGLY) / name)
        return self.expected(name)

    def of(self, layer, but=()):
        return [name for name in self.names if layer_of(name) == layer and not matches(name, but)]


def layer_of(name):
    return "QLstm" if fnmatch(name, "Lstm-*-QAsymmS8") else name.split("-")[0]


@pytest.fixture(scope="module")
def results(build_folder, tmp_path_factory):
    return Results(build_folder / "tests/compat", tmp_path_factory)


def test_every_layer_type_has_cases(results):
    assert {layer_of(name) for name in results.names} == set(LAYERS.split())
    assert len(set(results.names)) == len(results.names)


def test_arm_nn_fails_only_where_it_is_known_to(results):
    failed = {path.parent.name for path in results.built("arm").glob("*/error.txt")}
    # An overrun need not crash.
    failed |= {name for name in results.names if fnmatch(name, "Stack-axis0-QAsymm*")}
    assert failed == {name for name in results.names if matches(name, NOT_SERIALIZED)}


@pytest.mark.parametrize("pattern", [key for key in CORRECTIONS if not key.startswith("Stack")])
def test_each_correction_is_needed(results, pattern):
    name = next(name for name in results.names if fnmatch(name, pattern))
    theirs, corrected = load_arrays(results.built("arm") / name), results.expected(name)
    with pytest.raises(AssertionError, match="is off by"):
        assert_agree(theirs, corrected)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("layer", LAYERS.split())
def test_built_networks_agree(results, layer, backend):
    ours = results.built("tenon", backend)
    assert_all(
        results.of(layer),
        lambda name: assert_agree(load_results(ours / name), results.expected(name)),
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("layer", LAYERS.split())
def test_arm_nn_files_agree_through_the_deserializer(results, layer, backend):
    ours = results.read("tenon", backend, "arm")
    assert_all(
        results.of(layer, but=NOT_SERIALIZED),
        lambda name: assert_agree(load_results(ours / name), results.expected_of_file(name)),
    )


@pytest.mark.parametrize("layer", LAYERS.split())
def test_arm_nn_files_agree_through_the_command(results, run_model, layer):
    def check(name):
        folder = results.built("arm") / name
        outputs = run_model(folder / "model.armnn", load_arrays(folder, "input"))
        assert_agree(outputs, results.expected_of_file(name))

    assert_all(results.of(layer, but=NOT_SERIALIZED), check)


@pytest.mark.parametrize("layer", LAYERS.split())
def test_files_that_tenon_writes_read_back_unchanged(results, layer):
    def check(name):
        before = load_results(results.built("tenon") / name)
        after = load_results(copies / name)
        assert_agree(after, before)
        assert all(map(np.array_equal, after, before))

    copies = results.read("tenon", "CpuRef", "tenon")
    assert_all(results.of(layer), check)


def test_execute_network_runs_a_file_of_arm_nn(results, build_folder, tmp_path):
    folder = results.built("arm") / "Convolution2d-strided-NCHW-QAsymmU8"
    np.savetxt(tmp_path / "in", np.load(folder / "input_0.npy").ravel(), "%d")
    words = ["-m", folder / "model.armnn", "-c", "CpuAcc", "-d", "in", "-w", "out", "-N"]
    subprocess.run([build_folder / "ExecuteNetwork", *words], cwd=tmp_path, check=True)
    heading, values = (tmp_path / "out").read_text().split(" : ")
    [expected] = load_results(folder)
    assert heading == "output_0, QAsymmU8"
    assert_agree([np.array(values.split(), "u1").reshape(expected.shape)], [expected])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", MODELS)
def test_core_models_agree(results, shared_data, case, backend):
    model = shared_data / "cases/core" / case / "model.tflite"
    theirs = load_results(results.made("arm", "run", "CpuRef", model) / case)
    ours = load_results(results.made("tenon", "run", backend, model) / case)
    if case == "mobilenet_v2_int8":
        # Arm NN computes in floats, and drifts four steps from TensorFlow Lite over the layers.
        recorded = load_arrays(model.parent)
        assert np.abs(theirs[0].astype(int) - recorded[0]).max() > 1
        assert ours[0].argmax() == theirs[0].argmax()
        theirs = recorded
    assert_agree(ours, theirs)
