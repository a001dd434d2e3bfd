#include "shuffle/shuffler.h"

#include "shuffle/shares.h"

/* A partition that this worker receives. */
typedef struct partition {
    shares_t shares;
    object_t **pieces; /* by source, in their place, once it has been collected and put back */
    uint32_t n_arriving;
    collector_t *collector;
    bool collected;
} partition_t;

typedef struct attempt {
    shuffler_t *shuffler;
    wire_open_t open;
    uint32_t *receivers;
    uint64_t *wanted; /* a bit for each partition; NULL if all are */
    uint64_t *offers; /* the id of piece 0 of each row that was offered here */
    size_t n_offers, offers_capacity;

    uint32_t seat; /* among the receivers: partitions seat, seat + n_receivers, ... come here */
    uint32_t n_partitions;
    partition_t *partitions;
    bool *heard;       /* by source */
    uint64_t *brought; /* likewise: the bytes that it has offered to this worker */
    uint32_t n_heard;
    size_t n_arriving;
    fault_t fault; /* the first piece that could not be had */
    bool closed;
} attempt_t;

typedef struct arrival {
    fetch_t fetch;
    attempt_t *attempt;
    partition_t *partition;
    size_t share;
    uint64_t description[];
} arrival_t;

/* An announcement that overtook the scheduler's word of its attempt. */
typedef struct early {
    list_t link;
    uint32_t from;
    size_t size;
    uint64_t body[];
} early_t;

struct shuffler {
    mailbag_t *mailbag;
    store_t *store;
    transfer_t *transfer;
    map_t attempts;
    uint64_t last_opened;
    uint64_t next_piece;
    list_t early;
};

shuffler_t *shuffler_new(loop_t *loop, store_t *store, transfer_t *transfer)
{
    shuffler_t *shuffler = malloc(sizeof *shuffler);
    if (!shuffler)
        return NULL;
    *shuffler = (shuffler_t){.mailbag = loop_mailbag(loop),
                             .store = store,
                             .transfer = transfer,
                             .next_piece = id_first_piece(store->self)};
    list_init(&shuffler->early);
    return shuffler;
}

static void attempt_free(attempt_t *attempt)
{
    for (uint32_t i = 0; attempt->partitions && i < attempt->n_partitions; i++) {
        pieces_free(attempt->partitions[i].pieces, attempt->open.n_sources);
        shares_clear(&attempt->partitions[i].shares);
    }
    free(attempt->partitions);
    free(attempt->heard);
    free(attempt->brought);
    free(attempt->offers);
    free(attempt->receivers);
    free(attempt->wanted);
    free(attempt);
}

void shuffler_free(shuffler_t *shuffler)
{
    if (!shuffler)
        return;
    MAP_EACH (slot, &shuffler->attempts)
        attempt_free(slot->value);
    map_free(&shuffler->attempts);
    for (list_t *link; (link = list_pop_front(&shuffler->early));)
        free(CONTAINER_OF(link, early_t, link));
    free(shuffler);
}

static bool attempt_prepare(attempt_t *attempt, const uint32_t *receivers, const uint64_t *wanted)
{
    const wire_open_t *open = &attempt->open;
    const uint32_t n_receivers = (uint32_t)open->n_receivers;
    while (attempt->seat < n_receivers &&
           receivers[attempt->seat] != attempt->shuffler->store->self)
        attempt->seat++;
    if (attempt->seat < n_receivers)
        attempt->n_partitions =
            (open->n_partitions - attempt->seat + n_receivers - 1) / n_receivers;
    attempt->receivers = duplicate_bytes(receivers, n_receivers * sizeof *receivers);
    attempt->heard = array_new(open->n_sources, sizeof *attempt->heard);
    attempt->brought = array_new(open->n_sources, sizeof *attempt->brought);
    attempt->partitions = array_new(attempt->n_partitions, sizeof *attempt->partitions);
    if (wanted)
        attempt->wanted = duplicate_bytes(wanted, wire_wanted_words(open) * sizeof *wanted);
    return attempt->receivers && (attempt->wanted || !wanted) && attempt->heard &&
           attempt->brought && attempt->partitions;
}

