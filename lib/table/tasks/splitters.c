#include "table/tasks/splitters.h"

/* A sample notes its source's rows. The splitters note the source and the row of each. */
enum { NOTES_PER_SPLITTER = 2 };

typedef struct candidate {
    uint32_t source, place; /* in that source's sample */
    uint64_t number;        /* among all samples */
} candidate_t;

static schema_t *key_schema(const operator_call_t *call)
{
    const schema_t *table = call->operation->schemas[LEFT];
    const keys_t *keys = &call->terms->operands[LEFT].keys;
    draft_t draft = {0};
    for (uint32_t i = 0; i < keys->count; i++)
        draft_add(&draft, table->names[keys->columns[i]], "", table->formats[keys->columns[i]]);
    return draft_finish(&draft, call->fault);
}

bool with_ranging(operator_call_t *call, bool (*body)(const ranging_t *job))
{
    if (!call->terms->operands[LEFT].keys.count)
        return reject_message(call->fault);
    ranging_t job = {call, .keys = key_schema(call)};
    for (uint32_t i = 0; i < KERNEL_MAX_KEYS; i++)
        job.orders[i] = (key_order_t){.descending = call->terms->orders[i] & GDRT_DESCENDING,
                                      .nulls_first = call->terms->orders[i] & GDRT_NULLS_FIRST};
    const bool ok = job.keys && body(&job);
    free(job.keys);
    return ok;
}

/* One of each of `count` equal stretches; not the first, which periodic data could fool. */
static uint64_t sampled_row(uint32_t source, uint64_t rows, uint64_t count, uint64_t i)
{
    const uint64_t start = i * (rows / count) + min_u64(i, rows % count);
    const uint64_t length = rows / count + (i < rows % count);
    return start + (hash_key(word_fold(source + 1, i)) >> 16) % length;
}

typedef struct sampling {
    const ranging_t *job;
    const pile_t *whole;
    uint32_t source;
    uint64_t count;
    pile_t taken;
} sampling_t;

static bool load_keys(step_t *step, const ranging_t *job, const pile_t *rows, relation_t *relation)
{
    operator_call_t *call = job->call;
    pile_t keys = {.schema = job->keys};
    bool ok = true;
    for (size_t i = 0; ok && i < rows->count; i++) {
        object_t *frame = part_frame(call->store, &rows->parts[i], rows->schema,
                                     rows->keys->columns, job->keys, call->fault);
        ok = frame && pile_add(&keys, frame, call->fault);
        object_release(frame);
    }
    ok = ok && step_load(step, &keys, relation);
    pile_clear(&keys);
    return ok;
}

static bool sample_slice(operator_call_t *call, const slice_t *slice, void *context)
{
    sampling_t *sampling = context;
    object_t *sample = NULL;
    step_t step;
    relation_t keys;
    step_prepare(&step, call, sampling->job->keys, &sample, 1);
    uint64_t *picked = step_array(&step, sampling->count - sampling->taken.rows, sizeof *picked);
    uint64_t count = 0;
    for (uint64_t i = sampling->taken.rows; picked && i < sampling->count; i++) {
        const uint64_t row =
            sampled_row(sampling->source, sampling->whole->rows, sampling->count, i);
        if (row >= slice->first + slice->rows.rows)
            break;
        picked[count++] = row - slice->first;
    }
    bool ok = picked && (!count || (load_keys(&step, sampling->job, &slice->rows, &keys) &&
                                    call->device->kernels->pick(call->device, &step.env, &keys,
                                                                picked, count, call->fault)));
    ok = step_end(&step, ok) && (!sample || pile_add(&sampling->taken, sample, call->fault));
    object_release(sample);
    return ok;
}

static object_t *take_sample(const ranging_t *job, const pile_t *pile, uint32_t source,
                             uint64_t count)
{
    sampling_t sampling = {job, pile, source, count, {.schema = job->keys}};
    object_t *sample = divide_in_slices(job->call, pile, false, sample_slice, &sampling)
                           ? step_unite(job->call, &sampling.taken, &pile->rows, 1)
                           : NULL;
    pile_clear(&sampling.taken);
    return sample;
}

