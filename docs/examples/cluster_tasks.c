/* A library of kinds for a standing cluster. cluster_client.c calls it.
 *
 *     cc -shared -fPIC cluster_tasks.c -o tasks.so $(pkg-config --cflags --libs gdrt)
 *     srun -n 5 gdrt cluster --load tasks.so --scheduler-file cluster.gdrt
 */
#include <gdrt/gdrt.h>

/* How many steps of the Collatz map take a number to 1. */
static gdrt_status_t count_steps(gdrt_task_t *task)
{
    if (gdrt_task_args_size(task) != sizeof(uint64_t))
        return gdrt_task_fail(task, "the argument must be a uint64_t");
    uint64_t n = *(const uint64_t *)gdrt_task_args(task), steps = 0;
    for (; n != 1; steps++) {
        if (n == 0 || (n % 2 && n > (UINT64_MAX - 1) / 3))
            return gdrt_task_fail(task, "the sequence leaves the range from 1 to 2^64");
        n = n % 2 ? 3 * n + 1 : n / 2;
    }
    return gdrt_task_return(task, &steps, sizeof steps);
}

gdrt_status_t gdrt_library_init(void)
{
    return gdrt_register("collatz", count_steps);
}