static bool replay_early(shuffler_t *shuffler, fault_t *fault)
{
    LIST_EACH (link, &shuffler->early) {
        early_t *early = CONTAINER_OF(link, early_t, link);
        if (((const wire_announce_t *)early->body)->attempt > shuffler->last_opened)
            continue;
        list_remove(link);
        reader_t body = reader_of(early->body, early->size);
        const bool ok = shuffler_on_announce(shuffler, early->from, &body, fault);
        free(early);
        if (!ok)
            return false;
    }
    return true;
}

bool shuffler_on_open(shuffler_t *shuffler, reader_t *body, fault_t *fault)
{
    const wire_open_t *open = READ(body, wire_open_t);
    const uint32_t *receivers =
        open ? read_array(body, open->n_receivers, sizeof *receivers) : NULL;
    const uint64_t *wanted =
        receivers && body->left ? read_array(body, wire_wanted_words(open), sizeof *wanted) : NULL;
    if (!receivers || body->failed || open->attempt <= shuffler->last_opened ||
        !open->n_receivers || open->n_receivers > open->n_partitions ||
        open->n_partitions > WIRE_MAX_FAN || open->n_sources > WIRE_MAX_FAN)
        return reject_message(fault);
    for (size_t i = 0; i < open->n_receivers; i++)
        if (receivers[i] >= WIRE_MAX_PEERS)
            return reject_message(fault);
    attempt_t *attempt = malloc(sizeof *attempt);
    if (!attempt)
        return FAIL_NO_HEAP(fault);
    *attempt = (attempt_t){.shuffler = shuffler, .open = *open};
    if (!attempt_prepare(attempt, receivers, wanted) ||
        !map_add(&shuffler->attempts, open->attempt, attempt)) {
        attempt_free(attempt);
        return FAIL_NO_HEAP(fault);
    }
    shuffler->last_opened = open->attempt;
    return replay_early(shuffler, fault);
}

bool shuffler_on_close(shuffler_t *shuffler, reader_t *body, fault_t *fault)
{
    attempt_t *attempt = map_remove(&shuffler->attempts, read_u64(body));
    if (!attempt)
        return reject_message(fault);
    /* If the shuffle failed, some pieces were never asked for. */
    for (size_t i = 0; i < attempt->n_offers; i++)
        for (uint32_t p = 0; p < attempt->open.n_partitions; p++)
            store_drop(shuffler->store, attempt->offers[i] + p);
    attempt->closed = true;
    if (!attempt->n_arriving)
        attempt_free(attempt);
    return true;
}

/* NULL if it goes to another worker. */
static partition_t *find_partition(const attempt_t *attempt, uint64_t number)
{
    if (number >= attempt->open.n_partitions || number % attempt->open.n_receivers != attempt->seat)
        return NULL;
    return &attempt->partitions[number / attempt->open.n_receivers];
}

static void note_fault(attempt_t *attempt, const fault_t *fault)
{
    if (attempt->fault.status == GDRT_OK)
        attempt->fault = *fault;
}

static void deliver_if_whole(attempt_t *attempt, partition_t *partition)
{
    collector_t *collector = partition->collector;
    if (!collector || partition->n_arriving || attempt->n_heard < attempt->open.n_sources)
        return;
    partition->collector = NULL;
    object_t **pieces = partition->pieces;
    if (!pieces && attempt->fault.status == GDRT_OK)
        pieces = shares_assemble(&partition->shares, attempt->open.n_sources, &attempt->fault);
    partition->pieces = NULL;
    collector->ready(collector, pieces, pieces ? attempt->open.n_sources : 0,
                     pieces ? NULL : &attempt->fault);
}

static void note_heard(attempt_t *attempt, uint32_t source)
{
    attempt->heard[source] = true;
    if (++attempt->n_heard == attempt->open.n_sources)
        for (uint32_t i = 0; i < attempt->n_partitions; i++)
            deliver_if_whole(attempt, &attempt->partitions[i]);
}

