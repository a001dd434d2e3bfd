#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void be_child(void (*body)(void), int output)
{
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    body();
    fflush(stdout);
    _exit(0);
}

child_t start_child(void (*body)(void))
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        be_child(body, ends[1]);
    close(ends[1]);
    return (child_t){.pid = pid, .output_pipe = ends[0]};
}

static void read_all(int file, char *text, size_t capacity)
{
    size_t length = 0;
    for (ssize_t got; (got = read(file, text + length, capacity - 1 - length)) > 0;)
        length += (size_t)got;
    text[length] = '\0';
    close(file);
}

void finish_child(child_t *child)
{
    int status = 0;
    read_all(child->output_pipe, child->output, sizeof child->output);
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        fail_msg("exit status %d after: %s", WEXITSTATUS(status), child->output);
}

void expect_death(void (*body)(void), int signal, const char *output)
{
    child_t child = start_child(body);
    finish_child(&child);
    if (child.signal != signal || !strstr(child.output, output))
        fail_msg("wanted signal %d and \"%s\", got signal %d and: %s", signal, output, child.signal,
                 child.output);
}

void expect_success(void (*body)(void), const char *output)
{
    expect_death(body, 0, output);
}

int *device_words(size_t count)
{
    void *words = NULL;
    assert_cuda(cudaMalloc(&words, count * sizeof(int)));
    return words;
}

int *pinned_words(size_t count)
{
    void *words = NULL;
    assert_cuda(cudaMallocHost(&words, count * sizeof(int)));
    return memset(words, 0, count * sizeof(int));
}

int read_word(const int *on_device)
{
    int word = 0;
    assert_cuda(cudaMemcpy(&word, on_device, sizeof word, cudaMemcpyDeviceToHost));
    return word;
}

cudaStream_t independent_stream(void)
{
    cudaStream_t stream = NULL;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

char *make_folder(void)
{
    const char *parent = getenv("TMPDIR");
    char *folder = NULL;
    assert_true(asprintf(&folder, "%s/cuda-emulator-XXXXXX", parent ? parent : "/tmp") > 0);
    assert_non_null(mkdtemp(folder));
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void remove_folder(char *folder)
{
    assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    free(folder);
}

size_t count_files(const char *folder, const char *pattern)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, pattern);
    glob_t found;
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

void assert_call_log(const char *wanted)
{
    char host[HOST_NAME_MAX + 1] = "";
    char path[PATH_MAX];
    char text[1024];
    gethostname(host, sizeof host - 1);
    snprintf(path, sizeof path, "%s/%s.%d", getenv("CUDA_EMULATOR_CALL_LOG"), host, (int)getpid());
    read_all(open(path, O_RDONLY), text, sizeof text);
    assert_string_equal(text, wanted);
}
