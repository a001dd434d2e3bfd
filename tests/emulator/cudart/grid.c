#include "grid.h"

#include "collectives.h"
#include "device_memory.h"
#include "device_printf.h"
#include "host_memory.h"
#include "machine.h"
#include "support.h"
#include "watch.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum { SEEDED_BLOCKS_IN_FLIGHT = 4, PREEMPT_ONE_IN = 4 };

static const struct {
    cudaError_t error;
    const char *text;
} faults[] = {
    [FAULT_MISALIGNED] = {cudaErrorMisalignedAddress, "misaligned access"},
    [FAULT_GLOBAL] = {cudaErrorIllegalAddress, "access out of bounds or after free"},
    [FAULT_PAGEABLE] = {cudaErrorIllegalAddress, "access to pageable host memory"},
    [FAULT_PEER] = {cudaErrorIllegalAddress, "access to another device's memory"},
    [FAULT_SHARED] = {cudaErrorIllegalAddress, "shared memory out of bounds or misaligned"},
    [FAULT_LOCAL] = {cudaErrorIllegalAddress, "local memory out of bounds or misaligned"},
    [FAULT_PARAM] = {cudaErrorIllegalAddress, "parameter out of bounds or misaligned"},
    [FAULT_MASK] = {cudaErrorLaunchFailure, "a lane is missing from its own mask"},
    [FAULT_DEADLOCK] = {cudaErrorLaunchFailure, "deadlock at a barrier or warp collective"},
    [FAULT_TRAP] = {cudaErrorLaunchFailure, "trap"},
    [FAULT_ASSERT] = {cudaErrorAssert, "failed assertion"},
};

typedef struct block {
    bool is_running;
    thread_t *threads;
    uint8_t *frames, *shared;
} block_t;

typedef struct run {
    grid_t grid; /* first, so that a thread leads back here */
    const launch_t *launch;
    uint32_t block_size;
    block_t blocks[SEEDED_BLOCKS_IN_FLIGHT];
    uint32_t n_blocks;
    bool is_seeded;
    uint64_t random;
    host_range_t last_host_range;
    cudaError_t error;
    jmp_buf on_fault;
} run_t;

static run_t *run_of(const thread_t *thread)
{
    return (run_t *)thread->grid;
}

/* Always 0 without a seed. */
static uint32_t random_below(run_t *run, uint32_t limit)
{
    if (!run->is_seeded)
        return 0;
    run->random = run->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((run->random >> 32) * limit >> 32);
}

static bool should_preempt(thread_t *thread)
{
    return random_below(run_of(thread), PREEMPT_ONE_IN) == 1;
}

static _Noreturn void fault(thread_t *thread, kernel_fault_t kind, uint64_t address, int line)
{
    run_t *run = run_of(thread);
    complain("%s (0x%" PRIx64 ") in block (%u,%u,%u), thread (%u,%u,%u), PTX line %d of %s",
             faults[kind].text, address, thread->ctaid[0], thread->ctaid[1], thread->ctaid[2],
             thread->tid[0], thread->tid[1], thread->tid[2], line, run->launch->kernel->name);
    run->error = faults[kind].error;
    longjmp(run->on_fault, 1);
}

static void *resolve(thread_t *thread, uint64_t address, uint32_t size, access_t access, int line)
{
    run_t *run = run_of(thread);
    void *pointer = pointer_to(address);
    if (address % size != 0)
        fault(thread, FAULT_MISALIGNED, address, line);
    int owner = device_memory_owner(pointer);
    if (owner < 0) {
        if (!host_range_holds(&run->last_host_range, pointer, size) &&
            !host_memory_find(pointer, size, &run->last_host_range))
            fault(thread, FAULT_PAGEABLE, address, line);
        return pointer;
    }
    if (owner != run->launch->work.device)
        fault(thread, FAULT_PEER, address, line);
    void *bytes = device_memory_alias(pointer, size);
    if (!bytes)
        fault(thread, FAULT_GLOBAL, address, line);
    watch_check(pointer, size, access, run->launch->work.serial, run->launch->kernel->name);
    return bytes;
}

static void set_coordinates(uint32_t coordinates[3], uint64_t index, dim3 shape)
{
    coordinates[0] = (uint32_t)(index % shape.x);
    coordinates[1] = (uint32_t)(index / shape.x % shape.y);
    coordinates[2] = (uint32_t)(index / shape.x / shape.y);
}

