"""What other programs do to a loaded model's file gives the model's own result, or an error."""

import itertools
import mmap
import os
import pickle
import resource
import subprocess
import sys

import numpy as np
import onnx
import pytest
import weighted_models as models
from numpy.testing import assert_array_equal

import tenon


def overwrite(path):
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))


def shorten(path):
    os.truncate(path, 100)


def edit_and_restore_times(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(b"\x01\x02\x03\x04")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(path):
    (new := path.with_name("new")).write_bytes(bytes(path.stat().st_size))
    new.replace(path)


def delete(path):
    path.unlink()


def move(path):
    path.rename(path.with_name("moved"))


def protect(path):
    path.chmod(0o400)


def link(path):
    os.link(path, path.with_name("link"))


def touch(path):
    path.touch()


def write_the_same(path):
    path.write_bytes(path.read_bytes())


def edit_and_protect(path):
    edit_and_restore_times(path)
    protect(path)


WRITES = [overwrite, shorten, edit_and_restore_times, edit_and_protect]


def look_up():
    nodes = [models.node("Gather", "table x", "e"), models.node("MatMul", "e w", "p")]
    nodes.append(models.node("Add", "p b"))
    constants = {"table": (999, 64), "w": (64, 2000), "b": (2000,)}
    constants = {name: models.normal(*shape) for name, shape in constants.items()}
    return models.case(np.array([998, 0, 500]), nodes, ["n"], **constants)


def added_constant():
    x = models.normal(1, 300, 200)
    return models.case(x, [models.node("Add", "x c")], ["n", 300, 200], c=models.normal(300, 200))


def quantized_with_a_long_bias():
    return models.case(
        models.codes(1, 100, 2, 2),
        [models.node("QLinearConv", "x s z w s z ys z b")],
        ["n", 100, 2, 2],
        s=np.float32(0.5),
        z=np.int8(0),
        w=models.codes(2000, 100, 1, 1),
        ys=np.float32(200),
        b=models.codes(2000, dtype="i4"),
    )


def save(case, folder, is_external=False):
    """The model's path, and that of the file with its weights."""
    path = folder / "model.onnx"
    model = onnx.load_from_string(case.bytes())
    onnx.save(model, path, save_as_external_data=is_external, location="weights")
    weights = folder / "weights" if is_external else path
    # A smaller file would be read whole. The padding is a field that ONNX does not have.
    if weights.stat().st_size <= 128 << 10:
        with weights.open("ab") as file:
            file.write(b"\xfa\x07\x80\x80\x08" + bytes(128 << 10))
    return path, weights


def assert_refused(action, file):
    with pytest.raises(tenon.Error, match=f"'{file}' has changed") as raised:
        action()
    assert raised.value.code == "io"


@pytest.mark.parametrize("change", [overwrite, shorten])
@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("kind", models.KINDS)
def test_a_compiled_engine_owns_its_weights(tmp_path, kind, is_external, change):
    case = kind()
    path, weights = save(case, tmp_path, is_external)
    engine = tenon.load(path)
    change(weights)
    assert_array_equal(engine.run(case.x)["y"], tenon.load(case.bytes()).run(case.x)["y"])


def with_open_sizes(case):
    """Leaves every size of the input open but the channels."""
    sizes = case.model.graph.input[0].type.tensor_type.shape.dim
    channels = 2 if case.model.graph.node[0].op_type == "LSTM" else 1
    for axis, size in enumerate(sizes):
        if axis != channels:
            size.dim_param = f"n{axis}"
    return case


@pytest.mark.parametrize(
    "backend", ["cpu", "reference", pytest.param("gles", marks=pytest.mark.gpu)]
)
@pytest.mark.parametrize("kind", [*models.KINDS, look_up, added_constant])
def test_an_engine_with_open_shapes_owns_its_weights_and_keeps_no_more(tmp_path, kind, backend):
    case = with_open_sizes(kind())
    path, _ = save(case, tmp_path)
    engine, expected = (tenon.load(model, backends=[backend]) for model in (path, case.bytes()))
    overwrite(path)
    for x in (case.x, -case.x) if kind is models.branches else (case.x,):
        assert_array_equal(engine.run(x)["y"], expected.run(x)["y"])
    assert engine.memory.weight_bytes == expected.memory.weight_bytes


def test_an_open_batch_is_packed_for_one_image_and_a_larger_one_replaces_that(tmp_path):
    case = models.convolution(side=7, shape=["n", 67, 7, 7])
    path, _ = save(case, tmp_path)
    single, batched = tenon.load(path), tenon.load(path)
    expected = tenon.load(case.bytes())
    x = np.concatenate([case.x] * 16)
    assert_array_equal(batched.run(x)["y"], expected.run(x)["y"])
    assert batched.memory.weight_bytes == expected.memory.weight_bytes
    overwrite(path)
    assert_array_equal(single.run(case.x)["y"], tenon.load(case.bytes()).run(case.x)["y"])
    assert single.memory.weight_bytes < batched.memory.weight_bytes


def test_a_branch_keeps_its_packing_when_another_packs_the_same_weights(tmp_path):
    def branch(**options):
        nodes = [models.node("Gemm", "x w", "p", **options)]
        return onnx.helper.make_graph(nodes, "b", [], [onnx.ValueInfoProto(name="p")])

    nodes = [
        models.node("ReduceSum", "x", "sum", keepdims=0),
        models.node("Greater", "sum zero", "c"),
        models.node("If", "c", then_branch=branch(), else_branch=branch(transB=1)),
    ]
    x = np.abs(models.normal(3, 301))
    case = models.case(x, nodes, zero=np.float32(0), w=models.normal(301, 301))
    path, _ = save(case, tmp_path)
    engine, expected = tenon.load(path), tenon.load(case.bytes())
    overwrite(path)
    for each in (x, -x, x):
        assert_array_equal(engine.create_context().run(each)["y"], expected.run(each)["y"])


@pytest.mark.parametrize("is_cached", [False, True])
def test_branches_that_compute_their_weights_share_a_copy_of_the_source(tmp_path, is_cached):
    def branch(halves):
        nodes = [
            models.node("Slice", "w zero half", "top"),
            models.node("Slice", "w half all", "bottom"),
            models.node("Concat", halves, "joined", axis=0),
            models.node("MatMul", "x joined", "p"),
        ]
        return onnx.helper.make_graph(nodes, "b", [], [onnx.ValueInfoProto(name="p")])

    nodes = [
        models.node("ReduceSum", "x", "sum", keepdims=0),
        models.node("Greater", "sum nothing", "c"),
        models.node("If", "c", then_branch=branch("top bottom"), else_branch=branch("bottom top")),
    ]
    x, w = np.abs(models.normal(3, 600)), models.normal(600, 500)
    case = models.case(x, nodes, nothing=np.float32(0), w=w, zero=[0], half=[300], all=[600])
    path, _ = save(case, tmp_path)
    options = {"cache_dir": tmp_path / "cache"} if is_cached else {}
    engine, expected = tenon.load(path, threads=3, **options), tenon.load(case.bytes())
    assert w.nbytes <= engine.memory.weight_bytes < 1.01 * w.nbytes
    overwrite(path)
    for each in (x, -x):
        assert_array_equal(engine.run(each)["y"], expected.run(each)["y"])
    assert engine.memory.weight_bytes == expected.memory.weight_bytes


def test_a_branch_packs_its_four_bit_weights_ahead(tmp_path):
    def branch(*nodes):
        return onnx.helper.make_graph(nodes, "b", [], [onnx.ValueInfoProto(name="p")])

    product = branch(
        models.node("DequantizeLinear", "codes scales", "w", axis=0, block_size=32),
        models.node("MatMul", "x w", "p"),
    )
    nodes = [
        models.node("ReduceSum", "x", "sum", keepdims=0),
        models.node("Greater", "sum zero", "c"),
        models.node(
            "If", "c", then_branch=product, else_branch=branch(models.node("Relu", "x", "p"))
        ),
    ]
    int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    codes = np.clip(3 * models.normal(640, 640), -8, 7).astype("i1").astype(int4)
    weights = {"codes": codes, "scales": models.normal(20, 640), "zero": np.float32(0)}
    case = models.case(np.abs(models.normal(1, 640)), nodes, **weights)
    path, _ = save(case, tmp_path)
    engine = tenon.load(path)
    assert engine.memory.weight_bytes < codes.size
    overwrite(path)
    assert_array_equal(engine.run(case.x)["y"], tenon.load(case.bytes()).run(case.x)["y"])


def test_workers_hash_a_branch_s_weights_from_the_copy_of_their_source(tmp_path):
    nodes = [
        models.node("Slice", "stack one two", "half"),
        models.node("Cast", "half", "wide", to=onnx.TensorProto.FLOAT),
        models.node("Reshape", "wide sizes", "batch"),
        models.node("Transpose", "batch", "w", perm=(2, 0, 1)),
        models.node("MatMul", "x w", "p"),
    ]
    body = onnx.helper.make_graph(nodes, "b", [], [onnx.ValueInfoProto(name="p")])
    nodes = [
        models.node("ReduceSum", "x", "sum", keepdims=0),
        models.node("Greater", "sum zero", "c"),
        models.node("If", "c", then_branch=body, else_branch=body),
    ]
    stack = models.normal(2, 4 << 20, dtype="f2")
    numbers = {"zero": np.float32(0), "one": [1], "two": [2], "sizes": [1024, 1024, 4]}
    case = models.case(models.normal(1, 1024), nodes, stack=stack, **numbers)
    path, _ = save(case, tmp_path)
    engine = tenon.load(path, threads=3, cache_dir=tmp_path / "cache")
    overwrite(path)
    assert_array_equal(engine.run(case.x)["y"], tenon.load(case.bytes()).run(case.x)["y"])


def test_a_copy_has_the_entry_of_its_weight_in_the_cache(tmp_path):
    case = with_open_sizes(models.convolution())
    path, _ = save(case, tmp_path)
    tenon.load(path, input_shapes={"x": case.x.shape}, cache_dir=tmp_path / "cache")
    engine = tenon.load(path, cache_dir=tmp_path / "cache")
    entries = set(tmp_path.glob("cache/*"))
    overwrite(path)
    assert_array_equal(engine.run(case.x)["y"], tenon.load(case.bytes()).run(case.x)["y"])
    assert set(tmp_path.glob("cache/*")) == entries


def test_without_winograd_open_sizes_need_no_copy(tmp_path):
    case = with_open_sizes(models.convolution())
    engine = tenon.load(save(case, tmp_path)[0], winograd=False, float16_storage=True)
    before = engine.memory.weight_bytes
    engine.run(case.x)
    assert engine.memory.weight_bytes == before < 150 * 67 * 9 * 4


def test_a_table_that_stays_in_its_file_does_not_count_against_the_data_limit(tmp_path):
    rows = 8 << 20
    table = onnx.TensorProto(name="w", dims=[rows, 128], data_type=onnx.TensorProto.FLOAT)
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="weights")
    with (tmp_path / "weights").open("wb") as file:
        file.seek((rows - 1) * 512)
        file.write(np.ones(128, "f4").tobytes())
    case = models.case(np.array([1]), [models.node("Gather", "w x")])
    case.model.graph.initializer.append(table)
    (tmp_path / "model.onnx").write_bytes(case.bytes())
    script = f"""if True:
        import resource, tenon
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        engine = tenon.load("model.onnx", prefer_memory=True, threads=1)
        assert engine.run({{"x": [{rows - 1}]}})["y"].sum() == 128
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_trimming_frees_the_copies_that_no_run_has_used(tmp_path):
    path, _ = save(with_open_sizes(models.convolution()), tmp_path)
    engine = tenon.load(path)
    assert engine.memory.weight_bytes >= 150 * 67 * 9 * 4
    engine.trim()
    assert engine.memory.weight_bytes == 0


def test_a_constant_that_cannot_be_computed_fails_only_in_its_branch(tmp_path):
    case = models.branches()
    broken = next(
        each.g for each in case.model.graph.node[-1].attribute if each.name == "else_branch"
    )
    broken.node.insert(0, models.node("Gather", "w rows", "picked"))
    broken.node[1].input[1] = "picked"
    broken.initializer.append(onnx.numpy_helper.from_array(np.arange(1, 302), "rows"))
    engine = tenon.load(save(case, tmp_path)[0])
    assert_array_equal(engine.run(case.x)["y"], tenon.load(case.bytes()).run(case.x)["y"])
    with pytest.raises(tenon.Error, match="301"):
        engine.run(-case.x)


@pytest.mark.parametrize("change", WRITES)
@pytest.mark.parametrize("kind", [look_up, added_constant, quantized_with_a_long_bias])
def test_other_shapes_and_contexts_do_not_need_the_file(tmp_path, kind, change):
    case = kind()
    path, _ = save(case, tmp_path)
    engine = tenon.load(path)
    engine.run(case.x[:1])
    change(path)
    x = np.concatenate([case.x, case.x])
    expected = tenon.load(case.bytes()).run(x)["y"]
    assert_array_equal(engine.run(x)["y"], expected)
    assert_array_equal(engine.create_context().run(x)["y"], expected)


def compile_later(path):
    network = tenon.Network.load(path)
    return lambda x: tenon.compile(network).run(x)


def trim(path):
    engine = tenon.load(path)
    engine.run(np.array([1]))
    engine.trim()
    return engine.run


def prefer_memory(path):
    engine = tenon.load(path, prefer_memory=True, threads=2)
    engine.run(np.array([1, 2, 3]))
    return engine.run


def cache(path):
    network = tenon.Network.load(path)
    return lambda x: tenon.compile(network, cache_dir=path.with_name("cache")).run(x)


WAYS_BACK = [compile_later, trim, prefer_memory, cache]


@pytest.mark.parametrize("change", WRITES)
@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("way", WAYS_BACK)
def test_going_back_to_a_written_file_is_an_error(tmp_path, way, is_external, change):
    case = look_up()
    path, weights = save(case, tmp_path, is_external)
    run = way(path)
    change(weights)
    assert_refused(lambda: run(case.x), weights)
    assert list(tmp_path.glob("cache/*")) == []


def prefer_memory_after_every_row(path):
    engine = tenon.load(path, prefer_memory=True, threads=2)
    engine.run(np.arange(999))
    return engine.run


@pytest.mark.parametrize(
    ("way", "change"),
    [
        *itertools.product(WAYS_BACK, [rename_over, delete, move]),
        *itertools.product(
            [trim, prefer_memory_after_every_row], [protect, link, touch, write_the_same]
        ),
    ],
)
def test_what_leaves_the_contents_alone_is_harmless(tmp_path, way, change):
    case = look_up()
    path, _ = save(case, tmp_path)
    run = way(path)
    change(path)
    expected = tenon.load(case.bytes()).run(case.x)["y"]
    np.testing.assert_allclose(run(case.x)["y"], expected, atol=1e-4)


def test_a_packing_that_has_run_outlasts_the_refusal_of_another(tmp_path):
    case = with_open_sizes(models.convolution(side=1))
    path, _ = save(case, tmp_path)
    engine = tenon.load(path)
    expected = engine.run(case.x)["y"]
    overwrite(path)
    assert_refused(lambda: engine.run(models.convolution(side=56).x), path)
    assert_array_equal(engine.run(case.x)["y"], expected)


def test_a_daemon_may_close_every_descriptor(tmp_path):
    case = look_up()
    save(case, tmp_path)
    script = """if True:
        import os, numpy as np, tenon
        network = tenon.Network.load("model.onnx")
        os.closerange(3, 100)
        logs = [open(f"log{k}", "w") for k in range(8)]
        np.save("y", tenon.compile(network).run(np.array([998, 0, 500]))["y"])
        del network
        for log in logs:
            log.write("still open")
            log.close()
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "y.npy"), tenon.load(case.bytes()).run(case.x)["y"])


