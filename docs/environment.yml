# All that libgdrt needs, without root. conda-forge's UCX can move CUDA memory.
#   conda env create -f docs/environment.yml && conda activate gdrt && bin/quickstart
name: gdrt
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - fortran-compiler
  - meson
  - ninja
  - pkg-config
  - openmpi>=5
  - ucx>=1.22
  - libhwloc
  - libxml2-devel # these two for hwloc.pc
  - zlib
  - libnuma
  - xxhash
  - jansson
  - libmicrohttpd
  # For GPUs. CUDA 12 is the last that builds for the V100.
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvtx-dev
  # For the tests.
  - cmake
  - cmocka
  - python=3.12
