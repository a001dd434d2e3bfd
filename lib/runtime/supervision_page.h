/* What `gdrt run` and the process that it supervises agree on.
 *
 * The environment names an abstract Unix socket, which unlike a descriptor gets through any wrapper
 * script. The first process to connect is sent a page of shared memory, and the end of a pipe that
 * closes with the supervisor. While that process lives, others are told that the place is taken.
 * It reports by storing to the page, so it never waits for its supervisor. */
#ifndef GDRT_RUNTIME_SUPERVISION_PAGE_H
#define GDRT_RUNTIME_SUPERVISION_PAGE_H

#include "runtime/supervision.h"

#include <limits.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SUPERVISOR_VARIABLE "_GDRT_SUPERVISOR"
#define SUPERVISOR_HEIR_PREFIX "gdrt-heir-" /* of the socket's name */

/* The one byte of the answer. A new layout of the page takes a new number. */
enum { SUPERVISOR_IS_TAKEN, SUPERVISOR_VERSION = 1 };
enum { SUPERVISOR_PAGE_FD, SUPERVISOR_LIFELINE_FD, SUPERVISOR_FDS };

typedef struct supervision_papers {
    uint64_t size;
    _Alignas(max_align_t) unsigned char data[SUPERVISION_PAPERS_MAX];
} supervision_papers_t;

typedef struct supervision_record {
    uint32_t role; /* supervised_role_t */
    uint32_t is_on_schedulers_node;
    uint64_t liveness_timeout;
    char label[256];
    char schedulers_host[256];
    char scratch[PATH_MAX];
} supervision_record_t;

typedef struct supervision_page {
    /* From the supervisor. */
    uint32_t is_heir, restarts_left;
    /* From the process. */
    _Atomic uint32_t has_enlisted; /* so `record` and `bequest` are whole */
    _Atomic uint32_t ending;
    _Atomic uint64_t pulses;
    supervision_record_t record;
    supervision_papers_t inheritance, bequest;
} supervision_page_t;

/* Returns its length. */
socklen_t supervision_address(const char *name, struct sockaddr_un *address);
/* The process at the other end, or 0 if that is another user's and neither is root. */
pid_t supervision_partner(int socket);

#endif
