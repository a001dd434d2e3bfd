/* The flags that every benchmark takes, and the settings that they make. */
#ifndef GDRT_BENCH_OPTIONS_H
#define GDRT_BENCH_OPTIONS_H

#include "terminal/flags.h"

/* Text that was not given is NULL. */
typedef struct options {
    uint64_t runs, warmup_runs, seed;
    bool json, markdown;
    bool connect_first;
    bool leave_pool_alone;
    const char *worker_type, *protocol, *interface;
    const char *pool_size, *device_memory_limit, *host_memory_limit;
    const char *scheduler_address, *scheduler_file;
} options_t;

/* Reads a benchmark's own flags and the common ones, and configures the runtime to match.
 * Returns false if the process should instead exit with `*status`: after help, or a refusal. */
bool options_read(options_t *options, const flag_t *own_flags, const char *about, int argc,
                  char **argv, int *status);
/* The same for a benchmark that takes --scheduler-file. */
bool options_read_or_attach(options_t *options, const flag_t *own_flags, const char *about,
                            int argc, char **argv, int *status);

#endif
