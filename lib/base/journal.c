#include "base/journal.h"

#include "base/map.h"
#include "base/memory.h"

#include <pthread.h>

#define LONG_TASK (10 * MILLISECOND) /* never merged: there cannot be many a second */

enum { MOST_ENTRIES = 1 << 17 };

atomic_bool journal_takes_deeds;
static _Atomic uint64_t received_bytes;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool is_open;
    journal_page_t page;
    size_t capacity;
    uint64_t rate, burst, allowance, last_refill;
    entry_t tasks; /* being merged, unless their count is 0 */
    map_t moves;   /* likewise, by deed and subject */
    uint64_t moves_due;
} journal;

static void append(const entry_t *entry)
{
    journal_page_t *page = &journal.page;
    if (page->count < MOST_ENTRIES &&
        ARRAY_RESERVE(page->entries, journal.capacity, page->count + 1))
        page->entries[page->count++] = *entry;
    else
        page->n_dropped += entry->count;
}

/* `entry` is one deed. */
static void merge(entry_t *into, const entry_t *entry)
{
    if (!into->count) {
        *into = *entry;
        return;
    }
    const uint64_t end = max_u64(into->start + into->duration, entry->start + entry->duration);
    if (entry->busy * into->count > 2 * into->busy) { /* it stands out from the rest */
        into->subject = entry->subject;
        into->id = entry->id;
        into->index = entry->index;
    }
    into->start = min_u64(into->start, entry->start);
    into->duration = end - into->start;
    into->count++;
    into->busy += entry->busy;
    into->bytes += entry->bytes;
    into->made_bytes += entry->made_bytes;
    into->failed += entry->failed;
}

static void close_tasks(void)
{
    if (journal.tasks.count)
        append(&journal.tasks);
    journal.tasks.count = 0;
}

static void close_moves(void)
{
    MAP_EACH (slot, &journal.moves) {
        append(slot->value);
        free(slot->value);
    }
    map_free(&journal.moves);
}

static void merge_move(const entry_t *entry)
{
    const uint64_t key = entry->subject * DEED_COUNT + entry->deed;
    entry_t *moves = map_get(&journal.moves, key);
    if (!moves && (moves = calloc(1, sizeof *moves)) && !map_add(&journal.moves, key, moves)) {
        free(moves);
        moves = NULL;
    }
    if (moves)
        merge(moves, entry);
    else
        journal.page.n_dropped++;
}

static void file_entry(const entry_t *entry)
{
    const bool is_task = entry->deed == DEED_TASK;
    if (journal.allowance || (is_task && entry->duration >= LONG_TASK)) {
        journal.allowance -= journal.allowance > 0;
        if (is_task)
            close_tasks();
        append(entry);
    } else if (is_task) {
        merge(&journal.tasks, entry);
    } else {
        merge_move(entry);
    }
}

void journal_add(const entry_t *entry)
{
    entry_t one = *entry;
    one.count = 1;
    one.busy = one.duration;
    pthread_mutex_lock(&lock);
    if (journal_wants())
        file_entry(&one);
    pthread_mutex_unlock(&lock);
}

void journal_add_move(deed_t deed, uint64_t tier, uint64_t start, uint64_t bytes)
{
    if (start)
        journal_add(&(entry_t){deed, tier, start, clock_now() - start, .bytes = bytes});
}

void journal_add_arrival(uint32_t peer, uint64_t bytes, uint64_t nanoseconds)
{
    atomic_fetch_add_explicit(&received_bytes, bytes, memory_order_relaxed);
    if (!bytes || !journal_wants())
        return;
    const entry_t entry = {DEED_TRANSFER, peer,       clock_now() - nanoseconds,
                           nanoseconds,   .count = 1, .bytes = bytes};
    if (nanoseconds) {
        journal_add(&entry);
        return;
    }
    pthread_mutex_lock(&lock); /* packets are too many to keep apart */
    if (journal_wants())
        merge_move(&entry);
    pthread_mutex_unlock(&lock);
}

uint64_t journal_received_bytes(void)
{
    return received_bytes;
}

void journal_add_remark(log_level_t level, const char *text)
{
    pthread_mutex_lock(&lock);
    journal_page_t *page = &journal.page;
    char *copy = journal.is_open && page->n_remarks < JOURNAL_REMARKS ? strdup(text) : NULL;
    if (copy)
        page->remarks[page->n_remarks++] = (remark_t){clock_now(), level, copy};
    else
        page->n_dropped += journal.is_open;
    pthread_mutex_unlock(&lock);
}

journal_page_t journal_take(uint64_t now, bool is_last)
{
    pthread_mutex_lock(&lock);
    close_tasks();
    if (is_last || now >= journal.moves_due) {
        close_moves();
        journal.moves_due = now + SECOND;
    }
    const uint64_t passed = now - min_u64(now, journal.last_refill);
    journal.allowance =
        min_u64(journal.burst, journal.allowance + passed / MILLISECOND * journal.rate / 1000);
    journal.last_refill = now;
    const journal_page_t page = journal.page;
    journal.page = (journal_page_t){0};
    journal.capacity = 0;
    pthread_mutex_unlock(&lock);
    return page;
}

void journal_page_free(journal_page_t *page)
{
    free(page->entries);
    for (size_t i = 0; i < page->n_remarks; i++)
        free(page->remarks[i].text);
}

void journal_open(uint64_t deeds_a_second, uint64_t burst)
{
    pthread_mutex_lock(&lock);
    journal.is_open = true;
    journal.rate = deeds_a_second;
    journal.allowance = journal.burst = burst;
    journal.last_refill = clock_now();
    journal_takes_deeds = deeds_a_second > 0;
    received_bytes = 0;
    pthread_mutex_unlock(&lock);
    log_set_recorder(journal_add_remark);
}

void journal_close(void)
{
    log_set_recorder(NULL);
    pthread_mutex_lock(&lock);
    journal_takes_deeds = journal.is_open = false;
    pthread_mutex_unlock(&lock);
    journal_page_t page = journal_take(clock_now(), true);
    journal_page_free(&page);
}
