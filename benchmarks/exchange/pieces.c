#include "exchange/pieces.h"

#include "exchange/gpu.h"
#include "exchange/plain.h"
#include "shuffle/pattern.h"

#include "base/memory.h"

#include <inttypes.h>
#include <limits.h>

typedef struct pieces {
    team_t *team;
    peers_t peers;
    pattern_t pattern; /* its receivers are a rank's peers, in rank order */
    buffer_t send, recv;
    uint64_t *send_counts, *recv_counts, n_received;
    gdrt_exchange_desc_t desc;
    plain_t plain;
    bool mpi_needs_host_copies, copy_failed;
} pieces_t;

const char *peers_name(peers_t peers)
{
    return peers == PEERS_DENSE ? "dense" : "neighbours";
}

uint32_t peers_count(peers_t peers, uint32_t n_ranks)
{
    if (peers == PEERS_DENSE)
        return n_ranks;
    return n_ranks > 2 ? 2 : 1;
}

/* Whether `sender` has a piece for `receiver`, and which of its pieces that is. */
static bool find_piece(const pieces_t *pieces, uint32_t sender, uint32_t receiver, uint32_t *piece)
{
    const uint32_t n_ranks = pieces->team->n_ranks;
    const uint32_t left = (sender + n_ranks - 1) % n_ranks, right = (sender + 1) % n_ranks;
    *piece = pieces->peers == PEERS_DENSE ? receiver : receiver > min_u64(left, right);
    return pieces->peers == PEERS_DENSE || receiver == left || receiver == right;
}

static uint64_t bytes_between(const pieces_t *pieces, uint32_t sender, uint32_t receiver)
{
    uint32_t piece;
    return find_piece(pieces, sender, receiver, &piece)
               ? pattern_piece_size(&pieces->pattern, piece)
               : 0;
}

static pattern_t make_pattern(const pieces_case_t *wanted, const rules_t *rules, const team_t *team)
{
    return (pattern_t){.bytes = wanted->bytes,
                       .seed = rules->options->seed,
                       .n_workers = peers_count(wanted->peers, team->n_ranks),
                       .scrutiny = CHECK_EVERY_BYTE};
}

bool pieces_are_possible(const pieces_case_t *wanted, const rules_t *rules, team_t *team,
                         const char *size_flag)
{
    const pattern_t pattern = make_pattern(wanted, rules, team);
    if (rules->compare_mpi && !pattern_fits_int_counts(&pattern))
        return team_complain(team,
                             "--compare-mpi: MPI's 32-bit counts cannot describe this exchange; "
                             "keep %s under 16GiB, and a multiple of 8 from 2GiB on",
                             size_flag);
    return team_has_memory(team, 2 * (double)wanted->bytes, size_flag);
}

static bool make_counts(pieces_t *pieces)
{
    team_t *team = pieces->team;
    pieces->send_counts = array_new(2 * (size_t)team->n_ranks, sizeof(uint64_t));
    if (!pieces->send_counts)
        return team_complain(team, "rank %u has no memory for its counts", team->rank);
    pieces->recv_counts = pieces->send_counts + team->n_ranks;
    for (uint32_t peer = 0; peer < team->n_ranks; peer++) {
        pieces->send_counts[peer] =
            bytes_between(pieces, team->rank, peer) / pieces->plain.item_size;
        pieces->plain.send_counts[peer] = (int)pieces->send_counts[peer];
    }
    return true;
}

static bool set_up(pieces_t *pieces, buffer_kind_t kind)
{
    team_t *team = pieces->team;
    const size_t item_size = pattern_unit(&pieces->pattern);
    uint64_t incoming = 0;
    for (uint32_t peer = 0; peer < team->n_ranks; peer++)
        incoming += bytes_between(pieces, peer, team->rank);
    if (!plain_make(&pieces->plain, team, item_size) || !make_counts(pieces) ||
        !buffer_make(&pieces->send, team, kind, pieces->pattern.bytes) ||
        !buffer_make(&pieces->recv, team, kind, incoming))
        return false;
    pieces->mpi_needs_host_copies = kind.memory == GDRT_MEMORY_DEVICE && !gpu_is_known_to_mpi();
    pieces->desc =
        GDRT_EXCHANGE_DESC(.item_size = item_size, .memory = kind.memory, .send = pieces->send.data,
                           .send_counts = pieces->send_counts, .recv = pieces->recv.data,
                           .recv_capacity = incoming / item_size,
                           .recv_counts = pieces->recv_counts);
    return true;
}

