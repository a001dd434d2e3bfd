/* What the parts of an exchange share.
 *
 * In a step each rank sends its pieces at once, as packets. Meanwhile a census tells it how many
 * ranks have a piece for it. When that many have announced theirs, it lays them out in the receive
 * buffer and fetches them. So nothing is written until every rank is known to have started well.
 *
 *   hub.c      the rank's exchanges, and which one a packet is for
 *   calls.c    the public calls, but for the two that start a step
 *   start.c    checks the arguments of a step of pieces
 *   route.c    packs records into pieces
 *   step.c     takes a step from its start to its end
 *   census.c   counts each rank's senders
 *   layout.c   judges what they send, and finds it a place
 *   send.c     and receive.c move the pieces, in the chunks of chunk.c */
#ifndef GDRT_EXCHANGE_STATE_H
#define GDRT_EXCHANGE_STATE_H

#include "exchange/hub.h"
#include "transfer/staging.h"

#include <pthread.h>

struct hub {
    hub_config_t config;
    net_t *net;
    pthread_mutex_t router_lock;
    map_t exchanges;
    list_t stepping; /* exchanges whose step has not ended */
    fault_t lost;    /* GDRT_OK unless the job is */
    bool is_out_of_memory, has_bad_packet;
};

/* What passes between this rank and one other in a step, in bytes. */
typedef struct lane {
    uint64_t send_at, send_size;
    uint64_t packed; /* by the host, so far */
    uint64_t expected_size;
    uint64_t recv_at, recv_size, recv_left;
    bool is_announced;
} lane_t;

/* A range of a piece, on its way out of this rank, into it, or both. */
typedef struct chunk {
    list_t link;      /* in a queue of the step's, or none */
    list_t live_link; /* in `chunks` */
    gdrt_exchange_t *exchange;
    uint32_t rank; /* at the other end */
    uint64_t offset, size;
    char *data;
    object_t *block; /* that holds `data`, if that is not the application's */
    void *staging;
    size_t *staging_tally;
    bulk_t bulk;
    gpu_copy_t copy;
    uint64_t message[]; /* of a census */
} chunk_t;

typedef struct pin {
    const char *data;
    size_t size;
    registration_t *registration; /* NULL if UCX never sees this memory */
} pin_t;

typedef struct census {
    wire_verdict_t verdict;
    wire_tally_t *tallies; /* by distance; the first is this rank's own */
    uint32_t n_rounds, n_sent;
    uint32_t heard; /* a bit for each round */
} census_t;

/* The GPU's part of a route. */
typedef struct gpu_packing {
    object_t *packed, *scratch;
    uint64_t *counts; /* pinned */
} gpu_packing_t;

typedef enum step_stage {
    STEP_ENDED,
    STEP_PREPARING, /* its pieces are not known yet, or its stream has not finished them */
    STEP_RUNNING,
} step_stage_t;

/* Zeroed at each start. */
typedef struct step {
    step_stage_t stage;
    const char *call; /* that started it */
    uint64_t item_size;
    const char *send;
    char *recv;
    uint64_t recv_capacity; /* in items */
    uint64_t *recv_counts;
    bool on_device, has_expectations, has_offsets;
    uint64_t recv_extent; /* with offsets: the items that `recv` must hold */

    void *event;
    gpu_packing_t packing;
    bool is_packing;  /* more chunks are to be sent */
    bool is_in_place; /* so meanwhile nothing may be written to `recv` */
    bool is_refused;

    uint32_t n_announced;
    bool is_laid_out, needs_wait;
    char *target; /* where the pieces go; NULL if they are dropped */
    object_t *items;
    uint64_t n_bytes, bytes_missing;
    size_t staged_out, staged_in;
} step_t;

struct gdrt_exchange {
    loop_t *loop;
    hub_t *hub; /* NULL once the runtime has stopped */
    exchange_plan_t plan;
    lane_t *lanes;
    uint64_t *counts; /* room for a route's; one more than the ranks */
    char **targets;
    pin_t *pins;
    size_t n_pins, pins_capacity;
    uint32_t quitter; /* a rank that has freed its own, or NO_RANK */
    bool is_quitting;

    uint64_t number; /* of the step; they count from 1 */
    step_t step;
    fault_t fault; /* its outcome */
    census_t census;
    list_t link;
    list_t chunks;
    list_t to_stage, to_keep; /* chunks that wait for pinned memory, and for this rank's layout */
    list_t held, early;       /* packets that wait likewise, and for their step */
    object_t *previous_items;
};

static inline store_t *store_of(const gdrt_exchange_t *exchange)
{
    return exchange->hub->config.store;
}

/* Pinned at once, in each direction. */
static inline uint64_t staging_window(const gdrt_exchange_t *exchange)
{
    return TRANSIT_DEPTH * store_of(exchange)->chunk_size;
}

