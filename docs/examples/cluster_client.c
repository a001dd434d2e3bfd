/* Attaches to a cluster that has loaded cluster_tasks.c, works, and detaches.
 *
 *     ./cluster_client cluster.gdrt
 */
#include <gdrt/gdrt.h>
#include <inttypes.h>
#include <stdio.h>

enum { COUNT = 1000 };

static gdrt_status_t find_longest(gdrt_t *rt)
{
    gdrt_future_t *futures[COUNT];
    for (uint64_t n = 1; n <= COUNT; n++)
        futures[n - 1] = gdrt_call(rt, "collatz", &n, sizeof n);

    gdrt_status_t status = GDRT_OK;
    uint64_t best = 0, most = 0;
    for (uint64_t n = 1, steps = 0; n <= COUNT; n++) {
        if (status == GDRT_OK)
            status = gdrt_get(futures[n - 1], &steps, sizeof steps);
        gdrt_release(futures[n - 1]);
        if (steps > most) {
            best = n;
            most = steps;
        }
    }
    if (status == GDRT_OK)
        printf("%" PRIu64 " takes %" PRIu64 " steps\n", best, most);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s SCHEDULER_FILE\n", argv[0]);
        return 2;
    }
    gdrt_t *rt;
    gdrt_status_t status = gdrt_attach(argv[1], &rt);
    if (status == GDRT_OK)
        status = find_longest(rt);
    if (status != GDRT_OK)
        fprintf(stderr, "%s\n", gdrt_last_error());
    return gdrt_detach(rt) != GDRT_OK || status != GDRT_OK;
}
