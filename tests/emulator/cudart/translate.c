#include "translate.h"

#include "build_paths.h"
#include "machine.h"
#include "support.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t translator_hash = HASH_START;

static void hash_translator(void)
{
    glob_t sources;
    if (glob(EMULATOR_SOURCE_DIR "/ptx2c/{,instructions/}*.{py,h}", GLOB_BRACE, NULL, &sources) !=
        0)
        die("the translator is missing from %s", EMULATOR_SOURCE_DIR);
    for (size_t i = 0; i < sources.gl_pathc; i++) {
        FILE *file = fopen(sources.gl_pathv[i], "re");
        if (!file)
            die("cannot read %s: %s", sources.gl_pathv[i], strerror(errno));
        char bytes[4096];
        for (size_t size; (size = fread(bytes, 1, sizeof bytes, file)) > 0;)
            translator_hash = hash_bytes(translator_hash, bytes, size);
        fclose(file);
    }
    globfree(&sources);
}

static uint64_t cache_key(ptx_t ptx, const char *request)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hash_translator);
    return hash_bytes(hash_bytes(translator_hash, ptx.text, ptx.size), request, strlen(request));
}

static const char *cache_directory(void)
{
    const char *directory = getenv("CUDA_EMULATOR_CACHE");
    if (!directory || !*directory)
        directory = EMULATOR_BUILD_DIR "/cache";
    if (mkdir(directory, 0777) != 0 && errno != EEXIST)
        die("cannot make %s: %s; set CUDA_EMULATOR_CACHE", directory, strerror(errno));
    return directory;
}

/* The caller frees the array, which borrows its strings. */
static char **translator_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = allocate_zeroed((count + 2) * sizeof *kept);
    char **end = kept;
    *end++ = "PYTHONPATH=" EMULATOR_SOURCE_DIR;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
            strncmp(environ[i], "PYTHONPATH=", strlen("PYTHONPATH=")) != 0)
            *end++ = environ[i];
    return kept;
}

/* Its status is not used, since the application may reap it: the output's existence tells. */
static void run_translator(char *ptx_path, char *request, char *output)
{
    char *command[] = {EMULATOR_PYTHON, "-BS",  "-m", "ptx2c",           request,
                       ptx_path,        output, "--", EMULATOR_COMPILER, NULL};
    char **environment = translator_environment();
    pid_t child = 0;
    int error = posix_spawnp(&child, command[0], NULL, NULL, command, environment);
    free(environment);
    if (error)
        die("cannot run %s: %s", command[0], strerror(error));
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
}

/* The copy of the PTX is the lock, and stays for reading the line that a fault names. */
static void build_once(ptx_t ptx, char *request, char *ptx_path, char *library)
{
    int file = open(ptx_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        die("cannot make %s: %s; set CUDA_EMULATOR_CACHE", ptx_path, strerror(errno));
    while (flock(file, LOCK_EX) != 0)
        if (errno != EINTR)
            die("cannot lock %s: %s; set CUDA_EMULATOR_CACHE", ptx_path, strerror(errno));
    if (access(library, R_OK) != 0) {
        if (write(file, ptx.text, ptx.size) != (ssize_t)ptx.size)
            die("cannot write %s: %s", ptx_path, strerror(errno));
        run_translator(ptx_path, request, library);
    }
    close(file);
    if (access(library, R_OK) != 0)
        die("could not translate %s", ptx_path);
}

static const void *translate(ptx_t ptx, char *request, const char *symbol)
{
    const char *directory = cache_directory();
    uint64_t key = cache_key(ptx, request);
    char *ptx_path = format_text("%s/%016" PRIx64 ".ptx", directory, key);
    char *library = format_text("%s/%016" PRIx64 ".so", directory, key);
    if (access(library, R_OK) != 0)
        build_once(ptx, request, ptx_path, library);
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    const void *found = handle ? dlsym(handle, symbol) : NULL;
    if (!found)
        die("%s", dlerror());
    free(library);
    free(ptx_path);
    return found;
}

const kernel_t *translate_kernel(ptx_t ptx, const char *name)
{
    char *request = format_text("--%s=%s", machine()->seed ? "preemptible-kernel" : "kernel", name);
    const kernel_t *kernel = translate(ptx, request, "ptx_kernel");
    free(request);
    return kernel;
}

const variables_t *translate_variables(ptx_t ptx)
{
    return translate(ptx, "--variables", "ptx_variables");
}
