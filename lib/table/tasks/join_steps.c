#include "table/tasks/join_steps.h"

#include "table/tasks/divide.h"

// NOLINTBEGIN(misc-no-recursion): each level has fewer rows, or a limited number of salts

/* The piles are borrowed. */
typedef struct pair {
    pile_t sides[SIDES];
    join_type_t type;
    uint32_t salts_used;
} pair_t;

static bool join_pair(operator_call_t *call, const pair_t *pair);

static object_t *join_at_once(operator_call_t *call, const pile_t *left, const pile_t *right,
                              join_type_t type, const schema_t *schema)
{
    object_t *joined = NULL;
    step_t step;
    relation_t sides[SIDES];
    step_prepare(&step, call, schema, &joined, 1);
    step_end(&step,
             step_load(&step, left, &sides[LEFT]) && step_load(&step, right, &sides[RIGHT]) &&
                 call->device->kernels->join(call->device, &step.env, &sides[LEFT], &sides[RIGHT],
                                             &(join_spec_t){type}, call->fault));
    return joined;
}

static bool add_joined(operator_call_t *call, const pile_t *left, const pile_t *right,
                       join_type_t type)
{
    return operator_add_result(call,
                               join_at_once(call, left, right, type, call->operation->result));
}

static uint64_t bytes_of(const pair_t *pair)
{
    return pair->sides[LEFT].bytes + pair->sides[RIGHT].bytes;
}

static uint64_t rows_of(const pair_t *pair)
{
    return pair->sides[LEFT].rows + pair->sides[RIGHT].rows;
}

static bool join_by_buckets(operator_call_t *call, const pair_t *pair, uint32_t most_bits)
{
    const uint32_t bits = divide_bucket_bits(call, bytes_of(pair), most_bits);
    bool ok = true;
    for (uint32_t i = 0; ok && i < 1U << bits; i++) {
        pair_t share = *pair;
        for (size_t side = 0; side < SIDES; side++) {
            share.sides[side] = pile_like(&pair->sides[side]);
            ok = ok &&
                 pile_add_buckets(&share.sides[side], &pair->sides[side], bits, i, call->fault);
        }
        ok = ok && join_pair(call, &share);
        pile_clear(&share.sides[LEFT]);
        pile_clear(&share.sides[RIGHT]);
    }
    return ok;
}

static bool join_by_hash(operator_call_t *call, const pair_t *pair)
{
    partition_spec_t spec = {divide_fan(call, bytes_of(pair)), .salt = pair->salts_used + 1};
    spread_t spreads[SIDES] = {{0}};
    bool ok = true;
    for (size_t side = 0; ok && side < SIDES; side++) {
        spec.drop_null_keys = join_drops_unmatched(pair->type, side);
        ok = spread_open(call, &spreads[side], spec.n_partitions, &pair->sides[side]) &&
             divide_by_hash(call, &pair->sides[side], &spec, &spreads[side]);
    }
    for (uint32_t i = 0; ok && i < spec.n_partitions; i++) {
        pair_t share = {{spreads[LEFT].piles[i], spreads[RIGHT].piles[i]}, pair->type, spec.salt};
        /* It is nearly all one key, or two that have met by chance: one more salt tells. */
        if (rows_of(&share) > rows_of(pair) - rows_of(pair) / 64)
            share.salts_used = (uint32_t)max_u64(spec.salt, DEEPEST_DIVISION - 1);
        ok = join_pair(call, &share);
        pile_clear(&spreads[LEFT].piles[i]);
        pile_clear(&spreads[RIGHT].piles[i]);
    }
    spread_close(&spreads[LEFT]);
    spread_close(&spreads[RIGHT]);
    return ok;
}

/* All of the other side meets each block of this one. */
static bool join_by_blocks(operator_call_t *call, const pair_t *pair, size_t side)
{
    const pile_t *whole = &pair->sides[side];
    const uint64_t count = min_u64(whole->rows, max_u64(2, whole->bytes / call->step_bytes + 1));
    const uint64_t rows = (whole->rows + count - 1) / count;
    bool ok = true;
    for (uint64_t first = 0; ok && first < whole->rows; first += rows) {
        pair_t block = *pair;
        block.salts_used = DEEPEST_DIVISION;
        block.sides[side] = pile_like(whole);
        ok = pile_add_rows(&block.sides[side], whole, first, rows, call->fault) &&
             join_pair(call, &block);
        pile_clear(&block.sides[side]);
    }
    return ok;
}

