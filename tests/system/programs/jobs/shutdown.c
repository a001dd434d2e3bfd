/* What happens after the driver has returned STATUS.
 *
 * shutdown tear-down STATUS   kinds with state, which not every worker has used
 * shutdown families STATUS    tasks that still wait for children, who leave grandchildren behind
 * shutdown orphaned STATUS    tasks that wait for children that cannot have started */
#include "scenario.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { N_PARENTS = 8, N_CHILDREN = 3, N_GRANDCHILDREN = 4 };

typedef struct solver {
    uint32_t worker, n_tasks;
    char notes[PATH_MAX]; /* a file in the job's folder */
} solver_t;

static gdrt_status_t set_up_solver(gdrt_task_t *task, void **state)
{
    const char *folder;
    TRY(gdrt_task_folder(task, &folder));
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_HOST, sizeof(solver_t), state));
    solver_t *solver = *state;
    *solver = (solver_t){.worker = gdrt_task_worker(task)};
    snprintf(solver->notes, sizeof solver->notes, "%s/notes-%u", folder, solver->worker);
    FILE *file = fopen(solver->notes, "wxe");
    REQUIRE(file && fputs("kept", file) >= 0 && fclose(file) == 0);
    say("set-up worker=%u", solver->worker);
    return GDRT_OK;
}

static gdrt_status_t solve(gdrt_task_t *task)
{
    ((solver_t *)gdrt_task_state(task))->n_tasks++;
    return GDRT_OK;
}

static void tear_down_solver(void *state)
{
    const solver_t *solver = state;
    if (solver->worker == 1) /* gives the node's other workers time to remove the folder too soon */
        sleep_seconds(0.2);
    char notes[16];
    FILE *file = fopen(solver->notes, "re");
    REQUIRE(file && fgets(notes, sizeof notes, file) && fclose(file) == 0);
    say("tear-down kind=solver worker=%u tasks=%u notes=%s", solver->worker, solver->n_tasks,
        notes);
}

static gdrt_status_t refuse_to_set_up(gdrt_task_t *task, void **state)
{
    (void)state;
    return gdrt_task_fail(task, "no licence");
}

static gdrt_status_t do_nothing(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

static void tear_down_by_name(void *name)
{
    say("tear-down kind=%s", (const char *)name);
}

/* Worker i runs i + 1 tasks, but the last of several runs none. */
static int use_kinds_with_state(gdrt_t *rt)
{
    const uint32_t n_workers = gdrt_worker_count(rt), n_used = n_workers - (n_workers > 1);
    for (uint32_t worker = 0; worker < n_used; worker++)
        for (uint32_t i = 0; i <= worker; i++)
            REQUIRE(finish(submit_one(rt, "solver", GDRT_ON_WORKER(worker), NULL, NULL, 0)));
    REQUIRE(finish(gdrt_call(rt, "without-set-up", NULL, 0)));
    gdrt_future_t *refused = gdrt_call(rt, "never-set-up", NULL, 0);
    REQUIRE(gdrt_wait(refused, GDRT_FOREVER) == GDRT_ERR_TASK);
    gdrt_release(refused);
    return (int)number_argument(0);
}

static gdrt_status_t grandchild(gdrt_task_t *task)
{
    sleep_seconds(1e-3);
    say("grandchild number=%u", *(const uint32_t *)gdrt_task_args(task));
    return GDRT_OK;
}

static void submit_offspring(gdrt_task_t *task, const char *kind, uint32_t count,
                             gdrt_future_t **futures)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t number = *(const uint32_t *)gdrt_task_args(task) * count + i;
        futures[i] = gdrt_call(gdrt_task_runtime(task), kind, &number, sizeof number);
    }
}

static gdrt_status_t child(gdrt_task_t *task)
{
    REQUIRE(flag_await("returning"));
    sleep_seconds(5e-3);
    gdrt_future_t *grandchildren[N_GRANDCHILDREN];
    submit_offspring(task, "grandchild", N_GRANDCHILDREN, grandchildren);
    gdrt_release_all(grandchildren, N_GRANDCHILDREN);
    return GDRT_OK;
}

static gdrt_status_t parent(gdrt_task_t *task)
{
    gdrt_future_t *children[N_CHILDREN];
    submit_offspring(task, "child", N_CHILDREN, children);
    flag_raise("waiting");
    say("parent status=%d", gdrt_wait_all(children, N_CHILDREN, GDRT_FOREVER));
    gdrt_release_all(children, N_CHILDREN);
    return GDRT_OK;
}

static int leave_families_behind(gdrt_t *rt)
{
    for (uint32_t number = 0; number < N_PARENTS; number++)
        gdrt_release(gdrt_call(rt, "parent", &number, sizeof number));
    REQUIRE(flag_await("waiting"));
    flag_raise("returning");
    return (int)number_argument(0);
}

static gdrt_status_t last_until_the_end(gdrt_task_t *task)
{
    flag_raise("lasting");
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (!gdrt_task_is_cancelled(task)) {
        REQUIRE(seconds_now() < deadline);
        sleep_seconds(1e-3);
    }
    return GDRT_OK;
}

static gdrt_status_t wait_in_vain(gdrt_task_t *task)
{
    gdrt_t *rt = gdrt_task_runtime(task);
    gdrt_future_t *gate = submit_one(rt, "last_until_the_end",
                                     GDRT_ON_WORKER(gdrt_worker_count(rt) - 1), NULL, "", 1);
    gdrt_future_t *dropped = submit_raise(rt, ANY_WORKER, gate, "dropped-task-ran");
    say("parent status=%d", gdrt_wait(dropped, GDRT_FOREVER));
    gdrt_release(gate);
    gdrt_release(dropped);
    return GDRT_OK;
}

static int leave_a_waiter_behind(gdrt_t *rt)
{
    gdrt_release(submit_one(rt, "wait_in_vain", GDRT_ON_WORKER(0), NULL, NULL, 0));
    REQUIRE(flag_await("lasting"));
    return (int)number_argument(0);
}

static void register_named(char *name, gdrt_setup_fn setup)
{
    gdrt_register_kind(&GDRT_KIND_DESC(.name = name, .host = do_nothing, .setup = setup,
                                       .teardown = tear_down_by_name, .state = name));
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"tear-down", use_kinds_with_state},
                                           {"families", leave_families_behind},
                                           {"orphaned", leave_a_waiter_behind}};
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "solver", .host = solve, .setup = set_up_solver,
                                       .teardown = tear_down_solver));
    register_named("without-set-up", NULL);
    register_named("never-set-up", refuse_to_set_up);
    register_named("never-used", NULL);
    gdrt_register("parent", parent);
    gdrt_register("child", child);
    gdrt_register("grandchild", grandchild);
    gdrt_register("last_until_the_end", last_until_the_end);
    gdrt_register("wait_in_vain", wait_in_vain);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
