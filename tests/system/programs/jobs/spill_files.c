/* Gives worker 0 three times a budget of 16 MiB to keep, and reads it back.
 *
 * spill_files bytes SEED READER...   after the flag "go"; a READER is local, ranges, peer or driver
 * spill_files rows                   the same with a table, which is read as it is, and sorted
 * spill_files fill                   until the disk is full
 * spill_files stall SECONDS          while odd_disk.c holds up a write, and then a read
 *
 * A read may fail, and is then reported. One that gives the wrong data aborts the job.
 */
#include "scenario.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N_PIECES = 48, PIECE_SIZE = MIB + 1000, RANGE_SIZE = 100001, PIECE_ROWS = 1 << 16 };

#define OWNER GDRT_ON_WORKER(0)
#define PEER GDRT_ON_WORKER(1)

typedef struct piece {
    pattern_t pattern;
    gdrt_future_t *future;
} piece_t;

static gdrt_status_t report(const char *label, gdrt_status_t status)
{
    say("%s status=%d", label, status);
    if (status != GDRT_OK)
        say("error: %s", gdrt_last_error());
    return status;
}

static gdrt_status_t outcome(gdrt_future_t *future)
{
    const gdrt_status_t status = gdrt_wait(future, PATIENCE_SECONDS);
    gdrt_release(future);
    return status;
}

static piece_t start_piece(gdrt_t *rt, uint64_t seed)
{
    const pattern_t pattern = pattern_of(seed, PIECE_SIZE);
    return (piece_t){pattern, submit_make(rt, OWNER, pattern, GDRT_MEMORY_HOST)};
}

/* Stops at the first that fails. Returns how many there are. */
static size_t make_pieces(gdrt_t *rt, uint64_t seed, piece_t *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pieces[i] = start_piece(rt, seed * N_PIECES + i);
        if (report("made", gdrt_wait(pieces[i].future, PATIENCE_SECONDS)) != GDRT_OK) {
            gdrt_release(pieces[i].future);
            return i;
        }
    }
    return count;
}

static void release_pieces(const piece_t *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gdrt_release(pieces[i].future);
}

static gdrt_status_t read_whole(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    const void *bytes;
    size_t size;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &bytes, &size));
    REQUIRE(size == pattern->size && pattern_match(*pattern, bytes) == size);
    return GDRT_OK;
}

static gdrt_status_t read_ranges(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    uint8_t bytes[RANGE_SIZE];
    for (size_t at = 0; at < pattern->size; at += sizeof bytes) {
        const size_t size = pattern->size - at < sizeof bytes ? pattern->size - at : sizeof bytes;
        TRY(gdrt_task_read(task, 0, at, GDRT_MEMORY_HOST, bytes, size));
        REQUIRE(pattern_match(pattern_slice(*pattern, at, size), bytes) == size);
    }
    return GDRT_OK;
}

static gdrt_future_t *start_read(gdrt_t *rt, const char *kind, uint32_t where, piece_t piece)
{
    return submit_one(rt, kind, where, piece.future, &piece.pattern, sizeof piece.pattern);
}

static gdrt_status_t read_piece(gdrt_t *rt, const char *reader, piece_t piece)
{
    if (strcmp(reader, "driver") != 0)
        return outcome(start_read(rt, strcmp(reader, "ranges") == 0 ? "read_ranges" : "read_whole",
                                  strcmp(reader, "peer") == 0 ? PEER : OWNER, piece));
    static uint8_t bytes[PIECE_SIZE];
    TRY(gdrt_get(piece.future, bytes, sizeof bytes));
    REQUIRE(pattern_match(piece.pattern, bytes) == sizeof bytes);
    return GDRT_OK;
}

/* The workers must be as good as new, and able to spill. */
static int work_on(gdrt_t *rt, size_t count)
{
    piece_t pieces[N_PIECES];
    REQUIRE(make_pieces(rt, 1000, pieces, count) == count);
    for (size_t i = 0; i < count; i++)
        REQUIRE_OK(read_piece(rt, i % 2 ? "local" : "driver", pieces[i]));
    release_pieces(pieces, count);
    return EXIT_SUCCESS;
}

static void hold(void)
{
    say("holding");
    REQUIRE(flag_await("go"));
}

/* The readers take turns, so that each meets pieces that only the disk has. */
static int keep_bytes(gdrt_t *rt)
{
    piece_t pieces[N_PIECES];
    REQUIRE(make_pieces(rt, number_argument(0), pieces, N_PIECES) == N_PIECES);
    hold();
    for (int i = 0, turn = 1; i < N_PIECES; i++) {
        report(argument(turn), read_piece(rt, argument(turn), pieces[i]));
        turn = *argument(turn + 1) ? turn + 1 : 1;
    }
    release_pieces(pieces, N_PIECES);
    return work_on(rt, N_PIECES / 2);
}

