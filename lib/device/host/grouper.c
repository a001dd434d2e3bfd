/* The table has open addressing, and is kept so empty that most rows find their group in its own
 * slot. A batch tries that without branches, and only the other rows probe one by one. */
#include "device/host/grouper.h"

#include "device/host/short_runs.h"

enum {
    MIN_SLOTS = 4096,
    SLOTS_PER_GROUP = 4, /* at the least */
    MAX_GROUPS = 1 << 28,
    MAX_SPARE_WORDS = 1 << 21, /* in a block, for later lists */
};

typedef struct record_block {
    struct record_block *previous;
    _Alignas(CACHE_LINE) uint64_t words[];
} record_block_t;

/* An errand: only the leader may ask for memory. */
typedef struct trade {
    const host_call_t *call;
    void *given;
    size_t size;
    void *taken;
} trade_t;

static void make_trade(void *argument)
{
    trade_t *trade = argument;
    if (trade->given)
        host_scratch_free(trade->call, trade->given);
    if (trade->size)
        trade->taken = host_scratch(trade->call, trade->size);
}

/* Frees a block, if there is one, and asks for another, if it has a size. */
static void *trade_blocks(grouper_t *grouper, void *given, size_t size)
{
    trade_t trade = {grouper->grouping->call, given, size, NULL};
    team_ask_leader(trade.call->team, grouper->member, make_trade, &trade);
    grouper->failed |= size && !trade.taken;
    return trade.taken;
}

static size_t list_words(records_t list, uint64_t groups)
{
    return (groups + 1) * list.stride;
}

/* Moves the list to a new block, and gives back the old one if it held nothing else. */
static bool move_list(grouper_t *grouper, uint64_t groups)
{
    records_t *list = &grouper->list;
    const size_t words = list_words(*list, groups) + min_u64(grouper->words_kept, MAX_SPARE_WORDS);
    record_block_t *old = grouper->block;
    record_block_t *block = trade_blocks(grouper, NULL, sizeof *block + words * sizeof(uint64_t));
    if (!block)
        return false;
    if (list->count > 0)
        memcpy(block->words, list->words, list_words(*list, list->count) * sizeof(uint64_t));
    block->previous = old;
    if (old && old->words == list->words) {
        block->previous = old->previous;
        trade_blocks(grouper, old, 0);
    }
    grouper->block = block;
    grouper->block_end = block->words + words;
    list->words = block->words;
    return true;
}

static uint32_t home_slot(const grouper_t *grouper, uint64_t word)
{
    return simd_hash_one(word, SIMD_TABLE_MULTIPLIER, grouper->n_slots);
}

static bool rebuild_slots(grouper_t *grouper, uint64_t groups)
{
    for (grouper->n_slots = MIN_SLOTS; grouper->n_slots < groups * SLOTS_PER_GROUP;)
        grouper->n_slots *= 2;
    const size_t size = grouper->n_slots * sizeof *grouper->slots;
    if (grouper->n_slots > grouper->slots_capacity) {
        grouper->slots = trade_blocks(grouper, grouper->slots, size);
        grouper->slots_capacity = grouper->n_slots;
    }
    if (!grouper->slots)
        return false;
    memset(grouper->slots, 0, size);
    for (uint32_t group = 1; group <= grouper->list.count; group++) {
        uint32_t slot = home_slot(grouper, record_at(grouper->list, group)[RECORD_WORD]);
        while (grouper->slots[slot])
            slot = (slot + 1) & (grouper->n_slots - 1);
        grouper->slots[slot] = group;
    }
    return true;
}

static void refuse(void *call)
{
    FAIL(((const host_call_t *)call)->fault, GDRT_ERR_INVALID,
         "a partition has too many groups; use more partitions");
}

static bool make_room(grouper_t *grouper, uint64_t more_groups)
{
    const host_call_t *call = grouper->grouping->call;
    const uint64_t groups = grouper->list.count + more_groups;
    if (groups > MAX_GROUPS) {
        team_ask_leader(call->team, grouper->member, refuse, (void *)call);
        grouper->failed = true;
        return false;
    }
    const size_t room = grouper->block ? (size_t)(grouper->block_end - grouper->list.words) : 0;
    return (list_words(grouper->list, groups) <= room || move_list(grouper, groups + groups / 2)) &&
           (groups * SLOTS_PER_GROUP <= grouper->n_slots || rebuild_slots(grouper, groups));
}

bool grouper_begin(grouper_t *grouper, uint64_t expected_groups)
{
    records_t *list = &grouper->list;
    if (grouper->failed)
        return false;
    if (list->words) {
        grouper->words_kept += list_words(*list, list->count);
        list->words += list_words(*list, list->count);
    }
    *list = (records_t){list->words, grouper->grouping->record_words, 0};
    grouper->n_slots = 0;
    if (!make_room(grouper, min_u64(expected_groups + BATCH_ROWS, MAX_GROUPS)))
        return false;
    memset(list->words, 0, list->stride * sizeof *list->words);
    return true;
}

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

