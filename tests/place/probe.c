/* Prints what place_request_observe finds. It uses OpenMP, so that libgomp starts before main. */
#include "place/cpus.h"

static void print_cpus(const char *name, const place_cpus_t *cpus)
{
    char list[256];
    place_cpus_format(cpus, list, sizeof list);
    printf(" %s=%s", name, list);
}

int main(void)
{
    place_request_t request = {0};
    place_cpus_t mask;
    fault_t fault;
    if (!place_request_observe(&request, &fault) || !cpus_read_mask(0, &mask))
        return 1;
    print_cpus("mask", &mask);
    print_cpus("cpus", &request.cpus);
    print_cpus("job", &request.job_cpus);
    printf(" default=%d openmp=%d granted=%u", request.default_binding, request.openmp_binds,
           request.cpus_granted);
#ifdef _OPENMP
#pragma omp parallel num_threads(1)
    printf(" built-with-openmp");
#endif
    printf(" \n");
    return 0;
}
