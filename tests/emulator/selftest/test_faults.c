/* Each planted fault is caught, and the same code without it passes. */
#include "harness.h"
#include "probes.h"

#include <stdlib.h>

#define POISON_WORD ((int)0xcdcdcdcd)

CHILD_TEST(host_read_of_device_memory, expect_death, SIGSEGV, "")
{
    assert_int_equal(*(volatile int *)device_words(1), 0);
}

REPORTS(overrun_by_one_word, "out of bounds")
{
    int *words = device_words(100);
    launch_fill(words, 100, 1, NULL);
    assert_cuda(cudaDeviceSynchronize());
    launch_fill(words, 101, 1, NULL);
    assert_cuda_error(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

REPORTS(underrun_next_to_another_allocation, "out of bounds")
{
    device_words(1 << 14);
    launch_fill(device_words(1) - 1, 1, 1, NULL);
    assert_cuda_error(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

REPORTS(use_after_free, "after free")
{
    int *words = device_words(100);
    assert_cuda(cudaFree(words));
    assert_ptr_not_equal(device_words(100), words);
    assert_cuda_error(cudaFree(words), cudaErrorInvalidValue);
    launch_fill(words, 1, 1, NULL);
    assert_cuda_error(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

REPORTS(free_on_a_stream_that_does_not_wait, "freed before a queued copy ran")
{
    int *words = device_words(1);
    cudaStream_t user = independent_stream();
    assert_cuda(cudaMemsetAsync(words, 0, sizeof *words, user));
    assert_cuda(cudaFreeAsync(words, NULL));
    assert_cuda(cudaStreamSynchronize(NULL));
    assert_cuda_error(cudaStreamSynchronize(user), cudaErrorIllegalAddress);
}

REPORTS(misaligned_access, "misaligned")
{
    launch_fill((int *)((char *)device_words(2) + 2), 1, 1, NULL);
    assert_cuda_error(cudaDeviceSynchronize(), cudaErrorMisalignedAddress);
}

REPORTS(pageable_pointer_in_a_kernel, "pageable host memory")
{
    static int word;
    assert_cuda(cudaHostRegister(&word, sizeof word, cudaHostRegisterDefault));
    launch_fill(&word, 1, 7, NULL);
    assert_cuda(cudaHostUnregister(&word));
    assert_int_equal(word, 7);
    launch_fill(&word, 1, 8, NULL);
    assert_cuda_error(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

REPORTS(wrong_device, "another device's memory")
{
    int *words = device_words(1);
    cudaStream_t stream = independent_stream();
    assert_cuda(cudaSetDevice(1));
    launch_fill(words, 1, 1, stream);
    assert_cuda_error(cudaGetLastError(), cudaErrorInvalidResourceHandle);
    launch_fill(words, 1, 1, NULL);
    assert_cuda_error(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

PASSES(a_fault_spoils_its_own_device_for_good)
{
    void *block = NULL;
    launch_fill(NULL, 1, 1, NULL);
    assert_cuda_error(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    assert_cuda_error(cudaGetLastError(), cudaErrorIllegalAddress);
    assert_cuda_error(cudaMalloc(&block, 1), cudaErrorIllegalAddress);
    assert_cuda(cudaSetDevice(1));
    assert_cuda(cudaMalloc(&block, 1));
}

PASSES(bad_copies)
{
    int host[2] = {0};
    int *words = device_words(1);
    assert_cuda_error(cudaMemcpy(words, host, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    assert_cuda_error(cudaMemcpy(words, host, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    assert_cuda_error(cudaMemset(words, 0, 5), cudaErrorInvalidValue);
    assert_cuda(cudaMemcpy(words, host, 4, cudaMemcpyDefault));
}

PASSES(missing_stream_wait)
{
    int *word = device_words(1);
    cudaStream_t stream = independent_stream();
    launch_fill(word, 1, 7, stream);
    assert_int_equal(read_word(word), POISON_WORD);
    assert_cuda(cudaStreamSynchronize(stream));
    assert_int_equal(read_word(word), 7);
}

static int pass_between_streams(bool with_wait)
{
    int *words = device_words(2);
    cudaStream_t producer = independent_stream();
    cudaStream_t consumer = independent_stream();
    cudaEvent_t produced = NULL;
    assert_cuda(cudaEventCreateWithFlags(&produced, cudaEventDisableTiming));
    launch_fill(words, 1, 7, producer);
    assert_cuda(cudaEventRecord(produced, producer));
    launch_fill(words, 1, 8, producer);
    if (with_wait)
        assert_cuda(cudaStreamWaitEvent(consumer, produced, 0));
    launch_copy(words + 1, words, 1, consumer);
    assert_cuda(cudaStreamSynchronize(consumer));
    return read_word(words + 1);
}

PASSES(missing_event_wait)
{
    assert_int_equal(pass_between_streams(false), POISON_WORD);
    assert_int_equal(pass_between_streams(true), 7);
}

PASSES(missing_barrier)
{
    int *words = device_words(PROBE_THREADS);
    launch_reverse(words, true);
    assert_int_equal(read_word(words), PROBE_THREADS - 1);
    launch_reverse(words, false);
    assert_int_equal(read_word(words), POISON_WORD);
}

static int count_racily(void)
{
    int *counter = device_words(1);
    assert_cuda(cudaMemset(counter, 0, sizeof *counter));
    launch_racy_increment(counter);
    return read_word(counter);
}

PASSES(missing_atomic_under_a_seed)
{
    setenv("CUDA_EMULATOR_SEED", "1", 1);
    int count = count_racily();
    assert_in_range(count, 1, PROBE_THREADS - 1);
    assert_int_equal(count_racily(), count);
}

static cudaError_t commit(misdeed_t misdeed)
{
    launch_misdeed(misdeed, pinned_words(PROBE_THREADS));
    return cudaDeviceSynchronize();
}

REPORTS(shared_overrun, "shared memory out of bounds")
{
    assert_cuda_error(commit(MISDEED_SHARED_OVERRUN), cudaErrorIllegalAddress);
}

REPORTS(local_overrun, "local memory out of bounds")
{
    assert_cuda_error(commit(MISDEED_LOCAL_OVERRUN), cudaErrorIllegalAddress);
}

REPORTS(wrong_mask, "missing from its own mask")
{
    assert_cuda_error(commit(MISDEED_WRONG_MASK), cudaErrorLaunchFailure);
}

REPORTS(deadlock, "deadlock")
{
    assert_cuda_error(commit(MISDEED_DEADLOCK), cudaErrorLaunchFailure);
}

REPORTS(failed_assertion, "failed assertion")
{
    assert_cuda_error(commit(MISDEED_ASSERT), cudaErrorAssert);
}

REPORTS(trap, "trap")
{
    assert_cuda_error(commit(MISDEED_TRAP), cudaErrorLaunchFailure);
}

ABORTS(unknown_modifier_is_refused, "prmt.b32.f4e: the modifier .f4e")
{
    launch_untranslatable((unsigned *)device_words(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_read_of_device_memory),
        cmocka_unit_test(overrun_by_one_word),
        cmocka_unit_test(underrun_next_to_another_allocation),
        cmocka_unit_test(use_after_free),
        cmocka_unit_test(free_on_a_stream_that_does_not_wait),
        cmocka_unit_test(misaligned_access),
        cmocka_unit_test(pageable_pointer_in_a_kernel),
        cmocka_unit_test(wrong_device),
        cmocka_unit_test(a_fault_spoils_its_own_device_for_good),
        cmocka_unit_test(bad_copies),
        cmocka_unit_test(missing_stream_wait),
        cmocka_unit_test(missing_event_wait),
        cmocka_unit_test(missing_barrier),
        cmocka_unit_test(missing_atomic_under_a_seed),
        cmocka_unit_test(shared_overrun),
        cmocka_unit_test(local_overrun),
        cmocka_unit_test(wrong_mask),
        cmocka_unit_test(deadlock),
        cmocka_unit_test(failed_assertion),
        cmocka_unit_test(trap),
        cmocka_unit_test(unknown_modifier_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
