/* The file that publishes a job: all that another process needs to join it or attach to it.
 * docs/scheduler-file.md gives the format. */
#ifndef GDRT_RUNTIME_SCHEDULER_FILE_H
#define GDRT_RUNTIME_SCHEDULER_FILE_H

#include "base/fault.h"

enum {
    SCHEDULER_FILE_MAX = 64 << 10,
    SCHEDULER_ADDRESS_MAX = 16 << 10,
    SCHEDULER_TOKEN_SIZE = 16,
    SCHEDULER_NOTE_SIZE = 256,
};

typedef struct scheduler_file {
    uint32_t protocol; /* for the reader to compare with its own */
    uint64_t job_id;
    unsigned char token[SCHEDULER_TOKEN_SIZE];
    uint32_t address_size;
    unsigned char address[SCHEDULER_ADDRESS_MAX]; /* rank 0's, for UCX */

    /* These only help to explain a stale file, and are zero or "" where they are not known. */
    char host[SCHEDULER_NOTE_SIZE];
    uint64_t pid;
    uint64_t started; /* in seconds since 1970 */
    char batch_job[SCHEDULER_NOTE_SIZE];
} scheduler_file_t;

/* Fills in the second group, for this process. */
void scheduler_file_sign(scheduler_file_t *file);

typedef struct scheduler_origin {
    char text[3 * SCHEDULER_NOTE_SIZE];
} scheduler_origin_t;

/* "process 4242 on node1, in batch job 77, at 2025-03-01 12:00:00 UTC" */
scheduler_origin_t scheduler_file_origin(const scheduler_file_t *file);

typedef enum scheduler_file_state {
    SCHEDULER_FILE_SOUND,
    SCHEDULER_FILE_MISSING,
    SCHEDULER_FILE_UNFINISHED, /* empty or cut short, as while it is being copied */
    SCHEDULER_FILE_UNUSABLE,   /* waiting will not help */
} scheduler_file_state_t;

/* These two are pure. The first returns the size. Unless the file is sound, the second sets a fault
 * whose text follows the file's name: "is empty". */
size_t scheduler_file_encode(const scheduler_file_t *file, char text[SCHEDULER_FILE_MAX]);
scheduler_file_state_t scheduler_file_decode(const void *text, size_t size, scheduler_file_t *file,
                                             fault_t *fault);
/* Whether it is, or could be the start of, a scheduler file of any version. */
bool scheduler_file_has_heading(const void *text, size_t size);

/* Unless the file is sound, sets a fault that names it. It does not wait, and may be polled. */
scheduler_file_state_t scheduler_file_read(const char *path, scheduler_file_t *file,
                                           fault_t *fault);
/* Atomically, with mode 0600. It replaces any job's scheduler file, but no file of another sort. */
bool scheduler_file_write(const char *path, const scheduler_file_t *file, fault_t *fault);
/* Unless it has become another job's. */
void scheduler_file_remove(const char *path, uint64_t job_id);

#endif
