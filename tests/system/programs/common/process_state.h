/* What a library must leave as it found it in its caller's process. */
#ifndef GDRT_TESTS_SYSTEM_PROCESS_STATE_H
#define GDRT_TESTS_SYSTEM_PROCESS_STATE_H

#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>

enum { LAST_STANDARD_SIGNAL = 31 };

typedef struct process_state {
    uint64_t environment_hash;
    void (*handlers[LAST_STANDARD_SIGNAL + 1])(int);
    int blocked[LAST_STANDARD_SIGNAL + 1];
    cpu_set_t cpus;
    int memory_policy;
    struct rlimit open_files;
    int n_descriptors, n_threads;
} process_state_t;

/* Masks and the policy are the calling thread's. */
process_state_t process_observe(void);

/* What differs, in words, or NULL. The counts are not compared: libraries keep some for good. */
const char *process_change(const process_state_t *before, const process_state_t *after);

#endif
