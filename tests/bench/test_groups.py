"""The benchmark's groups and its start-up mode, on tiny stand-ins. Nothing depends on a time."""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

pytestmark = pytest.mark.long

PARTS = [f"{kind}_{layer}" for layer in range(6) for kind in ("keys", "values")]
ERROR = r"\d\.\de[-+]\d+"


def save(path, text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def save_encoder(path, ending="y = Identity(mixed)"):
    """Its inputs are not in the order in which the benchmark makes them."""
    inputs = ", ".join(
        f"int64[b, n] {x}" for x in ("token_type_ids", "input_ids", "attention_mask")
    )
    text = f"""encoder ({inputs}) => (float[b, n, 4] y) {{
        masked = Mul(input_ids, attention_mask)
        ids = Add(masked, token_type_ids)
        embedded = Gather(table, ids)
        mixed = MatMul(embedded, weights)
        {ending}
    }}"""
    return save(path, text, table=normal(30000, 4), weights=normal(4, 4))


@pytest.fixture
def encoders(tmp_path):
    save_encoder(tmp_path / "models/minilm.onnx")
    rounding = "q, s, z = DynamicQuantizeLinear(mixed) y = DequantizeLinear(q, s, z)"
    save_encoder(tmp_path / "models/minilm_quantized.onnx", rounding)


@pytest.fixture
def decoder(tmp_path):
    """Each cache grows by the token's embedding, and the logits depend on all of the first."""
    inputs = ", ".join(f"float[1, 12, past, 64] past_{part}" for part in PARTS)
    outputs = ", ".join(f"float[1, 12, total, 64] present_{part}" for part in PARTS)
    growth = " ".join(f"present_{part} = Concat <axis = 2> (past_{part}, entry)" for part in PARTS)
    text = f"""decoder (int64[1, 1] tokens, int64[1, total] mask, int64[1, 1] positions, {inputs})
        => (float[1, 12, 1, 5] logits, {outputs}) {{
        embedded = Gather(table, tokens)
        shape = Constant <value_ints = [1, 12, 1, 64]> ()
        entry = Expand(embedded, shape)
        {growth}
        mean = ReduceMean <axes = [2]> (present_keys_0)
        logits = MatMul(mean, weights)
    }}"""
    path = tmp_path / "models/distilgpt2.torchscript.onnx"
    save(path, text, table=normal(50000, 1), weights=normal(64, 5))


@pytest.fixture
def accumulator(tmp_path):
    """A case with the name and the ports of a published stream. It sums its signal."""
    folder = tmp_path / "cases/broad/dtln1"
    text = """sum (float[1, 10] x, float[1, 10] state) => (float[1, 10] y, float[1, 10] next) {
        next = Add(x, state)
        y = Neg(next)
    }"""
    save(folder / "model.onnx", text)
    signal = normal(1, 10)
    arrays = {"input_0": signal, "input_1": 0 * signal, "output_0": -signal, "output_1": signal}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "case.json").write_text(json.dumps({"outputs": [{"atol": 1e-4}] * 2}))
    return folder


class Played:
    """A model with its script, and the benchmark's own way to play and to judge it."""

    def __init__(self, bench_module, settings, name):
        self.module, self.settings = bench_module, settings
        suite = bench_module("models.suite")
        (self.model,), _ = suite.choose_models([name], settings.models)
        self.report = suite.inspect(self.model, settings.build / "tenon")
        self.script = bench_module("models.inputs").make_script(self.model, self.report)
        self.tenon = bench_module("peers.runtimes").TENON

    def outputs(self, runtime=None):
        arguments = (self.model.path, self.script, self.settings)
        return self.module("measures.checks").outputs_of(runtime or self.tenon, *arguments)

    def accepts(self, outputs):
        result = self.module("measures.turns").Result(self.tenon, outputs=outputs)
        arguments = (self.model, self.report, self.script, [result], self.settings)
        self.module("measures.checks").check_results(*arguments)
        assert result.accuracy
        return not result.is_over_tolerance()


