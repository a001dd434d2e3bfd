/* Partitioning by range: a search gives each row its destination. */
#include "device/cuda/distribute.h"
#include "device/cuda/operators.h"
#include "device/cuda/range_kernels.h"

static bool prepare_search(operation_t *op, const relation_t *input, const range_spec_t *spec,
                           range_search_t *search)
{
    value_type_t types[KERNEL_MAX_KEYS];
    for (uint32_t i = 0; i < input->n_keys; i++)
        types[i] = input->types[input->keys[i]];
    const relation_t splitters = {
        .slabs = spec->splitters, .n_slabs = 1, .n_columns = input->n_keys, .types = types};
    const size_t word_each = spec->splitters->rows * sizeof(uint64_t);
    if (spec->tie_rows) {
        search->tie_rows = operation_upload(op, spec->tie_rows, word_each);
        if (!search->tie_rows)
            return false;
    }
    search->orders = operation_upload(op, spec->orders, input->n_keys * sizeof *spec->orders);
    if (!search->orders)
        return false;
    search->leads = operation_scratch(op, word_each);
    return search->leads && relation_upload(op, &splitters, &search->splitters);
}

bool cuda_partition_by_range(device_t *device, const kernel_env_t *env, const relation_t *input,
                             const range_spec_t *spec, fault_t *fault)
{
    const uint64_t rows = relation_rows(input);
    if (rows == 0)
        return true;
    if (spec->splitters->rows == 0)
        return cuda_pick(device, env, input, NULL, rows, fault);

    operation_t op;
    range_search_t search = {0};
    if (!operation_begin(&op, device, env, fault) || !relation_upload(&op, input, &search.input) ||
        !prepare_search(&op, input, spec, &search))
        return false;
    const destinations_t destinations = {.of_rows = operation_scratch(&op, rows * sizeof(uint32_t)),
                                         .n_outputs = (uint32_t)spec->splitters->rows + 1};
    if (!destinations.of_rows)
        return false;
    launch_find_ranges(&search, destinations.of_rows, op.stream);
    return operation_check_launches(&op) && distribute(&op, input, &search.input, &destinations);
}
