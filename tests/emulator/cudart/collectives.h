/* Completes what threads do together, once all who take part have arrived. */
#ifndef EMULATOR_COLLECTIVES_H
#define EMULATOR_COLLECTIVES_H

#include "kernel_abi.h"

/* True if any lane was released. */
bool warp_complete_collectives(thread_t *lanes, uint32_t n_lanes);
/* False once every thread is done. Faults if none can ever go on. */
bool block_complete_barriers(thread_t *threads, uint32_t n_threads);

#endif