object_t *splitters_sample(const ranging_t *job, const pile_t *pile, uint32_t source,
                           uint64_t n_sources, uint64_t *count)
{
    const operator_call_t *call = job->call;
    const uint64_t room =
        min_u64(call->step_bytes, store_step_size(call->store, false)) / n_sources * 2;
    const uint64_t row_size = pile->bytes / max_u64(pile->rows, 1) + sizeof(candidate_t);
    *count = min_u64(min_u64(*count, pile->rows), max_u64(2, room / row_size));
    /* The rows that it meets may be far larger than the mean. */
    for (;; *count = max_u64(2, *count / 2)) {
        object_t *sample = take_sample(job, pile, source, *count);
        if (*count <= 2 || (sample ? sample->size <= room : call->fault->status != GDRT_ERR_MEMORY))
            return sample;
        object_release(sample);
    }
}

typedef struct election {
    const ranging_t *job;
    uint32_t n_sources;
    slab_t *slabs; /* on the host; these two by source */
    frame_t *frames;
    candidate_t *candidates;
    uint64_t n_candidates;
    double table_rows;
} election_t;

static int compare_candidates(const void *first, const void *second, void *context)
{
    const candidate_t *a = first, *b = second;
    const election_t *election = context;
    const schema_t *keys = election->job->keys;
    for (uint32_t key = 0; key < keys->n_columns; key++) {
        const int order = keys_compare(keys->types[key], election->job->orders[key],
                                       &election->slabs[a->source].columns[key], a->place,
                                       &election->slabs[b->source].columns[key], b->place);
        if (order)
            return order;
    }
    return (a->number > b->number) - (a->number < b->number);
}

static bool rank_candidates(step_t *step, election_t *election, object_t *const *samples)
{
    for (uint32_t source = 0; source < election->n_sources; source++) {
        frame_t *frame = &election->frames[source];
        if (!samples[source])
            return reject_message(step->call->fault);
        if (!step_open(step, samples[source], election->job->keys, false, &election->slabs[source],
                       frame))
            return false;
        if (frame->n_notes != 1 || frame->rows > frame->notes[0] || frame->rows > UINT32_MAX)
            return reject_message(step->call->fault);
        election->table_rows += (double)frame->notes[0];
        election->n_candidates += frame->rows;
    }
    if (!(election->candidates = step_array(step, election->n_candidates, sizeof(candidate_t))))
        return false;
    uint64_t number = 0;
    for (uint32_t source = 0; source < election->n_sources; source++)
        for (uint32_t place = 0; place < election->frames[source].rows; place++, number++)
            election->candidates[number] = (candidate_t){source, place, number};
    qsort_r(election->candidates, number, sizeof(candidate_t), compare_candidates, election);
    return true;
}

/* How many of the table's rows it stands for. */
static double weight_of(const election_t *election, const candidate_t *candidate)
{
    const frame_t *frame = &election->frames[candidate->source];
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
        const frame_t *frame = &election->frames[candidate->source];
        picked[i] = candidate->number;
        notes[0] = candidate->source;
        notes[1] = sampled_row(candidate->source, frame->notes[0], frame->rows, candidate->place);
    }
}

static bool pick_splitters(step_t *step, election_t *election, object_t *const *samples,
                           uint32_t n_ranges)
{
    operator_call_t *call = step->call;
    if (!rank_candidates(step, election, samples))
        return false;
    const uint32_t count = election->n_candidates && n_ranges ? n_ranges - 1 : 0;
    uint64_t *picked = step_array(step, count, (1 + NOTES_PER_SPLITTER) * sizeof *picked);
    if (!picked)
        return false;
    if (count)
        elect(election, count, picked, picked + count);
    step->notes = picked + count;
    step->n_notes = count * NOTES_PER_SPLITTER;
    pile_t all = {.schema = election->job->keys};
    relation_t input;
    bool ok = true;
    for (uint32_t source = 0; ok && source < election->n_sources; source++)
        ok = pile_add(&all, samples[source], call->fault);
    ok = ok && step_load(step, &all, &input) &&
         call->device->kernels->pick(call->device, &step->env, &input, picked, count, call->fault);
    pile_clear(&all);
    return ok;
}

