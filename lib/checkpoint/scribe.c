#include "checkpoint/scribe.h"

#include "transfer/errands.h"

/* Each has a thread, so that a small record waits for neither a large one nor a sync. */
enum { SMALL, LARGE, SYNC, DESKS };

typedef struct entry {
    errand_t errand;
    scribe_t *scribe;
    scribe_order_t order;
    saved_t saved;
    fault_t *fault; /* if it has failed */
    bool ok;
} entry_t;

struct scribe {
    store_t *store;
    ledger_t *ledger;
    ledger_writer_t *writer;
    errands_t *desks[DESKS];
    bool is_closing;

    /* One sync serves all the entries that were written before it began. */
    list_t unsynced, syncing;
    errand_t sync;
    bool syncs_state, has_synced;
    fault_t sync_fault;
};

static entry_t *entry_of(list_t *link)
{
    return CONTAINER_OF(link, entry_t, errand.link);
}

static void finish(entry_t *entry, const fault_t *fault)
{
    if (!entry->scribe->is_closing)
        entry->order.done(&entry->order, fault ? NULL : &entry->saved, fault);
    free(entry->fault);
    free(entry);
}

static void finish_all(list_t *entries, const fault_t *fault)
{
    for (list_t *link; (link = list_pop_front(entries));)
        finish(entry_of(link), fault);
}

static void sync_log(errand_t *errand)
{
    scribe_t *scribe = CONTAINER_OF(errand, scribe_t, sync);
    scribe->has_synced = ledger_writer_sync(scribe->writer, &scribe->sync_fault);
    if (scribe->syncs_state)
        scribe->has_synced &= ledger_sync_state(scribe->ledger, &scribe->sync_fault);
}

static void start_sync(scribe_t *scribe)
{
    if (!list_is_empty(&scribe->syncing) || list_is_empty(&scribe->unsynced))
        return;
    scribe->syncs_state = false;
    for (list_t *link; (link = list_pop_front(&scribe->unsynced));) {
        scribe->syncs_state |= scribe->ledger && entry_of(link)->order.home == SAVED_NOWHERE;
        list_push_back(&scribe->syncing, link);
    }
    fault_t fault;
    if (!errands_post(scribe->desks[SYNC], &scribe->sync, &fault))
        finish_all(&scribe->syncing, &fault);
}

static void on_synced(errand_t *errand)
{
    scribe_t *scribe = CONTAINER_OF(errand, scribe_t, sync);
    finish_all(&scribe->syncing, scribe->has_synced ? NULL : &scribe->sync_fault);
}

static void write_entry(errand_t *errand)
{
    entry_t *entry = CONTAINER_OF(errand, entry_t, errand);
    const scribe_order_t *order = &entry->order;
    store_t *store = entry->scribe->store;
    fault_t fault;
    if (store->gpu) /* a failure shows in the copy, if there is one to make */
        store->device->gpu->make_current(store->device, &fault);
    entry->ok = saved_write(entry->scribe->writer, store, order->type, order->key, order->object,
                            &entry->saved, &fault);
    if (!entry->ok)
        entry->fault = duplicate_bytes(&fault, sizeof fault);
}

static void on_written(errand_t *errand)
{
    static const fault_t no_heap = {GDRT_ERR_MEMORY, "out of heap memory"};
    entry_t *entry = CONTAINER_OF(errand, entry_t, errand);
    object_release(entry->order.object);
    entry->order.object = NULL;
    if (!entry->ok)
        finish(entry, entry->fault ? entry->fault : &no_heap);
    else if (entry->order.syncs)
        list_push_back(&entry->scribe->unsynced, &entry->errand.link);
    else
        finish(entry, NULL);
}

scribe_t *scribe_new(loop_t *loop, store_t *store, const char *folder, ledger_run_t run,
                     ledger_t *ledger, fault_t *fault)
{
    static const char *const names[DESKS] = {"gdrt-log", "gdrt-save", "gdrt-sync"};
    scribe_t *scribe = malloc(sizeof *scribe);
    if (!scribe) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *scribe = (scribe_t){store, ledger, .sync = {.work = sync_log, .done = on_synced}};
    list_init(&scribe->unsynced);
    list_init(&scribe->syncing);
    bool ok = (scribe->writer = ledger_writer_new(folder, run, fault));
    for (size_t i = 0; ok && i < DESKS; i++)
        ok = (scribe->desks[i] = errands_new(loop, store->device, names[i])) || FAIL_NO_HEAP(fault);
    if (ok)
        return scribe;
    scribe_free(scribe);
    return NULL;
}

void scribe_free(scribe_t *scribe)
{
    if (!scribe)
        return;
    scribe->is_closing = true;
    for (size_t i = 0; i < DESKS; i++)
        errands_free(scribe->desks[i]);
    finish_all(&scribe->unsynced, NULL);
    ledger_writer_close(scribe->writer);
    free(scribe);
}

bool scribe_post(scribe_t *scribe, const scribe_order_t *order, fault_t *fault)
{
    entry_t *entry = malloc(sizeof *entry);
    if (!entry)
        return FAIL_NO_HEAP(fault);
    *entry = (entry_t){
        {.work = write_entry, .done = on_written}, scribe, *order, .saved.home = order->home};
    if (!order->object) {
        list_push_back(&scribe->unsynced, &entry->errand.link);
        return true;
    }
    object_hold(order->object);
    if (errands_post(scribe->desks[order->syncs ? LARGE : SMALL], &entry->errand, fault))
        return true;
    object_release(order->object);
    free(entry);
    return false;
}

activity_t scribe_poll(scribe_t *scribe)
{
    bool progress = false;
    for (size_t i = 0; i < DESKS; i++)
        progress |= errands_poll(scribe->desks[i]) == ACTIVITY_PROGRESS;
    progress |= list_is_empty(&scribe->syncing) && !list_is_empty(&scribe->unsynced);
    start_sync(scribe);
    return progress ? ACTIVITY_PROGRESS : ACTIVITY_NONE;
}
