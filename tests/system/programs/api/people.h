/* A small table with every layout that Arrow may bring, whose rows follow from their numbers. */
#ifndef GDRT_TESTS_SYSTEM_API_PEOPLE_H
#define GDRT_TESTS_SYSTEM_API_PEOPLE_H

#include "suite.h"

#include <gdrt/arrow_abi.h>
#include <stdatomic.h>

/* An int64; then, with nulls, a bool, a string, a string view and a dictionary of strings. */
enum { PERSON_ID, PERSON_FLAG, PERSON_NAME, PERSON_VIEW, PERSON_CITY, PERSON_COLUMNS };

extern const struct ArrowSchema people_schema;

/* The batches of this process that have been made and not released. */
extern atomic_int people_alive;

/* Rows 0 to count - 1, on the GPU if `stream` is not NULL. They are then ready only after the
 * `sync_event`. Any thread. */
struct ArrowDeviceArray people_make(uint64_t count, void *stream);
/* The same, from row `first` on. */
struct ArrowDeviceArray people_from(uint64_t first, uint64_t count, void *stream);

/* Whether a batch in host memory holds `count` rows from `first` on. */
bool people_are(const gdrt_batch_t *batch, uint64_t first, uint64_t count);
bool people_array_is(const struct ArrowArray *array, uint64_t first, uint64_t count);

/* Through views of whole partitions, and through the table's stream. The latter gives the number of
 * rows in its largest batch. */
void assert_people(const gdrt_table_t *table, uint64_t first, uint64_t count);
uint64_t assert_streamed_people(const gdrt_table_t *table, uint64_t first, uint64_t count);

#endif
