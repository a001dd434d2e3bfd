/* gpu_plugin_t and gpu_ops_t. */
#include "fixture.h"
#include "task_kernels.h"

#include <ctype.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

enum { WORDS = 256, BYTES = WORDS * sizeof(uint32_t), THREADS = 4, TRIPS = 100 };

typedef struct buffers {
    uint32_t *sent, *on_device, *received;
} buffers_t;

static buffers_t buffers_make(fixture_t *f)
{
    buffers_t buffers = {
        .sent = f->gpu->allocate(f->device, GPU_SPACE_PINNED, BYTES, &f->fault),
        .on_device = f->gpu->allocate(f->device, GPU_SPACE_DEVICE, BYTES, &f->fault),
        .received = f->gpu->allocate(f->device, GPU_SPACE_PINNED, BYTES, &f->fault),
    };
    assert_true(buffers.sent && buffers.on_device && buffers.received);
    return buffers;
}

static void buffers_free(fixture_t *f, buffers_t buffers)
{
    f->gpu->release(f->device, GPU_SPACE_PINNED, buffers.sent);
    f->gpu->release(f->device, GPU_SPACE_DEVICE, buffers.on_device);
    f->gpu->release(f->device, GPU_SPACE_PINNED, buffers.received);
}

static bool poll_until_done(device_t *device, gpu_stream_t stream, fault_t *fault)
{
    void *event = device->gpu->event_record(device, stream, fault);
    bool reached = false;
    while (event && device->gpu->event_poll(device, event, &reached, fault) && !reached)
        sched_yield();
    device->gpu->event_release(device, event);
    return reached;
}

/* Up one staging stream and down the other, ordered by events alone. */
static bool round_trip(device_t *device, buffers_t buffers, uint32_t first_word)
{
    fault_t fault;
    for (uint32_t i = 0; i < WORDS; i++)
        buffers.sent[i] = first_word + i;
    const gpu_ops_t *gpu = device->gpu;
    return gpu->copy(device, GPU_STREAM_UPLOAD, buffers.on_device, buffers.sent, BYTES, &fault) &&
           poll_until_done(device, GPU_STREAM_UPLOAD, &fault) &&
           gpu->copy(device, GPU_STREAM_DOWNLOAD, buffers.received, buffers.on_device, BYTES,
                     &fault) &&
           poll_until_done(device, GPU_STREAM_DOWNLOAD, &fault) &&
           memcmp(buffers.sent, buffers.received, BYTES) == 0;
}

static void assert_fault(const fault_t *fault, gdrt_status_t status, const char *words)
{
    if (fault->status != status || !strstr(fault->text, words))
        fail_msg("expected status %d and \"%s\", not %d and \"%s\"", status, words, fault->status,
                 fault->text);
}

static void gpus_are_known_by_bus_id_and_uuid(void **state)
{
    fixture_t *f = *state;
    assert_int_equal(f->plugin->version, GPU_PLUGIN_VERSION);
    for (uint32_t i = 0; i < f->n_gpus; i++) {
        char expected[sizeof f->gpus[i].bus_id];
        assert_int_equal(cudaDeviceGetPCIBusId(expected, sizeof expected, (int)i), cudaSuccess);
        for (char *letter = expected; *letter; letter++)
            *letter = (char)tolower(*letter);
        assert_string_equal(f->gpus[i].bus_id, expected);
        if (i > 0)
            assert_memory_not_equal(f->gpus[i].uuid, f->gpus[0].uuid, sizeof f->gpus[i].uuid);
    }
}

static void opening_an_absent_gpu_fails(void **state)
{
    fixture_t *f = *state;
    assert_null(f->plugin->open(GPU_MAX_VISIBLE, &f->fault));
    assert_fault(&f->fault, GDRT_ERR_DEVICE, "open GPU 64");
    assert_fault(&f->fault, GDRT_ERR_DEVICE, "cudaErrorInvalidDevice");
    assert_true(f->gpu->check_launches(f->device, &f->fault));
}

static int current_gpu(void)
{
    int ordinal = -1;
    assert_int_equal(cudaGetDevice(&ordinal), cudaSuccess);
    return ordinal;
}

