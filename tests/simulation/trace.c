/* What the scheduler hears and says, a line each, for following a seed that fails. An id is shown
 * as its peer and its number there. */
#include "model.h"
#include "sched/state.h"

#include <inttypes.h>

#define NAME(type) [MSG_##type] = #type

static const char *const names[] = {
    NAME(SUBMIT), NAME(SHUFFLE),    NAME(GANG),     NAME(PUT),      NAME(PROMISE),
    NAME(RENEGE), NAME(BROADCAST),  NAME(RELEASE),  NAME(WITHDRAW), NAME(LOCATE),
    NAME(SAVED),  NAME(CANCEL),     NAME(WAITING),  NAME(RESUMED),  NAME(ARRIVE),
    NAME(DONE),   NAME(FAILED),     NAME(RETURNED), NAME(RECALLED), NAME(PRESENCE),
    NAME(READY),  NAME(QUARANTINE), NAME(KEPT),     NAME(ADOPTED),  NAME(LEAVE),
    NAME(RESULT), NAME(ERROR),      NAME(PAUSE),    NAME(BURIED),   NAME(MET),
    NAME(RUN),    NAME(RECALL),     NAME(ABANDON),  NAME(GO),       NAME(OPEN),
    NAME(CLOSE),  NAME(FREE),       NAME(KEEP),     NAME(ADOPT),    NAME(ATTACH),
    NAME(DISMISS)};

static void begin_line(const sim_t *sim, const char *direction, uint32_t peer, const char *what)
{
    (void)fprintf(stderr, "%10" PRIu64 " %s %u %s", sim->now, direction, peer, what);
}

static void print_id(const char *before, uint64_t id)
{
    (void)fprintf(stderr, "%s%u.%u", before, id_peer(id), (uint32_t)id);
}

static void print_subject(const sim_t *sim, uint32_t type, reader_t body)
{
    wire_failure_t failure;
    if ((type == MSG_FAILED || type == MSG_ERROR) && read_failure(&body, &failure)) {
        print_id(" ", failure.id);
        (void)fprintf(stderr, " (status %d) %s", (int)failure.status, failure.text);
        return;
    }
    if (type == MSG_KEEP || type == MSG_ADOPT || type == MSG_ATTACH)
        read_array(&body, type == MSG_ATTACH ? sizeof(wire_segment_t) : sizeof(uint64_t), 1);
    const uint64_t id = read_u64(&body);
    if (!body.failed)
        print_id(" ", id);
    const sim_task_t *task =
        type == MSG_RUN || type == MSG_SUBMIT ? map_get(&sim->tasks, id) : NULL;
    for (uint32_t i = 0; task && i < plan_input_count(&task->plan); i++)
        print_id(i ? ", " : " of ", task->plan.inputs[i]->id);
    while ((type == MSG_RECALL || type == MSG_WAITING) && body.left)
        print_id(" ", read_u64(&body));
}

static void print_message(const sim_t *sim, const char *direction, uint32_t peer, uint32_t type,
                          reader_t body)
{
    if (type >= COUNT_OF(names) || !names[type])
        return;
    begin_line(sim, direction, peer, names[type]);
    print_subject(sim, type, body);
    (void)fputc('\n', stderr);
}

void trace_event(const sim_t *sim, const sched_event_t *event)
{
    static const char *const events[] = {[SCHED_PEER_JOINED] = "joins\n",
                                         [SCHED_PEER_LOST] = "is lost\n",
                                         [SCHED_NO_HEIR] = "has no heir\n",
                                         [SCHED_DRAIN] = "drains\n"};
    if (event->kind == SCHED_MESSAGE)
        print_message(sim, "from", event->peer, event->type, event->body);
    else if (event->kind != SCHED_DISPATCH)
        begin_line(sim, "peer", event->peer, events[event->kind]);
}

void trace_mail(const sim_t *sim, uint32_t peer, reader_t messages)
{
    uint32_t type;
    for (reader_t body; message_next(&messages, &type, &body);)
        print_message(sim, "  to", peer, type, body);
}

static void print_task(void *value, void *arg)
{
    const task_t *task = value;
    const sched_t *sched = arg;
    print_id("pending ", task->run.id);
    (void)fprintf(stderr, ": role %u, depth %u%s%s%s%s, lacks %u", task->run.role, task->depth,
                  task->awaited ? ", awaited" : "", task->suspended ? ", suspended" : "",
                  task->runs_alone ? ", runs alone" : "", task->ticket.queue ? ", queued" : "",
                  task->missing);
    if (task->pinned != ANY_WORKER)
        (void)fprintf(stderr, ", pinned to peer %u", sched->workers[task->pinned]->peer);
    if (task->worker != ANY_WORKER)
        (void)fprintf(stderr, ", on peer %u", sched->workers[task->worker]->peer);
    (void)fputc('\n', stderr);
}

void trace_pending(const sched_t *sched)
{
    idmap_each(&sched->tasks, print_task, (void *)sched);
}
