"""Building programs against an installed libgdrt."""

import shlex
import shutil

import pytest
from launch import BUILD, SANITIZED, STAGED, TESTS, run

SQUARE = TESTS.parent / "docs/examples/square.c"
# It is both C11 and C++17, and includes <gdrt/mpi.h> first, which must be enough by itself.
MPI_PROGRAM = TESTS / "system/programs/installed_mpi.c"


@pytest.fixture(scope="module")
def libdir(tmp_path_factory):
    if SANITIZED:
        pytest.skip("a plain program cannot link a sanitized library")
    root = tmp_path_factory.mktemp("installed")
    run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root]).succeeded()
    return next(root.rglob("libgdrt.so")).parent


@pytest.fixture(scope="module")
def build_flags(libdir):
    prefix = next(folder for folder in libdir.parents if (folder / "include/gdrt").exists())
    query = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs"]
    found = run([*query, libdir / "pkgconfig/gdrt.pc"]).succeeded().stdout
    return [*shlex.split(found), f"-Wl,-rpath,{libdir}"]


def test_with_pkg_config_and_the_installed_plugin(libdir, build_flags, tmp_path):
    run(["cc", SQUARE, "-o", tmp_path / "square", *build_flags]).succeeded()
    assert run([tmp_path / "square"]).succeeded_quietly().stdout == "9\n"
    if (libdir / "libgdrt-cuda.so").exists():
        assert run([tmp_path / "square"], backend=STAGED).succeeded_quietly().stdout == "9\n"


@pytest.mark.parametrize(
    "compiler",
    [["mpicc", "-std=c11"], ["mpicxx", "-std=c++17", "-DOMPI_SKIP_MPICXX", "-x", "c++"]],
    ids=["c", "c++"],
)
def test_the_mpi_header(compiler, build_flags, tmp_path):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run([*compiler, *strict, MPI_PROGRAM, "-o", tmp_path / "program", *build_flags]).succeeded()
    lines = run([tmp_path / "program"], ranks=2).succeeded().stdout.splitlines()
    assert sorted(lines) == ["rank 0 got 0 10, width 2", "rank 1 got 1 11, width 2"]


def test_with_cmake(libdir, tmp_path):
    if not shutil.which("cmake"):
        pytest.skip("CMake is not installed")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(square C)
        find_package(gdrt REQUIRED)
        add_executable(square "{SQUARE}")
        target_link_libraries(square gdrt::gdrt)
    """)
    build = tmp_path / "build"
    run(["cmake", "-S", tmp_path, "-B", build, f"-Dgdrt_DIR={libdir}/cmake/gdrt"]).succeeded()
    run(["cmake", "--build", build]).succeeded()
    assert run([build / "square"]).succeeded_quietly().stdout == "9\n"
