/* Guards device memory that is being sent or received behind CUDA's back.
 *
 * Stream work may not write a range that is being sent, nor touch one that is being received. Work
 * that was queued before the transfer began may never do so, however late it runs: on a GPU it
 * could have run during the transfer. All work has a serial number, in the order it was queued. */
#ifndef EMULATOR_WATCH_H
#define EMULATOR_WATCH_H

#include "kernel_abi.h"

#include <stddef.h>

typedef struct watch watch_t;

/* `serial` is that of the last work queued so far. The range is not empty. */
watch_t *watch_begin(const void *pointer, size_t size, bool is_receive, uint64_t serial);
void watch_end(watch_t *watch);
/* Drops the ended watches that no work from `oldest_unfinished` onwards can offend. */
void watch_prune(uint64_t oldest_unfinished);

/* These abort if a watch objects. `who` names the work. */
void watch_check(const void *pointer, size_t size, access_t access, uint64_t serial,
                 const char *who);
void watch_check_free(const void *pointer, size_t size);

#endif
