/* Host memory that the processes of a node can share. It is System V's, because that needs no file
 * descriptor and no room in /dev/shm, and goes with its last user even after SIGKILL. */
#ifndef GDRT_STORE_SEGMENT_H
#define GDRT_STORE_SEGMENT_H

#include "wire/messages.h"

/* Zeroed, aligned and padded to a page. NULL if the system will not give one. */
void *segment_create(size_t size, wire_segment_t *name);
/* Read-only. NULL unless this process can reach that very segment. */
void *segment_attach(const wire_segment_t *name, size_t size);
/* Its bytes then read as zeros. */
void segment_drop_pages(void *data, size_t size);
void segment_detach(void *data);

#endif
