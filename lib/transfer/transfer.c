#include "transfer/state.h"

transfer_t *transfer_new(loop_t *loop, store_t *store, bool direct)
{
    transfer_t *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return NULL;
    *transfer = (transfer_t){.loop = loop, .net = loop_net(loop), .store = store, .direct = direct};
    list_init(&transfer->fetches);
    list_init(&transfer->serving);
    list_init(&transfer->awaiting_staging);
    for (size_t stream = 0; stream < STAGING_STREAMS; stream++)
        list_init(&transfer->copies[stream]);
    return transfer;
}

void transfer_free(transfer_t *transfer)
{
    if (!transfer)
        return;
    staging_drain(transfer);
    serve_free_all(transfer);
    link_stats_clear(&transfer->stats);
    free(transfer);
}

bool transfer_is_quiet(const transfer_t *transfer)
{
    return transfer->n_fetches == 0;
}

void transfer_advance(transfer_t *transfer)
{
    serve_advance(transfer);
    fetch_advance(transfer);
}

link_stats_t *transfer_stats(transfer_t *transfer)
{
    return &transfer->stats;
}
