/* A sample tells about how many groups there are. If they fit a core's cache, each member groups a
 * share of the rows, and the lists are merged. Otherwise the rows are first moved into buckets
 * whose groups do fit, unless they came in such buckets. That one pass also serves the
 * partitioning. */
#include "device/host/group_output.h"
#include "device/host/interim.h"
#include "device/host/scatter.h"
#include "device/host/survey.h"

enum {
    FEW_GROUPS = 32 * 1024,
    BUCKET_GROUPS = 4 * 1024,
    /* Beyond this, the groups are partitioned by a pass of their own. */
    MAX_DIRECT_PARTITIONS = 1024,
    MIN_BUCKET_BITS = 6, /* so that a large team has work */
};

typedef struct group_by {
    const host_call_t *call;
    grouping_t grouping;
    uint64_t rows;
    uint64_t guess; /* at the number of groups */
} group_by_t;

/* How the source is cut, so that each part gives a list. */
typedef enum cut {
    CUT_INTO_SHARES,
    CUT_BY_BUCKET,
    CUT_BY_SLAB_AND_BUCKET,
} cut_t;

typedef struct listing {
    const group_by_t *group_by;
    cut_t cut;
    size_t n_parts;
    unsigned members;
    grouper_t *groupers;
    records_t *lists;
} listing_t;

static row_range_t rows_of_part(const listing_t *listing, size_t part)
{
    const source_t *source = listing->group_by->grouping.source;
    if (listing->cut == CUT_BY_BUCKET)
        return source_bucket(source, (uint32_t)part);
    if (listing->cut == CUT_INTO_SHARES) {
        row_range_t rest = source_bucket(source, 0);
        const uint64_t rows = (rest.rows + listing->n_parts - 1) / listing->n_parts;
        range_take(&rest, part * rows);
        return range_take(&rest, rows);
    }
    const uint32_t bits = source->bucket_bits, bucket = part & ((1U << bits) - 1);
    const slab_t *slab = &source->relation.slabs[part >> bits];
    const uint64_t *starts = slab->bucket_starts;
    return (row_range_t){.source = source,
                         .bucket = bucket,
                         .slab = (uint32_t)(part >> bits),
                         .rows =
                             bits && slab->rows ? starts[bucket + 1] - starts[bucket] : slab->rows};
}

static void list_part(void *job, size_t part, unsigned member)
{
    const listing_t *listing = job;
    const row_range_t rows = rows_of_part(listing, part);
    grouper_t *grouper = &listing->groupers[member];
    /* Buckets have about equally many groups, so the last one tells more than the sample does. */
    const uint64_t guess = listing->cut == CUT_INTO_SHARES ? listing->group_by->guess
                           : grouper->list.count           ? grouper->list.count
                                                 : listing->group_by->guess / listing->n_parts;
    listing->lists[part] = (records_t){0};
    if (rows.rows > 0 && grouper_begin(grouper, min_u64(guess + guess / 16, rows.rows)) &&
        grouper_add_rows(grouper, rows))
        listing->lists[part] = grouper->list;
}

static bool list_groups(listing_t *listing, const group_by_t *group_by, cut_t cut, size_t n_parts)
{
    const host_call_t *call = group_by->call;
    const unsigned members = min_u64(team_members_for(call->team, group_by->rows), n_parts);
    grouper_t *groupers =
        host_scratch(call, members * sizeof *groupers + n_parts * sizeof(records_t));
    if (!groupers)
        return false;
    *listing =
        (listing_t){group_by, cut, n_parts, members, groupers, (records_t *)(groupers + members)};
    for (unsigned i = 0; i < members; i++)
        groupers[i] = (grouper_t){.grouping = &group_by->grouping, .member = i};
    team_run(call->team, members, n_parts, list_part, listing);
    for (unsigned i = 0; i < members; i++)
        if (groupers[i].failed)
            return false;
    return true;
}

/* Leaves one list. */
static bool merge_shares(listing_t *listing)
{
    if (listing->n_parts == 1)
        return true;
    grouper_t *leader = listing->groupers;
    if (!grouper_begin(leader, listing->lists[0].count))
        return false;
    for (size_t i = 0; i < listing->n_parts; i++)
        if (!grouper_add_list(leader, listing->lists[i]))
            return false;
    listing->lists[0] = leader->list;
    return true;
}

