/* The first step of a start: the settings, the kinds, and what part this process is to play. */
#include "base/descriptors.h"
#include "client/own_kinds.h"
#include "runtime/checkpointing.h"
#include "runtime/startup.h"
#include "table/kinds.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

/* In liveness timeouts. There are no heartbeats yet, and CUDA can be slow to start. */
enum { STARTUP_ALLOWANCE = 4 };

static bool check_mode(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    if (runtime->embedding.is_on && *runtime->settings.join)
        return FAIL(&startup->fault, GDRT_ERR_INVALID,
                    "GDRT_JOIN is set, but the ranks of gdrt_start cannot join another job; unset "
                    "it, or use gdrt_main");
    return !supervision_is_on() || !group_borrows_mpi(startup->group) ||
           FAIL(&startup->fault, GDRT_ERR_INVALID,
                "`gdrt run` cannot supervise a program that %s, since a death ends every rank "
                "while MPI is running; launch it without `gdrt run`, or leave MPI to gdrt_main",
                runtime->embedding.is_on ? "uses gdrt_start" : "calls MPI_Init itself");
}

static bool read_settings(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (!settings_load(&runtime->settings, &startup->fault))
        return false;
    log_set_level(settings_log_level(&runtime->settings));
    runtime->group.patience = runtime->settings.liveness_timeout * STARTUP_ALLOWANCE;
    return true;
}

static void describe_part(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    member_t *me = &startup->me;
    memcpy(me->host, startup->group->host, sizeof me->host);
    me->rank = startup->group->rank;
    me->standing = runtime->standing;
    me->works = startup->works;
    me->joins_phases = runtime->embedding.joins_phases;
    me->is_supervised = supervision_is_on() && !runtime_is_attached(runtime);
    me->has_restarts = me->is_supervised && supervision_restarts_left();
}

static bool choose_part(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (*runtime->settings.join)
        runtime->standing = STANDING_GUEST;
    if (*runtime->settings.join || supervision_is_heir())
        runtime->self = NET_NO_ID;
    if (runtime_schedules(runtime) && runtime->lacks_driver)
        return FAIL(&startup->fault, GDRT_ERR_INVALID, "gdrt_main: the driver is NULL");
    startup->works = runtime->embedding.is_on
                         ? runtime->embedding.works
                         : !runtime_schedules(runtime) || startup->group->size == 1 ||
                               runtime->settings.scheduler_works;
    startup->spans_hosts = startup->group->node_size < startup->group->size;
    describe_part(startup);
    interface_list_t devices;
    return resources_check_scratch(&runtime->settings, &startup->fault) &&
           opening_choose_interfaces(startup, &devices);
}

/* With fewer, hwloc, CUDA and the search for limits would each fail in a way of its own. */
static bool check_files(startup_t *startup)
{
    enum { TO_START = 24 };
    descriptors_make_room(startup->group->size);
    return descriptors_have_room(TO_START) ||
           descriptors_explain(&startup->fault, "a job to start");
}

static bool list_kinds(startup_t *startup)
{
    kinds_t *kinds = &startup->runtime->kinds;
    kind_t own[1 + TABLE_KIND_COUNT + CLIENT_KIND_COUNT] = {stats_kind(startup->runtime)};
    memcpy(own + 1, table_kinds, sizeof table_kinds);
    memcpy(own + 1 + TABLE_KIND_COUNT, client_kinds, sizeof client_kinds);
    if (!kinds_snapshot(kinds, own, COUNT_OF(own), &startup->fault))
        return false;
    kind_list_write(&startup->runtime->kind_list, kinds);
    return !startup->runtime->kind_list.failed || FAIL_NO_HEAP(&startup->fault);
}

