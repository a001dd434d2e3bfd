/* cmocka, from C and from CUDA C++, and assertions on CUDA calls. */
#ifndef SELFTEST_CHECK_H
#define SELFTEST_CHECK_H

#include <cuda_runtime_api.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <cmocka.h>
#ifdef __cplusplus
}
#endif

#define assert_cuda_error(call, error) assert_string_equal(cudaGetErrorName(call), #error)
#define assert_cuda(call) assert_cuda_error(call, cudaSuccess)

#endif
