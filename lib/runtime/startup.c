/* Building a rank's runtime: as a founder, as a guest, or as the heir of either. */
#include "runtime/startup.h"

#include "runtime/recycling.h"

static bool found(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if ((runtime->charter.is_published && !startup_agree(startup, publishing_check(startup))) ||
        !seating_settle(startup) || !opening_settle(startup))
        return false;
    runtime->charter.forbids_tcp = startup->forbids_tcp;
    if (!founding_meet(startup) || !transports_check(startup) ||
        !startup_agree(startup,
                       runtime_wire(runtime, &startup->fault) && publishing_write(startup)))
        return false;
    if (!runtime->charter.is_supervised)
        return true;
    group_close(&runtime->group); /* or a death would end every rank */
    return startup_agree(startup, papers_lodge(startup));
}

static bool agree_unless_late(startup_t *startup, bool ok)
{
    if (!startup->runtime->is_too_late)
        return startup_agree(startup, ok);
    if (startup->group->rank == 0 && !supervision_is_heir())
        log_line(LOG_LEVEL_INFO, "there is nothing to do, since the job to join is ending");
    return false;
}

/* Each rank is on its own from here. */
static bool enter(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (runtime_is_guest(runtime))
        leaving_catch_sigterm();
    if (!agree_unless_late(startup, knocking_enter(startup)))
        return false;
    runtime->group.label = member_label(&startup->me);
    return startup_agree(startup, transports_check_newcomer(startup) && papers_lodge(startup) &&
                                      runtime_wire(runtime, &startup->fault));
}

static bool join(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (!agree_unless_late(startup, knocking_find_job(startup, runtime->settings.join)) ||
        !seating_settle(startup) || !opening_settle(startup))
        return false;
    group_close(&runtime->group);
    return enter(startup);
}

static bool inherit(startup_t *startup)
{
    size_t size;
    const void *papers = supervision_papers(&size);
    if (!startup_agree(startup, papers_read(startup, papers, size) && papers_take_seat(startup) &&
                                    opening_device(startup) && opening_store_and_net(startup)))
        return false;
    startup->me.is_heir = true;
    startup->me.has_restarts = supervision_restarts_left() > 0;
    return enter(startup);
}

static void log_seat(const runtime_t *runtime)
{
    char cpus[256];
    place_cpus_format(&runtime->seat.cpus, cpus, sizeof cpus);
    log_line(LOG_LEVEL_DEBUG, "%s: %s%s%s on CPUs %s%s%s", runtime->group.label.text,
             runtime->worker            ? runtime->device->name
             : runtime->embedding.is_on ? "client"
                                        : "scheduler",
             *runtime->gpu_bus_id ? " " : "", runtime->gpu_bus_id, cpus,
             *runtime->seat.nic ? ", near " : "", runtime->seat.nic);
}

bool runtime_start(runtime_t *runtime)
{
    startup_t startup = {.runtime = runtime, .group = &runtime->group};
    const bool ok = configuring_settle(&startup) && (supervision_is_heir()       ? inherit(&startup)
                                                     : runtime_is_guest(runtime) ? join(&startup)
                                                                                 : found(&startup));
    if (ok) {
        log_seat(runtime);
        recycling_arm(runtime);
    } else if (runtime->is_too_late) {
        supervision_end(ENDING_FINISHED);
    } else if (runtime->job.ending != ENDING_UNSAID) {
        supervision_end(runtime->job.ending);
    }
    return ok;
}

bool runtime_take_seats(runtime_t *runtime)
{
    startup_t startup = {.runtime = runtime, .group = &runtime->group, .only_surveys = true};
    return configuring_settle(&startup) && seating_settle(&startup);
}
