#include "model.h"

#include <inttypes.h>

#define LONGEST_STALL (10 * SECOND) /* with nothing to come but the scheduler's alarms */

const char *const sim_kind_names[SIM_KINDS + 1] = {"tiny", "small", "large", "huge", "restore"};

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

static void insert_event(sim_t *sim, event_t event)
{
    CHECK(ARRAY_RESERVE(sim->events, sim->events_capacity, sim->n_events + 1));
    size_t at = sim->n_events++;
    for (; at && is_earlier(&event, &sim->events[(at - 1) / 2]); at = (at - 1) / 2)
        sim->events[at] = sim->events[(at - 1) / 2];
    sim->events[at] = event;
}

void sim_schedule(sim_t *sim, event_t event)
{
    event.order = sim->n_scheduled++;
    insert_event(sim, event);
}

uint64_t sim_soon(sim_t *sim, uint64_t longest)
{
    return sim->now + sim_random(&sim->random, longest + 1);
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
        *last = max_u64(*last, id ? sim_soon(sim, sim->config.latency) : sim->now);
        event_t event = {.at = *last, .kind = direction, .peer = id};
        event.batch.size = batch->size;
        if (sim->config.traces && direction == TO_PEER)
            trace_mail(sim, id, reader_of(batch->data, batch->size));
        CHECK((event.batch.data = duplicate_bytes(batch->data, batch->size)));
        sim_schedule(sim, event);
    }
}

void sim_tell(sim_t *sim, sched_event_t event)
{
    fault_t fault;
    event.now = sim->now;
    if (!sim->config.skips_audit)
        audit_absences(sim->sched, sim->now - sim->last_news);
    if (event.kind != SCHED_DISPATCH)
        sim->last_news = sim->now;
    if (sim->config.traces)
        trace_event(sim, &event);
    if (!sched_step(sim->sched, &event, &sim->actions, &fault))
        sim_fail(fault.text, "message", (int)event.type);
    if (!sim->config.skips_audit)
        audit(sim->sched, event.kind == SCHED_DISPATCH);
}

static void tell_scheduler(sim_t *sim, peer_t *from, reader_t messages)
{
    if (sim->config.records) {
        write_bytes(&sim->recording, (uint64_t[]){sim->now, from->id, messages.left},
                    3 * sizeof(uint64_t));
        write_bytes(&sim->recording, messages.at, messages.left);
    }
    sched_event_t event = {.kind = SCHED_MESSAGE, .peer = from->id};
    while (!from->is_expelled && message_next(&messages, &event.type, &event.body)) {
        if (event.type == MSG_LINK_FAILED)
            faults_judge_link(sim, from, sim->peers[read_u64(&event.body)]);
        else
            sim_tell(sim, event);
    }
    sim->totals.most_pending = max_u64(sim->totals.most_pending, sched_task_count(sim->sched));
    sim_tell(sim, (sched_event_t){.kind = SCHED_DISPATCH});
}

static void tell_peer(sim_t *sim, peer_t *peer, reader_t messages)
{
    uint32_t type;
    for (reader_t body; !peer->is_dead && message_next(&messages, &type, &body);) {
        if (type == MSG_PEER_GONE)
            faults_on_gone(sim, peer, (uint32_t)read_u64(&body));
        else if (type == MSG_DISMISS)
            peers_on_dismiss(sim, peer);
        else if (type >= MSG_FREE)
            objects_on_message(sim, peer, type, &body);
        else if (type >= MSG_RUN)
            worker_on_message(sim, peer, type, &body);
        else
            client_on_message(sim, peer, type, &body);
        CHECK(!body.failed);
    }
}

static void handle_at_peer(sim_t *sim, peer_t *peer, const event_t *event)
{
    if (event->kind == TO_PEER)
        tell_peer(sim, peer, reader_of(event->batch.data, event->batch.size));
    else if (event->kind == TASK_ENDS)
        worker_end_task(sim, peer);
    else if (event->kind == FETCH_ENDS)
        objects_end_fetch(sim, peer, event);
    else if (event->kind == PROMISE_IS_DUE)
        client_settle_promise(sim, event->id);
    else if (event->kind == PRESENCE_IS_POLLED)
        presence_report(sim, peer);
    else if (event->kind == READ_ENDS)
        reads_end(sim, peer, event);
    else if (event->kind == PIECES_ARE_ANNOUNCED)
        pieces_on_announced(sim, peer, event);
    else if (event->kind == PIECES_ARRIVE)
        pieces_on_arrived(sim, peer, event);
    else if (event->kind == LINK_FAILS)
        faults_report_link(sim, peer, event->other);
    if (!peer->is_dead)
        worker_advance(sim, peer);
}

