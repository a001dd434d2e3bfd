#include "store/room.h"

#include "base/text.h"
#include "store/shelf.h"
#include "store/twins.h"

enum { MOST_UNSAVED = 8 }; /* a tier that has no room for one object may have for a smaller */

typedef struct claim {
    store_t *store;
    const object_spec_t *spec;
    bool is_charge, is_short;
    void *block;
} claim_t;

static bool try_claim(claim_t *claim, pool_effort_t effort, fault_t *fault)
{
    const object_spec_t *spec = claim->spec;
    pool_t *pool = store_pool(claim->store, spec->on_device);
    if (claim->is_charge)
        return pool_charge(pool, spec->size, fault);
    claim->block = pool_serve(pool, (pool_request_t){spec->size, spec->is_scratch, effort}, fault);
    return claim->block;
}

static bool explain_refusal(const store_t *store, bool on_device, fault_t *fault)
{
    if (fault->status == GDRT_ERR_MEMORY && !store_can_spill(store, on_device) &&
        pool_capacity(store_pool(store, on_device)) != UINT64_MAX)
        text_append(fault->text, sizeof fault->text, "; or let it spill, with GDRT_SPILL=disk");
    return false;
}

static bool try_until_served(claim_t *claim, fault_t *fault)
{
    store_t *store = claim->store;
    const object_spec_t *spec = claim->spec;
    const uint64_t capacity = pool_capacity(store_pool(store, spec->on_device));
    const bool may_wait = spec->patience == PATIENCE_FULL && capacity != UINT64_MAX;
    for (unsigned n_unsaved = 0;;) {
        const uint64_t seen = shelves_progress(store->shelves);
        const uint64_t reaped = reaper_progress(store->reaper);
        if (try_claim(claim, spec->patience == PATIENCE_NONE ? POOL_AT_ONCE : POOL_EASY, fault))
            return true;
        if (fault->status == GDRT_ERR_MEMORY && !claim->is_short) {
            claim->is_short = true;
            store->n_shortages++;
            store->n_making_room++;
        }
        if (fault->status != GDRT_ERR_MEMORY || spec->size > capacity)
            return false;
        if (spec->on_device && twins_evict(store->twins))
            continue;
        const eviction_t eviction = shelves_evict(store, spec->on_device, spec->patience, fault);
        if (eviction == EVICTED_ONE || (eviction == EVICTION_FAILED && ++n_unsaved < MOST_UNSAVED))
            continue;
        fault_t refusal;
        /* A fetch that can go to the disk instead has no need to. */
        const bool insists = spec->patience > PATIENCE_NONE || !store->disk;
        if (insists && try_claim(claim, POOL_INSIST, &refusal))
            return true;
        if (may_wait && (eviction == EVICTED_NOTHING || fault->status == GDRT_ERR_MEMORY) &&
            (shelves_await_progress(store->shelves, spec->on_device,
                                    seen + (eviction == EVICTION_FAILED)) ||
             reaper_await_progress(store->reaper, reaped)))
            continue;
        if (eviction == EVICTION_FAILED) {
            fault_prefix(fault, "making room for %s of %s memory", size_text(spec->size).text,
                         spec->on_device ? "device" : "host");
            return false;
        }
        if (insists)
            *fault = refusal;
        return explain_refusal(store, spec->on_device, fault);
    }
}

static bool make_room(claim_t *claim, fault_t *fault)
{
    const bool ok = try_until_served(claim, fault);
    if (claim->is_short)
        claim->store->n_making_room--;
    return ok;
}

void *room_take(store_t *store, const object_spec_t *spec, fault_t *fault)
{
    claim_t claim = {store, spec, .is_charge = false};
    if (spec->travels_inline)
        try_claim(&claim, POOL_OVERDRAW, fault);
    else
        make_room(&claim, fault);
    return claim.block;
}

bool room_charge(store_t *store, const object_spec_t *spec, fault_t *fault)
{
    return make_room(&(claim_t){store, spec, .is_charge = true}, fault);
}

bool room_is_left(store_t *store, bool on_device)
{
    fault_t ignored;
    object_t *probe = object_new_scratch(store, (size_t)4 * WIRE_MAX_INLINE, on_device, &ignored);
    object_release(probe);
    return probe;
}
