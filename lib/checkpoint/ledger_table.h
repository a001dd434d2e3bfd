/* A table of heap items that start with their ledger_key_t. Keys are never removed. */
#ifndef GDRT_CHECKPOINT_LEDGER_TABLE_H
#define GDRT_CHECKPOINT_LEDGER_TABLE_H

#include "base/map.h"
#include "checkpoint/ledger.h"

void *ledger_table_get(const map_t *table, ledger_key_t key);
/* Takes the item, and frees the one that had its key. Frees it and fails when out of memory. */
bool ledger_table_put(map_t *table, void *item, fault_t *fault);
void ledger_table_free(map_t *table);

#endif
