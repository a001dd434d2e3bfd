#include "transfer/replicas.h"

#include "store/access.h"
#include "store/shelf.h"

typedef struct arrival {
    fetch_t fetch; /* has no source until the object's place is known */
    replicas_t *replicas;
    uint64_t id;
    list_t claims;
    bool to_keep;
    bool is_unwanted; /* it has been freed, or attached, meanwhile */
} arrival_t;

/* An object that is being copied into shared memory, a slice in each turn of the loop. */
typedef struct conversion {
    list_t link;
    uint64_t id;
    object_t *from, *to;
    size_t done;
} conversion_t;

enum { CONVERSION_SLICE = 16 << 20 };

struct replicas {
    mailbag_t *mailbag;
    store_t *store;
    transfer_t *transfer;
    map_t arrivals;
    list_t conversions;
};

replicas_t *replicas_new(loop_t *loop, store_t *store, transfer_t *transfer)
{
    replicas_t *replicas = malloc(sizeof *replicas);
    if (!replicas)
        return NULL;
    *replicas = (replicas_t){.mailbag = loop_mailbag(loop), .store = store, .transfer = transfer};
    list_init(&replicas->conversions);
    return replicas;
}

static void conversion_free(conversion_t *conversion)
{
    object_release(conversion->from);
    object_release(conversion->to);
    free(conversion);
}

void replicas_free(replicas_t *replicas)
{
    if (!replicas)
        return;
    MAP_EACH (slot, &replicas->arrivals)
        free(slot->value);
    map_free(&replicas->arrivals);
    for (list_t *link; (link = list_pop_front(&replicas->conversions));)
        conversion_free(CONTAINER_OF(link, conversion_t, link));
    free(replicas);
}

static void settle_claims(arrival_t *arrival, object_t *object, const fault_t *fault)
{
    for (list_t *link; (link = list_pop_back(&arrival->claims));) {
        claim_t *claim = CONTAINER_OF(link, claim_t, link);
        claim->settled(claim, object, fault);
    }
}

static void arrival_end(arrival_t *arrival)
{
    map_remove(&arrival->replicas->arrivals, arrival->id);
    free((void *)arrival->fetch.source);
    free(arrival);
}

static void report_kept(replicas_t *replicas, uint64_t id)
{
    const object_t *object = store_find(replicas->store, id);
    wire_kept_t kept = {.id = id, .succeeded = object != NULL};
    if (object)
        kept.segment = object->segment;
    message_write(mailbag_to(replicas->mailbag, SCHEDULER_PEER), MSG_KEPT, &kept, sizeof kept);
}

/* On the host, where it can be read under the loop's lock; or NULL. */
static object_t *find_in_memory(object_t *object)
{
    object_t *found = object_find_at_hand(object);
    if (!found || !found->on_device)
        return found;
    object_release(found);
    return NULL;
}

/* Puts the stored object in shared memory, if it can be, and then tells the scheduler. */
static void keep(replicas_t *replicas, const wire_object_t *description)
{
    object_t *object = store_find(replicas->store, description->id), *shared = NULL;
    object_t *from = object && description->home != HOME_DEVICE && !object->segment.stamp
                         ? find_in_memory(object)
                         : NULL;
    if (from)
        shared = object_new_shared(replicas->store, object->size, object->meta, object->meta_size,
                                   PATIENCE_NONE);
    conversion_t *conversion = shared ? malloc(sizeof *conversion) : NULL;
    if (conversion) {
        *conversion = (conversion_t){.id = description->id, .from = from, .to = shared};
        list_push_back(&replicas->conversions, &conversion->link);
        shelves_begin_use(replicas->store->shelves);
    } else {
        object_release(from);
        object_release(shared);
        report_kept(replicas, description->id);
    }
}

activity_t replicas_poll(replicas_t *replicas)
{
    if (list_is_empty(&replicas->conversions))
        return ACTIVITY_NONE;
    conversion_t *conversion = CONTAINER_OF(replicas->conversions.next, conversion_t, link);
    const size_t size = min_u64(conversion->from->size - conversion->done, CONVERSION_SLICE);
    const copy_target_t to = {.data = (char *)conversion->to->data + conversion->done};
    fault_t impossible; /* on the host */
    object_read(replicas->store, conversion->from, conversion->done, size, to, &impossible);
    conversion->done += size;
    if (conversion->done == conversion->from->size) {
        store_add(replicas->store, conversion->id, conversion->to);
        report_kept(replicas, conversion->id);
        list_pop_front(&replicas->conversions);
        conversion_free(conversion);
        shelves_end_use(replicas->store->shelves);
    }
    return ACTIVITY_PROGRESS;
}

