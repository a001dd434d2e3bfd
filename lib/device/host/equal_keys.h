/* Tells rows with the same keys from rows that merely have the same word. */
#ifndef GDRT_DEVICE_HOST_EQUAL_KEYS_H
#define GDRT_DEVICE_HOST_EQUAL_KEYS_H

#include "device/host/rows.h"

/* For pairs of rows, by reference, that have equal words and no null keys. */
void equal_keys(const source_t *a, const uint64_t *a_rows, const source_t *b,
                const uint64_t *b_rows, size_t count, bool *equal);

#endif
