#include "model.h"

#include <inttypes.h>

#define LONGEST_STALL (10 * SECOND) /* with nothing to come but the scheduler's alarms */

static uint64_t present_seed;

_Noreturn void sim_fail(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: with seed %" PRIu64 ", this does not hold: %s\n", file, line,
                  present_seed, condition);
    abort();
}

uint64_t sim_random(uint64_t *seed, uint64_t bound)
{
    uint64_t bits = *seed += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ bits >> 31) % bound;
}

sim_task_t *sim_find(const sim_t *sim, uint64_t id)
{
    sim_task_t *task = map_get(&sim->tasks, id);
    CHECK(task);
    return task;
}

uint32_t plan_input_count(const sim_plan_t *plan)
{
    uint32_t count = 0;
    while (count < SIM_MAX_INPUTS && plan->inputs[count])
        count++;
    return count;
}

static bool is_earlier(const event_t *a, const event_t *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void sim_schedule(sim_t *sim, event_t event)
{
    CHECK(ARRAY_RESERVE(sim->events, sim->events_capacity, sim->n_events + 1));
    event.order = sim->n_scheduled++;
    size_t at = sim->n_events++;
    for (; at && is_earlier(&event, &sim->events[(at - 1) / 2]); at = (at - 1) / 2)
        sim->events[at] = sim->events[(at - 1) / 2];
    sim->events[at] = event;
}

static event_t take_event(sim_t *sim)
{
    event_t *events = sim->events;
    const event_t first = events[0], last = events[--sim->n_events];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < sim->n_events; at = child) {
        child += child + 1 < sim->n_events && is_earlier(&events[child + 1], &events[child]);
        if (!is_earlier(&events[child], &last))
            break;
        events[at] = events[child];
    }
    events[at] = last;
    return first;
}

writer_t *sim_mail(sim_t *sim, const peer_t *from)
{
    return mailbag_to(&sim->outbox, from->id);
}

static void carry(sim_t *sim, mailbag_t *bag, event_kind_t direction)
{
    writer_t *batch = &sim->outgoing;
    for (uint32_t id; mailbag_take(bag, &id, batch); batch->size = 0) {
        peer_t *peer = sim->peers[id];
        uint64_t *last = direction == TO_PEER ? &peer->inbound_at : &peer->outbound_at;
        const uint64_t latency = id ? sim_random(&sim->random, sim->config.latency + 1) : 0;
        *last = max_u64(*last, sim->now + latency);
        event_t event = {.at = *last, .kind = direction, .peer = id};
        event.batch.size = batch->size;
        CHECK((event.batch.data = duplicate_bytes(batch->data, batch->size)));
        sim_schedule(sim, event);
    }
}

static void step(sim_t *sim, sched_event_t event)
{
    fault_t fault;
    event.now = sim->now;
    if (!sim->config.skips_audit)
        audit_absences(sim->sched, sim->now - sim->last_news);
    if (event.kind != SCHED_DISPATCH)
        sim->last_news = sim->now;
    if (!sched_step(sim->sched, &event, &sim->actions, &fault))
        sim_fail(fault.text, "message", (int)event.type);
    if (!sim->config.skips_audit)
        audit(sim->sched, event.kind == SCHED_DISPATCH);
}

static void tell_scheduler(sim_t *sim, uint32_t from, reader_t messages)
{
    if (sim->config.records) {
        write_bytes(&sim->recording, (uint64_t[]){sim->now, from, messages.left},
                    3 * sizeof(uint64_t));
        write_bytes(&sim->recording, messages.at, messages.left);
    }
    sched_event_t event = {.kind = SCHED_MESSAGE, .peer = from};
    while (message_next(&messages, &event.type, &event.body))
        step(sim, event);
    sim->totals.most_pending = max_u64(sim->totals.most_pending, sched_task_count(sim->sched));
    step(sim, (sched_event_t){.kind = SCHED_DISPATCH});
}

static void tell_peer(sim_t *sim, peer_t *peer, reader_t messages)
{
    uint32_t type;
    for (reader_t body; message_next(&messages, &type, &body);) {
        if (type >= MSG_FREE)
            objects_on_message(sim, peer, type, &body);
        else if (type >= MSG_RUN)
            worker_on_message(sim, peer, type, &body);
        else
            client_on_message(sim, peer, type, &body);
        CHECK(!body.failed);
    }
}

static void handle(sim_t *sim, const event_t *event)
{
    peer_t *peer = sim->peers[event->peer];
    const reader_t messages = reader_of(event->batch.data, event->batch.size);
    if (event->kind == TO_SCHEDULER)
        tell_scheduler(sim, peer->id, messages);
    else if (event->kind == TO_PEER)
        tell_peer(sim, peer, messages);
    else if (event->kind == TASK_ENDS)
        worker_end_task(sim, peer);
    else if (event->kind == FETCH_ENDS)
        objects_end_fetch(sim, peer, event->id);
    else if (event->kind == PROMISE_IS_DUE)
        client_settle_promise(sim, event->id);
    else if (event->kind == PRESENCE_IS_POLLED)
        presence_report(sim, peer);
    if (event->kind != TO_SCHEDULER)
        worker_advance(sim, peer);
}

