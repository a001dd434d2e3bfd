#include <gdrt/version.h>

uint32_t gdrt_version(void)
{
    return GDRT_VERSION;
}
