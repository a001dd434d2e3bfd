#include "module.h"

#include "context.h"
#include "device_memory.h"
#include "fatbin.h"
#include "host_stubs.h"
#include "machine.h"
#include "support.h"
#include "translate.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct symbol {
    struct symbol *next;
    const void *shadow; /* the variable of the same name in host code */
    const char *name;
} symbol_t;

/* An unloaded module stays on the list, since queued launches may still use its variables. */
typedef struct module {
    struct module *next;
    const struct fatbin_wrapper *wrapper; /* NULL once unloaded */
    function_t *functions;
    symbol_t *symbols;

    pthread_mutex_t variables_lock;
    const variables_t *variables;
    uint64_t *addresses[MAX_GPUS];
} module_t;

struct function {
    function_t *next;
    module_t *module;
    const void *stub;
    const char *name;
    atomic_int shared_limits[MAX_GPUS];

    pthread_mutex_t kernel_lock;
    const kernel_t *kernel;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static module_t *modules;

module_t *__cudaRegisterFatBinary(const struct fatbin_wrapper *wrapper)
{
    module_t *module = allocate_zeroed(sizeof *module);
    module->wrapper = wrapper;
    pthread_mutex_init(&module->variables_lock, NULL);
    HOLD(&lock);
    module->next = modules;
    modules = module;
    return module;
}

void __cudaRegisterFatBinaryEnd(module_t *module)
{
    (void)module;
}

char __cudaInitModule(module_t *module)
{
    return (char)(module->wrapper != NULL);
}

void __cudaUnregisterFatBinary(module_t *module)
{
    HOLD(&lock);
    module->wrapper = NULL;
}

void __cudaRegisterFunction(module_t *module, const void *stub, const char *device_function,
                            const char *name)
{
    (void)device_function;
    function_t *function = allocate_zeroed(sizeof *function);
    function->module = module;
    function->stub = stub;
    function->name = name;
    pthread_mutex_init(&function->kernel_lock, NULL);
    HOLD(&lock);
    function->next = module->functions;
    module->functions = function;
}

void __cudaRegisterVar(module_t *module, const void *shadow, const char *device_variable,
                       const char *name)
{
    (void)device_variable;
    HOLD(&lock);
    module->symbols = duplicate(&(symbol_t){module->symbols, shadow, name}, sizeof(symbol_t));
}

function_t *module_find_function(const void *stub)
{
    HOLD(&lock);
    for (const module_t *module = modules; module; module = module->next)
        for (function_t *at = module->wrapper ? module->functions : NULL; at; at = at->next)
            if (at->stub == stub)
                return at;
    return NULL;
}

static cudaError_t find_ptx(const module_t *module, ptx_t *ptx)
{
    *ptx = fatbin_find_ptx(module->wrapper);
    if (ptx->text)
        return cudaSuccess;
    complain("a kernel has no uncompressed PTX: give nvcc --no-compress and a code=compute_NN");
    return cudaErrorNoKernelImageForDevice;
}

cudaError_t function_architecture(const function_t *function, int *architecture)
{
    ptx_t ptx;
    TRY(find_ptx(function->module, &ptx));
    *architecture = ptx.architecture;
    return cudaSuccess;
}

cudaError_t function_kernel(function_t *function, const kernel_t **kernel)
{
    HOLD(&function->kernel_lock);
    if (!function->kernel) {
        ptx_t ptx;
        TRY(find_ptx(function->module, &ptx));
        function->kernel = translate_kernel(ptx, function->name);
    }
    *kernel = function->kernel;
    return cudaSuccess;
}

static uint64_t place_variable(const variable_t *variable, int device)
{
    void *pointer = device_memory_allocate(device, variable->size);
    if (!pointer)
        die("no device memory for the variable %s", variable->name);
    void *bytes = device_memory_alias(pointer, variable->size);
    memset(bytes, 0, variable->size);
    memcpy(bytes, variable->initial, variable->initial_size);
    return (uintptr_t)pointer;
}

static uint64_t *place_variables(const variables_t *variables, int device)
{
    uint64_t *addresses = allocate_zeroed(variables->count * sizeof *addresses);
    for (uint32_t i = 0; i < variables->count; i++)
        addresses[i] = place_variable(&variables->list[i], device);
    for (uint32_t i = 0; i < variables->n_relocations; i++) {
        const relocation_t *relocation = &variables->relocations[i];
        void *slot = pointer_to(addresses[relocation->holder] + relocation->offset);
        *(uint64_t *)device_memory_alias(slot, sizeof(uint64_t)) += addresses[relocation->target];
    }
    return addresses;
}

static cudaError_t load_variables(module_t *module, int device, const uint64_t **addresses)
{
    HOLD(&module->variables_lock);
    if (!module->variables) {
        ptx_t ptx;
        TRY(find_ptx(module, &ptx));
        module->variables = translate_variables(ptx);
    }
    if (!module->addresses[device])
        module->addresses[device] = place_variables(module->variables, device);
    *addresses = module->addresses[device];
    return cudaSuccess;
}

cudaError_t function_variables(function_t *function, int device, const uint64_t **addresses)
{
    return load_variables(function->module, device, addresses);
}

static module_t *find_symbol(const void *shadow, const char **name)
{
    HOLD(&lock);
    for (module_t *module = modules; module; module = module->next)
        for (const symbol_t *at = module->wrapper ? module->symbols : NULL; at; at = at->next)
            if (at->shadow == shadow) {
                *name = at->name;
                return module;
            }
    return NULL;
}

cudaError_t module_find_variable(const void *shadow, int device, void **address)
{
    const char *name = NULL;
    module_t *module = find_symbol(shadow, &name);
    if (!module)
        return cudaErrorInvalidSymbol;
    const uint64_t *addresses = NULL;
    TRY(load_variables(module, device, &addresses));
    for (uint32_t i = 0; i < module->variables->count; i++)
        if (strcmp(module->variables->list[i].name, name) == 0) {
            *address = pointer_to(addresses[i]);
            return cudaSuccess;
        }
    return cudaErrorInvalidSymbol;
}

int function_shared_limit(const function_t *function, int device)
{
    return function->shared_limits[device];
}

void function_set_shared_limit(function_t *function, int device, int bytes)
{
    function->shared_limits[device] = bytes;
}
