#include "cli/doctor/kernels.h"

/* Every operator, on numbers and on strings with nulls. A GPU takes two passes for over 1,024
 * partitions. */
static const struct {
    const char *name;
    gdrt_status_t (*run)(const trial_t *trial, table_case_t which);
    table_case_t which;
} checks[] = {
    {"partition", tables_try, {.operation = OPERATION_REPARTITION, .key_bytes = 8}},
    {"partition-wide",
     tables_try,
     {OPERATION_REPARTITION, .key_bytes = 4, .least_partitions = 1025, .rows_per_worker = 256}},
    {"join", tables_try, {.operation = OPERATION_JOIN, .key_bytes = 8}},
    {"join-int32", tables_try, {.operation = OPERATION_JOIN, .key_bytes = 4}},
    {"join-strings", tables_try, {OPERATION_FULL_JOIN, .key_bytes = 8, .has_text = true}},
    {"group-by", tables_try, {OPERATION_GROUP, .key_bytes = 8}},
    {"group-by-strings", tables_try, {OPERATION_GROUP, .key_bytes = 8, .has_text = true}},
    {"sort", tables_try, {OPERATION_SORT, .key_bytes = 8}},
    {"sort-strings", tables_try, {OPERATION_SORT, .key_bytes = 8, .has_text = true}},
    {"route", routing_try, {0}},
};

void kernels_register(void)
{
    tables_register();
    routing_register();
}

void trial_blame(const trial_t *trial, uint32_t rank)
{
    trial->result->verdict = VERDICT_FAILED;
    findings_add(
        &trial->exam->findings, (subject_t){SEVERITY_ERROR, "kernels", rank},
        "run `gdrt doctor` on each node by itself, and exclude those that fail; if all do, "
        "try GDRT_DEVICE=host or GDRT_SIMD=portable, and report it as a bug of libgdrt",
        "the %s check has given a wrong result", trial->result->name);
}

void kernels_examine(exam_t *exam)
{
    exam->kernels = must_have(array_new(COUNT_OF(checks), sizeof *exam->kernels));
    for (size_t i = 0; i < COUNT_OF(checks) && !exam->is_stuck; i++) {
        kernel_result_t *result = &exam->kernels[exam->n_kernels++];
        *result = (kernel_result_t){.name = checks[i].name, .n_workers = exam->n_workers};
        const gdrt_status_t status = checks[i].run(&(trial_t){exam, result}, checks[i].which);
        char step[64] = "";
        text_append(step, sizeof step, "the %s check", result->name);
        if (exam_check(exam, status, "kernels", step))
            continue;
        if (status == GDRT_ERR_MEMORY)
            *result = (kernel_result_t){result->name, VERDICT_SKIPPED, 0, "a pool is too small"};
        else
            result->verdict = VERDICT_FAILED;
    }
}
