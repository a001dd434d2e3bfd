/* A benchmark of one table operation: its runs, the check of each, and its report. */
#ifndef GDRT_BENCH_TABLE_BENCH_H
#define GDRT_BENCH_TABLE_BENCH_H

#include "harness/chunks.h"
#include "harness/report.h"

typedef struct table_inputs {
    gdrt_table_t *tables[2];
    digest_t expected; /* worked out without the operation */
} table_inputs_t;

typedef struct table_findings {
    digest_t digest;
    char flaw[128]; /* whatever else is wrong, if anything */
} table_findings_t;

/* A function that returns false has printed why. Only `operate`, and the wait, are on the clock. */
typedef struct table_bench {
    const char *title, *about;
    const char *doing;  /* for errors */
    const char *checks; /* for the report */
    const flag_t *flags;
    bool (*settle)(uint32_t n_workers, uint64_t seed, uint64_t *input_bytes);
    bool (*generate)(gdrt_t *rt, table_inputs_t *inputs);
    gdrt_table_t *(*operate)(const table_inputs_t *inputs);
    bool (*examine)(gdrt_t *rt, const gdrt_table_t *result, table_findings_t *findings);
    void (*print_settings)(page_t *page);
    json_t *(*settings_json)(void);
} table_bench_t;

/* The kinds that they all use. */
void table_bench_register_tasks(void);

/* Register the benchmark's own kinds first. Returns the process's status. */
int table_bench_main(const table_bench_t *bench, int argc, char **argv);

#endif
