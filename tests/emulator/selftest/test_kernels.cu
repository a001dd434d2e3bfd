/* What takes more than one instruction or one thread: collectives, atomics, calls, variables. */
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda_pipeline_primitives.h>
#include <numeric>
#include <random>

#include "device_array.cuh"

constexpr unsigned ALL_LANES = ~0U;

struct WarpResults {
    unsigned up, down, across, picked, ballot, all, any, peers, all_same, sum, odd_ballot, active;
    int least;
};

static __global__ void use_warp(WarpResults *results)
{
    unsigned lane = threadIdx.x % 32;
    unsigned value = threadIdx.x * 3;
    WarpResults &r = results[threadIdx.x];
    int same = 0;
    r.up = __shfl_up_sync(ALL_LANES, value, 2);
    r.down = __shfl_down_sync(ALL_LANES, value, 1, 8);
    r.across = __shfl_xor_sync(ALL_LANES, value, 5);
    r.picked = __shfl_sync(ALL_LANES, value, 3, 16);
    r.ballot = __ballot_sync(ALL_LANES, lane % 4 == 0);
    r.all = __all_sync(ALL_LANES, threadIdx.x < 40);
    r.any = __any_sync(ALL_LANES, threadIdx.x == 40);
    r.peers = __match_any_sync(ALL_LANES, (unsigned long long)(lane / 8) << 40);
    r.all_same = __match_all_sync(ALL_LANES, threadIdx.x / 40, &same) & -same;
    r.sum = __reduce_add_sync(ALL_LANES, lane);
    r.least = __reduce_min_sync(ALL_LANES, 5 - int(lane));
    if (lane % 2) {
        r.odd_ballot = __ballot_sync(0xaaaaaaaa, lane < 8);
        r.active = __activemask();
    }
}

static void warp_collectives(void **)
{
    DeviceArray<WarpResults> results(64);
    use_warp<<<1, 64>>>(results.data);
    unsigned t = 0;
    for (const WarpResults &r : results.read()) {
        unsigned lane = t % 32;
        assert_int_equal(r.up, 3 * (lane < 2 ? t : t - 2));
        assert_int_equal(r.down, 3 * (t % 8 == 7 ? t : t + 1));
        assert_int_equal(r.across, 3 * (t ^ 5));
        assert_int_equal(r.picked, 3 * (t / 16 * 16 + 3));
        assert_int_equal(r.ballot, 0x11111111);
        assert_int_equal(r.all, t < 32);
        assert_int_equal(r.any, t >= 32);
        assert_int_equal(r.peers, 0xffU << lane / 8 * 8);
        assert_int_equal(r.all_same, t < 32 ? ALL_LANES : 0);
        assert_int_equal(r.sum, 31 * 32 / 2);
        assert_int_equal(r.least, -26);
        assert_int_equal(r.odd_ballot, lane % 2 ? 0xaa : 0);
        assert_int_equal(r.active & (0x55555555 | 1U << lane), lane % 2 << lane);
        t++;
    }
}

static __global__ void use_barriers(int4 *results)
{
    unsigned t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    if (t >= 100)
        return;
    int count = __syncthreads_count(t % 2);
    int all = __syncthreads_and(t != 99);
    int any = __syncthreads_or(t == 99);
    results[blockIdx.y * 100 + t] = {count, all, any, int(blockIdx.y * 100 + t)};
}

static void barriers_leave_out_threads_that_have_exited(void **)
{
    DeviceArray<int4> results(300);
    use_barriers<<<dim3(1, 3), dim3(7, 5, 3)>>>(results.data);
    int index = 0;
    for (int4 r : results.read()) {
        int4 wanted = {50, 0, 1, index++};
        assert_memory_equal(&r, &wanted, sizeof r);
    }
}

struct Totals {
    unsigned long long sum;
    double real;
    int least;
    unsigned greatest, wrapped, bits, lock, guarded;
};

static __global__ void use_atomics(Totals *totals)
{
    unsigned t = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&totals->sum, (unsigned long long)t << 32);
    atomicAdd(&totals->real, 0.5);
    atomicMin(&totals->least, 7 - int(t));
    atomicMax(&totals->greatest, t);
    atomicInc(&totals->wrapped, 99);
    atomicOr(&totals->bits, 1U << t % 20);
    while (atomicCAS(&totals->lock, 0, 1) != 0) {
    }
    ++*(volatile unsigned *)&totals->guarded;
    atomicExch(&totals->lock, 0);
}

static void atomics_and_spin_locks(void **)
{
    DeviceArray<Totals> totals(1);
    use_atomics<<<4, 64>>>(totals.data);
    Totals t = totals.read()[0];
    assert_int_equal(t.sum, 255ULL * 128 << 32);
    assert_true(t.real == 128);
    assert_int_equal(t.least, 7 - 255);
    assert_int_equal(t.greatest, 255);
    assert_int_equal(t.wrapped, 56);
    assert_int_equal(t.bits, 0xfffff);
    assert_int_equal(t.guarded, 256);
}

struct Table {
    char tag;
    int values[8];
};

