/* The limits on a rank's host memory, and its share of them. Nothing here talks to other ranks. */
#ifndef GDRT_RUNTIME_CEILINGS_H
#define GDRT_RUNTIME_CEILINGS_H

#include <stdbool.h>
#include <stdint.h>

enum { CEILINGS_MAX = 16, CEILING_NAME_SIZE = 120 };

typedef enum ceiling_scope { CEILING_NODE, CEILING_CGROUP, CEILING_PROCESS } ceiling_scope_t;

typedef struct ceiling {
    uint64_t bytes;
    ceiling_scope_t scope;
    uint64_t device, inode; /* of a cgroup's folder; its path differs between containers */
    char name[CEILING_NAME_SIZE];
} ceiling_t;

/* It holds no pointers, so ranks can exchange it as bytes. */
typedef struct ceilings {
    uint64_t node_bytes;
    uint64_t own_bytes;  /* that the process has taken so far */
    uint32_t n_launched; /* processes on this node, as the launcher has it; 0 if it does not say */
    uint32_t count;      /* at least 1 */
    ceiling_t items[CEILINGS_MAX];
} ceilings_t;

/* Reads /proc and the cgroups under `root`, which is "" but in tests. `environment` may be NULL.
 * What cannot be read or understood is no limit. */
void ceilings_find(const char *root, char *const *environment, ceilings_t *ceilings);

typedef struct share {
    uint64_t bytes;
    char origin[CEILING_NAME_SIZE + 64]; /* "4 GiB by SLURM_MEM_PER_NODE, for 4 ranks" */
} share_t;

/* The least that any of its ceilings leaves to one of a node's `count` ranks. */
share_t ceilings_share(const ceilings_t *node, uint32_t count, uint32_t rank);

/* For cgroups.c. When there is no more room, the highest goes. */
void ceilings_add(ceilings_t *ceilings, const ceiling_t *ceiling);
/* The number that follows `label` on the first line that starts with it. */
bool ceilings_read(const char *folder, const char *file, const char *label, uint64_t *number);

/* cgroups.c. Adds the limits of this process's cgroups, and of their ancestors. */
void cgroups_find_ceilings(const char *root, ceilings_t *ceilings);

#endif
