"""The manual's code compiles, and its links lead somewhere."""

import re
import shutil

import pytest
from launch import BUILD, TESTS, run

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INCLUDE = f"-I{ROOT / 'include'}"
FUNCTION = re.compile(r"^(?:static|int) [^\n]*\n\{\n.*?^\}\n", re.MULTILINE | re.DOTALL)


def pieces(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
        )
    ]


@pytest.mark.parametrize("code", pieces("c"))
def test_c(code, tmp_path):
    if "#include" not in code:
        functions, statements = "".join(FUNCTION.findall(code)), FUNCTION.sub("", code)
        code = f"{functions}\ngdrt_status_t piece(void) {{ {statements} return GDRT_OK; }}\n"
    (tmp_path / "piece.c").write_text(code)
    context = ["-include", TESTS / "system/programs/manual_context.h"]
    strict = ["-std=c11", "-Wall", "-Wno-unused", "-Werror", "-fsyntax-only"]
    run(["mpicc", *strict, INCLUDE, *context, tmp_path / "piece.c"]).succeeded()


@pytest.mark.parametrize("code", pieces("cuda"))
def test_cuda(code, tmp_path):
    if not (BUILD / "lib/libgdrt-cuda.so").exists():
        pytest.skip("this build has no CUDA")
    context = (
        "#include <gdrt/gdrt.h>\n__global__ void scale_kernel(void *, const void *, size_t) {}\n"
    )
    (tmp_path / "piece.cu").write_text(context + code)
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    run(
        [nvcc, INCLUDE, "-c", tmp_path / "piece.cu", "-o", tmp_path / "piece.o"], timeout=300
    ).succeeded()


@pytest.mark.parametrize("code", pieces("fortran"))
def test_fortran_is_from_the_example_that_is_built(code):
    example = (ROOT / "docs/examples/integrate.f90").read_text()
    assert all(line.strip() in example for line in code.splitlines())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)
