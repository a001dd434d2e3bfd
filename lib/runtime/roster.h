/* Who is in the job, and who has been. Rank 0 decides, and every peer keeps a copy. Peer ids are
 * never used again; a worker's number passes on to its heir, or to a later guest. Nothing here
 * talks to other peers. */
#ifndef GDRT_RUNTIME_ROSTER_H
#define GDRT_RUNTIME_ROSTER_H

#include "client/client.h"
#include "runtime/group.h"

enum { ORIGIN_SIZE = 40, MEMBER_ADDRESS_MAX = 16 << 10 };

/* An heir has its predecessor's. */
typedef enum standing {
    STANDING_FOUNDER, /* it started with rank 0, and its peer id is its rank */
    STANDING_GUEST,   /* a worker from another job */
    STANDING_CLIENT,  /* of gdrt_attach */
    STANDING_WATCHER, /* a founder's supervisor that only waits to hear how the job ends */
} standing_t;

/* It holds no pointers, and no type that has invalid values, so it can travel as bytes. */
typedef struct member {
    char host[HOST_NAME_SIZE];
    char origin[ORIGIN_SIZE]; /* "job 4711" or "pid 123"; "" for a founder */
    uint64_t party;           /* the same for ranks that started together; 0 for the founders */
    uint32_t rank;            /* among those */
    uint32_t gpu_streams;     /* 0 without a GPU */
    uint32_t chunk_size;      /* the largest that it can stage */
    uint32_t address_size;
    uint8_t standing;
    uint8_t works, joins_phases;
    uint8_t stages; /* it has a GPU, and cannot hand its memory to UCX */
    uint8_t is_supervised, has_restarts, is_heir;

    /* Rank 0 fills in the rest. */
    uint8_t is_present;
    uint8_t has_ended;    /* its process is known to have */
    uint8_t attendance;   /* of its worker, which is no longer present once it is leaving */
    uint8_t holds_number; /* no later peer has taken over that worker */
    uint8_t unused;
    uint32_t host_number; /* of every host; before roster_found, the lowest rank there */
    uint32_t node;        /* of the hosts that have had workers */
    uint32_t worker;
} member_t;

/* How a peer is watched: every other by the scheduler, and the scheduler by every other. Times are
 * on the job's `awake` clock. */
typedef struct watch {
    uint64_t heard_at;
    uint64_t awaited_until; /* its heir, or its supervisor; 0 if nobody is expected */
    struct inquiry *inquiry;
    uint32_t n_quarrels; /* broken links for which the other end was expelled */
    bool heard, stopped, has_parted, is_leaving;
} watch_t;

typedef struct roster_entry {
    member_t member;
    bool is_known;
    void *address; /* on rank 0, for newcomers, while it is present */
    watch_t watch;
} roster_entry_t;

/* A zeroed roster is empty. */
typedef struct roster {
    roster_entry_t *entries; /* by peer id */
    uint32_t count;          /* above every id that is known */
    uint32_t *present;       /* peer ids, in no order */
    uint32_t n_present;
    uint32_t *holders; /* by worker number: its latest peer */
    uint32_t n_workers, n_nodes, n_hosts;
    size_t entries_capacity, present_capacity, holders_capacity;
} roster_t;

/* NULL for an id that is not known. Pointers last until the next roster_put. */
static inline roster_entry_t *roster_find(const roster_t *roster, uint64_t peer)
{
    return peer < roster->count && roster->entries[peer].is_known ? &roster->entries[peer] : NULL;
}

/* These three are false when out of memory. */

/* Numbers the founders, which are in the order of their ranks, and enters them. */
bool roster_found(roster_t *roster, member_t *founders, uint32_t count);
/* Enters a peer, or what has changed about one. */
bool roster_put(roster_t *roster, uint32_t peer, const member_t *member);
bool roster_keep_address(roster_t *roster, uint32_t peer, const void *address);

/* The latest worker that had this one's rank in its party, or NO_INDEX. */
uint32_t roster_find_predecessor(const roster_t *roster, const member_t *heir);
/* Fills in the second group for a newcomer. `predecessor` may be NO_INDEX. */
void roster_number(const roster_t *roster, member_t *newcomer, uint32_t predecessor);
void roster_free(roster_t *roster);

/* NULL, with the reader failed, unless it is whole and makes sense. */
const member_t *read_member(reader_t *reader);
/* "rank 3 (node2)", "guest rank 1 of job 4711 (node3)" or "client pid 123 (login1)" */
rank_label_t member_label(const member_t *member);

#endif
