/* Each family of scalar instructions against the host's results. */
#include <algorithm>
#include <limits>

#include "compare.cuh"

/* Slow and plain references, which share no code with the emulator. */
#ifndef __CUDA_ARCH__
static u32 field_by_bits(u32 value, u32 position, u32 length, bool is_signed)
{
    u32 sign = is_signed && length ? value >> std::min(position + length - 1, 31U) & 1 : 0;
    u32 field = 0;
    for (u32 i = 0; i < 32; i++)
        field |= (i < length && position + i < 32 ? value >> (position + i) & 1 : sign) << i;
    return field;
}

static u32 insert_by_bits(u32 field, u32 into, u32 position, u32 length)
{
    for (u32 i = 0; i < length && position + i < 32; i++)
        into = (into & ~(1U << (position + i))) | (field >> i & 1) << (position + i);
    return into;
}

static u32 permute_by_bytes(u64 bytes, u32 selector)
{
    u32 result = 0;
    for (int i = 0; i < 4; i++) {
        auto byte = int8_t(bytes >> 8 * (selector >> 4 * i & 7));
        result |= u32(uint8_t(selector >> 4 * i & 8 ? byte >> 7 : byte)) << 8 * i;
    }
    return result;
}

static u64 reversed(u64 value, int width)
{
    u64 result = 0;
    for (int i = 0; i < width; i++)
        result |= (value >> i & 1) << (width - 1 - i);
    return result;
}

static u32 second_set_bit(u32 mask)
{
    return u32(__builtin_ffs(int(mask & (mask - 1))) - 1);
}

static float rounded_down(long double exact)
{
    auto nearest = float(exact);
    return nearest > exact ? std::nextafter(nearest, -INFINITY) : nearest;
}

static float rounded_up(long double exact)
{
    return -rounded_down(-exact);
}

template <typename To> static To saturated(long double value)
{
    using Limits = std::numeric_limits<To>;
    return To(std::clamp<long double>(value, Limits::min(), Limits::max()));
}
#endif

struct Integers {
    static ANYWHERE void run(Results &results, u64 a, u64 b, u64 c)
    {
        auto x = u32(a), y = u32(b), z = u32(c);
        auto wide = (unsigned __int128)a * b + c - ((unsigned __int128)c << 64 | b);
        SAME(a * b + c);
        SAME(x * y - z);
        SAME(s64(int(x)) * int(y));
        SAME(u64(x) * y + c);
        SAME(u64(wide));
        SAME(u64(wide >> 64));
        SAME(b ? a / b : 0);
        SAME(y ? x % y : 0);
        SAME(s64(b) > 0 ? s64(a) % s64(b) : 0);
        SAME(int(y) > 0 ? int(x) / int(y) : 0);
        SAME(s64(a) < s64(b) ? a : b);
        SAME(x > y ? x : y);
        SAME(short(a) * int8_t(b));
        SAME(int(x) < 0 ? 0U - x : x);
        SAME((a <= b) + 2 * (int(x) >= int(y)) + 4 * (x != z && y == z));
        EQUALS(__umul64hi(a, b), u64((unsigned __int128)a * b >> 64));
        EQUALS(__mulhi(x, y), int(s64(int(x)) * int(y) >> 32));
        EQUALS(u32(__mul24(x, y)), u32(s64(int(x << 8) >> 8) * (int(y << 8) >> 8)));
        EQUALS(__usad(x, y, z), std::max(x, y) - std::min(x, y) + z);
        EQUALS(int(PTX("add.sat.s32 %0, %1, %2", x, y, z)), saturated<int>(s64(int(x)) + int(y)));
        EQUALS(PTX("cvt.sat.u8.s32 %0, %1", x, y, z), saturated<uint8_t>(int(x)));
        EQUALS(PTX("slct.u32.s32 %0, %1, %2, %3", x, y, z), int(z) >= 0 ? x : y);
        EQUALS(PTX("set.lt.u32.s32 %0, %1, %2", x, y, z), int(x) < int(y) ? ~0U : 0);
        EQUALS(PTX("{.reg .u32 t; add.cc.u32 t, %1, %2; addc.u32 %0, %3, 0;}", x, y, z),
               z + (x + y < x));
        EQUALS(PTX("{.reg .u32 t; sub.cc.u32 t, %1, %2; subc.u32 %0, %3, 0;}", x, y, z),
               z - (x < y));
    }
};

