/* The host memory that this process has resident, and how much of it is not the store's. */
#ifndef GDRT_WORKER_FOOTPRINT_H
#define GDRT_WORKER_FOOTPRINT_H

#include "store/store.h"

typedef struct footprint {
    uint64_t resident;
    uint64_t own; /* without the pools, shared memory and mapped files */
    /* Two parts of that, of which only changes mean anything: what malloc has handed out of its
     * heaps, and what is resident outside them. A heap's free space is in neither, or the task that
     * touched it first would be blamed for the one that went on to leak it. */
    int64_t in_heaps, outside_heaps;
} footprint_t;

/* A descriptor to read through, or -1, which reads as zeros. */
int footprint_open(void);
void footprint_close(int file);

/* Takes some microseconds, or far longer if the heaps are in many pieces. */
footprint_t footprint_read(int file, const store_t *store);
/* Always quick. */
uint64_t footprint_resident(int file);
uint64_t footprint_peak(void);

#endif
