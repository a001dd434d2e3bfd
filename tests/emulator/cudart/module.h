/* The kernels and variables that programs and libraries register as they load. */
#ifndef EMULATOR_MODULE_H
#define EMULATOR_MODULE_H

#include "kernel_abi.h"

#include <cuda_runtime_api.h>

typedef struct function function_t;

/* By the address of its host stub; NULL if there is none. */
function_t *module_find_function(const void *stub);
cudaError_t module_find_variable(const void *shadow, int device, void **address);

/* The architecture of its PTX, such as 80; fails if the module has none that can be read. */
cudaError_t function_architecture(const function_t *function, int *architecture);
/* Translates it on first use, holding up only other first uses of the same function. */
cudaError_t function_kernel(function_t *function, const kernel_t **kernel);
/* The addresses of its module's variables, which are placed on the device on first use. */
cudaError_t function_variables(function_t *function, int device, const uint64_t **addresses);

/* The dynamic shared memory that it has opted in to; 0 if it has not. */
int function_shared_limit(const function_t *function, int device);
void function_set_shared_limit(function_t *function, int device, int bytes);

#endif
