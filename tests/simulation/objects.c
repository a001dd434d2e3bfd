/* The peers' stores, which follow the protocol as lib/transfer does. A byte takes a nanosecond. */
#include "model.h"

typedef struct copy {
    uint64_t value;
    bool is_here, is_expected;
    bool is_attached; /* and so takes no memory here */
    bool is_freed;    /* while it was arriving */
    uint64_t ticket;  /* of the fetch that is under way, or 0 */
    uint32_t source;
    uint64_t keep_serial, adopt_serial; /* of the answers that the scheduler is owed, or 0 */
} copy_t;

bool objects_has(const peer_t *peer, uint64_t id)
{
    const copy_t *copy = map_get(&peer->objects, id);
    return copy && copy->is_here;
}

uint64_t objects_value(const peer_t *peer, uint64_t id)
{
    const copy_t *copy = map_get(&peer->objects, id);
    return copy && copy->is_here ? copy->value : 0;
}

static copy_t *find_copy(const sim_t *sim, peer_t *peer, uint64_t id)
{
    copy_t *copy = map_get(&peer->objects, id);
    if (!copy)
        CHECK((copy = calloc(1, sizeof *copy)) && map_add(&peer->objects, id, copy));
    CHECK(!copy->is_freed || !sim_is_calm(sim));
    if (copy->is_freed)
        *copy = (copy_t){0};
    return copy;
}

static void give_up_memory(const sim_t *sim, peer_t *peer, copy_t *copy, uint64_t id)
{
    if (copy->is_here && !copy->is_attached)
        peer->bytes -= sim_find(sim, id)->plan.output_size;
    copy->is_here = copy->is_attached = false;
}

void objects_add(sim_t *sim, peer_t *peer, const sim_task_t *maker, uint64_t value)
{
    copy_t *copy = find_copy(sim, peer, maker->id);
    give_up_memory(sim, peer, copy, maker->id);
    copy->is_here = true;
    copy->value = value;
    peer->bytes += maker->plan.output_size;
    if (peer->id)
        sim->totals.most_bytes = max_u64(sim->totals.most_bytes, peer->bytes);
}

void objects_want(sim_t *sim, peer_t *peer, uint64_t id, const wire_object_t *source)
{
    copy_t *copy = find_copy(sim, peer, id);
    copy->is_expected = true;
    if (!source || copy->ticket)
        return;
    CHECK(source->owner != peer->id || !sim_is_calm(sim));
    copy->ticket = sim->n_scheduled + 1;
    copy->source = source->owner;
    sim_schedule(sim, (event_t){.at = sim->now + source->size,
                                .kind = FETCH_ENDS,
                                .peer = peer->id,
                                .id = id,
                                .other = source->owner,
                                .value = copy->ticket,
                                .began_at = sim->now});
}

static void report_kept(sim_t *sim, const peer_t *peer, uint64_t id, uint64_t serial)
{
    wire_kept_t kept = {.id = id, .serial = serial, .succeeded = objects_has(peer, id)};
    const bool has_segment = !sim->config.fetch_faults || sim_random(&sim->random, 4);
    if (kept.succeeded && has_segment && !sim_find(sim, id)->plan.on_device)
        kept.segment = (wire_segment_t){peer->id, 1};
    message_write(sim_mail(sim, peer), MSG_KEPT, &kept, sizeof kept);
}

static void report_adopted(sim_t *sim, const peer_t *peer, uint64_t id, uint64_t serial)
{
    const sim_plan_t *plan = &sim_find(sim, id)->plan;
    const copy_t *copy = map_get(&peer->objects, id);
    const object_home_t home = plan->on_device     ? HOME_DEVICE
                               : copy->is_attached ? HOME_SHARED
                                                   : HOME_HOST;
    writer_t *batch = sim_mail(sim, peer);
    const size_t begun = message_begin(batch, MSG_ADOPTED);
    write_u64(batch, id);
    write_u64(batch, serial);
    if (copy->is_here)
        value_describe(
            batch,
            (wire_object_t){.id = id, .size = plan->output_size, .owner = peer->id, .home = home},
            0, 0);
    message_end(batch, begun);
    sim->totals.n_adoptions += copy->is_here;
}

/* Those that wait get what is in the store, or else `status`. */
static void settle_claims(sim_t *sim, peer_t *peer, uint64_t id, gdrt_status_t status)
{
    copy_t *copy = map_get(&peer->objects, id);
    if (copy->adopt_serial)
        report_adopted(sim, peer, id, copy->adopt_serial);
    copy->adopt_serial = 0;
    worker_on_fetched(peer, id, copy->value, copy->is_here ? GDRT_OK : status);
}

static void end_arrival(sim_t *sim, peer_t *peer, uint64_t id, gdrt_status_t status)
{
    copy_t *copy = map_get(&peer->objects, id);
    if (copy->keep_serial)
        report_kept(sim, peer, id, copy->keep_serial);
    settle_claims(sim, peer, id, status);
    copy->keep_serial = copy->ticket = 0;
    copy->is_expected = false;
    if (!copy->is_here)
        free(map_remove(&peer->objects, id));
}

