/* Kinds of task. Every rank registers the same names before the start, in any order.
 * Any thread may register. The status may be ignored: a bad or duplicate kind also fails the next
 * start. Names are copied, and those that start with "gdrt." are reserved. */
#ifndef GDRT_KIND_H
#define GDRT_KIND_H

#include <gdrt/types.h>

/* Returns GDRT_OK, or an error for its futures; see gdrt_task_fail, after which the task fails
 * whatever it returns. No other call's failure fails it, unless its status is returned.
 * GDRT_ERR_TIMEOUT, and a status that no call gave, become GDRT_ERR_TASK. */
typedef gdrt_status_t (*gdrt_task_fn)(gdrt_task_t *task);
typedef gdrt_status_t (*gdrt_setup_fn)(gdrt_task_t *task, void **state);
typedef void (*gdrt_teardown_fn)(void *state);

typedef struct gdrt_kind_desc {
    size_t struct_size;
    const char *name;
    gdrt_task_fn host; /* runs on host workers, and on GPU workers too unless there is `cuda` */
    gdrt_task_fn cuda; /* runs on GPU workers; without `host`, the kind runs only on those */
    /* Runs once on each worker, as the start of the kind's first task there, and may replace the
     * state. What it takes with gdrt_task_alloc lasts until tear-down. If it fails, so does that
     * task, and the next one tries again. */
    gdrt_setup_fn setup;
    /* Runs at shutdown, with the GPU idle, on each worker where the kind was set up or has run. */
    gdrt_teardown_fn teardown;
    void *state; /* for gdrt_task_state */
    /* Change it when the functions come to give other results, so that those which an earlier run
     * has saved are not used; see <gdrt/checkpoint.h>. Every rank must give the same. */
    uint64_t version;
} gdrt_kind_desc_t;

#define GDRT_KIND_DESC(...)                                                                        \
    ((gdrt_kind_desc_t){.struct_size = sizeof(gdrt_kind_desc_t), __VA_ARGS__})

/** Register a kind that has one function, for every worker. */
GDRT_API gdrt_status_t gdrt_register(const char *name, gdrt_task_fn function);

/** Fails with GDRT_ERR_INVALID for a name that is empty, reserved or taken, or with no function. */
GDRT_API gdrt_status_t gdrt_register_kind(const gdrt_kind_desc_t *desc);

/** Not a part of libgdrt: a shared library defines it, and registers its kinds there, so that
 *  `gdrt cluster --load` can use it. Each rank calls it once, before MPI and the job start.
 *  Any status but GDRT_OK fails the start. */
GDRT_API gdrt_status_t gdrt_library_init(void);

#endif
