"""A warm start trusts the times of files, and reads neither weights nor sealed entries."""

import ctypes
import os
import platform
import shutil
import time

import numpy as np
import onnx
import pytest
import weighted_models as models
from cache_folders import assert_served, entries, result
from numpy.testing import assert_allclose, assert_array_equal
from warm_starts import assert_warm_start_reads_no_weight, bytes_read, require_stamps

import tenon as tn


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new" / "cache"


@pytest.fixture
def stamps(tmp_path):
    require_stamps(tmp_path)


def table_and_product(path):
    """Saves a model with 8 MiB of weights, and returns an input for it."""
    graph = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 20]>
        g (int64[N] x) => (float[N, 1024] y) { e = Gather(table, x) y = MatMul(e, weights) }""")
    for name in ("table", "weights"):
        values = np.random.default_rng(len(name)).standard_normal((1024, 1024), np.float32)
        graph.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(graph, path)
    return np.arange(1024)


def computed(body, **weights):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        g (float[1, 512] x) => (float[?, ?] y) {{ {body} }}""")
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def small_layers(count):
    body = " ".join(f"t{k + 1} = MatMul(t{k}, w{k})" for k in range(count))
    sizes = [512, *[100] * count]
    weights = {f"w{k}": models.normal(sizes[k], 100) / 10 + k / 1000 for k in range(count)}
    return computed(f"t0 = Identity(x) {body} y = Identity(t{count})", **weights)


