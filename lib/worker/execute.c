/* Calling the application's functions: a kind's set-up, its tasks, and its tear-down. */
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/foreign.h"
#include "worker/state.h"

enum { LONGEST_CAUSE = 700 }; /* leaves room for the name and place of the task that passes it on */

/* An error that was passed up through many tasks has its origin at the end. */
static const char *shorten_cause(const char *text, const char **ellipsis)
{
    const size_t length = strlen(text);
    const char *later =
        length > LONGEST_CAUSE ? strstr(text + length - LONGEST_CAUSE, "task '") : NULL;
    *ellipsis = later ? "...: " : "";
    return later ? later : text;
}

static void note_status(gdrt_task_t *task, gdrt_status_t status, uint64_t earlier_faults)
{
    if (status == GDRT_OK)
        return;
    /* A task that passes on "lost" or "timed out" must not be taken for the waiter's own. */
    const bool passes_on = status == GDRT_ERR_INVALID || status == GDRT_ERR_MEMORY ||
                           status == GDRT_ERR_DEVICE || status == GDRT_ERR_SYSTEM ||
                           status == GDRT_ERR_OVERFLOW;
    fault_t fault;
    if (fault_count() != earlier_faults) {
        const char *ellipsis, *cause = shorten_cause(gdrt_last_error(), &ellipsis);
        FAIL(&fault, passes_on ? status : GDRT_ERR_TASK, "%s%s", ellipsis, cause);
        if (fault_last_status() != status)
            fault_prefix(&fault, "it returned status %d, and its last error was", (int)status);
    } else {
        FAIL(&fault, passes_on ? status : GDRT_ERR_TASK,
             "it returned status %d; gdrt_task_fail can give a reason", (int)status);
    }
    task_set_failure(task, &fault);
}

static void set_up(gdrt_task_t *task, kind_use_t *use)
{
    fault_t fault;
    if (use->phase == KIND_SETTING_UP) {
        FAIL(&fault, GDRT_ERR_INVALID,
             "the set-up of its kind is waiting beneath it; a set-up "
             "cannot wait while tasks of its own kind are awaited");
        task_set_failure(task, &fault);
        return;
    }
    task->state = use->state = task->kind->state;
    if (task->kind->setup) {
        use->phase = KIND_SETTING_UP;
        const uint64_t earlier_faults = fault_count();
        task->rt->is_setting_up = true;
        note_status(task, task->kind->setup(task, &use->state), earlier_faults);
        task->rt->is_setting_up = false;
    }
    use->phase = task->status == GDRT_OK ? KIND_IN_USE : KIND_UNUSED;
    if (use->phase == KIND_IN_USE) {
        use->memory = task->scratch;
        task->scratch = (blocks_t){0};
    }
}

static void call_function(run_t *run)
{
    gdrt_task_t *task = &run->task;
    kind_use_t *use = &run->worker->kinds[run->head.kind];
    const gdrt_task_fn function =
        task->kind->cuda && task->store->gpu ? task->kind->cuda : task->kind->host;
    const worker_team_t *team = &run->worker->team;
    /* A waiting task's parallel region has the cores, and a region within it gets one thread. */
    task->threads = team->is_in_region && team->is_in_region() ? 1
                    : team->is_callers                         ? (uint32_t)team->get()
                                                               : team->threads;
    if (team->set) /* the last task may have changed it */
        team->set((int)task->threads);
    gdrt_t *outer = client_adopt_thread(task->rt);
    if (use->phase != KIND_IN_USE)
        set_up(task, use);
    if (task->status == GDRT_OK && (run->head.role != ROLE_MEMBER || gang_enter(run))) {
        task->state = use->state;
        const uint64_t earlier_faults = fault_count();
        note_status(task, function(task), earlier_faults);
        fault_t fault;
        if (task->appended && !task_close_outputs(task, &fault))
            task_set_failure(task, &fault);
    }
    client_adopt_thread(outer);
}