struct Bits {
    static ANYWHERE void run(Results &results, u64 a, u64 b, u64 c)
    {
        auto x = u32(a), y = u32(b), z = u32(c);
        [[maybe_unused]] u64 pair = u64(y) << 32 | x;
        SAME((a & b) | (~a ^ c));
        SAME(a << (b & 63));
        SAME(s64(a) >> (b & 63));
        EQUALS(PTX("shl.b32 %0, %1, %2", x, y, z), y < 32 ? x << y : 0);
        EQUALS(PTX("shr.s32 %0, %1, %2", x, y, z), u32(int(x) >> std::min(y, 31U)));
        EQUALS(__funnelshift_l(x, y, z), u32(pair << (z & 31) >> 32));
        EQUALS(__funnelshift_rc(x, y, z), u32(pair >> std::min(z, 32U)));
        EQUALS(__popcll(a), __builtin_popcountll(a));
        EQUALS(__clz(x), x ? __builtin_clz(x) : 32);
        EQUALS(__clzll(a), a ? __builtin_clzll(a) : 64);
        EQUALS(__ffs(x), __builtin_ffs(x));
        EQUALS(__fns(x, 0, 2), second_set_bit(x));
        EQUALS(__brev(x), reversed(x, 32));
        EQUALS(__brevll(a), reversed(a, 64));
        EQUALS(PTX("bfind.s32 %0, %1", x, y, z), u32(30 - __builtin_clrsb(x)));
        EQUALS(PTX("bfe.u32 %0, %1, %2, %3", x, y & 63, z & 63),
               field_by_bits(x, y & 63, z & 63, false));
        EQUALS(PTX("bfe.s32 %0, %1, %2, %3", x, y & 63, z & 63),
               field_by_bits(x, y & 63, z & 63, true));
        EQUALS(PTX("bfi.b32 %0, %1, %2, %3, 9", x, y, z & 63), insert_by_bits(x, y, z & 63, 9));
        EQUALS(PTX("bmsk.clamp.b32 %0, %1, %2", x, y, z), insert_by_bits(~0U, 0, x, y));
        EQUALS(PTX("szext.wrap.s32 %0, %1, %2", x, y, z), field_by_bits(x, 0, y & 31, true));
        EQUALS(PTX("prmt.b32 %0, %1, %2, %3", x, y, z), permute_by_bytes(pair, z));
        EQUALS(PTX("lop3.b32 %0, %1, %2, %3, 0xCA", x, y, z), (x & y) | (~x & z));
        EQUALS(PTX("{.reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {h, l};}", x, y, z),
               x << 16 | x >> 16);
    }
};

struct Floats {
    template <typename T> static ANYWHERE void run_in(Results &results, T a, T b, T c)
    {
        SAME(a + b);
        SAME(a * c);
        SAME(a / b);
        SAME(-a);
        SAME(std::fma(a, b, c));
        SAME(std::sqrt(a));
        SAME(std::fabs(a));
        SAME(b == b ? std::copysign(a, b) : 0);
        SAME(a == b ? 0 : std::fmin(a, b));
        SAME(a == b ? 0 : std::fmax(a, b));
        SAME(a < b);
        SAME(!(a < b));
        SAME(a != b);
        SAME(a < b || a > b);
        SAME(!(a >= b) ? a : c);
        SAME(bool(std::isinf(a)) + 2 * bool(std::isnan(b)) + 4 * bool(std::isfinite(c)));
    }

