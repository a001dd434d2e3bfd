/* Partitioning by range, and sorting. Each partition gives a sample of its keys, one task picks
 * splitters among the samples, and the shuffle's splits cut at those. Equal keys are told apart by
 * their partition and row, so a sort stays stable and balanced however many there are. */
#include "table/tasks/operator.h"

/* For a whole table: the least, for each result partition and source, and the most. */
enum { FEWEST_SAMPLES = 8192, SAMPLES_PER_PAIR = 4, MOST_SAMPLES = 1 << 19 };
enum { FEWEST_PER_SOURCE = 16 };

/* A sample notes its source's rows. The splitters note the source and the row of each. */
enum { NOTES_PER_SPLITTER = 2 };

static void read_orders(const terms_t *terms, key_order_t orders[KERNEL_MAX_KEYS])
{
    for (uint32_t i = 0; i < KERNEL_MAX_KEYS; i++)
        orders[i] = (key_order_t){.descending = terms->orders[i] & GDRT_DESCENDING,
                                  .nulls_first = terms->orders[i] & GDRT_NULLS_FIRST};
}

static schema_t *key_schema(const operator_call_t *call)
{
    const schema_t *table = call->operation->schemas[LEFT];
    const keys_t *keys = &call->terms->operands[LEFT].keys;
    draft_t draft = {0};
    for (uint32_t i = 0; i < keys->count; i++)
        draft_add(&draft, table->names[keys->columns[i]], "", table->formats[keys->columns[i]]);
    return draft_finish(&draft, call->fault);
}

static bool with_key_schema(operator_call_t *call,
                            bool (*body)(operator_call_t *call, const schema_t *keys))
{
    schema_t *keys = key_schema(call);
    const bool ok = keys && body(call, keys);
    free(keys);
    return ok;
}

static uint64_t sample_size(const terms_t *terms, uint64_t rows)
{
    const uint64_t n_sources = max_u64(terms->n_left, 1);
    const uint64_t wanted =
        max_u64(FEWEST_SAMPLES / n_sources, (uint64_t)SAMPLES_PER_PAIR * terms->n_partitions);
    return min_u64(rows, max_u64(FEWEST_PER_SOURCE, min_u64(wanted, MOST_SAMPLES / n_sources)));
}

/* One of each of `count` equal stretches; not the first, which periodic data could fool. */
static uint64_t sampled_row(uint32_t source, uint64_t rows, uint64_t count, uint64_t i)
{
    const uint64_t start = i * (rows / count) + min_u64(i, rows % count);
    const uint64_t length = rows / count + (i < rows % count);
    return start + (hash_key(word_fold(source + 1, i)) >> 16) % length;
}

static bool sample(operator_call_t *call, const schema_t *schema)
{
    loaded_t input;
    if (!operator_load_one(call, (load_spec_t){.schema = call->operation->schemas[LEFT]}, &input))
        return false;
    const uint64_t rows = input.frames->rows, count = sample_size(call->terms, rows);
    uint64_t *picked = operator_array(call, count, sizeof *picked);
    if (!picked)
        return false;
    for (uint64_t i = 0; i < count; i++)
        picked[i] = sampled_row(call->task->index, rows, count, i);
    array_t columns[KERNEL_MAX_KEYS];
    for (uint32_t i = 0; i < schema->n_columns; i++)
        columns[i] = input.relation.slabs->columns[call->terms->operands[LEFT].keys.columns[i]];
    const slab_t slab = {.rows = rows, .columns = columns};
    const relation_t keys = {&slab, 1, schema->n_columns, schema->types, 0, NULL};
    call->output = schema;
    call->notes = &input.frames->rows;
    call->n_notes = 1;
    return call->device->kernels->pick(call->device, &call->env, &keys, picked, count, call->fault);
}

bool sample_operator(operator_call_t *call)
{
    return with_key_schema(call, sample);
}

typedef struct candidate {
    uint32_t source, place; /* in that source's sample */
    uint64_t number;        /* among all samples */
} candidate_t;

typedef struct election {
    loaded_t samples; /* on the host, with a slab for each source */
    key_order_t orders[KERNEL_MAX_KEYS];
    candidate_t *candidates;
    uint64_t n_candidates;
    double table_rows;
} election_t;

static int compare_candidates(const void *first, const void *second, void *context)
{
    const candidate_t *a = first, *b = second;
    const election_t *election = context;
    const relation_t *samples = &election->samples.relation;
    for (uint32_t key = 0; key < samples->n_columns; key++) {
        const int order = keys_compare(samples->types[key], election->orders[key],
                                       &samples->slabs[a->source].columns[key], a->place,
                                       &samples->slabs[b->source].columns[key], b->place);
        if (order)
            return order;
    }
    return (a->number > b->number) - (a->number < b->number);
}