def in_four_bits(block_size):
    model = computed(
        f"w = DequantizeLinear<axis=0, block_size={block_size}>(codes, scales) y = MatMul(x, w)",
        scales=models.normal(512 // block_size, 2048),
    )
    codes = np.random.default_rng(1).bytes(512 * 1024)
    tensor = onnx.helper.make_tensor("codes", onnx.TensorProto.INT4, [512, 2048], codes, raw=True)
    model.graph.initializer.append(tensor)
    return model


def joined(order):
    a = models.normal(512, 512)
    return computed(f"w = Concat<axis=1>({order}) y = MatMul(x, w)", a=a, b=-a)


def mapped_by(function):
    return computed(f"w = {function}(a) y = MatMul(x, w)", a=models.normal(512, 512))


def from_a_stack(index):
    stack = models.normal(2, 512, 512)
    return computed("w = Gather(a, i) y = MatMul(x, w)", a=stack, i=np.array(index))


def half_of(name):
    body = f"p, q = Split<axis=1, num_outputs=2>(a) y = MatMul(x, {name})"
    return computed(body, a=models.normal(512, 1024))


def fake_quantized(scale):
    body = "q = QuantizeLinear(a, s, z) w = DequantizeLinear(q, s, z) y = MatMul(x, w)"
    return computed(body, a=models.normal(512, 512), s=np.array(scale, "f4"), z=np.array(0, "i1"))


def as_residual(rows):
    body = "e = Expand(x, n) p = MatMul(e, a) y = Add(p, b)"
    weights = {"a": models.normal(512, 512), "b": models.normal(rows, 512)}
    return computed(body, n=np.array([rows, 512]), **weights)


def as_operand(function):
    return computed(f"y = {function}(x, a)", a=models.normal(512, 512))


def normalized(axis, after):
    """Weight normalization, which may scale the product in place of the weight."""
    norm = "p = Mul(a, a) s = ReduceSum(p, axes) n = Sqrt(s) f = Div(g, n)"
    body = "m = MatMul(x, a) y = Mul(m, f)" if after else "w = Mul(a, f) y = MatMul(x, w)"
    weights = {"a": models.normal(512, 512), "g": np.array(3, "f4"), "axes": np.array(axis)}
    return computed(f"{norm} {body}", **weights)


def normalized_weight(axis):
    return normalized(axis, after=False)


def normalized_product(axis):
    return normalized(axis, after=True)


def many_parts(count):
    parts = {f"a{k}": models.normal(48, 512) + k for k in range(count)}
    body = " ".join(f"t{k} = Transpose(a{k})" for k in range(count))
    names = ", ".join(f"t{k}" for k in range(count))
    return computed(f"{body} j = Concat<axis=1>({names}) w = Neg(j) y = MatMul(x, w)", **parts)


def cut_from_a_join(count):
    parts = {f"a{k}": models.normal(512, 48) + k for k in range(count)}
    body = f"j = Concat<axis=1>({', '.join(parts)}) s0 = Identity(zero)"
    for k in range(count):
        parts[f"b{k}"], parts[f"e{k}"] = np.array([48 * k]), np.array([48 * k + 48])
        body += (
            f" c{k} = Slice(j, b{k}, e{k}, one) m{k} = MatMul(x, c{k}) s{k + 1} = Add(s{k}, m{k})"
        )
    return computed(
        f"{body} y = Identity(s{count})", zero=np.zeros(1, "f4"), one=np.array([1]), **parts
    )


def divided_by_a_norm(kind):
    code, columns = kind
    a = models.normal(128, columns).astype(onnx.helper.tensor_dtype_to_np_dtype(code))
    body = f"""p = Slice(x, zero, end, one) h = Cast<to={code}>(p) n = ReduceL2(a, zero)
        m = MatMul(h, a) q = Div(m, n) y = Cast<to=1>(q)"""
    return computed(body, a=a, zero=np.array([0]), one=np.array([1]), end=np.array([128]))


def by_power_iteration(steps):
    body = " ".join(
        f"p{k} = MatMul(u{k}, a) u{k + 1} = LpNormalization(p{k})" for k in range(steps)
    )
    body += f" s = ReduceMax(u{steps}) w = Div(a, s) y = MatMul(x, w)"
    return computed(body, a=models.normal(512, 512), u0=models.normal(1, 512))


def small_parts(rows):
    body = "r = Gather(a, i) y = MatMul(x, r)"
    return computed(body, a=models.normal(11, 512, rows), i=np.array(2))


def through(step):
    weights = {"a": models.normal(512, 512), "one": np.array(1), "v": models.normal(512)}
    weights |= {"image": np.array([1, 2, 512, 256]), "matrix": np.array([512, 512])}
    return computed(f"{step} y = MatMul(x, w)", **weights)


def pooled(attributes):
    pool = f'p = AveragePool<auto_pad="SAME_UPPER", {attributes}>(i)'
    return through(f"i = Reshape(a, image) {pool} w = Reshape(p, matrix)")


def upsampled(stride):
    body = f"""i = Reshape(x, image) t = ConvTranspose<strides=[{stride}]>(i, a) y = Flatten(t)"""
    return computed(body, a=models.normal(128, 256, 8), image=np.array([1, 128, 4]))


def sparse(step):
    model = computed("y = MatMul(x, w)")
    values = onnx.numpy_helper.from_array(models.normal(65536), "w")
    indices = onnx.numpy_helper.from_array(np.arange(65536) * step)
    tensor = onnx.helper.make_sparse_tensor(values, indices, [512, 512])
    model.graph.sparse_initializer.append(tensor)
    return model


def as_varints(dtype):
    model = computed("w = Cast<to=1>(a) y = MatMul(x, w)")
    values = (models.normal(512, 512) * 20).astype(dtype)
    code = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(onnx.helper.make_tensor("a", code, values.shape, values))
    return model


# Each makes two models from the same weights.
WAYS_TO_HOLD_WEIGHTS = [
    (small_layers, 40, 41),
    (in_four_bits, 32, 64),
    (joined, "a, b", "b, a"),
    (mapped_by, "LeakyRelu<alpha=0.5>", "LeakyRelu<alpha=0.25>"),
    (mapped_by, "Neg", "Abs"),
    (from_a_stack, 0, 1),
    (half_of, "p", "q"),
    (fake_quantized, 0.02, 0.03),
    (as_residual, 300, 301),
    (as_operand, "Add", "Mul"),
    (normalized_weight, [0], [1]),
    (normalized_product, [0], [0, 1]),
    (many_parts, 40, 41),
    (cut_from_a_join, 30, 31),
    (divided_by_a_norm, (1, 5000), (10, 2048)),
    (by_power_iteration, 3, 4),
    (small_parts, 8, 7),
    (through, "w = CumSum(a, one)", "w = CumSum<reverse=1>(a, one)"),
    (through, "w = LayerNormalization(a, v)", "w = LayerNormalization<epsilon=0.5>(a, v)"),
    (pooled, "kernel_shape=[1, 3]", "kernel_shape=[3, 1]"),
    (upsampled, 2, 4),
    (sparse, 3, 4),
    (as_varints, "f2", "i1"),
]


def test_a_warm_start_reads_no_table(stamps, cache, tmp_path):
    x = table_and_product(tmp_path / "model.onnx")
    assert_warm_start_reads_no_weight(cache, tmp_path / "model.onnx", x)


@pytest.mark.parametrize(("make", "first", "second"), WAYS_TO_HOLD_WEIGHTS)
def test_a_warm_start_reads_no_weight(stamps, cache, tmp_path, make, first, second):
    for name, variant in (("first", first), ("second", second)):
        onnx.save(make(variant), tmp_path / name)
        assert_warm_start_reads_no_weight(cache, tmp_path / name, models.normal(1, 512))


@pytest.mark.parametrize(("make", "variant"), [(normalized_product, [0]), (as_varints, "i1")])
def test_what_is_put_off_gives_the_same_values(tmp_path, make, variant):
    """A model in memory is computed and decoded as it is read."""
    model, x = make(variant), models.normal(1, 512)
    onnx.save(model, tmp_path / "model")
    expected = tn.load(model.SerializeToString()).run(x)["y"]
    assert_array_equal(tn.load(tmp_path / "model").run(x)["y"], expected)


def test_a_join_is_computed_once_for_all_that_is_cut_from_it(tmp_path):
    onnx.save(cut_from_a_join(30), tmp_path / "model")
    before = bytes_read()
    tn.load(tmp_path / "model")
    assert bytes_read() - before < 2 * (tmp_path / "model").stat().st_size


def test_decoded_integers_do_not_count_toward_an_engines_limit(tmp_path):
    model, x = as_varints("i8"), models.normal(1, 512)  # 2 MiB of them, for 1 MiB of floats.
    onnx.save(model, tmp_path / "model")
    expected = tn.load(model.SerializeToString()).run(x)["y"]
    assert_array_equal(tn.load(tmp_path / "model", max_memory_bytes=3 << 20).run(x)["y"], expected)


def test_a_warm_start_sees_a_change_that_reaches_only_a_norm(cache, tmp_path):
    model, x = normalized_product([0]), models.normal(1, 512)
    for shift in (0, 1):
        a = models.normal(512, 512) + shift
        model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(a, "a"))
        onnx.save(model, tmp_path / "model")
        y = tn.load(tmp_path / "model", cache_dir=cache).run(x)["y"]
        assert_allclose(y, x @ a * 3 / np.linalg.norm(a, axis=0), atol=1e-4)


