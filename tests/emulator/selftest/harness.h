/* For tests that need a fresh emulator, or expect the process to die. The process that calls
 * these must not use CUDA itself. */
#ifndef SELFTEST_HARNESS_H
#define SELFTEST_HARNESS_H

#include "check.h"

#include <signal.h>
#include <sys/types.h>

typedef struct child {
    pid_t pid;
    int output_pipe;
    int signal;        /* that ended it, or 0 */
    char output[4096]; /* both stdout and stderr */
} child_t;

/* A failed assertion in `body` aborts the child. */
child_t start_child(void (*body)(void));
void finish_child(child_t *child);

/* `output` is text that the child must print; "" demands nothing. */
void expect_success(void (*body)(void), const char *output);
void expect_death(void (*body)(void), int signal, const char *output);

/* Each makes the test fail if CUDA does. */
int *device_words(size_t count);
int *pinned_words(size_t count);
int read_word(const int *on_device);
cudaStream_t independent_stream(void);

/* The caller frees the path, by remove_folder. */
char *make_folder(void);
void remove_folder(char *folder);
size_t count_files(const char *folder, const char *pattern);
/* Checks the whole of this process's call log. */
void assert_call_log(const char *wanted);

/* A cmocka test whose body runs in a child, and ends as `expect` says with the other arguments. */
#define CHILD_TEST(name, expect, ...)                                                              \
    static void name##_in_child(void);                                                             \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        expect(name##_in_child, __VA_ARGS__);                                                      \
    }                                                                                              \
    static void name##_in_child(void)

#define PASSES(name) CHILD_TEST(name, expect_success, "")
#define REPORTS(name, output) CHILD_TEST(name, expect_success, output)
#define ABORTS(name, output) CHILD_TEST(name, expect_death, SIGABRT, output)

#endif
