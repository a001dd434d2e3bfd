/* CUDA's errors as faults, and which of them a GPU does not recover from. */
#include "device/cuda/gpu.h"

#include <stdatomic.h>

/* A reason to ask. Errors are described without a word of whose GPU they are. */
static atomic_bool has_seen_sticky_error;

/* Those of which driver_types.h says that the process must be relaunched. It is silent on the two
 * uncorrectable ones, but no error counts until an unrelated call has returned it too. */
static bool is_sticky(cudaError_t error)
{
    switch (error) {
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice:
#if CUDART_VERSION >= 12090
    case cudaErrorContained:
    case cudaErrorTensorMemoryLeak:
#endif
        return true;
    default:
        return false;
    }
}

static const char *advice_for(cudaError_t error)
{
    switch (error) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
        return "; the NVIDIA driver is missing, or older than this CUDA toolkit";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
        return "; rebuild with this GPU's architecture in -Dgpu_archs";
    case cudaErrorDevicesUnavailable:
        return "; another process may hold the GPU in exclusive mode";
    default:
        return is_sticky(error) ? "; the GPU has failed for good, and its data is lost" : "";
    }
}

void gpu_describe(cudaError_t error, const char *action, fault_t *fault)
{
    (void)cudaGetLastError();
    if (is_sticky(error))
        has_seen_sticky_error = true;
    fault_format(fault, error == cudaErrorMemoryAllocation ? GDRT_ERR_MEMORY : GDRT_ERR_DEVICE,
                 "CUDA could not %s: %s (%s)%s", action, cudaGetErrorString(error),
                 cudaGetErrorName(error), advice_for(error));
}

/* The thread's last error, which may be a task's, is left for check_launches. */
static void ask(gpu_t *gpu)
{
    const cudaError_t earlier = cudaPeekAtLastError();
    cudaError_t error = cudaSetDevice(gpu->device.ordinal);
    if (error == cudaSuccess)
        error = cudaStreamQuery(gpu->streams[GPU_STREAM_UPLOAD]);
    if (is_sticky(error))
        gpu->sticky_error = error;
    else if (error != cudaSuccess && earlier == cudaSuccess)
        (void)cudaGetLastError();
}

bool gpu_check_health(device_t *device, gpu_inquiry_t inquiry, fault_t *fault)
{
    gpu_t *gpu = (gpu_t *)device;
    if (gpu->sticky_error == cudaSuccess && (inquiry == GPU_ASK || has_seen_sticky_error)) {
        has_seen_sticky_error = false;
        ask(gpu);
    }
    const cudaError_t error = gpu->sticky_error;
    return error == cudaSuccess || FAIL(fault, GDRT_ERR_DEVICE, "%s (%s)",
                                        cudaGetErrorString(error), cudaGetErrorName(error));
}
