/* A grouper's memory. */
#include "device/host/grouper.h"

enum {
    MIN_SLOTS = 4096,
    SLOTS_PER_GROUP = 4,       /* at the least */
    MAX_SPARE_WORDS = 1 << 21, /* in a block, for later lists */
};

#define MAX_LIST_WORDS (UINT32_MAX / 4)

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
        uint32_t slot = grouper_home_slot(grouper, record_at(grouper->list, group)[RECORD_WORD]);
        while (grouper->slots[slot])
            slot = (slot + 1) & (grouper->n_slots - 1);
        grouper->slots[slot] = group * grouper->list.stride;
    }
    return true;
}

static void refuse(void *call)
{
    FAIL(((const host_call_t *)call)->fault, GDRT_ERR_INVALID,
         "a partition has too many groups; use more partitions");
}

bool grouper_make_room(grouper_t *grouper, uint64_t more_groups)
{
    const host_call_t *call = grouper->grouping->call;
    const uint64_t groups = grouper->list.count + more_groups;
    if (list_words(grouper->list, groups) > MAX_LIST_WORDS) {
        team_ask_leader(call->team, grouper->member, refuse, (void *)call);
        grouper->failed = true;
        return false;
    }
    const uint64_t *words = grouper->list.words;
    const bool fits =
        words && list_words(grouper->list, groups) <= (size_t)(grouper->block_end - words);
    return (fits || move_list(grouper, groups + groups / 2)) &&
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
    if (!grouper_make_room(grouper, min_u64(expected_groups, MAX_LIST_WORDS / 2 / list->stride) +
                                        BATCH_ROWS + 1))
        return false;
    memset(list->words, 0, list->stride * sizeof *list->words);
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