static bool rank_candidates(const operator_call_t *call, election_t *election)
{
    const relation_t *samples = &election->samples.relation;
    election->candidates = operator_array(call, relation_rows(samples), sizeof(candidate_t));
    if (!election->candidates)
        return false;
    for (uint32_t source = 0; source < samples->n_slabs; source++) {
        const frame_t *frame = &election->samples.frames[source];
        if (frame->n_notes != 1 || frame->rows != sample_size(call->terms, frame->notes[0]))
            return reject_message(call->fault);
        election->table_rows += (double)frame->notes[0];
        for (uint32_t place = 0; place < frame->rows; place++, election->n_candidates++)
            election->candidates[election->n_candidates] =
                (candidate_t){source, place, election->n_candidates};
    }
    qsort_r(election->candidates, election->n_candidates, sizeof(candidate_t), compare_candidates,
            election);
    return true;
}

/* How many of the table's rows it stands for. */
static double weight_of(const election_t *election, const candidate_t *candidate)
{
    const frame_t *frame = &election->samples.frames[candidate->source];
    return (double)frame->notes[0] / (double)frame->rows;
}

static void elect(const election_t *election, uint32_t count, uint64_t *picked, uint64_t *notes)
{
    const candidate_t *candidate = election->candidates;
    const candidate_t *last = candidate + election->n_candidates - 1;
    double rows_before = 0;
    for (uint32_t i = 0; i < count; i++, notes += NOTES_PER_SPLITTER) {
        const double target = election->table_rows * (i + 1) / (count + 1);
        while (candidate < last && rows_before + weight_of(election, candidate) / 2 < target)
            rows_before += weight_of(election, candidate++);
        const frame_t *frame = &election->samples.frames[candidate->source];
        picked[i] = candidate->number;
        notes[0] = candidate->source;
        notes[1] = sampled_row(candidate->source, frame->notes[0], frame->rows, candidate->place);
    }
}

static bool find_ranges(operator_call_t *call, const schema_t *schema)
{
    election_t election = {0};
    read_orders(call->terms, election.orders);
    load_spec_t from = {schema, .end = call->task->n_inputs, .to_host = true};
    if (!operator_load(call, from, &election.samples) || !rank_candidates(call, &election))
        return false;
    /* An empty table has no splitters, and needs none. */
    const uint32_t count =
        election.n_candidates && call->terms->n_partitions ? call->terms->n_partitions - 1 : 0;
    uint64_t *picked = operator_array(call, count, (1 + NOTES_PER_SPLITTER) * sizeof *picked);
    loaded_t samples;
    from.to_host = false;
    if (!picked || !operator_load(call, from, &samples))
        return false;
    if (count)
        elect(&election, count, picked, picked + count);
    call->output = schema;
    call->notes = picked + count;
    call->n_notes = count * NOTES_PER_SPLITTER;
    return call->device->kernels->pick(call->device, &call->env, &samples.relation, picked, count,
                                       call->fault);
}

bool ranges_operator(operator_call_t *call)
{
    return with_key_schema(call, find_ranges);
}

static const uint64_t *find_tie_rows(const operator_call_t *call, const frame_t *splitters)
{
    uint64_t *ties = operator_array(call, splitters->rows, sizeof *ties);
    const uint64_t *notes = splitters->notes;
    for (uint64_t i = 0; ties && i < splitters->rows; i++, notes += NOTES_PER_SPLITTER)
        ties[i] = notes[0] == call->task->index  ? notes[1]
                  : notes[0] > call->task->index ? UINT64_MAX
                                                 : 0;
    return ties;
}

static bool cut(operator_call_t *call, const schema_t *keys)
{
    call->output = call->operation->schemas[LEFT];
    loaded_t input, splitters;
    if (!operator_load_one(
            call, (load_spec_t){call->output, .keys = &call->terms->operands[LEFT].keys}, &input) ||
        !operator_load_one(call, (load_spec_t){keys, .first = 1}, &splitters))
        return false;
    if (!input.frames->rows)
        return true;
    if (splitters.frames->rows + 1 != call->task->n_outputs ||
        splitters.frames->n_notes != splitters.frames->rows * NOTES_PER_SPLITTER)
        return reject_message(call->fault);
    key_order_t orders[KERNEL_MAX_KEYS];
    read_orders(call->terms, orders);
    range_spec_t spec = {orders, splitters.relation.slabs, NULL};
    if (call->terms->may_part_ties && !(spec.tie_rows = find_tie_rows(call, splitters.frames)))
        return false;
    call->notes = &input.frames->rows;
    call->n_notes = 1;
    return call->device->kernels->partition_by_range(call->device, &call->env, &input.relation,
                                                     &spec, call->fault);
}

bool cut_operator(operator_call_t *call)
{
    return with_key_schema(call, cut);
}

bool sort_operator(operator_call_t *call)
{
    call->output = call->operation->schemas[LEFT];
    const keys_t *keys = &call->terms->operands[LEFT].keys;
    key_order_t orders[KERNEL_MAX_KEYS];
    read_orders(call->terms, orders);
    loaded_t input;
    return (keys->count || reject_message(call->fault)) &&
           operator_load(call,
                         (load_spec_t){.schema = call->output, keys, .end = call->task->n_inputs},
                         &input) &&
           call->device->kernels->sort(call->device, &call->env, &input.relation, orders,
                                       call->fault);
}
