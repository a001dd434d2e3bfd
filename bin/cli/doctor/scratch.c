/* Whether a job could keep its folder in the scratch folder. */
#include "base/clock.h"
#include "cli/doctor/exam.h"
#include "runtime/resources.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LITTLE_ROOM = 1 << 30 };

static const char in_memory[] = "tmpfs";

static const char *name_unless_local_disk(uint32_t magic)
{
    static const struct {
        uint32_t magic;
        const char *name;
    } types[] = {{0x01021994, in_memory}, {0x00006969, "NFS"},    {0x0bd00bd0, "Lustre"},
                 {0x47504653, "GPFS"},    {0x19830326, "BeeGFS"}, {0x00c36400, "Ceph"},
                 {0xaad7aaea, "PanFS"},   {0xff534d42, "CIFS"},   {0xfe534d42, "SMB"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].magic == magic)
            return types[i].name;
    return "";
}

/* The file goes with the folder. */
static bool try_writing(const char *folder, struct statfs *system)
{
    static const char block[4096] = "gdrt doctor";
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/trial", folder);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    errno = ENOSPC; /* for a short write */
    const bool ok = write(fd, block, sizeof block) == sizeof block && fstatfs(fd, system) == 0;
    return close(fd) == 0 && ok;
}

static void try_folder(machine_t *machine, folder_t *folder)
{
    fault_t fault;
    struct statfs system;
    const char *path = folder_open(folder, &fault);
    const bool ok = path && try_writing(path, &system);
    const int error = errno;
    const char *scratch = folder_scratch(folder);
    if (!ok) {
        text_append(machine->scratch_fault, sizeof machine->scratch_fault,
                    "the scratch folder %.600s cannot be written to: %s", scratch, strerror(error));
        return;
    }
    text_append(machine->scratch, sizeof machine->scratch, "%s", scratch);
    text_append(machine->scratch_type, sizeof machine->scratch_type, "%s",
                name_unless_local_disk((uint32_t)system.f_type));
    machine->limits[LIMIT_SCRATCH_FREE] =
        system.f_blocks ? (uint64_t)system.f_bavail * (uint64_t)system.f_bsize : UNLIMITED;
}

void scratch_observe(machine_t *machine)
{
    settings_t settings;
    fault_t ignored; /* the start fails with it */
    if (!settings_load(&settings, &ignored) || !resources_check_scratch(&settings, &ignored))
        return;
    const uint64_t id = (uint64_t)getpid() << 32 | (uint32_t)clock_now();
    folder_t *folder = must_have(folder_new(settings.scratch_dir, machine->host, id));
    try_folder(machine, folder);
    folder_free(folder);
}

void scratch_review(exam_t *exam)
{
    static const char fix[] = "set GDRT_SCRATCH_DIR to a folder on each node's own disk";
    findings_t *findings = &exam->findings;
    for (uint32_t rank = 0; rank < exam->group.size; rank++) {
        const machine_t *machine = &exam->machines[rank];
        const subject_t warning = {SEVERITY_WARNING, "scratch", rank};
        if (*machine->scratch_fault)
            findings_add(findings, warning, fix, "%s, so gdrt_task_folder would fail",
                         machine->scratch_fault);
        if (!*machine->scratch)
            continue;
        if (machine->limits[LIMIT_SCRATCH_FREE] < LITTLE_ROOM)
            findings_add(findings, warning, fix, "the scratch folder %s has less than %s free",
                         machine->scratch, size_text(LITTLE_ROOM).text);
        if (strcmp(machine->scratch_type, in_memory) == 0)
            findings_add(findings, (subject_t){SEVERITY_NOTE, "scratch", rank}, fix,
                         "the scratch folder %s is a tmpfs, so its files take the job's memory",
                         machine->scratch);
        else if (*machine->scratch_type)
            findings_add(findings, warning, fix,
                         "the scratch folder %s is on %s, so its files cross the network",
                         machine->scratch, machine->scratch_type);
    }
}
