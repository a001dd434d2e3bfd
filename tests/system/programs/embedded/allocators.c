/* The application's allocators in place of the pools. */
#include "gpu.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_BLOCKS = 1024, SIZE = 40 * KIB };

typedef struct block {
    uint8_t *start;
    size_t size, offset; /* of `start` in its allocation */
} block_t;

typedef struct ledger {
    gdrt_memory_t memory;
    block_t blocks[MOST_BLOCKS];
    size_t n_blocks;
    atomic_bool refuses;
    atomic_size_t offset;
} ledger_t;

static ledger_t ledgers[] = {{.memory = GDRT_MEMORY_HOST}, {.memory = GDRT_MEMORY_DEVICE}};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(void *) last_taken;

static void *lend(void *state, size_t size)
{
    ledger_t *ledger = state;
    if (ledger->refuses)
        return NULL;
    const size_t offset = ledger->offset;
    uint8_t *start = (uint8_t *)memory_new(size + offset, ledger->memory) + offset;
    pthread_mutex_lock(&lock);
    assert_true(ledger->n_blocks < MOST_BLOCKS);
    ledger->blocks[ledger->n_blocks++] = (block_t){start, size, offset};
    pthread_mutex_unlock(&lock);
    return start;
}

/* Under the lock. */
static block_t *block_around(ledger_t *ledger, const uint8_t *address)
{
    for (block_t *block = ledger->blocks; block < ledger->blocks + ledger->n_blocks; block++)
        if (address == block->start || (uintptr_t)address - (uintptr_t)block->start < block->size)
            return block;
    return NULL;
}

static void take_back(void *state, void *start, size_t size)
{
    ledger_t *ledger = state;
    pthread_mutex_lock(&lock);
    block_t *entry = block_around(ledger, start);
    assert_true(entry && entry->start == start && entry->size == size);
    uint8_t *allocation = entry->start - entry->offset;
    *entry = ledger->blocks[--ledger->n_blocks];
    pthread_mutex_unlock(&lock);
    memory_free(allocation, ledger->memory);
}

static bool is_lent(gdrt_memory_t memory, const void *address)
{
    pthread_mutex_lock(&lock);
    const bool found = block_around(&ledgers[memory], address) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

static gdrt_status_t take_output(gdrt_task_t *task)
{
    const gdrt_memory_t *memory = gdrt_task_args(task);
    void *bytes;
    TRY(gdrt_task_output(task, 0, *memory, SIZE, &bytes));
    fill_memory(task, bytes, pattern_of(1, SIZE), *memory);
    last_taken = bytes;
    return GDRT_OK;
}

static gdrt_status_t use_late(gdrt_task_t *task)
{
    void *bytes;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, SIZE, &bytes));
    stall_stream(task, gdrt_task_args(task));
    fill_memory(task, bytes, pattern_of(1, SIZE), GDRT_MEMORY_DEVICE);
    last_taken = bytes;
    return gdrt_task_free(task, bytes);
}

static void register_kinds(void)
{
    gdrt_register("take_output", take_output);
    gdrt_register("use_late", use_late);
}

static void start_with_ledgers(const char *layout)
{
    gdrt_allocator_t allocators[COUNT_OF(ledgers)];
    for (EACH_MEMORY(memory))
        allocators[memory] =
            GDRT_ALLOCATOR(.allocate = lend, .release = take_back, .state = &ledgers[memory]);
    start_with(&GDRT_START_DESC(.role = role_in(layout, rank), .host_allocator = &allocators[0],
                                .device_allocator = has_gpu() ? &allocators[1] : NULL));
    explicit_bzero(allocators, sizeof allocators); /* they were copied */
}

static void stop_with_nothing_lent(void)
{
    stop();
    for (EACH_MEMORY(memory))
        assert_int_equal(ledgers[memory].n_blocks, 0);
}

static gdrt_future_t *submit_take(gdrt_memory_t memory)
{
    return submit_one(rt, "take_output", here(), NULL, &memory, sizeof memory);
}

