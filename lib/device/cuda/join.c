/* The inner join, through one hash table in device memory.
 *
 * A radix join would turn the table's random accesses into streaming ones, but it needs two more
 * passes over both sides to make them fit shared memory, two copies of their keys and row numbers,
 * and a second algorithm for a hot key, which no partitioning splits. The global table reads the
 * slabs where the shuffle left them, costs about one random access for each row, and treats skew
 * like any other input:
 *
 *   build   The smaller side's distinct keys get a slot each. The rows of a repeated key are listed
 *           together elsewhere, so they lengthen no search.
 *   probe   Each row of the other side notes its group, and a scan sizes the output.
 *   gather  Blocks share out the output rows, not the input rows.
 *
 * The host waits once, for the output's size. Scratch is 36 bytes for each build row and 8 for each
 * probe row; the table's 32 are given back before the output is made. */
#include "device/cuda/join_kernels.h"
#include "device/cuda/operation.h"
#include "device/cuda/operators.h"

#include <inttypes.h>
#include <stdlib.h>

/* Half full, a table ends the search for an absent key after 2.5 slots on average. */
enum { SLOTS_PER_KEY = 2 };

typedef struct input {
    const relation_t *relation;
    uint64_t rows;
    join_side_t side;
} input_t;

typedef struct joining {
    operation_t op;
    input_t left, right;
    input_t *build, *probe;
    join_table_t table;
    join_matches_t matches;
} joining_t;

static input_t measure(const relation_t *relation)
{
    input_t input = {.relation = relation};
    input.side.key = relation->key;
    input.side.key_width = relation->widths[relation->key];
    for (uint32_t i = 0; i < relation->n_slabs; i++) {
        input.rows += relation->slabs[i].rows;
        input.side.n_slabs += relation->slabs[i].rows > 0;
    }
    return input;
}

static void list_slabs(input_t *input, join_slab_t *slabs, const void **columns)
{
    const relation_t *relation = input->relation;
    join_side_t *side = &input->side;
    uint64_t first_row = 0;
    for (uint32_t i = 0, listed = 0; i < relation->n_slabs; i++) {
        const slab_t *slab = &relation->slabs[i];
        if (slab->rows == 0)
            continue;
        slabs[listed] =
            (join_slab_t){.first_row = first_row, .rows = slab->rows, .first_tile = side->n_tiles};
        for (size_t column = 0; column < relation->n_columns; column++)
            columns[column * side->n_slabs + listed] = slab->columns[column];
        first_row += slab->rows;
        side->n_tiles += (uint32_t)divide_up(slab->rows, JOIN_TILE_ROWS);
        listed++;
    }
}

/* The slabs and their columns go in one block, to save a copy. */
static bool upload_side(operation_t *op, input_t *input)
{
    join_side_t *side = &input->side;
    size_t size =
        side->n_slabs * (sizeof(join_slab_t) + input->relation->n_columns * sizeof(void *));
    join_slab_t *slabs = calloc(1, size);
    if (!slabs)
        return FAIL_NO_HEAP(op->fault);
    list_slabs(input, slabs, (const void **)(slabs + side->n_slabs));
    side->slabs = operation_upload(op, slabs, size);
    free(slabs);
    if (!side->slabs)
        return false;
    side->columns = (const void *const *)(side->slabs + side->n_slabs);
    return true;
}

static bool allocate_table(joining_t *job)
{
    uint64_t rows = job->build->rows;
    uint32_t key_bits = 8 * job->build->side.key_width;
    uint64_t most_keys = key_bits < 64 ? smaller_of(rows, UINT64_C(1) << key_bits) : rows;

    join_table_t *table = &job->table;
    table->n_slots = SLOTS_PER_KEY * most_keys;
    table->slots = operation_zeroed_scratch(&job->op, (table->n_slots + 1) * sizeof(join_slot_t) +
                                                          sizeof *table->n_grouped_rows);
    if (!table->slots)
        return false;
    table->n_grouped_rows = (uint32_t *)(table->slots + table->n_slots + 1);
    table->grouped_rows = operation_scratch(&job->op, rows * sizeof *table->grouped_rows);
    return table->grouped_rows != NULL;
}

