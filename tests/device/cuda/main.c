/* test-cuda PLUGIN [PATTERN]
 * Checks what is particular to the CUDA plug-in. PATTERN selects tests by name. */
#include "fixture.h"

#include <dlfcn.h>

enum { EXIT_SKIPPED = 77 };

static int report(int status, const char *text)
{
    (void)fprintf(stderr, "%s: %s\n", status == EXIT_SKIPPED ? "skipped" : "error", text);
    return status;
}

int main(int argc, char **argv)
{
    static fixture_t f;
    if (argc < 2)
        return report(EXIT_FAILURE, "usage: test-cuda PLUGIN [PATTERN]");
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);

    void *library = dlopen(argv[1], RTLD_NOW);
    f.plugin = library ? dlsym(library, GPU_PLUGIN_SYMBOL) : NULL;
    if (!f.plugin)
        return report(EXIT_FAILURE, dlerror());
    if (!f.plugin->list(f.gpus, &f.n_gpus, &f.fault))
        return report(EXIT_SKIPPED, f.fault.text);
    if (f.n_gpus == 0)
        return report(EXIT_SKIPPED, "no GPU is visible");
    f.device = f.plugin->open(0, &f.fault);
    if (!f.device)
        return report(EXIT_FAILURE, f.fault.text);
    f.gpu = f.device->gpu;

    int failures = run_operator_tests(&f);
    failures += run_bytes_tests(&f);
    failures += run_cuda_group_tests(&f);
    failures += run_cuda_sort_tests(&f);
    failures += run_gpu_tests(&f);
    f.device->close(f.device);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
