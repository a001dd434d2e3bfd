/* Cutting rows into ranges of their keys. Each source gives a sample, splitters are picked among
 * the samples, and the sources are cut at those. Equal keys are told apart by their source and row,
 * so a sort stays stable and balanced however many there are. */
#ifndef GDRT_TABLE_TASKS_SPLITTERS_H
#define GDRT_TABLE_TASKS_SPLITTERS_H

#include "table/tasks/divide.h"

typedef struct ranging {
    operator_call_t *call;
    schema_t *keys; /* the columns of samples and splitters */
    key_order_t orders[KERNEL_MAX_KEYS];
} ranging_t;

/* Where a range may end among equal keys. */
typedef enum ties {
    TIES_TOGETHER,
    TIES_BY_SOURCE, /* which does not depend on the order of a source's rows */
    TIES_BY_ROW,
} ties_t;

/* Calls `body` with the operation's keys and orders. */
bool with_ranging(operator_call_t *call, bool (*body)(const ranging_t *job));

/* Of `*count` rows at most, which then says how many: fewer, if that is needed for `n_sources`
 * samples to fit in memory together. */
object_t *splitters_sample(const ranging_t *job, const pile_t *pile, uint32_t source,
                           uint64_t n_sources, uint64_t *count);
/* There is a sample for each source. If they are all empty, so are the splitters. */
object_t *splitters_elect(const ranging_t *job, object_t *const *samples, uint32_t n_sources,
                          uint32_t n_ranges);
bool splitters_cut(const ranging_t *job, const pile_t *pile, uint32_t source, object_t *splitters,
                   ties_t ties, spread_t *ranges);

#endif