TEST(a_result_is_a_block_of_the_allocator_until_it_is_released)
{
    start_with_ledgers("h");
    for (EACH_OWN_MEMORY(memory)) {
        begin_phase();
        gdrt_future_t *result = submit_take(memory);
        assert_finishes(submit_verify(rt, elsewhere(), result, pattern_of(1, SIZE)));
        end_phase();
        assert_true(is_lent(memory, last_taken));
        gdrt_release(result);
        assert_eventually(!is_lent(memory, last_taken));
    }
    stop_with_nothing_lent();
}

TEST(the_stop_gives_back_even_the_blocks_of_futures_that_are_still_held)
{
    const pattern_t pattern = pattern_of(2, MIB + 1);
    uint8_t *bytes = allocate(pattern.size, 1);
    pattern_fill(pattern, bytes);
    start_with_ledgers("ch");
    do_some_work();
    begin_phase();
    gdrt_future_t *held[] = {gdrt_put(rt, bytes, pattern.size),
                             gdrt_broadcast(rt, bytes, pattern.size),
                             submit_make(rt, elsewhere(), pattern, GDRT_MEMORY_DEVICE)};
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        assert_finishes(submit_verify(rt, ANY_WORKER, held[i], pattern));
        assert_pattern(held[i], pattern);
    }
    stop_with_nothing_lent();
    gdrt_release_all(held, COUNT_OF(held));
    free(bytes);
}

static void assert_take_fails(gdrt_memory_t memory, gdrt_status_t status, const char *text)
{
    gdrt_future_t *result = submit_take(memory);
    assert_fails(gdrt_wait(result, PATIENCE_SECONDS), status, text);
    gdrt_release(result);
}

TEST(a_refusal_fails_only_its_task)
{
    start_with_ledgers("h");
    begin_phase();
    for (EACH_OWN_MEMORY(memory)) {
        ledgers[memory].refuses = true;
        assert_take_fails(memory, GDRT_ERR_MEMORY, "allocator");
        ledgers[memory].refuses = false;
        assert_finishes(submit_take(memory));
    }
    stop_with_nothing_lent();
}

TEST(a_host_block_may_lie_anywhere_but_a_misaligned_device_block_fails_its_task)
{
    start_with_ledgers("h");
    begin_phase();
    ledgers[GDRT_MEMORY_HOST].offset = 1;
    assert_finishes(submit_take(GDRT_MEMORY_HOST));
    assert_int_equal((uintptr_t)last_taken % _Alignof(max_align_t), 0);
    ledgers[GDRT_MEMORY_HOST].offset = 0;
    if (has_gpu()) {
        ledgers[GDRT_MEMORY_DEVICE].offset = 128;
        assert_take_fails(GDRT_MEMORY_DEVICE, GDRT_ERR_INVALID, "aligned");
        ledgers[GDRT_MEMORY_DEVICE].offset = 0;
        assert_finishes(submit_take(GDRT_MEMORY_DEVICE));
    }
    stop_with_nothing_lent();
}

TEST(a_block_is_not_given_back_while_a_stream_uses_it)
{
    SKIP_IF(!has_gpu(), "host workers have no streams");
    const char *resume = flag("resume", rank);
    stream_free(stream_new());
    start_with_ledgers("h");
    begin_phase();
    last_taken = NULL;
    gdrt_future_t *user = submit_one(rt, "use_late", here(), NULL, resume, strlen(resume) + 1);
    assert_eventually(gdrt_wait(user, A_MOMENT) == GDRT_ERR_TIMEOUT && last_taken);
    assert_true(is_lent(GDRT_MEMORY_DEVICE, last_taken));
    flag_raise(resume);
    assert_finishes(user);
    assert_eventually(!is_lent(GDRT_MEMORY_DEVICE, last_taken));
    stop_with_nothing_lent();
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(a_result_is_a_block_of_the_allocator_until_it_is_released),
    cmocka_unit_test(the_stop_gives_back_even_the_blocks_of_futures_that_are_still_held),
    cmocka_unit_test(a_refusal_fails_only_its_task),
    cmocka_unit_test(a_host_block_may_lie_anywhere_but_a_misaligned_device_block_fails_its_task),
    cmocka_unit_test(a_block_is_not_given_back_while_a_stream_uses_it),
};

const suite_t allocator_suite = {"allocators", tests, COUNT_OF(tests), register_kinds};
