#include "sched/copies.h"

enum { MANY_READERS = 16 }; /* more than a block of a stencil has */

bool copies_held_by(const node_t *node, const worker_state_t *worker)
{
    const copies_t *copies = node->copies;
    if (node->value->home == HOME_INLINE || node->value->owner == worker->peer)
        return true;
    if (!copies)
        return false;
    for (size_t i = 0; i < min_u64(copies->n_holders, FEW_HOLDERS); i++)
        if (copies->few[i] == worker->index)
            return true;
    const size_t word = worker->index / 64;
    return word < copies->n_words && copies->bits[word] >> worker->index % 64 & 1;
}

static void add_holder(sched_t *sched, node_t *node, const worker_state_t *worker)
{
    copies_t *copies = node->copies;
    const size_t word = worker->index / 64;
    if (copies_held_by(node, worker))
        return;
    if (copies->n_holders < FEW_HOLDERS)
        copies->few[copies->n_holders] = worker->index;
    else if (ARRAY_RESERVE(copies->bits, copies->n_words, word + 1))
        copies->bits[word] |= UINT64_C(1) << worker->index % 64;
    else
        sched->out_of_memory = true;
    copies->n_holders++;
}

static bool is_widely_read(const node_t *node)
{
    return node->value->home == HOME_SHARED || node->refs > MANY_READERS ||
           node->copies->n_holders >= FEW_HOLDERS;
}

worker_state_t *copies_home(const sched_t *sched, const node_t *node)
{
    if (node->value->home == HOME_INLINE ||
        (node->copies && node->copies->spread && is_widely_read(node)))
        return NULL;
    return workers_find(sched, node->value->owner);
}

uint64_t copies_distance(const sched_t *sched, const node_t *node, const worker_state_t *worker)
{
    const wire_object_t *value = node->value;
    if (!value || copies_held_by(node, worker) ||
        (value->home == HOME_SHARED && sched->peers[value->owner].host == worker->host))
        return 0;
    const site_t *site = spread_site(node, worker);
    return site && (site->state == SITE_PENDING || site->state == SITE_READY) ? 0 : value->size;
}

/* While its client holds an object, a second reader may be the second of hundreds. */
static bool is_worth_spreading(const node_t *node, const worker_state_t *worker)
{
    if (node->value->home != HOME_SHARED && node->value->size < WIRE_MIN_SHARED)
        return false;
    return is_widely_read(node) ||
           (node->client_holds && node->copies->n_holders && !copies_held_by(node, worker));
}

static void deliver(sched_t *sched, node_t *node, const worker_state_t *worker, bool to_all)
{
    if (node->value->home == HOME_INLINE || node->value->owner == worker->peer)
        return;
    if (!node->copies) {
        if (!(node->copies = records_take(&sched->records, sizeof *node->copies))) {
            sched->out_of_memory = true;
            return;
        }
        *node->copies = (copies_t){0};
    }
    if (!node->copies->spread && (to_all || is_worth_spreading(node, worker)))
        spread_begin(sched, node);
    if (node->copies->spread)
        spread_to(sched, node, worker);
    add_holder(sched, node, worker);
}

void copies_prepare(sched_t *sched, node_t *node, const worker_state_t *worker)
{
    deliver(sched, node, worker, false);
}

bool copies_broadcast(sched_t *sched, uint32_t client, reader_t *body, fault_t *fault)
{
    node_t *node = idmap_get(&sched->nodes, read_u64(body));
    if (!node || !node->value || id_peer(node->id) != client)
        return reject_message(fault);
    for (size_t host = 0; host < sched->n_hosts; host++)
        if (sched->first_on_host[host])
            deliver(sched, node, sched->first_on_host[host], true);
    return true;
}

void copies_describe(const node_t *node, uint32_t owner, writer_t *message)
{
    wire_object_t head = *node->value;
    head.owner = owner;
    write_bytes(message, &head, sizeof head);
    write_bytes(message, node->value + 1, wire_object_extent(node->value) - sizeof head);
}

void copies_write_input(const node_t *node, const worker_state_t *worker, writer_t *message)
{
    const site_t *site = node->value->owner == worker->peer ? NULL : spread_site(node, worker);
    if (site && site->state == SITE_PENDING) {
        write_u64(message, INPUT_PROMISED);
        write_u64(message, node->id);
        return;
    }
    write_u64(message, INPUT_DESCRIBED);
    copies_describe(node, site && site->state == SITE_READY ? site->keeper : node->value->owner,
                    message);
}

static void tell_to_free(sched_t *sched, const node_t *node, size_t worker, uint32_t spared)
{
    if (sched->workers[worker]->peer != spared)
        mailbag_post_id(sched->actions, sched->workers[worker]->peer, MSG_FREE, node->id);
}

void copies_recall(sched_t *sched, node_t *node, uint32_t spared)
{
    const copies_t *copies = node->copies;
    if (!copies)
        return;
    for (size_t i = 0; i < min_u64(copies->n_holders, FEW_HOLDERS); i++)
        tell_to_free(sched, node, copies->few[i], spared);
    for (size_t word = 0; word < copies->n_words; word++)
        for (uint64_t bits = copies->bits[word]; bits; bits &= bits - 1)
            tell_to_free(sched, node, 64 * word + (size_t)__builtin_ctzll(bits), spared);
    if (copies->spread)
        spread_end(sched, node);
    copies_free(sched, node);
}

void copies_drop(sched_t *sched, node_t *node)
{
    if (node->value->home != HOME_INLINE && !sched->peers[node->value->owner].is_lost)
        mailbag_post_id(sched->actions, node->value->owner, MSG_FREE, node->id);
    copies_recall(sched, node, NO_INDEX);
}

/* Any of those beyond the few. There must be one. */
static uint32_t take_further_holder(copies_t *copies)
{
    size_t word = 0;
    while (!copies->bits[word])
        word++;
    const uint32_t worker = (uint32_t)(64 * word + (size_t)__builtin_ctzll(copies->bits[word]));
    copies->bits[word] &= copies->bits[word] - 1;
    return worker;
}

static void remove_holder(copies_t *copies, uint32_t worker)
{
    const size_t n_few = min_u64(copies->n_holders--, FEW_HOLDERS);
    for (size_t i = 0; i < n_few; i++) {
        if (copies->few[i] == worker) {
            copies->few[i] = copies->n_holders < FEW_HOLDERS ? copies->few[n_few - 1]
                                                             : take_further_holder(copies);
            return;
        }
    }
    copies->bits[worker / 64] &= ~(UINT64_C(1) << worker % 64);
}

void copies_do_without(sched_t *sched, node_t *node, const worker_state_t *worker)
{
    if (!node->copies || !copies_held_by(node, worker))
        return;
    remove_holder(node->copies, worker->index);
    if (node->copies->spread)
        spread_do_without(sched, node, worker);
}

void copies_free(sched_t *sched, node_t *node)
{
    if (!node->copies)
        return;
    spread_free(node->copies->spread);
    free(node->copies->bits);
    records_give(&sched->records, node->copies, sizeof *node->copies);
    node->copies = NULL;
}
