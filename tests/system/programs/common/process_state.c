#include "process_state.h"

#include "pattern.h"

#include <dirent.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

process_state_t process_observe(void)
{
    process_state_t state = {.n_descriptors = count_entries("/proc/self/fd"),
                             .n_threads = count_entries("/proc/self/task")};
    for (char **entry = environ; *entry; entry++)
        for (const char *c = *entry; *c; c++)
            state.environment_hash = scramble(state.environment_hash + (unsigned char)*c);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number <= LAST_STANDARD_SIGNAL; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        state.handlers[number] = action.sa_handler;
        state.blocked[number] = sigismember(&blocked, number);
    }
    sched_getaffinity(0, sizeof state.cpus, &state.cpus);
    syscall(SYS_get_mempolicy, &state.memory_policy, NULL, 0UL, NULL, 0UL);
    getrlimit(RLIMIT_NOFILE, &state.open_files);
    return state;
}

const char *process_change(const process_state_t *before, const process_state_t *after)
{
    if (after->environment_hash != before->environment_hash)
        return "the environment has changed";
    for (int number = 1; number <= LAST_STANDARD_SIGNAL; number++) {
        if (after->handlers[number] != before->handlers[number])
            return "a signal handler has changed";
        if (after->blocked[number] != before->blocked[number])
            return "the signal mask has changed";
    }
    if (after->open_files.rlim_cur != before->open_files.rlim_cur)
        return "the limit on open files has changed";
    if (after->memory_policy != before->memory_policy)
        return "the memory policy has changed";
    return CPU_EQUAL(&after->cpus, &before->cpus) ? NULL : "the CPU mask has changed";
}