static void handle(sim_t *sim, event_t *event)
{
    peer_t *peer = sim->peers[event->peer];
    if (event->kind == TO_SCHEDULER) {
        if (event->at <= peer->heard_until)
            tell_scheduler(sim, peer, reader_of(event->batch.data, event->batch.size));
    } else if (event->kind == LOSS_IS_NOTICED) {
        peers_expel(sim, peer);
        sim_tell(sim, (sched_event_t){.kind = SCHED_DISPATCH});
    } else if (event->kind == SUCCESSION_IS_DUE) {
        peers_settle_succession(sim, peer);
    } else if (!peer->is_dead && sim->now < peer->stopped_until) {
        event->at = peer->stopped_until;
        insert_event(sim, *event); /* in its old order */
        event->batch = (writer_t){0};
    } else if (!peer->is_dead) {
        handle_at_peer(sim, peer, event);
    }
}

static bool may_rest(const sim_t *sim)
{
    return !sched_task_count(sim->sched) || sim->has_drained ||
           (sim->config.may_grow && !sim_has_workers(sim, sim->config.gpu_every));
}

bool sim_step(sim_t *sim)
{
    carry(sim, &sim->outbox, TO_SCHEDULER);
    carry(sim, &sim->actions, TO_PEER);
    if (!sim->n_events && may_rest(sim))
        return false;
    if (!sim->n_events && sched_alarm(sim->sched) >= sim->last_event + LONGEST_STALL) {
        trace_pending(sim->sched);
        CHECK(!"the job does not hang");
    }
    if (!sim->n_events || sched_alarm(sim->sched) < sim->events[0].at) {
        sim->now = max_u64(sim->now, sched_alarm(sim->sched));
        tell_scheduler(sim, sim->peers[0], reader_of(NULL, 0));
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
    static const bool needs_gpu[SIM_KINDS + 1] = {[SIM_GPU_KIND] = true};
    sched_t *sched = sched_new(&(sched_config_t){
        SIM_KINDS + 1, needs_gpu,
        .pending_limit = config->pending_limit ? config->pending_limit : UINT64_MAX,
        .survives = config->survives, .may_grow = config->may_grow,
        .lineage_limit = config->lineage_limit ? config->lineage_limit : UINT64_MAX,
        .allowed_deaths = config->allowed_deaths, .kind_names = sim_kind_names,
        .measure = value_measure});
    CHECK(sched);
    return sched;
}

uint64_t sim_replay(const sim_t *sim)
{
    sim_t replay = {.config.skips_audit = true, .sched = new_scheduler(&sim->config)};
    for (size_t i = 0; i < sim->n_peers; i++)
        peers_join(&replay, sim->peers[i]);
    const uint64_t began = clock_now();
    for (reader_t recording = reader_of(sim->recording.data, sim->recording.size);
         recording.left;) {
        replay.now = read_u64(&recording);
        const uint64_t from = read_u64(&recording), size = read_u64(&recording);
        tell_scheduler(&replay, &(peer_t){.id = (uint32_t)from},
                       reader_of(read_array(&recording, size, 1), size));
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

sim_t *sim_new(const sim_config_t *config)
{
    sim_t *sim = calloc(1, sizeof *sim);
    CHECK(sim);
    present_seed = sim->random = config->seed;
    sim->config = *config;
    sim->config.workers_per_host += !config->workers_per_host;
    sim->config.allowed_deaths += config->allowed_deaths ? 0 : 3;
    sim->sched = new_scheduler(&sim->config);
    peers_found(sim);
    return sim;
}

static void release_all(sim_t *sim)
{
    MAP_EACH (slot, &sim->tasks)
        sim_release(sim, slot->value);
    const bool audits = !sim->config.skips_audit;
    sim->config.skips_audit = true;
    sim_run(sim);
    if (audits)
        audit(sim->sched, true);
    CHECK(sched_object_count(sim->sched) == 0 && sched_lineage_bytes(sim->sched) == 0);
}

sim_totals_t sim_free(sim_t *sim)
{
    sim_run(sim);
    if (sim->config.survives)
        sim_read_all(sim);
    verdicts_check(sim);
    if (!sim->has_drained)
        release_all(sim);
    const sim_totals_t totals = sim->totals;
    peers_free(sim);
    MAP_EACH (slot, &sim->tasks) {
        free(((sim_task_t *)slot->value)->error);
        free(slot->value);
    }
    map_free(&sim->tasks);
    sched_free(sim->sched);
    mailbag_free(&sim->actions);
    mailbag_free(&sim->outbox);
    writer_free(&sim->outgoing);
    writer_free(&sim->recording);
    free(sim->events);
    free(sim);
    return totals;
}
