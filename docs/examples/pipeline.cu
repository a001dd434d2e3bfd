/* A CUDA pipeline. A signal is scattered in pieces; each is filtered and then reduced to its energy
 * on a GPU, and stays there in between. No task waits for its kernel, so several are in flight on
 * each GPU. The driver takes the energies as they come. Without a GPU, host functions do the same.
 *
 *   nvcc -cudart shared pipeline.cu -lgdrt */
#include <gdrt/gdrt.h>

#include <cstdio>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const gdrt_status_t status = (call);                                                       \
        if (status != GDRT_OK)                                                                     \
            return status;                                                                         \
    } while (0)

enum { PIECES = 12, PIECE_SAMPLES = 20000, TAPS = 5, BLOCKS = 16, THREADS = 256 };

typedef unsigned long long energy_t;

static const int weights[TAPS] = {1, 4, 6, 4, 1};

__host__ __device__ static int filtered(const int *samples, size_t i, const int *taps)
{
    int sum = 0;
    for (size_t tap = 0; tap < TAPS && tap <= i; tap++)
        sum += taps[tap] * samples[i - tap];
    return sum;
}

__global__ void filter_kernel(int *out, const int *in, size_t count, const int *taps)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        out[i] = filtered(in, i, taps);
}

__global__ void energy_kernel(energy_t *total, const int *in, size_t count)
{
    energy_t sum = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        sum += (long long)in[i] * in[i];
    atomicAdd(total, sum);
}

static cudaStream_t stream_of(gdrt_task_t *task)
{
    return (cudaStream_t)gdrt_task_stream(task);
}

static gdrt_status_t check(gdrt_task_t *task, cudaError_t error)
{
    return error ? gdrt_task_fail(task, "%s", cudaGetErrorString(error)) : GDRT_OK;
}

/* Once on each worker. What a set-up allocates lasts until shutdown. */
static gdrt_status_t upload_weights(gdrt_task_t *task, void **state)
{
    if (!stream_of(task))
        return GDRT_OK;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, sizeof weights, state));
    return check(task, cudaMemcpyAsync(*state, weights, sizeof weights, cudaMemcpyHostToDevice,
                                       stream_of(task)));
}

/* On a host worker, device memory means host memory. */
template <typename Output> struct buffers {
    const int *in;
    Output *out;
    size_t count;

    gdrt_status_t take(gdrt_task_t *task, bool reduces)
    {
        size_t size;
        TRY(gdrt_task_input(task, 0, GDRT_MEMORY_DEVICE, (const void **)&in, &size));
        count = size / sizeof *in;
        return gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, (reduces ? 1 : count) * sizeof *out,
                                (void **)&out);
    }
};

static gdrt_status_t filter_on_gpu(gdrt_task_t *task)
{
    buffers<int> piece;
    TRY(piece.take(task, false));
    filter_kernel<<<BLOCKS, THREADS, 0, stream_of(task)>>>(piece.out, piece.in, piece.count,
                                                           (const int *)gdrt_task_state(task));
    return check(task, cudaGetLastError());
}

static gdrt_status_t filter_on_host(gdrt_task_t *task)
{
    buffers<int> piece;
    TRY(piece.take(task, false));
    for (size_t i = 0; i < piece.count; i++)
        piece.out[i] = filtered(piece.in, i, weights);
    return GDRT_OK;
}

static gdrt_status_t energy_on_gpu(gdrt_task_t *task)
{
    buffers<energy_t> piece;
    TRY(piece.take(task, true));
    TRY(check(task, cudaMemsetAsync(piece.out, 0, sizeof *piece.out, stream_of(task))));
    energy_kernel<<<BLOCKS, THREADS, 0, stream_of(task)>>>(piece.out, piece.in, piece.count);
    return check(task, cudaGetLastError());
}

static gdrt_status_t energy_on_host(gdrt_task_t *task)
{
    buffers<energy_t> piece;
    TRY(piece.take(task, true));
    *piece.out = 0;
    for (size_t i = 0; i < piece.count; i++)
        *piece.out += (long long)piece.in[i] * piece.in[i];
    return GDRT_OK;
}

/* Replaces each future with that of a task which reads it. */
static void add_stage(gdrt_t *rt, const char *kind, gdrt_future_t *pieces[PIECES])
{
    gdrt_task_desc_t desc{};
    desc.struct_size = sizeof desc;
    desc.kind = kind;
    gdrt_future_t *next[PIECES];
    gdrt_map_futures(rt, &desc, pieces, PIECES, next);
    for (int i = 0; i < PIECES; i++) {
        gdrt_release(pieces[i]);
        pieces[i] = next[i];
    }
}

static gdrt_status_t print_energies(gdrt_queue_t *queue)
{
    for (;;) {
        gdrt_future_t *future;
        uint64_t piece;
        TRY(gdrt_queue_next(queue, GDRT_FOREVER, &future, &piece));
        if (!future)
            return GDRT_OK;
        energy_t energy;
        const gdrt_status_t outcome = gdrt_get(future, &energy, sizeof energy);
        gdrt_release(future);
        TRY(outcome);
        printf("piece %d has energy %llu\n", (int)piece, energy);
    }
}

static int drive(gdrt_t *rt, int, char **)
{
    static int samples[PIECES * PIECE_SAMPLES];
    for (int i = 0; i < PIECES * PIECE_SAMPLES; i++)
        samples[i] = i % 201 - i % 97;
    gdrt_future_t *pieces[PIECES];
    gdrt_scatter(rt, samples, sizeof *samples, PIECES * PIECE_SAMPLES, PIECES, pieces);
    add_stage(rt, "filter", pieces);
    add_stage(rt, "energy", pieces);

    gdrt_queue_t *queue = gdrt_queue_new(rt);
    bool ok = true;
    for (int i = 0; i < PIECES; i++)
        ok &= gdrt_queue_add(queue, pieces[i], i) == GDRT_OK;
    ok = ok && print_energies(queue) == GDRT_OK;
    gdrt_queue_free(queue);
    if (!ok)
        fprintf(stderr, "pipeline: %s\n", gdrt_last_error());
    return !ok;
}

static void add_kind(const char *name, gdrt_task_fn host, gdrt_task_fn cuda, gdrt_setup_fn setup)
{
    gdrt_kind_desc_t kind{};
    kind.struct_size = sizeof kind;
    kind.name = name;
    kind.host = host;
    kind.cuda = cuda;
    kind.setup = setup;
    gdrt_register_kind(&kind);
}

int main(int argc, char **argv)
{
    add_kind("filter", filter_on_host, filter_on_gpu, upload_weights);
    add_kind("energy", energy_on_host, energy_on_gpu, nullptr);
    return gdrt_main(argc, argv, drive);
}
