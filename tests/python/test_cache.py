"""`cache_dir`: whatever state the folder is in, results are the same bits as without it."""

import contextlib
import ctypes
import os
import resource
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import weighted_models as models
from cache_folders import assert_served, entries, mapped, result, total, weight_count
from numpy.testing import assert_array_equal

import tenon as tn

TRAILER = 48
# One entry of `models.chain`.
ENTRY = 256 * 256 * 4 + TRAILER


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new" / "cache"


@pytest.mark.parametrize("kind", models.KINDS)
def test_a_later_engine_maps_what_the_first_packed(cache, kind):
    case = kind()
    expected = result(case)
    assert_array_equal(result(case, cache_dir=cache, threads=1), expected)
    assert_served(cache, case.bytes(), case.x, expected, threads=3)


@pytest.mark.parametrize(("kind", "change"), models.CHANGES)
def test_a_model_that_differs_in_one_thing_gets_its_own_weights(cache, kind, change):
    first, second = kind(), kind(**change)
    before, expected = result(first, cache_dir=cache), result(second)
    assert not np.array_equal(before, expected)
    assert_array_equal(result(second, cache_dir=cache), expected)
    assert_array_equal(result(first, cache_dir=cache), before)


@pytest.mark.parametrize("is_external", [False, True])
def test_a_file_changed_under_the_same_size_and_time_is_not_stale(cache, tmp_path, is_external):
    path = tmp_path / "model.onnx"
    for last in (1.0, 2.0):
        case = models.matmul(last)
        expected = result(case)
        (tmp_path / "data").unlink(missing_ok=True)
        onnx.save(case.model, path, save_as_external_data=is_external, location="data")
        for file in filter(Path.is_file, tmp_path.iterdir()):
            os.utime(file, (1, 1))
        assert_array_equal(tn.load(path, cache_dir=str(cache)).run(case.x)["y"], expected)
    assert weight_count(cache) == 2


def test_a_built_network_is_served(cache):
    x, network = models.normal(3, 301), tn.Network()
    product = network.add(
        tn.ops.MatMul(), network.add_input("x", "f4", x.shape), models.normal(301, 203)
    )
    network.add_output("y", product)
    expected = tn.compile(network).run(x)["y"]
    tn.compile(network, cache_dir=cache)
    assert_served(cache, network, x, expected)


def test_a_later_shape_adds_its_packing_to_the_same_folder(tmp_path, monkeypatch):
    model = models.convolution(shape=[1, 67, None, None]).bytes()
    images = [models.normal(1, 67, side, side) for side in (2, 28)]
    plain = tn.load(model)
    monkeypatch.chdir(tmp_path)
    engine = tn.load(model, cache_dir="cache")
    monkeypatch.chdir(tmp_path.parent)
    for count, x in enumerate(images, 1):
        assert_array_equal(engine.run(x)["y"], plain.run(x)["y"])
        assert len(entries(tmp_path / "cache")) == count
    engine.trim()
    assert mapped(tmp_path / "cache") == set()
    assert_array_equal(engine.run(x)["y"], plain.run(x)["y"])


def test_options_and_instruction_sets_have_entries_of_their_own(cache, monkeypatch):
    case, counts = models.convolution(), []
    sets = dict.fromkeys([tn.load(case.bytes()).placement.backends["cpu"], "portable"])
    for instruction_set in sets:
        monkeypatch.setenv("TENON_CPU_ISA", instruction_set)
        for winograd in (True, False):
            expected = result(case, winograd=winograd)
            assert_array_equal(result(case, winograd=winograd, cache_dir=cache), expected)
            counts.append(weight_count(cache))
    assert counts == list(range(1, 2 * len(sets) + 1))


def test_another_build_has_entries_of_its_own(cache, tmp_path, build_folder, tenon):
    library = bytearray((build_folder / "libtenon.so").read_bytes())
    library[library.index(struct.pack("<III4s", 4, 20, 3, b"GNU")) + 16] ^= 1
    (tmp_path / "libtenon.so.0").write_bytes(library)
    onnx.save(models.matmul().model, tmp_path / "model.onnx")
    counts = []
    for folder in (build_folder, build_folder, tmp_path):
        environment = {**os.environ, "LD_LIBRARY_PATH": str(folder)}
        run = tenon("inspect", tmp_path / "model.onnx", "--cache-dir", cache, env=environment)
        assert run.returncode == 0, run.stderr
        counts.append(weight_count(cache))
    assert counts == [1, 1, 2]


def flipped(position):
    def damage(file, content, _):
        changed = bytearray(content)
        changed[position] ^= 0x40
        file.write_bytes(changed)

    return damage


