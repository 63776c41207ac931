"""Installs, packages and embeds Tenon, and builds the examples as its users would.

`scripts/test install` builds the release preset and runs this file, whose name keeps it out of the
default tests. The other builds of the library have the preset's flags and lie as deep below the
source folder, so ccache has their objects already.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / "build/release"
DIGITS = ROOT / "examples/digits"
RUNTIMES = r"lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux"


def run(*words, cwd=ROOT, **variables):
    hidden = ("LD_LIBRARY_PATH", "TENON_BACKEND_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    environment |= {name: str(value) for name, value in variables.items()}
    words = [str(word) for word in words]
    result = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{shlex.join(words)}\n{result.stdout}{result.stderr}"
    return result.stdout


def install_and_move(build, folder):
    run("cmake", "--install", build, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved")


def build_example(name, prefix, folder):
    source = shutil.copytree(ROOT / "examples" / name, folder / "source")
    run("cmake", "-G", "Ninja", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert f"Tenon_DIR:PATH={prefix}/" in (folder / "CMakeCache.txt").read_text()
    run("cmake", "--build", folder)


def assert_classifies(program):
    assert run(program, DIGITS / "model.onnx").startswith("digit 7,")


def assert_command_classifies(command):
    output = run(command, "run", "model.onnx", "--input", "seven.png", "--top", 1, cwd=DIGITS)
    assert output.split()[1] == "7"


def needed(file):
    """The libraries that a file needs, besides the C and C++ runtimes."""
    names = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", file))
    return [name for name in names if not re.match(RUNTIMES, name)]


def library_folder(prefix):
    (file,) = prefix.rglob("tenon.pc")
    return file.parents[1]


def pkg_config(prefix, *arguments):
    folder = library_folder(prefix) / "pkgconfig"
    return shlex.split(run("pkg-config", *arguments, "tenon", PKG_CONFIG_LIBDIR=folder))


def fresh_build_folder(name):
    shutil.rmtree(ROOT / "build" / name, ignore_errors=True)
    return ROOT / "build" / name


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return install_and_move(RELEASE, tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    build = fresh_build_folder("static")
    options = ["-DBUILD_SHARED_LIBS=OFF", "-DTENON_BUILD_ARMNN=OFF"]
    run("cmake", "--preset", "release", "-B", build, *options)
    run("cmake", "--build", build, "--target", "tenon_command")
    return install_and_move(build, tmp_path_factory.mktemp("static"))


@pytest.fixture(params=["shared", "static"])
def prefix(request):
    return request.getfixturevalue(request.param)


def test_the_command_runs(prefix):
    assert_command_classifies(prefix / "bin/tenon")


def test_every_header_is_installed_and_no_file_names_where_it_came_from(prefix):
    def headers(folder):
        return {path.relative_to(folder) for path in (folder / "include/tenon").rglob("*")}

    assert headers(prefix) == headers(ROOT)
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in file.read_text()
        assert str(prefix.parent) not in file.read_text()


def test_the_shared_library_has_a_soname_and_needs_only_the_runtimes(shared):
    library = library_folder(shared) / "libtenon.so"
    assert "soname: [libtenon.so.0]" in run("readelf", "--dynamic", library)
    assert needed(library) == []
    assert needed(shared / "bin/tenon") == ["libtenon.so.0"]
    search_path = re.findall(r"path: \[(.*)\]", run("readelf", "--dynamic", shared / "bin/tenon"))
    assert search_path == [f"$ORIGIN/../{library.parent.relative_to(shared)}"]


def test_a_static_installation_has_no_shared_library(static):
    assert [file.name for file in static.rglob("libtenon*")] == ["libtenon.a"]
    assert needed(static / "bin/tenon") == []


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_examples_build_with_cmake(prefix, tmp_path, language):
    build_example(language, prefix, tmp_path)
    assert_classifies(tmp_path / f"classify_{language}")


def test_the_c_example_builds_with_pkg_config(prefix, tmp_path):
    is_static = (library_folder(prefix) / "libtenon.a").exists()
    flags = pkg_config(prefix, "--cflags", "--libs", *(["--static"] if is_static else []))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"]
    rpath = f"-Wl,-rpath,{library_folder(prefix)}"
    run("cc", *strict, "examples/c/classify.c", *flags, rpath, "-o", tmp_path / "classify")
    assert_classifies(tmp_path / "classify")
    assert pkg_config(prefix, "--modversion")[0] in run(prefix / "bin/tenon", "--version")


def test_an_arm_nn_program_builds_as_cpp17_and_execute_network_runs(shared, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(Moved CXX)\n"
        "set(CMAKE_CXX_STANDARD 17)\n"
        "find_package(Tenon REQUIRED)\n"
        "add_executable(app app.cpp)\n"
        "target_link_libraries(app PRIVATE Tenon::armnn)\n"
    )
    (tmp_path / "app.cpp").write_text(
        "#include <armnn/ArmNN.hpp>\n"
        "static_assert(__cplusplus == 201703);\n"
        "int main() {\n"
        "  std::cout << armnn::IRuntime::Create({})->GetDeviceSpec().GetSupportedBackends();\n"
        "}\n"
    )
    run("cmake", "-G", "Ninja", ".", f"-DCMAKE_PREFIX_PATH={shared}", cwd=tmp_path)
    run("cmake", "--build", tmp_path)
    assert "GpuAcc" in run(tmp_path / "app")
    words = ["-m", DIGITS / "model.onnx", "-c", "CpuAcc"]
    assert "Inference time" in run(shared / "bin/ExecuteNetwork", *words)


def test_find_package_refuses_a_later_version(shared, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(Later C)\n"
        "find_package(Tenon 99 QUIET)\n"
        'message(STATUS "found: ${Tenon_FOUND}, among ${Tenon_CONSIDERED_CONFIGS}")\n'
    )
    output = run("cmake", "-G", "Ninja", ".", f"-DCMAKE_PREFIX_PATH={shared}", cwd=tmp_path)
    assert f"found: 0, among {shared}/" in output


def test_an_installed_plug_in_is_found_and_runs(tmp_path):
    prefix = install_and_move(RELEASE, tmp_path)
    command = prefix / "bin/tenon"
    assert "libtenon_backend_example.so" not in run(command, "devices")
    build_example("backend", prefix, tmp_path / "backend")
    run("cmake", "--install", tmp_path / "backend")
    (folder,) = pkg_config(prefix, "--variable=backenddir")
    assert sorted(os.listdir(folder)) == [
        f"libtenon_backend_{name}.so" for name in ("example", "gles", "opencl")
    ]
    assert "a four-lane device" in run(command, "devices")
    run(command, "compare", DIGITS / "model.onnx", "--backends", "example,cpu",
        "--pin", "softmax=example")  # fmt: skip


def test_add_subdirectory_brings_the_library_alone(tmp_path):
    build = fresh_build_folder("embedded")
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"]
    options += ["-DTENON_WARNINGS_AS_ERRORS=ON"]
    options += [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("GTest", "Python")]
    if shutil.which("ccache"):
        options.append("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
    run("cmake", "-G", "Ninja", "-S", "tests/install/embedding", "-B", build, *options)
    run("cmake", "--build", build, CCACHE_BASEDIR=ROOT, CCACHE_NOHASHDIR=1)
    assert_classifies(build / "classify_c")

    targets = re.findall(r"CMakeFiles/(\w+)\.dir/", (build / "build.ninja").read_text())
    assert set(targets) - {"tenon"} == {"classify_c", "tenon_objects"}
    cache = (build / "CMakeCache.txt").read_text()
    assert re.findall(r"TENON_(?:cli11|json|stb)_|\bCPACK_|BUILD_SHARED_LIBS", cache) == []
    run("cmake", "--install", build, "--prefix", tmp_path)
    assert os.listdir(tmp_path) == []


def test_the_debian_package_has_the_installation_and_its_dependencies(shared, tmp_path):
    run("cpack", "-B", tmp_path, cwd=RELEASE)
    (package,) = tmp_path.glob("tenon_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert {"libc6", "libstdc++6"} <= {entry.split()[0] for entry in depends.split(",")}
    assert "tenon" not in depends
    run("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    assert "ldconfig" in (tmp_path / "root/DEBIAN/postinst").read_text()
    assert (tmp_path / "root/DEBIAN/shlibs").read_text().startswith("libtenon 0 tenon")

    def contents(folder):
        return {path.relative_to(folder) for path in folder.rglob("*")}

    assert contents(tmp_path / "root/usr") == contents(shared)
    assert_command_classifies(tmp_path / "root/usr/bin/tenon")
