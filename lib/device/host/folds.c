#include "device/host/folds.h"

__extension__ typedef __int128 wide_t;

static state_kind_t state_kind(fold_op_t op, value_type_t type)
{
    if (op == FOLD_COUNT_ROWS || op == FOLD_COUNT)
        return STATE_NONE;
    if (op == FOLD_MIN || op == FOLD_MAX)
        return type_is_word(type) ? STATE_RANK : STATE_ROW;
    return type.kind == VALUE_FLOAT ? STATE_FLOAT : STATE_EXACT;
}

fold_plan_t fold_plan(const fold_t *fold, const relation_t *input, uint32_t *record_words)
{
    fold_plan_t plan = {.fold = *fold, .state_at = *record_words};
    if (fold->op != FOLD_COUNT_ROWS)
        plan.type = input->types[fold->column];
    plan.kind = state_kind(fold->op, plan.type);
    plan.may_be_null = plan.kind != STATE_NONE &&
                       (relation_has_validity(input, fold->column) || relation_rows(input) == 0);
    *record_words += plan.kind == STATE_EXACT ? 2 : plan.kind != STATE_NONE;
    if (plan.kind == STATE_NONE || fold->op == FOLD_MEAN ||
        (plan.may_be_null && plan.kind != STATE_ROW))
        plan.count_at = (*record_words)++;
    return plan;
}

static wide_t exact_total(const uint64_t *state)
{
    const uint64_t words[] = {state[0], state[1] - (state[0] >> 63)};
    wide_t total;
    memcpy(&total, words, sizeof total);
    return total;
}

