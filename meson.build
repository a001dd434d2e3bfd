# gnu11, because the headers of UCX 1.17 and later use `asm`. -Wpedantic keeps our own code to C11.
project('libgdrt', 'c',
        version: '1.0.0',
        meson_version: '>=0.61',
        default_options: ['c_std=gnu11', 'warning_level=3', 'buildtype=debugoptimized', 'optimization=3'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE',
                      cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla'),
                      language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# Meson's own search would prefer the system's Open MPI to a loaded module's MPI. Every MPI's wrapper
# answers -show, and Cray's compiler is the wrapper itself.
mpi_include_args = []
mpi_wrapper = run_command('sh', '-c', '${MPICC:-mpicc} -show', check: false)
if cc.links('#include <mpi.h>\nint main(void) { return MPI_Finalize(); }', name: 'MPI without flags')
  mpi_dep = declare_dependency()
elif mpi_wrapper.returncode() == 0
  mpi_link_args = []
  foreach word : mpi_wrapper.stdout().replace('"', '').split()
    if word.startswith('-I') and word != '-I/usr/include'
      mpi_include_args += '-isystem' + word.substring(2)
    elif word.substring(0, 2) in ['-L', '-l'] or word.startswith('-Wl,')
      mpi_link_args += word
    endif
  endforeach
  # In one word, or Meson would drop a second -Wl,-rpath as a repetition.
  mpi_link_args = ' '.join(mpi_link_args).replace('-rpath -Wl,', '-rpath,').split()
  mpi_dep = declare_dependency(compile_args: mpi_include_args, link_args: mpi_link_args)
else
  mpi_dep = dependency('mpi', language: 'c', include_type: 'system')
endif
ucx_dep = dependency('ucx', version: '>=1.12', include_type: 'system')
hwloc_dep = dependency('hwloc', version: '>=2.1', include_type: 'system')
numa_dep = dependency('numa', include_type: 'system')
xxhash_dep = dependency('libxxhash', version: '>=0.8', include_type: 'system')
jansson_dep = dependency('jansson', version: '>=2.10', include_type: 'system')
microhttpd_dep = dependency('libmicrohttpd', version: '>=0.9.71', required: get_option('dashboard'), include_type: 'system')
threads_dep = dependency('threads')
dl_dep = cc.find_library('dl', required: false)
m_dep = cc.find_library('m', required: false)

# A project that has this one as a subproject wants no tests of ours, unless it asks.
tests_option = get_option('tests').disable_auto_if(meson.is_subproject())

subdir('include')
subdir('lib')
subdir('bin')
subdir('benchmarks')
subdir('cmake-export')
install_man('docs/man/gdrt.1', 'docs/man/gdrt-bench.1')

# Apart from the tests, so that with-emulated-gpus works after any build.
if not tests_option.disabled()
  subdir('tests/emulator')
endif

cmocka_dep = dependency('cmocka', required: tests_option, include_type: 'system')
if cmocka_dep.found() and cmocka_dep.version().version_compare('>=2')
  # What it deprecates has no replacement in cmocka 1.
  cmocka_dep = declare_dependency(dependencies: cmocka_dep, compile_args: '-Wno-deprecated-declarations')
endif
if cmocka_dep.found()
  openmp_dep = dependency('openmp', language: 'c', required: tests_option)
  subdir('docs/examples')
  subdir('tests')
endif
if cmocka_dep.found() or get_option('fuzz')
  subdir('tests/fuzz')
endif