static __device__ __noinline__ int2 sum_and_last(const int *values, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    __syncthreads();
    return {sum, values[count - 1]};
}

/* One function is given pointers into four spaces. */
static __global__ void use_spaces(const __grid_constant__ Table table, const int *global, int2 *out)
{
    __shared__ int shared[8];
    int local[8];
    for (int i = 0; i < 8; i++)
        local[i] = 10 * table.values[i];
    __pipeline_memcpy_async(&shared[threadIdx.x], &global[7 - threadIdx.x], sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    out[0] = sum_and_last(table.values, table.tag);
    out[1] = sum_and_last(local, table.tag);
    out[2] = sum_and_last(global, table.tag);
    out[3] = sum_and_last(shared, table.tag);
}

static void calls_and_address_spaces(void **)
{
    DeviceArray<int> global({-1, -2, -3, -4, -5, -6, -7, -8});
    DeviceArray<int2> out(4);
    use_spaces<<<1, 8>>>(Table{3, {1, 2, 3, 4, 5, 6, 7, 8}}, global.data, out.data);
    const int2 wanted[] = {{6, 3}, {60, 30}, {-6, -3}, {-21, -6}};
    assert_memory_equal(out.read().data(), wanted, sizeof wanted);
}

__constant__ float factors[4] = {1.5F, -2};
__device__ int counters[2] = {5, 6};
__device__ int *second_counter = &counters[1];

static __global__ void use_variables()
{
    *second_counter += int(factors[0] * factors[1] + factors[2] + factors[3]);
}

static void each_device_has_its_own_variables(void **)
{
    for (int device : {1, 0}) {
        float third = 100.F * float(device);
        int got[2];
        assert_cuda(cudaSetDevice(device));
        assert_cuda(cudaMemcpyToSymbol(factors, &third, sizeof third, 2 * sizeof third));
        use_variables<<<1, 1>>>();
        assert_cuda(cudaMemcpyFromSymbol(got, counters, sizeof got));
        assert_int_equal(got[0], 5);
        assert_int_equal(got[1], 3 + 100 * device);
    }
}

static __global__ void use_last_shared_word(unsigned words, unsigned *out)
{
    extern __shared__ unsigned dynamic[];
    __shared__ unsigned char fixed[3];
    fixed[threadIdx.x] = 1;
    dynamic[threadIdx.x ? words - threadIdx.x : 0] = 41;
    __syncthreads();
    *out = dynamic[words - 1] + fixed[words % 3];
}

static void large_shared_memory_is_opt_in(void **)
{
    const int size = 100 << 10;
    const auto attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
    DeviceArray<unsigned> out(1);
    use_last_shared_word<<<1, 3, size>>>(size / 4, out.data);
    assert_cuda_error(cudaGetLastError(), cudaErrorInvalidValue);
    assert_cuda(cudaFuncSetAttribute(use_last_shared_word, attribute, size));
    use_last_shared_word<<<1, 3, size>>>(size / 4, out.data);
    assert_int_equal(out.read()[0], 42);

    int blocks = 0;
    assert_cuda(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_last_shared_word, 3, size));
    assert_int_equal(blocks, 1);
    cudaFuncSetAttribute(use_last_shared_word, attribute, 2 * size);
    assert_cuda_error(cudaGetLastError(), cudaErrorInvalidValue);
    use_last_shared_word<<<0, 3>>>(1, out.data);
    assert_cuda_error(cudaGetLastError(), cudaErrorInvalidConfiguration);
}

/* Runs a CUB algorithm on many tiles of random keys. */
template <typename OnDevice, typename OnHost>
static void check_cub(OnDevice on_device, OnHost on_host)
{
    std::vector<unsigned> keys(20011);
    std::generate(keys.begin(), keys.end(), std::mt19937(1));
    DeviceArray<unsigned> in(keys), out(keys.size());
    size_t size = 0;
    assert_cuda(on_device(nullptr, size, in.data, out.data, int(keys.size())));
    DeviceArray<char> scratch(size);
    assert_cuda(on_device(scratch.data, size, in.data, out.data, int(keys.size())));
    on_host(keys);
    assert_true(out.read() == keys);
}

static void cub_scan(void **)
{
    check_cub([](auto &&...all) { return cub::DeviceScan::InclusiveSum(all...); },
              [](auto &keys) { std::partial_sum(keys.begin(), keys.end(), keys.begin()); });
}

static void cub_sort(void **)
{
    check_cub([](auto &&...all) { return cub::DeviceRadixSort::SortKeys(all...); },
              [](auto &keys) { std::sort(keys.begin(), keys.end()); });
}

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(warp_collectives),
        cmocka_unit_test(barriers_leave_out_threads_that_have_exited),
        cmocka_unit_test(atomics_and_spin_locks),
        cmocka_unit_test(calls_and_address_spaces),
        cmocka_unit_test(each_device_has_its_own_variables),
        cmocka_unit_test(large_shared_memory_is_opt_in),
        cmocka_unit_test(cub_scan),
        cmocka_unit_test(cub_sort),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
