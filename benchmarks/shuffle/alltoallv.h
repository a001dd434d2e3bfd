/* The same exchange through MPI_Alltoallv, called from one task on each worker. It reads the same
 * pool buffers as the shuffle and receives into the same pool; on GPU workers, into the host's. */
#ifndef GDRT_BENCH_SHUFFLE_ALLTOALLV_H
#define GDRT_BENCH_SHUFFLE_ALLTOALLV_H

#include "harness/futures.h"
#include "harness/samples.h"
#include "shuffle/pattern.h"

typedef enum own_piece { OWN_PIECE_COPIED, OWN_PIECE_LEFT_OUT } own_piece_t;

/* Every rank calls these around gdrt_main, which then leaves MPI to us. */
void alltoallv_start_mpi(int *argc, char ***argv);
void alltoallv_stop_mpi(void);

/* The rest is for the driver, and prints why it failed. */

bool alltoallv_is_possible(const pattern_t *pattern);

/* Adds the slowest worker's time in MPI_Alltoallv, from a barrier on, and checks every byte.
 * The buffers must be ready. */
bool alltoallv_time(gdrt_t *rt, const pattern_t *pattern, const futures_t *buffers,
                    own_piece_t own_piece, samples_t *seconds);

#endif
