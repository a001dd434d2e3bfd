/* MPI's side of a group, for the files that deal with the application's communicators. */
#ifndef GDRT_RUNTIME_COMMUNICATORS_H
#define GDRT_RUNTIME_COMMUNICATORS_H

#include "runtime/group.h"

#include <mpi.h>

enum { QUARANTINED_COMMS = 64 };

struct gang_comm {
    MPI_Comm comm;
};

struct communicators {
    MPI_Comm job, node;
    bool started_here;
    struct gang_comm gang; /* a worker is in one gang at a time */
    /* Each keeps the context of a gang that has failed here from being used again, since MPI would
     * hand that gang's unreceived messages to the next communicator that did. */
    MPI_Request quarantine[QUARANTINED_COMMS];
    size_t n_quarantined; /* ever */
};

/* Fails unless this thread may call MPI now, and that is an intracommunicator. */
bool communicator_check(MPI_Comm comm, fault_t *fault);
/* As group_open, on the ranks of a communicator that has passed that. Fails as group_agree does. */
bool group_open_on(group_t *group, MPI_Comm comm);

#endif
