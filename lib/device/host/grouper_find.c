/* The table has open addressing, and is kept so empty that most rows find their group in its own
 * slot. A batch tries that without branches, and only the other rows probe one by one. */
#include "device/host/grouper.h"
#include "device/host/short_runs.h"

enum { WRITE_AHEAD = 4096 };

SPECIALISED bool key_equals(value_type_t type, const array_t *a, uint64_t a_row, const array_t *b,
                            uint64_t b_row)
{
    const bool a_is_null = value_is_null(a, a_row), b_is_null = value_is_null(b, b_row);
    if (a_is_null || b_is_null)
        return a_is_null == b_is_null;
    if (!type_is_word(type))
        return runs_equal(value_run(type, a, a_row), value_run(type, b, b_row));
    return value_bits(type, a, a_row) == value_bits(type, b, b_row) ||
           (type.kind == VALUE_FLOAT && values_compare(type, a, a_row, b, b_row) == 0);
}

static bool rows_equal(const grouping_t *grouping, uint64_t a, uint64_t b)
{
    const source_t *source = grouping->source;
    for (uint32_t key = 0; key < grouping->n_checked_keys; key++)
        if (!key_equals(source->relation.types[key], source_array(source, key, a),
                        source_row(source, a), source_array(source, key, b), source_row(source, b)))
            return false;
    return true;
}

/* The table, in a form that stays in registers. */
typedef struct table {
    uint64_t *records;
    uint32_t *slots;
    uint32_t slot_mask;
    uint32_t stride;
    uint32_t last; /* the offset of the last record */
} table_t;

static table_t table_of(const grouper_t *grouper)
{
    const records_t list = grouper->list;
    return (table_t){list.words, grouper->slots, grouper->n_slots - 1, list.stride,
                     list.count * list.stride};
}

/* Gives a record's offset. There is a zeroed one after the last. Without `checking`, the word
 * decides. */
SPECIALISED uint32_t find_or_add(table_t *table, const grouping_t *checking, uint32_t slot,
                                 uint64_t word, uint64_t reference)
{
    for (; table->slots[slot]; slot = (slot + 1) & table->slot_mask) {
        const uint64_t *record = table->records + table->slots[slot];
        if (record[RECORD_WORD] == word &&
            (!checking || rows_equal(checking, record[RECORD_FIRST_ROW], reference)))
            return table->slots[slot];
    }
    table->slots[slot] = table->last += table->stride;
    table->records[table->last + RECORD_WORD] = word;
    table->records[table->last + RECORD_FIRST_ROW] = reference;
    return table->last;
}

static uint64_t *find_or_add_one(grouper_t *grouper, uint64_t word, uint64_t reference)
{
    table_t table = table_of(grouper);
    memset(table.records + table.last + table.stride, 0, table.stride * sizeof word);
    const uint32_t offset =
        find_or_add(&table, grouper->grouping, grouper_home_slot(grouper, word), word, reference);
    grouper->list.count = table.last / table.stride;
    return table.records + offset;
}

/* A batch on its way to its groups. */
typedef struct search {
    const batch_t *batch;
    const uint64_t *words;
    uint64_t buffer[BATCH_ROWS];
    uint32_t homes[BATCH_ROWS];
    uint32_t groups[BATCH_ROWS]; /* offsets of records */
    uint32_t missed[BATCH_ROWS]; /* rows whose group is not in their home slot */
} search_t;

/* Sets the group of each row to 0 unless it has the same value in this key. */
SPECIALISED void check_key(value_type_t type, uint32_t key, search_t *search,
                           const uint64_t *records)
{
    const batch_t batch = *search->batch;
    const source_t source = *batch.source;
    const array_t array = *batch_array(&batch, key);
    for (size_t i = 0; i < batch.rows; i++) {
        const uint64_t other = records[search->groups[i] + RECORD_FIRST_ROW];
        if (search->groups[i] &&
            !key_equals(type, &array, batch.first + i, source_array(&source, key, other),
                        source_row(&source, other)))
            search->groups[i] = 0;
    }
}

SPECIALISED void check_integers(unsigned width, uint32_t key, search_t *search,
                                const uint64_t *records)
{
    check_key((value_type_t){VALUE_UNSIGNED, width}, key, search, records);
}