def test_a_write_through_an_older_mapping_is_noticed(tmp_path):
    path, _ = save(look_up(), tmp_path)
    middle = path.stat().st_size * 3 // 4
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        # Only the first write to a page moves the file's times.
        mapping[middle] = mapping[middle]
        run = trim(path)
        mapping[middle] ^= 0xFF
        assert_refused(lambda: run(np.array([1])), path)


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.long
def test_loading_a_file_that_is_being_shortened_gives_the_model_or_an_error(tmp_path, is_external):
    case = models.chain(300, 24)
    _, rewritten = save(case, tmp_path, is_external)
    np.save(tmp_path / "x.npy", case.x)
    script = """if True:
        import os, pathlib, sys, threading, time, numpy as np, tenon
        x, file = np.load("x.npy"), pathlib.Path(sys.argv[1])
        (expected,) = tenon.load("model.onnx").run(x).values()
        contents = file.read_bytes()
        for attempt in range(150):
            file.write_bytes(contents)
            time.sleep(0.011)
            writer = threading.Timer(attempt * 2e-5, os.truncate, (file, attempt % 2 * 5000))
            writer.start()
            try:
                (y,) = tenon.load("model.onnx").run(x).values()
                assert np.array_equal(y, expected)
            except tenon.Error as error:
                assert error.code in ("io", "invalid_model"), error
            writer.join()
    """
    subprocess.run([sys.executable, "-c", script, rewritten], cwd=tmp_path, check=True)