DAMAGE = {
    "empty": lambda file, content, other: file.write_bytes(b""),
    "half": lambda file, content, other: file.write_bytes(content[: len(content) // 2]),
    "one byte short": lambda file, content, other: file.write_bytes(content[:-1]),
    "longer": lambda file, content, other: file.write_bytes(content + b"x"),
    "zeros": lambda file, content, other: file.write_bytes(bytes(len(content))),
    "first byte": flipped(0),
    "last weight": flipped(-TRAILER - 1),
    "magic": flipped(-48),
    "version": flipped(-40),
    "key": flipped(-32),
    "checksum": flipped(-1),
    "another entry": lambda file, content, other: file.write_bytes(other.read_bytes()),
    "link": lambda file, content, other: file.symlink_to(other),
    "pipe": lambda file, content, other: os.mkfifo(file),
    "deleted": lambda file, content, other: None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_written_again(cache, damage):
    # Each entry is more than one piece of the checksum.
    case = models.chain(2, 640)
    expected = result(case, cache_dir=cache)
    file, other = cache.iterdir()
    content = file.read_bytes()
    assert content[-48:-32] == b"TENONPW\n" + struct.pack("<Q", 1)
    file.unlink()
    DAMAGE[damage](file, content, other)
    assert_array_equal(result(case, cache_dir=cache), expected)
    assert file.read_bytes() == content
    assert_served(cache, case.bytes(), case.x, expected)


@contextlib.contextmanager
def without_permission(cache):
    cache.mkdir(0o500)
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@contextlib.contextmanager
def as_file(cache):
    cache.write_text("mine")
    yield
    assert cache.read_text() == "mine"


@contextlib.contextmanager
def as_loop(cache):
    cache.symlink_to(cache)
    yield


@pytest.mark.parametrize("obstacle", [without_permission, as_file, as_loop])
def test_a_folder_that_cannot_be_written_is_done_without(tmp_path, obstacle):
    case = models.chain()
    expected, network = result(case), tn.Network.load(case.bytes())
    with obstacle(tmp_path / "cache"):
        engine = tn.compile(network, cache_dir=tmp_path / "cache")
    assert_array_equal(engine.run(case.x)["y"], expected)
    assert list(tmp_path.glob("**/*.tenon-cache")) == []


def test_a_folder_in_an_entrys_place_stays(cache):
    case = models.matmul()
    expected = result(case, cache_dir=cache)
    (file,) = cache.iterdir()
    file.unlink()
    file.mkdir()
    assert_array_equal(result(case, cache_dir=cache), expected)
    assert list(cache.iterdir()) == [file]
    assert file.is_dir()


def test_a_limit_on_file_sizes_does_not_end_the_process(cache, tmp_path, tenon):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (ENTRY - 1, ENTRY - 1))

    onnx.save(models.chain().model, tmp_path / "model.onnx")
    run = tenon("inspect", tmp_path / "model.onnx", "--cache-dir", cache, preexec_fn=limit)
    assert run.returncode == 0, run.stderr
    assert weight_count(cache) == 0


def test_an_engine_outlives_its_entries(cache):
    case = models.chain()
    engine = tn.load(case.bytes(), cache_dir=cache)
    assert mapped(cache) == set(entries(cache))
    assert cache.stat().st_mode & 0o077 == 0
    for file in cache.iterdir():
        assert file.stat().st_mode & 0o222 == 0
        file.unlink()
    assert_array_equal(engine.run(case.x)["y"], result(case))


def test_the_least_recently_used_entry_goes_first(cache):
    cases, names = [models.matmul(last, shape=(256, 256)) for last in range(4)], []
    options = {"cache_dir": cache, "max_cache_bytes": ENTRY * 7 // 2}
    for age, case in enumerate(cases[:3]):
        result(case, **options)
        names += set(entries(cache)) - set(names)
        os.utime(cache / names[-1], (age, age))
    result(cases[0], **options)
    result(cases[3], **options)
    assert [name in entries(cache) for name in names] == [True, False, True]
    assert total(cache) == 3 * ENTRY


def test_a_model_above_the_bound_keeps_the_part_that_fits(cache):
    case = models.chain()
    expected = result(case)
    assert_array_equal(result(case, cache_dir=cache, max_cache_bytes=4 * ENTRY), expected)
    assert total(cache) == 4 * ENTRY
    assert_served(cache, case.bytes(), case.x, expected, max_cache_bytes=4 * ENTRY)


def test_only_its_own_files_are_deleted(cache):
    cache.mkdir(parents=True)
    own = f"{'a' * 32}-{ENTRY}.tenon-cache"
    others = ["notes.txt", "x.tenon-cache", own + ".bak", own[1:], own.upper(), "a" * 32 + "-"]
    for name in (own, *others):
        (cache / name).write_bytes(bytes(ENTRY))
        os.utime(cache / name, (1, 1))
    (cache / own.replace("a" * 32, "b" * 32)).symlink_to("notes.txt")
    (cache / own.replace("a" * 32, "c" * 32)).mkdir()
    before = set(entries(cache))
    result(models.chain(), cache_dir=cache, max_cache_bytes=2 * ENTRY)
    assert before - set(entries(cache)) == {own}
    assert len(set(entries(cache)) - before) == 2


WORKER = """
import sys, numpy as np, tenon
model, cache, bound, x, expected = sys.argv[1:]
print(flush=True)
sys.stdin.readline()
for _ in range(15):
    engine = tenon.load(model, cache_dir=cache, max_cache_bytes=int(bound), threads=1)
    assert np.array_equal(engine.run(np.load(x))["y"], np.load(expected))
"""


@pytest.mark.parametrize("room", [5, 100])
def test_processes_write_and_evict_at_once(cache, tmp_path, room):
    workers = []
    for index, width in enumerate([256, 256, 240, 240]):
        case = models.chain(width=width)
        model, x, y = (tmp_path / f"{index}{end}" for end in (".onnx", "x.npy", "y.npy"))
        onnx.save(case.model, model)
        np.save(x, case.x)
        np.save(y, result(case))
        command = [sys.executable, "-c", WORKER, model, cache, str(room * ENTRY), x, y]
        workers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
        worker.stdout.close()
    assert [worker.wait(300) for worker in workers] == [0] * 4
    assert total(cache) <= room * ENTRY
    assert room < 12 or weight_count(cache) == 12


KILLED_WRITER = """
import ctypes, os, signal, sys, tenon
model, cache, last_write = sys.argv[1:]
# The first notice that a file in the folder has changed is fatal, at once.
libc = ctypes.CDLL(None)
folder = os.open(cache, os.O_RDONLY)
libc.fcntl(folder, 10, signal.SIGKILL)  # F_SETSIG
libc.fcntl(folder, 1026, int(last_write))  # F_NOTIFY
tenon.load(model, cache_dir=cache)
"""


@pytest.mark.parametrize("moment", [4, 2, 16], ids=["created", "written", "renamed"])
def test_killing_a_writer_harms_no_later_run(cache, tmp_path, moment):
    case = models.chain()
    onnx.save(case.model, tmp_path / "model")
    cache.mkdir(parents=True)
    command = [sys.executable, "-c", KILLED_WRITER, tmp_path / "model", cache, str(moment)]
    assert subprocess.run(command, check=False).returncode == -9
    assert [size for _, size in entries(cache).values()] == [
        {4: 0, 2: ENTRY - TRAILER, 16: ENTRY}[moment]
    ]
    expected = result(case)
    # The bound leaves no room for what the killed writer left.
    options = {"cache_dir": cache, "max_cache_bytes": 3 * ENTRY}
    for _ in range(3):
        assert_array_equal(result(case, **options), expected)
        assert total(cache) <= 3 * ENTRY
    assert {size for _, size in entries(cache).values()} == {ENTRY}


def test_the_command_takes_the_options(cache, run_model):
    case = models.chain()
    (y,) = run_model(case.bytes(), [case.x], "--cache-dir", cache, "--max-cache-bytes", 2 * ENTRY)
    assert_array_equal(y, result(case))
    assert total(cache) == 2 * ENTRY
    with pytest.raises(RuntimeError, match="--max-cache-bytes takes a whole number"):
        run_model(case.bytes(), [case.x], "--max-cache-bytes", "2G")


@pytest.mark.parametrize(("prefer_memory", "bound", "count"), [(0, 0, 6), (0, ENTRY, 1), (1, 0, 0)])
def test_c_takes_the_options(cache, build_folder, prefer_memory, bound, count):
    library, model = ctypes.CDLL(build_folder / "libtenon.so"), models.chain().bytes()
    folder = ctypes.create_string_buffer(bytes(cache))
    # The layout is part of the ABI: the size, the earlier fields as zeros, and then these three.
    layout = struct.Struct("N7P4iN" + "NPN")
    options = layout.pack(layout.size, *[0] * 12, prefer_memory, ctypes.addressof(folder), bound)
    network, engine, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t(len(model))
    assert library.tenon_network_load_bytes(model, size, None, ctypes.byref(network)) == 0
    assert library.tenon_compile(network, options, ctypes.byref(engine)) == 0
    library.tenon_engine_destroy(engine)
    library.tenon_network_destroy(network)
    assert len(list(cache.glob("*"))) == count


@pytest.mark.parametrize(
    "option",
    [{"cache_dir": 3}, {"cache_dir": "a\0b"}, {"max_cache_bytes": 0}, {"max_cache_bytes": -1}],
)
def test_bad_options_are_refused(option):
    with pytest.raises(tn.InvalidArgumentError, match=next(iter(option))):
        result(models.matmul(), **option)
