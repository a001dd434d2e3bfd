#include "fatbin.h"

#include <stdint.h>
#include <string.h>

struct fatbin_wrapper {
    int32_t magic, version;
    const uint8_t *container;
};

/* NVIDIA does not document the next two layouts; they are as CUDA 12 and 13 write them. */
typedef struct container_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t payload_size;
} container_header_t;

typedef struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t compressed_size;
    uint32_t unused[2];
    uint32_t architecture;
} entry_header_t;

#define CONTAINER_MAGIC UINT32_C(0xba55ed50)
enum { ENTRY_PTX = 1 };

ptx_t fatbin_find_ptx(const struct fatbin_wrapper *wrapper)
{
    ptx_t best = {0};
    container_header_t container;
    memcpy(&container, wrapper->container, sizeof container);
    if (container.magic != CONTAINER_MAGIC)
        return best;

    const uint8_t *entries = wrapper->container + container.header_size;
    entry_header_t entry;
    for (uint64_t at = 0; at < container.payload_size;
         at += entry.header_size + entry.payload_size) {
        memcpy(&entry, entries + at, sizeof entry);
        if (entry.kind != ENTRY_PTX || entry.compressed_size != 0)
            continue;
        const char *text = (const char *)entries + at + entry.header_size;
        if (!best.text || (int)entry.architecture < best.architecture)
            best = (ptx_t){text, strnlen(text, entry.payload_size), (int)entry.architecture};
    }
    return best;
}
