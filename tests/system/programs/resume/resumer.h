/* resumer SCENARIO [NAME=NUMBER...]: work with GDRT_SAVE, whose options each change one thing that
 * a result depends on. It prints a digest of each result, and each task that runs adds its name to
 * the file "tally" beside the flags.
 *
 * tests/fixtures/checkpoint-sample was saved by the scenario "sample". So what the scenarios submit
 * by default may be added to, under a new option, but never changed. */
#ifndef GDRT_TESTS_SYSTEM_RESUMER_H
#define GDRT_TESTS_SYSTEM_RESUMER_H

#include "jobs/scenario.h"

uint64_t option(const char *name, uint64_t otherwise);
void tally(const char *name, uint32_t index);
uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size);

void register_task_kinds(void);
int drive_graph(gdrt_t *rt);
int drive_many(gdrt_t *rt);
int drive_unknowable(gdrt_t *rt);
int drive_failing(gdrt_t *rt);
int drive_bad_marks(gdrt_t *rt);

void register_table_kinds(void);
int drive_tables(gdrt_t *rt);

void register_state_kinds(void);
int drive_state(gdrt_t *rt);
int drive_bad_state(gdrt_t *rt);

#endif
