/* Turns a kernel's addresses into host pointers, checking each access. */
#ifndef EMULATOR_ADDRESSES_H
#define EMULATOR_ADDRESSES_H

#include "kernel_abi.h"

static inline void *global_at(thread_t *thread, uint64_t address, uint32_t size, access_t access,
                              int line)
{
    const arena_t *arena = &thread->grid->arena;
    uint64_t offset = address - arena->base;
    if (__builtin_expect(offset < arena->size && (address & (size - 1)) == 0, 1)) {
        const volatile granule_t *granule = &arena->granules[offset >> GRANULE_BITS];
        if (__builtin_expect(offset + size <= granule->end && !granule->watchers[access], 1))
            return arena->alias + offset;
    }
    return thread->grid->resolve(thread, address, size, access, line);
}

static inline bool fits(uint32_t offset, uint32_t size, uint32_t limit)
{
    return __builtin_expect((uint64_t)offset + size <= limit && (offset & (size - 1)) == 0, 1);
}

static inline void *shared_at(thread_t *thread, uint32_t offset, uint32_t size, int line)
{
    if (fits(offset, size, thread->grid->shared_size))
        return thread->shared + offset;
    thread->grid->fault(thread, FAULT_SHARED, offset, line);
    __builtin_unreachable();
}

static inline void *local_at(thread_t *thread, uint32_t offset, uint32_t size, int line)
{
    if (fits(offset, size, thread->local_size))
        return thread->frame + offset;
    thread->grid->fault(thread, FAULT_LOCAL, offset, line);
    __builtin_unreachable();
}

static inline void *param_at(thread_t *thread, uint32_t offset, uint32_t size, int line)
{
    if (fits(offset, size, thread->grid->params_size))
        return thread->grid->params + offset;
    thread->grid->fault(thread, FAULT_PARAM, offset, line);
    __builtin_unreachable();
}

static inline void *generic_at(thread_t *thread, uint64_t address, uint32_t size, access_t access,
                               int line)
{
    switch (address & WINDOW_MASK) {
    case WINDOW_SHARED:
        return shared_at(thread, (uint32_t)address, size, line);
    case WINDOW_LOCAL:
        return local_at(thread, (uint32_t)address, size, line);
    case WINDOW_PARAM:
        return param_at(thread, (uint32_t)address, size, line);
    default:
        return global_at(thread, address, size, access, line);
    }
}

#endif