    static ANYWHERE void run(Results &results, double a, double b, double c)
    {
        auto x = float(a), y = float(b);
        run_in(results, a, b, c);
        run_in(results, x, y, float(c));
        EQUALS(__fmul_rd(x, y), rounded_down((long double)x * y));
        EQUALS(__fmul_ru(x, y), rounded_up((long double)x * y));
        EQUALS(__saturatef(x), x > 0 ? std::min(x, 1.F) : 0.F);
    }
};

struct Conversions {
    static ANYWHERE void run(Results &results, double a, double b, double)
    {
        auto x = float(a);
        auto whole = bits_as<s64>(b);
        SAME(x);
        SAME(double(whole));
        SAME(float(u64(whole)));
        SAME(float(int(whole)));
        SAME(std::floor(a));
        SAME(std::ceil(x));
        SAME(std::trunc(a));
        SAME(std::rint(x));
        EQUALS(__double2float_rd(a), rounded_down(a));
        EQUALS(__ll2float_ru(whole), rounded_up(whole));
        EQUALS(__float2int_rz(x), x == x ? saturated<int>(std::trunc(x)) : 0);
        EQUALS(__float2uint_ru(x), x == x ? saturated<u32>(std::ceil(x)) : 0);
        EQUALS(__double2ll_rn(a), a == a ? saturated<s64>(std::rint(a)) : s64(1ULL << 63));
        EQUALS(__double2ull_rd(a), a == a ? saturated<u64>(std::floor(a)) : 1ULL << 63);
    }
};

static const std::vector<u64> integer_edges = {
    0, 1, 2, 31, 32, 33, 63, 64, 0x80, 0x7fffffff, 0x80000000, 0xffffffff, 1ULL << 63, ~0ULL};

static const std::vector<double> float_edges = {0.,     -0.,  1,        -1,        0.5,
                                                2.5,    -3.5, 0x1p-140, 0x1p31,    -0x1p63,
                                                0x1p64, 1e38, INFINITY, -INFINITY, NAN};

static void integer_arithmetic(void **)
{
    compare_with_host<Integers>(integer_edges);
}

static void bit_operations(void **)
{
    compare_with_host<Bits>(integer_edges);
}

static void float_arithmetic_and_comparisons(void **)
{
    compare_with_host<Floats>(float_edges);
}

static void conversions(void **)
{
    compare_with_host<Conversions>(float_edges);
}

enum { N_FUNCTIONS = 8 };

static ANYWHERE void apply_functions(double x, double *y)
{
    y[0] = sin(x * 1e12); /* the slow reduction, with its table and its call */
    y[1] = exp(x);
    y[2] = log(x);
    y[3] = pow(x, 2.5);
    y[4] = atan2(x, 3.);
    y[5] = cosf(float(x));
    y[6] = expf(float(x));
    y[7] = powf(float(x), 1.5F);
}

static __global__ void tabulate_functions(double *table)
{
    apply_functions(0.25 + threadIdx.x, table + threadIdx.x * N_FUNCTIONS);
}

static void math_library(void **)
{
    const int rows = 32;
    DeviceArray<double> table(rows * N_FUNCTIONS);
    tabulate_functions<<<1, rows>>>(table.data);
    std::vector<double> got = table.read();
    for (int row = 0; row < rows; row++) {
        double wanted[N_FUNCTIONS];
        apply_functions(0.25 + row, wanted);
        for (int i = 0; i < N_FUNCTIONS; i++)
            assert_true(fabs(got[row * N_FUNCTIONS + i] / wanted[i] - 1) < (i < 5 ? 1e-14 : 1e-6));
    }
}

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(integer_arithmetic),
        cmocka_unit_test(bit_operations),
        cmocka_unit_test(float_arithmetic_and_comparisons),
        cmocka_unit_test(conversions),
        cmocka_unit_test(math_library),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
