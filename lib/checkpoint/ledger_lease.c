#include "checkpoint/ledger_lease.h"

#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { AT_ID = 0, AT_BEAT = 8, AT_TIME = 16, AT_KERNEL = 24, AT_JOB = 32, AT_RESTARTS = 40 };
enum { AT_HOLDER = 48, AT_CHECKSUM = 248, LEASE_SIZE = 256 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

ledger_lease_t ledger_lease_new(void)
{
    ledger_lease_t lease = {.id = ledger_random_id(), .time = (uint64_t)time(NULL)};
    const char *slurm_job = variable("SLURM_JOB_ID"), *step = variable("SLURM_STEP_ID");
    const char *job = *slurm_job ? slurm_job : variable("PBS_JOBID");
    if (*job) {
        const char *cluster = variable("SLURM_CLUSTER_NAME");
        lease.job = XXH3_64bits_withSeed(job, strlen(job), XXH3_64bits(cluster, strlen(cluster)));
        lease.restarts = strtoull(variable("SLURM_RESTART_COUNT"), NULL, 10);
        snprintf(lease.holder, sizeof lease.holder, "job %.64s%s%.16s, ", job, *step ? "." : "",
                 step);
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    text_append(lease.holder, sizeof lease.holder, "pid %d on %s", (int)getpid(), host);
    return lease;
}

uint64_t ledger_lease_kernel(const ledger_file_t *file)
{
    struct stat about;
    char boot_id[64];
    size_t size = 0;
    ledger_file_t source;
    fault_t ignored;
    const bool ok =
        ledger_file_open(&source, "/proc/sys/kernel/random", "boot_id", O_RDONLY, &ignored) &&
        ledger_file_read(&source, 0, boot_id, sizeof boot_id, &size, &ignored) && size &&
        fstat(file->fd, &about) == 0;
    ledger_file_close(&source);
    return ok ? XXH3_64bits_withSeed(boot_id, size, about.st_dev) : 0;
}

bool ledger_lease_read(ledger_file_t *file, ledger_lease_t *lease, fault_t *fault)
{
    *lease = (ledger_lease_t){.holder = "another job"};
    uint8_t bytes[LEASE_SIZE];
    size_t size;
    if (!ledger_file_read(file, 0, bytes, sizeof bytes, &size, fault))
        return false;
    if (size < sizeof bytes || ledger_get(bytes + AT_CHECKSUM) != XXH3_64bits(bytes, AT_CHECKSUM))
        return true;
    *lease = (ledger_lease_t){
        .id = ledger_get(bytes + AT_ID),
        .beat = ledger_get(bytes + AT_BEAT),
        .time = ledger_get(bytes + AT_TIME),
        .kernel = ledger_get(bytes + AT_KERNEL),
        .job = ledger_get(bytes + AT_JOB),
        .restarts = ledger_get(bytes + AT_RESTARTS),
    };
    memcpy(lease->holder, bytes + AT_HOLDER, sizeof lease->holder - 1);
    return true;
}

bool ledger_lease_write(const ledger_file_t *file, const ledger_lease_t *lease, fault_t *fault)
{
    _Static_assert(AT_HOLDER + sizeof lease->holder == AT_CHECKSUM, "the holder fills its field");
    uint8_t bytes[LEASE_SIZE];
    ledger_put(bytes + AT_ID, lease->id);
    ledger_put(bytes + AT_BEAT, lease->beat);
    ledger_put(bytes + AT_TIME, lease->time);
    ledger_put(bytes + AT_KERNEL, lease->kernel);
    ledger_put(bytes + AT_JOB, lease->job);
    ledger_put(bytes + AT_RESTARTS, lease->restarts);
    memcpy(bytes + AT_HOLDER, lease->holder, sizeof lease->holder);
    ledger_put(bytes + AT_CHECKSUM, XXH3_64bits(bytes, AT_CHECKSUM));
    return ledger_file_write(file, 0, bytes, sizeof bytes, fault);
}
