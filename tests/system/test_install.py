"""Building the first program against an installed libgdrt."""

import shlex
import shutil

import pytest
from launch import BUILD, SANITIZED, STAGED, TESTS, run

SQUARE = TESTS.parent / "docs/examples/square.c"


@pytest.fixture(scope="module")
def libdir(tmp_path_factory):
    if SANITIZED:
        pytest.skip("a plain program cannot link a sanitized library")
    root = tmp_path_factory.mktemp("installed")
    run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root]).succeeded()
    return next(root.rglob("libgdrt.so")).parent


def test_with_pkg_config_and_the_installed_plugin(libdir, tmp_path):
    prefix = next(folder for folder in libdir.parents if (folder / "include/gdrt").exists())
    query = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs"]
    flags = shlex.split(run([*query, libdir / "pkgconfig/gdrt.pc"]).succeeded().stdout)
    run(["cc", SQUARE, "-o", tmp_path / "square", *flags, f"-Wl,-rpath,{libdir}"]).succeeded()
    assert run([tmp_path / "square"]).succeeded_quietly().stdout == "9\n"
    if (libdir / "libgdrt-cuda.so").exists():
        assert run([tmp_path / "square"], backend=STAGED).succeeded_quietly().stdout == "9\n"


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
