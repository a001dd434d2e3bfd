/* The entry points that nvcc's generated host code calls. Their names are not ours to choose, and
 * the toolkit declares them only for C++. */
#ifndef EMULATOR_HOST_STUBS_H
#define EMULATOR_HOST_STUBS_H

#include <cuda_runtime_api.h>

struct module;
struct function;
struct fatbin_wrapper;

struct module *__cudaRegisterFatBinary(const struct fatbin_wrapper *wrapper);
void __cudaRegisterFatBinaryEnd(struct module *module);
void __cudaUnregisterFatBinary(struct module *module);
char __cudaInitModule(struct module *module);
/* Both are given further arguments, which the emulator has no use for. */
void __cudaRegisterFunction(struct module *module, const void *stub, const char *device_function,
                            const char *name);
void __cudaRegisterVar(struct module *module, const void *shadow, const char *device_variable,
                       const char *name);

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream);

/* CUDA 13 launches through these two; CUDA 12 calls cudaLaunchKernel. */
cudaError_t __cudaGetKernel(struct function **function, const void *stub);
cudaError_t __cudaLaunchKernel(struct function *function, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream);

#endif
