#include "device/host/scatter.h"
#include "device/salt.h"

/* A partition will gather a piece from about as many inputs as there are partitions, and so have
 * about as many rows as this source. The join mends a wrong guess, by merging or splitting. */
static uint32_t choose_bucket_bits(uint64_t rows, uint32_t n_partitions)
{
    uint32_t spare_bits = SCATTER_FAST_BUCKET_BITS;
    while (spare_bits > 0 && n_partitions > 1U << (SCATTER_FAST_BUCKET_BITS - spare_bits))
        spare_bits--;
    return host_bucket_bits(rows, spare_bits);
}

bool host_partition(const host_call_t *call, const relation_t *input, const partition_spec_t *spec)
{
    const source_t source = source_without_buckets(input);
    const row_range_t all = source_bucket(&source, 0);
    const uint64_t source_rows = spec->source_rows ? spec->source_rows : all.rows;
    const scatter_spec_t scatter = {
        .input = all,
        .n_outputs = spec->n_partitions,
        .bucket_bits = spec->for_join ? choose_bucket_bits(source_rows, spec->n_partitions) : 0,
        .multiplier = salt_multiplier(spec->salt),
        .drop_null_keys = spec->drop_null_keys,
        .make_output = call->env->make_output,
        .owner = call->env->owner,
    };
    return scatter_rows(call, &scatter);
}
