#include "base/struct_size.h"

#include "base/memory.h"

enum { LARGEST_STRUCT = 4096 };

static bool read_size(const void *theirs, size_t oldest_size, const char *type_name, size_t *size,
                      fault_t *fault)
{
    if (!theirs)
        return FAIL(fault, GDRT_ERR_INVALID, "the %s is NULL", type_name);
    memcpy(size, theirs, sizeof *size);
    if (*size < oldest_size || *size > LARGEST_STRUCT)
        return FAIL(fault, GDRT_ERR_INVALID, "struct_size is %zu; set it to sizeof(%s)", *size,
                    type_name);
    return true;
}

bool struct_import(void *ours, size_t our_size, const void *theirs, size_t oldest_size,
                   const char *type_name, fault_t *fault)
{
    size_t size;
    memset(ours, 0, our_size);
    if (!read_size(theirs, oldest_size, type_name, &size, fault))
        return false;
    memcpy(ours, theirs, min_u64(size, our_size));
    for (size_t at = our_size; at < size; at++)
        if (((const char *)theirs)[at])
            return FAIL(fault, GDRT_ERR_INVALID,
                        "the %s sets a field that this libgdrt lacks; use a newer library",
                        type_name);
    return true;
}

bool struct_export(const void *ours, size_t our_size, void *theirs, size_t oldest_size,
                   const char *type_name, fault_t *fault)
{
    size_t size;
    if (!read_size(theirs, oldest_size, type_name, &size, fault))
        return false;
    memset(theirs, 0, size);
    memcpy(theirs, ours, min_u64(size, our_size));
    memcpy(theirs, &size, sizeof size);
    return true;
}
