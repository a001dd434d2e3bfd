/* Chains: objects that are made of ranges of others, with no copy. Each of those can be spilled on
 * its own, so a chain may be larger than any memory. Its bytes are reached through access.h. */
#ifndef GDRT_STORE_CHAIN_H
#define GDRT_STORE_CHAIN_H

#include "store/store.h"

/* Links are in order and do not overlap. What lies between them means nothing. Their objects are
 * held anew, and may be chains. The caller fills in the metadata. */
object_t *chain_new(const chain_link_t *links, size_t n_links, size_t size, bool on_device,
                    size_t meta_size, fault_t *fault);

/* The parts' bytes end to end, and likewise their metadata. There is at least one. */
object_t *chain_of(object_t *const *parts, size_t n_parts, fault_t *fault);

/* A range of any object. One that is the whole keeps its metadata. */
object_t *chain_range(object_t *whole, size_t offset, size_t size, fault_t *fault);

/* The first link that ends after `offset`, or the end of the list. */
const chain_link_t *chain_find(const object_t *chain, size_t offset);

#endif
