#include "runtime/gpus.h"

#include "base/memory.h"

#include <ctype.h>
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

#define PLUGIN_FILE "libgdrt-cuda.so"

bool gpus_are_hidden_by(const char *list)
{
    return text_is_word(list, "") || text_is_word(list, "-1") || text_is_word(list, "NoDevFiles");
}

static bool launcher_gave_gpus(void)
{
    static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS",
                                            "SLURM_JOB_GPUS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]) && !gpus_are_hidden_by(getenv(variables[i])))
            return true;
    const char *count = getenv("SLURM_GPUS_ON_NODE");
    return count && strtol(count, NULL, 10) > 0;
}

static uint32_t count_device_files(void)
{
    glob_t found;
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &found) != 0)
        return 0;
    uint32_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += access(found.gl_pathv[i], R_OK | W_OK) == 0;
    globfree(&found);
    return count;
}

uint32_t gpus_count_granted(device_choice_t choice, bool driver_is_asked)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES"), *slurms = getenv("SLURM_GPUS_ON_NODE");
    if (choice == DEVICE_HOST)
        return 0;
    if (slurms)
        return (uint32_t)min_u64(strtoul(slurms, NULL, 10), GPU_MAX_VISIBLE);
    if (driver_is_asked)
        return 0;
    if (!visible) /* a cgroup may deny a file that access() allows */
        return getenv("SLURM_JOB_ID") || getenv("PBS_JOBID") ? 0 : count_device_files();
    uint32_t count = !gpus_are_hidden_by(visible);
    while ((visible = strchr(visible, ',')) && isalnum((unsigned char)*++visible))
        count++;
    return count;
}

/* The plug-in lies next to the library, so an installation can be moved. The gdrt command has the
 * library inside it, and looks where the library is in an installation and in a build. */
static void find_plugin(char path[PATH_MAX])
{
    static const char anchor;
    static const char *const ways[] = {"", GDRT_BIN_TO_LIB "/", "../lib/"};
    char file[PATH_MAX] = "";
    Dl_info info;
    struct link_map *object;
    const bool is_library =
        dladdr1(&anchor, &info, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name;
    if (is_library)
        text_append(file, sizeof file, "%s", object->l_name);
    else if (readlink("/proc/self/exe", file, sizeof file - 1) < 0)
        *file = '\0';
    const char *slash = strrchr(file, '/');
    for (size_t i = !is_library; i < (is_library ? 1 : COUNT_OF(ways)); i++) {
        *path = '\0';
        text_append(path, PATH_MAX, "%.*s%s" PLUGIN_FILE, slash ? (int)(slash + 1 - file) : 0, file,
                    ways[i]);
        if (access(path, F_OK) == 0)
            return;
    }
}

/* It is never unloaded, since the CUDA runtime keeps threads and exit handlers. */
static bool load_plugin(gpus_t *gpus, const char *path, fault_t *fault)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    gpus->plugin = handle ? dlsym(handle, GPU_PLUGIN_SYMBOL) : NULL;
    if (!gpus->plugin)
        return FAIL(fault, GDRT_ERR_DEVICE, "the plug-in does not load: %s", dlerror());
    return gpus->plugin->version == GPU_PLUGIN_VERSION ||
           FAIL(fault, GDRT_ERR_DEVICE, "%s belongs to another version of libgdrt", path);
}

gpu_versions_t gpus_read_versions(void)
{
    char path[PATH_MAX];
    find_plugin(path);
    gpus_t gpus;
    fault_t ignored; /* the start tells of it, where it matters */
    return load_plugin(&gpus, path, &ignored) ? gpus.plugin->versions() : (gpu_versions_t){0};
}

static bool list_gpus(gpus_t *gpus, const char *path, fault_t *fault)
{
    if (!load_plugin(gpus, path, fault))
        return false;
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
    if (visible && gpus_are_hidden_by(visible)) {
        FAIL(fault, GDRT_ERR_DEVICE, "CUDA_VISIBLE_DEVICES=%.64s hides every GPU", visible);
    } else if (access(path, F_OK) != 0) {
        FAIL(fault, GDRT_ERR_DEVICE, "libgdrt was built without a CUDA toolkit");
    } else if (!list_gpus(gpus, path, fault)) {
        is_broken = count_device_files() > 0;
    } else if (!gpus->count) {
        FAIL(fault, GDRT_ERR_DEVICE, "the driver sees no GPU%s%.200s",
             visible ? " with CUDA_VISIBLE_DEVICES=" : "", visible ? visible : "");
    }
    if (gpus->count)
        return true;
    const bool is_hidden = visible && gpus_are_hidden_by(visible);
    if (choice == DEVICE_CUDA || is_broken || (!is_hidden && launcher_gave_gpus()))
        return gpus_explain_failure(fault);
    *notice = '\0';
    text_append(notice, FAULT_TEXT_MAX,
                "no GPU, so using host workers; GDRT_DEVICE=host hides this line");
    if (is_hidden || count_device_files())
        text_append(notice, FAULT_TEXT_MAX, " (%s)", fault->text);
    return true;
}
