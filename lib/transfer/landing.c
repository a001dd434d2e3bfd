/* Where a fetched object goes: to its own memory if there is room, and otherwise to a lower tier.
 */
#include "store/shelf.h"
#include "transfer/state.h"

static object_spec_t spec_of(const fetch_t *fetch, patience_t patience)
{
    const wire_object_t *source = fetch->source;
    return (object_spec_t){source->size, source->home == HOME_DEVICE && fetch->transfer->store->gpu,
                           wire_object_meta(source), source->meta_size, .patience = patience};
}

static bool take_room(fetch_t *fetch, object_spec_t spec, fault_t *fault)
{
    store_t *store = fetch->transfer->store;
    if (fetch->to_share)
        fetch->object =
            object_new_shared(store, spec.size, spec.meta, spec.meta_size, spec.patience);
    if (!fetch->object)
        fetch->object = object_make(store, spec, fault);
    return fetch->object;
}

static void hold_memory(fetch_t *fetch, bool holds)
{
    shelves_t *shelves = fetch->transfer->store->shelves;
    if (holds && !fetch->holds_memory)
        shelves_begin_use(shelves);
    else if (!holds && fetch->holds_memory)
        shelves_end_use(shelves);
    fetch->holds_memory = holds;
}

static void make_room(errand_t *errand)
{
    fetch_t *fetch = CONTAINER_OF(errand, fetch_t, making_room);
    fault_t ignored; /* it goes to a lower tier then */
    take_room(fetch, spec_of(fetch, PATIENCE_SPILL), &ignored);
}

static void on_room(errand_t *errand)
{
    fetch_t *fetch = CONTAINER_OF(errand, fetch_t, making_room);
    hold_memory(fetch, fetch->object != NULL);
    fetch->transfer->n_chunks--;
    list_push_front(&fetch->transfer->fetches, &fetch->link);
}

static bool start_making_room(fetch_t *fetch)
{
    fetch->has_made_room = true;
    fetch->making_room = (errand_t){.work = make_room, .done = on_room};
    fault_t ignored; /* likewise */
    if (!errands_post(fetch->transfer->room_errands, &fetch->making_room, &ignored))
        return false;
    fetch->transfer->n_chunks++;
    list_remove(&fetch->link);
    return true;
}

static landing_t find_place(fetch_t *fetch, fault_t *fault)
{
    store_t *store = fetch->transfer->store;
    object_spec_t spec = spec_of(fetch, PATIENCE_NONE);
    const bool can_go_down = store_can_spill(store, spec.on_device);
    /* A task that waits for room gets it first. */
    const bool stays_out = store->disk && shelves_have_waiter(store->shelves, spec.on_device);
    if (!stays_out && take_room(fetch, spec, fault))
        return LANDING_FOUND;
    if (can_go_down && !stays_out && fetch->is_needed_soon && !fetch->has_made_room &&
        spec.size <= pool_capacity(store_pool(store, spec.on_device)) / 2 &&
        start_making_room(fetch))
        return LANDING_LATER;
    if (spec.on_device && can_go_down) {
        spec.on_device = false;
        if (take_room(fetch, spec, fault))
            return LANDING_FOUND;
    }
    if (store->disk)
        fetch->on_disk = shelf_reserve_disk(store, spec.size, fault);
    return fetch->on_disk ? LANDING_FOUND : LANDING_FAILED;
}

landing_t landing_find(fetch_t *fetch, fault_t *fault)
{
    if (fetch->source->owner == fetch->transfer->store->self) { /* or it would be in the store */
        FAIL(fault, transfer_missing_status(fetch->transfer), "the object has been freed");
        return LANDING_FAILED;
    }
    if (fetch->into) {
        fetch->object = object_hold(fetch->into);
        return LANDING_FOUND;
    }
    hold_memory(fetch, true);
    const landing_t landing = find_place(fetch, fault);
    if (landing != LANDING_LATER)
        hold_memory(fetch, fetch->object != NULL);
    return landing;
}

object_t *landing_take(fetch_t *fetch, fault_t *fault)
{
    store_t *store = fetch->transfer->store;
    object_t *landed = NULL;
    if (fetch->is_exposed) {
        impound_object(fetch->transfer, fetch->source->owner, fetch->object);
    } else if (fetch->failed) {
        object_release(fetch->object);
        disk_release(fetch->on_disk);
    } else if (fetch->on_disk) {
        landed = shelf_from_disk(store, fetch->on_disk, spec_of(fetch, PATIENCE_NONE), fault);
    } else {
        landed = fetch->into ? fetch->object : object_shelve_part(store, fetch->object);
    }
    hold_memory(fetch, false);
    return landed;
}