@pytest.fixture
def play(bench_module, build_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(bench_module("models.suite"), "TEST_DATA", tmp_path)
    settings = bench_module("measures.turns").Settings(build_folder, 1, 0, tmp_path / "models")
    return lambda name: Played(bench_module, settings, name)


def rows(result):
    return [line.split(" | ") for line in result.stdout.splitlines() if line.startswith("| `")]


def test_names_narrow_a_group(benchmark, encoders):
    result = benchmark("--group", "encoders", "*_128")
    assert result.returncode == 0, result.stdout + result.stderr
    assert [row[0] for row in rows(result)] == ["| `minilm_128`", "| `minilm_quantized_128`"]
    assert re.search(rf"quantized_128 +\| Tenon .* {ERROR} stage by stage \|", result.stdout)
    assert re.search(r"geometric mean [\d.]+x, lowest [\d.]+x, over 2 of 2", result.stdout)


def test_a_name_from_outside_the_group_is_refused(benchmark):
    result = benchmark("--group", "decoding", "resnet18")
    assert result.returncode == 1
    assert "resnet18: the group decoding has only distilgpt2" in result.stderr


def test_a_file_that_is_not_the_published_model_is_refused(benchmark, tmp_path):
    save(tmp_path / "models/minilm.onnx", "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    result = benchmark("minilm_16")
    assert result.returncode == 1
    assert "other inputs or outputs than the published model" in result.stderr


def test_a_quantized_encoder_may_be_off_by_its_own_rounding_and_no_more(play, encoders):
    played = play("minilm_quantized_128")
    (output,) = played.outputs()
    step = np.diff(np.unique(output)).min()
    some = np.arange(4) == 0
    assert played.accepts([output + 0.9 * step * some])
    assert not played.accepts([output + 1.1 * step * some])
    assert not played.accepts([output + 0.9 * step])


def test_a_stream_carries_its_state_in_every_runtime(play, accumulator, bench_module):
    played = play("dtln1")
    signals = [call["x"] for call in played.script.calls]
    assert len(signals) == 32 and not np.array_equal(signals[0], signals[1])
    for runtime in (played.tenon, bench_module("peers.runtimes").PEERS[0]):
        np.testing.assert_allclose(played.outputs(runtime), -np.cumsum(signals, 0), atol=1e-5)


def test_every_step_of_a_stream_is_checked(play, accumulator):
    played = play("dtln1")
    outputs = played.outputs()
    assert played.accepts(outputs)
    assert not played.accepts([*outputs[:-1], outputs[-1] + 1e-3])
    assert not played.accepts([-call["x"] for call in played.script.calls])
    np.save(accumulator / "output_0.npy", np.ones((1, 10), "f4"))
    assert not played.accepts(outputs)


def test_the_small_group_measures_the_models_that_are_there(benchmark, accumulator):
    result = benchmark("--group", "small", "--threads", "2")
    assert result.returncode == 0, result.stdout + result.stderr
    assert [row[0] for row in rows(result)] == ["| `dtln1`"]
    assert "Skipping kws_int8, " in result.stderr


def test_decoding_grows_the_cache_by_a_token_a_call(play, decoder):
    played = play("distilgpt2.torchscript")
    embedded = normal(50000)[[call["tokens"].item() for call in played.script.calls]]
    means = np.cumsum(embedded) / np.arange(1, 65)
    logits = np.array(played.outputs())[:, 0, 0, 0]
    np.testing.assert_allclose(logits, np.outer(means, normal(64, 5).sum(0)), atol=1e-4)


def test_decoding_reports_the_traffic_of_weights_but_not_of_tables(benchmark, decoder):
    result = benchmark("--group", "decoding")
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(rf"\| Tenon .*\| {ERROR} \|", result.stdout)
    assert re.search(
        r"reads 0.00128 MB of weights a token.* \d+% of the [\d.]+ GB/s", result.stdout
    )


def test_a_long_script_is_played_in_turns_that_leave_out_no_call(play, encoders, bench_module):
    script = play("minilm_sentences").script
    lengths = [call["input_ids"].shape[1] for call in script.calls]
    assert (len(lengths), min(lengths), max(lengths)) == (500, 4, 256)
    made = []
    turns = bench_module("measures.worker").play_in_pieces(
        lambda call: made.append(id(call)), script
    )
    assert [next(turns) is None for _ in range(32)] == [True] * 31 + [False]
    assert made == [id(call) for call in script.calls]


def test_changing_shapes_are_checked_and_memory_is_reported(benchmark, encoders):
    result = benchmark("--group", "shapes")
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(rf"minilm_sentences +\| Tenon .*\| {ERROR} \|", result.stdout)
    assert re.search(r"memory is flat: .* after 1,000 shapes.* after 10,000", result.stdout)


def test_memory_that_grows_with_each_shape_is_not_flat(bench_module, build_folder):
    call = "describe_growth(range(1, 41), 100, plan_cache_size=9999)"
    turns = bench_module("measures.turns")
    environment = turns.Settings(build_folder, 1, 0, None).environment()
    # In a new process, which has no freed memory to reuse.
    result = subprocess.run(
        [sys.executable, "-c", f"from measures.shape_memory import describe_growth; print({call})"],
        cwd=bench_module("models.suite").ROOT / "bench",
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "memory is NOT flat" in result.stdout


@pytest.fixture
def large(tmp_path):
    """It has 12 MB of weights, and reads them all."""
    text = "g (float[1, 3000] x) => (float[1, 1000] y) { y = MatMul(x, weights) }"
    return save(tmp_path / "large.onnx", text, weights=normal(3000, 1000))


def test_start_up_has_every_model_and_memory_has_the_large_ones(benchmark, accumulator, large):
    result = benchmark("--start-up", "dtln1", large)
    assert result.returncode == 0, result.stdout + result.stderr
    assert [row[0] for row in rows(result)] == ["| `dtln1`", f"| `{large}`", f"| `{large}`"]
    checked = re.findall(rf"\| Tenon(.*?) +\|.*\| {ERROR} \|", result.stdout)
    assert checked == ["", ", warm cache", "", ", warm cache", ", prefer_memory"]
    _, tenon, _, onnx_runtime, *_ = rows(result)[-1]
    assert float(tenon.split()[0]) > 6 and float(onnx_runtime) > 12


def test_a_wrong_first_result_fails_the_start_up(benchmark, accumulator):
    np.save(accumulator / "output_0.npy", np.ones((1, 10), "f4"))
    result = benchmark("--start-up", "--group", "small")
    assert result.returncode == 1
    assert rows(result)[0][1].endswith("†")


def test_each_interface_is_timed_and_checked(benchmark, accumulator):
    result = benchmark("--interfaces", "dtln1", "tiny_tflite")
    assert result.returncode == 0, result.stdout + result.stderr
    checked = re.findall(rf"^\| (\w+) +\| (.*?) +\|.*\| {ERROR} \|", result.stdout, re.MULTILINE)
    own = ["C++", "C", "Tenon", "engine.run"]
    assert [way for name, way in checked if name == "dtln1"] == [
        *own,
        *("compat.onnxruntime", "ONNX Runtime"),
    ]
    assert [way for name, way in checked if name == "tiny_tflite"] == [
        *own,
        *("compat.litert", "compat.litert, signature", "LiteRT, signature"),
    ]
    assert re.search(r"- compat.litert: geometric mean [\d.]+x", result.stdout)


def test_a_wrong_output_fails_every_interface(benchmark, accumulator):
    np.save(accumulator / "output_0.npy", np.ones((1, 10), "f4"))
    result = benchmark("--interfaces", "dtln1")
    assert result.returncode == 1
    assert [cell.endswith("†") for cell in rows(result)[0][1:6]] == [True] * 5


def test_a_qdq_model_is_judged_layer_by_layer(play, tmp_path, bench_module, monkeypatch):
    text = """g (float[1, 2000] x) => (float[1, 2000] y) {
        q = QuantizeLinear(x, step, zero)
        first = DequantizeLinear(q, step, zero)
        bent = Sigmoid(first)
        r = QuantizeLinear(bent, step, zero)
        y = DequantizeLinear(r, step, zero)
    }"""
    save(tmp_path / "models/resnet50_int8.onnx", text, step=np.float32(0.04), zero=np.uint8(128))
    played, checks = play("resnet50_int8"), bench_module("measures.checks")
    outputs, outputs_of = played.outputs(), checks.outputs_of
    assert played.accepts(outputs)

    def with_a_biased_layer(runtime, *arguments):
        results = outputs_of(runtime, *arguments)
        return [*results[:-1], results[-1] + 1] if runtime is played.tenon else results

    monkeypatch.setattr(checks, "outputs_of", with_a_biased_layer)
    assert not played.accepts(outputs)


def test_a_qdq_model_may_be_off_by_a_step_here_and_there(play, tmp_path):
    text = """g (float[1, 2000] x) => (float[1, 2000] y) {
        step = Constant <value_float = 0.04> ()
        zero = Constant <value = uint8 {128}> ()
        q = QuantizeLinear(x, step, zero)
        y = DequantizeLinear(q, step, zero)
    }"""
    played = play(str(save(tmp_path / "qdq.onnx", text)))
    (output,) = played.outputs()
    some = np.arange(2000) % 10 == 0
    assert played.accepts([output + 0.04 * some])
    assert not played.accepts([output + 0.12 * some])
    assert not played.accepts([output + 0.04])
