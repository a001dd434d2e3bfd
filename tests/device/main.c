/* test-kernels [--plugin PATH] [PATTERN]
 * Checks the host back end, or the first GPU of a plug-in. PATTERN selects tests by name. */
#include "check.h"
#include "suite.h"

#include <dlfcn.h>
#include <string.h>

enum { EXIT_SKIPPED = 77 };

static bool cpu_has(host_simd_t simd)
{
#ifdef __x86_64__
    if (simd == HOST_SIMD_AVX2)
        return __builtin_cpu_supports("avx2");
    if (simd == HOST_SIMD_AVX512)
        return __builtin_cpu_supports("avx512f");
#endif
    return simd == HOST_SIMD_PORTABLE;
}

static int report(int status, const char *text)
{
    (void)fprintf(stderr, "%s: %s\n", status == EXIT_SKIPPED ? "skipped" : "error", text);
    return status;
}

static int open_host(suite_t *suite)
{
    static const char *const simd_names[] = {"portable", "AVX2", "AVX-512"};
    static const unsigned team_sizes[] = {1, 2, 5};
    suite->many_rows = 400001;
    for (host_simd_t simd = HOST_SIMD_PORTABLE; simd <= HOST_SIMD_AVX512; simd++)
        for (size_t i = 0; cpu_has(simd) && i < sizeof team_sizes / sizeof *team_sizes; i++) {
            rig_t *rig = &suite->rigs[suite->n_rigs++];
            (void)snprintf(rig->label, sizeof rig->label, "%s, %u threads", simd_names[simd],
                           team_sizes[i]);
            rig->device = host_device_open(team_sizes[i], simd, &rig->fault);
            if (!rig->device)
                return report(EXIT_FAILURE, rig->fault.text);
        }
    return EXIT_SUCCESS;
}

static int open_gpu(suite_t *suite, const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    const gpu_plugin_t *plugin = library ? dlsym(library, GPU_PLUGIN_SYMBOL) : NULL;
    if (!plugin)
        return report(EXIT_FAILURE, dlerror());
    if (plugin->version != GPU_PLUGIN_VERSION)
        return report(EXIT_FAILURE, "the plug-in has another version");

    rig_t *rig = &suite->rigs[suite->n_rigs++];
    gpu_identity_t gpus[GPU_MAX_VISIBLE];
    uint32_t n_gpus = 0;
    if (!plugin->list(gpus, &n_gpus, &rig->fault))
        return report(EXIT_SKIPPED, rig->fault.text);
    if (n_gpus == 0)
        return report(EXIT_SKIPPED, "no GPU is visible");
    suite->many_rows = 40001;
    (void)snprintf(rig->label, sizeof rig->label, "GPU %s", gpus[0].bus_id);
    rig->device = plugin->open(0, &rig->fault);
    return rig->device ? EXIT_SUCCESS : report(EXIT_FAILURE, rig->fault.text);
}

int main(int argc, char **argv)
{
    static suite_t suite;
    const bool on_gpu = argc > 2 && strcmp(argv[1], "--plugin") == 0;
    const int pattern = on_gpu ? 3 : 1;
    if (pattern < argc)
        cmocka_set_test_filter(argv[pattern]);

    const int status = on_gpu ? open_gpu(&suite, argv[2]) : open_host(&suite);
    if (status != EXIT_SUCCESS)
        return status;
    int failures = run_partition_tests(&suite);
    failures += run_join_tests(&suite);
    failures += run_join_type_tests(&suite);
    failures += run_pick_tests(&suite);
    failures += run_range_tests(&suite) + run_sort_tests(&suite) + run_grouping_tests(&suite) +
                run_fold_tests(&suite) + run_route_tests(&suite);
    failures += on_gpu ? 0 : run_host_tests(&suite);
    for (unsigned i = 0; i < suite.n_rigs; i++)
        suite.rigs[i].device->close(suite.rigs[i].device);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
