#include "place/xml.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <hwloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define REMEDY "make one on the node with `lstopo node.xml`"

enum { MOST_BYTES = 64 << 20, MOST_SECONDS = 60 };

bool xml_refuse(const char *path, const char *problem, fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_INVALID, "%.600s is not a usable hwloc topology: %s; " REMEDY, path,
                problem);
}

/* NULL sets errno. */
static char *read_text(FILE *file)
{
    enum { STEP = 1 << 16 };
    char *text = NULL;
    size_t size = 0, capacity = 0;
    while (size < MOST_BYTES && !ferror(file) && ARRAY_RESERVE(text, capacity, size + STEP + 1)) {
        size += fread(text + size, 1, STEP, file);
        if (feof(file))
            return text;
    }
    const int error = size < MOST_BYTES ? errno : EFBIG;
    free(text);
    errno = error;
    return NULL;
}

/* hwloc 3 gives an OS device a set of types, where hwloc 2 gave it one. */
static char older_device_type(unsigned long types)
{
    enum { GPU = 4, COPROCESSOR = 8, NETWORK = 16, OPENFABRICS = 32 };
    if (types & (NETWORK | OPENFABRICS))
        return types & OPENFABRICS ? '3' : '2';
    if (types & (GPU | COPROCESSOR))
        return types & COPROCESSOR ? '5' : '1';
    return '0';
}

/* The tree is otherwise the same. What follows it is of no use to us, and may be new. */
static void downgrade(char *text, char *end)
{
    static const char version_3[] = "<topology version=\"3.", type[] = "osdev_type=\"";
    static const char object_end[] = "</object>", topology_end[] = "</topology>";
    char *version = strstr(text, version_3);
    if (!version)
        return;
    memcpy(strchr(version, '3'), (const char[]){'2', '.', '0'}, 3);
    for (char *digits = text; (digits = strstr(digits, type));) {
        digits += strlen(type);
        const size_t length = strspn(digits, "0123456789");
        const char older = older_device_type(strtoul(digits, NULL, 10));
        memset(digits, '0', length);
        if (length)
            digits[length - 1] = older;
    }
    for (char *tag = text; (tag = strstr(tag, object_end));)
        end = tag += strlen(object_end);
    if (strlen(end) >= strlen(topology_end))
        memcpy(end, topology_end, sizeof topology_end);
}

char *xml_read(const char *path, fault_t *fault)
{
    FILE *file = fopen(path, "re");
    char *text = file ? read_text(file) : NULL;
    if (!text)
        FAIL(fault, GDRT_ERR_INVALID, "cannot read the topology file %.600s: %s; " REMEDY, path,
             strerror(errno));
    if (file)
        (void)fclose(file);
    if (!text)
        return NULL;
    char *start = strstr(text, "<topology"), *end = start ? strstr(start, "</topology>") : NULL;
    if (!end) {
        xml_refuse(path, start ? "it is cut short" : "it has no <topology> element", fault);
        free(text);
        return NULL;
    }
    if (HWLOC_API_VERSION < 0x30000)
        downgrade(text, end);
    return text;
}

/* Without a core file, a backtrace from UCX's handlers, or hwloc's words. */
static void prepare_to_die_quietly(void)
{
    static const int signals[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        (void)signal(signals[i], SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0)
        dup2(nowhere, STDERR_FILENO);
    alarm(MOST_SECONDS);
}

static bool read_all(int from, char *bytes, size_t size)
{
    for (ssize_t got; size; bytes += got, size -= (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(from, bytes, size))) <= 0)
            return false;
    return true;
}

/* The pipe tells how it went, since the caller may ignore SIGCHLD. */
bool xml_rehearse(const char *path, void (*attempt)(void *result), void *result, size_t size,
                  fault_t *fault)
{
    int ends[2] = {-1, -1};
    const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        prepare_to_die_quietly();
        attempt(result);
        _exit(write(ends[1], result, size) < 0);
    }
    if (child < 0)
        FAIL(fault, GDRT_ERR_SYSTEM,
             "cannot start a process to check %.600s: %s; see `ulimit -u` and `ulimit -n`", path,
             strerror(errno));
    if (ends[0] < 0)
        return false;
    close(ends[1]);
    const bool survived = read_all(ends[0], result, size);
    close(ends[0]);
    if (child < 0)
        return false;
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return survived ||
           xml_refuse(path, "its objects are incomplete or contradict each other", fault);
}
