/* The versions of what a job runs on. */
#include "cli/doctor/exam.h"
#include "runtime/gpus.h"

#include <hwloc.h>
#include <mpi.h>

const software_t software[N_VERSIONS] = {
    {"libgdrt", "libgdrt"},
    {"MPI", "mpi"},
    {"UCX", "ucx"},
    {"hwloc", "hwloc"},
    [VERSION_CUDA_RUNTIME] = {"CUDA runtime", "cuda_runtime"},
    [VERSION_CUDA_DRIVER] = {"CUDA driver", "cuda_driver"},
};

static void write_cuda_version(char text[VERSION_SIZE], int version)
{
    if (version > 0)
        text_append(text, VERSION_SIZE, "%d.%d", version / 1000, version % 1000 / 10);
}

void versions_observe(machine_t *machine)
{
    char mpi[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(mpi, &length); /* which needs no MPI_Init */
    mpi[strcspn(mpi, ",\n")] = '\0';
    for (char *tab; (tab = strchr(mpi, '\t'));)
        *tab = ' ';
    const char *const texts[] = {GDRT_VERSION_TEXT, mpi, net_version(), HWLOC_VERSION};
    _Static_assert(COUNT_OF(texts) == VERSION_CUDA_RUNTIME, "in the order of `software`");
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_append(machine->versions[i], VERSION_SIZE, "%s", texts[i]);
    const gpu_versions_t cuda = gpus_read_versions();
    write_cuda_version(machine->versions[VERSION_CUDA_RUNTIME], cuda.runtime);
    write_cuda_version(machine->versions[VERSION_CUDA_DRIVER], cuda.driver);
}

const char *versions_find(const exam_t *exam, int which)
{
    for (uint32_t rank = 0; rank < exam->group.size; rank++)
        if (*exam->machines[rank].versions[which])
            return exam->machines[rank].versions[which];
    return "";
}

static void review_driver(exam_t *exam, uint32_t rank)
{
    const char *runtime = exam->machines[rank].versions[VERSION_CUDA_RUNTIME];
    const char *driver = exam->machines[rank].versions[VERSION_CUDA_DRIVER];
    if (*driver && strtol(driver, NULL, 10) < strtol(runtime, NULL, 10))
        findings_add(&exam->findings, (subject_t){SEVERITY_WARNING, "versions", rank},
                     "build libgdrt with a CUDA toolkit of the driver's major version, or ask the "
                     "site for a newer driver",
                     "the driver supports CUDA %s, but the runtime is %s", driver, runtime);
}

void versions_review(exam_t *exam)
{
    for (int which = 0; which < N_VERSIONS; which++) {
        const char *first = versions_find(exam, which);
        for (uint32_t rank = 0; rank < exam->group.size; rank++) {
            const char *own = exam->machines[rank].versions[which];
            if (*own && strcmp(own, first) != 0)
                findings_add(&exam->findings, (subject_t){SEVERITY_WARNING, "versions", rank},
                             which == VERSION_CUDA_DRIVER
                                 ? "if only these nodes fail, exclude them and tell the site"
                                 : "load the same modules and installation on every node",
                             "%s is %s here, but %s on other ranks", software[which].name, own,
                             first);
        }
    }
    for (uint32_t rank = 0; rank < exam->group.size; rank++)
        review_driver(exam, rank);
}