def with_an_extra_varint():
    model = as_varints("i1")
    model.graph.initializer[0].int32_data.append(1)
    return model


@pytest.mark.parametrize(
    ("make", "words"),
    [(with_an_extra_varint, "'a' .* 262145 values"), (lambda: sparse(5), "'w' .* out of range")],
)
def test_damage_is_found_when_a_weight_is_decoded(tmp_path, make, words):
    onnx.save(make(), tmp_path / "model")
    with pytest.raises(tn.Error, match=words) as failure:
        tn.load(tmp_path / "model")
    assert failure.value.code == "invalid_model"


def test_a_bundle_serves_several_sets_of_options(stamps, cache, tmp_path, monkeypatch):
    onnx.save(small_layers(40), tmp_path / "model")
    x, seen = models.normal(1, 512), []
    best = tn.load(tmp_path / "model").placement.backends["cpu"]
    for instruction_set in (best, "portable") * 2:
        monkeypatch.setenv("TENON_CPU_ISA", instruction_set)
        expected = tn.load(tmp_path / "model").run(x)["y"]
        assert_array_equal(tn.load(tmp_path / "model", cache_dir=cache).run(x)["y"], expected)
        seen.append(entries(cache))
    assert seen[1] == seen[2] == seen[3]


def test_a_full_bundle_overflows_into_files(stamps, cache, tmp_path):
    onnx.save(small_layers(40), tmp_path / "model")
    x, options = models.normal(1, 512), {"cache_dir": cache, "max_cache_bytes": 3 << 20}
    expected = tn.load(tmp_path / "model", **options).run(x)["y"]
    assert len(entries(cache)) > 10
    before = bytes_read()
    assert_array_equal(tn.load(tmp_path / "model", **options).run(x)["y"], expected)
    assert bytes_read() - before < (tmp_path / "model").stat().st_size / 8