static void on_arrival(fetch_t *fetch, object_t *object, const fault_t *fault)
{
    arrival_t *arrival = CONTAINER_OF(fetch, arrival_t, fetch);
    store_t *store = arrival->replicas->store;
    if (object && !arrival->is_unwanted) /* if there is no memory to keep it, it is fetched again */
        store_add(store, arrival->id, object);
    if (arrival->to_keep)
        keep(arrival->replicas, fetch->source);
    object_t *stored = store_find(store, arrival->id);
    settle_claims(arrival, stored ? stored : object, fault);
    object_release(object);
    arrival_end(arrival);
}

static arrival_t *find_arrival(replicas_t *replicas, uint64_t id)
{
    arrival_t *arrival = map_get(&replicas->arrivals, id);
    if (arrival)
        return arrival;
    arrival = malloc(sizeof *arrival);
    if (!arrival || !map_add(&replicas->arrivals, id, arrival)) {
        free(arrival);
        return NULL;
    }
    *arrival = (arrival_t){.fetch.finished = on_arrival, .replicas = replicas, .id = id};
    list_init(&arrival->claims);
    return arrival;
}

static bool start_fetch(arrival_t *arrival, const wire_object_t *description)
{
    fetch_t *fetch = &arrival->fetch;
    if (fetch->source)
        return true;
    fetch->source = wire_object_copy(description);
    fetch->size = description->size;
    fetch->is_needed_soon = true;
    fetch->to_share = arrival->to_keep && description->home != HOME_DEVICE;
    if (fetch->source)
        transfer_fetch(arrival->replicas->transfer, fetch);
    return fetch->source;
}

bool replicas_claim(replicas_t *replicas, uint64_t id, const wire_object_t *description,
                    claim_t *claim)
{
    arrival_t *arrival = find_arrival(replicas, id);
    if (!arrival || (description && !start_fetch(arrival, description)))
        return false;
    list_push_back(&arrival->claims, &claim->link);
    return true;
}

bool replicas_on_keep(replicas_t *replicas, reader_t *body, fault_t *fault)
{
    read_u64(body);
    const wire_object_t *description = read_object(body);
    if (!description || description->home == HOME_INLINE)
        return reject_message(fault);
    if (store_find(replicas->store, description->id)) {
        keep(replicas, description);
        return true;
    }
    arrival_t *arrival = find_arrival(replicas, description->id);
    if (arrival)
        arrival->to_keep = true;
    if (arrival && start_fetch(arrival, description))
        return true;
    if (arrival)
        arrival->to_keep = false;
    report_kept(replicas, description->id); /* as failed, so its readers are sent to the owner */
    return true;
}

/* `instead` may be NULL once the object is freed, since no task can claim it then. */
static void give_up(arrival_t *arrival, object_t *instead)
{
    fault_t fault;
    FAIL(&fault, GDRT_ERR_INVALID, "its input has been freed");
    settle_claims(arrival, instead, &fault);
    if (arrival->fetch.source)
        arrival->is_unwanted = true;
    else
        arrival_end(arrival);
}

bool replicas_on_attach(replicas_t *replicas, reader_t *body, fault_t *fault)
{
    const wire_segment_t *segment = READ(body, wire_segment_t);
    const wire_object_t *description = read_object(body);
    if (!description || description->home == HOME_INLINE)
        return reject_message(fault);
    arrival_t *arrival = map_get(&replicas->arrivals, description->id);
    object_t *object = object_attach(replicas->store, description, segment);
    if (!object) {
        if (arrival && !start_fetch(arrival, description)) {
            FAIL_NO_HEAP(fault);
            settle_claims(arrival, NULL, fault);
            arrival_end(arrival);
        }
        return true;
    }
    store_add(replicas->store, description->id, object); /* or else a later reader fetches it */
    if (arrival)
        give_up(arrival, object);
    object_release(object);
    return true;
}

bool replicas_on_free(replicas_t *replicas, reader_t *body, fault_t *fault)
{
    const uint64_t id = read_u64(body);
    store_drop(replicas->store, id);
    arrival_t *arrival = map_get(&replicas->arrivals, id);
    if (arrival)
        give_up(arrival, NULL);
    return !body->failed || reject_message(fault);
}