static bool allocate_matches(joining_t *job)
{
    join_matches_t *matches = &job->matches;
    matches->groups = operation_scratch(&job->op, job->probe->rows * sizeof *matches->groups);
    if (!matches->groups)
        return false;
    matches->tile_starts =
        operation_scratch(&job->op, (job->probe->side.n_tiles + 1) * sizeof *matches->tile_starts);
    return matches->tile_starts != NULL;
}

/* Build rows have 32-bit numbers, which keeps a slot at 16 bytes. More would need over 128 GiB. */
static bool check_sizes(const joining_t *job)
{
    uint64_t most_output_rows;
    if (job->build->rows <= UINT32_MAX &&
        !__builtin_mul_overflow(job->build->rows, job->probe->rows, &most_output_rows))
        return true;
    return FAIL(job->op.fault, GDRT_ERR_MEMORY,
                "a join of %" PRIu64 " rows with %" PRIu64
                " is too large for one GPU; use more partitions",
                job->left.rows, job->right.rows);
}

static bool find_matches(joining_t *job, uint64_t *output_rows)
{
    operation_t *op = &job->op;
    if (!check_sizes(job) || !upload_side(op, job->build) || !upload_side(op, job->probe) ||
        !allocate_table(job) || !allocate_matches(job))
        return false;

    /* The build borrows the matches' memory, which is larger and not yet in use. */
    launch_build(&job->build->side, &job->table, (uint32_t *)job->matches.groups, op->stream);
    launch_probe(&job->probe->side, &job->table, &job->matches, op->stream);
    const uint64_t *total = job->matches.tile_starts + job->probe->side.n_tiles;
    if (!operation_check_launches(op) || !operation_download(op, output_rows, total, sizeof *total))
        return false;
    op->env->scratch_free(op->env->owner, job->table.slots);
    return true;
}

static join_column_t column_from(const joining_t *job, const input_t *input, uint32_t column)
{
    /* Both sides have the key, and the probe side's is read in order. */
    if (column == input->relation->key) {
        input = job->probe;
        column = input->relation->key;
    }
    return (join_column_t){.source = column,
                           .width = input->relation->widths[column],
                           .from_build = input == job->build};
}

static void list_columns(const joining_t *job, const slab_t *output, join_column_t *columns)
{
    uint32_t listed = 0;
    for (uint32_t column = 0; column < job->left.relation->n_columns; column++)
        columns[listed++] = column_from(job, &job->left, column);
    for (uint32_t column = 0; column < job->right.relation->n_columns; column++)
        if (column != job->right.relation->key)
            columns[listed++] = column_from(job, &job->right, column);
    for (uint32_t column = 0; column < listed; column++)
        columns[column].values = output->columns[column];
}

static bool gather(joining_t *job, const slab_t *slab, uint64_t rows)
{
    join_output_t output = {
        .n_columns = job->left.relation->n_columns + job->right.relation->n_columns - 1,
        .rows = rows,
    };
    join_column_t *columns = calloc(output.n_columns, sizeof *columns);
    if (!columns)
        return FAIL_NO_HEAP(job->op.fault);
    list_columns(job, slab, columns);
    output.columns = operation_upload(&job->op, columns, output.n_columns * sizeof *columns);
    free(columns);
    if (!output.columns)
        return false;
    launch_gather(&job->build->side, &job->probe->side, job->table.grouped_rows, &job->matches,
                  &output, job->op.stream);
    return operation_check_launches(&job->op);
}

bool cuda_join(device_t *device, const kernel_env_t *env, const relation_t *left,
               const relation_t *right, uint32_t n_partitions, fault_t *fault)
{
    (void)n_partitions; /* it only gives meaning to buckets */
    joining_t job = {.left = measure(left), .right = measure(right)};
    bool left_is_smaller = job.left.rows <= job.right.rows;
    job.build = left_is_smaller ? &job.left : &job.right;
    job.probe = left_is_smaller ? &job.right : &job.left;

    uint64_t rows = 0;
    if (!operation_begin(&job.op, device, env, fault) ||
        (job.build->rows > 0 && !find_matches(&job, &rows)))
        return false;
    const slab_t *output = env->make_output(env->owner, 0, rows, 0, fault);
    return output && (rows == 0 || gather(&job, output, rows));
}
