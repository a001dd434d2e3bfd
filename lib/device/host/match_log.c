#include "device/host/match_log.h"

#include "device/host/column.h"

enum { PREFETCH_BYTES = 2048 };

/* Runs on the leader, since only it may allocate. Blocks grow slowly, to leave little unused. */
static void add_block(void *argument)
{
    match_log_t *log = argument;
    const size_t capacity = max_u64(log->min_capacity, log->count / 4);
    const size_t header_size = host_padded(sizeof(match_block_t));
    const size_t side_size = host_padded(capacity * log->reference_width);
    match_block_t *block = host_scratch(log->call, header_size + N_SIDES * side_size);
    if (!block)
        return;
    char *references = (char *)block + header_size;
    *block = (match_block_t){NULL, capacity, {references, references + side_size}};
    *(log->last ? &log->last->next : &log->first) = block;
    log->last = block;
    log->used = 0;
}

static size_t room_left(const match_log_t *log)
{
    return log->last ? log->last->capacity - log->used : 0;
}

bool match_log_append(match_log_t *log, match_run_t *run, const uint64_t *const references[N_SIDES],
                      size_t count)
{
    const unsigned width = log->reference_width;
    team_serve(log->call->team, log->member);
    for (size_t done = 0; done < count;) {
        if (room_left(log) == 0)
            team_ask_leader(log->call->team, log->member, add_block, log);
        const size_t step = min_u64(count - done, room_left(log));
        if (step == 0)
            return false;
        if (run->count == 0)
            *run = (match_run_t){.block = log->last, .offset = log->used};
        for (unsigned side = 0; side < N_SIDES; side++) {
            if (!references[side])
                continue;
            char *to = log->last->references[side] + log->used * width;
            column_prefetch(to, step * width, PREFETCH_BYTES);
            FOR_WIDTH(width, column_narrow, to, references[side] + done, 1, step);
        }
        log->used += step;
        log->count += step;
        run->count += step;
        done += step;
    }
    return true;
}

void match_log_free(match_log_t *log)
{
    while (log->first) {
        match_block_t *block = log->first;
        log->first = block->next;
        host_scratch_free(log->call, block);
    }
}

match_run_t match_run_take(match_run_t *run)
{
    match_run_t front = *run;
    front.count = min_u64(run->count, run->block->capacity - run->offset);
    *run = (match_run_t){.block = run->block->next, .count = run->count - front.count};
    return front;
}
