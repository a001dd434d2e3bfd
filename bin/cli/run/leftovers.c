#include "cli/run/supervisor.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/group.h"
#include "store/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define ORPHAN_PATIENCE (2 * SECOND)

static char read_status(pid_t pid, pid_t *parent)
{
    char path[32] = "", text[128] = "";
    text_append(path, sizeof path, "/proc/%d/stat", pid);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return kill(pid, 0) == 0 ? '?' : 0;
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    if (!name_end || strlen(name_end) < strlen(") S 1"))
        return 0;
    *parent = (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
    return name_end[2];
}

char process_state(pid_t pid)
{
    pid_t parent;
    return read_status(pid, &parent);
}

static bool is_spared(const supervisor_t *supervisor, pid_t pid)
{
    for (size_t i = 0; i < supervisor->n_spared; i++)
        if (supervisor->spared[i] == pid)
            return true;
    return false;
}

static size_t list_children(const supervisor_t *supervisor, pid_t children[MOST_SPARED])
{
    size_t count = 0;
    siginfo_t ignored;
    const bool has_any = waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
    DIR *listing = has_any ? opendir("/proc") : NULL;
    if (!listing)
        return 0;
    for (const struct dirent *entry; count < MOST_SPARED && (entry = readdir(listing));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        pid_t parent = 0;
        if (pid > 0 && read_status(pid, &parent) && parent == getpid() &&
            !is_spared(supervisor, pid))
            children[count++] = pid;
    }
    closedir(listing);
    return count;
}

void leftovers_note_strangers(supervisor_t *supervisor)
{
    supervisor->n_spared = list_children(supervisor, supervisor->spared);
}

/* They would hold the launcher's pipes open, and run beside the task's second attempt. As each
 * dies, its own children come to the supervisor. */
static void kill_orphans(const supervisor_t *supervisor)
{
    const uint64_t deadline = clock_now() + ORPHAN_PATIENCE;
    const struct timespec pause = clock_timespec(10 * MILLISECOND);
    pid_t orphans[MOST_SPARED];
    for (size_t n; (n = list_children(supervisor, orphans)) && clock_now() < deadline;) {
        for (size_t i = 0; i < n; i++)
            kill(orphans[i], SIGKILL);
        nanosleep(&pause, NULL);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}

/* libgdrt and UCX mark a segment for removal just after making it; a death can come between. */
static void remove_segments(const life_t *life)
{
    struct shm_info use;
    const int last = shmctl(0, SHM_INFO, (struct shmid_ds *)&use);
    for (int index = 0; life->last_program && index <= last; index++) {
        struct shmid_ds segment;
        const int id = shmctl(index, SHM_STAT, &segment);
        if (id >= 0 && segment.shm_cpid == life->last_program && segment.shm_nattch == 0 &&
            segment.shm_perm.__key == IPC_PRIVATE && segment.shm_ctime >= life->began)
            shmctl(id, IPC_RMID, NULL);
    }
}

void leftovers_remove(const supervisor_t *supervisor, const life_t *life)
{
    kill_orphans(supervisor);
    remove_segments(life);
}

void leftovers_sweep_scratch(const supervisor_t *supervisor)
{
    char host[HOST_NAME_SIZE] = "unknown";
    gethostname(host, sizeof host - 1);
    folder_t *folder = folder_new(supervisor->record.scratch, host, 0);
    if (folder)
        folder_sweep(folder);
    folder_free(folder);
}
