/* The limits that UCX and MPI run into. Each is only a warning: the job itself shows what fails. */
#include "base/links.h"
#include "cli/doctor/exam.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    FILES_AT_LEAST = 128,
    FILES_PER_PEER = 2,     /* over TCP, when both ends connect at once */
    SHM_PER_RANK = 8 << 20, /* for the queues of MPI and UCX */
    PTRACE_ADMIN_ONLY = 2,
};

#define AMPLE_LOCKED_MEMORY (UINT64_C(64) << 30)

static const char more_files[] = "raise `ulimit -n`, or ask the site to raise the hard limit";

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? UNLIMITED
                                                                               : limit.rlim_cur;
}

/* A job raises the soft limit as far as it needs. */
static uint64_t most_open_files(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_max == RLIM_INFINITY
               ? UNLIMITED
               : limit.rlim_max;
}

/* A container's filter forbids the call even on the caller's own memory. */
static bool has_cma_call(void)
{
    char from = 1, to = 0;
    return process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1,
                            0) == 1;
}

void limits_observe(machine_t *machine)
{
    machine->limits[LIMIT_OPEN_FILES] = most_open_files();
    machine->limits[LIMIT_LOCKED_MEMORY] = soft_limit(RLIMIT_MEMLOCK);
    struct statvfs shm;
    machine->has_shm = access("/dev/shm", W_OK | X_OK) == 0 && statvfs("/dev/shm", &shm) == 0;
    if (machine->has_shm) /* a tmpfs with no limit has no blocks */
        machine->limits[LIMIT_SHM_FREE] =
            shm.f_blocks ? (uint64_t)shm.f_bavail * shm.f_frsize : UNLIMITED;
    machine->has_rdma = transports_node_has_rdma();
    machine->ptrace_scope = links_read_number("/proc/sys/kernel/yama/ptrace_scope");
    machine->may_use_cma =
        has_cma_call() && (machine->ptrace_scope < PTRACE_ADMIN_ONLY ||
                           (machine->ptrace_scope == PTRACE_ADMIN_ONLY && geteuid() == 0));
}

void limits_forewarn(void)
{
    const uint64_t files = most_open_files();
    if (files < FILES_AT_LEAST)
        log_line(LOG_LEVEL_WARN, "`ulimit -n` is %zu, so MPI itself may fail or hang; %s",
                 (size_t)files, more_files);
}

uint64_t limits_lowest(const exam_t *exam, limit_t limit)
{
    uint64_t lowest = UNLIMITED;
    for (uint32_t rank = 0; rank < exam->group.size; rank++)
        lowest = min_u64(lowest, exam->machines[rank].limits[limit]);
    return lowest;
}

static void review_resources(exam_t *exam, const machine_t *machine, subject_t subject)
{
    const uint64_t files = machine->limits[LIMIT_OPEN_FILES];
    const uint64_t wanted = FILES_AT_LEAST + (uint64_t)FILES_PER_PEER * exam->group.size;
    if (files < wanted)
        findings_add(&exam->findings, subject, more_files,
                     "`ulimit -n` is %zu, and a job of this size may need %zu open files",
                     (size_t)files, (size_t)wanted);
    const uint64_t locked = machine->limits[LIMIT_LOCKED_MEMORY];
    if (machine->has_rdma && machine->ranks_on_node < exam->group.size &&
        locked < AMPLE_LOCKED_MEMORY)
        findings_add(&exam->findings, subject,
                     "put `ulimit -l unlimited` before the launch line; if the login node's limit "
                     "is the low one, give srun --propagate=NONE",
                     "`ulimit -l` is %s, and RDMA locks all the memory that it moves",
                     size_text(locked).text);
}

static void review_sharing(exam_t *exam, const machine_t *machine, subject_t subject)
{
    const uint64_t wanted = (uint64_t)SHM_PER_RANK * machine->ranks_on_node;
    if (!machine->has_shm)
        findings_add(&exam->findings, subject,
                     "mount a tmpfs there, or give a container --ipc=host",
                     "/dev/shm is missing or read-only, and a node's ranks talk through it");
    else if (machine->limits[LIMIT_SHM_FREE] < wanted)
        findings_add(&exam->findings, subject,
                     "remove what dead jobs have left there, or give a container a larger "
                     "--shm-size",
                     "/dev/shm has less than the %s free that the node's ranks may need",
                     size_text(wanted).text);
    if (machine->may_use_cma)
        return;
    const bool is_yama = machine->ptrace_scope >= PTRACE_ADMIN_ONLY;
    findings_add(&exam->findings, subject,
                 is_yama ? "ask the site to set it to 0 or 1; until then set UCX_TLS=^cma"
                         : "give the container CAP_SYS_PTRACE; until then set UCX_TLS=^cma",
                 "%s forbids CMA, by which a node's workers move data in one copy",
                 is_yama ? "kernel.yama.ptrace_scope" : "the system");
}

void limits_review(exam_t *exam)
{
    for (uint32_t rank = 0; rank < exam->group.size; rank++) {
        const machine_t *machine = &exam->machines[rank];
        const subject_t subject = {SEVERITY_WARNING, "limits", rank};
        review_resources(exam, machine, subject);
        if (machine->ranks_on_node > 1)
            review_sharing(exam, machine, subject);
    }
}
