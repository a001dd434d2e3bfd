#include "store/chain.h"

#include "base/memory.h"

const chain_link_t *chain_find(const object_t *chain, size_t offset)
{
    size_t low = 0;
    for (size_t high = chain->n_links; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (chain->links[middle].offset + chain->links[middle].size <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return chain->links + low;
}

/* A link to a chain becomes links to what that is made of, so chains never nest. Returns their
 * number, and writes and holds them unless `out` is NULL. */
static size_t flatten(const chain_link_t *link, chain_link_t *out)
{
    const object_t *inner = link->object;
    if (!link->size)
        return 0;
    if (!inner->links) {
        if (out)
            *out = (chain_link_t){link->offset, link->size, object_hold(link->object), link->from};
        return 1;
    }
    size_t count = 0;
    const size_t end = link->from + link->size;
    for (const chain_link_t *at = chain_find(inner, link->from);
         at < inner->links + inner->n_links && at->offset < end; at++, count++) {
        const size_t first = max_u64(at->offset, link->from);
        if (out)
            out[count] = (chain_link_t){link->offset + (first - link->from),
                                        min_u64(at->offset + at->size, end) - first,
                                        object_hold(at->object), at->from + (first - at->offset)};
    }
    return count;
}

object_t *chain_new(const chain_link_t *links, size_t n_links, size_t size, bool on_device,
                    size_t meta_size, fault_t *fault)
{
    size_t count = 0;
    for (size_t i = 0; i < n_links; i++)
        count += flatten(&links[i], NULL);
    object_t *chain = object_allocate(size, NULL, meta_size, count * sizeof *links, fault);
    if (!chain || !size) /* an empty object is always at hand */
        return chain;
    chain_link_t *own = chain->data;
    for (size_t i = 0; i < n_links; i++)
        chain->n_links += flatten(&links[i], own + chain->n_links);
    chain->links = own;
    chain->data = NULL;
    chain->on_device = on_device;
    return chain;
}

object_t *chain_of(object_t *const *parts, size_t n_parts, fault_t *fault)
{
    if (n_parts == 1)
        return object_hold(parts[0]);
    chain_link_t *links = array_new(n_parts, sizeof *links);
    if (!links) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    size_t size = 0, meta_size = 0;
    bool on_device = false;
    for (size_t i = 0; i < n_parts; i++) {
        links[i] = (chain_link_t){size, parts[i]->size, parts[i], 0};
        size += parts[i]->size;
        meta_size += parts[i]->meta_size;
        on_device |= parts[i]->on_device;
    }
    object_t *chain = chain_new(links, n_parts, size, on_device, meta_size, fault);
    for (size_t i = 0, done = 0; chain && i < n_parts; done += parts[i++]->meta_size)
        copy_bytes((char *)chain->meta + done, parts[i]->meta, parts[i]->meta_size);
    free(links);
    return chain;
}

object_t *chain_range(object_t *whole, size_t offset, size_t size, fault_t *fault)
{
    if (size == whole->size)
        return object_hold(whole);
    return chain_new(&(chain_link_t){0, size, whole, offset}, 1, size, whole->on_device, 0, fault);
}
