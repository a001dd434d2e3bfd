/* A sparse reduce-scatter in ceil(log2 n) rounds. In round k a rank passes to the rank 2^k above it
 * the tallies whose remaining distance has that bit, so a step among neighbours costs no rank a
 * message for each of the others. The verdict goes with every round, and so reaches everyone. */
#include "device/hash.h"
#include "exchange/state.h"

static const wire_verdict_t no_verdict = {UINT64_MAX, UINT64_MAX, NO_RANK, NO_RANK, true};

/* A sum of these tells whether two lists of counts are the same. */
static uint64_t digest_of(uint32_t receiver, uint64_t size)
{
    const uint64_t hash = hash_key(hash_key(size) + receiver);
    return size ? hash ^ hash >> 32 : 0;
}

void census_begin(gdrt_exchange_t *exchange)
{
    census_t *census = &exchange->census;
    const step_t *step = &exchange->step;
    const uint32_t self = exchange->plan.rank, size = exchange->plan.size;
    census->n_sent = census->heard = 0;
    census->verdict = no_verdict;
    if (step->is_refused) {
        census->verdict.refuser = self;
    } else {
        census->verdict.least_item_size = step->item_size;
        census->verdict.inverted_most_item_size = ~step->item_size;
        census->verdict.all_expect = step->has_expectations;
    }
    for (uint32_t distance = 0, rank = self; distance < size; distance++) {
        const lane_t *lane = &exchange->lanes[rank];
        census->tallies[distance] = (wire_tally_t){.n_senders = distance && lane->send_size,
                                                   .digest = digest_of(self, lane->expected_size)};
        rank = rank + 1 < size ? rank + 1 : 0;
    }
}

static bool is_blank(const wire_tally_t *tally)
{
    return !tally->n_senders && !tally->digest;
}

static size_t round_size(const gdrt_exchange_t *exchange, uint32_t hop)
{
    size_t count = 0;
    for (uint32_t distance = hop; distance < exchange->plan.size; distance += 2 * hop)
        count += !is_blank(&exchange->census.tallies[distance]);
    return sizeof(wire_verdict_t) + count * sizeof(wire_tally_t);
}

static void write_round(const gdrt_exchange_t *exchange, uint32_t hop, void *message)
{
    const census_t *census = &exchange->census;
    wire_verdict_t *verdict = memcpy(message, &census->verdict, sizeof *verdict);
    wire_tally_t *next = (wire_tally_t *)(verdict + 1);
    for (uint32_t distance = hop; distance < exchange->plan.size; distance += 2 * hop) {
        const wire_tally_t *tally = &census->tallies[distance];
        if (!is_blank(tally))
            *next++ = (wire_tally_t){distance - hop, tally->n_senders, tally->digest};
    }
}

static void send_round(gdrt_exchange_t *exchange, uint32_t round, uint64_t step)
{
    const uint32_t hop = UINT32_C(1) << round;
    const size_t size = round_size(exchange, hop);
    chunk_t *chunk = chunk_new(exchange, (exchange->plan.rank + hop) % exchange->plan.size, size);
    if (!chunk)
        return;
    write_round(exchange, hop, chunk->message);
    chunk->offset = round;
    chunk->bulk.data = chunk->message;
    chunk->bulk.size = size;
    send_packet(chunk, PACKET_CENSUS, step);
}

size_t census_ride(gdrt_exchange_t *exchange, uint32_t rank, void *rider)
{
    if (exchange->census.n_sent || rank != (exchange->plan.rank + 1) % exchange->plan.size)
        return 0;
    const size_t size = round_size(exchange, 1);
    if (size > WIRE_MAX_RIDER)
        return 0;
    write_round(exchange, 1, rider);
    exchange->census.n_sent = 1;
    return size;
}

void census_quit(gdrt_exchange_t *exchange)
{
    census_t *census = &exchange->census;
    census->verdict = no_verdict;
    census->verdict.quitter = exchange->quitter = exchange->plan.rank;
    memset(census->tallies, 0, exchange->plan.size * sizeof *census->tallies);
    for (uint32_t round = 0; round < census->n_rounds; round++)
        send_round(exchange, round, exchange->number + 1);
}

static void merge_verdict(wire_verdict_t *ours, const wire_verdict_t *theirs)
{
    *ours =
        (wire_verdict_t){min_u64(ours->least_item_size, theirs->least_item_size),
                         min_u64(ours->inverted_most_item_size, theirs->inverted_most_item_size),
                         (uint32_t)min_u64(ours->refuser, theirs->refuser),
                         (uint32_t)min_u64(ours->quitter, theirs->quitter),
                         min_u64(ours->all_expect, theirs->all_expect)};
}

/* A round that comes early is merged at once, since its tallies leave only in later rounds. */
bool census_on_packet(gdrt_exchange_t *exchange, const packet_t *packet)
{
    census_t *census = &exchange->census;
    const uint64_t round = packet->label.offset;
    reader_t message = reader_of(packet->bytes, packet->rendezvous ? 0 : packet->size);
    const wire_verdict_t *verdict = READ(&message, wire_verdict_t);
    if (!verdict || round >= census->n_rounds || census->heard >> round & 1)
        return false;
    census->heard |= UINT32_C(1) << round;
    merge_verdict(&census->verdict, verdict);
    while (message.left) {
        const wire_tally_t *tally = READ(&message, wire_tally_t);
        if (!tally || tally->distance >= exchange->plan.size || tally->distance % (2U << round))
            return false;
        census->tallies[tally->distance].n_senders += tally->n_senders;
        census->tallies[tally->distance].digest += tally->digest;
    }
    return true;
}

bool census_advance(gdrt_exchange_t *exchange)
{
    census_t *census = &exchange->census;
    const uint32_t n_heard_in_turn = (uint32_t)__builtin_ctz(~census->heard);
    while (census->n_sent < census->n_rounds && census->n_sent <= n_heard_in_turn)
        send_round(exchange, census->n_sent++, exchange->number);
    return n_heard_in_turn == census->n_rounds;
}

bool census_meets_expectations(const gdrt_exchange_t *exchange)
{
    if (!exchange->census.verdict.all_expect)
        return true;
    uint64_t digest = 0;
    for (uint32_t rank = 0; rank < exchange->plan.size; rank++)
        digest += digest_of(rank, exchange->lanes[rank].send_size);
    return digest == exchange->census.tallies[0].digest;
}