static void each_call_makes_its_gpu_current(void **state)
{
    fixture_t *f = *state;
    if (f->n_gpus < 2) {
        print_message("needs two GPUs\n");
        skip();
    }
    device_t *second = f->plugin->open(1, &f->fault);
    assert_non_null(second);
    buffers_t buffers = buffers_make(f);
    assert_int_equal(current_gpu(), 0);
    assert_true(f->gpu->make_current(second, &f->fault));
    assert_int_equal(current_gpu(), 1);
    assert_true(round_trip(f->device, buffers, 1));
    assert_int_equal(current_gpu(), 0);
    second->close(second);
    buffers_free(f, buffers);
}

static void blocks_are_aligned(void **state)
{
    fixture_t *f = *state;
    static const size_t sizes[] = {0, 1, 257, 100001};
    enum { COUNT = sizeof sizes / sizeof *sizes };
    for (gpu_space_t space = GPU_SPACE_DEVICE; space <= GPU_SPACE_PINNED; space++) {
        void *blocks[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            blocks[i] = f->gpu->allocate(f->device, space, sizes[i], &f->fault);
            assert_non_null(blocks[i]);
            assert_int_equal((uintptr_t)blocks[i] % KERNEL_ALIGNMENT, 0);
        }
        for (size_t i = 0; i < COUNT; i++)
            f->gpu->release(f->device, space, blocks[i]);
    }
}

static void a_full_gpu_stays_usable(void **state)
{
    fixture_t *f = *state;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    assert_true(f->gpu->memory_info(f->device, &free_bytes, &total_bytes, &f->fault));
    assert_in_range(free_bytes, 1, total_bytes);

    assert_null(f->gpu->allocate(f->device, GPU_SPACE_DEVICE, 2 * total_bytes, &f->fault));
    assert_fault(&f->fault, GDRT_ERR_MEMORY, "cudaErrorMemoryAllocation");
    assert_true(f->gpu->check_launches(f->device, &f->fault));
    assert_true(f->gpu->check_health(f->device, GPU_ASK, &f->fault));
    buffers_t buffers = buffers_make(f);
    assert_true(round_trip(f->device, buffers, 2));
    buffers_free(f, buffers);
}

static void only_the_task_stream_follows_the_default_stream(void **state)
{
    fixture_t *f = *state;
    for (gpu_stream_t which = 0; which < GPU_STREAM_COUNT; which++) {
        unsigned flags = 0;
        assert_int_equal(cudaStreamGetFlags(f->gpu->stream(f->device, which), &flags), cudaSuccess);
        assert_int_equal(flags,
                         which >= GPU_STREAM_TASK ? cudaStreamDefault : cudaStreamNonBlocking);
    }

    buffers_t buffers = buffers_make(f);
    launch_iota(buffers.on_device, WORDS, NULL);
    assert_true(f->gpu->copy(f->device, GPU_STREAM_TASK, buffers.received, buffers.on_device, BYTES,
                             &f->fault));
    assert_true(f->gpu->synchronize(f->device, GPU_STREAM_TASK, &f->fault));
    for (uint32_t i = 0; i < WORDS; i++)
        assert_int_equal(buffers.received[i], i);
    buffers_free(f, buffers);
}

static void events_are_reused_even_if_never_reached(void **state)
{
    fixture_t *f = *state;
    enum { MORE_THAN_CACHED = 1000 };
    void *events[MORE_THAN_CACHED];
    for (size_t i = 0; i < MORE_THAN_CACHED; i++) {
        events[i] = f->gpu->event_record(f->device, GPU_STREAM_TASK, &f->fault);
        assert_non_null(events[i]);
    }
    for (size_t i = 1; i < MORE_THAN_CACHED; i++)
        f->gpu->event_release(f->device, events[i]);

    buffers_t buffers = buffers_make(f);
    assert_true(round_trip(f->device, buffers, 3));
    buffers_free(f, buffers);

    void *taken = f->gpu->event_record(f->device, GPU_STREAM_TASK, &f->fault);
    assert_ptr_not_equal(taken, events[0]);
    f->gpu->event_release(f->device, events[0]);
    assert_ptr_equal(f->gpu->event_record(f->device, GPU_STREAM_TASK, &f->fault), events[0]);
    f->gpu->event_release(f->device, events[0]);
    f->gpu->event_release(f->device, taken);
    assert_true(f->gpu->check_launches(f->device, &f->fault));
}

