/* The peers' stores, which follow the protocol as lib/transfer does. A byte takes a nanosecond. */
#include "model.h"

typedef struct copy {
    bool is_here, is_arriving, to_keep;
    bool is_attached; /* and so takes no memory here */
    bool is_freed;    /* while it was arriving */
    uint32_t source;
} copy_t;

bool objects_has(const peer_t *peer, uint64_t id)
{
    const copy_t *copy = map_get(&peer->objects, id);
    return copy && copy->is_here;
}

static copy_t *find_copy(peer_t *peer, uint64_t id)
{
    copy_t *copy = map_get(&peer->objects, id);
    if (!copy)
        CHECK((copy = calloc(1, sizeof *copy)) && map_add(&peer->objects, id, copy));
    CHECK(!copy->is_freed);
    return copy;
}

void objects_add(sim_t *sim, peer_t *peer, const sim_task_t *maker)
{
    find_copy(peer, maker->id)->is_here = true;
    peer->bytes += maker->plan.output_size;
    if (peer->id)
        sim->totals.most_bytes = max_u64(sim->totals.most_bytes, peer->bytes);
}

static void give_up_memory(const sim_t *sim, peer_t *peer, const copy_t *copy, uint64_t id)
{
    if (copy->is_here && !copy->is_attached)
        peer->bytes -= sim_find(sim, id)->plan.output_size;
}

void objects_want(sim_t *sim, peer_t *peer, uint64_t id, const wire_object_t *source)
{
    copy_t *copy = find_copy(peer, id);
    if (!source || copy->is_arriving)
        return;
    CHECK(source->owner != peer->id);
    copy->is_arriving = true;
    copy->source = source->owner;
    sim_schedule(
        sim,
        (event_t){.at = sim->now + source->size, .kind = FETCH_ENDS, .peer = peer->id, .id = id});
}

static void report_kept(sim_t *sim, const peer_t *peer, uint64_t id)
{
    wire_kept_t kept = {.id = id, .succeeded = objects_has(peer, id)};
    const bool has_segment = !sim->config.fetch_faults || sim_random(&sim->random, 4);
    if (kept.succeeded && has_segment && !sim_find(sim, id)->plan.on_device)
        kept.segment = (wire_segment_t){peer->id, 1};
    message_write(sim_mail(sim, peer), MSG_KEPT, &kept, sizeof kept);
}

void objects_end_fetch(sim_t *sim, peer_t *peer, uint64_t id)
{
    copy_t *copy = map_get(&peer->objects, id);
    sim_task_t *maker = sim_find(sim, id);
    copy->is_arriving = false;
    if (copy->is_freed) {
        free(map_remove(&peer->objects, id));
        return;
    }
    /* The source can be the first to hear that nobody wants it any more. */
    const bool has_source = objects_has(sim->peers[copy->source], id);
    LIST_EACH (link, &peer->queue)
        for (size_t i = 0; i < SIM_MAX_INPUTS; i++)
            CHECK(has_source || CONTAINER_OF(link, job_t, link)->missing[i] != id);
    CHECK(has_source || !copy->to_keep);
    const uint32_t faults = sim->config.fetch_faults;
    const bool is_lost =
        quarantine_has_lost(sim->peers[copy->source], maker) || quarantine_has_lost(peer, maker);
    if (has_source && !is_lost && !copy->is_here && (!faults || sim_random(&sim->random, faults)))
        objects_add(sim, peer, maker);
    maker->n_transfers++;
    maker->n_from_owner += copy->source == (maker->is_put ? 0 : maker->worker + 1);
    if (copy->to_keep)
        report_kept(sim, peer, id);
    worker_on_input(peer, id, copy->is_here);
    copy->to_keep = false;
    if (!copy->is_here)
        free(map_remove(&peer->objects, id));
}

static void keep(sim_t *sim, peer_t *peer, const wire_object_t *source)
{
    if (objects_has(peer, source->id)) {
        report_kept(sim, peer, source->id);
        return;
    }
    objects_want(sim, peer, source->id, source);
    find_copy(peer, source->id)->to_keep = true;
}

static void attach(sim_t *sim, peer_t *peer, reader_t *body)
{
    const wire_segment_t *segment = READ(body, wire_segment_t);
    const wire_object_t *source = read_object(body);
    CHECK(segment && source);
    if (!segment->stamp || !objects_has(sim->peers[source->owner], source->id)) {
        if (map_get(&peer->objects, source->id) && !objects_has(peer, source->id))
            objects_want(sim, peer, source->id, source);
        return;
    }
    CHECK(segment->id == source->owner && sim->peers[source->owner]->host == peer->host);
    copy_t *copy = find_copy(peer, source->id);
    give_up_memory(sim, peer, copy, source->id);
    copy->is_here = copy->is_attached = true;
    worker_on_input(peer, source->id, true);
}

static void drop(sim_t *sim, peer_t *peer, uint64_t id)
{
    LIST_EACH (link, &peer->queue)
        for (size_t i = 0; i < SIM_MAX_INPUTS; i++)
            CHECK(CONTAINER_OF(link, job_t, link)->missing[i] != id);
    CHECK(!sim_find(sim, id)->has_result || sim_find(sim, id)->released);
    copy_t *copy = map_get(&peer->objects, id);
    if (!copy)
        return;
    CHECK(!copy->to_keep);
    give_up_memory(sim, peer, copy, id);
    copy->is_here = false;
    copy->is_freed = true;
    if (!copy->is_arriving)
        free(map_remove(&peer->objects, id));
}

void objects_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body)
{
    if (type == MSG_FREE) {
        drop(sim, peer, read_u64(body));
    } else if (type == MSG_ATTACH) {
        attach(sim, peer, body);
    } else {
        read_u64(body);
        const wire_object_t *source = read_object(body);
        CHECK(type == MSG_KEEP && source);
        keep(sim, peer, source);
    }
}
