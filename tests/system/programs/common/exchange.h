/* A shuffle of seeded bytes, in which every combine task checks every piece that it is given. */
#ifndef GDRT_TESTS_SYSTEM_EXCHANGE_H
#define GDRT_TESTS_SYSTEM_EXCHANGE_H

#include "kinds.h"

typedef enum exchange_flaw { FLAWLESS, LAST_SPLIT_FAILS, FIRST_COMBINE_FAILS } exchange_flaw_t;

typedef struct exchange {
    uint64_t seed;
    uint32_t n_inputs, n_partitions;
    uint64_t largest_piece; /* the others have any size down to 1 */
    bool equal_pieces;      /* all are the largest */
    uint32_t empty_percent;
    gdrt_memory_t memory;
    exchange_flaw_t flaw;
} exchange_t;

/* What each combine task returns. */
typedef struct receipt {
    uint32_t partition, worker;
    uint64_t bytes;
} receipt_t;

void register_exchange_kinds(void);

/* Input i is made on worker i modulo the worker count. Gives one future for each partition. */
void exchange_submit(gdrt_t *rt, const exchange_t *exchange, gdrt_future_t **receipts);

uint64_t exchange_piece_size(const exchange_t *exchange, uint32_t split, uint32_t partition);

/* Submits and waits. A failure is printed on stderr. */
bool exchange_run(gdrt_t *rt, const exchange_t *exchange);

#endif
