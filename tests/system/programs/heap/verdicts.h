/* Judging what a workload's calls give. It goes on after an error, as an application may. */
#ifndef GDRT_TESTS_HEAP_VERDICTS_H
#define GDRT_TESTS_HEAP_VERDICTS_H

#include <gdrt/gdrt.h>
#include <stdbool.h>

/* Prints "fault ...", and fails the campaign. */
__attribute__((format(printf, 1, 2))) void report_fault(const char *format, ...);

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : report_fault("%s:%d: not so: %s", __FILE__, __LINE__, #condition))

/* Before each run of a workload. One that follows the failure must find the runtime whole. */
void verdicts_begin_run(bool follows_failure);

/* False for an error, which is a fault unless it tells of the failed allocation. */
bool succeeds(gdrt_status_t status);

/* Results are numbered in the order of these calls, and must be as they were in the rehearsal. */
void expect_digest(bool is_known, uint64_t digest);

#endif
