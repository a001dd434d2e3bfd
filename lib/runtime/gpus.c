#include "runtime/gpus.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>

#define PLUGIN_FILE "libgdrt-cuda.so"

static bool names_no_gpu(const char *list)
{
    return text_is_word(list, "") || text_is_word(list, "-1") || text_is_word(list, "NoDevFiles");
}

static bool launcher_gave_gpus(void)
{
    static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS",
                                            "SLURM_JOB_GPUS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]) && !names_no_gpu(getenv(variables[i])))
            return true;
    const char *count = getenv("SLURM_GPUS_ON_NODE");
    return count && strtol(count, NULL, 10) > 0;
}

static bool node_has_gpus(void)
{
    glob_t found;
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &found) != 0)
        return false;
    bool usable = false;
    for (size_t i = 0; i < found.gl_pathc; i++)
        usable |= access(found.gl_pathv[i], R_OK | W_OK) == 0;
    globfree(&found);
    return usable;
}

/* The plug-in lies next to the library, so an installation can be moved. */
static void find_plugin(char path[PATH_MAX])
{
    static const char anchor;
    Dl_info library;
    const char *slash = dladdr(&anchor, &library) ? strrchr(library.dli_fname, '/') : NULL;
    *path = '\0';
    text_append(path, PATH_MAX, "%.*s" PLUGIN_FILE,
                slash ? (int)(slash + 1 - library.dli_fname) : 0, slash ? library.dli_fname : "");
}

/* It is never unloaded, since the CUDA runtime keeps threads and exit handlers. */
static bool list_gpus(gpus_t *gpus, const char *path, fault_t *fault)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    gpus->plugin = handle ? dlsym(handle, GPU_PLUGIN_SYMBOL) : NULL;
    if (!gpus->plugin)
        return FAIL(fault, GDRT_ERR_DEVICE, "the plug-in does not load: %s", dlerror());
    if (gpus->plugin->version != GPU_PLUGIN_VERSION)
        return FAIL(fault, GDRT_ERR_DEVICE, "%s belongs to another version of libgdrt", path);
    if (gpus->plugin->list(gpus->visible, &gpus->count, fault))
        return true;
    gpus->count = 0;
    return false;
}

bool gpus_explain_failure(fault_t *fault)
{
    fault_prefix(fault, "CUDA cannot start");
    text_append(fault->text, sizeof fault->text, "; set GDRT_DEVICE=host to run on CPUs");
    return false;
}

bool gpus_discover(gpus_t *gpus, device_choice_t choice, char notice[FAULT_TEXT_MAX],
                   fault_t *fault)
{
    gpus->count = 0;
    if (choice == DEVICE_HOST)
        return true;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    char path[PATH_MAX];
    find_plugin(path);
    bool is_broken = false;
    if (visible && names_no_gpu(visible)) {
        FAIL(fault, GDRT_ERR_DEVICE, "CUDA_VISIBLE_DEVICES=%.64s hides every GPU", visible);
    } else if (access(path, F_OK) != 0) {
        FAIL(fault, GDRT_ERR_DEVICE, "libgdrt was built without a CUDA toolkit");
    } else if (!list_gpus(gpus, path, fault)) {
        is_broken = node_has_gpus();
    } else if (!gpus->count) {
        FAIL(fault, GDRT_ERR_DEVICE, "the driver sees no GPU%s%.200s",
             visible ? " with CUDA_VISIBLE_DEVICES=" : "", visible ? visible : "");
    }
    if (gpus->count)
        return true;
    const bool is_hidden = visible && names_no_gpu(visible);
    if (choice == DEVICE_CUDA || is_broken || (!is_hidden && launcher_gave_gpus()))
        return gpus_explain_failure(fault);
    *notice = '\0';
    text_append(notice, FAULT_TEXT_MAX,
                "no GPU, so using host workers; GDRT_DEVICE=host hides this line");
    if (is_hidden || node_has_gpus())
        text_append(notice, FAULT_TEXT_MAX, " (%s)", fault->text);
    return true;
}