static void on_piece(fetch_t *fetch, object_t *piece, const fault_t *fault)
{
    arrival_t *arrival = CONTAINER_OF(fetch, arrival_t, fetch);
    attempt_t *attempt = arrival->attempt;
    mailbag_post_id(attempt->shuffler->mailbag, fetch->source->owner, MSG_FREE, fetch->source->id);
    if (fault)
        note_fault(attempt, fault);
    arrival->partition->shares.items[arrival->share].object = piece;
    arrival->partition->n_arriving--;
    attempt->n_arriving--;
    if (!attempt->closed)
        deliver_if_whole(attempt, arrival->partition);
    else if (!attempt->n_arriving)
        attempt_free(attempt);
    free(arrival);
}

static bool accept_piece(attempt_t *attempt, partition_t *partition, uint32_t source,
                         const wire_object_t *piece, fault_t *fault)
{
    share_t *share = shares_add(&partition->shares, source);
    if (!share)
        return FAIL_NO_HEAP(fault);
    if (piece->home == HOME_INLINE) {
        store_t *store = attempt->shuffler->store;
        return (share->object = object_shelve_part(store, object_from_wire(store, piece, fault)));
    }
    arrival_t *arrival = malloc(sizeof *arrival + wire_object_extent(piece));
    if (!arrival)
        return FAIL_NO_HEAP(fault);
    *arrival = (arrival_t){.fetch = {.source = (const wire_object_t *)arrival->description,
                                     .size = piece->size,
                                     .finished = on_piece},
                           .attempt = attempt,
                           .partition = partition,
                           .share = share->number};
    memcpy(arrival->description, piece, wire_object_extent(piece));
    partition->n_arriving++;
    attempt->n_arriving++;
    transfer_fetch(attempt->shuffler->transfer, &arrival->fetch);
    return true;
}

static bool keep_for_later(shuffler_t *shuffler, uint32_t from, const reader_t *body,
                           fault_t *fault)
{
    early_t *early = malloc(sizeof *early + body->left);
    if (!early)
        return FAIL_NO_HEAP(fault);
    *early = (early_t){.from = from, .size = body->left};
    memcpy(early->body, body->at, body->left);
    list_push_back(&shuffler->early, &early->link);
    return true;
}

bool shuffler_on_announce(shuffler_t *shuffler, uint32_t from, reader_t *body, fault_t *fault)
{
    const reader_t whole = *body;
    const wire_announce_t *announce = READ(body, wire_announce_t);
    if (!announce)
        return reject_message(fault);
    if (announce->attempt > shuffler->last_opened)
        return keep_for_later(shuffler, from, &whole, fault);
    attempt_t *attempt = map_get(&shuffler->attempts, announce->attempt);
    if (!attempt) /* it has failed and closed */
        return true;
    const uint32_t source = announce->source;
    if (source >= attempt->open.n_sources || attempt->heard[source])
        return reject_message(fault);
    while (body->left) {
        partition_t *partition = find_partition(attempt, read_u64(body));
        const wire_object_t *piece = read_object(body);
        if (!partition || !piece || piece->owner != from)
            return reject_message(fault);
        attempt->brought[source] += piece->size;
        if (!accept_piece(attempt, partition, source, piece, fault))
            note_fault(attempt, fault);
    }
    transfer_keep_room(shuffler->transfer);
    if (announce->is_last)
        note_heard(attempt, source);
    return true;
}

uint32_t shuffler_partition_count(const shuffler_t *shuffler, uint64_t number, uint32_t source)
{
    const attempt_t *attempt = map_get(&shuffler->attempts, number);
    return attempt && source < attempt->open.n_sources ? attempt->open.n_partitions : 0;
}

uint64_t shuffler_expected_bytes(const shuffler_t *shuffler, uint64_t number)
{
    const attempt_t *attempt = map_get(&shuffler->attempts, number);
    if (!attempt || !attempt->n_heard)
        return 0;
    uint64_t heard = 0, expected = 0;
    for (uint32_t source = 0; source < attempt->open.n_sources; source++)
        heard += attempt->heard[source] ? attempt->brought[source] : 0;
    for (uint32_t source = 0; source < attempt->open.n_sources; source++)
        expected += attempt->heard[source]
                        ? attempt->brought[source]
                        : max_u64(attempt->brought[source], heard / attempt->n_heard);
    return expected;
}

