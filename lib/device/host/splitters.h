/* Splitters, with tables of their codes for placing rows among them. */
#ifndef GDRT_DEVICE_HOST_SPLITTERS_H
#define GDRT_DEVICE_HOST_SPLITTERS_H

#include "device/host/host.h"
#include "device/host/sort_codes.h"

enum { MAX_TIERS = 8 };

/* Each splitter's nth code, from the root on. */
typedef struct tier {
    uint64_t *codes;
    uint32_t *ends; /* the first splitter that differs from it, in this tier or before */
} tier_t;

/* Finds a code among the distinct ones of the first tier. */
typedef struct guide {
    uint64_t *codes;  /* and then as many that are the greatest */
    uint32_t *firsts; /* the first splitter that has each code; then their number */
    uint32_t *cells;  /* for each part of the span: how many lie in earlier parts */
    code_span_t span;
    uint32_t widest; /* the most codes in a cell */
} guide_t;

typedef struct splitters {
    ordering_t ordering;
    const array_t *keys;
    const uint64_t *tie_rows;
    uint32_t count;
    level_t root; /* of the first tier; before it, all splitters have the same codes */
    unsigned n_tiers;
    tier_t tiers[MAX_TIERS];
    guide_t guide;
} splitters_t;

/* There are no tiers and no guide unless there are both keys and splitters. */
bool splitters_open(splitters_t *splitters, const host_call_t *call, const relation_t *input,
                    const range_spec_t *spec);
void splitters_close(const splitters_t *splitters, const host_call_t *call);

#endif
