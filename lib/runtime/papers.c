/* What the ranks have settled together, which an heir cannot ask them again. Its predecessor leaves
 * that with their supervisor. */
#include "runtime/startup.h"

typedef struct papers {
    uint64_t version; /* of the protocol, since the program may have been rebuilt meanwhile */
    scheduler_file_t ticket;
    member_t member;
    place_seat_t seat;
    reach_t reach;
    char gpu_bus_id[sizeof((runtime_t *)NULL)->gpu_bus_id];
    uint64_t memory_share;
    budget_t host_budget, device_budget;
    bool has_own_core, forbids_tcp, is_open, spans_hosts;
} papers_t;

static void write_papers(const startup_t *startup, papers_t *papers)
{
    const runtime_t *runtime = startup->runtime;
    memset(papers, 0, sizeof *papers);
    papers->version = WIRE_VERSION;
    papers->ticket = startup->ticket;
    papers->member = startup->me;
    papers->seat = runtime->seat;
    papers->reach = startup->reach;
    memcpy(papers->gpu_bus_id, runtime->gpu_bus_id, sizeof papers->gpu_bus_id);
    papers->memory_share = runtime->memory_share;
    papers->host_budget = runtime->host_budget;
    papers->device_budget = runtime->device_budget;
    papers->has_own_core = runtime->has_own_core;
    papers->forbids_tcp = startup->forbids_tcp;
    papers->is_open = startup->is_open;
    papers->spans_hosts = startup->spans_hosts;
}

bool papers_lodge(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    papers_t papers;
    write_papers(startup, &papers);
    const supervised_post_t post = {
        .role = runtime_schedules(runtime)  ? SUPERVISED_SCHEDULER
                : runtime_is_guest(runtime) ? SUPERVISED_GUEST
                                            : SUPERVISED_FOUNDER,
        .is_on_schedulers_node = runtime_me(runtime)->host_number ==
                                 runtime_member(runtime, SCHEDULER_PEER)->host_number,
        .schedulers_host = runtime_member(runtime, SCHEDULER_PEER)->host,
        .liveness_timeout = runtime->charter.liveness_timeout,
        .label = runtime->group.label.text,
        .scratch = folder_scratch(runtime->folder),
        .papers = &papers,
        .papers_size = sizeof papers};
    return supervision_enlist(&post, &startup->fault);
}

bool papers_read(startup_t *startup, const void *bytes, size_t size)
{
    runtime_t *runtime = startup->runtime;
    const papers_t *papers = bytes;
    if (size != sizeof *papers || papers->version != WIRE_VERSION)
        return FAIL(&startup->fault, GDRT_ERR_INVALID,
                    "the job was started with another release of libgdrt than this process has; "
                    "do not replace the library or the program while a job runs");
    startup->ticket = papers->ticket;
    startup->me = papers->member;
    startup->reach = papers->reach;
    startup->forbids_tcp = papers->forbids_tcp;
    startup->is_open = papers->is_open;
    startup->spans_hosts = papers->spans_hosts;
    runtime->group.label = member_label(&papers->member);
    memcpy(&runtime->charter.token, papers->ticket.token, sizeof runtime->charter.token);
    runtime->charter.job_id = papers->ticket.job_id;
    runtime->seat = papers->seat;
    if (runtime_is_attached(runtime))
        return true;
    runtime->standing = papers->member.standing;
    memcpy(runtime->gpu_bus_id, papers->gpu_bus_id, sizeof runtime->gpu_bus_id);
    runtime->memory_share = papers->memory_share;
    runtime->host_budget = papers->host_budget;
    runtime->device_budget = papers->device_budget;
    runtime->has_own_core = papers->has_own_core;
    return true;
}

static bool find_gpu(startup_t *startup)
{
    const runtime_t *runtime = startup->runtime;
    const int32_t gpu = runtime->seat.gpu;
    char ignored[FAULT_TEXT_MAX] = "";
    if (gpu == PLACE_NO_GPU)
        return true;
    if (!gpus_discover(&startup->gpus, DEVICE_CUDA, ignored, &startup->fault))
        return false;
    return ((uint32_t)gpu < startup->gpus.count &&
            strcmp(startup->gpus.visible[gpu].bus_id, runtime->gpu_bus_id) == 0) ||
           FAIL(&startup->fault, GDRT_ERR_DEVICE,
                "its replacement no longer finds GPU %s; check it with nvidia-smi",
                runtime->gpu_bus_id);
}

bool papers_take_seat(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    place_warnings_t said_before = {0};
    return find_gpu(startup) &&
           (runtime->binding = place_apply(&runtime->seat, &said_before, &startup->fault));
}
