/* gdrt-kernel-bench: each kernel of the CUDA plug-in beside a copy on the same GPU. A kernel's
 * bandwidth counts its inputs and outputs once, so 100% is the bound for any algorithm. */
#include "base/clock.h"
#include "kernels/cases.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { RUNS = 9, USUAL_ROWS = 10000000, MOST_ROWS = 1000000000, BYTES_FOR_A_ROW = 400 };

static device_t *open_first_gpu(const char *path)
{
    fault_t fault;
    void *library = dlopen(path, RTLD_NOW);
    const gpu_plugin_t *plugin = library ? dlsym(library, GPU_PLUGIN_SYMBOL) : NULL;
    insist(plugin || FAIL(&fault, GDRT_ERR_INVALID, "cannot load the plug-in: %s", dlerror()),
           &fault);
    insist(plugin->version == GPU_PLUGIN_VERSION,
           &(fault_t){.text = "the plug-in is of another release"});
    gpu_identity_t gpus[GPU_MAX_VISIBLE];
    uint32_t count = 0;
    insist(plugin->list(gpus, &count, &fault) &&
               (count || FAIL(&fault, GDRT_ERR_DEVICE, "there is no GPU")),
           &fault);
    device_t *device = plugin->open(0, &fault);
    insist(device, &fault);
    printf("GPU %s; the median of %d runs after a warm-up\n", gpus[0].bus_id, RUNS);
    return device;
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* In nanoseconds. The last run's outputs stay. */
static double time_case(const kernel_case_t *kernel, arena_t *arena, const inputs_t *inputs,
                        size_t mark)
{
    uint64_t times[1 + RUNS];
    fault_t fault;
    arena->n_columns = kernel->n_output_columns;
    for (size_t run = 0; run <= RUNS; run++) {
        arena_rewind(arena, mark);
        const uint64_t start = clock_now();
        insist(kernel->queue(arena, inputs, &fault) &&
                   arena->device->gpu->synchronize(arena->device, GPU_STREAM_TASK, &fault),
               &fault);
        times[run] = clock_now() - start;
    }
    qsort(times + 1, RUNS, sizeof *times, by_value);
    const size_t middle = 1 + RUNS / 2;
    return (double)times[middle];
}

/* So that a kernel which writes nothing cannot pass on what the last one left. */
static void smudge_outputs(arena_t *arena, const inputs_t *inputs)
{
    for (const slab_t *slab = arena->outputs; slab < arena->outputs + MOST_OUTPUTS; slab++)
        for (uint32_t i = 0; slab->rows && i < arena->n_columns; i++)
            arena_copy(arena, slab->columns[i].values, inputs->grouped.columns[0].values,
                       slab->rows * 8);
}

int main(int argc, char **argv)
{
    static arena_t arena;
    static inputs_t inputs;
    char *rest = "";
    const uint64_t rows = argc == 3 ? strtoull(argv[2], &rest, 10) : USUAL_ROWS;
    if (argc < 2 || argc > 3 || *argv[1] == '-' || *rest || !rows || rows > MOST_ROWS) {
        fprintf(stderr,
                "Usage: gdrt-kernel-bench PATH/libgdrt-cuda.so [ROWS]\nROWS is from 1 to %d, and "
                "%d if not given.\n",
                MOST_ROWS, USUAL_ROWS);
        return 2;
    }
    arena_open(&arena, open_first_gpu(argv[1]), rows * BYTES_FOR_A_ROW + (64 << 20));
    inputs_make(&arena, &inputs, rows);
    const size_t mark = arena.used;
    double copy_rate = 0;
    printf("%-20s%12s%18s%10s%10s\n", "Kernel", "ms", "G input rows/s", "GB/s", "of copy");
    for (const kernel_case_t *kernel = kernel_cases; kernel->name; kernel++) {
        fault_t fault;
        const double time = time_case(kernel, &arena, &inputs, mark);
        const uint64_t written = case_check(kernel, &arena, &inputs);
        insist(written || FAIL(&fault, GDRT_ERR_DEVICE, "%s gave a wrong result", kernel->name),
               &fault);
        smudge_outputs(&arena, &inputs);
        const double input_rows = (double)rows * kernel->n_tables;
        const double rate = (input_rows * (double)kernel->input_row_size + (double)written) / time;
        copy_rate = kernel == kernel_cases ? rate : copy_rate;
        printf("%-20s%12.3f%18.3f%10.1f%9.0f%%\n", kernel->name, time / 1e6, input_rows / time,
               rate, 100 * rate / copy_rate);
    }
    arena.device->gpu->release(arena.device, GPU_SPACE_PINNED, inputs.counts);
    arena.device->gpu->release(arena.device, GPU_SPACE_DEVICE, arena.start);
    arena.device->close(arena.device);
    return EXIT_SUCCESS;
}
