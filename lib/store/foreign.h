/* Buffers and streams that the application names in a call. */
#ifndef GDRT_STORE_FOREIGN_H
#define GDRT_STORE_FOREIGN_H

#include "store/store.h"

/* Fails for what is no gdrt_memory_t. */
bool foreign_check_kind(gdrt_memory_t memory, fault_t *fault);
/* Fails unless this rank can use that memory, and that stream, which may be NULL. */
bool foreign_check_memory(const store_t *store, gdrt_memory_t memory, const void *stream,
                          fault_t *fault);
/* After that. Fails if a buffer that is not empty is NULL, or in the other memory. */
bool foreign_check_buffer(const store_t *store, const char *name, const void *data, uint64_t size,
                          gdrt_memory_t memory, fault_t *fault);

/* Gives an event after which the buffer may be used, or NULL if there is nothing to wait for. */
bool foreign_mark_stream(const store_t *store, gdrt_memory_t memory, void *stream, void **event,
                         fault_t *fault);
bool foreign_await_stream(const store_t *store, gdrt_memory_t memory, void *stream, fault_t *fault);

/* Takes a CUDA error that the application has left on this thread, which would pass for one of the
 * launches that follow, and logs it. */
void foreign_clear_error(const store_t *store);

#endif
