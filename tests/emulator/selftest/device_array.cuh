/* Device memory for the tests that are written in CUDA C++. */
#ifndef SELFTEST_DEVICE_ARRAY_CUH
#define SELFTEST_DEVICE_ARRAY_CUH

#include <vector>

#include "check.h"

template <typename T> class DeviceArray
{
  public:
    explicit DeviceArray(const std::vector<T> &values) : count(values.size())
    {
        assert_cuda(cudaMalloc(&data, count * sizeof(T)));
        assert_cuda(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }

    explicit DeviceArray(size_t zeros) : DeviceArray(std::vector<T>(zeros))
    {
    }

    DeviceArray(const DeviceArray &) = delete;

    ~DeviceArray()
    {
        cudaFree(data);
    }

    /* Also fails the test if a launch did. */
    std::vector<T> read() const
    {
        std::vector<T> values(count);
        assert_cuda(cudaGetLastError());
        assert_cuda(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        return values;
    }

    T *data = nullptr;
    const size_t count;
};

#endif
