#include "holdings.h"

#include "common/process.h"
#include "ledger.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

void *__real_malloc(size_t size);
void __real_free(void *block);
void *__real_tsearch(const void *key, void **root, int (*compare)(const void *, const void *));

typedef struct block {
    uintptr_t address;
    space_t space;
    attempt_t origin;
} block_t;

_Thread_local unsigned n_vital_calls;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static atomic_ptrdiff_t mapped_bytes;
static atomic_bool is_watching;
static size_t n_leaks;

static int compare(const void *left, const void *right)
{
    const block_t *a = left, *b = right;
    if (a->space != b->space)
        return a->space < b->space ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

attempt_t holdings_attempt(const char *call, const void *caller)
{
    attempt_t attempt = {.call = call, .stack = stack_from(caller)};
    attempt.is_refused = is_watching && ledger_refuses(call, &attempt.stack, n_vital_calls > 0);
    if (attempt.is_refused)
        errno = ENOMEM;
    return attempt;
}

void *holdings_add(const attempt_t *attempt, space_t space, void *block)
{
    if (!block || !is_watching)
        return block;
    block_t *entry = __real_malloc(sizeof *entry);
    if (!entry)
        abort();
    *entry = (block_t){(uintptr_t)block, space, *attempt};
    pthread_mutex_lock(&lock);
    block_t **place = __real_tsearch(entry, &tree, compare);
    if (!place)
        abort();
    if (*place != entry) { /* libc has freed the older one, as tdestroy does */
        __real_free(*place);
        *place = entry;
    }
    pthread_mutex_unlock(&lock);
    return block;
}

void holdings_remove(space_t space, const void *block)
{
    const block_t key = {.address = (uintptr_t)block, .space = space};
    pthread_mutex_lock(&lock);
    block_t **place = tfind(&key, &tree, compare);
    block_t *entry = place ? *place : NULL;
    if (entry)
        tdelete(&key, &tree, compare);
    pthread_mutex_unlock(&lock);
    __real_free(entry);
}

void holdings_count_mapped(ptrdiff_t bytes)
{
    mapped_bytes += bytes;
}

void holdings_watch(void)
{
    mapped_bytes = 0;
    is_watching = true;
}

static void report_leak(void *entry)
{
    const attempt_t *origin = &((block_t *)entry)->origin;
    stack_say("leak", origin->call, &origin->stack);
    n_leaks++;
    __real_free(entry);
}

size_t holdings_report_leaks(void)
{
    is_watching = false;
    pthread_mutex_lock(&lock);
    n_leaks = 0;
    tdestroy(tree, report_leak);
    tree = NULL;
    pthread_mutex_unlock(&lock);
    if (mapped_bytes)
        say("leak call=mmap bytes=%td stack=", (ptrdiff_t)mapped_bytes);
    return n_leaks + (mapped_bytes != 0);
}
