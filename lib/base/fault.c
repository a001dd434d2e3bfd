#include "base/fault.h"

#include <string.h>

static _Thread_local char last_error[FAULT_TEXT_MAX];
static _Thread_local uint64_t published;
static _Thread_local gdrt_status_t last_status;

void fault_prefix(fault_t *fault, const char *format, ...)
{
    char context[FAULT_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof context, format, args);
    va_end(args);
    const fault_t cause = *fault;
    fault_format(fault, cause.status, "%s: %s", context, cause.text);
}

gdrt_status_t fault_publish(const fault_t *fault)
{
    memcpy(last_error, fault->text, strlen(fault->text) + 1);
    published++;
    last_status = fault->status;
    return fault->status;
}

gdrt_status_t fault_report(gdrt_status_t status, const char *format, ...)
{
    /* Formatted apart, since an argument may be gdrt_last_error() itself. */
    fault_t fault;
    va_list args;
    va_start(args, format);
    fault.status = status;
    (void)vsnprintf(fault.text, sizeof fault.text, format, args);
    va_end(args);
    return fault_publish(&fault);
}

gdrt_status_t fault_publish_from(const char *call, const fault_t *fault)
{
    return fault_report(fault->status, "%s: %s", call, fault->text);
}

uint64_t fault_count(void)
{
    return published;
}

gdrt_status_t fault_last_status(void)
{
    return last_status;
}

void fault_remember(fault_memo_t *memo)
{
    memo->count = published;
    memo->status = last_status;
    memcpy(memo->text, last_error, strlen(last_error) + 1);
}

void fault_restore(const fault_memo_t *memo)
{
    published = memo->count;
    last_status = memo->status;
    memcpy(last_error, memo->text, strlen(memo->text) + 1);
}

const char *gdrt_last_error(void)
{
    return last_error;
}