static gdrt_status_t make_rows(gdrt_task_t *task)
{
    const uint64_t *piece = gdrt_task_args(task);
    uint64_t *keys = allocate(2 * PIECE_ROWS, sizeof *keys), *values = keys + PIECE_ROWS;
    for (uint64_t row = 0; row < PIECE_ROWS; row++) {
        keys[row] = *piece * PIECE_ROWS + row;
        values[row] = scramble(keys[row]);
    }
    const gdrt_status_t status = gdrt_task_output_batch(
        task, 0,
        &GDRT_BATCH(.n_rows = PIECE_ROWS, .n_columns = 2, .memory = GDRT_MEMORY_HOST,
                    .names = GDRT_NAMES("key", "value"),
                    .types = (gdrt_type_t[]){GDRT_UINT64, GDRT_UINT64},
                    .data = (const void *[]){keys, values}));
    free(keys);
    return status;
}

static gdrt_status_t read_rows(const gdrt_table_t *table)
{
    static uint64_t column[N_PIECES * PIECE_ROWS];
    TRY(gdrt_table_read(table, "key", column, sizeof column));
    for (uint64_t row = 0; row < COUNT_OF(column); row++)
        REQUIRE(column[row] == row);
    TRY(gdrt_table_read(table, "value", column, sizeof column));
    for (uint64_t row = 0; row < COUNT_OF(column); row++)
        REQUIRE(column[row] == scramble(row));
    return GDRT_OK;
}

static int keep_rows(gdrt_t *rt)
{
    gdrt_future_t *pieces[N_PIECES];
    for (uint64_t i = 0; i < N_PIECES; i++)
        pieces[i] = submit_one(rt, "make_rows", OWNER, NULL, &i, sizeof i);
    gdrt_table_t *table = gdrt_table_from_futures(rt, NULL, pieces, N_PIECES);
    for (size_t i = 0; i < N_PIECES; i++)
        gdrt_release(pieces[i]);
    REQUIRE_OK(gdrt_table_wait(table, PATIENCE_SECONDS));
    hold();
    report("table", read_rows(table));
    gdrt_table_t *sorted = gdrt_table_sort(table, &GDRT_SORT_DESC(.keys = GDRT_NAMES("key")));
    report("sorted", read_rows(sorted));
    gdrt_table_release(sorted);
    gdrt_table_release(table);
    return work_on(rt, N_PIECES / 2);
}

static int fill(gdrt_t *rt)
{
    piece_t pieces[N_PIECES];
    const size_t count = make_pieces(rt, 0, pieces, N_PIECES);
    REQUIRE(finish(submit_identify(rt, OWNER)));
    /* The newest first, since they need no room. Nothing has been lost. */
    for (size_t i = count; i-- > 0; gdrt_release(pieces[i].future))
        REQUIRE_OK(read_piece(rt, "local", pieces[i]));
    return work_on(rt, count - 4);
}

static void flag_lower(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("GDRT_TEST_FLAGS"), name);
    REQUIRE(unlink(path) == 0);
}

/* Pieces in memory must go to others, and no rank be taken for dead, while the disk hangs. */
static void outlast(gdrt_t *rt, const char *flag, piece_t for_peer, piece_t for_driver)
{
    REQUIRE(await_holding(flag));
    REQUIRE_OK(read_piece(rt, "peer", for_peer));
    REQUIRE_OK(read_piece(rt, "driver", for_driver));
    sleep_seconds(number_argument(0));
    say("outlasted flag=%s", flag);
    flag_lower(flag);
}

static int stall(gdrt_t *rt)
{
    enum { N_FIRST = 8 }; /* which fit */
    piece_t pieces[N_PIECES];
    flag_raise("stall-write");
    REQUIRE(make_pieces(rt, 0, pieces, N_FIRST) == N_FIRST);
    for (size_t i = N_FIRST; i < N_PIECES; i++)
        pieces[i] = start_piece(rt, i);
    outlast(rt, "stall-write", pieces[N_FIRST - 1], pieces[N_FIRST - 2]);
    for (size_t i = N_FIRST; i < N_PIECES; i++)
        REQUIRE_OK(gdrt_wait(pieces[i].future, PATIENCE_SECONDS));

    const piece_t fresh[] = {start_piece(rt, N_PIECES), start_piece(rt, N_PIECES + 1)};
    for (size_t i = 0; i < COUNT_OF(fresh); i++)
        REQUIRE_OK(gdrt_wait(fresh[i].future, PATIENCE_SECONDS));
    flag_raise("stall-read");
    gdrt_future_t *from_disk = start_read(rt, "read_whole", GDRT_ON_WORKER(2), pieces[0]);
    outlast(rt, "stall-read", fresh[0], fresh[1]);
    REQUIRE_OK(outcome(from_disk));
    release_pieces(fresh, COUNT_OF(fresh));
    release_pieces(pieces, N_PIECES);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"bytes", keep_bytes}, {"rows", keep_rows}, {"fill", fill}, {"stall", stall}};
    gdrt_register("read_whole", read_whole);
    gdrt_register("read_ranges", read_ranges);
    gdrt_register("make_rows", make_rows);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
