/* Which release these headers are of, and which one is running. */
#ifndef GDRT_VERSION_H
#define GDRT_VERSION_H

#include <gdrt/types.h>

#define GDRT_VERSION_MAJOR 1
#define GDRT_VERSION_MINOR 0
#define GDRT_VERSION_PATCH 0

/** A number that is larger for a later release; it also works in #if. */
#define GDRT_VERSION_OF(major, minor, patch) (10000 * (major) + 100 * (minor) + (patch))
#define GDRT_VERSION GDRT_VERSION_OF(GDRT_VERSION_MAJOR, GDRT_VERSION_MINOR, GDRT_VERSION_PATCH)

/** The GDRT_VERSION of the library that is loaded. Any thread, at any time. */
GDRT_API uint32_t gdrt_version(void);

#endif
