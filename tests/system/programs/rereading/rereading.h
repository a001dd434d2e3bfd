/* A driver that kills its own workers, on one host, and then reads what they held. */
#ifndef GDRT_TESTS_SYSTEM_REREADING_H
#define GDRT_TESTS_SYSTEM_REREADING_H

#include "jobs/scenario.h"

#include <gdrt/arrow_abi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* main.c */
uint64_t find_process(gdrt_t *rt, uint32_t worker);
/* These return once the process has gone, which the job may not have noticed yet. */
void kill_process(uint64_t pid);
void kill_worker(gdrt_t *rt, uint32_t worker);
/* Prints the thread's last error, which must be one of a loss. */
void print_refusal(gdrt_status_t status);

/* rows.c */

/* How a partition differs each time that it is made. What its nulls hold always does. */
typedef enum change { CHANGE_NOTHING, CHANGE_FRAMES, CHANGE_ORDER, CHANGE_COUNT } change_t;

typedef struct recipe {
    uint32_t n_partitions, rows; /* in each */
    uint32_t n_keys;
    change_t change;
    bool is_loose; /* or else the partitions are pinned to the workers in turn */
} recipe_t;

enum { COLUMN_ID, COLUMN_KEY, COLUMN_WEIGHT, COLUMN_NAME, N_COLUMNS };

/* The ids count from 0, and the other columns follow from them. */
gdrt_table_t *make_rows(gdrt_t *rt, recipe_t recipe);
/* Takes over `used`, so that it too must be rebuilt. */
gdrt_table_t *after(gdrt_table_t *result, gdrt_table_t *used);
int64_t key_of(int64_t id, uint32_t n_keys);
double weight_of(int64_t id);
/* How many partitions have been made, counting each time. */
uint64_t count_makings(void);
/* "same", "reframed", "reordered" or "shorter". */
change_t change_argument(int index);
uint64_t count_rows(const gdrt_table_t *table);
/* Of 8 bytes a row, to free. */
void *read_column(const gdrt_table_t *table, const char *name);
void register_rows(void);

/* results.c */
int read_results(gdrt_t *rt);
int read_in_a_task(gdrt_t *rt);
int read_the_irreplaceable(gdrt_t *rt);
int do_without_a_worker(gdrt_t *rt);
void register_results(void);

/* partitions.c */
int read_columns(gdrt_t *rt);
int read_a_stream(gdrt_t *rt);
int read_views(gdrt_t *rt);
int read_in_threads(gdrt_t *rt);

/* rebuilding.c */
int sort_ties(gdrt_t *rt);
int chain_operators(gdrt_t *rt);
int sort_sums(gdrt_t *rt);
gdrt_status_t forward_partition(gdrt_task_t *task);

/* operations.c */

typedef struct setting {
    gdrt_t *rt;
    change_t change;
} setting_t;

typedef struct operation {
    const char *name; /* NULL at the end of the list */
    gdrt_table_t *(*make)(const setting_t *setting);
    const char *ordered_by; /* a column, or NULL */
} operation_t;

extern const operation_t operations[];
void register_operations(void);

/* upheavals.c */

typedef enum upheaval {
    UPHEAVAL_DEATH,        /* of each worker in turn, under `gdrt run` */
    UPHEAVAL_ARRIVAL,      /* of a visitor: a third worker, in a published job of one rank */
    UPHEAVAL_DEPARTURE,    /* of the visitor, which hands its data over */
    UPHEAVAL_CANCELLATION, /* it is killed, and not replaced */
} upheaval_t;

typedef struct stage {
    gdrt_t *rt;
    upheaval_t upheaval;
    pthread_t thread;
    _Atomic bool is_called_off;
    uint32_t n_deaths;
    uint64_t victim;
    pid_t visitor;
} stage_t;

/* In every process, before the runtime starts. */
void upheavals_prepare(void);
/* A published job gets its second worker. */
void stage_open(stage_t *stage, gdrt_t *rt);
/* Those that the workers have sent so far. */
uint64_t count_messages(void);
/* It is to come after so many more of them. */
void upheaval_plan(stage_t *stage, upheaval_t upheaval, uint64_t messages);
/* False if its moment has not come, in which case it happens now. */
bool upheaval_finish(stage_t *stage);

/* sweep.c */
int sweep(gdrt_t *rt);

#endif
