#include "device/host/scatter.h"

/* A partition will gather a piece from about as many inputs as there are partitions, and so have
 * about as many rows as this input. The join mends a wrong guess, by merging or splitting. */
static uint32_t choose_bucket_bits(uint64_t rows, uint32_t n_partitions)
{
    uint32_t spare_bits = SCATTER_FAST_BUCKET_BITS;
    while (spare_bits > 0 && n_partitions > 1U << (SCATTER_FAST_BUCKET_BITS - spare_bits))
        spare_bits--;
    return host_bucket_bits(rows, spare_bits);
}

bool host_partition(const host_call_t *call, const relation_t *input, uint32_t n_partitions,
                    bool for_join)
{
    source_t source = source_of(input);
    source.bucket_bits = 0;
    const row_range_t all = source_bucket(&source, 0);
    const scatter_spec_t spec = {
        .input = all,
        .multiplier = HASH_MULTIPLIER_2,
        .n_outputs = n_partitions,
        .bucket_bits = for_join ? choose_bucket_bits(all.rows, n_partitions) : 0,
        .make_output = call->env->make_output,
        .owner = call->env->owner,
    };
    return all.rows == 0 || scatter_rows(call, &spec);
}
