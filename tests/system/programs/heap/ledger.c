#include "ledger.h"

#include "common/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *__real_mmap64(void *address, size_t size, int protection, int flags, int file, off_t offset);

ledger_t *ledger;
static ledger_rules_t rules;
static atomic_bool is_exhausted;

void ledger_attach(const char *path, ledger_rules_t given)
{
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ledger = file < 0 || ftruncate(file, sizeof *ledger) != 0
                 ? MAP_FAILED
                 : __real_mmap64(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (ledger == MAP_FAILED) {
        perror(path);
        abort();
    }
    close(file);
    rules = given;
}

void ledger_begin_trial(void)
{
    is_exhausted = false;
    if (own_rank() != 0)
        return;
    ledger->is_armed = ledger->has_victim = false;
    ledger->n_errors = 0;
    for (size_t i = 0; i < LEDGER_SITES; i++)
        atomic_store_explicit(&ledger->sites[i].n_made, 0, memory_order_relaxed);
}

static struct site *site_of(uint64_t hash)
{
    for (size_t i = 0; i < LEDGER_SITES; i++) {
        struct site *site = &ledger->sites[((hash >> 32) + i) % LEDGER_SITES];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&site->hash, &found, hash) || found == hash)
            return site;
    }
    say("the ledger is full");
    abort();
}

bool ledger_refuses(const char *call, const call_stack_t *stack, bool is_vital)
{
    if (is_exhausted)
        return true;
    if (!ledger->is_armed || ledger->has_victim || (is_vital && rules.spares_vital))
        return false;
    struct site *site = site_of(stack_hash(stack, rules.depth));
    if (site->n_made++ < site->n_failed || site->n_failed >= rules.repeats ||
        atomic_exchange(&ledger->has_victim, true))
        return false;
    site->n_failed++;
    is_exhausted = rules.stays_exhausted;
    stack_say("victim", call, stack);
    return true;
}