static double load_double(const void *from)
{
    double value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* Few sums ever leave their first word. */
static void add_signed(uint64_t *state, uint64_t value)
{
    int64_t sum;
    if (__builtin_expect(__builtin_add_overflow((int64_t)state[0], (int64_t)value, &sum), 0))
        state[1] += sum < 0 ? 1 : UINT64_MAX;
    state[0] = (uint64_t)sum;
}

/* Of a number in two's complement. */
static void add_wide(uint64_t *state, uint64_t low, uint64_t high)
{
    add_signed(state, low);
    state[1] += high + (low >> 63);
}

static void add_double(uint64_t *state, double value)
{
    value += load_double(state);
    memcpy(state, &value, sizeof value);
}

/* The states of one fold, and the group of each row of a batch. */
typedef struct targets {
    uint64_t *states;
    const uint32_t *groups;
    size_t rows;
} targets_t;

static uint64_t *target(targets_t targets, size_t row)
{
    return targets.states + targets.groups[row];
}

static void add_counts(targets_t to, const uint64_t *weights)
{
    for (size_t i = 0; i < to.rows; i++)
        *target(to, i) += weights ? weights[i] : 1;
}

static void add_wide_integers(targets_t to, const uint64_t *values)
{
    for (size_t i = 0; i < to.rows; i++)
        add_wide(target(to, i), values[2 * i], values[2 * i + 1]);
}

static void add_integers(targets_t to, value_type_t type, const uint64_t *bits)
{
    const uint64_t sign = type.kind == VALUE_SIGNED ? sign_bit(type.width) : 0;
    if (type.width < 8)
        for (size_t i = 0; i < to.rows; i++)
            add_signed(target(to, i), (bits[i] ^ sign) - sign);
    else if (sign)
#pragma GCC unroll 4
        for (size_t i = 0; i < to.rows; i++)
            add_signed(target(to, i), bits[i]);
    else
        for (size_t i = 0; i < to.rows; i++)
            add_wide(target(to, i), bits[i], 0);
}

static void add_floats(targets_t to, uint32_t width, const void *values)
{
    for (size_t i = 0; i < to.rows; i++)
        add_double(target(to, i),
                   width == 4 ? ((const float *)values)[i] : ((const double *)values)[i]);
}

/* Unlike bits_rank's, these ranks give back the very bits. Floats are ordered by sign and
 * magnitude, and then turned so that the negative NaNs lie above the positive ones. */
typedef struct ranking {
    uint64_t all; /* the value's bits */
    uint64_t sign;
    uint64_t negative_flip;
    uint64_t turn;
    uint64_t flip; /* so that the best is the highest */
} ranking_t;

static ranking_t ranking_of(const fold_plan_t *plan)
{
    const uint32_t width = plan->type.width ? plan->type.width : 1;
    ranking_t ranking = {.all = 2 * sign_bit(width) - 1};
    ranking.flip = plan->fold.op == FOLD_MIN ? ranking.all : 0;
    if (plan->type.kind == VALUE_SIGNED || plan->type.kind == VALUE_FLOAT)
        ranking.sign = sign_bit(width);
    if (plan->type.kind == VALUE_FLOAT) {
        ranking.negative_flip = ranking.sign - 1;
        ranking.turn = (UINT64_C(1) << (width == 8 ? 52 : width == 4 ? 23 : 10)) - 1;
    }
    return ranking;
}

static uint64_t flip_if_negative(ranking_t ranking, uint64_t bits)
{
    return bits ^ (ranking.negative_flip & -(uint64_t)((bits & ranking.sign) != 0));
}

static uint64_t rank_of(ranking_t ranking, uint64_t bits)
{
    return (((flip_if_negative(ranking, bits) ^ ranking.sign) - ranking.turn) & ranking.all) ^
           ranking.flip;
}

static uint64_t bits_of(ranking_t ranking, uint64_t rank)
{
    return flip_if_negative(ranking,
                            (((rank ^ ranking.flip) + ranking.turn) & ranking.all) ^ ranking.sign);
}

static void keep_best_ranks(targets_t to, ranking_t ranking, const uint64_t *bits)
{
    for (size_t i = 0; i < to.rows; i++)
        *target(to, i) = max_u64(*target(to, i), rank_of(ranking, bits[i]));
}

static byte_run_t run_at(const fold_plan_t *plan, const source_t *source, uint64_t reference)
{
    return value_run(plan->type, source_array(source, plan->fold.column, reference),
                     source_row(source, reference));
}

static void keep_best_row(const fold_plan_t *plan, const source_t *source, uint64_t *state,
                          uint64_t reference)
{
    if (*state) {
        const byte_run_t run = run_at(plan, source, reference),
                         best = run_at(plan, source, *state - 1);
        const int order = plan->type.kind == VALUE_SIGNED ? wide_integers_compare(run, best)
                                                          : runs_compare(run, best);
        if (order != (plan->fold.op == FOLD_MIN ? -1 : 1))
            return;
    }
    *state = reference + 1;
}

static void fold_values(const fold_plan_t *plan, const batch_t *batch, targets_t to)
{
    const uint32_t column = plan->fold.column, width = plan->type.width;
    const void *values = (const char *)batch_array(batch, column)->values + batch->first * width;
    uint64_t buffer[BATCH_ROWS];
    if (plan->kind == STATE_FLOAT)
        add_floats(to, width, values);
    else if (plan->kind == STATE_EXACT && width > 8)
        add_wide_integers(to, values);
    else if (plan->kind == STATE_EXACT)
        add_integers(to, plan->type, batch_read(batch, column, buffer));
    else if (plan->kind == STATE_RANK)
        keep_best_ranks(to, ranking_of(plan), batch_read(batch, column, buffer));
    else
        for (size_t i = 0; i < to.rows; i++)
            if (to.groups[i])
                keep_best_row(plan, batch->source, target(to, i), batch_first_reference(batch) + i);
}

void fold_batch(const fold_plan_t *plan, const batch_t *batch, uint64_t *records,
                const uint32_t *groups)
{
    const fold_t *fold = &plan->fold;
    targets_t to = {records + plan->state_at, groups, batch->rows};
    const uint8_t *validity =
        fold->op == FOLD_COUNT_ROWS ? NULL : batch_array(batch, fold->column)->validity;
    uint32_t groups_of_values[BATCH_ROWS];
    if (validity) {
        for (size_t i = 0, first = batch->first; i < to.rows; i++)
            groups_of_values[i] = groups[i] & -(uint32_t)bit_at(validity, first + i);
        to.groups = groups_of_values;
    }
    if (plan->kind != STATE_NONE)
        fold_values(plan, batch, to);
    if (plan->count_at) {
        const bool is_weighted = fold->op == FOLD_MEAN && fold->weight != NO_WEIGHT;
        uint64_t buffer[BATCH_ROWS];
        to.states = records + plan->count_at;
        add_counts(to, is_weighted ? batch_read(batch, fold->weight, buffer) : NULL);
    }
}

void fold_merge(const fold_plan_t *plan, const source_t *source, uint64_t *to, const uint64_t *from)
{
    if (plan->count_at)
        to[plan->count_at] += from[plan->count_at];
    to += plan->state_at;
    from += plan->state_at;
    if (plan->kind == STATE_EXACT)
        add_wide(to, from[0], from[1] - (from[0] >> 63));
    else if (plan->kind == STATE_FLOAT)
        add_double(to, load_double(from));
    else if (plan->kind == STATE_RANK)
        *to = max_u64(*to, *from);
    else if (plan->kind == STATE_ROW && *from)
        keep_best_row(plan, source, to, *from - 1);
}

static double mean_of(const fold_plan_t *plan, const uint64_t *record)
{
    const uint64_t *state = record + plan->state_at;
    const double count = record[plan->count_at] ? (double)(int64_t)record[plan->count_at] : 1;
    return (plan->kind == STATE_FLOAT ? load_double(state) : (double)exact_total(state)) / count;
}

static bool sums_fit(value_type_t result, const uint64_t *state, size_t stride, size_t count)
{
    uint64_t excess = 0;
    for (size_t i = 0; i < count; i++, state += stride)
        excess |= state[1] ^ (result.kind == VALUE_SIGNED ? 0 : state[0] >> 63);
    return excess == 0;
}

/* A bit is set for each word that is not zero. */
static void pack_bits(uint8_t *bitmap, const uint64_t *words, size_t stride, size_t count)
{
    memset(bitmap, 0, bitmap_size(count));
    for (size_t i = 0; i < count; i++)
        bitmap[i / 8] |= (words[i * stride] != 0) << i % 8;
}

static void finish_ranks(const fold_plan_t *plan, const uint64_t *states, size_t stride,
                         size_t count, void *to)
{
    const ranking_t ranking = ranking_of(plan);
    uint64_t bits[BATCH_ROWS];
    for (size_t i = 0; i < count; i++)
        bits[i] = bits_of(ranking, states[i * stride]);
    if (plan->type.kind == VALUE_BIT)
        pack_bits(to, bits, 1, count);
    else
        FOR_WIDTH(plan->type.width, column_narrow, to, bits, 1, count);
}

bool fold_finish(const fold_plan_t *plan, records_t records, uint32_t first, size_t count,
                 const array_t *to)
{
    const uint64_t *record = record_at(records, first), *states = record + plan->state_at;
    const size_t stride = records.stride;
    if (plan->may_be_null)
        pack_bits(to->validity, record + plan->count_at, stride, count);
    if (plan->kind == STATE_RANK) {
        finish_ranks(plan, states, stride, count, to->values);
    } else if (plan->fold.op == FOLD_MEAN) {
        for (size_t i = 0; i < count; i++)
            memcpy((double *)to->values + i, &(double){mean_of(plan, record + i * stride)},
                   sizeof(double));
    } else if (plan->fold.result.width == sizeof(wide_t)) {
        for (size_t i = 0; i < count; i++)
            memcpy((uint64_t *)to->values + 2 * i, &(wide_t){exact_total(states + i * stride)},
                   sizeof(wide_t));
    } else {
        column_narrow(sizeof *states, to->values, states, stride, count);
        return plan->kind != STATE_EXACT || sums_fit(plan->fold.result, states, stride, count);
    }
    return true;
}
