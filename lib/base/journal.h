/* What this process has been doing, for a trace or a dashboard. Any thread may add to it.
 *
 * It takes so many entries a second as they are. Beyond that, brief ones are merged, so its cost
 * and its size stay bounded at any rate of tasks. */
#ifndef GDRT_BASE_JOURNAL_H
#define GDRT_BASE_JOURNAL_H

#include "base/clock.h"
#include "base/log.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum deed {
    DEED_TASK,     /* of a kind */
    DEED_TRANSFER, /* to here, from a peer */
    DEED_SPILL,    /* to a tier */
    DEED_READ_BACK,
    DEED_COUNT
} deed_t;

enum { TIER_OF_HOST, TIER_OF_DISK };

/* One deed, or several that were merged, and then with the details of one of them. */
typedef struct entry {
    uint64_t deed;
    uint64_t subject; /* the kind, peer or tier */
    uint64_t start, duration;
    uint64_t count, busy; /* how many, and the sum of their durations */
    uint64_t bytes;       /* moved, or in a task's inputs */
    uint64_t made_bytes;  /* in its outputs */
    uint64_t id, index;   /* of a task; the index is UINT32_MAX if it has none */
    uint64_t failed;
} entry_t;

extern atomic_bool journal_takes_deeds;

static inline bool journal_wants(void)
{
    return atomic_load_explicit(&journal_takes_deeds, memory_order_relaxed);
}

/* With a rate of 0 it takes only remarks. Every line that is logged becomes one. */
void journal_open(uint64_t deeds_a_second, uint64_t burst);
/* Drops what has not been taken. */
void journal_close(void);

/* `count` and `busy` are filled in. An entry that there is no room for is counted as dropped. */
void journal_add(const entry_t *entry);
/* The start of a spill or a read-back, for journal_add_move. */
static inline uint64_t journal_clock(void)
{
    return journal_wants() ? clock_now() : 0;
}
void journal_add_move(deed_t deed, uint64_t tier, uint64_t start, uint64_t bytes);
/* Bytes that have just come from a peer. They are counted in any case, and are a deed if they have
 * taken some time. */
void journal_add_arrival(uint32_t peer, uint64_t bytes, uint64_t nanoseconds);
void journal_add_remark(log_level_t level, const char *text);

enum { JOURNAL_REMARKS = 16 };

typedef struct remark {
    uint64_t time;
    log_level_t level;
    char *text;
} remark_t;

typedef struct journal_page {
    entry_t *entries;
    size_t count;
    remark_t remarks[JOURNAL_REMARKS];
    size_t n_remarks;
    uint64_t n_dropped;
} journal_page_t;

/* Takes what has gathered. Merged transfers come only once a second, or when it is the last. */
journal_page_t journal_take(uint64_t now, bool is_last);
void journal_page_free(journal_page_t *page);
/* Since it was opened. */
uint64_t journal_received_bytes(void);

#endif
