#include "runtime/roster.h"

#include "base/text.h"

/* Hosts with workers come first, in the order of their first worker. `numbers` is by the lowest
 * rank on a host, and counts from 1. */
static void number_hosts(const member_t *founders, uint32_t count, uint32_t *numbers)
{
    uint32_t n_hosts = 0;
    for (int works = true; works >= 0; works--)
        for (const member_t *member = founders; member < founders + count; member++)
            if (member->works == works && !numbers[member->host_number])
                numbers[member->host_number] = ++n_hosts;
}

bool roster_found(roster_t *roster, member_t *founders, uint32_t count)
{
    uint32_t *numbers = array_new(count, sizeof *numbers);
    bool ok = numbers && ARRAY_RESERVE(roster->entries, roster->entries_capacity, count);
    if (ok)
        number_hosts(founders, count, numbers);
    for (uint32_t peer = 0; ok && peer < count; peer++) {
        member_t *member = &founders[peer];
        member->is_present = true;
        member->holds_number = member->works;
        member->host_number = numbers[member->host_number] - 1;
        member->node = member->works ? member->host_number : 0;
        member->worker = member->works ? roster->n_workers : 0;
        ok = roster_put(roster, peer, member);
    }
    free(numbers);
    return ok;
}

static void note_absence(roster_t *roster, uint32_t peer)
{
    uint32_t place = 0;
    while (roster->present[place] != peer)
        place++;
    roster->present[place] = roster->present[--roster->n_present];
    free(roster->entries[peer].address);
    roster->entries[peer].address = NULL;
}

static void hand_number_to(roster_t *roster, uint32_t peer, const member_t *member)
{
    while (roster->n_workers <= member->worker)
        roster->holders[roster->n_workers++] = NO_INDEX;
    const uint32_t before = roster->holders[member->worker];
    if (before != NO_INDEX && before != peer)
        roster->entries[before].member.holds_number = false;
    roster->holders[member->worker] = peer;
    roster->n_nodes = (uint32_t)max_u64(roster->n_nodes, (uint64_t)member->node + 1);
}

bool roster_put(roster_t *roster, uint32_t peer, const member_t *member)
{
    if (!ARRAY_RESERVE(roster->entries, roster->entries_capacity, (size_t)peer + 1) ||
        !ARRAY_RESERVE(roster->present, roster->present_capacity, (size_t)roster->n_present + 1) ||
        !ARRAY_RESERVE(roster->holders, roster->holders_capacity, (size_t)member->worker + 1))
        return false;
    roster_entry_t *entry = &roster->entries[peer];
    if (member->is_present && !entry->member.is_present)
        roster->present[roster->n_present++] = peer;
    if (!member->is_present && entry->member.is_present)
        note_absence(roster, peer);
    if (member->holds_number)
        hand_number_to(roster, peer, member);
    entry->member = *member;
    entry->is_known = true;
    roster->count = (uint32_t)max_u64(roster->count, (uint64_t)peer + 1);
    roster->n_hosts = (uint32_t)max_u64(roster->n_hosts, (uint64_t)member->host_number + 1);
    return true;
}

bool roster_keep_address(roster_t *roster, uint32_t peer, const void *address)
{
    roster_entry_t *entry = &roster->entries[peer];
    return (entry->address = duplicate_bytes(address, entry->member.address_size));
}

uint32_t roster_find_predecessor(const roster_t *roster, const member_t *heir)
{
    for (uint32_t peer = roster->count; peer-- > SCHEDULER_PEER + 1;) {
        const member_t *member = &roster->entries[peer].member;
        if (member->works && member->party == heir->party && member->rank == heir->rank)
            return peer;
    }
    return NO_INDEX;
}

static void number_host(const roster_t *roster, member_t *newcomer)
{
    newcomer->host_number = roster->n_hosts;
    newcomer->node = newcomer->works ? roster->n_nodes : 0;
    for (uint32_t peer = 0; peer < roster->count; peer++) {
        const member_t *member = &roster->entries[peer].member;
        if (strcmp(member->host, newcomer->host) != 0)
            continue;
        newcomer->host_number = member->host_number;
        if (member->works && newcomer->works)
            newcomer->node = member->node;
        if (member->works || !newcomer->works)
            return;
    }
}

static bool can_pass_number(const member_t *holder, const member_t *newcomer)
{
    return holder->holds_number && !holder->is_present &&
           (holder->gpu_streams > 0) == (newcomer->gpu_streams > 0);
}

static uint32_t choose_worker(const roster_t *roster, const member_t *newcomer,
                              uint32_t predecessor)
{
    if (predecessor != NO_INDEX && can_pass_number(&roster->entries[predecessor].member, newcomer))
        return roster->entries[predecessor].member.worker;
    for (uint32_t worker = 0; worker < roster->n_workers; worker++) {
        const member_t *holder = &roster->entries[roster->holders[worker]].member;
        if (holder->attendance == ATTENDANCE_CLOSED && can_pass_number(holder, newcomer))
            return worker;
    }
    return roster->n_workers;
}

void roster_number(const roster_t *roster, member_t *newcomer, uint32_t predecessor)
{
    newcomer->is_present = true;
    newcomer->has_ended = false;
    newcomer->attendance = ATTENDANCE_PRESENT;
    newcomer->holds_number = newcomer->works;
    newcomer->worker = newcomer->works ? choose_worker(roster, newcomer, predecessor) : 0;
    number_host(roster, newcomer);
}

void roster_free(roster_t *roster)
{
    for (uint32_t peer = 0; peer < roster->count; peer++)
        free(roster->entries[peer].address);
    free(roster->entries);
    free(roster->present);
    free(roster->holders);
    *roster = (roster_t){0};
}

static bool makes_sense(const member_t *member)
{
    return memchr(member->host, '\0', sizeof member->host) &&
           memchr(member->origin, '\0', sizeof member->origin) &&
           member->standing <= STANDING_WATCHER && member->attendance <= ATTENDANCE_CLOSED &&
           member->works <= (member->standing <= STANDING_GUEST) &&
           member->holds_number <= member->works && member->gpu_streams <= GPU_MAX_TASK_STREAMS &&
           member->address_size <= MEMBER_ADDRESS_MAX && member->host_number < WIRE_MAX_PEERS &&
           member->node < WIRE_MAX_PEERS && member->worker < WIRE_MAX_PEERS;
}

const member_t *read_member(reader_t *reader)
{
    const member_t *member = READ(reader, member_t);
    reader->failed |= !member || !makes_sense(member);
    return reader->failed ? NULL : member;
}

rank_label_t member_label(const member_t *member)
{
    rank_label_t label = {""};
    if (member->standing == STANDING_WATCHER)
        text_append(label.text, sizeof label.text, "the supervisor of ");
    if (member->standing == STANDING_CLIENT)
        text_append(label.text, sizeof label.text, "client %s", member->origin);
    else if (*member->origin)
        text_append(label.text, sizeof label.text, "guest rank %u of %s", member->rank,
                    member->origin);
    else
        text_append(label.text, sizeof label.text, "rank %u", member->rank);
    text_append(label.text, sizeof label.text, " (%s)", member->host);
    return label;
}
