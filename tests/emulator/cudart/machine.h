/* The emulated machine, as the environment describes it. */
#ifndef EMULATOR_MACHINE_H
#define EMULATOR_MACHINE_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_GPUS = 16, MAX_MEMORY_MB = 128 << 10 };

/* An A100's limits, but few multiprocessors, so that grids sized by their number stay small. */
enum {
    COMPUTE_MAJOR = 8,
    COMPUTE_MINOR = 0,
    MULTIPROCESSORS = 4,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_Z = 64,
    MAX_GRID_YZ = 65535,
    MAX_MULTIPROCESSOR_THREADS = 2048,
    MAX_MULTIPROCESSOR_BLOCKS = 32,
    DEFAULT_SHARED_BYTES = 48 << 10,
    OPT_IN_SHARED_BYTES = 163 << 10,
    RESERVED_SHARED_BYTES = 1 << 10,
    MULTIPROCESSOR_SHARED_BYTES = OPT_IN_SHARED_BYTES + RESERVED_SHARED_BYTES,
    GREATEST_PRIORITY = -5,
};

typedef struct card {
    unsigned domain, bus, slot;
    char bus_id[16]; /* in upper case, as CUDA gives it */
    uint8_t uuid[16];
} card_t;

typedef struct machine {
    cudaError_t error; /* what every call fails with, if the driver cannot start */
    int n_visible;
    card_t visible[MAX_GPUS]; /* by ordinal */
    size_t memory_bytes;      /* of each card */
    uint64_t seed;            /* 0: threads run in order */
    bool refuses_overlap;     /* of a kernel with the one before it in its stream */
} machine_t;

/* Reads the environment on the first call. */
const machine_t *machine(void);

bool card_parse_bus_id(card_t *card, const char *text);

#endif
