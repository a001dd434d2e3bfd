#include "transfer/replicas.h"

#include "store/access.h"
#include "store/shelf.h"

typedef struct arrival {
    fetch_t fetch; /* has no source until the object's place is known */
    replicas_t *replicas;
    uint64_t id;
    list_t claims, stranded_link;
    uint64_t keep_serial; /* 0 unless it is to be kept for others */
    bool is_attached;     /* meanwhile, so what arrives is not needed */
    bool is_orphan;       /* it is in no map, and only waits for its fetch to end */
} arrival_t;

/* An object that is being copied into shared memory, a slice in each turn of the loop. */
typedef struct conversion {
    list_t link;
    uint64_t id, serial;
    object_t *from, *to;
    size_t done;
} conversion_t;

/* An object that this peer is to become the owner of. */
typedef struct adoption {
    claim_t claim;
    replicas_t *replicas;
    uint64_t id, serial;
} adoption_t;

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
    if (!arrival->is_orphan)
        map_remove(&arrival->replicas->arrivals, arrival->id);
    free((void *)arrival->fetch.source);
    free(arrival);
}

static void report_kept(replicas_t *replicas, uint64_t id, uint64_t serial)
{
    const object_t *object = store_find(replicas->store, id);
    wire_kept_t kept = {.id = id, .serial = serial, .succeeded = object != NULL};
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
static void keep(replicas_t *replicas, const wire_object_t *description, uint64_t serial)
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
        *conversion =
            (conversion_t){.id = description->id, .serial = serial, .from = from, .to = shared};
        list_push_back(&replicas->conversions, &conversion->link);
        shelves_begin_use(replicas->store->shelves);
    } else {
        object_release(from);
        object_release(shared);
        report_kept(replicas, description->id, serial);
    }
}

static void end_conversion(replicas_t *replicas, conversion_t *conversion)
{
    report_kept(replicas, conversion->id, conversion->serial);
    list_remove(&conversion->link);
    conversion_free(conversion);
    shelves_end_use(replicas->store->shelves);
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
        end_conversion(replicas, conversion);
    }
    return ACTIVITY_PROGRESS;
}

static void on_arrival(fetch_t *fetch, object_t *object, const fault_t *fault)
{
    arrival_t *arrival = CONTAINER_OF(fetch, arrival_t, fetch);
    store_t *store = arrival->replicas->store;
    /* If there is no memory to keep it, it is fetched again. */
    if (object && !arrival->is_attached && !arrival->is_orphan)
        store_add(store, arrival->id, object);
    if (arrival->keep_serial)
        keep(arrival->replicas, fetch->source, arrival->keep_serial);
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
    fetch->to_share = arrival->keep_serial && description->home != HOME_DEVICE;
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
    const uint64_t serial = read_u64(body);
    const wire_object_t *description = read_object(body);
    if (!serial || !description || description->home == HOME_INLINE)
        return reject_message(fault);
    if (store_find(replicas->store, description->id)) {
        keep(replicas, description, serial);
        return true;
    }
    arrival_t *arrival = find_arrival(replicas, description->id);
    if (arrival)
        arrival->keep_serial = serial;
    if (arrival && start_fetch(arrival, description))
        return true;
    if (arrival)
        arrival->keep_serial = 0;
    /* As failed, so its readers are sent to the owner. */
    report_kept(replicas, description->id, serial);
    return true;
}

static void report_adopted(replicas_t *replicas, uint64_t id, uint64_t serial)
{
    writer_t *batch = mailbag_to(replicas->mailbag, SCHEDULER_PEER);
    const size_t begun = message_begin(batch, MSG_ADOPTED);
    write_u64(batch, id);
    write_u64(batch, serial);
    object_t *object = store_find(replicas->store, id);
    if (object)
        store_publish(replicas->store, id, object, batch);
    message_end(batch, begun);
}

static void on_adopted(claim_t *claim, object_t *object, const fault_t *fault)
{
    (void)object, (void)fault; /* it counts only if it is in the store */
    adoption_t *adoption = CONTAINER_OF(claim, adoption_t, claim);
    report_adopted(adoption->replicas, adoption->id, adoption->serial);
    free(adoption);
}

bool replicas_on_adopt(replicas_t *replicas, reader_t *body, fault_t *fault)
{
    const uint64_t serial = read_u64(body);
    const wire_object_t *description = read_object(body);
    if (!description || description->home == HOME_INLINE)
        return reject_message(fault);
    const uint64_t id = description->id;
    adoption_t *adoption = store_find(replicas->store, id) ? NULL : malloc(sizeof *adoption);
    if (adoption)
        *adoption = (adoption_t){{.settled = on_adopted}, replicas, id, serial};
    if (!adoption || !replicas_claim(replicas, id, description, &adoption->claim)) {
        free(adoption);
        report_adopted(replicas, id, serial);
    }
    return true;
}

/* The id may come to stand for a rebuilt object, which must not be given what this one brings. */
static void give_up(arrival_t *arrival, const char *reason)
{
    fault_t fault;
    FAIL(&fault, GDRT_ERR_LOST, "%s", reason);
    if (arrival->keep_serial)
        report_kept(arrival->replicas, arrival->id, arrival->keep_serial);
    arrival->keep_serial = 0;
    settle_claims(arrival, store_find(arrival->replicas->store, arrival->id), &fault);
    map_remove(&arrival->replicas->arrivals, arrival->id);
    arrival->is_orphan = true;
    if (!arrival->fetch.source)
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
    if (arrival) {
        settle_claims(arrival, object, NULL);
        arrival->is_attached = true;
        if (!arrival->fetch.source)
            arrival_end(arrival);
    }
    object_release(object);
    return true;
}

bool replicas_on_free(replicas_t *replicas, reader_t *body, fault_t *fault)
{
    const uint64_t id = read_u64(body);
    store_drop(replicas->store, id);
    arrival_t *arrival = id ? map_get(&replicas->arrivals, id) : NULL;
    if (arrival)
        give_up(arrival, "its input has been freed");
    LIST_EACH (link, &replicas->conversions)
        if (CONTAINER_OF(link, conversion_t, link)->id == id)
            end_conversion(replicas, CONTAINER_OF(link, conversion_t, link));
    return !body->failed || reject_message(fault);
}

void replicas_on_gone(replicas_t *replicas, uint32_t peer)
{
    list_t stranded; /* since giving up changes the map */
    list_init(&stranded);
    MAP_EACH (slot, &replicas->arrivals) {
        arrival_t *arrival = slot->value;
        if (arrival->fetch.source && arrival->fetch.source->owner == peer)
            list_push_back(&stranded, &arrival->stranded_link);
    }
    for (list_t *link; (link = list_pop_front(&stranded));)
        give_up(CONTAINER_OF(link, arrival_t, stranded_link), "the holder of its input is gone");
}
