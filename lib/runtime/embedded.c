/* A runtime inside an MPI program: its start, its phases and its stop. */
#include "base/struct_size.h"
#include "runtime/communicators.h"
#include "runtime/exit_guard.h"
#include "runtime/runtime.h"
#include "runtime/signals.h"

#include <gdrt/mpi.h>

static gdrt_t *running;

static bool import_allocator(allocator_t *allocator, const gdrt_allocator_t *given,
                             const char *name, fault_t *fault)
{
    gdrt_allocator_t desc;
    if (!given)
        return true;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_allocator_t, state),
                       "gdrt_allocator_t", fault))
        return false;
    *allocator = (allocator_t){desc.allocate, desc.release, desc.state};
    return (desc.allocate && desc.release) ||
           FAIL(fault, GDRT_ERR_INVALID, "`%s` needs both `allocate` and `release`", name);
}

static bool import_desc(embedding_t *embedding, const gdrt_start_desc_t *given, fault_t *fault)
{
    gdrt_start_desc_t desc = {0};
    if (given && !struct_import(&desc, sizeof desc, given,
                                offsetof(gdrt_start_desc_t, device_allocator) + sizeof(void *),
                                "gdrt_start_desc_t", fault))
        return false;
    if ((unsigned)desc.role > GDRT_ROLE_WORKER)
        return FAIL(fault, GDRT_ERR_INVALID, "`role` is %d, which is no GDRT_ROLE_ value",
                    (int)desc.role);
    if ((unsigned)desc.placement > GDRT_PLACEMENT_PLAN)
        return FAIL(fault, GDRT_ERR_INVALID, "`placement` is %d, which is no GDRT_PLACEMENT_ value",
                    (int)desc.placement);
    *embedding = (embedding_t){.is_on = true,
                               .works = desc.role != GDRT_ROLE_CLIENT,
                               .joins_phases = desc.role != GDRT_ROLE_WORKER,
                               .adopts = desc.placement == GDRT_PLACEMENT_ADOPT,
                               .thread = pthread_self()};
    return import_allocator(&embedding->host_allocator, desc.host_allocator, "host_allocator",
                            fault) &&
           import_allocator(&embedding->device_allocator, desc.device_allocator, "device_allocator",
                            fault);
}

static void stop_if_running(void)
{
    if (gdrt_stop(running) == GDRT_ERR_DRAINED) /* which the application cannot see */
        exit_guard_forbid_success();
}

/* Our threads have started with all the rank's CPUs, of which OpenMP may give this one a few. */
static gdrt_t *hand_back(runtime_t *runtime)
{
    runtime_launch(runtime);
    if (runtime->embedding.adopts) {
        place_restore(runtime->binding);
        runtime->binding = NULL;
    }
    runtime_take_team(runtime);
    communicators_keep_mpi_moving(runtime);
    loop_turn(runtime->loop);
    loop_unlock(runtime->loop);
    group_before_finalize(stop_if_running);
    return running = &runtime->client->own;
}

gdrt_status_t gdrt_start(MPI_Comm comm, const gdrt_start_desc_t *desc, gdrt_t **rt)
{
    fault_t fault;
    if (rt)
        *rt = NULL;
    if (!communicator_check(comm, &fault))
        return fault_publish_from("gdrt_start", &fault);
    group_t group;
    runtime_t *runtime = group_open_on(&group, comm) ? runtime_new(&group) : NULL;
    if (!runtime)
        return fault_last_status();
    const bool is_claimed = (rt || FAIL(&fault, GDRT_ERR_INVALID, "`rt` is NULL")) &&
                            import_desc(&runtime->embedding, desc, &fault) &&
                            supervision_open(&fault) && runtime_claim(&fault);
    if (is_claimed)
        signals_catch();
    else
        fault_prefix(&fault, "gdrt_start");
    if (group_agree(&runtime->group, is_claimed, &fault) && is_claimed && runtime_start(runtime)) {
        *rt = hand_back(runtime);
        return GDRT_OK;
    }
    runtime_end(runtime);
    if (is_claimed)
        runtime_unclaim();
    return fault_last_status();
}

