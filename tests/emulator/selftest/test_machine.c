/* The settings, the call log and the translation cache. */
#include "harness.h"
#include "probes.h"

#include <stdio.h>
#include <stdlib.h>

static void print_devices(void)
{
    int count = -1;
    cudaError_t error = cudaGetDeviceCount(&count);
    printf("%s %d:", cudaGetErrorName(error), count);
    for (int i = 0; i < count; i++) {
        char bus_id[16];
        struct cudaDeviceProp properties;
        int found = -1;
        assert_cuda(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, i));
        assert_cuda(cudaDeviceGetByPCIBusId(&found, bus_id));
        assert_int_equal(found, i);
        assert_cuda(cudaGetDeviceProperties(&properties, i));
        printf(" %s=%d", bus_id, properties.uuid.bytes[3]);
    }
    printf(".");
}

static void expect_devices(const char *name, const char *value, const char *listing)
{
    setenv(name, value, 1);
    expect_success(print_devices, listing);
    unsetenv(name);
}

static void visible_devices_are_chosen_as_in_cuda(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"1,0", "cudaSuccess 2: 0000:1A:00.0=1 0000:0A:00.0=0."},
        {"1,-1,0", "cudaSuccess 1: 0000:1A:00.0=1."},
        {"0,2,1", "cudaSuccess 1: 0000:0A:00.0=0."},
        {"GPU-00000001-0000", "cudaSuccess 1: 0000:1A:00.0=1."},
        {"GPU-0000", "cudaErrorNoDevice 0:."},
        {"", "cudaErrorNoDevice 0:."},
        {"-1", "cudaErrorNoDevice 0:."},
        {"0,0", "cudaErrorInvalidDevice -1:."},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_devices("CUDA_VISIBLE_DEVICES", cases[i][0], cases[i][1]);
}

static void bus_ids_can_be_given(void **state)
{
    (void)state;
    expect_devices("CUDA_EMULATOR_BUS_IDS", "0000:03:00.0,0001:c1:00.0",
                   "cudaSuccess 2: 0000:03:00.0=0 0001:C1:00.0=1.");
}

static void a_broken_driver_leaves_the_count_unwritten(void **state)
{
    (void)state;
    expect_devices("CUDA_EMULATOR_FAIL", "init", "cudaErrorInsufficientDriver -1:.");
}

ABORTS(a_bad_setting_is_refused, "CUDA_EMULATOR_MEMORY_MB=4GB, but it must be a number")
{
    setenv("CUDA_EMULATOR_MEMORY_MB", "4GB", 1);
    print_devices();
}

PASSES(the_call_log_shows_calls_and_contexts)
{
    char *folder = make_folder();
    setenv("CUDA_EMULATOR_CALL_LOG", folder, 1);
    setenv("PMIX_RANK", "3", 1);
    print_devices();
    assert_call_log("rank 3\ndevice_sends 0\ndevice_receives 0\n");
    assert_cuda(cudaSetDevice(1));
    device_words(1);
    assert_call_log("rank 3\ncontext 0000:1A:00.0\ndevice_sends 0\ndevice_receives 0\n");
    remove_folder(folder);
}

static void fill_and_check(void)
{
    int *word = device_words(1);
    launch_fill(word, 1, 7, NULL);
    assert_int_equal(read_word(word), 7);
}

/* Processes that translated at once would take each other's unfinished library, and say so. */
static void many_processes_share_one_translation(void **state)
{
    (void)state;
    static child_t children[64];
    char *cache = make_folder();
    setenv("CUDA_EMULATOR_CACHE", cache, 1);
    for (int i = 0; i < 64; i++)
        children[i] = start_child(fill_and_check);
    for (int i = 0; i < 64; i++) {
        finish_child(&children[i]);
        assert_string_equal(children[i].output, "");
        assert_int_equal(children[i].signal, 0);
    }
    assert_int_equal(count_files(cache, "*.so"), 1);
    unsetenv("CUDA_EMULATOR_CACHE");
    remove_folder(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(visible_devices_are_chosen_as_in_cuda),
        cmocka_unit_test(bus_ids_can_be_given),
        cmocka_unit_test(a_broken_driver_leaves_the_count_unwritten),
        cmocka_unit_test(a_bad_setting_is_refused),
        cmocka_unit_test(the_call_log_shows_calls_and_contexts),
        cmocka_unit_test(many_processes_share_one_translation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