/* There is room for one more. */
SPECIALISED uint32_t find_or_add(grouper_t *grouper, uint32_t slot, uint64_t word,
                                 uint64_t reference)
{
    const grouping_t *grouping = grouper->grouping;
    for (; grouper->slots[slot]; slot = (slot + 1) & (grouper->n_slots - 1)) {
        const uint64_t *record = record_at(grouper->list, grouper->slots[slot]);
        if (record[RECORD_WORD] == word &&
            (!grouping->n_checked_keys ||
             rows_equal(grouping, record[RECORD_FIRST_ROW], reference)))
            return grouper->slots[slot];
    }
    const uint32_t group = grouper->slots[slot] = ++grouper->list.count;
    uint64_t *record = record_at(grouper->list, group);
    record[RECORD_WORD] = word;
    record[RECORD_FIRST_ROW] = reference;
    return group;
}

/* Sets the group of each row to 0 unless it has the same value in this key. */
SPECIALISED void check_key(value_type_t type, uint32_t key, const batch_t *batch, records_t list,
                           uint32_t *restrict groups)
{
    const source_t *source = batch->source;
    const array_t *array = batch_array(batch, key);
    for (size_t i = 0; i < batch->rows; i++) {
        if (!groups[i])
            continue;
        const uint64_t other = record_at(list, groups[i])[RECORD_FIRST_ROW];
        if (!key_equals(type, array, batch->first + i, source_array(source, key, other),
                        source_row(source, other)))
            groups[i] = 0;
    }
}

static void check_keys(const grouper_t *grouper, const batch_t *batch, uint32_t *groups)
{
    for (uint32_t key = 0; key < grouper->grouping->n_checked_keys; key++) {
        const value_type_t type = batch->source->relation.types[key];
        if (type.kind == VALUE_BYTES)
            check_key((value_type_t){VALUE_BYTES, 0}, key, batch, grouper->list, groups);
        else
            check_key(type, key, batch, grouper->list, groups);
    }
}

static void find_groups(grouper_t *grouper, const batch_t *batch, uint32_t *restrict groups)
{
    uint64_t buffer[BATCH_ROWS];
    uint32_t homes[BATCH_ROWS], missed[BATCH_ROWS];
    const size_t rows = batch->rows;
    const uint64_t *words = batch_read(batch, WORD_COLUMN, buffer);
    grouper->grouping->call->simd->hash(homes, words, rows, SIMD_TABLE_MULTIPLIER,
                                        grouper->n_slots);
    const records_t list = grouper->list;
    const uint32_t *slots = grouper->slots;
    for (size_t i = 0; i < rows; i++) {
        const uint32_t group = slots[homes[i]];
        groups[i] = group & -(uint32_t)(record_at(list, group)[RECORD_WORD] == words[i]);
    }
    check_keys(grouper, batch, groups);
    size_t n_missed = 0;
    for (uint32_t i = 0; i < rows; i++) {
        missed[n_missed] = i;
        n_missed += groups[i] == 0;
    }
    memset(record_at(list, list.count + 1), 0, n_missed * list.stride * sizeof *list.words);
    const uint64_t first = batch_first_reference(batch);
    for (const uint32_t *i = missed; i < missed + n_missed; i++)
        groups[*i] = find_or_add(grouper, homes[*i], words[*i], first + *i);
}

bool grouper_add_rows(grouper_t *grouper, row_range_t rows)
{
    const grouping_t *grouping = grouper->grouping;
    uint32_t groups[BATCH_ROWS];
    for (batch_t batch; range_take_batch(&rows, BATCH_ROWS, &batch);) {
        if (!make_room(grouper, batch.rows))
            return false;
        find_groups(grouper, &batch, groups);
        for (uint32_t i = 0; i < grouping->n_plans; i++)
            fold_batch(&grouping->plans[i], &batch, grouper->list, groups);
        team_serve(grouping->call->team, grouper->member);
    }
    return true;
}

bool grouper_add_list(grouper_t *grouper, records_t list)
{
    const grouping_t *grouping = grouper->grouping;
    for (uint32_t from = 1; from <= list.count; from++) {
        if (!make_room(grouper, 1))
            return false;
        const uint64_t *record = record_at(list, from);
        memset(record_at(grouper->list, grouper->list.count + 1), 0, list.stride * sizeof *record);
        const uint32_t to = find_or_add(grouper, home_slot(grouper, record[RECORD_WORD]),
                                        record[RECORD_WORD], record[RECORD_FIRST_ROW]);
        for (uint32_t i = 0; i < grouping->n_plans; i++)
            fold_merge(&grouping->plans[i], grouping->source, record_at(grouper->list, to), record);
    }
    return true;
}

void grouper_free(grouper_t *grouper)
{
    const host_call_t *call = grouper->grouping->call;
    while (grouper->block) {
        record_block_t *block = grouper->block;
        grouper->block = block->previous;
        host_scratch_free(call, block);
    }
    if (grouper->slots)
        host_scratch_free(call, grouper->slots);
}
