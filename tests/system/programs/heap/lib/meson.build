heap_cuda_calls = ['cudaEventCreateWithFlags', 'cudaEventDestroy', 'cudaFree', 'cudaFreeHost', 'cudaHostAlloc',
                   'cudaMalloc', 'cudaStreamCreateWithFlags', 'cudaStreamDestroy']
shared_module('gdrt-cuda', cuda_plugin_sources, '../wrappers_cuda.c',
              include_directories: [public_include, lib_include], dependencies: cuda_plugin_deps,
              link_args: [heap_wraps, '-Wl,--wrap=' + ',--wrap='.join(heap_cuda_calls)],
              gnu_symbol_visibility: 'hidden')
