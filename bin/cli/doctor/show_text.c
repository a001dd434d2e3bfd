/* The report for people. Its length does not grow with the job. */
#include "cli/doctor/exam.h"
#include "terminal/page.h"

#include <ctype.h>

enum { LINE_WIDTH = 100, INDENT = 11, MOST_RANGES = 8, MOST_HOSTS = 4, LIST_SIZE = 512 };

static void print_versions(page_t *page, const exam_t *exam)
{
    page_fields(page, "Versions");
    for (int i = 0; i < N_VERSIONS; i++)
        page_field(page, software[i].name, "%s",
                   *versions_find(exam, i) ? versions_find(exam, i) : "none");
    page_end_table(page);
}

static void print_job(page_t *page, const exam_t *exam)
{
    const uint32_t n_nodes = exam_count_nodes(exam);
    uint32_t n_gpus = 0, n_aware = 0;
    for (const examinee_t *worker = exam->workers; worker < exam->workers + exam->n_workers;
         worker++) {
        n_gpus += *worker->gpu != '\0';
        n_aware += *worker->gpu && worker->ucx_moves_cuda;
    }
    page_fields(page, "Job");
    if (exam->is_connected)
        page_field(page, "Ranks", "%u on %u node%s%s", exam->group.size, n_nodes, plural(n_nodes),
                   exam->group.size > 1 ? ", connected by MPI" : "");
    else
        page_field(page, "Ranks", "%ld started, not connected by MPI", exam->n_launched);
    if (exam->n_workers)
        page_field(page, "Workers", "%u on GPUs, %u on the host", n_gpus, exam->n_workers - n_gpus);
    else
        page_field(page, "Workers", "not started");
    if (n_gpus)
        page_field(page, "UCX moves CUDA memory", "%s",
                   n_aware == n_gpus ? "yes"
                   : n_aware         ? "on some workers"
                                     : "no");
    page_end_table(page);
}

static size_text_t limit_text(const exam_t *exam, limit_t limit)
{
    const uint64_t value = limits_lowest(exam, limit);
    size_text_t text = {""};
    if (value == UNLIMITED)
        return (size_text_t){"unlimited"};
    if (limit != LIMIT_OPEN_FILES)
        return size_text(value);
    text_append(text.text, sizeof text.text, "%zu", (size_t)value);
    return text;
}

static void print_budget(page_t *page, const exam_t *exam, bool on_device)
{
    const budget_t *lowest = NULL;
    for (const examinee_t *worker = exam->workers; worker < exam->workers + exam->n_workers;
         worker++) {
        const budget_t *budget = on_device ? &worker->device_budget : &worker->host_budget;
        if (budget->bytes && (!lowest || budget->bytes < lowest->bytes))
            lowest = budget;
    }
    if (lowest)
        page_field(page, on_device ? "Device budget" : "Host budget", "%s: %s",
                   size_text(lowest->bytes).text, lowest->origin);
}

static void print_limits(page_t *page, const exam_t *exam)
{
    bool may_use_cma = true, has_scratch = true;
    for (uint32_t rank = 0; rank < exam->group.size; rank++) {
        may_use_cma &= exam->machines[rank].may_use_cma;
        has_scratch &= *exam->machines[rank].scratch != '\0';
    }
    page_fields(page, exam->group.size > 1 ? "Limits, the lowest of any rank" : "Limits");
    print_budget(page, exam, false);
    print_budget(page, exam, true);
    page_field(page, "Open files", "%s", limit_text(exam, LIMIT_OPEN_FILES).text);
    page_field(page, "Locked memory", "%s", limit_text(exam, LIMIT_LOCKED_MEMORY).text);
    page_field(page, "/dev/shm", "%s free", limit_text(exam, LIMIT_SHM_FREE).text);
    page_field(page, "CMA (ptrace)", "%s", may_use_cma ? "allowed" : "forbidden");
    if (has_scratch)
        page_field(page, "Scratch", "%s, %s free", exam->machines->scratch,
                   limit_text(exam, LIMIT_SCRATCH_FREE).text);
    else
        page_field(page, "Scratch", "not confirmed");
    page_end_table(page);
}

static void print_kernels(page_t *page, const exam_t *exam)
{
    page_fields(page, "Kernels");
    for (uint32_t i = 0; i < exam->n_kernels; i++) {
        const kernel_result_t *result = &exam->kernels[i];
        char text[LIST_SIZE] = "";
        text_append(text, sizeof text, "%s", verdict_name(result->verdict));
        if (result->verdict == VERDICT_PASSED)
            text_append(text, sizeof text, " on %u worker%s", result->n_workers,
                        plural(result->n_workers));
        if (result->remark)
            text_append(text, sizeof text, " (%s)", result->remark);
        page_field(page, result->name, "%s", text);
    }
    page_end_table(page);
}

