/* The loop's hooks: each message goes to the component that it is for. */
#include "base/clock.h"
#include "client/resume.h"
#include "runtime/account.h"
#include "runtime/admission.h"
#include "runtime/recycling.h"

#define TRIM_PERIOD (10 * SECOND)

static bool to_scheduler(runtime_t *runtime, uint32_t from, uint32_t type, const reader_t *body,
                         fault_t *fault)
{
    if (!runtime->sched)
        return reject_message(fault);
    const sched_event_t event = {SCHED_MESSAGE, runtime->now, from, type,
                                 .body = reader_of(body->at, body->left)};
    runtime->dispatch_due = true;
    return sched_step(runtime->sched, &event, loop_mailbag(runtime->loop), fault);
}

static bool to_client(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                      fault_t *fault)
{
    if (from != SCHEDULER_PEER)
        return reject_message(fault);
    switch (type) {
    case MSG_RESULT:
        return client_on_result(runtime->client, body, fault);
    case MSG_ERROR:
        return client_on_error(runtime->client, body, fault);
    case MSG_PAUSE:
        return client_on_pause(runtime->client, body, fault);
    case MSG_BURIED:
        return client_on_buried(runtime->client, body, fault);
    case MSG_MET:
        return client_on_met(runtime->client, body, fault);
    default:
        return client_on_pong(runtime->client, fault);
    }
}

static bool to_worker(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                      fault_t *fault)
{
    if (!runtime->worker || (type != MSG_ANNOUNCE && from != SCHEDULER_PEER))
        return reject_message(fault);
    if (runtime->job.stopping) /* they would start fetches that nobody waits for */
        return true;
    switch (type) {
    case MSG_RUN:
        return worker_on_run(runtime->worker, body, fault);
    case MSG_RECALL:
        return worker_on_recall(runtime->worker, body, fault);
    case MSG_ABANDON:
        return worker_on_abandon(runtime->worker, body, fault);
    case MSG_GO:
        return worker_on_go(runtime->worker, body, fault);
    case MSG_OPEN:
        return shuffler_on_open(runtime->shuffler, body, fault);
    case MSG_CLOSE:
        return shuffler_on_close(runtime->shuffler, body, fault);
    default:
        return shuffler_on_announce(runtime->shuffler, from, body, fault);
    }
}

static bool to_replicas(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body,
                        fault_t *fault)
{
    if (from != SCHEDULER_PEER)
        return reject_message(fault);
    if (runtime->job.stopping) /* likewise */
        return true;
    if (type == MSG_ADOPT)
        return replicas_on_adopt(runtime->replicas, body, fault);
    return type == MSG_KEEP ? replicas_on_keep(runtime->replicas, body, fault)
                            : replicas_on_attach(runtime->replicas, body, fault);
}

static bool is_for_scheduler(uint32_t type)
{
    return type >= MSG_SUBMIT && type < MSG_RESULT;
}

static bool route(runtime_t *runtime, uint32_t from, uint32_t type, reader_t *body, fault_t *fault)
{
    if (is_for_scheduler(type))
        return to_scheduler(runtime, from, type, body, fault);
    if (type >= MSG_RESULT && type < MSG_RUN)
        return to_client(runtime, from, type, body, fault);
    if (type >= MSG_RUN && type < MSG_FREE)
        return to_worker(runtime, from, type, body, fault);
    if (type >= MSG_SAVE && type <= MSG_FLUSHED)
        return resume_on_message(runtime->client->resume, from, type, body, fault);
    switch (type) {
    case MSG_FREE:
        return replicas_on_free(runtime->replicas, body, fault);
    case MSG_KEEP:
    case MSG_ADOPT:
    case MSG_ATTACH:
        return to_replicas(runtime, from, type, body, fault);
    case MSG_FETCH:
        return transfer_on_fetch(runtime->transfer, from, body, fault);
    case MSG_IN_CHUNKS:
        return transfer_on_in_chunks(runtime->transfer, from, body, fault);
    case MSG_REFUSED:
        return transfer_on_refused(runtime->transfer, from, body, fault);
    case MSG_DRAIN:
        return drain_on_message(runtime, from, body, fault);
    case MSG_REPORT:
        return observing_on_report(runtime, from, body, fault);
    case MSG_CLOCK:
        return reporting_on_clock(runtime, from, body, fault);
    case MSG_SPILLED:
        return account_on_spilled(runtime, from, body, fault);
    default:
        return job_on_message(runtime, from, type, body, fault);
    }
}

static bool is_heard_when_lost(uint32_t type)
{
    return type == MSG_LOST || type == MSG_EXPELLED;
}