/* Takes the lock on success, even if the job is lost. */
static runtime_t *enter(gdrt_t *rt, fault_t *fault)
{
    if (!client_check(rt, fault))
        return NULL;
    runtime_t *runtime = runtime_of(rt);
    loop_lock(runtime->loop);
    if (!runtime->embedding.is_on)
        FAIL(fault, GDRT_ERR_INVALID, "this is only for a runtime of gdrt_start, not of gdrt_main");
    else if (client_acting_handle(rt)->task)
        FAIL(fault, GDRT_ERR_INVALID, "a task cannot call this");
    else if (!pthread_equal(runtime->embedding.thread, pthread_self()))
        FAIL(fault, GDRT_ERR_INVALID, "call this on the thread that called gdrt_start");
    else if (rt->client->own.is_retired)
        FAIL(fault, runtime->job.lost ? GDRT_ERR_LOST : GDRT_ERR_STOPPED,
             "gdrt_stop has been called already");
    else
        return runtime;
    loop_unlock(runtime->loop);
    return NULL;
}

static bool check_phase(const runtime_t *runtime, bool is_open, fault_t *fault)
{
    if (runtime->job.lost) {
        *fault = runtime->job.cause;
        return false;
    }
    if (!runtime->embedding.joins_phases)
        return FAIL(
            fault, GDRT_ERR_INVALID,
            "a rank of GDRT_ROLE_WORKER takes no part in phases; it runs tasks in gdrt_stop");
    return runtime->client->is_in_phase == is_open ||
           FAIL(fault, GDRT_ERR_INVALID, "%s",
                is_open ? "no phase is open; call gdrt_phase_begin first"
                        : "a phase is open already, and phases do not nest");
}

gdrt_status_t gdrt_phase_begin(gdrt_t *rt)
{
    fault_t fault;
    runtime_t *runtime = enter(rt, &fault);
    const bool ok = runtime && check_phase(runtime, false, &fault);
    if (ok)
        runtime->client->is_in_phase = runtime->client->runs_tasks = true;
    if (runtime)
        loop_unlock(runtime->loop);
    return ok ? GDRT_OK : fault_publish_from("gdrt_phase_begin", &fault);
}

gdrt_status_t gdrt_phase_end(gdrt_t *rt)
{
    fault_t fault;
    runtime_t *runtime = enter(rt, &fault);
    bool ok = runtime && check_phase(runtime, true, &fault);
    if (ok) {
        runtime->client->is_in_phase = false;
        ok = client_meet(runtime->client, MEETING_PHASE_END, &fault);
    }
    if (runtime)
        loop_unlock(runtime->loop);
    return ok ? GDRT_OK : fault_publish_from("gdrt_phase_end", &fault);
}

/* Called with the lock. False if the job was lost. */
static bool wind_down(runtime_t *runtime)
{
    fault_t ignored; /* a loss is noted, and a deserter is about to stop too */
    client_retire_driver(runtime->client);
    runtime->client->runs_tasks = true;
    hub_quit(runtime->hub);
    if (runtime->client->is_in_phase && !runtime->job.lost)
        client_meet(runtime->client, MEETING_PHASE_END, &ignored);
    if (!runtime->job.lost)
        client_meet(runtime->client, MEETING_STOP, &ignored);
    job_begin_stop(runtime);
    if (runtime->worker)
        worker_run(runtime->worker);
    return runtime_schedules(runtime) ? job_end_as_scheduler(runtime, false)
                                      : job_end_as_worker(runtime);
}

gdrt_status_t gdrt_stop(gdrt_t *rt)
{
    if (!rt)
        return GDRT_OK;
    fault_t fault;
    runtime_t *runtime = enter(rt, &fault);
    if (!runtime)
        return fault_publish_from("gdrt_stop", &fault);
    running = NULL;
    const bool ok = wind_down(runtime);
    const bool has_drained = runtime_has_drained(runtime);
    fault = runtime->client->ended;
    runtime_halt(runtime, ok);
    runtime_end(runtime);
    runtime_unclaim();
    return !ok ? GDRT_ERR_LOST : has_drained ? fault_publish(&fault) : GDRT_OK;
}
