/* What tasks wait for, in words, for a stall report. Nothing here changes a record. */
#include "base/text.h"
#include "sched/state.h"

#define SAY(story, ...) text_append((story)->text, (story)->size, __VA_ARGS__)

enum { MOST_LOOKS = 4096, MOST_WORKERS_NAMED = 6 };

const sched_tally_t *sched_tally(const sched_t *sched, uint32_t kind)
{
    return &sched->kinds[kind].tally;
}

/* A line break in a name must not start a line. */
static void name_task(const sched_t *sched, const task_t *task, const sched_story_t *story)
{
    enum { LONGEST_NAME = 100 };
    char name[LONGEST_NAME + 1] = "", escaped[TEXT_ESCAPE_SIZE * LONGEST_NAME + 1];
    text_append(name, sizeof name, "%s", sched->kinds[task->run.kind].name);
    *text_escape(escaped, name) = '\0';
    SAY(story, "task '%s'", escaped);
    if (task->run.index != NO_INDEX)
        SAY(story, " at index %u", task->run.index);
}

static const node_t *first_missing(const task_t *task, size_t *n_looks)
{
    for (uint32_t i = 0; task->missing && i < task->run.n_inputs && ++*n_looks < MOST_LOOKS; i++)
        if (!task->inputs[i].node->value)
            return task->inputs[i].node;
    return NULL;
}

static void say_why_closed(const worker_state_t *worker, const sched_story_t *story)
{
    if (worker->is_gone)
        SAY(story, ", which is gone, and whose replacement has not come");
    else if (worker->presence == PRESENCE_AWAY)
        SAY(story, ", which runs tasks only while it waits in libgdrt, and is in the application's "
                   "own code or in MPI");
    else if (worker->floor != NO_FLOOR)
        SAY(story, ", whose own task is waiting");
}

static void say_gang(const sched_t *sched, const task_t *member, const sched_story_t *story)
{
    size_t n_idle = 0;
    for (size_t i = 0; i < sched->n_workers; i++) {
        const worker_state_t *worker = sched->workers[i];
        n_idle += worker_is_free_for_gang(worker, sched->kinds[member->run.kind].needs_gpu) &&
                  !worker->n_sent && worker->floor == NO_FLOOR;
    }
    const gang_t *gang = member->gang;
    if (gang->n_sent)
        SAY(story, ", a multi-rank task of whose %u ranks %u are ready", gang->size, gang->n_ready);
    else
        SAY(story,
            ", a multi-rank task that needs %u workers with no other task, not even one that "
            "waits, and has %zu",
            gang->size, n_idle);
}

static void say_state(const sched_t *sched, const task_t *task, const sched_story_t *story)
{
    if (task->missing) {
        SAY(story, ", which lacks %u of its inputs", task->missing);
    } else if (task->gang && !task->gang->has_started) {
        say_gang(sched, task, story);
    } else if (task->worker != ANY_WORKER) {
        SAY(story, ", which %s on ", task->suspended ? "is itself waiting," : "is");
        story->name_peer(story, sched->workers[task->worker]->peer);
    } else if (task->run.role == ROLE_COMBINE && task->shuffle->splits_left) {
        SAY(story, ", which needs its shuffle's %u unfinished split%s", task->shuffle->splits_left,
            plural(task->shuffle->splits_left));
    } else if (task->pinned != ANY_WORKER) {
        SAY(story, ", which must run on ");
        story->name_peer(story, sched->workers[task->pinned]->peer);
        say_why_closed(sched->workers[task->pinned], story);
    } else {
        SAY(story, ", which is ready, and waits for a free worker%s",
            sched->kinds[task->run.kind].needs_gpu ? " with a GPU" : "");
    }
}

void sched_explain_object(sched_t *sched, uint64_t id, const sched_story_t *story)
{
    const node_t *node = idmap_get(&sched->nodes, id);
    if (!node || !node->maker) {
        SAY(story, node && node->is_promised ? "a published buffer that its stream has yet to fill"
                                             : "a result that is on its way");
        return;
    }
    const task_t *task = node->maker;
    name_task(sched, task, story);
    size_t n_looks = 0, n_steps = 0;
    for (; (node = first_missing(task, &n_looks)) && node->maker; n_steps++)
        task = node->maker;
    if (n_steps) {
        SAY(story, ", which needs ");
        if (n_steps > 1)
            SAY(story, "(by way of %zu more) ", n_steps - 1);
        name_task(sched, task, story);
    }
    if (node && node->is_promised)
        SAY(story, ", which needs a published buffer that its stream has yet to fill");
    else
        say_state(sched, task, story);
}

static void say_queue(const sched_t *sched, const queue_t *queue, const sched_story_t *story)
{
    const task_t *first = task_of_ticket(queue_first(queue));
    SAY(story, "%s queued; the next is ", count_text(queue->count).text);
    name_task(sched, first, story);
    say_state(sched, first, story);
    SAY(story, "\n");
}

void sched_explain_queues(const sched_t *sched, const sched_story_t *story)
{
    if (sched->is_draining)
        SAY(story, "the job is draining, so no task starts\n");
    const queue_t *const shared[] = {&sched->ready_gangs, &sched->ready[0], &sched->ready[1]};
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (shared[i]->count)
            say_queue(sched, shared[i], story);
    size_t n_blocked = 0;
    for (size_t i = 0; i < sched->n_workers; i++) {
        const worker_state_t *worker = sched->workers[i];
        if (worker->pinned.count && n_blocked++ < MOST_WORKERS_NAMED)
            say_queue(sched, &worker->pinned, story);
    }
    if (n_blocked > MOST_WORKERS_NAMED)
        SAY(story, "tasks are queued for %zu more workers\n", n_blocked - MOST_WORKERS_NAMED);
}