/* The loop's lock may be held, so it cannot wait for transfers to end. */
static inline object_t *buffer_new(const gdrt_exchange_t *exchange, size_t size, bool on_device,
                                   fault_t *fault)
{
    return object_make(store_of(exchange),
                       (object_spec_t){size, on_device, .patience = PATIENCE_SPILL}, fault);
}

static inline bool exchange_is_at_rest(const gdrt_exchange_t *exchange)
{
    return exchange->step.stage == STEP_ENDED && list_is_empty(&exchange->chunks);
}

/* Saturates. */
static inline uint64_t bytes_of(uint64_t count, uint64_t item_size)
{
    uint64_t size;
    return __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size;
}

/* Always false. */
static inline bool explain_quitter(uint32_t rank, fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_INVALID,
                "rank %u has freed its exchange or called gdrt_stop; every rank must take the same "
                "steps",
                rank);
}

/* hub.c */
/* Fails its peers' next steps, once its own has ended. */
void exchange_quit(gdrt_exchange_t *exchange);
/* It has no chunk in flight, or the network has closed. */
void exchange_detach(gdrt_exchange_t *exchange);

/* calls.c */
/* Without the lock. Makes the next step the caller's to prepare, and zeroes the lanes. */
bool exchange_claim(gdrt_exchange_t *exchange, const char *call, fault_t *fault);
registration_t *exchange_find_pin(const gdrt_exchange_t *exchange, const void *data, size_t size);

/* start.c. Without the lock. */
typedef struct step_request {
    size_t item_size;
    gdrt_memory_t memory;
    void *stream;
    void *recv;
    uint64_t recv_capacity, *recv_counts;
} step_request_t;

/* Checks and notes what both kinds of step have. `size_name` is that of the item size. */
bool start_accept(gdrt_exchange_t *exchange, const step_request_t *request, const char *size_name,
                  fault_t *fault);
bool start_overlaps_recv(const step_t *step, const void *data, uint64_t size);
/* Lets the loop take a prepared step on, or with a `refusal` one that sends nothing. */
gdrt_status_t start_hand_over(gdrt_exchange_t *exchange, const fault_t *refusal);

/* route.c */
/* Fills the lanes from what the GPU has counted. */
bool route_read_counts(gdrt_exchange_t *exchange, fault_t *fault);
void route_release(gdrt_exchange_t *exchange);

/* step.c */
/* Needs the lock, like all that follows. Starts the census, and sends the pieces unless the host
 * is to pack them. */
void step_begin(gdrt_exchange_t *exchange);
/* This rank sends nothing, and the step fails on all. */
void step_refuse(gdrt_exchange_t *exchange, const fault_t *reason);
/* Keeps the first reason. Nothing more is written to the receive buffer. */
void step_fail(gdrt_exchange_t *exchange, const fault_t *reason);
bool step_on_packet(gdrt_exchange_t *exchange, packet_t *packet);
activity_t step_poll(gdrt_exchange_t *exchange);
void step_advance(gdrt_exchange_t *exchange);

/* layout.c */
void layout_settle(gdrt_exchange_t *exchange);

/* census.c */
void census_begin(gdrt_exchange_t *exchange);
/* Writes the first round, if it is for that rank, short and still to be sent. Returns its size. */
size_t census_ride(gdrt_exchange_t *exchange, uint32_t rank, void *rider);
/* For the step after the last, all at once. */
void census_quit(gdrt_exchange_t *exchange);
bool census_on_packet(gdrt_exchange_t *exchange, const packet_t *packet);
/* Sends the rounds that are due. True once it is complete. */
bool census_advance(gdrt_exchange_t *exchange);
/* False if other ranks expect counts that differ from those that this one sends. */
bool census_meets_expectations(const gdrt_exchange_t *exchange);

/* chunk.c */
/* NULL when out of memory, which loses the job. */
chunk_t *chunk_new(gdrt_exchange_t *exchange, uint32_t rank, size_t message_size);
void chunk_free(chunk_t *chunk);
/* Takes pinned memory, and counts it in `tally` until chunk_free. */
bool chunk_stage(chunk_t *chunk, size_t *tally, fault_t *fault);

/* send.c */
/* The chunk's `bulk.data` and `bulk.size` are set. */
void send_packet(chunk_t *chunk, packet_type_t type, uint64_t step);
/* An empty packet about a piece. */
void send_notice(gdrt_exchange_t *exchange, uint32_t rank, packet_type_t type);
/* A range of the piece for a rank, which may be this one. Holds `block`, if there is one. */
void send_range(gdrt_exchange_t *exchange, uint32_t rank, uint64_t offset, const char *data,
                uint64_t size, object_t *block);
/* All the pieces, from where the lanes say. */
void send_pieces(gdrt_exchange_t *exchange);
void send_advance(gdrt_exchange_t *exchange);

/* receive.c */
/* Takes over the packet. False if it makes no sense. */
bool receive_packet(gdrt_exchange_t *exchange, packet_t *packet);
void receive_advance(gdrt_exchange_t *exchange);
bool receive_may_write(const step_t *step);

#endif
