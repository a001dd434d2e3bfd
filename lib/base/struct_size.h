/* Public structs carry their size, so that old callers and new libraries can meet. */
#ifndef GDRT_BASE_STRUCT_SIZE_H
#define GDRT_BASE_STRUCT_SIZE_H

#include "base/fault.h"

/* The size of a struct whose last field is `field`. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* Copies the caller's struct into ours. Fields that it lacks become zero; fields that we lack must
 * be zero. `oldest_size` is the size of the struct's first version. */
bool struct_import(void *ours, size_t our_size, const void *theirs, size_t oldest_size,
                   const char *type_name, fault_t *fault);

/* Fills the caller's struct from ours, as far as it goes, and keeps its size. */
bool struct_export(const void *ours, size_t our_size, void *theirs, size_t oldest_size,
                   const char *type_name, fault_t *fault);

#endif