/* Finding the rows of a side that have no match in the other, or for a semi join those that do. */
typedef struct sifting {
    const pair_t *pair;
    size_t side;
    pile_t rest; /* of a slice of that side: no match has been seen yet */
} sifting_t;

static bool sift_through(operator_call_t *call, const slice_t *others, void *context)
{
    sifting_t *job = context;
    if (!job->rest.rows)
        return true;
    pile_t rest = pile_like(&job->rest);
    object_t *unmatched = join_at_once(call, &job->rest, &others->rows, JOIN_ANTI, rest.schema);
    const bool ok = unmatched && pile_add(&rest, unmatched, call->fault) &&
                    (job->pair->type != JOIN_SEMI || rest.rows == job->rest.rows ||
                     add_joined(call, &job->rest, &others->rows, JOIN_SEMI));
    object_release(unmatched);
    pile_clear(ok ? &job->rest : &rest);
    if (ok)
        job->rest = rest;
    return ok;
}

static bool sift(operator_call_t *call, const slice_t *slice, void *context)
{
    sifting_t *job = context;
    const pile_t *others = &job->pair->sides[!job->side];
    bool ok = pile_add_rows(&job->rest, &slice->rows, 0, slice->rows.rows, call->fault) &&
              divide_in_slices(call, others, false, sift_through, job);
    pair_t lone = {.type = job->pair->type, .salts_used = DEEPEST_DIVISION};
    lone.sides[job->side] = job->rest;
    lone.sides[!job->side] = pile_like(others);
    ok = ok && join_pair(call, &lone);
    pile_clear(&job->rest);
    return ok;
}

/* Whether a row of the smaller side has a match depends on every block of the larger. */
static bool join_and_sift(operator_call_t *call, const pair_t *pair, size_t larger)
{
    pair_t matched = *pair;
    matched.type = pair->type != JOIN_FULL ? JOIN_INNER : larger == LEFT ? JOIN_LEFT : JOIN_RIGHT;
    const pile_t *smaller = &pair->sides[!larger];
    return (pair->type >= JOIN_SEMI || join_by_blocks(call, &matched, larger)) &&
           divide_in_slices(call, smaller, false, sift,
                            &(sifting_t){pair, !larger, pile_like(smaller)});
}

static bool gives_nothing(const pair_t *pair)
{
    const pile_t *sides = pair->sides;
    return !rows_of(pair) || (!sides[LEFT].rows && join_drops_unmatched(pair->type, RIGHT)) ||
           (!sides[RIGHT].rows && join_drops_unmatched(pair->type, LEFT));
}

static bool join_divided(operator_call_t *call, const pair_t *pair)
{
    const pile_t *left = &pair->sides[LEFT], *right = &pair->sides[RIGHT];
    const uint32_t bits = (uint32_t)min_u64(pile_bucket_bits(left), pile_bucket_bits(right));
    if (bits && left->rows && right->rows)
        return join_by_buckets(call, pair, bits);
    if (min_u64(left->bytes, right->bytes) > call->step_bytes &&
        pair->salts_used < DEEPEST_DIVISION)
        return join_by_hash(call, pair);
    const size_t larger =
        right->rows < 2 || (left->rows > 1 && left->bytes >= right->bytes) ? LEFT : RIGHT;
    if (!pair->sides[!larger].rows || join_can_broadcast(pair->type, !larger))
        return join_by_blocks(call, pair, larger);
    return join_and_sift(call, pair, larger);
}

static bool join_pair(operator_call_t *call, const pair_t *pair)
{
    const pile_t *left = &pair->sides[LEFT], *right = &pair->sides[RIGHT];
    if (gives_nothing(pair))
        return true;
    if (!divide_check_wanted(call))
        return false;
    const bool is_divisible = left->rows > 1 || right->rows > 1;
    const uint64_t n_effects = call->n_effects;
    if (!is_divisible || divide_may_fit(call, bytes_of(pair))) {
        if (add_joined(call, left, right, pair->type))
            return true;
        if (!is_divisible || !divide_may_retry(call, n_effects))
            return false;
    }
    return join_divided(call, pair);
}

// NOLINTEND(misc-no-recursion)

bool join_piles(operator_call_t *call, const pile_t sides[SIDES], join_type_t type)
{
    return join_pair(call, &(pair_t){{sides[LEFT], sides[RIGHT]}, type, 0});
}
