/* Finds the PTX in the container that nvcc embeds in an object file. */
#ifndef EMULATOR_FATBIN_H
#define EMULATOR_FATBIN_H

#include <stddef.h>

struct fatbin_wrapper;

typedef struct ptx {
    const char *text; /* borrowed from the container; NULL if it has no uncompressed PTX */
    size_t size;
    int architecture; /* 80 for compute_80 */
} ptx_t;

/* Takes the oldest architecture on offer, whose instructions are the plainest. */
ptx_t fatbin_find_ptx(const struct fatbin_wrapper *wrapper);

#endif