static bool is_claimed(const peer_t *peer, uint64_t id)
{
    const copy_t *copy = map_get(&peer->objects, id);
    LIST_EACH (link, &peer->queue)
        for (size_t i = 0; i < SIM_MAX_INPUTS; i++)
            if (job_of(link)->missing[i] == id)
                return true;
    return copy && copy->keep_serial;
}

static gdrt_status_t judge_fetch(sim_t *sim, const peer_t *peer, const peer_t *source, uint64_t id)
{
    const sim_task_t *maker = sim_find(sim, id);
    const uint32_t faults = sim->config.fetch_faults;
    if (!objects_has(source, id)) {
        /* The source can be the first to hear that nobody wants it any more. */
        CHECK(!is_claimed(peer, id) || !sim_is_calm(sim));
        return GDRT_ERR_LOST;
    }
    if (quarantine_has_lost(source, maker) || quarantine_has_lost(peer, maker))
        return GDRT_ERR_DEVICE;
    return !faults || sim_random(&sim->random, faults) ? GDRT_OK : GDRT_ERR_MEMORY;
}

void objects_end_fetch(sim_t *sim, peer_t *peer, const event_t *event)
{
    const uint64_t id = event->id;
    const copy_t *copy = map_get(&peer->objects, id);
    if (!copy || copy->ticket != event->value)
        return;
    if (copy->is_freed) {
        free(map_remove(&peer->objects, id));
        return;
    }
    const link_state_t link = faults_try_link(sim, peer, event);
    if (link == LINK_HANGS)
        return;
    const peer_t *source = sim->peers[copy->source];
    sim_task_t *maker = sim_find(sim, id);
    const gdrt_status_t status =
        link == LINK_UP ? judge_fetch(sim, peer, source, id) : GDRT_ERR_LOST;
    if (status == GDRT_OK && !copy->is_here)
        objects_add(sim, peer, maker, objects_value(source, id));
    maker->n_transfers++;
    maker->n_from_owner += maker->is_put ? !source->id : source->worker == maker->worker;
    end_arrival(sim, peer, id, status);
}

void objects_on_gone(sim_t *sim, peer_t *peer, uint32_t gone)
{
    writer_t stranded = {0}; /* since giving up changes the map */
    MAP_EACH (slot, &peer->objects) {
        const copy_t *copy = slot->value;
        if (copy->ticket && copy->source == gone)
            write_u64(&stranded, slot->key);
    }
    for (reader_t ids = reader_of(stranded.data, stranded.size); ids.left;)
        end_arrival(sim, peer, read_u64(&ids), GDRT_ERR_LOST);
    writer_free(&stranded);
}

static void keep_or_adopt(sim_t *sim, peer_t *peer, bool adopts, reader_t *body)
{
    const uint64_t serial = read_u64(body);
    const wire_object_t *source = read_object(body);
    CHECK(serial && source && source->home != HOME_INLINE);
    if (objects_has(peer, source->id)) {
        (adopts ? report_adopted : report_kept)(sim, peer, source->id, serial);
        return;
    }
    objects_want(sim, peer, source->id, source);
    copy_t *copy = find_copy(sim, peer, source->id);
    *(adopts ? &copy->adopt_serial : &copy->keep_serial) = serial;
}

static void attach(sim_t *sim, peer_t *peer, reader_t *body)
{
    const wire_segment_t *segment = READ(body, wire_segment_t);
    const wire_object_t *source = read_object(body);
    CHECK(segment && source);
    const peer_t *keeper = sim->peers[source->owner];
    copy_t *copy = map_get(&peer->objects, source->id);
    if (!segment->stamp || !objects_has(keeper, source->id) || keeper->is_dead) {
        if (copy && copy->is_expected)
            objects_want(sim, peer, source->id, source);
        return;
    }
    CHECK(segment->id == keeper->id && keeper->host == peer->host);
    const uint64_t value = objects_value(keeper, source->id);
    copy = find_copy(sim, peer, source->id);
    give_up_memory(sim, peer, copy, source->id);
    copy->is_here = copy->is_attached = true;
    copy->value = value;
    copy->is_expected = copy->ticket;
    settle_claims(sim, peer, source->id, GDRT_OK);
}

static void drop(sim_t *sim, peer_t *peer, uint64_t id)
{
    const sim_task_t *maker = sim_find(sim, id);
    CHECK(!sim_is_calm(sim) || (!is_claimed(peer, id) && (!maker->has_result || maker->released)));
    copy_t *copy = map_get(&peer->objects, id);
    if (!copy)
        return;
    const uint64_t ticket = copy->ticket;
    give_up_memory(sim, peer, copy, id);
    end_arrival(sim, peer, id, GDRT_ERR_LOST);
    if (ticket)
        *find_copy(sim, peer, id) = (copy_t){.is_freed = true, .ticket = ticket};
}

void objects_on_message(sim_t *sim, peer_t *peer, uint32_t type, reader_t *body)
{
    if (type == MSG_FREE) {
        drop(sim, peer, read_u64(body));
    } else if (type == MSG_ATTACH) {
        attach(sim, peer, body);
    } else {
        CHECK(type == MSG_KEEP || type == MSG_ADOPT);
        keep_or_adopt(sim, peer, type == MSG_ADOPT, body);
    }
}