/* With new data each time, a piece that never arrived cannot pass as the previous run's. */
static bool renew(void *context, side_t side)
{
    (void)side;
    pieces_t *pieces = context;
    for (uint32_t peer = 0; peer < pieces->team->n_ranks; peer++) {
        pieces->recv_counts[peer] = UINT64_MAX;
        pieces->plain.recv_counts[peer] = -1;
    }
    pieces->pattern.round++;
    pattern_fill(&pieces->pattern, pieces->team->rank, pieces->send.host);
    return buffer_upload(&pieces->send, pieces->team);
}

static void step_through_gdrt(void *context)
{
    pieces_t *pieces = context;
    const team_t *team = pieces->team;
    gdrt_exchange_start(team->exchange, &pieces->desc);
    team_require(team, gdrt_exchange_wait(team->exchange, GDRT_FOREVER, &pieces->n_received),
                 "exchanging");
}

static void step_through_mpi(void *context)
{
    pieces_t *pieces = context;
    if (!pieces->mpi_needs_host_copies) {
        plain_exchange(&pieces->plain, pieces->send.data, pieces->recv.data);
        return;
    }
    pieces->copy_failed |= !buffer_download(&pieces->send, pieces->team);
    plain_exchange(&pieces->plain, pieces->send.host, pieces->recv.host);
    pieces->copy_failed |= !buffer_upload(&pieces->recv, pieces->team);
}

static bool check_piece(const pieces_t *pieces, side_t side, uint32_t sender, const void *arrived)
{
    team_t *team = pieces->team;
    const char *through = side == SIDE_GDRT ? "libgdrt" : "MPI";
    const uint64_t size = bytes_between(pieces, sender, team->rank);
    const uint64_t due = size / pieces->plain.item_size;
    const uint64_t count = side == SIDE_GDRT ? pieces->recv_counts[sender]
                                             : (uint64_t)pieces->plain.recv_counts[sender];
    if (count != due)
        return team_complain(team,
                             "through %s, rank %u counts %" PRIu64 " items from rank %u, which "
                             "sent %" PRIu64 "; please report this with the command line",
                             through, team->rank, count, sender, due);
    uint32_t piece;
    if (!find_piece(pieces, sender, team->rank, &piece))
        return true;
    const uint64_t wrong = pattern_find_wrong(&pieces->pattern, sender, piece, arrived);
    return wrong == size ||
           team_complain(team,
                         "through %s, the piece from rank %u to rank %u is wrong in the word at "
                         "byte %" PRIu64 "; please report this with the command line",
                         through, sender, team->rank, wrong);
}

static bool check(void *context, side_t side)
{
    const pieces_t *pieces = context;
    team_t *team = pieces->team;
    if (pieces->copy_failed || !buffer_download(&pieces->recv, team))
        return false;
    const unsigned char *arrived = pieces->recv.host;
    for (uint32_t sender = 0; sender < team->n_ranks; sender++) {
        if (!check_piece(pieces, side, sender, arrived))
            return false;
        arrived += bytes_between(pieces, sender, team->rank);
    }
    return pieces->n_received == pieces->desc.recv_capacity ||
           team_complain(team,
                         "through libgdrt, rank %u counts %" PRIu64 " items in all, but was sent "
                         "%" PRIu64 "; please report this with the command line",
                         team->rank, pieces->n_received, pieces->desc.recv_capacity);
}

bool pieces_measure(const pieces_case_t *wanted, const rules_t *rules, team_t *team,
                    timings_t *timings)
{
    pieces_t pieces = {
        .team = team, .peers = wanted->peers, .pattern = make_pattern(wanted, rules, team)};
    const contest_t contest = {&pieces, renew, {step_through_gdrt, step_through_mpi}, check};
    const bool ok = team_agree(team, set_up(&pieces, wanted->buffers)) &&
                    contest_run(&contest, rules, team, timings);
    buffer_free(&pieces.send, team);
    buffer_free(&pieces.recv, team);
    plain_free(&pieces.plain);
    free(pieces.send_counts);
    return ok;
}
