/* The messages of a collective exchange. They go from rank to rank outside the batches, in no
 * order, each with a label and then its bytes. */
#ifndef GDRT_WIRE_PACKETS_H
#define GDRT_WIRE_PACKETS_H

#include <stdint.h>

#define NO_RANK UINT32_MAX

typedef enum packet_type {
    PACKET_DATA,   /* a range of a piece; an empty one only announces the piece */
    PACKET_BROKEN, /* the rest of a piece will not come */
    PACKET_CENSUS, /* wire_verdict_t, then wire_tally_t's; `offset` is the round */
} packet_type_t;

/* A short first round of a census can ride behind the label of another packet. */
enum { WIRE_MAX_RIDER = 80 };

typedef struct wire_label {
    uint64_t exchange, step;
    uint32_t source; /* a rank of the exchange */
    uint32_t type;
    uint64_t total, offset; /* in bytes */
} wire_label_t;

/* What every rank is to learn of a step. Two merge by taking the lesser of each field. */
typedef struct wire_verdict {
    uint64_t least_item_size, inverted_most_item_size;
    uint32_t refuser, quitter; /* ranks, or NO_RANK */
    uint64_t all_expect;       /* they have given the counts that they expect */
} wire_verdict_t;

/* What one rank is to learn. Two merge by adding. */
typedef struct wire_tally {
    uint32_t distance; /* that it has yet to travel */
    uint32_t n_senders;
    uint64_t digest; /* of the counts that others expect from it */
} wire_tally_t;

#endif
