#include "kernels/cases.h"

#include "harness/random.h"

#include <stddef.h>
#include <stdlib.h>

enum { ROWS_PER_GROUP = 10, MATCHES_IN_TEN = 3 };

static const value_type_t types[] = {{VALUE_SIGNED, 8}, {VALUE_SIGNED, 8}};
static const uint32_t first_column;
static const key_order_t ascending;

static uint64_t *host_words(uint64_t count)
{
    uint64_t *words = calloc(count + 1, sizeof *words);
    insist(words, &(fault_t){.text = "the host is out of memory; give fewer rows"});
    return words;
}

/* `words` has the keys, and then the values. */
static void upload(arena_t *arena, table_t *table, const uint64_t *words, uint64_t rows)
{
    uint64_t *copy = arena_take(arena, 2 * (rows * 8 + KERNEL_ALIGNMENT));
    const uint64_t stride = (rows * 8 / KERNEL_ALIGNMENT + 1) * KERNEL_ALIGNMENT / 8;
    for (size_t i = 0; i < 2; i++) {
        table->columns[i].values = copy + i * stride;
        arena_copy(arena, copy + i * stride, words + i * rows, rows * 8);
    }
    table->slab = (slab_t){.rows = rows, .columns = table->columns};
    table->relation = (relation_t){&table->slab, 1, 2, types, 1, &first_column};
}

static void count_row(totals_t *totals, uint64_t first, uint64_t second, uint64_t third)
{
    totals->rows++;
    totals->sums[0] += first;
    totals->sums[1] += second;
    totals->sums[2] += third;
}

/* Keys are scrambled over 64 bits. Those of the build table are distinct. */
void inputs_make(arena_t *arena, inputs_t *inputs, uint64_t rows)
{
    uint64_t *keys = host_words(2 * (rows + MOST_OUTPUTS)), *values = keys + rows;
    for (uint64_t i = 0; i < rows; i++)
        count_row(&inputs->of_build, keys[i] = random_mix(i), values[i] = i, 0);
    upload(arena, &inputs->build, keys, rows);
    for (uint64_t i = 0; i < rows; i++) {
        const uint64_t partner = i % 10 < MATCHES_IN_TEN ? random_mix(~i) % rows : rows + i;
        keys[i] = random_mix(partner);
        if (partner < rows)
            count_row(&inputs->of_join, keys[i], partner, i);
    }
    upload(arena, &inputs->other, keys, rows);
    const uint64_t n_groups = rows / ROWS_PER_GROUP + 1;
    for (uint64_t i = 0; i < rows; i++) {
        keys[i] = random_mix(i % n_groups);
        if (i < n_groups)
            count_row(&inputs->of_groups, keys[i], 0, 0);
    }
    inputs->of_groups.sums[1] = inputs->of_build.sums[1];
    upload(arena, &inputs->grouped, keys, rows);
    for (uint64_t i = 0; i < MOST_OUTPUTS - 1; i++)
        keys[i] = (uint64_t)INT64_MIN + (i + 1) * (UINT64_MAX / MOST_OUTPUTS);
    upload(arena, &inputs->splitters, keys, MOST_OUTPUTS - 1);

    int32_t *destinations = (int32_t *)host_words(rows);
    for (uint64_t i = 0; i < rows; i++)
        destinations[i] = (int32_t)(random_mix(i) % MOST_OUTPUTS);
    inputs->destinations = arena_take(arena, rows * sizeof *destinations);
    arena_copy(arena, inputs->destinations, destinations, rows * sizeof *destinations);
    fault_t fault;
    inputs->counts = arena->device->gpu->allocate(arena->device, GPU_SPACE_PINNED,
                                                  (MOST_OUTPUTS + 1) * sizeof(uint64_t), &fault);
    insist(inputs->counts, &fault);
    free(destinations);
    free(keys);
}

static slab_t *output_like_build(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    return arena->env.make_output(arena, 0, &(slab_shape_t){.rows = inputs->build.slab.rows},
                                  fault);
}