typedef struct traveller {
    pthread_t thread;
    device_t *device;
    buffers_t buffers;
    uint32_t trips;
} traveller_t;

static void *travel(void *argument)
{
    traveller_t *self = argument;
    while (self->trips < TRIPS && round_trip(self->device, self->buffers, self->trips))
        self->trips++;
    return NULL;
}

static void threads_share_streams_and_events(void **state)
{
    fixture_t *f = *state;
    traveller_t travellers[THREADS];
    for (traveller_t *one = travellers; one < travellers + THREADS; one++) {
        *one = (traveller_t){.device = f->device, .buffers = buffers_make(f)};
        assert_int_equal(pthread_create(&one->thread, NULL, travel, one), 0);
    }
    for (traveller_t *one = travellers; one < travellers + THREADS; one++)
        pthread_join(one->thread, NULL);
    for (traveller_t *one = travellers; one < travellers + THREADS; one++) {
        assert_int_equal(one->trips, TRIPS);
        buffers_free(f, one->buffers);
    }
}

static void a_failed_launch_is_reported_once(void **state)
{
    fixture_t *f = *state;
    const uint32_t too_many_threads = 4096;
    launch_iota(NULL, too_many_threads, f->gpu->stream(f->device, GPU_STREAM_TASK));
    assert_true(f->gpu->check_health(f->device, GPU_ASK, &f->fault));
    assert_false(f->gpu->check_launches(f->device, &f->fault));
    /* The rest of the name depends on the version of CUDA. */
    assert_fault(&f->fault, GDRT_ERR_DEVICE, "(cudaErrorInvalid");
    assert_true(f->gpu->check_launches(f->device, &f->fault));
}

static void a_crashed_kernel_fails_its_event(void **state)
{
    fixture_t *f = *state;
    launch_iota(NULL, 1, f->gpu->stream(f->device, GPU_STREAM_TASK));
    assert_false(poll_until_done(f->device, GPU_STREAM_TASK, &f->fault));
    assert_fault(&f->fault, GDRT_ERR_DEVICE, "cudaErrorIllegalAddress");
    assert_false(f->gpu->synchronize(f->device, GPU_STREAM_TASK, &f->fault));
    for (int times = 0; times < 2; times++) {
        fault_t lasting = {0};
        assert_false(f->gpu->check_health(f->device, GPU_AS_SEEN, &lasting));
        assert_fault(&lasting, GDRT_ERR_DEVICE, "cudaErrorIllegalAddress");
    }
    assert_null(f->gpu->allocate(f->device, GPU_SPACE_DEVICE, BYTES, &f->fault));
    void *for_the_host = f->gpu->allocate(f->device, GPU_SPACE_PINNED, BYTES, &f->fault);
    assert_true(for_the_host && (uintptr_t)for_the_host % KERNEL_ALIGNMENT == 0);
    memset(for_the_host, 0, BYTES);
    f->gpu->release(f->device, GPU_SPACE_PINNED, for_the_host);
}

int run_gpu_tests(fixture_t *fixture)
{
    const struct CMUnitTest gpu_tests[] = {
        cmocka_unit_test_prestate(gpus_are_known_by_bus_id_and_uuid, fixture),
        cmocka_unit_test_prestate(opening_an_absent_gpu_fails, fixture),
        cmocka_unit_test_prestate(each_call_makes_its_gpu_current, fixture),
        cmocka_unit_test_prestate(blocks_are_aligned, fixture),
        cmocka_unit_test_prestate(a_full_gpu_stays_usable, fixture),
        cmocka_unit_test_prestate(only_the_task_stream_follows_the_default_stream, fixture),
        cmocka_unit_test_prestate(events_are_reused_even_if_never_reached, fixture),
        cmocka_unit_test_prestate(threads_share_streams_and_events, fixture),
        cmocka_unit_test_prestate(a_failed_launch_is_reported_once, fixture),
        /* Last, since a context does not recover from a crash. */
        cmocka_unit_test_prestate(a_crashed_kernel_fails_its_event, fixture),
    };
    return cmocka_run_group_tests(gpu_tests, NULL, NULL);
}