object_t *splitters_elect(const ranging_t *job, object_t *const *samples, uint32_t n_sources,
                          uint32_t n_ranges)
{
    object_t *splitters = NULL;
    step_t step;
    step_prepare(&step, job->call, job->keys, &splitters, 1);
    election_t election = {job, n_sources, step_array(&step, n_sources, sizeof(slab_t)),
                           .frames = step_array(&step, n_sources, sizeof(frame_t))};
    step_end(&step, election.slabs && election.frames &&
                        pick_splitters(&step, &election, samples, n_ranges));
    return splitters;
}

typedef struct cutting {
    const ranging_t *job;
    const pile_t *whole;
    uint32_t source;
    object_t *splitters;
    ties_t ties;
    spread_t *ranges;
} cutting_t;

/* How many of this source's rows lie before a splitter, if they equal it. */
static uint64_t rows_before_tie(const cutting_t *cutting, const uint64_t *notes)
{
    if (notes[0] != cutting->source)
        return notes[0] > cutting->source ? UINT64_MAX : 0;
    if (cutting->ties == TIES_BY_ROW)
        return notes[1];
    return notes[1] > cutting->whole->rows / 2 ? UINT64_MAX : 0;
}

static const uint64_t *find_tie_rows(step_t *step, const cutting_t *cutting,
                                     const frame_t *splitters, uint64_t first_row)
{
    uint64_t *ties = step_array(step, splitters->rows, sizeof *ties);
    for (uint64_t i = 0; ties && i < splitters->rows; i++) {
        const uint64_t rows = rows_before_tie(cutting, splitters->notes + i * NOTES_PER_SPLITTER);
        ties[i] = rows == UINT64_MAX ? rows : rows - min_u64(rows, first_row);
    }
    return ties;
}

static bool cut_rows(step_t *step, const cutting_t *cutting, const slice_t *slice)
{
    operator_call_t *call = step->call;
    slab_t splitters;
    frame_t frame;
    if (!step_open(step, cutting->splitters, cutting->job->keys, true, &splitters, &frame))
        return false;
    if (frame.rows + 1 != cutting->ranges->count ||
        frame.n_notes != frame.rows * NOTES_PER_SPLITTER)
        return reject_message(call->fault);
    range_spec_t spec = {cutting->job->orders, &splitters, NULL};
    relation_t input;
    return (cutting->ties == TIES_TOGETHER ||
            (spec.tie_rows = find_tie_rows(step, cutting, &frame, slice->first))) &&
           step_load_together(step, &slice->rows, &input) &&
           call->device->kernels->partition_by_range(call->device, &step->env, &input, &spec,
                                                     call->fault);
}

static bool cut_slice(operator_call_t *call, const slice_t *slice, void *context)
{
    const cutting_t *cutting = context;
    step_t step;
    step_prepare(&step, call, cutting->whole->schema, cutting->ranges->outputs,
                 cutting->ranges->count);
    step.notes = &cutting->whole->rows;
    step.n_notes = 1;
    return step_end(&step, cut_rows(&step, cutting, slice)) &&
           spread_take(call, cutting->ranges, slice->is_last);
}

bool splitters_cut(const ranging_t *job, const pile_t *pile, uint32_t source, object_t *splitters,
                   ties_t ties, spread_t *ranges)
{
    return divide_in_slices(job->call, pile, true, cut_slice,
                            &(cutting_t){job, pile, source, splitters, ties, ranges});
}
