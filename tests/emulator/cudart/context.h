/* Each thread's current device and last error, and each device's context. */
#ifndef EMULATOR_CONTEXT_H
#define EMULATOR_CONTEXT_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

/* Leaves an API function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        cudaError_t failure = (call);                                                              \
        if (failure != cudaSuccess)                                                                \
            return api_result(failure);                                                            \
    } while (0)

/* An API function starts with one of these three, by what it needs. */
cudaError_t enter_driver(void);
cudaError_t enter_device(int ordinal); /* a valid ordinal, but no context */
cudaError_t enter_context(void);       /* a context on the current device, made if need be */

void set_last_error(cudaError_t error);

static inline cudaError_t api_result(cudaError_t error)
{
    if (error != cudaSuccess && error != cudaErrorNotReady)
        set_last_error(error);
    return error;
}

static inline cudaError_t valid_if(bool condition)
{
    return condition ? cudaSuccess : cudaErrorInvalidValue;
}

int current_device(void);
/* The device whose context is current for the driver API: -1 until this thread has used one. */
int bound_device(void);

/* A fault on a device spoils its context: every later call that needs it fails. */
void context_spoil(int ordinal, cudaError_t error);
cudaError_t context_error(int ordinal);

#endif
