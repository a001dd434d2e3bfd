/* Streams, events, memory and threads, used correctly. */
#include "harness.h"
#include "probes.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/resource.h>

static void poll_until_reached(cudaEvent_t event)
{
    cudaError_t state = cudaErrorNotReady;
    while (state == cudaErrorNotReady)
        state = cudaEventQuery(event);
    assert_cuda(state);
}

static cudaEvent_t record(cudaStream_t stream)
{
    cudaEvent_t event = NULL;
    assert_cuda(cudaEventCreate(&event));
    assert_cuda(cudaEventRecord(event, stream));
    return event;
}

PASSES(blocking_streams_are_ordered_with_the_legacy_one)
{
    int *words = device_words(3);
    cudaStream_t blocking = NULL;
    assert_cuda(cudaStreamCreate(&blocking));
    launch_fill(words, 1, 7, NULL);
    launch_copy(words + 1, words, 1, blocking);
    launch_copy(words + 2, words + 1, 1, NULL);
    assert_int_equal(read_word(words + 2), 7);
}

PASSES(polling_alone_finishes_work)
{
    int *word = pinned_words(1);
    cudaStream_t stream = independent_stream();
    cudaEvent_t start = record(stream);
    launch_fill(word, 1, 7, stream);
    cudaEvent_t end = record(stream);
    assert_cuda_error(cudaEventQuery(end), cudaErrorNotReady);
    assert_cuda(cudaGetLastError());
    poll_until_reached(end);
    assert_int_equal(*word, 7);
    float milliseconds = 0;
    assert_cuda(cudaEventElapsedTime(&milliseconds, start, end));
    assert_true(milliseconds > 0);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

PASSES(a_host_function_runs_unasked)
{
    sem_t called;
    sem_init(&called, 0, 0);
    int *word = pinned_words(1);
    launch_fill(word, 1, 7, NULL);
    assert_cuda(cudaLaunchHostFunc(NULL, post, &called));
    sem_wait(&called);
    assert_int_equal(*word, 7);
}

PASSES(a_destroyed_stream_finishes_its_work)
{
    int *word = pinned_words(1);
    cudaStream_t stream = independent_stream();
    launch_fill(word, 1, 7, stream);
    cudaEvent_t event = record(stream);
    assert_cuda(cudaStreamDestroy(stream));
    assert_cuda_error(cudaStreamQuery(stream), cudaErrorInvalidResourceHandle);
    assert_cuda(cudaEventSynchronize(event));
    assert_int_equal(*word, 7);
}

PASSES(priorities_are_clamped)
{
    int least = 1;
    int greatest = 1;
    int priority = 1;
    cudaStream_t stream = NULL;
    assert_cuda(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    assert_true(greatest < least);
    assert_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest - 1));
    assert_cuda(cudaStreamGetPriority(stream, &priority));
    assert_int_equal(priority, greatest);
}

PASSES(only_a_pageable_source_is_read_at_the_call)
{
    int pageable = 1;
    int *pinned = pinned_words(1);
    int *words = device_words(2);
    assert_cuda(cudaMemcpyAsync(words, &pageable, sizeof(int), cudaMemcpyHostToDevice, NULL));
    assert_cuda(cudaMemcpyAsync(words + 1, pinned, sizeof(int), cudaMemcpyHostToDevice, NULL));
    pageable = *pinned = 2;
    assert_int_equal(read_word(words), 1);
    assert_int_equal(read_word(words + 1), 2);
}

PASSES(a_strided_copy_takes_a_column)
{
    const int rows[3][2] = {{1, 2}, {3, 4}, {5, 6}};
    int *column = device_words(3);
    assert_cuda(cudaMemcpy2D(column, sizeof(int), &rows[0][1], sizeof rows[0], sizeof(int), 3,
                             cudaMemcpyHostToDevice));
    for (int i = 0; i < 3; i++)
        assert_int_equal(read_word(column + i), rows[i][1]);
}

static long peak_kilobytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

PASSES(a_large_allocation_is_poisoned_but_not_resident)
{
    const size_t count = 1 << 28;
    long before = peak_kilobytes();
    int *words = device_words(count);
    launch_fill(words, 1, 7, NULL);
    assert_int_equal(read_word(words), 7);
    assert_int_equal((unsigned)read_word(words + count / 2), 0xcdcdcdcd);
    assert_true(peak_kilobytes() - before < 32 << 10);
}

PASSES(a_full_device_recovers)
{
    setenv("CUDA_EMULATOR_MEMORY_MB", "8", 1);
    size_t available = 0;
    size_t total = 0;
    void *block = device_words(6 << 18);
    void *second = NULL;
    assert_cuda(cudaMemGetInfo(&available, &total));
    assert_int_equal(available, 2 << 20);
    assert_int_equal(total, 8 << 20);
    assert_cuda_error(cudaMalloc(&second, 3 << 20), cudaErrorMemoryAllocation);
    assert_cuda_error(cudaGetLastError(), cudaErrorMemoryAllocation);
    assert_cuda(cudaFreeAsync(block, NULL));
    assert_cuda(cudaMallocAsync(&second, 8 << 20, NULL));
    assert_cuda(cudaGetLastError());
}

