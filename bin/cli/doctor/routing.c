/* The check of gdrt_exchange_start_route, in one task of all the workers that can call MPI. */
#include "cli/doctor/buffers.h"
#include "cli/doctor/kernels.h"

#include <gdrt/mpi.h>

#define KIND_ROUTE "doctor.route"

enum { N_RECORDS = 4096, LARGEST_RECORD = 16 };

/* A GPU has a kernel for each alignment. */
static const size_t record_sizes[] = {16, 8, 12, 6, 7};

typedef struct record {
    uint64_t words[LARGEST_RECORD / sizeof(uint64_t)]; /* of which so many bytes travel */
} record_t;

typedef struct load {
    char records[N_RECORDS * LARGEST_RECORD];
    int32_t destinations[N_RECORDS];
} load_t;

typedef struct member_report {
    uint32_t worker;
    uint32_t culprit; /* a member whose records were wrong, or NO_RANK */
} member_report_t;

typedef struct team {
    uint32_t rank, size;
    gdrt_exchange_t *exchange;
    size_t record_size;
} team_t;

static record_t make_record(const team_t *team, uint32_t sender, uint32_t index)
{
    const uint64_t bits =
        buffers_mix((uint64_t)sender << 32 | (index * LARGEST_RECORD + team->record_size));
    return (record_t){{bits, ~bits}};
}

static uint32_t destination_of(const record_t *record, const team_t *team)
{
    return record->words[0] % team->size;
}

static gdrt_status_t fill(gdrt_task_t *task, const team_t *team, load_t *target)
{
    load_t *load = must_have(calloc(1, sizeof *load));
    for (uint32_t i = 0; i < N_RECORDS; i++) {
        const record_t record = make_record(team, team->rank, i);
        memcpy(load->records + i * team->record_size, &record, team->record_size);
        load->destinations[i] = (int32_t)destination_of(&record, team);
    }
    const gdrt_status_t status = buffers_copy(task, target, load, sizeof *load);
    free(load);
    return status;
}

static uint32_t find_culprit(const team_t *team, const char *records, uint64_t count)
{
    const size_t size = team->record_size;
    uint64_t at = 0;
    for (uint32_t sender = 0; sender < team->size; sender++) {
        for (uint32_t i = 0; i < N_RECORDS; i++) {
            const record_t wanted = make_record(team, sender, i);
            if (destination_of(&wanted, team) == team->rank &&
                (at == count || memcmp(records + at++ * size, &wanted, size) != 0))
                return sender;
        }
    }
    return at == count ? NO_RANK : team->size - 1;
}

/* Leaves `culprit` alone if all is well. */
static gdrt_status_t route(gdrt_task_t *task, const team_t *team, load_t *load, uint32_t *culprit)
{
    uint64_t count;
    gdrt_status_t status = fill(task, team, load);
    if (status != GDRT_OK)
        return status;
    gdrt_exchange_start_route(
        team->exchange,
        &GDRT_ROUTE_DESC(.record_size = team->record_size, .memory = buffers_memory(task),
                         .stream = gdrt_task_stream(task), .records = load->records,
                         .destinations = load->destinations, .n_records = N_RECORDS));
    if ((status = gdrt_exchange_wait(team->exchange, GDRT_FOREVER, &count)) != GDRT_OK ||
        (status = buffers_await_stream(task)) != GDRT_OK)
        return status;
    char *records = must_have(array_new(count, team->record_size));
    status =
        buffers_copy(task, records, gdrt_exchange_items(team->exchange), count * team->record_size);
    *culprit = (uint32_t)min_u64(*culprit, find_culprit(team, records, count));
    free(records);
    return status;
}

static gdrt_status_t route_task(gdrt_task_t *task)
{
    int rank, size;
    MPI_Comm_rank(gdrt_task_comm(task), &rank);
    MPI_Comm_size(gdrt_task_comm(task), &size);
    team_t team = {.rank = (uint32_t)rank, .size = (uint32_t)size};
    member_report_t report = {.worker = gdrt_task_worker(task), .culprit = NO_RANK};
    void *load = NULL;
    gdrt_status_t status =
        gdrt_exchange_new(gdrt_task_runtime(task), gdrt_task_comm(task), &team.exchange);
    if (status == GDRT_OK)
        status = gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, sizeof(load_t), &load);
    for (size_t i = 0; status == GDRT_OK && i < COUNT_OF(record_sizes); i++) {
        team.record_size = record_sizes[i];
        status = route(task, &team, load, &report.culprit);
    }
    gdrt_exchange_free(team.exchange);
    return status == GDRT_OK ? gdrt_task_return(task, &report, sizeof report) : status;
}

void routing_register(void)
{
    gdrt_register(KIND_ROUTE, route_task);
}

gdrt_status_t routing_try(const trial_t *trial, table_case_t unused)
{
    (void)unused;
    const exam_t *exam = trial->exam;
    const uint32_t size = trial->result->n_workers = exam->group.size - 1;
    if (size < exam->n_workers)
        trial->result->remark = "a worker on rank 0 takes no part in exchanges";
    if (!size) {
        trial->result->verdict = VERDICT_SKIPPED;
        return GDRT_OK;
    }
    member_report_t *reports = must_have(array_new(size, sizeof *reports));
    gdrt_future_t *future;
    gdrt_submit(exam->rt, &GDRT_TASK_DESC(.kind = KIND_ROUTE, .n_ranks = size), &future);
    const gdrt_status_t status = exam_take(exam, future, reports, size * sizeof *reports);
    for (uint32_t i = 0; status == GDRT_OK && i < size; i++)
        if (reports[i].culprit < size)
            trial_blame(trial, exam->workers[reports[reports[i].culprit].worker].rank);
    free(reports);
    return status;
}