static bool add_empty_group(listing_t *listing)
{
    grouper_t *leader = listing->groupers;
    if (!grouper_begin(leader, 1))
        return false;
    uint64_t *record = memset(record_at(leader->list, 1), 0, leader->list.stride * sizeof *record);
    record[RECORD_FIRST_ROW] = NO_FIRST_ROW;
    leader->list.count = 1;
    listing->lists[0] = leader->list;
    return true;
}

static bool write_and_free(const listing_t *listing, const host_call_t *to, group_layout_t layout)
{
    if (!group_output(to, &listing->group_by->grouping, listing->lists, layout))
        return false;
    for (unsigned i = 0; i < listing->members; i++)
        grouper_free(&listing->groupers[i]);
    host_scratch_free(listing->group_by->call, listing->groupers);
    return true;
}

static bool group_few(group_by_t group_by, const relation_t *input, const host_call_t *to)
{
    const source_t source = source_without_buckets(input);
    group_by.grouping.source = &source;
    /* One member merges the shares, which should take no longer than it takes to list one. */
    unsigned shares = team_members_for(to->team, group_by.rows);
    while (shares > 1 && (uint64_t)shares * shares * group_by.guess > group_by.rows)
        shares--;
    listing_t listing;
    return list_groups(&listing, &group_by, CUT_INTO_SHARES, shares) && merge_shares(&listing) &&
           (input->n_keys > 0 || group_by.rows > 0 || add_empty_group(&listing)) &&
           write_and_free(&listing, to, (group_layout_t){1, 1, .makes_empty = true});
}

/* For each of so many partitions. */
static uint32_t choose_bucket_bits(uint64_t groups, uint32_t n_partitions)
{
    const uint64_t wanted = max_u64(groups / BUCKET_GROUPS, 1 << MIN_BUCKET_BITS);
    uint32_t bits = 0;
    while (n_partitions << bits < wanted &&
           n_partitions << bits <= 1 << (SCATTER_FAST_BUCKET_BITS - 1))
        bits++;
    return bits;
}

static bool group_buckets(group_by_t group_by, source_t source, const host_call_t *to)
{
    source.bucket_bits = min_u64(source.bucket_bits, choose_bucket_bits(group_by.guess, 1));
    group_by.grouping.source = &source;
    const uint32_t n_buckets = 1U << source.bucket_bits;
    listing_t listing;
    return list_groups(&listing, &group_by, CUT_BY_BUCKET, n_buckets) &&
           write_and_free(&listing, to, (group_layout_t){1, n_buckets, .makes_empty = true});
}

static bool group_many(group_by_t group_by, const relation_t *input, const host_call_t *to,
                       uint32_t n_partitions)
{
    const uint32_t n_outputs = n_partitions ? n_partitions : 1;
    const uint32_t bits = choose_bucket_bits(group_by.guess, n_outputs);
    interim_t moved;
    if (!interim_open(&moved, group_by.call, input, n_outputs))
        return false;
    const source_t unmoved = source_without_buckets(input);
    const scatter_spec_t spec = {.input = source_bucket(&unmoved, 0),
                                 .n_outputs = n_outputs,
                                 .bucket_bits = bits,
                                 .multiplier =
                                     n_partitions ? HASH_MULTIPLIER_2 : SIMD_INDEX_MULTIPLIER,
                                 .make_output = moved.diversion.make_output,
                                 .owner = &moved};
    if (!scatter_rows(group_by.call, &spec))
        return false;
    const source_t source = source_of(&moved.relation);
    group_by.grouping.source = &source;
    const group_layout_t layout = {n_outputs, 1U << bits, .bucket_bits = n_partitions ? bits : 0};
    listing_t listing;
    if (!list_groups(&listing, &group_by, CUT_BY_SLAB_AND_BUCKET, (size_t)n_outputs << bits) ||
        !write_and_free(&listing, to, layout))
        return false;
    interim_close(&moved);
    return true;
}

