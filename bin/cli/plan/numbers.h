/* Sets of ranks and nodes, written briefly. */
#ifndef GDRT_CLI_PLAN_NUMBERS_H
#define GDRT_CLI_PLAN_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

/* Sorts at least one number, and appends them as in "0-3,8", or as in "4,8,...,60" if that would be
 * long. Each has `digits` or more. */
void numbers_append(char *text, size_t size, uint32_t *numbers, uint32_t count, int digits);

#endif
