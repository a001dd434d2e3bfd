/* The API for launching kernels and asking about them. */
#include "context.h"
#include "grid.h"
#include "host_stubs.h"
#include "machine.h"
#include "module.h"
#include "stream.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

/* The arguments of a launch may launch kernels themselves, so configurations nest. */
enum { MAX_NESTED_LAUNCHES = 16 };

static _Thread_local cudaLaunchConfig_t configurations[MAX_NESTED_LAUNCHES];
static _Thread_local int n_configurations;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    if (n_configurations == MAX_NESTED_LAUNCHES)
        die("launches are nested more than %d deep", MAX_NESTED_LAUNCHES);
    configurations[n_configurations++] = (cudaLaunchConfig_t){
        .gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared, .stream = stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream)
{
    if (n_configurations == 0)
        return api_result(cudaErrorInvalidConfiguration);
    const cudaLaunchConfig_t *configuration = &configurations[--n_configurations];
    *grid = configuration->gridDim;
    *block = configuration->blockDim;
    *shared = configuration->dynamicSmemBytes;
    *stream = configuration->stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(function_t **function, const void *stub)
{
    *function = module_find_function(stub);
    return api_result(*function ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

static cudaError_t enter_function(const void *stub, function_t **function, const kernel_t **kernel)
{
    TRY(enter_context());
    TRY(__cudaGetKernel(function, stub));
    return function_kernel(*function, kernel);
}

static size_t dynamic_shared_limit(const function_t *function, const kernel_t *kernel)
{
    int chosen = function_shared_limit(function, current_device());
    return chosen ? (size_t)chosen : DEFAULT_SHARED_BYTES - kernel->static_shared_size;
}

static bool is_valid_shape(dim3 grid, dim3 block)
{
    bool grid_fits = grid.x >= 1 && grid.x <= INT32_MAX && grid.y >= 1 && grid.y <= MAX_GRID_YZ &&
                     grid.z >= 1 && grid.z <= MAX_GRID_YZ;
    bool block_fits = block.x <= MAX_BLOCK_THREADS && block.y <= MAX_BLOCK_THREADS &&
                      block.z <= MAX_BLOCK_Z && volume(block) >= 1 &&
                      volume(block) <= MAX_BLOCK_THREADS;
    return grid_fits && block_fits;
}

static cudaError_t check_launch(const function_t *function, const launch_t *launch)
{
    if (!is_valid_shape(launch->grid, launch->block))
        return cudaErrorInvalidConfiguration;
    return valid_if(volume(launch->block) <= launch->kernel->max_threads &&
                    launch->dynamic_shared_size <= dynamic_shared_limit(function, launch->kernel));
}

static uint8_t *pack_arguments(const kernel_t *kernel, void **arguments)
{
    uint8_t *packed = allocate_zeroed(kernel->params_size);
    for (uint32_t i = 0; i < kernel->n_params; i++)
        memcpy(packed + kernel->params[i].offset, arguments[i], kernel->params[i].size);
    return packed;
}

static cudaError_t run_launch(work_t *work)
{
    return grid_run((launch_t *)work);
}

static void finish_launch(work_t *work)
{
    free(((launch_t *)work)->params);
}

cudaError_t __cudaLaunchKernel(function_t *function, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream)
{
    static const work_ops_t ops = {.run = run_launch, .finish = finish_launch};
    TRY(enter_stream(stream, &stream));
    if (!function)
        return api_result(cudaErrorInvalidDeviceFunction);
    if (stream_info(stream).device != current_device())
        return api_result(cudaErrorInvalidResourceHandle);

    launch_t launch = {{.ops = &ops}, .grid = grid, .block = block, .dynamic_shared_size = shared};
    TRY(function_kernel(function, &launch.kernel));
    TRY(check_launch(function, &launch));
    if (launch.kernel->uses_variables)
        TRY(function_variables(function, current_device(), &launch.variables));
    launch.params = pack_arguments(launch.kernel, arguments);
    stream_queue(stream, &launch.work, sizeof launch);
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    return __cudaLaunchKernel(module_find_function(func), gridDim, blockDim, args, sharedMem,
                              stream);
}

static bool allows_overlap(const cudaLaunchAttribute *attribute)
{
    return attribute->id == cudaLaunchAttributeProgrammaticStreamSerialization &&
           attribute->val.programmaticStreamSerializationAllowed;
}

/* Attributes that only allow more overlap, or tune caches, can be ignored. */
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args)
{
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const cudaLaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == cudaLaunchAttributeClusterDimension ||
            (allows_overlap(attribute) && machine()->refuses_overlap) ||
            (attribute->id == cudaLaunchAttributeCooperative && attribute->val.cooperative))
            return api_result(cudaErrorNotSupported);
    }
    return cudaLaunchKernel(func, config->gridDim, config->blockDim, args, config->dynamicSmemBytes,
                            config->stream);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    function_t *function = NULL;
    const kernel_t *kernel = NULL;
    int architecture = 0;
    TRY(enter_function(func, &function, &kernel));
    TRY(function_architecture(function, &architecture));
    *attr = (struct cudaFuncAttributes){
        .sharedSizeBytes = kernel->static_shared_size,
        .localSizeBytes = kernel->local_size,
        .maxThreadsPerBlock = (int)kernel->max_threads,
        .maxDynamicSharedSizeBytes = (int)dynamic_shared_limit(function, kernel),
        .numRegs = 32,
        .ptxVersion = architecture, /* CUB chooses its tile sizes on the host by this */
        .binaryVersion = architecture,
    };
    return cudaSuccess;
}

/* Only the limit on shared memory changes what a kernel may do; the rest are hints. */
cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    function_t *function = NULL;
    const kernel_t *kernel = NULL;
    TRY(enter_function(func, &function, &kernel));
    if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return cudaSuccess;
    TRY(valid_if(value >= 0 && value <= OPT_IN_SHARED_BYTES - (int)kernel->static_shared_size));
    function_set_shared_limit(function, current_device(), value);
    return cudaSuccess;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func,
                                                          int blockSize, size_t dynamicSMemSize)
{
    function_t *function = NULL;
    const kernel_t *kernel = NULL;
    TRY(enter_function(func, &function, &kernel));
    TRY(valid_if(blockSize > 0));
    size_t shared = kernel->static_shared_size + dynamicSMemSize + RESERVED_SHARED_BYTES;
    size_t threads = round_up((size_t)blockSize, WARP_SIZE);
    size_t blocks =
        least(MULTIPROCESSOR_SHARED_BYTES / shared, MAX_MULTIPROCESSOR_THREADS / threads);
    bool can_launch = (uint32_t)blockSize <= kernel->max_threads &&
                      dynamicSMemSize <= dynamic_shared_limit(function, kernel);
    *numBlocks = can_launch ? (int)least(blocks, MAX_MULTIPROCESSOR_BLOCKS) : 0;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func,
                                                                   int blockSize,
                                                                   size_t dynamicSMemSize,
                                                                   unsigned flags)
{
    TRY(valid_if(flags <= cudaOccupancyDisableCachingOverride));
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize,
                                                         dynamicSMemSize);
}