static bool group_into_one(const group_by_t *group_by, const relation_t *input,
                           const host_call_t *to)
{
    if (group_by->guess <= FEW_GROUPS)
        return group_few(*group_by, input, to);
    const source_t source = source_of(input);
    if (group_by->guess >> source.bucket_bits <= FEW_GROUPS)
        return group_buckets(*group_by, source, to);
    return group_many(*group_by, input, to, 0);
}

static bool group_and_partition(const group_by_t *group_by, const relation_t *input,
                                uint32_t n_partitions)
{
    const host_call_t *call = group_by->call;
    const grouping_t *grouping = &group_by->grouping;
    if (group_by->guess > FEW_GROUPS && n_partitions <= MAX_DIRECT_PARTITIONS)
        return group_many(*group_by, input, call, n_partitions);
    if (input->n_keys == 0)
        return group_few(*group_by, input, call); /* whose word of 0 leads to the first output */
    if (group_by->rows == 0)
        return true;

    relation_t model = *input;
    model.n_columns = input->n_keys + grouping->n_plans;
    value_type_t *types = host_scratch(call, model.n_columns * sizeof *types);
    if (!types)
        return false;
    for (uint32_t i = 0; i < model.n_columns; i++)
        types[i] =
            i < input->n_keys ? input->types[i] : grouping->plans[i - input->n_keys].fold.result;
    model.types = types;
    interim_t groups;
    if (!interim_open(&groups, call, &model, 1) ||
        !group_into_one(group_by, input, &groups.diversion.call) ||
        !host_partition(call, &groups.relation,
                        &(partition_spec_t){.n_partitions = n_partitions, .for_join = true}))
        return false;
    interim_close(&groups);
    host_scratch_free(call, types);
    return true;
}

/* Gives the column's place in a list, to which it is added if need be. */
static uint32_t keep_column(uint32_t *kept, uint32_t *n_kept, uint32_t column)
{
    uint32_t at = 0;
    while (at < *n_kept && kept[at] != column)
        at++;
    kept[at] = column;
    *n_kept += at == *n_kept;
    return at;
}

/* Plans the folds on a view of just the columns that are used, the keys first. */
static bool plan_folds(grouping_t *grouping, fold_plan_t *plans, const relation_t *input,
                       const group_spec_t *spec, relation_t *view)
{
    uint32_t kept[KERNEL_MAX_COLUMNS], n_kept = 0;
    for (uint32_t key = 0; key < input->n_keys; key++)
        keep_column(kept, &n_kept, input->keys[key]);
    for (uint32_t i = 0; i < spec->n_folds; i++) {
        plans[i] = fold_plan(&spec->folds[i], input, &grouping->record_words);
        fold_t *fold = &plans[i].fold;
        if (fold->op != FOLD_COUNT_ROWS)
            fold->column = keep_column(kept, &n_kept, fold->column);
        if (fold->op == FOLD_MEAN && fold->weight != NO_WEIGHT)
            fold->weight = keep_column(kept, &n_kept, fold->weight);
    }
    return projection_open(view, grouping->call, input, kept, n_kept);
}

/* A row's word is its last key's, added to a hash of the others. */
static uint32_t count_checked_keys(const relation_t *input)
{
    if (input->n_keys == 0)
        return 0;
    const uint32_t last = input->keys[input->n_keys - 1];
    return input->n_keys -
           (type_is_word(input->types[last]) && !relation_has_validity(input, last));
}

bool host_group(const host_call_t *call, const relation_t *input, const group_spec_t *spec)
{
    fold_plan_t *plans = host_scratch(call, (spec->n_folds + 1) * sizeof *plans);
    group_by_t group_by = {.call = call,
                           .grouping = {.call = call,
                                        .plans = plans,
                                        .n_plans = spec->n_folds,
                                        .record_words = RECORD_STATES,
                                        .n_checked_keys = count_checked_keys(input)},
                           .rows = relation_rows(input)};
    relation_t view;
    if (!plans || !plan_folds(&group_by.grouping, plans, input, spec, &view) ||
        !survey_distinct_keys(call, &view, &group_by.guess) ||
        !(spec->n_partitions ? group_and_partition(&group_by, &view, spec->n_partitions)
                             : group_into_one(&group_by, &view, call)))
        return false;
    projection_close(&view, call);
    host_scratch_free(call, plans);
    return true;
}
