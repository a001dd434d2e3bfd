/* A checked run of one operation on every worker. */
#ifndef GDRT_CLI_DOCTOR_KERNELS_H
#define GDRT_CLI_DOCTOR_KERNELS_H

#include "cli/doctor/exam.h"
#include "cli/doctor/rows.h"

typedef struct trial {
    exam_t *exam;
    kernel_result_t *result; /* which starts as passed by every worker */
} trial_t;

/* `rank` is where the wrong result was seen to come from, or NO_RANK. */
void trial_blame(const trial_t *trial, uint32_t rank);

/* tables.c */
void tables_register(void);
gdrt_status_t tables_try(const trial_t *trial, table_case_t which);

/* routing.c */
void routing_register(void);
gdrt_status_t routing_try(const trial_t *trial, table_case_t unused);

#endif