static void print_trips(page_t *page, const exam_t *exam)
{
    static const column_t columns[] = {{"Where", -13}, {"Transport", -16},    {"Memory", -11},
                                       {"Pairs", 5},   {"Least", 7},          {"Median", 7},
                                       {"Most", 7},    {"Slowest ranks", -1}, {0}};
    char heading[LIST_SIZE] = "";
    text_append(heading, sizeof heading, "Bandwidth in GB/s for each pair, all moving %s at once",
                size_text(exam->trip_bytes).text);
    page_table(page, heading, columns);
    for (uint32_t i = 0; i < exam->n_classes; i++) {
        const trip_class_t *class = &exam->classes[i];
        const trip_t *slowest = class->slowest;
        page_cell(page, "%s", slowest->is_local ? "within a node" : "between nodes");
        page_cell(page, "%s", slowest->transport);
        page_cell(page, "%s", slowest->memory);
        page_cell(page, "%u", class->count);
        page_cell(page, "%.2f", slowest->rate / 1e9);
        page_cell(page, "%.2f", class->median / 1e9);
        page_cell(page, "%.2f", class->fastest / 1e9);
        page_cell(page, "%u to %u", exam->workers[slowest->from].rank,
                  exam->workers[slowest->to].rank);
    }
    page_end_table(page);
}

/* "1-3,8"; gives how many there are. */
static uint32_t list_ranks(const exam_t *exam, const bool *ranks, char text[LIST_SIZE])
{
    uint32_t count = 0, n_ranges = 0;
    for (uint32_t first = 0, end; first < exam->group.size; first = end + 1) {
        for (end = first; end < exam->group.size && ranks[end];)
            end++;
        count += end - first;
        if (end == first || ++n_ranges > MOST_RANGES)
            continue;
        text_append(text, LIST_SIZE, "%s%u", *text ? "," : "", first);
        if (end - first > 1)
            text_append(text, LIST_SIZE, "-%u", end - 1);
    }
    if (n_ranges > MOST_RANGES)
        text_append(text, LIST_SIZE, ",... (%u in all)", count);
    return count;
}

static void list_hosts(const exam_t *exam, const bool *ranks, char text[LIST_SIZE])
{
    const char *named[MOST_HOSTS];
    size_t n_named = 0;
    for (uint32_t rank = 0; rank < exam->group.size; rank++) {
        const char *host = exam->machines[rank].host;
        bool is_new = ranks[rank];
        for (size_t i = 0; is_new && i < n_named; i++)
            is_new = strcmp(named[i], host) != 0;
        if (!is_new)
            continue;
        if (n_named == MOST_HOSTS) {
            text_append(text, LIST_SIZE, " and others");
            return;
        }
        named[n_named++] = host;
        text_append(text, LIST_SIZE, "%s%s", *text ? ", " : "", host);
    }
}

static void print_wrapped(const char *label, const char *text)
{
    printf("  %-*s", INDENT - 2, label);
    for (size_t column = INDENT; *text; text++, column++) {
        if (*text == ' ' && column + 1 + strcspn(text + 1, " ") > LINE_WIDTH) {
            printf("\n%*s", INDENT, "");
            column = INDENT - 1;
        } else {
            putchar(iscntrl((unsigned char)*text) ? '?' : *text);
        }
    }
    putchar('\n');
}

static void print_finding(const exam_t *exam, const finding_t *finding)
{
    char ranks[LIST_SIZE] = "", hosts[LIST_SIZE] = "", where[3 * LIST_SIZE] = "";
    const uint32_t count = list_ranks(exam, finding->ranks, ranks);
    list_hosts(exam, finding->ranks, hosts);
    text_append(where, sizeof where, "rank%s %s on %s", plural(count), ranks, hosts);
    print_wrapped(severity_names[finding->severity], finding->text);
    if (count)
        print_wrapped("  where", where);
    print_wrapped("  fix", finding->fix);
}

void exam_show_text(const exam_t *exam)
{
    page_t page = {0};
    page_title(&page, "gdrt doctor");
    print_versions(&page, exam);
    print_job(&page, exam);
    print_limits(&page, exam);
    if (exam->n_kernels)
        print_kernels(&page, exam);
    if (exam->n_classes)
        print_trips(&page, exam);
    const findings_t *findings = &exam->findings;
    if (findings->count)
        puts("\nFindings");
    for (size_t i = 0; i < findings->count; i++)
        print_finding(exam, &findings->items[i]);
    const size_t n_errors = findings_count(findings, SEVERITY_ERROR);
    const size_t n_warnings = findings_count(findings, SEVERITY_WARNING);
    printf("\nA job would %srun: %zu error%s, %zu warning%s.\n", n_errors ? "not " : "", n_errors,
           plural(n_errors), n_warnings, plural(n_warnings));
}