void router_deliver(runtime_t *runtime, uint32_t from, reader_t *messages)
{
    uint32_t type;
    fault_t fault;
    for (reader_t body; message_next(messages, &type, &body);) {
        if (runtime->job.lost && !is_heard_when_lost(type)) /* the components may be broken */
            continue;
        if (runtime->survives && losses_screen_mail(runtime, from, type, &body))
            continue;
        /* The scheduler may have acted on a part of it. */
        if (!route(runtime, from, type, &body, &fault))
            job_on_bad_message(runtime, from, type, &fault,
                               fault.status != GDRT_ERR_MEMORY && !is_for_scheduler(type));
    }
    if (messages->failed) {
        FAIL(&fault, GDRT_ERR_SYSTEM, "the batch is malformed");
        job_on_bad_message(runtime, from, 0, &fault, true);
    }
}

static void on_batch(void *owner, uint32_t from, reader_t *messages)
{
    liveness_heard_from(owner, from);
    router_deliver(owner, from, messages);
}

static activity_t more_urgent(activity_t a, activity_t b)
{
    return a > b ? a : b;
}

static activity_t poll_gpu(runtime_t *runtime)
{
    /* UCX needs the GPU current on whichever thread drives it. A failure shows in the next task. */
    fault_t ignored;
    runtime->device->gpu->make_current(runtime->device, &ignored);
    return runtime->worker ? worker_poll(runtime->worker) : ACTIVITY_NONE;
}

static void trim(runtime_t *runtime)
{
    runtime->next_trim = runtime->now + TRIM_PERIOD;
    records_trim(&runtime->client->records);
    transfer_tidy(runtime->transfer);
    if (runtime->sched)
        sched_trim(runtime->sched);
}

static activity_t on_poll(void *owner, uint64_t now)
{
    runtime_t *runtime = owner;
    runtime->now = now = max_u64(now, runtime->now); /* it was read before the lock was had */
    liveness_tick(runtime);
    if (now >= runtime->next_trim)
        trim(runtime);
    if (runtime->sched && now >= sched_alarm(runtime->sched)) {
        runtime->dispatch_due = true;
        loop_set_alarm(runtime->loop, NEVER);
    }
    activity_t activity = client_poll(runtime->client, now);
    if (runtime->store->gpu)
        activity = more_urgent(activity, poll_gpu(runtime));
    activity = more_urgent(activity, transfer_poll(runtime->transfer));
    if (!runtime->job.lost)
        activity = more_urgent(activity, hub_poll(runtime->hub));
    if (runtime->client->resume && !runtime->job.lost)
        activity = more_urgent(activity, resume_poll(runtime->client->resume));
    if (runtime->job.stopping)
        return activity;
    if (runtime->worker) {
        account_poll(runtime);
        if (runtime->remarks.recycle_above)
            recycling_poll(runtime);
        activity = more_urgent(activity, worker_poll_presence(runtime->worker, now));
    }
    activity = more_urgent(activity, loans_poll(runtime->client));
    return more_urgent(activity, replicas_poll(runtime->replicas));
}

static void on_settle(void *owner)
{
    runtime_t *runtime = owner;
    if (runtime->job.lost)
        return;
    fault_t fault;
    transfer_advance(runtime->transfer);
    if (!hub_advance(runtime->hub, &fault))
        job_lose(runtime, "%s cannot go on with an exchange: %s", runtime->group.label.text,
                 fault.text);
    if (!runtime->sched || !runtime->dispatch_due || runtime->job.stopping)
        return;
    runtime->dispatch_due = false;
    const sched_event_t dispatch = {.kind = SCHED_DISPATCH, .now = runtime->now};
    if (!sched_step(runtime->sched, &dispatch, loop_mailbag(runtime->loop), &fault))
        job_lose(runtime, "the scheduler failed: %s", fault.text);
    loop_set_alarm(runtime->loop, sched_alarm(runtime->sched));
}

static void on_failure(void *owner, uint32_t peer, const fault_t *fault)
{
    job_on_peer_failure(owner, peer, fault);
}

static void on_packet(void *owner, packet_t *packet)
{
    runtime_t *runtime = owner;
    const uint32_t from = packet->from;
    fault_t fault;
    if (runtime->job.lost)
        net_drop_packet(runtime->net, packet);
    else if (!hub_on_packet(runtime->hub, packet, &fault))
        job_lose(runtime, "%s cannot act on a packet from rank %u: %s", runtime->group.label.text,
                 from, fault.text);
}

static void on_hello(void *owner, hello_t *hello)
{
    admission_on_hello(owner, hello);
}

static void on_thread_start(void *owner)
{
    const runtime_t *runtime = owner;
    if (runtime->store->gpu)
        runtime->device->gpu->own_thread();
}

loop_hooks_t router_hooks(runtime_t *runtime)
{
    const bool admits =
        runtime_schedules(runtime) && (runtime->survives || runtime->charter.is_published);
    return (loop_hooks_t){runtime,
                          on_poll,
                          on_batch,
                          on_settle,
                          on_failure,
                          on_packet,
                          .thread_start = on_thread_start,
                          .hello = admits ? on_hello : NULL};
}
