"""What the command writes replaces nothing that it reads, and is all of one run."""

import fcntl
import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import assert_refused, node, save_model, succeeded

RUN = "run m.onnx --input x.npy --output-dir out"


@pytest.fixture
def command(tenon, tmp_path, monkeypatch):
    """Runs beside a model with two files of external data, of which it uses one."""
    monkeypatch.chdir(tmp_path)
    nodes = [node("Tile", ["x", "times"], "wide"), node("Add", ["x", "weights"], "y")]
    constants = {"weights": np.ones(2, "f4"), "unused": np.ones(2, "f4"), "times": np.int64([500])}
    save_model("m.onnx", nodes, {"x": ("f4", [2])}, {"y": "f4"}, constants)
    external = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(onnx.load("m.onnx"), "m.onnx", save_as_external_data=True, **external)
    np.save("x.npy", np.float32([1, 2]))
    np.save("other.npy", np.float32([5, 6]))
    Path("labels.txt").write_text("a\nb\n")
    Path("out").mkdir()
    return lambda words, **options: tenon(*words.split(), **options)


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_nothing_changes(command, words, *phrases, **options):
    before = contents()
    assert_refused(command(words, **options), *phrases)
    assert contents() == before


@pytest.mark.parametrize("flag", ["--html", "--trace"])
@pytest.mark.parametrize("path", ["m.onnx", "out/../weights", "unused", "./x.npy"])
def test_a_profile_replaces_no_source(command, flag, path):
    words = f"profile m.onnx --input x=x.npy {flag} {path}"
    assert_nothing_changes(command, words, "would replace", Path(path).name)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("source", ["m.onnx", "weights", "x.npy", "labels.txt"])
def test_links_lead_to_no_source(command, link, source):
    link(Path("out/output_0.npy"), Path(source).absolute())
    assert_nothing_changes(command, f"{RUN} --labels labels.txt", "would replace", source)


@pytest.mark.parametrize("folder", ["out", "new/../out"])
@pytest.mark.parametrize("index", [0, 1])
def test_an_earlier_output_that_is_an_input_stays(command, folder, index):
    succeeded(command(f"{RUN} --tensor x"))
    words = f"run m.onnx --input out/output_{index}.npy --output-dir {folder}"
    assert_nothing_changes(command, words, "would replace")


@pytest.mark.parametrize("trace", ["page", "out/../page", "link", "here/page"])
def test_two_outputs_cannot_share_a_file(command, trace):
    Path("link").symlink_to("page")
    Path("here").symlink_to(".")
    assert_refused(command(f"profile m.onnx --html page --trace {trace}"), "the same file")
    assert not Path("page").exists()


def test_an_earlier_runs_further_outputs_go_and_other_files_stay(command):
    succeeded(command(f"{RUN} --tensor x --tensor wide"))
    others = ["output_01.npy", "output_1.npy.old", "output_x.npy", "output_", "notes.txt"]
    for name in others:
        Path("out", name).write_bytes(Path("out/output_1.npy").read_bytes())
    succeeded(command(RUN.replace("x.npy", "other.npy")))
    assert {path.name for path in Path("out").iterdir()} == {"output_0.npy", *others}
    assert np.load("out/output_0.npy").tolist() == [6, 7]


@pytest.mark.parametrize(
    "make",
    [
        lambda path: np.save(path, np.float32([1, 2])),
        lambda path: path.write_text("notes"),
        lambda path: path.symlink_to("output_0.npy.old"),
    ],
)
def test_a_further_output_of_another_program_is_neither_removed_nor_joined(command, make):
    succeeded(command(RUN))
    Path("out/output_0.npy").rename("out/output_0.npy.old")
    make(Path("out/output_3.npy"))
    assert_nothing_changes(command, RUN, "output_3.npy", "did not write it")


def test_a_full_disk_keeps_all_the_old_outputs(command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    succeeded(command(f"{RUN} --tensor wide --tensor x"))
    words = f"{RUN} --tensor wide".replace("x.npy", "other.npy")
    assert_nothing_changes(command, words, "cannot write", "output_1.npy", preexec_fn=limit)


def test_a_folder_in_an_outputs_place_keeps_the_other_outputs(command):
    Path("out/output_0.npy").write_text("old")
    Path("out/output_1.npy").mkdir()
    assert_nothing_changes(command, f"{RUN} --tensor x", "cannot write", "output_1.npy")


def test_a_page_is_not_written_without_its_trace(command):
    Path("page").write_text("old")
    assert_nothing_changes(command, "profile m.onnx --html page --trace absent/t", "cannot write")


def test_an_output_folder_that_cannot_be_made_is_an_error(command):
    assert_nothing_changes(command, RUN.replace(" out", " m.onnx/out"), "--output-dir")


def test_a_link_is_followed_and_permissions_are_kept(command):
    Path("private").touch(0o600)
    Path("out/output_0.npy").symlink_to("../private")
    succeeded(command(RUN))
    assert np.load("private").tolist() == [2, 3]
    assert Path("private").stat().st_mode & 0o777 == 0o600
    assert Path("out/output_0.npy").is_symlink()


def test_a_pipe_is_written(command):
    result = command("profile m.onnx --trace /dev/stderr")
    succeeded(result)
    assert json.loads(result.stderr)


@pytest.mark.parametrize("mode", ["w", "a"])
@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "log"])
def test_a_trace_follows_what_was_printed_to_the_same_file(command, mode, path):
    with open("log", mode) as log:
        print("earlier", file=log, flush=True)
        succeeded(command(f"profile m.onnx --trace {path}", stdout=log))
        print("later", file=log)
    table, brace, trace = Path("log").read_text().partition("{")
    assert table.startswith("earlier\n")
    assert "Whole run" in table
    assert trace.endswith("later\n")
    assert json.loads(brace + trace.removesuffix("later\n"))


@pytest.mark.parametrize("is_standard_error", [True, False])
def test_other_descriptors_are_written_where_they_stand(command, is_standard_error):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        path = "/dev/stderr" if is_standard_error else f"/dev/fd/{log.fileno()}"
        options = {"stderr": log} if is_standard_error else {"pass_fds": [log.fileno()]}
        succeeded(command(f"profile m.onnx --trace {path}", **options))
    first, trace = Path("log").read_text().split("\n", 1)
    assert first == "earlier"
    assert json.loads(trace)


def test_standard_output_leads_to_no_source(command):
    with open("m.onnx", "a") as model:
        words = "profile m.onnx --trace /dev/stdout"
        assert_nothing_changes(command, words, "would replace", stdout=model)


def test_a_run_waits_for_the_folder_and_then_removes_what_came_meanwhile(command):
    succeeded(command(RUN))
    earlier = Path("out/output_0.npy").read_bytes()
    folder = os.open("out", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_SH)
    reading, writing = os.pipe()

    def run():
        with open(writing) as remarks:
            return command(RUN.replace("x.npy", "other.npy"), stderr=remarks)

    with ThreadPoolExecutor() as pool, open(reading) as remarks:
        result = pool.submit(run)
        try:
            assert "waiting" in remarks.readline()
            assert Path("out/output_0.npy").read_bytes() == earlier
            Path("out/output_1.npy").write_bytes(earlier)
        finally:
            os.close(folder)
        succeeded(result.result())
    assert os.listdir("out") == ["output_0.npy"]
    assert np.load("out/output_0.npy").tolist() == [6, 7]