bool sim_step(sim_t *sim)
{
    carry(sim, &sim->outbox, TO_SCHEDULER);
    carry(sim, &sim->actions, TO_PEER);
    if (!sim->n_events && !sched_task_count(sim->sched))
        return false;
    CHECK(sim->n_events || sched_alarm(sim->sched) < sim->last_event + LONGEST_STALL);
    if (!sim->n_events || sched_alarm(sim->sched) < sim->events[0].at) {
        sim->now = max_u64(sim->now, sched_alarm(sim->sched));
        tell_scheduler(sim, 0, reader_of(NULL, 0));
        return true;
    }
    event_t event = take_event(sim);
    sim->now = sim->last_event = event.at;
    handle(sim, &event);
    writer_free(&event.batch);
    return true;
}

uint64_t sim_run(sim_t *sim)
{
    while (sim_step(sim))
        continue;
    return sim->last_end;
}

const sim_totals_t *sim_totals(const sim_t *sim)
{
    return &sim->totals;
}

uint64_t sim_now(const sim_t *sim)
{
    return sim->now;
}

const char *sim_broken_gang(const sim_t *sim, uint64_t *id)
{
    const char *cause = sched_broken_gang(sim->sched, true, id);
    return cause ? cause : sched_broken_gang(sim->sched, false, id);
}

static sched_t *new_scheduler(const sim_config_t *config)
{
    static const bool needs_gpu[SIM_KINDS] = {[SIM_GPU_KIND] = true};
    sched_t *sched = sched_new(&(sched_config_t){
        SIM_KINDS, needs_gpu,
        .pending_limit = config->pending_limit ? config->pending_limit : UINT64_MAX});
    CHECK(sched);
    return sched;
}

static void join(sim_t *sim, const peer_t *peer)
{
    const sched_peer_t joined = {.host = peer->host,
                                 .works = peer->id > 0,
                                 .gpu_streams = peer->has_gpu ? 4 : 0,
                                 .joins_phases = meetings_include(sim, peer)};
    step(sim, (sched_event_t){.kind = SCHED_PEER_JOINED, .peer = peer->id, .joined = &joined});
}

uint64_t sim_replay(const sim_t *sim)
{
    sim_t replay = {.config.skips_audit = true, .sched = new_scheduler(&sim->config)};
    for (size_t i = 0; i < sim->n_peers; i++)
        join(&replay, sim->peers[i]);
    const uint64_t began = clock_now();
    for (reader_t recording = reader_of(sim->recording.data, sim->recording.size);
         recording.left;) {
        replay.now = read_u64(&recording);
        const uint64_t from = read_u64(&recording), size = read_u64(&recording);
        tell_scheduler(&replay, (uint32_t)from, reader_of(read_array(&recording, size, 1), size));
        for (uint32_t peer; mailbag_take(&replay.actions, &peer, &replay.outgoing);)
            replay.outgoing.size = 0;
    }
    const uint64_t took = clock_now() - began;
    CHECK(sim->recording.size && sched_task_count(replay.sched) == sched_task_count(sim->sched));
    sched_free(replay.sched);
    mailbag_free(&replay.actions);
    writer_free(&replay.outgoing);
    return took;
}

static void add_peer(sim_t *sim)
{
    const sim_config_t *config = &sim->config;
    const uint32_t id = (uint32_t)sim->n_peers;
    peer_t *peer = calloc(1, sizeof *peer);
    CHECK(peer && ARRAY_RESERVE(sim->peers, sim->peers_capacity, sim->n_peers + 1));
    sim->peers[sim->n_peers++] = peer;
    *peer = (peer_t){.id = id,
                     .host = id ? 1 + (id - 1) / config->workers_per_host : 0,
                     .has_gpu = id && config->gpu_every && (id - 1) % config->gpu_every == 0,
                     .next_id = id_first(id)};
    list_init(&peer->queue);
    list_init(&peer->stack);
    join(sim, peer);
}

void sim_add_worker(sim_t *sim)
{
    add_peer(sim);
    step(sim, (sched_event_t){.kind = SCHED_DISPATCH});
}

sim_t *sim_new(const sim_config_t *config)
{
    sim_t *sim = calloc(1, sizeof *sim);
    CHECK(sim);
    present_seed = sim->random = config->seed;
    sim->config = *config;
    sim->config.workers_per_host += !config->workers_per_host;
    sim->sched = new_scheduler(config);
    while (sim->n_peers <= config->n_workers)
        add_peer(sim);
    return sim;
}

void sim_free(sim_t *sim)
{
    sim_run(sim);
    MAP_EACH (slot, &sim->tasks) {
        client_check_outcome(sim, slot->value);
        sim_release(sim, slot->value);
    }
    const bool audits = !sim->config.skips_audit;
    sim->config.skips_audit = true;
    sim_run(sim);
    if (audits)
        audit(sim->sched, true);
    CHECK(sched_object_count(sim->sched) == 0);
    for (size_t i = 0; i < sim->n_peers; i++) {
        peer_t *peer = sim->peers[i];
        CHECK(!peer->objects.count && !peer->bytes && !peer->is_paused);
        CHECK(peer->meeting == MEETING_NONE || peer->has_stopped);
        CHECK(list_is_empty(&peer->queue) && list_is_empty(&peer->stack));
        map_free(&peer->objects);
        free(peer);
    }
    MAP_EACH (slot, &sim->tasks)
        free(slot->value);
    map_free(&sim->tasks);
    sched_free(sim->sched);
    mailbag_free(&sim->actions);
    mailbag_free(&sim->outbox);
    writer_free(&sim->outgoing);
    writer_free(&sim->recording);
    free(sim->peers);
    free(sim->events);
    free(sim);
}
