/* Joins, through one hash table in device memory.
 *
 * A radix join would turn the table's random accesses into streaming ones, but it needs two more
 * passes over both sides to make them fit shared memory, two copies of their keys and row numbers,
 * and a second algorithm for a hot key, which no partitioning splits. The global table reads the
 * slabs where the shuffle left them, costs about one random access for each row, and treats skew
 * like any other input:
 *
 *   build   The smaller side's distinct keys get a slot each.
 *   probe   Each row of the other side notes the output rows that it gives. If build rows are kept
 *           by themselves, it marks its slot, and they then do likewise. A scan sizes the output.
 *   group   The rows of each repeated key are listed together. A stable sort does that, since
 *           atomics would leave their order, and so the output's, to timing.
 *   expand  Blocks share out the output rows, not the input rows.
 *
 * The host waits once, for the output's size, and again if it has strings. Scratch is 36 bytes for
 * each build row, and 8 for each row of a side that gives output. The table's 32 are given back
 * before the output is made; grouping then takes up to 12. */
#include "device/cuda/join.h"

#include "device/cuda/operators.h"
#include "device/cuda/passes.h"
#include "device/cuda/relation.h"

#include <inttypes.h>

/* Half full, a table ends the search for an absent key after 2.5 slots on average. */
enum { SLOTS_PER_KEY = 2 };

static void assign_sides(joining_t *job, join_type_t type)
{
    const join_side_t left = {
        .relation.rows = relation_rows(job->left),
        .keeps_matched = type == JOIN_SEMI,
        .keeps_lone = type == JOIN_LEFT || type == JOIN_FULL || type == JOIN_ANTI,
    };
    const join_side_t right = {.relation.rows = relation_rows(job->right),
                               .keeps_lone = type == JOIN_RIGHT || type == JOIN_FULL};
    job->builds_left = left.relation.rows <= right.relation.rows;
    job->plan.build = job->builds_left ? left : right;
    job->plan.probe = job->builds_left ? right : left;
    job->plan.gives_pairs = type != JOIN_SEMI && type != JOIN_ANTI;
}

static bool may_give_rows(const join_plan_t *plan)
{
    return plan->build.relation.rows > 0 ||
           (plan->probe.relation.rows > 0 && plan->probe.keeps_lone);
}

/* A larger table would take over 64 GiB. */
static bool check_sizes(const joining_t *job)
{
    uint64_t build_rows = job->plan.build.relation.rows, most_output_rows;
    if (build_rows <= JOIN_MAX_BUILD_ROWS &&
        !__builtin_mul_overflow(build_rows + 1, job->plan.probe.relation.rows, &most_output_rows))
        return true;
    return FAIL(job->op.fault, GDRT_ERR_MEMORY,
                "a join of %" PRIu64 " rows with %" PRIu64
                " is too large for one GPU; use more partitions",
                relation_rows(job->left), relation_rows(job->right));
}

/* Over 64 if they cannot be packed into a word. */
static uint32_t count_key_bits(const relation_t *relation)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < relation->n_keys; i++) {
        value_type_t type = relation->types[relation->keys[i]];
        if (!type_is_word(type))
            return UINT32_MAX;
        bits += packed_bits(type);
    }
    return bits;
}

static bool allocate_table(joining_t *job)
{
    join_table_t *table = &job->plan.table;
    uint64_t rows = job->plan.build.relation.rows;
    uint32_t key_bits = count_key_bits(job->left);
    uint64_t most_keys = key_bits < 64 ? smaller_of(rows, UINT64_C(1) << key_bits) : rows;
    table->packs_keys = key_bits > 0 && key_bits <= 64;
    table->n_slots = most_keys > 0 ? (uint32_t)(SLOTS_PER_KEY * most_keys) : 1;

    size_t all_slots = (size_t)table->n_slots + 1;
    size_t matched_words = job->plan.build.groups ? divide_up(all_slots, 32) : 0;
    table->slots = operation_zeroed_scratch(&job->op, all_slots * sizeof *table->slots +
                                                          matched_words * sizeof *table->matched);
    if (!table->slots)
        return false;
    table->matched = matched_words > 0 ? (uint32_t *)(table->slots + all_slots) : NULL;
    if (rows > 0)
        table->row_slots = operation_scratch(&job->op, rows * sizeof *table->row_slots);
    return rows == 0 || table->row_slots;
}

static bool prepare_side(joining_t *job, join_side_t *side, const relation_t *relation,
                         bool gives_pairs)
{
    if (!relation_upload(&job->op, relation, &side->relation))
        return false;
    side->first_tile = job->plan.n_tiles;
    if (side->relation.rows == 0 || !(gives_pairs || side->keeps_matched || side->keeps_lone))
        return true;
    job->plan.n_tiles += side->relation.n_tiles;
    side->groups = operation_scratch(&job->op, side->relation.rows * sizeof *side->groups);
    return side->groups != NULL;
}

static bool prepare(joining_t *job)
{
    join_plan_t *plan = &job->plan;
    const relation_t *build = job->builds_left ? job->left : job->right;
    const relation_t *probe = job->builds_left ? job->right : job->left;
    if (!check_sizes(job) || !prepare_side(job, &plan->probe, probe, plan->gives_pairs) ||
        !prepare_side(job, &plan->build, build, false) || !allocate_table(job))
        return false;
    plan->tile_starts = operation_zeroed_scratch(
        &job->op, plan->n_tiles * sizeof *plan->tile_starts + sizeof *plan->summary);
    if (!plan->tile_starts)
        return false;
    plan->summary = (join_summary_t *)(plan->tile_starts + plan->n_tiles);
    return true;
}

static bool find_matches(joining_t *job)
{
    operation_t *op = &job->op;
    const join_plan_t *plan = &job->plan;
    if (plan->build.relation.rows > 0)
        launch_build(plan, op->stream);
    launch_probe(plan, op->stream);
    if (plan->gives_pairs)
        launch_label_rows(plan, op->stream);
    if (!operation_check_launches(op) ||
        !operation_download(op, &job->summary, plan->summary, sizeof job->summary))
        return false;
    op->env->scratch_free(op->env->owner, plan->table.slots);
    return true;
}

static bool group_rows(joining_t *job)
{
    if (!job->summary.has_repeats)
        return true;
    row_list_t order;
    if (!order_by_label(&job->op, job->plan.table.row_slots, job->plan.build.relation.rows,
                        job->summary.n_grouped_rows / 2 + 1, &order))
        return false;
    job->grouped_rows = order.numbers;
    return true;
}

/* It ignores buckets, and so the number of partitions. */
bool cuda_join(device_t *device, const kernel_env_t *env, const relation_t *left,
               const relation_t *right, const join_spec_t *spec, fault_t *fault)
{
    joining_t job = {.left = left, .right = right};
    assign_sides(&job, spec->type);
    if (!operation_begin(&job.op, device, env, fault) ||
        (may_give_rows(&job.plan) && !(prepare(&job) && find_matches(&job))))
        return false;
    if (job.summary.rows == 0)
        return env->make_output(env->owner, 0, &(slab_shape_t){0}, fault) != NULL;
    return group_rows(&job) && join_make_output(&job);
}