static bool copy(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    const slab_t *to = output_like_build(arena, inputs, fault);
    bool ok = to;
    for (size_t i = 0; ok && i < 2; i++)
        ok = arena->device->gpu->copy(arena->device, GPU_STREAM_TASK, to->columns[i].values,
                                      inputs->build.columns[i].values, to->rows * 8, fault);
    return ok;
}

static bool partition(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    return arena->device->kernels->partition(arena->device, &arena->env, &inputs->build.relation,
                                             &(partition_spec_t){.n_partitions = MOST_OUTPUTS},
                                             fault);
}

static bool partition_by_range(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    const range_spec_t spec = {&ascending, &inputs->splitters.slab, NULL};
    return arena->device->kernels->partition_by_range(arena->device, &arena->env,
                                                      &inputs->build.relation, &spec, fault);
}

static bool join(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    return arena->device->kernels->join(arena->device, &arena->env, &inputs->build.relation,
                                        &inputs->other.relation, &(join_spec_t){JOIN_INNER}, fault);
}

static bool group(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    const fold_t sum = {FOLD_SUM, 1, NO_WEIGHT, types[1], "sum"};
    return arena->device->kernels->group(arena->device, &arena->env, &inputs->grouped.relation,
                                         &(group_spec_t){&sum, 1, 0}, fault);
}

static bool sort(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    return arena->device->kernels->sort(arena->device, &arena->env, &inputs->build.relation,
                                        &ascending, fault);
}

static bool pick(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    return arena->device->kernels->pick(arena->device, &arena->env, &inputs->build.relation, NULL,
                                        0, fault);
}

/* The keys serve as records of 8 bytes. */
static bool route(arena_t *arena, const inputs_t *inputs, fault_t *fault)
{
    const gpu_router_t *router = arena->device->router;
    const routing_t routing = {inputs->build.columns[0].values, inputs->destinations,
                               inputs->build.slab.rows, 8, MOST_OUTPUTS};
    const slab_t *packed = output_like_build(arena, inputs, fault);
    void *scratch = arena_take(arena, router->scratch_size(arena->device, &routing));
    return packed && router->route(arena->device, arena->env.stream, &routing,
                                   packed->columns[0].values, scratch, inputs->counts, fault);
}

#define OF(totals) .expected = offsetof(inputs_t, totals)

const kernel_case_t kernel_cases[] = {
    {"copy", ROW_SIZE, 1, 2, copy, OF(of_build)},
    {"partition", ROW_SIZE, 1, 2, partition, OF(of_build)},
    {"partition by range", ROW_SIZE, 1, 2, partition_by_range, OF(of_build)},
    {"join", ROW_SIZE, 2, 3, join, OF(of_join)},
    {"group-by", ROW_SIZE, 1, 2, group, OF(of_groups)},
    {"sort", ROW_SIZE, 1, 2, sort, OF(of_build), .is_ordered = true},
    {"concatenate", ROW_SIZE, 1, 2, pick, OF(of_build)},
    {"route", 8 + sizeof(int32_t), 1, 1, route, OF(of_build)},
    {0}};

uint64_t case_check(const kernel_case_t *kernel, arena_t *arena, const inputs_t *inputs)
{
    const totals_t *expected = (const totals_t *)((const char *)inputs + kernel->expected);
    totals_t found = {0};
    bool ok = true;
    for (const slab_t *slab = arena->outputs; slab < arena->outputs + MOST_OUTPUTS; slab++) {
        uint64_t *words = host_words(slab->rows);
        found.rows += slab->rows;
        for (uint32_t column = 0; slab->rows && column < kernel->n_output_columns; column++) {
            arena_copy(arena, words, slab->columns[column].values, slab->rows * 8);
            for (uint64_t i = 0; i < slab->rows; i++) {
                found.sums[column] += words[i];
                ok &= !kernel->is_ordered || column || !i ||
                      (int64_t)words[i - 1] <= (int64_t)words[i];
            }
        }
        free(words);
    }
    ok &= found.rows == expected->rows &&
          memcmp(found.sums, expected->sums, (size_t)kernel->n_output_columns * 8) == 0;
    return ok ? found.rows * kernel->n_output_columns * 8 : 0;
}
