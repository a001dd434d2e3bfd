#include "checkpoint/ledger_table.h"

#include <stdlib.h>
#include <xxhash.h>

/* The id in the map that has `key`, or else the free one that it gets. */
static uint64_t find(const map_t *table, ledger_key_t key, void **item)
{
    for (uint64_t id = XXH3_64bits(&key, sizeof key) | 1;; id += 2) {
        const ledger_key_t *there = *item = map_get(table, id);
        if (!there || (there->low == key.low && there->high == key.high))
            return id;
    }
}

void *ledger_table_get(const map_t *table, ledger_key_t key)
{
    void *item;
    find(table, key, &item);
    return item;
}

bool ledger_table_put(map_t *table, void *item, fault_t *fault)
{
    void *old;
    const uint64_t id = find(table, *(const ledger_key_t *)item, &old);
    if (old)
        free(map_remove(table, id));
    if (map_add(table, id, item))
        return true;
    free(item);
    return FAIL_NO_HEAP(fault);
}

void ledger_table_free(map_t *table)
{
    MAP_EACH (slot, table)
        free(slot->value);
    map_free(table);
}
