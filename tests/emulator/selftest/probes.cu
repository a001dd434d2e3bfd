#include "probes.h"

#undef NDEBUG
#include <cassert>
#include <cstdio>

static __global__ void fill(int *words, int count, int value)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        words[i] = value;
}

void launch_fill(int *words, int count, int value, cudaStream_t stream)
{
    fill<<<1, PROBE_THREADS, 0, stream>>>(words, count, value);
}

static __global__ void copy(int *to, const int *from, int count)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        to[i] = from[i];
}

void launch_copy(int *to, const int *from, int count, cudaStream_t stream)
{
    copy<<<1, PROBE_THREADS, 0, stream>>>(to, from, count);
}

static __global__ void handshake(volatile int *flags)
{
    flags[0] = 1;
    while (!flags[1]) {
    }
}

void launch_handshake(int *flags, cudaStream_t stream)
{
    handshake<<<1, 1, 0, stream>>>(flags);
}

static __global__ void reverse(int *words, bool with_barrier)
{
    __shared__ int staged[PROBE_THREADS];
    staged[threadIdx.x] = threadIdx.x;
    if (with_barrier)
        __syncthreads();
    words[threadIdx.x] = staged[PROBE_THREADS - 1 - threadIdx.x];
}

void launch_reverse(int *words, bool with_barrier)
{
    reverse<<<1, PROBE_THREADS>>>(words, with_barrier);
}

static __global__ void racy_increment(int *counter)
{
    ++*counter;
}

void launch_racy_increment(int *counter)
{
    racy_increment<<<1, PROBE_THREADS>>>(counter);
}

/* `words` is all zeros, which the compiler cannot know. */
static __global__ void commit(misdeed_t misdeed, int *words)
{
    extern __shared__ int shared[];
    int local[PROBE_THREADS / 2];
    switch (misdeed) {
    case MISDEED_SHARED_OVERRUN:
        shared[threadIdx.x + 1] = 1;
        break;
    case MISDEED_LOCAL_OVERRUN:
        local[threadIdx.x + words[0]] = 1;
        words[1] = local[words[2]];
        break;
    case MISDEED_WRONG_MASK:
        __syncwarp(1);
        break;
    case MISDEED_DEADLOCK:
        if (threadIdx.x % 2)
            __syncwarp();
        else
            __syncthreads();
        break;
    case MISDEED_ASSERT:
        assert(words[0] == 1);
        break;
    case MISDEED_TRAP:
        __trap();
    }
}

void launch_misdeed(misdeed_t misdeed, int *words)
{
    commit<<<1, PROBE_THREADS, PROBE_THREADS * sizeof(int)>>>(misdeed, words);
}

static __global__ void print()
{
    printf("%d %s %.2f %llx 100%%\n", -7, "words", 2.5F, 1ULL << 40);
}

void launch_print()
{
    print<<<1, 1>>>();
}

static __global__ void untranslatable(unsigned *word)
{
    asm("prmt.b32.f4e %0, %0, %0, %0;" : "+r"(*word));
}

void launch_untranslatable(unsigned *word)
{
    untranslatable<<<1, 1>>>(word);
}