/* Each gives how many rows missed. */
static size_t try_homes_and_check(const grouping_t *grouping, table_t table, search_t *search)
{
    const size_t rows = search->batch->rows;
    for (size_t i = 0; i < rows; i++) {
        const uint32_t group = table.slots[search->homes[i]];
        search->groups[i] =
            group & -(uint32_t)(table.records[group + RECORD_WORD] == search->words[i]);
    }
    for (uint32_t key = 0; key < grouping->n_checked_keys; key++) {
        const value_type_t type = grouping->source->relation.types[key];
        if (type.kind == VALUE_BYTES)
            check_key((value_type_t){VALUE_BYTES, 0}, key, search, table.records);
        else if ((type.kind == VALUE_SIGNED || type.kind == VALUE_UNSIGNED) && type.width <= 8)
            FOR_WIDTH(type.width, check_integers, key, search, table.records);
        else
            check_key(type, key, search, table.records);
    }
    size_t n_missed = 0;
    for (uint32_t i = 0; i < rows; i++) {
        search->missed[n_missed] = i;
        n_missed += search->groups[i] == 0;
    }
    return n_missed;
}

static size_t try_homes(table_t table, search_t *search)
{
    /* An empty slot leads to the first record. No row matches that if its word is a group's. */
    table.records[RECORD_WORD] = table.records[table.stride + RECORD_WORD];
    const uint64_t *words = search->words;
    const size_t rows = search->batch->rows;
    size_t n_missed = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        const uint32_t group = search->groups[i] = table.slots[search->homes[i]];
        search->missed[n_missed] = (uint32_t)i;
        n_missed += table.records[group + RECORD_WORD] != words[i];
    }
    return n_missed;
}

SPECIALISED void probe(grouper_t *grouper, const grouping_t *checking, search_t *search)
{
    table_t table = table_of(grouper);
    const size_t n_missed =
        checking ? try_homes_and_check(checking, table, search) : try_homes(table, search);
    if (n_missed == 0)
        return;
    uint64_t *unused = table.records + table.last + table.stride;
    column_prefetch(unused, n_missed * table.stride * sizeof *unused, WRITE_AHEAD);
    memset(unused, 0, n_missed * table.stride * sizeof *unused);
    const uint64_t first = batch_first_reference(search->batch), *words = search->words;
    for (size_t j = 0; j < n_missed; j++) {
        const size_t i = search->missed[j];
        search->groups[i] = find_or_add(&table, checking, search->homes[i], words[i], first + i);
    }
    grouper->list.count = table.last / table.stride;
}

static void find_groups(grouper_t *grouper, const batch_t *batch, search_t *search)
{
    const grouping_t *grouping = grouper->grouping;
    search->batch = batch;
    search->words = batch_read(batch, WORD_COLUMN, search->buffer);
    grouping->call->simd->hash(search->homes, search->words, batch->rows, SIMD_TABLE_MULTIPLIER,
                               grouper->n_slots);
    if (grouper->list.count == 0)
        find_or_add_one(grouper, search->words[0], batch_first_reference(batch));
    if (grouping->n_checked_keys > 0)
        probe(grouper, grouping, search);
    else
        probe(grouper, NULL, search);
}

bool grouper_add_rows(grouper_t *grouper, row_range_t rows)
{
    const grouping_t *grouping = grouper->grouping;
    search_t search;
    for (batch_t batch; range_take_batch(&rows, BATCH_ROWS, &batch);) {
        if (!grouper_make_room(grouper, batch.rows + 1))
            return false;
        find_groups(grouper, &batch, &search);
        for (uint32_t i = 0; i < grouping->n_plans; i++)
            fold_batch(&grouping->plans[i], &batch, grouper->list.words, search.groups);
        team_serve(grouping->call->team, grouper->member);
    }
    return true;
}

bool grouper_add_list(grouper_t *grouper, records_t list)
{
    const grouping_t *grouping = grouper->grouping;
    for (uint32_t from = 1; from <= list.count; from++) {
        if (!grouper_make_room(grouper, 1))
            return false;
        const uint64_t *record = record_at(list, from);
        uint64_t *to = find_or_add_one(grouper, record[RECORD_WORD], record[RECORD_FIRST_ROW]);
        for (uint32_t i = 0; i < grouping->n_plans; i++)
            fold_merge(&grouping->plans[i], grouping->source, to, record);
    }
    return true;
}
