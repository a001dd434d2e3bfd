#include "table/saved.h"

#include "client/resume.h"

/* This is on disk, and the key of each partition follows. */
typedef struct manifest {
    uint32_t n_partitions;
    uint32_t by_hash;
    uint32_t n_keys, unused;
    uint32_t columns[KERNEL_MAX_KEYS];
} manifest_t;

_Static_assert(sizeof(manifest_t) == 144, "another layout needs another KEY_EPOCH");

ledger_key_t table_key_of_partitions(gdrt_future_t *const *partitions, uint32_t count)
{
    ledger_key_t key = key_begin("partitions");
    for (uint32_t i = 0; i < count; i++)
        key = key_add_key(key, future_key(partitions[i]));
    return key;
}

static void note_cut(gdrt_table_t *table)
{
    table->cut = table_key_of_partitions(table->partitions, table->n_partitions);
}

static gdrt_table_t *restore_from(gdrt_t *rt, reader_t reader)
{
    const manifest_t *manifest = READ(&reader, manifest_t);
    const uint32_t count = manifest ? manifest->n_partitions : 0;
    const ledger_key_t *keys = read_array(&reader, count, sizeof *keys);
    if (!count || count > WIRE_MAX_FAN || !keys || reader.left ||
        manifest->n_keys > KERNEL_MAX_KEYS)
        return NULL;
    gdrt_table_t *table = table_allocate(count);
    const wish_t wish = {keys, count, count, .is_dealt = true};
    if (!table || !restoring_grant(rt, &wish, table->partitions)) {
        gdrt_table_release(table);
        return NULL;
    }
    table->rt = rt;
    table->plan = "restored from a checkpoint";
    table->partitioning = (partitioning_t){{.count = manifest->n_keys}, manifest->by_hash};
    memcpy(table->partitioning.keys.columns, manifest->columns, sizeof manifest->columns);
    note_cut(table);
    return table;
}

gdrt_table_t *table_restore(gdrt_t *rt, ledger_key_t key)
{
    size_t size;
    void *manifest = restoring_find_manifest(rt, key, &size);
    gdrt_table_t *table = manifest ? restore_from(rt, reader_of(manifest, size)) : NULL;
    free(manifest);
    if (table)
        table->key = key;
    return table;
}

bool table_fits_schema(const gdrt_table_t *table, const schema_t *schema)
{
    const keys_t *keys = &table->partitioning.keys;
    for (uint32_t i = 0; i < keys->count; i++)
        if (keys->columns[i] >= schema->n_columns)
            return false;
    return true;
}

/* False if a partition could not be submitted, or the runtime is ending. */
static bool watch_partitions(const gdrt_table_t *table)
{
    for (uint32_t i = 0; i < table->n_partitions; i++)
        if (!table->partitions[i]->rt)
            return false;
    fault_t ignored;
    if (!client_enter(table->rt, &ignored))
        return false;
    client_t *client = table->rt->client;
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        gdrt_future_t *partition = table->partitions[i];
        if (key_exists(future_key(partition)))
            continue;
        future_set_key(partition, future_unique_key(partition));
        saving_watch(client->resume, &partition, 1, 1);
    }
    loop_turn(client->config.loop);
    saving_keep_pace(client->resume);
    loop_unlock(client->config.loop);
    return true;
}

static void add_manifest(const gdrt_table_t *table)
{
    const partitioning_t *partitioning = &table->partitioning;
    manifest_t manifest = {table->n_partitions, partitioning->by_hash,
                           .n_keys = partitioning->keys.count};
    memcpy(manifest.columns, partitioning->keys.columns, manifest.n_keys * sizeof(uint32_t));
    writer_t writer = {0};
    write_bytes(&writer, &manifest, sizeof manifest);
    for (uint32_t i = 0; i < table->n_partitions; i++) {
        const ledger_key_t key = future_key(table->partitions[i]);
        write_bytes(&writer, &key, sizeof key);
    }
    saving_add_manifest(table->rt, table->key, writer.failed ? NULL : writer.data, writer.size);
    writer_free(&writer);
}

void table_save(gdrt_table_t *table)
{
    fault_t ignored;
    if (!client_borrow(table->rt, &ignored))
        return;
    if (!key_exists(table->key)) {
        resume_warn_no_key(table->rt->client, NULL, NULL);
    } else if (watch_partitions(table)) {
        note_cut(table);
        add_manifest(table);
    }
    client_return(table->rt);
}
