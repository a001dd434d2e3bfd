#include "store/shelf.h"
#include "transfer/state.h"

transfer_t *transfer_new(loop_t *loop, store_t *store, bool direct)
{
    transfer_t *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return NULL;
    *transfer = (transfer_t){.loop = loop,
                             .net = loop_net(loop),
                             .store = store,
                             .direct = direct,
                             .survives = net_survives(loop_net(loop)),
                             .chunk_errands = errands_new(loop, store->device, "gdrt-chunks"),
                             .room_errands = errands_new(loop, store->device, "gdrt-spill")};
    list_init(&transfer->fetches);
    list_init(&transfer->impounded);
    list_init(&transfer->serving);
    list_init(&transfer->awaiting_staging);
    for (size_t stream = 0; stream < STAGING_STREAMS; stream++)
        list_init(&transfer->copies[stream]);
    if (transfer->chunk_errands && transfer->room_errands)
        return transfer;
    transfer_stop(transfer);
    transfer_free(transfer);
    return NULL;
}

void transfer_stop(transfer_t *transfer)
{
    if (!transfer)
        return;
    transfer->has_stopped = true;
    errands_free(transfer->chunk_errands);
    errands_free(transfer->room_errands);
}

void transfer_free(transfer_t *transfer)
{
    if (!transfer)
        return;
    staging_drain(transfer);
    serve_free_all(transfer);
    impound_end(transfer);
    link_stats_clear(&transfer->stats);
    free(transfer);
}

bool transfer_is_quiet(const transfer_t *transfer)
{
    return transfer->n_fetches == 0;
}

size_t transfer_count_fetches(const transfer_t *transfer)
{
    return transfer->n_fetches;
}

activity_t transfer_poll(transfer_t *transfer)
{
    if (!list_is_empty(&transfer->impounded))
        impound_poll(transfer);
    const activity_t copies = transfer->store->gpu ? staging_poll(transfer) : ACTIVITY_NONE;
    const activity_t chunks = errands_poll(transfer->chunk_errands);
    const activity_t room = errands_poll(transfer->room_errands);
    return chunks || room ? ACTIVITY_PROGRESS : copies;
}

void transfer_advance(transfer_t *transfer)
{
    if (transfer->survives && transfer->n_losses != net_loss_count(transfer->net)) {
        transfer->n_losses = net_loss_count(transfer->net);
        serve_drop_lost(transfer);
        fetch_drop_lost(transfer);
    }
    serve_advance(transfer);
    fetch_advance(transfer);
}

link_stats_t *transfer_stats(transfer_t *transfer)
{
    return &transfer->stats;
}

static bool is_in_a_pool(void *owner, uint64_t number)
{
    const store_t *store = owner;
    return pool_has_region(store->host, number) || pool_has_region(store->transit, number) ||
           (store->gpu && pool_has_region(store->gpu, number));
}

/* NULL stands for its first arena. */
static registration_t *borrow_region(transfer_t *transfer, pool_t *pool, const void *block)
{
    pool_region_t found;
    if (!pool_find_region(pool, block, transfer->pins_pages, &found))
        return NULL;
    return net_borrow_region(transfer->net, &(net_region_t){found.number, found.start, found.size,
                                                            pool == transfer->store->gpu});
}

void transfer_register_pools(transfer_t *transfer)
{
    store_t *store = transfer->store;
    transfer->pins_pages = net_abilities(transfer->net).has_rdma;
    net_return_region(transfer->net, borrow_region(transfer, store->host, NULL));
    if (store->gpu && transfer->direct)
        net_return_region(transfer->net, borrow_region(transfer, store->gpu, NULL));
}

void transfer_register(transfer_t *transfer, bulk_t *bulk)
{
    store_t *store = transfer->store;
    const uint64_t withdrawals = pool_withdrawals(store->host) + pool_withdrawals(store->gpu);
    if (withdrawals != transfer->withdrawals) /* a card would go on pinning their pages */
        net_prune_regions(transfer->net, is_in_a_pool, store);
    transfer->withdrawals = withdrawals;
    bulk->registration = borrow_region(transfer, store_pool(store, bulk->on_device), bulk->data);
    if (!bulk->registration)
        bulk->registration = borrow_region(transfer, store->transit, bulk->data);
}

void transfer_unregister(transfer_t *transfer, bulk_t *bulk)
{
    if (!transfer->has_stopped)
        net_return_region(transfer->net, bulk->registration);
    bulk->registration = NULL;
}

typedef struct restoration {
    errand_t errand;
    store_t *store;
    object_t *object;
} restoration_t;

static void restore(errand_t *errand)
{
    const restoration_t *restoration = (restoration_t *)errand;
    fault_t ignored; /* its reader will meet it again */
    shelves_begin_use(restoration->store->shelves);
    if (restoration->object->refs > 1)
        object_release(shelf_restore(restoration->object, PATIENCE_SPILL, &ignored));
    shelves_end_use(restoration->store->shelves);
}

static void end_restoration(errand_t *errand)
{
    object_release(((restoration_t *)errand)->object);
    free(errand);
}

void transfer_restore(transfer_t *transfer, object_t *object)
{
    restoration_t *restoration = malloc(sizeof *restoration);
    if (!restoration)
        return;
    *restoration = (restoration_t){
        {.work = restore, .done = end_restoration}, transfer->store, object_hold(object)};
    fault_t ignored;
    if (!errands_post(transfer->room_errands, &restoration->errand, &ignored))
        end_restoration(&restoration->errand);
}

static void clear_room(errand_t *errand)
{
    store_t *store = CONTAINER_OF(errand, transfer_t, clearing)->store;
    const uint64_t wanted = pool_capacity(store->host) - store_step_size(store, false) / 2;
    fault_t ignored; /* a task will meet it again */
    while (pool_usage(store->host).used > wanted &&
           shelves_evict(store, false, PATIENCE_SPILL, &ignored) == EVICTED_ONE)
        continue;
}

static void end_clearing(errand_t *errand)
{
    CONTAINER_OF(errand, transfer_t, clearing)->is_clearing = false;
}

void transfer_keep_room(transfer_t *transfer)
{
    store_t *store = transfer->store;
    if (transfer->is_clearing || !store->disk ||
        pool_usage(store->host).used <= pool_capacity(store->host))
        return;
    transfer->clearing = (errand_t){.work = clear_room, .done = end_clearing};
    fault_t ignored; /* it is tried again later */
    transfer->is_clearing = errands_post(transfer->room_errands, &transfer->clearing, &ignored);
}

static void tidy_disk(errand_t *errand)
{
    disk_tidy(CONTAINER_OF(errand, transfer_t, tidying)->store->disk);
}

static void end_tidying(errand_t *errand)
{
    CONTAINER_OF(errand, transfer_t, tidying)->is_tidying = false;
}

void transfer_tidy(transfer_t *transfer)
{
    net_prune_regions(transfer->net, is_in_a_pool, transfer->store);
    disk_t *disk = transfer->store->disk;
    if (transfer->is_tidying || !disk || !disk_is_untidy(disk))
        return;
    transfer->tidying = (errand_t){.work = tidy_disk, .done = end_tidying};
    fault_t ignored; /* it is tried again later */
    transfer->is_tidying = errands_post(transfer->room_errands, &transfer->tidying, &ignored);
}
