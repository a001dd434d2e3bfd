#include "verdicts.h"

#include "common/process.h"
#include "ledger.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool must_succeed;
static size_t n_digests;

void report_fault(const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    say("fault %s", text);
    ledger->n_faults++;
}

void verdicts_begin_run(bool follows_failure)
{
    must_succeed = follows_failure;
    n_digests = 0;
}

static bool tells_of_memory(gdrt_status_t status, const char *message)
{
    if (strstr(message, "its own error says why")) /* of another rank in an exchange */
        return true;
    if (status == GDRT_ERR_MEMORY)
        return strstr(message, "memory") || strstr(message, "allocate");
    return status == GDRT_ERR_SYSTEM &&
           (strstr(message, "cannot start thread") || strstr(message, "Cannot allocate memory"));
}

bool succeeds(gdrt_status_t status)
{
    const char *message = gdrt_last_error();
    if (status == GDRT_OK)
        return true;
    ledger->n_errors++;
    if (!ledger->has_victim)
        report_fault("an error, though no allocation has failed: %s", message);
    else if (strstr(message, "the job is lost")) /* judged when it has ended */
        return false;
    else if (must_succeed)
        report_fault("an error, though allocations work again: %s", message);
    else if (!tells_of_memory(status, message))
        report_fault("error %d hides its cause: %s", (int)status, message);
    return false;
}

void expect_digest(bool is_known, uint64_t digest)
{
    if (n_digests == LEDGER_DIGESTS)
        abort();
    uint64_t *rehearsed = &ledger->digests[n_digests++];
    if (!ledger->has_rehearsed)
        *rehearsed = digest;
    else if (is_known && digest != *rehearsed)
        report_fault("result %zu is wrong", n_digests);
}
