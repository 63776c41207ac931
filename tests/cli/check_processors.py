"""Processors that this machine only emulates. `scripts/test arm x86` builds for them and runs this.

Each must use exactly the instruction sets that it is listed with, and give the same integers as the
native build does.
"""

import json
import os
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
from cli_support import DIGITS, ROOT, node, save_model
from published_cases import CORE_CASES, assert_recorded, load_inputs

ARM = "qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu"
KERNEL_SUITES = (
    "ByteProducts Conversions Convolutions CpuBackend Elementwise EveryBackend Fusion Indexing "
    "Logic MatMuls Movement Pooling ProductTable RecurrentLayers Reductions Resize Softmax Strips "
    "Types Views"
)
# For an instruction set that changes only the 8-bit products of the one before it.
PRODUCT_SUITES = "ByteProducts Convolutions Fusion MatMuls ProductTable Strips"


@dataclass(frozen=True)
class Processor:
    build: str
    emulator: str
    sets: str
    # The sets that the harness takes here, and not on another of these processors.
    own_sets: str
    suites: str = KERNEL_SUITES

    def run(self, program, *arguments, **variables):
        words = [*self.emulator.split(), ROOT / "build" / self.build / program, *arguments]
        done = subprocess.run(
            [str(word) for word in words],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


PROCESSORS = {
    "arm_a53": Processor("aarch64-test", f"{ARM} cortex-a53", "portable neon", "neon"),
    "arm_a76": Processor(
        "aarch64-test", f"{ARM} cortex-a76", "portable neon neon_dot", "neon_dot", PRODUCT_SUITES
    ),
    "arm_max": Processor(
        "aarch64-test",
        f"{ARM} max",
        "portable neon neon_dot neon_i8mm",
        "neon_i8mm",
        PRODUCT_SUITES,
    ),
    # The first x86-64 processors had SSE2 and no more.
    "x86_without_avx": Processor("test", "qemu-x86_64 -cpu Opteron_G1", "portable", "portable"),
    "x86_simde": Processor(
        "simde", "", "portable avx2 avx_vnni avx512 avx512_vnni", "avx_vnni avx512 avx512_vnni"
    ),
}


@pytest.fixture(params=PROCESSORS)
def processor(request):
    return PROCESSORS[request.param]


@pytest.fixture
def run_there(processor, tmp_path):
    def run(model, inputs, *arguments):
        words = ["run", model, "--strict", "--output-dir", tmp_path / "there", *arguments]
        for index, array in enumerate(inputs):
            np.save(tmp_path / f"input_{index}.npy", array)
            words += ["--input", tmp_path / f"input_{index}.npy"]
        processor.run("tenon", *words)
        count = len(list(tmp_path.glob("there/output_*.npy")))
        return [np.load(tmp_path / f"there/output_{index}.npy") for index in range(count)]

    return run


def test_the_best_set_is_chosen(processor):
    (cpu,) = (line for line in processor.run("tenon", "devices").split("\n") if line[:4] == "cpu ")
    assert cpu.split()[-1] == processor.sets.split()[-1]


def test_the_harness_passes(processor):
    suites = ":".join(f"{suite}.*" for suite in processor.suites.split())
    words = ["tests/tenon_api_tests", f"--gtest_filter={suites}"]
    text = processor.run(*words, TENON_EXPECTED_ISAS=processor.own_sets)
    assert f"from {len(processor.suites.split())} test suites ran" in text


def test_the_command_checks_every_set(processor):
    found = json.loads(processor.run("tenon", "bench", "--kernels", "--json"))["instruction_sets"]
    assert [entry["name"] for entry in found] == processor.sets.split()


def test_digits_get_the_native_scores(run_there, run_model):
    images = [np.random.default_rng(0).uniform(0, 1, (5, 1, 8, 8)).astype("f4")]
    (native,) = run_model(DIGITS / "model.onnx", images)
    np.testing.assert_allclose(run_there(DIGITS / "model.onnx", images)[0], native, atol=1e-5)


def integer_model(path, dtype):
    """Layers between quantize and dequantize pairs. Every quantized tensor is an output."""
    random = np.random.default_rng(1)
    middle = 0 if dtype == "i1" else 128
    nodes, constants, outputs = [], {"size": np.array([1, 40, 14, 14])}, {}

    def real(name, scale, zero):
        constants.update({f"{name}_s": np.float32(scale), f"{name}_z": np.array(zero, dtype)})
        nodes.append(node("DequantizeLinear", [name, f"{name}_s", f"{name}_z"], f"{name}_r"))
        return f"{name}_r"

    def weights(*shape):
        name = f"w{len(constants)}"
        constants[name] = random.integers(middle - 128, middle + 128, shape).astype(dtype)
        return real(name, 0.015 / np.sqrt(np.prod(shape[1:])), middle and middle - 3)

    def layer(kind, *inputs, scale=0.03, **attributes):
        name = f"t{len(nodes)}"
        nodes.append(node(kind, inputs, f"{name}_f", **attributes))
        nodes.append(node("QuantizeLinear", [f"{name}_f", f"{name}_s", f"{name}_z"], name))
        outputs[name] = dtype
        return real(name, scale, middle + random.integers(-20, 20))

    x = layer("Conv", real("x", 0.015, middle), weights(40, 3, 3, 3), strides=[2, 2])
    y = layer("Conv", x, weights(40, 40, 3, 3), pads=[1] * 4)
    y = layer("Conv", layer("HardSwish", y), weights(40, 1, 5, 5), group=40, pads=[2] * 4)
    gate = layer("Sigmoid", layer("GlobalAveragePool", y), scale=0.01)
    y = layer("Add", layer("Mul", y, gate), x)
    y = layer("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2])
    y = layer("Resize", layer("Tanh", y, scale=0.01), "", "", "size", mode="linear", scale=0.01)
    y = layer("ConvTranspose", y, weights(40, 6, 2, 2), strides=[2, 2])
    layer("Softmax", layer("MatMul", y, weights(28, 37)), scale=0.002)
    shape = (1, 3, 41, 41)
    image = random.integers(middle - 128, middle + 128, shape).astype(dtype)
    return save_model(path, nodes, {"x": (dtype, shape)}, outputs, constants), image


@pytest.mark.parametrize("dtype", ["i1", "u1"])
def test_integer_layers_give_the_native_bits(run_there, run_model, tmp_path, dtype):
    model, image = integer_model(tmp_path / "model.onnx", dtype)
    for there, native in zip(run_there(model, [image]), run_model(model, [image]), strict=True):
        assert np.unique(native).size > 3
        np.testing.assert_array_equal(there, native)


@pytest.mark.parametrize("case", CORE_CASES)
def test_published_models_match(run_there, run_model, shared_data, case):
    model = next((shared_data / "cases/core" / case).glob("model.*"))
    outputs = run_there(model, load_inputs(model))
    assert_recorded(model, outputs)
    if case.endswith("int8"):
        for there, native in zip(outputs, run_model(model, load_inputs(model)), strict=True):
            np.testing.assert_array_equal(there, native)
