/* NVTX ranges. They do nothing if the toolkit has come without NVTX's headers. */
#ifndef GDRT_DEVICE_CUDA_RANGES_H
#define GDRT_DEVICE_CUDA_RANGES_H

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (name)
#define nvtxRangePop() 0
#endif

static inline void range_begin(const char *name)
{
    (void)nvtxRangePushA(name);
}

static inline void range_end(void)
{
    (void)nvtxRangePop();
}

#endif
