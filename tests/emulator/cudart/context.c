#include "context.h"

#include "call_log.h"
#include "device_memory.h"
#include "machine.h"
#include "support.h"

#include <stdatomic.h>

static _Atomic cudaError_t sticky_errors[MAX_GPUS];
static _Thread_local cudaError_t last_error;
static _Thread_local int current;
static _Thread_local bool is_bound;

static void create_context_once(int ordinal)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool created[MAX_GPUS];
    HOLD(&lock);
    if (created[ordinal])
        return;
    created[ordinal] = true;
    device_memory_open(ordinal);
    call_log_note_context(machine()->visible[ordinal].bus_id);
}

cudaError_t enter_driver(void)
{
    call_log_note_call();
    return machine()->error;
}

cudaError_t enter_device(int ordinal)
{
    TRY(enter_driver());
    return ordinal >= 0 && ordinal < machine()->n_visible ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t enter_context(void)
{
    TRY(enter_driver());
    if (!is_bound)
        create_context_once(current);
    is_bound = true;
    return context_error(current);
}

void set_last_error(cudaError_t error)
{
    last_error = error;
}

int current_device(void)
{
    return current;
}

int bound_device(void)
{
    return is_bound ? current : -1;
}

void context_spoil(int ordinal, cudaError_t error)
{
    cudaError_t healthy = cudaSuccess;
    atomic_compare_exchange_strong(&sticky_errors[ordinal], &healthy, error);
}

cudaError_t context_error(int ordinal)
{
    return sticky_errors[ordinal];
}

cudaError_t cudaSetDevice(int device)
{
    TRY(enter_device(device));
    if (bound_device() != device)
        create_context_once(device);
    current = device;
    is_bound = true;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device)
{
    TRY(enter_driver());
    *device = current;
    return cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void)
{
    TRY(enter_driver());
    return context_error(current) != cudaSuccess ? context_error(current) : last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = cudaPeekAtLastError();
    last_error = cudaSuccess;
    return error;
}
