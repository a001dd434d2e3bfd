/* The contract between the stand-in runtime and translated kernels.
 *
 * A kernel is a function that advances one thread until it has to wait for others. The thread's
 * registers live in its frame, so no thread needs a stack of its own. */
#ifndef EMULATOR_KERNEL_ABI_H
#define EMULATOR_KERNEL_ABI_H

#include <stdbool.h>
#include <stdint.h>

enum { WARP_SIZE = 32, GRANULE_BITS = 16 };

typedef enum access { ACCESS_READ, ACCESS_WRITE, ACCESS_KINDS } access_t;

/* Device memory is described in granules. No two allocations share one. */
typedef struct granule {
    uint64_t begin, end; /* the allocation that lies here, as arena offsets; zero if none does */
    uint32_t watchers[ACCESS_KINDS]; /* transfers that may object to each kind of access */
} granule_t;

typedef struct arena {
    uint64_t base; /* device pointers lie here, where the host cannot read or write */
    uint64_t size;
    uint8_t *alias; /* their bytes lie here */
    granule_t *granules;
} arena_t;

typedef enum thread_state {
    THREAD_READY,
    THREAD_DONE,
    THREAD_AT_BARRIER,
    /* The rest wait for the other lanes of a warp. */
    WARP_ACTIVE_MASK,
    WARP_SYNC,
    WARP_BALLOT,
    WARP_ALL,
    WARP_ANY,
    WARP_UNIFORM,
    WARP_MATCH_ANY,
    WARP_MATCH_ALL,
    WARP_SHUFFLE,
    WARP_ADD,
    WARP_MIN,
    WARP_MAX,
    WARP_AND,
    WARP_OR,
    WARP_XOR,
} thread_state_t;

typedef enum kernel_fault {
    FAULT_MISALIGNED,
    FAULT_GLOBAL,
    FAULT_PAGEABLE,
    FAULT_PEER,
    FAULT_SHARED,
    FAULT_LOCAL,
    FAULT_PARAM,
    FAULT_MASK,
    FAULT_DEADLOCK,
    FAULT_TRAP,
    FAULT_ASSERT,
} kernel_fault_t;

typedef struct thread thread_t;

/* What the threads of one launch share. `line` is always a line of the module's PTX. */
typedef struct grid {
    uint32_t ntid[3], nctaid[3];
    uint32_t shared_size, dynamic_shared_size;
    uint8_t *params;
    uint32_t params_size;
    const uint64_t *variables; /* the address of each of the module's variables */
    arena_t arena;

    /* Decides on an access that is not plainly inside an allocation. */
    void *(*resolve)(thread_t *thread, uint64_t address, uint32_t size, access_t access, int line);
    /* Ends the launch, and does not return. */
    void (*fault)(thread_t *thread, kernel_fault_t kind, uint64_t address, int line);
    bool (*should_preempt)(thread_t *thread);
    int (*print)(thread_t *thread, uint64_t format, uint64_t arguments, int line);
} grid_t;

struct thread {
    thread_state_t state;
    uint32_t resume_at;
    int line; /* where it waits */
    uint32_t lane, warp;
    uint32_t tid[3], ctaid[3];
    uint32_t members; /* a warp collective's mask, or a barrier's thread count (0: all) */
    uint32_t target;  /* the lane that a shuffle reads, or a barrier's number */
    bool target_in_range;
    uint64_t in, out; /* what the thread brings to a collective, and what it gets */
    grid_t *grid;
    uint8_t *shared;
    uint8_t *frame; /* local memory, then registers */
    uint32_t local_size;
};

/* Generic addresses say in their top byte which space they point into. */
#define WINDOW_MASK UINT64_C(0xff00000000000000)
#define WINDOW_SHARED UINT64_C(0x7100000000000000)
#define WINDOW_LOCAL UINT64_C(0x7200000000000000)
#define WINDOW_PARAM UINT64_C(0x7300000000000000)

typedef struct param {
    uint32_t offset, size;
} param_t;

/* Exported by a translated kernel as `ptx_kernel`. */
typedef struct kernel {
    const char *name;
    void (*step)(thread_t *thread);
    uint32_t frame_size, local_size;
    uint32_t static_shared_size, dynamic_shared_offset;
    uint32_t max_threads;
    bool uses_variables;
    uint32_t params_size, n_params;
    const param_t *params;
} kernel_t;

typedef struct variable {
    const char *name;
    uint64_t size, initial_size; /* bytes past the initial ones are zero */
    const uint8_t *initial;
} variable_t;

/* The address of variable `target` is added to the 8 bytes at `offset` in variable `holder`. */
typedef struct relocation {
    uint32_t holder, offset, target;
} relocation_t;

/* A module's __device__ and __constant__ variables, exported as `ptx_variables`. */
typedef struct variables {
    uint32_t count, n_relocations;
    const variable_t *list;
    const relocation_t *relocations;
} variables_t;

#endif
