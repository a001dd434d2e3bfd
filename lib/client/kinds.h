/* The kinds of task that a runtime knows. They are sorted by name, so ranks that have registered
 * the same names agree on their numbers. */
#ifndef GDRT_CLIENT_KINDS_H
#define GDRT_CLIENT_KINDS_H

#include "base/fault.h"
#include "wire/messages.h"

#include <gdrt/kind.h>

typedef struct kind {
    const char *name;
    gdrt_task_fn host, cuda;
    gdrt_setup_fn setup;
    gdrt_teardown_fn teardown;
    void *state;
    uint64_t version;
    pinning_t pin;
    bool output_varies; /* rightly, from one run of a task to the next */
    bool is_own;        /* the library's */
} kind_t;

typedef struct kinds {
    kind_t *items;
    uint32_t count;
} kinds_t;

/* Copies what has been registered, along with the library's own kinds. Fails on a duplicate, or if
 * a call to gdrt_register has failed since the last copy. Free `items` with free(). */
bool kinds_snapshot(kinds_t *kinds, const kind_t *own, size_t n_own, fault_t *fault);
size_t kinds_registered(void);
/* Makes the next copy fail so. */
void kinds_fail_next_start(const fault_t *fault);

/* `name` may be NULL. A failure suggests the nearest name. */
bool kinds_find(const kinds_t *kinds, const char *name, uint32_t *number, fault_t *fault);

#endif
