#include "cli/cluster/libraries.h"

#include "base/memory.h"
#include "base/text.h"
#include "client/kinds.h"

#include <dlfcn.h>
#include <gdrt/kind.h>
#include <limits.h>
#include <unistd.h>

#define ENTRY_POINT "gdrt_library_init"
#define BENCH_LIBRARY "libgdrt-bench.so"

typedef gdrt_status_t (*entry_point_t)(void);

/* In an installation, and in a build. */
static bool find_beside_program(const char *name, char path[PATH_MAX])
{
    static const char *const ways[] = {GDRT_BIN_TO_LIB, "../benchmarks"};
    char program[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(ways); i++) {
        *path = '\0';
        text_append(path, PATH_MAX, "%.*s/%s/%s", (int)(slash - program), program, ways[i], name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

/* dlopen would not look for a bare name in the current folder. */
static const char *locate(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return name;
    if (access(name, F_OK) != 0)
        return find_beside_program(name, path) ? path : name;
    (void)snprintf(path, PATH_MAX, "./%s", name);
    return path;
}

/* Workers size their teams through the OpenMP that they find among the global symbols. A library's
 * own symbols stay local, so that two libraries can use one name. */
static void reveal_openmp(void *library)
{
    Dl_info found;
    const void *symbol = dlsym(library, "omp_get_max_threads");
    if (symbol && dladdr(symbol, &found))
        dlopen(found.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

/* It is never unloaded, since its functions are the kinds. */
static entry_point_t open_library(const char *name, fault_t *fault)
{
    char path[PATH_MAX];
    void *library = dlopen(locate(name, path), RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        FAIL(fault, GDRT_ERR_INVALID,
             "%.600s; it must be a shared library that every node can load", dlerror());
        return NULL;
    }
    reveal_openmp(library);
    entry_point_t entry_point;
    void *symbol = dlsym(library, ENTRY_POINT);
    memcpy(&entry_point, &symbol, sizeof entry_point);
    if (!symbol)
        FAIL(fault, GDRT_ERR_INVALID,
             "it does not export " ENTRY_POINT
             "; include <gdrt/gdrt.h>, define `gdrt_status_t " ENTRY_POINT
             "(void)`, and call gdrt_register in that");
    return entry_point;
}

static bool initialise(entry_point_t entry_point, fault_t *fault)
{
    const size_t n_kinds = kinds_registered();
    const uint64_t n_faults = fault_count();
    const gdrt_status_t status = entry_point();
    const bool has_message = fault_count() != n_faults;
    if (status == GDRT_OK && kinds_registered() > n_kinds)
        return true;
    if (status == GDRT_OK && !has_message)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "its " ENTRY_POINT " has registered no kind; call gdrt_register there, and do "
                    "not link a copy of libgdrt into the library");
    if (has_message)
        return FAIL(fault, GDRT_ERR_INVALID, "%.900s", gdrt_last_error());
    return FAIL(fault, GDRT_ERR_INVALID, "its " ENTRY_POINT " has failed with status %d", status);
}

static bool is_repeated(const entry_point_t *entry_points, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (entry_points[i] == entry_points[index])
            return true;
    return false;
}

static bool load_all(const flag_list_t *names, fault_t *fault)
{
    entry_point_t entry_points[FLAG_LIST_MAX];
    for (size_t i = 0; i < names->count; i++) {
        entry_points[i] = open_library(names->items[i], fault);
        if (!entry_points[i] ||
            (!is_repeated(entry_points, i) && !initialise(entry_points[i], fault))) {
            fault_prefix(fault, "cannot load %.200s", names->items[i]);
            return false;
        }
    }
    return true;
}

bool libraries_load(const flag_list_t *names, fault_t *fault)
{
    char path[PATH_MAX];
    if (!names->count && find_beside_program(BENCH_LIBRARY, path))
        return load_all(&(flag_list_t){1, {path}}, fault);
    return load_all(names, fault);
}