static bool draft_charter(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    charter_t *charter = &runtime->charter;
    charter->liveness_timeout = runtime->settings.liveness_timeout;
    charter->kind_list_size = runtime->kind_list.size;
    charter->is_supervised = startup->me.is_supervised;
    charter->detail = (uint8_t)observing_choose_detail(&runtime->settings);
    charter->joins = runtime_is_guest(runtime);
    charter->is_published = *runtime->settings.scheduler_file && !charter->joins;
    return (getentropy(&charter->token, sizeof charter->token) == 0 &&
            getentropy(&charter->job_id, sizeof charter->job_id) == 0) ||
           FAIL(&startup->fault, GDRT_ERR_SYSTEM, "getentropy: %s", strerror(errno));
}

static bool prepare_for_rerun(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    return startup->only_surveys ||
           (drain_init(runtime, &startup->fault) &&
            (!runtime_schedules(runtime) || checkpointing_open(runtime, &startup->fault)));
}

static bool compare_modes(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    const char *const sides[] = {"on rank 0, but not here", "here, but not on rank 0"};
    if (runtime->charter.joins != runtime_is_guest(runtime))
        return FAIL(&startup->fault, GDRT_ERR_INVALID, "GDRT_JOIN is set %s; set it on every rank",
                    sides[runtime_is_guest(runtime)]);
    return runtime->charter.is_supervised == startup->me.is_supervised ||
           FAIL(&startup->fault, GDRT_ERR_INVALID,
                "`gdrt run` supervises the program %s; start every rank through it",
                sides[startup->me.is_supervised]);
}

static bool share_charter(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    const writer_t *own = &runtime->kind_list;
    group_broadcast(startup->group, WHOLE_JOB, &runtime->charter, sizeof runtime->charter);
    const size_t size = runtime->charter.kind_list_size;
    void *list = startup->group->rank == 0 ? duplicate_bytes(own->data, size) : malloc(size);
    bool ok = startup_agree(startup, list ? compare_modes(startup) : FAIL_NO_HEAP(&startup->fault));
    if (ok) {
        group_broadcast(startup->group, WHOLE_JOB, list, size);
        ok = startup_agree(startup, kind_list_compare(reader_of(own->data, own->size),
                                                      reader_of(list, size), &startup->fault));
    }
    free(list);
    return ok;
}

/* By the batch job or the first process, which is what people can look up. */
static void name_party(startup_t *startup)
{
    member_t *me = &startup->me;
    scheduler_file_t *signed_here = &startup->ticket;
    scheduler_file_sign(signed_here);
    if (*signed_here->batch_job && me->works)
        text_append(me->origin, sizeof me->origin, "job %s", signed_here->batch_job);
    else
        text_append(me->origin, sizeof me->origin, "pid %" PRIu64, signed_here->pid);
    group_broadcast(startup->group, WHOLE_JOB, me->origin, sizeof me->origin);
    me->party = startup->runtime->charter.job_id | 1;
}

bool configuring_settle(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (!startup_agree(startup, check_files(startup) && read_settings(startup) &&
                                    check_mode(startup) && choose_part(startup) &&
                                    list_kinds(startup) && draft_charter(startup) &&
                                    prepare_for_rerun(startup)))
        return false;
    char typos[FAULT_TEXT_MAX];
    settings_find_typos(typos);
    group_notice(startup->group, LOG_LEVEL_WARN, supervision_is_heir() ? "" : typos);
    if (!share_charter(startup))
        return false;
    const charter_t *charter = &runtime->charter;
    if (charter->joins)
        name_party(startup);
    startup->is_open = charter->is_published || charter->joins;
    runtime->survives = charter->is_supervised || charter->joins || runtime_may_grow(runtime);
    return true;
}

bool configuring_settle_alone(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    runtime->self = NET_NO_ID;
    runtime->survives = startup->is_open = true;
    runtime->seat = (place_seat_t){.gpu = PLACE_NO_GPU, .threads = 1};
    describe_part(startup);
    name_party(startup);
    return check_files(startup) && read_settings(startup) && list_kinds(startup) &&
           drain_init(runtime, &startup->fault);
}
