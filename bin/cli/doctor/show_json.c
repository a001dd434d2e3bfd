/* The report for programs. docs/doctor.md lists its keys. */
#include "cli/doctor/exam.h"
#include "terminal/json.h"

static json_t *text_of(const char *text)
{
    return text_json(text && *text ? text : NULL);
}

static json_t *versions_of(const exam_t *exam)
{
    json_t *versions = json_object();
    for (int i = 0; i < N_VERSIONS; i++)
        json_object_set_new(versions, software[i].key, text_of(versions_find(exam, i)));
    return versions;
}

static json_t *limit_of(const machine_t *machine, limit_t limit)
{
    const uint64_t value = machine->limits[limit];
    return value > INT64_MAX ? json_null() : json_integer((json_int_t)value);
}

static json_t *ranks_of(const exam_t *exam)
{
    json_t *ranks = json_array();
    for (uint32_t rank = 0; rank < exam->group.size; rank++) {
        const machine_t *machine = &exam->machines[rank];
        ranks = append_json(ranks,
                            json_pack("{si so so so so sb so so}", "rank", rank, "host",
                                      text_of(machine->host), "open_files",
                                      limit_of(machine, LIMIT_OPEN_FILES), "locked_bytes",
                                      limit_of(machine, LIMIT_LOCKED_MEMORY), "shm_free_bytes",
                                      limit_of(machine, LIMIT_SHM_FREE), "cma",
                                      machine->may_use_cma, "scratch", text_of(machine->scratch),
                                      "scratch_free_bytes", limit_of(machine, LIMIT_SCRATCH_FREE)));
    }
    return ranks;
}

static json_t *budget_of(const budget_t *budget)
{
    return budget->bytes ? json_pack("{sI so}", "bytes", (json_int_t)budget->bytes, "origin",
                                     text_of(budget->origin))
                         : json_null();
}

static json_t *workers_of(const exam_t *exam)
{
    json_t *workers = json_array();
    for (uint32_t i = 0; i < exam->n_workers; i++) {
        const examinee_t *worker = &exam->workers[i];
        workers = append_json(
            workers,
            json_pack("{si ss so so so so}", "rank", worker->rank, "device",
                      *worker->gpu ? "cuda" : "host", "gpu", text_of(worker->gpu), "ucx_moves_cuda",
                      *worker->gpu ? json_boolean(worker->ucx_moves_cuda) : json_null(),
                      "host_budget", budget_of(&worker->host_budget), "device_budget",
                      budget_of(&worker->device_budget)));
    }
    return workers;
}

static json_t *kernels_of(const exam_t *exam)
{
    json_t *kernels = json_array();
    for (uint32_t i = 0; i < exam->n_kernels; i++) {
        const kernel_result_t *result = &exam->kernels[i];
        kernels =
            append_json(kernels, json_pack("{ss ss si so}", "name", result->name, "result",
                                           verdict_name(result->verdict), "workers",
                                           result->n_workers, "remark", text_of(result->remark)));
    }
    return kernels;
}

static json_t *links_of(const exam_t *exam)
{
    json_t *links = json_array();
    for (uint32_t i = 0; i < exam->n_trips; i++) {
        const trip_t *trip = &exam->trips[i];
        links = append_json(
            links, json_pack("{si si sb so ss sI sf sb}", "from", exam->workers[trip->from].rank,
                             "to", exam->workers[trip->to].rank, "same_node", trip->is_local,
                             "transport", text_of(trip->transport), "memory", trip->memory, "bytes",
                             (json_int_t)exam->trip_bytes, "bytes_per_s", trip->rate, "verified",
                             trip->is_intact));
    }
    return links;
}

static json_t *findings_of(const exam_t *exam)
{
    json_t *findings = json_array();
    for (size_t i = 0; i < exam->findings.count; i++) {
        const finding_t *finding = &exam->findings.items[i];
        json_t *ranks = json_array();
        for (uint32_t rank = 0; rank < exam->group.size; rank++)
            if (finding->ranks[rank])
                ranks = append_json(ranks, json_integer(rank));
        findings = append_json(findings, json_pack("{ss ss so so so}", "severity",
                                                   severity_names[finding->severity], "topic",
                                                   finding->topic, "text", text_of(finding->text),
                                                   "fix", text_of(finding->fix), "ranks", ranks));
    }
    return findings;
}

void exam_show_json(const exam_t *exam)
{
    print_json(must_have(json_pack(
        "{sb so so sI sb si so so so so}", "ok", exam_passes(exam), "findings", findings_of(exam),
        "versions", versions_of(exam), "launched",
        (json_int_t)max_u64((uint64_t)exam->n_launched, exam->group.size), "connected",
        exam->is_connected, "nodes", exam_count_nodes(exam), "ranks", ranks_of(exam), "workers",
        workers_of(exam), "kernels", kernels_of(exam), "links", links_of(exam))));
}
