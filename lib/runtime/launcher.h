/* What the environment says about how this process was started. */
#ifndef GDRT_RUNTIME_LAUNCHER_H
#define GDRT_RUNTIME_LAUNCHER_H

#include <stdbool.h>

/* Whether there is a launcher that this MPI can talk to. Call it before MPI has started. */
bool launcher_is_usable(void);

/* For a rank that finds itself alone: false, with the cause logged once, if srun started more. */
bool launcher_meant_one_rank(void);

/* How many processes the launcher says it has started, whatever MPI makes of them; 0 if unknown. */
long launcher_process_count(bool *is_srun);

/* Whether this rank's stderr ends up on a terminal, though it is a pipe. That can be told only of
 * an mpirun on this node. */
bool launcher_shows_stderr(void);

#endif
