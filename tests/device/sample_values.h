/* The values that samples are made of. */
#ifndef GDRT_TESTS_DEVICE_SAMPLE_VALUES_H
#define GDRT_TESTS_DEVICE_SAMPLE_VALUES_H

#include "sample.h"

enum { SAMPLE_MAX_VALUE_SIZE = 2048 };

/* Each writes a value to a buffer of that size, and gives its length. `noise` chooses among the
 * patterns of equal floats. */
uint64_t sample_key_value(const sample_spec_t *spec, value_type_t type, uint64_t rank,
                          uint64_t noise, uint8_t *to);
uint64_t sample_small_value(value_type_t type, uint64_t number, uint8_t *to);
uint64_t sample_random_value(value_type_t type, uint64_t noise, uint8_t *to);

#endif