PASSES(address_space_is_reused_around_live_blocks)
{
    int *kept = device_words(1);
    launch_fill(kept, 1, 7, NULL);
    for (int i = 0; i < 70; i++)
        assert_cuda(cudaFree(device_words((size_t)1000 << 20)));
    assert_int_equal(read_word(kept), 7);
}

static struct cudaPointerAttributes attributes_of(const void *pointer)
{
    struct cudaPointerAttributes attributes;
    assert_cuda(cudaPointerGetAttributes(&attributes, pointer));
    return attributes;
}

PASSES(pointers_tell_their_kind)
{
    void *managed = NULL;
    assert_cuda(cudaSetDevice(1));
    assert_cuda(cudaMallocManaged(&managed, 1, cudaMemAttachGlobal));
    assert_int_equal(attributes_of(device_words(9) + 8).type, cudaMemoryTypeDevice);
    assert_int_equal(attributes_of(device_words(1)).device, 1);
    assert_int_equal(attributes_of(pinned_words(1)).type, cudaMemoryTypeHost);
    assert_int_equal(attributes_of(managed).type, cudaMemoryTypeManaged);
    assert_int_equal(attributes_of(&managed).type, cudaMemoryTypeUnregistered);
    assert_cuda_error(cudaHostRegister(managed, 1, 0), cudaErrorHostMemoryAlreadyRegistered);
    assert_cuda(cudaFree(managed));
}

REPORTS(kernels_can_print, "-7 words 2.50 10000000000 100%\n")
{
    launch_print();
    assert_cuda(cudaDeviceSynchronize());
}

static void *run_handshake(void *flags)
{
    cudaStream_t stream = independent_stream();
    launch_handshake(flags, stream);
    assert_cuda(cudaStreamSynchronize(stream));
    return NULL;
}

/* The kernel ends only by a copy that this thread queues and polls while the kernel runs. */
PASSES(a_running_kernel_holds_up_no_other_thread)
{
    int *flags = pinned_words(2);
    int *one = device_words(1);
    pthread_t launcher;
    assert_int_equal(pthread_create(&launcher, NULL, run_handshake, flags), 0);
    while (!__atomic_load_n(&flags[0], __ATOMIC_ACQUIRE))
        sched_yield();
    cudaStream_t stream = independent_stream();
    launch_fill(one, 1, 1, stream);
    assert_cuda(cudaMemcpyAsync(flags + 1, one, sizeof *one, cudaMemcpyDeviceToHost, stream));
    poll_until_reached(record(stream));
    assert_int_equal(pthread_join(launcher, NULL), 0);
}

static void *churn(void *device)
{
    enum { COUNT = 500 };
    assert_cuda(cudaSetDevice(*(int *)device));
    int *host = pinned_words(COUNT);
    for (int round = 1; round <= 200; round++) {
        cudaStream_t stream = independent_stream();
        int *words = device_words(COUNT);
        launch_fill(words, COUNT, round, stream);
        assert_cuda(cudaMemcpyAsync(host, words, COUNT * sizeof *host, cudaMemcpyDefault, stream));
        cudaEvent_t copied = record(stream);
        poll_until_reached(copied);
        assert_int_equal(host[COUNT - 1], round);
        assert_cuda(cudaEventDestroy(copied));
        assert_cuda(cudaFree(words));
        assert_cuda(cudaStreamDestroy(stream));
    }
    return NULL;
}

PASSES(threads_share_devices)
{
    int devices[] = {0, 1, 0, 1};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &devices[i]), 0);
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocking_streams_are_ordered_with_the_legacy_one),
        cmocka_unit_test(polling_alone_finishes_work),
        cmocka_unit_test(a_host_function_runs_unasked),
        cmocka_unit_test(a_destroyed_stream_finishes_its_work),
        cmocka_unit_test(priorities_are_clamped),
        cmocka_unit_test(only_a_pageable_source_is_read_at_the_call),
        cmocka_unit_test(a_strided_copy_takes_a_column),
        cmocka_unit_test(a_large_allocation_is_poisoned_but_not_resident),
        cmocka_unit_test(a_full_device_recovers),
        cmocka_unit_test(address_space_is_reused_around_live_blocks),
        cmocka_unit_test(pointers_tell_their_kind),
        cmocka_unit_test(kernels_can_print),
        cmocka_unit_test(a_running_kernel_holds_up_no_other_thread),
        cmocka_unit_test(threads_share_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