def test_a_warm_engine_packs_again_from_a_file_that_was_only_touched(stamps, cache, tmp_path):
    x = table_and_product(tmp_path / "model")
    expected = tn.load(tmp_path / "model", cache_dir=cache).run(x)["y"]
    engine = tn.load(tmp_path / "model", cache_dir=cache)
    engine.trim()
    shutil.rmtree(cache)
    (tmp_path / "model").touch()
    assert_array_equal(engine.run(x)["y"], expected)


@pytest.mark.parametrize("direction", ["toward zero", "flushing"])
def test_a_threads_float_mode_does_not_reach_the_cache(cache, tmp_path, direction):
    if platform.machine() != "x86_64":
        pytest.skip("the test knows only x86's floating-point environment")
    factor = np.array(1e-20 if direction == "flushing" else 0.3, "f4")
    a = models.normal(512, 512) * factor
    onnx.save(computed("w = Mul(a, s) y = Add(x, w)", a=a, s=factor), tmp_path / "model")
    x, expected, libm = np.zeros((1, 512), "f4"), a * factor, ctypes.CDLL("libm.so.6")
    usual, other = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    libm.fegetenv(other)
    other[7] |= 0x8040 if direction == "flushing" else 0x6000  # MXCSR
    libm.fesetenv(other)
    try:
        tn.load(tmp_path / "model", cache_dir=cache, threads=1)
    finally:
        libm.fesetenv(usual)
    assert_array_equal(tn.load(tmp_path / "model", cache_dir=cache).run(x)["y"], expected)


def is_sealed(file):
    return file.stat().st_mtime_ns > file.stat().st_ctime_ns


def write_in_place(file):
    with file.open("r+b") as stream:
        stream.write(b"\x7f" * 64)


def write_and_restore_the_time(file):
    before = file.stat()
    write_in_place(file)
    time.sleep(0.05)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_through_a_mapping(file):
    np.memmap(file, np.uint8, "r+")[:64] = 0x7F


@pytest.mark.parametrize(
    "damage", [write_in_place, write_and_restore_the_time, write_through_a_mapping]
)
def test_damage_breaks_an_entrys_seal(stamps, cache, damage):
    case = models.matmul()
    expected = result(case, cache_dir=cache)
    (file,) = cache.iterdir()
    assert not is_sealed(file)
    file.chmod(0o600)
    with file.open("rb") as stream:
        os.fsync(stream.fileno())
    # A process that is descheduled while it seals leaves the entry to the next start.
    assert any(result(case, cache_dir=cache).size and is_sealed(file) for _ in range(20))
    assert_served(cache, case.bytes(), case.x, expected)
    damage(file)
    assert_array_equal(result(case, cache_dir=cache), expected)


def test_writes_through_an_old_mapping_are_never_stale(cache, tmp_path):
    path = tmp_path / "model.onnx"
    x = table_and_product(path)
    mapping = np.memmap(path, np.uint8, "r+")
    results = []
    # The first write leaves the page dirty, and the kernel does not stamp a write to such a page.
    for value in (1, 2, 3):
        mapping[-5000:-4992] = 60 + value
        results.append(tn.load(path, cache_dir=cache).run(x)["y"])
        assert_array_equal(results[-1], tn.load(path.read_bytes()).run(x)["y"])
    assert not np.array_equal(results[1], results[2])
