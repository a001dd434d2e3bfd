/* Runs one launch on the calling thread.
 *
 * Each warp runs as far ahead of the others as its barriers allow, which is what exposes a missing
 * one. With a seed, several blocks are in flight and threads are interleaved at random. */
#ifndef EMULATOR_GRID_H
#define EMULATOR_GRID_H

#include "kernel_abi.h"
#include "stream.h"

typedef struct launch {
    work_t work;
    const kernel_t *kernel;
    dim3 grid, block;
    size_t dynamic_shared_size;
    uint8_t *params;
    const uint64_t *variables;
} launch_t;

cudaError_t grid_run(const launch_t *launch);

static inline uint64_t volume(dim3 shape)
{
    return (uint64_t)shape.x * shape.y * shape.z;
}

#endif
