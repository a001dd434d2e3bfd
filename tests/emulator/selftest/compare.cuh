/* Runs the same calculations on the emulated GPU and on the host, over edge and random values. */
#ifndef SELFTEST_COMPARE_CUH
#define SELFTEST_COMPARE_CUH

#include <cmath>
#include <cstring>
#include <random>

#include "device_array.cuh"

using u32 = unsigned;
using u64 = unsigned long long;
using s64 = long long;

#define ANYWHERE __host__ __device__

/* Each records one result in `results`. */
#define SAME(expression) results.add(__LINE__, (expression))
#ifdef __CUDA_ARCH__
#define EQUALS(on_device, on_host) SAME(on_device)
#else
#define EQUALS(on_device, on_host) SAME(on_host)
#endif

/* One instruction on 32-bit integers, for those that the compiler does not choose reliably. */
#define PTX(instruction, a, b, c)                                                                  \
    [=] {                                                                                          \
        u32 d;                                                                                     \
        asm(instruction ";" : "=r"(d) : "r"(a), "r"(b), "r"(c));                                   \
        return d;                                                                                  \
    }()

template <typename To, typename From> ANYWHERE To bits_as(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

struct Results {
    int count;
    int lines[48];
    u64 values[48];

    template <typename T> ANYWHERE void add(int line, T value)
    {
        lines[count] = line;
        if constexpr (std::is_floating_point_v<T>)
            values[count++] = value != value ? ~0ULL : bits_as<u64>(double(value));
        else
            values[count++] = u64(value);
    }
};

template <typename T> struct Inputs {
    T a, b, c;
};

template <typename T> std::vector<Inputs<T>> make_inputs(const std::vector<T> &edges)
{
    std::mt19937_64 random(1);
    auto any = [&] {
        if constexpr (std::is_floating_point_v<T>)
            return T(std::ldexp(double(s64(random())), int(random() % 90) - 80));
        else
            return T(random() >> (random() % 2 ? 0 : random() % 64));
    };
    std::vector<Inputs<T>> inputs;
    for (T a : edges)
        for (T b : edges)
            inputs.push_back({a, b, edges[random() % edges.size()]});
    for (int i = 0; i < 2000; i++)
        inputs.push_back({any(), any(), any()});
    return inputs;
}

template <typename Family, typename T>
__global__ void calculate(const Inputs<T> *inputs, Results *results)
{
    Inputs<T> in = inputs[blockIdx.x];
    Family::run(results[blockIdx.x], in.a, in.b, in.c);
}

template <typename Family, typename T> void compare_with_host(const std::vector<T> &edges)
{
    std::vector<Inputs<T>> inputs = make_inputs(edges);
    DeviceArray<Inputs<T>> on_device(inputs);
    DeviceArray<Results> results(inputs.size());
    calculate<Family><<<inputs.size(), 1>>>(on_device.data, results.data);
    std::vector<Results> got = results.read();
    for (size_t i = 0; i < inputs.size(); i++) {
        Results wanted{};
        auto [a, b, c] = inputs[i];
        Family::run(wanted, a, b, c);
        assert_int_equal(got[i].count, wanted.count);
        for (int r = 0; r < wanted.count; r++)
            if (got[i].values[r] != wanted.values[r])
                fail_msg("line %d of %La, %La, %La: %llx, not %llx", wanted.lines[r],
                         (long double)a, (long double)b, (long double)c, got[i].values[r],
                         wanted.values[r]);
    }
}

#endif
