"""Building programs against libgdrt: installed and then moved, or as a Meson subproject."""

import os
import re
import shlex
import shutil

import pytest
from launch import BUILD, MPIRUN, SANITIZED, STAGED, TESTS, run

ROOT = TESTS.parent
SQUARE = ROOT / "docs/examples/square.c"
INTEGRATE = ROOT / "docs/examples/integrate.f90"
# It is both C11 and C++17, and includes <gdrt/mpi.h> first, which must be enough by itself.
MPI_PROGRAM = TESTS / "system/programs/installed_mpi.c"
ANSWERS = {"c": "9\n", "c++": "9\n", "fortran": "3.000000\n"}
BUILD_SECONDS = 900


def needs(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def build(*argv, **how):
    return run(argv, timeout=BUILD_SECONDS, **how).succeeded().stdout


def install_and_move(build_dir, folder):
    build("meson", "install", "-C", build_dir, "--no-rebuild", "--destdir", folder / "staged")
    prefix = next(folder.rglob("include/gdrt")).parents[1]
    return prefix.rename(folder / "moved")


def from_tarball(folder):
    build("meson", "setup", folder / "dist", ROOT, "-Dtests=disabled", "-Dcuda=disabled")
    build("meson", "dist", "-C", folder / "dist", "--no-tests", "--allow-dirty")
    shutil.unpack_archive(next(folder.rglob("*.tar.xz")), folder / "unpacked")
    return next((folder / "unpacked").iterdir())


def from_git(folder):
    build("git", "clone", "--quiet", ROOT.as_uri(), folder / "clone")
    return folder / "clone"


@pytest.fixture(
    scope="module",
    params=[
        None,
        *(pytest.param(each, marks=pytest.mark.long) for each in (from_tarball, from_git)),
    ],
    ids=["this-build", "tarball", "git"],
)
def prefix(request, tmp_path_factory):
    if SANITIZED:
        pytest.skip("a plain program cannot link a sanitized library")
    if not request.param:
        return install_and_move(BUILD, tmp_path_factory.mktemp("installed"))
    scratch = tmp_path_factory.mktemp("source")
    source = request.param(scratch)
    build("meson", "setup", source / "build", source, "-Dtests=disabled", "-Dgpu_archs=80")
    build("ninja", "-C", source / "build")
    moved = install_and_move(source / "build", tmp_path_factory.mktemp("installed"))
    shutil.rmtree(scratch)
    return moved


def libdir_of(prefix):
    return next(prefix.rglob("libgdrt.so")).parent


def pkg_config(prefix, *query):
    env = {"PKG_CONFIG_PATH": libdir_of(prefix) / "pkgconfig"}
    return shlex.split(build("pkg-config", *query, "gdrt", env=env))


def compile_fortran(prefix, compiler, source, folder):
    needs(compiler)
    module, libs = pkg_config(prefix, "--variable=fortran_module"), pkg_config(prefix, "--libs")
    strict = ["-std=f2018", "-Wall", "-Werror", "-fcheck=bounds,pointer"]
    build(compiler, *strict, "-J", folder, *module, source, "-o", folder / "fortran", *libs)
    return folder / "fortran"


@pytest.fixture(scope="module")
def by_pkg_config(prefix, tmp_path_factory):
    folder, flags = tmp_path_factory.mktemp("pkg-config"), pkg_config(prefix, "--cflags", "--libs")
    build("cc", SQUARE, "-o", folder / "c", *flags)
    build("c++", "-x", "c++", SQUARE, "-o", folder / "c++", *flags)
    compile_fortran(prefix, "gfortran", INTEGRATE, folder)
    return folder


@pytest.fixture(scope="module")
def by_cmake(prefix, tmp_path_factory):
    needs("cmake", "gfortran")
    folder = tmp_path_factory.mktemp("cmake")
    shutil.copy(SQUARE, folder / "square.cpp")
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.19)
        project(examples C CXX Fortran)
        foreach(other 2 0.1...<1.0 2...3)
          find_package(gdrt ${{other}} QUIET)
          if(gdrt_FOUND)
            message(FATAL_ERROR "it claims to be release ${{other}}")
          endif()
        endforeach()
        find_package(gdrt 0.5...2.0 REQUIRED)
        find_package(gdrt 1.0 REQUIRED)
        add_executable(c "{SQUARE}")
        add_executable(c++ square.cpp)
        add_executable(fortran "{INTEGRATE}")
        target_link_libraries(c gdrt::gdrt)
        target_link_libraries(c++ gdrt::gdrt)
        target_link_libraries(fortran gdrt::fortran)
    """)
    # Only Debian's own compilers make CMake look in a folder such as lib/x86_64-linux-gnu.
    path = f"-DCMAKE_PREFIX_PATH={prefix};{libdir_of(prefix)}/cmake"
    build("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", path)
    build("cmake", "--build", folder / "build")
    return folder / "build"


@pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)
def test_programs_in_each_language_and_the_merge(prefix, by_pkg_config, by_cmake, launcher):
    for folder in (by_pkg_config, by_cmake):
        for name, answer in ANSWERS.items():
            assert run([folder / name], ranks=3, launcher=launcher).succeeded().stdout == answer
    merge = [prefix / "bin/gdrt-bench", "merge", "-c", "10_000", "--json"]
    assert run(merge, ranks=3, launcher=launcher).json()["verified"]


def test_the_plugin_is_found(prefix, by_pkg_config):
    if not (libdir_of(prefix) / "libgdrt-cuda.so").exists():
        pytest.skip("this build has no CUDA plug-in")
    assert run([by_pkg_config / "c"], backend=STAGED).succeeded_quietly().stdout == "9\n"


def test_a_standing_cluster_finds_the_benchmarks_kinds(prefix, tmp_path):
    cluster = [prefix / "bin/gdrt", "cluster", "--scheduler-file", tmp_path / "job"]
    run([*cluster, "--idle-timeout", "100ms"]).succeeded()


def test_just_the_api_is_exported_under_a_versioned_name(prefix):
    library = libdir_of(prefix) / "libgdrt.so"
    headers = "".join(path.read_text() for path in (prefix / "include/gdrt").glob("*.h"))
    declared = set(re.findall(r"^GDRT_API [^(;]*?(\w+)\(", headers, re.MULTILINE))
    exported = {
        line.split()[-1] for line in build("nm", "-D", "--defined-only", library).splitlines()
    }
    assert exported == declared - {"gdrt_library_init"}
    assert "[libgdrt.so.1]" in build("readelf", "-d", library)


def test_the_headers_the_library_and_the_package_have_one_version(prefix, tmp_path):
    (tmp_path / "version.c").write_text("""
        #include <gdrt/gdrt.h>
        #include <stdio.h>
        int main(void) {
            printf("%d.%d.%d", GDRT_VERSION_MAJOR, GDRT_VERSION_MINOR, GDRT_VERSION_PATCH);
            return gdrt_version() != GDRT_VERSION || GDRT_VERSION < GDRT_VERSION_OF(1, 0, 0);
        }
    """)
    flags = pkg_config(prefix, "--cflags", "--libs")
    build("cc", tmp_path / "version.c", "-o", tmp_path / "version", *flags)
    assert [build(tmp_path / "version")] == pkg_config(prefix, "--modversion")


@pytest.mark.parametrize("name", ["gdrt", "gdrt-bench"])
def test_the_man_pages(prefix, name):
    needs("man")
    page = run(["man", "--warnings", "-l", prefix / f"share/man/man1/{name}.1"]).succeeded_quietly()
    assert "SYNOPSIS" in page.stdout


@pytest.mark.parametrize(
    "compiler",
    [["mpicc", "-std=c11"], ["mpicxx", "-std=c++17", "-DOMPI_SKIP_MPICXX", "-x", "c++"]],
    ids=["c", "c++"],
)
def test_the_mpi_header(prefix, compiler, tmp_path):
    needs(compiler[0])
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", *pkg_config(prefix, "--cflags", "--libs")]
    build(*compiler, MPI_PROGRAM, "-o", tmp_path / "program", *flags)
    lines = run([tmp_path / "program"], ranks=2).succeeded().stdout.splitlines()
    assert sorted(lines) == ["rank 0 got 0 10, width 2", "rank 1 got 1 11, width 2"]


@pytest.fixture(scope="module")
def whole_module(prefix, tmp_path_factory):
    source = TESTS / "system/programs/whole_module.f90"
    return compile_fortran(prefix, "mpifort", source, tmp_path_factory.mktemp("fortran"))


def test_the_rest_of_the_fortran_module(whole_module):
    assert run([whole_module], ranks=3).succeeded().stdout == "all is well\n"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("put", "gdrt_put: 17 bytes are asked for, but `data` has 16"),
        ("get", "gdrt_get: 8 bytes are asked for, but `out` has 4"),
        ("args", "gdrt_call: -1 bytes are asked for, but `args` has 16"),
        ("map", "gdrt_map: 32 bytes are asked for, but `items` has 16"),
        ("no-size", "gdrt_call: `args` needs its size"),
        ("wrap", "gdrt_map: `item_size` is too large"),
        ("few-items", "gdrt_map: 20 bytes are asked for, but `items` has 16"),
        ("scatter", "gdrt_scatter: 20 bytes are asked for, but `items` has 16"),
        ("outputs", "gdrt_map_futures: `outputs` must have one element for each"),
    ],
)
def test_fortran_stops_at_a_size_beyond_its_array(whole_module, mistake, message):
    result = run([whole_module, mistake])
    assert result.status != 0 and message in result.stderr, result


def test_the_fortran_module_compiles_with_wide_defaults(prefix, tmp_path):
    needs("gfortran")
    flags = ["-fdefault-integer-8", "-fdefault-real-8", "-std=f2018", "-J", tmp_path, "-c"]
    build("gfortran", *flags, *pkg_config(prefix, "--variable=fortran_module"), "-o", os.devnull)
    assert (tmp_path / "gdrt.mod").exists()


def test_the_fortran_module_has_the_headers_constants():
    module = (ROOT / "include/gdrt/gdrt.f90").read_text()
    names = ("types.h", "mpi.h", "checkpoint.h")
    headers = "".join((ROOT / "include/gdrt" / name).read_text() for name in names)
    constant = re.compile(r"(GDRT_\w+) =\s+(\d+)\b")
    assert dict(constant.findall(module)) == dict(constant.findall(headers))


@pytest.mark.long
def test_as_a_meson_subproject(tmp_path):
    (tmp_path / "subprojects").mkdir()
    from_git(tmp_path).rename(tmp_path / "subprojects/libgdrt")
    for source in (SQUARE, INTEGRATE):
        shutil.copy(source, tmp_path)
    (tmp_path / "meson.build").write_text("""
        project('app', 'c', 'fortran')
        gdrt = dependency('gdrt', fallback: 'libgdrt', default_options: ['cuda=disabled'])
        executable('c', 'square.c', dependencies: gdrt)
        module = subproject('libgdrt').get_variable('fortran_module')
        executable('fortran', 'integrate.f90', module, dependencies: gdrt)
    """)
    build("meson", "setup", "--force-fallback-for=libgdrt", tmp_path / "build", tmp_path)
    build("ninja", "-C", tmp_path / "build")
    for name in ("c", "fortran"):
        result = run([tmp_path / "build" / name], ranks=3, launcher=MPIRUN)
        assert result.succeeded().stdout == ANSWERS[name]