static void create_block(run_t *run, block_t *block)
{
    const kernel_t *kernel = run->launch->kernel;
    size_t frames_size = (size_t)run->block_size * kernel->frame_size;
    block->threads = allocate_zeroed(run->block_size * sizeof *block->threads);
    block->frames = memset(allocate_zeroed(frames_size), POISON, frames_size);
    block->shared = allocate_zeroed(run->grid.shared_size);
    for (uint32_t i = 0; i < run->block_size; i++) {
        block->threads[i] = (thread_t){
            .lane = i % WARP_SIZE,
            .warp = i / WARP_SIZE,
            .grid = &run->grid,
            .shared = block->shared,
            .frame = block->frames + (size_t)i * kernel->frame_size,
            .local_size = kernel->local_size,
        };
        set_coordinates(block->threads[i].tid, i, run->launch->block);
    }
}

static void start_block(run_t *run, block_t *block, uint64_t index)
{
    uint32_t ctaid[3];
    set_coordinates(ctaid, index, run->launch->grid);
    memset(block->shared, POISON, run->grid.shared_size);
    for (uint32_t i = 0; i < run->block_size; i++) {
        block->threads[i].state = THREAD_READY;
        block->threads[i].resume_at = 0;
        memcpy(block->threads[i].ctaid, ctaid, sizeof ctaid);
    }
    block->is_running = true;
}

static void advance_warp(run_t *run, thread_t *lanes, uint32_t n_lanes)
{
    void (*step)(thread_t *) = run->launch->kernel->step;
    do {
        uint32_t scramble = random_below(run, WARP_SIZE);
        for (uint32_t i = 0; i < WARP_SIZE; i++) {
            uint32_t lane = i ^ scramble;
            if (lane < n_lanes && lanes[lane].state == THREAD_READY)
                step(&lanes[lane]);
        }
    } while (warp_complete_collectives(lanes, n_lanes));
}

/* Gives each warp one turn. */
static void advance_block(run_t *run, block_t *block)
{
    uint32_t n_warps = (run->block_size + WARP_SIZE - 1) / WARP_SIZE;
    uint32_t first_warp = random_below(run, n_warps);
    for (uint32_t i = 0; i < n_warps; i++) {
        uint32_t first = (first_warp + i) % n_warps * WARP_SIZE;
        uint32_t remaining = run->block_size - first;
        advance_warp(run, block->threads + first, remaining < WARP_SIZE ? remaining : WARP_SIZE);
    }
    block->is_running = block_complete_barriers(block->threads, run->block_size);
}

/* Blocks start in order, as on a GPU: scans that look back at earlier blocks rely on it. */
static void run_blocks(run_t *run)
{
    uint64_t total = volume(run->launch->grid);
    uint64_t started = 0;
    for (uint64_t finished = 0; finished < total;) {
        block_t *block = &run->blocks[random_below(run, run->n_blocks)];
        if (!block->is_running && started < total)
            start_block(run, block, started++);
        if (block->is_running) {
            advance_block(run, block);
            finished += !block->is_running;
        }
    }
}

static grid_t describe_grid(const launch_t *launch)
{
    uint32_t dynamic_size = (uint32_t)launch->dynamic_shared_size;
    return (grid_t){
        .ntid = {launch->block.x, launch->block.y, launch->block.z},
        .nctaid = {launch->grid.x, launch->grid.y, launch->grid.z},
        .shared_size = launch->kernel->dynamic_shared_offset + dynamic_size,
        .dynamic_shared_size = dynamic_size,
        .params = launch->params,
        .params_size = launch->kernel->params_size,
        .variables = launch->variables,
        .arena = *device_memory_arena(launch->work.device),
        .resolve = resolve,
        .fault = fault,
        .should_preempt = should_preempt,
        .print = device_printf,
    };
}

static void run_until_fault(run_t *run)
{
    if (setjmp(run->on_fault) == 0)
        run_blocks(run);
}

cudaError_t grid_run(const launch_t *launch)
{
    uint64_t seed = machine()->seed;
    run_t run = {
        .grid = describe_grid(launch),
        .launch = launch,
        .block_size = (uint32_t)volume(launch->block),
        .n_blocks = seed ? SEEDED_BLOCKS_IN_FLIGHT : 1,
        .is_seeded = seed != 0,
        .random = seed,
    };
    for (uint32_t i = 0; i < run.n_blocks; i++)
        create_block(&run, &run.blocks[i]);
    run_until_fault(&run);
    for (uint32_t i = 0; i < run.n_blocks; i++) {
        free(run.blocks[i].threads);
        free(run.blocks[i].frames);
        free(run.blocks[i].shared);
    }
    return run.error;
}
