/* Small kernels, some of them wrong on purpose, for the tests that are written in C. */
#ifndef SELFTEST_PROBES_H
#define SELFTEST_PROBES_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PROBE_THREADS = 64 };

typedef enum misdeed {
    MISDEED_SHARED_OVERRUN,
    MISDEED_LOCAL_OVERRUN,
    MISDEED_WRONG_MASK,
    MISDEED_DEADLOCK,
    MISDEED_ASSERT,
    MISDEED_TRAP,
} misdeed_t;

void launch_fill(int *words, int count, int value, cudaStream_t stream);
void launch_copy(int *to, const int *from, int count, cudaStream_t stream);
/* Sets flags[0], then spins until the host sets flags[1]. */
void launch_handshake(int *flags, cudaStream_t stream);
/* These three use PROBE_THREADS threads, on the default stream. */
void launch_reverse(int *words, bool with_barrier);
void launch_racy_increment(int *counter);
void launch_misdeed(misdeed_t misdeed, int *words);
void launch_print(void);
void launch_untranslatable(unsigned *word);

#ifdef __cplusplus
}
#endif

#endif