def test_a_model_may_have_more_files_than_the_process_has_descriptors(tmp_path):
    case = models.chain(80, 200)
    expected = tenon.load(case.bytes()).run(case.x)["y"]
    path = tmp_path / "model.onnx"
    onnx.save(case.model, path, save_as_external_data=True, all_tensors_to_one_file=False)
    np.save(tmp_path / "x.npy", case.x)
    script = (
        "import tenon, numpy as n; n.save('y', tenon.load('model.onnx').run(n.load('x.npy'))['y'])"
    )
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        check=True,
    )
    assert_array_equal(np.load(tmp_path / "y.npy"), expected)


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("shape", [(3, 5), (333, 1001)])
def test_a_pickle_loads_its_own_model_or_none(tmp_path, shape, is_external):
    case, other = (models.matmul(last, shape=shape) for last in (1.0, 2.0))
    folders = [tmp_path / name for name in ("used", "same", "other")]
    files = []
    for folder, each in zip(folders, (case, case, other), strict=True):
        folder.mkdir()
        path = folder / "model.onnx"
        model = onnx.load_from_string(each.bytes())
        options = {"location": "weights", "size_threshold": 0}
        onnx.save(model, path, save_as_external_data=is_external, **options)
        files.append(folder / "weights" if is_external else path)
    engine = tenon.load(folders[0] / "model.onnx")
    files[1].replace(files[0])
    copy = pickle.loads(pickle.dumps(engine))
    assert_array_equal(copy.run(case.x)["y"], engine.run(case.x)["y"])
    files[2].replace(files[0])
    with pytest.raises(tenon.Error, match="is not what the engine was loaded from"):
        pickle.loads(pickle.dumps(engine))


def test_an_engine_whose_file_was_written_does_not_pickle(tmp_path):
    path, _ = save(look_up(), tmp_path)
    engine = tenon.load(path)
    overwrite(path)
    assert_refused(lambda: pickle.dumps(engine), path)


def test_the_digest_that_pickles_store_stays_the_same(tmp_path):
    weights = onnx.TensorProto(name="w", dims=[300_000], data_type=onnx.TensorProto.UINT8)
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights")
    (tmp_path / "weights").write_bytes(bytes(range(250)) * 1200)
    case = models.case(np.array([1]), [models.node("Gather", "w x")])
    case.model.graph.initializer.append(weights)
    engine = tenon.load(case.bytes(), external_data_folder=tmp_path)
    assert b"c995b2452e4872e1a1f1d29747b754b7" in pickle.dumps(engine)