/* One row of pieces, or of their parts. */
typedef struct offer {
    wire_announce_t head;
    uint64_t first_id;
    object_t *const *pieces;
} offer_t;

/* NULL if it is empty, or its partition is not made in this attempt. */
static object_t *piece_of(const attempt_t *attempt, const offer_t *offer, uint64_t partition)
{
    const bool is_wanted =
        !attempt->wanted || attempt->wanted[partition / 64] >> partition % 64 & 1;
    return is_wanted ? offer->pieces[partition] : NULL;
}

static bool announce(attempt_t *attempt, uint32_t seat, const offer_t *offer)
{
    shuffler_t *shuffler = attempt->shuffler;
    writer_t *batch = mailbag_to(shuffler->mailbag, attempt->receivers[seat]);
    const size_t begun = message_begin(batch, MSG_ANNOUNCE);
    write_bytes(batch, &offer->head, sizeof offer->head);
    for (uint64_t p = seat; p < attempt->open.n_partitions; p += attempt->open.n_receivers) {
        if (!piece_of(attempt, offer, p))
            continue;
        write_u64(batch, p);
        if (!store_publish(shuffler->store, offer->first_id + p, offer->pieces[p], batch)) {
            batch->size = begun;
            return false;
        }
    }
    message_end(batch, begun);
    return true;
}

static void keep_own(attempt_t *attempt, const offer_t *offer)
{
    fault_t fault;
    for (uint32_t i = 0; i < attempt->n_partitions; i++) {
        object_t *piece = piece_of(attempt, offer, attempt->seat + i * attempt->open.n_receivers);
        share_t *share =
            piece ? shares_add(&attempt->partitions[i].shares, offer->head.source) : NULL;
        attempt->brought[offer->head.source] += piece ? piece->size : 0;
        if (share)
            share->object = object_shelve_part(attempt->shuffler->store, object_hold(piece));
        else if (piece && !FAIL_NO_HEAP(&fault))
            note_fault(attempt, &fault);
    }
    if (offer->head.is_last)
        note_heard(attempt, offer->head.source);
}

bool shuffler_scatter(shuffler_t *shuffler, uint64_t number, uint32_t source,
                      object_t *const *pieces, bool is_last, fault_t *fault)
{
    attempt_t *attempt = map_get(&shuffler->attempts, number);
    if (!attempt || attempt->heard[source])
        return FAIL(fault, GDRT_ERR_SYSTEM, "its shuffle does not expect it");
    if (!ARRAY_RESERVE(attempt->offers, attempt->offers_capacity, attempt->n_offers + 1))
        return FAIL_NO_HEAP(fault);
    const offer_t offer = {{number, source, is_last}, shuffler->next_piece, pieces};
    attempt->offers[attempt->n_offers++] = offer.first_id;
    shuffler->next_piece += attempt->open.n_partitions;
    /* Each sender starts at a different receiver, so that they do not all meet at one. */
    for (uint32_t step = 0; step < attempt->open.n_receivers; step++) {
        const uint32_t seat = (attempt->seat + step) % attempt->open.n_receivers;
        if (seat == attempt->seat)
            keep_own(attempt, &offer);
        else if (!announce(attempt, seat, &offer))
            return FAIL_NO_HEAP(fault);
    }
    return true;
}

bool shuffler_collect(shuffler_t *shuffler, uint64_t number, uint32_t partition_number,
                      collector_t *collector)
{
    attempt_t *attempt = map_get(&shuffler->attempts, number);
    partition_t *partition = attempt ? find_partition(attempt, partition_number) : NULL;
    if (!partition || partition->collected)
        return false;
    partition->collected = true;
    partition->collector = collector;
    deliver_if_whole(attempt, partition);
    return true;
}

void shuffler_put_back(shuffler_t *shuffler, uint64_t number, uint32_t partition_number,
                       object_t **pieces)
{
    partition_t *partition = find_partition(map_get(&shuffler->attempts, number), partition_number);
    partition->collected = false;
    partition->collector = NULL;
    if (pieces)
        partition->pieces = pieces;
}