/* Even a task that has failed keeps its memory until its stream has drained. */
static void mark_end_of_stream(run_t *run, device_t *device)
{
    fault_t fault;
    if (!device->gpu->check_launches(device, &fault))
        task_set_failure(&run->task, &fault);
    if (!run->task.uses_stream)
        return;
    run->event = device->gpu->event_record(device, run->task.stream, &fault);
    if (!run->event) {
        task_set_failure(&run->task, &fault);
        task_synchronize(&run->task, &fault);
    }
}

static void execute(run_t *run)
{
    device_t *device = run->task.store->device;
    const bool uses_gpu = device->gpu && run->task.kind->pin != PIN_DEVICELESS;
    fault_t fault;
    run->is_turned_back = uses_gpu && !device->gpu->check_health(device, GPU_AS_SEEN, &fault);
    if (run->is_turned_back)
        return;
    if (uses_gpu ? !device->gpu->make_current(device, &fault)
                 : !run->task.kind->host &&
                       !FAIL(&fault, GDRT_ERR_INVALID, "its kind has no host function here"))
        task_set_failure(&run->task, &fault);
    if (run->task.status != GDRT_OK)
        return;
    if (uses_gpu)
        device->gpu->range_begin(run->task.kind->name);
    call_function(run);
    if (uses_gpu)
        device->gpu->range_end();
    if (uses_gpu && !run->is_turned_back)
        mark_end_of_stream(run, device);
}

static void stop_unwinding(const char *const *kind)
{
    if (!*kind)
        return;
    log_line(LOG_LEVEL_ERROR,
             "task '%s' was left by an exception or pthread_exit, into a call that waits; catch "
             "exceptions inside the task",
             *kind);
    abort();
}

/* The waiter's errors and thread count stay its own. It is a task, or with NULL the application. */
__attribute__((noinline)) static void execute_nested(run_t *run, gdrt_task_t *outer)
{
    device_t *device = run->task.store->device;
    fault_t fault;
    if (!outer) {
        foreign_clear_error(run->task.store);
    } else if (device->gpu && !device->gpu->check_launches(device, &fault)) {
        pthread_mutex_lock(&outer->lock);
        task_set_failure(outer, &fault);
        pthread_mutex_unlock(&outer->lock);
    }
    if (thread_stack_left() < LEAST_STACK) {
        FAIL(&fault, GDRT_ERR_MEMORY,
             "the stack is full of tasks that wait, %u deep; raise `ulimit -s` or OMP_STACKSIZE, "
             "or nest less deeply",
             run->head.depth);
        task_set_failure(&run->task, &fault);
    }
    fault_memo_t memo;
    fault_remember(&memo);
    const worker_team_t *team = &run->worker->team;
    const int threads = team->set ? team->get() : 0;
    // NOLINTBEGIN(clang-analyzer-deadcode.DeadStores): the clean-up reads it
    __attribute__((cleanup(stop_unwinding))) const char *unfinished = run->task.kind->name;
    execute(run);
    unfinished = NULL;
    // NOLINTEND(clang-analyzer-deadcode.DeadStores)
    if (team->set)
        team->set(threads);
    fault_restore(&memo);
}

void run_execute(run_t *run, run_t *outer)
{
    if (outer || run->worker->borrows_threads)
        execute_nested(run, outer ? &outer->task : NULL);
    else
        execute(run);
}

void kinds_tear_down(worker_t *worker)
{
    device_t *device = worker->config.store->device;
    fault_t ignored; /* there is nobody left to tell */
    for (uint32_t i = 0; i < worker->config.kinds->count; i++) {
        const kind_t *kind = &worker->config.kinds->items[i];
        if (worker->kinds[i].phase != KIND_IN_USE || !kind->teardown)
            continue;
        if (device->gpu)
            device->gpu->make_current(device, &ignored);
        kind->teardown(worker->kinds[i].state);
    }
}
