#include "client/download.h"

#include "base/clock.h"

/* On the heap, since the job may end, and the waiter leave, in the middle of the fetch. */
struct download {
    fetch_t fetch;
    client_t *client;
    object_t *object;
    bool finished, abandoned;
    fault_t fault;
    uint64_t source[];
};

static void on_downloaded(fetch_t *fetch, object_t *object, const fault_t *fault)
{
    download_t *download = CONTAINER_OF(fetch, download_t, fetch);
    object_release(fetch->into);
    if (download->abandoned) {
        object_release(object);
        free(download);
        return;
    }
    download->finished = true;
    download->object = object;
    if (fault)
        download->fault = *fault;
}

download_t *download_start(const result_t *result, uint64_t offset, object_t *into, fault_t *fault)
{
    client_t *client = result->future->rt->client;
    download_t *download = malloc(sizeof *download + wire_object_extent(result->value));
    if (!(download ? client_enter(result->future->rt, fault) != NULL : FAIL_NO_HEAP(fault))) {
        free(download);
        return NULL;
    }
    *download = (download_t){.client = client,
                             .fetch = {.source = (const wire_object_t *)download->source,
                                       .offset = offset,
                                       .size = into->size,
                                       .into = object_hold(into),
                                       .finished = on_downloaded}};
    memcpy(download->source, result->value, wire_object_extent(result->value));
    transfer_fetch(client->config.transfer, &download->fetch);
    client_leave(client, true);
    return download;
}

static bool is_over(void *arg)
{
    const download_t *download = arg;
    return download->finished || download->client->ended.status != GDRT_OK;
}

object_t *download_finish(download_t *download, fault_t *fault)
{
    const client_t *client = download->client;
    loop_lock(client->config.loop);
    loop_wait(client->config.loop, is_over, download, NEVER);
    object_t *object = download->object;
    if (!object)
        *fault =
            client->ended.status == GDRT_OK && download->finished ? download->fault : client->ended;
    if (download->finished)
        free(download);
    else
        download->abandoned = true;
    loop_unlock(client->config.loop);
    return object;
}

object_t *download_to(const result_t *result, uint64_t offset, object_t *into, fault_t *fault)
{
    download_t *download = into ? download_start(result, offset, into, fault) : NULL;
    object_release(into);
    return download ? download_finish(download, fault) : NULL;
}

bool download_copy(object_t *object, void *out)
{
    if (object)
        memcpy(out, object->data, object->size);
    object_release(object);
    return object;
}
