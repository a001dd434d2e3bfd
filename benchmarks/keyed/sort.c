#include "keyed/keyed.h"

#include "keyed/table.h"
#include "terminal/console.h"

#include "base/text.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>

typedef struct row {
    int64_t key, position; /* in the input */
} row_t;

/* What the driver needs to know of one partition. */
typedef struct survey {
    digest_t digest;
    uint64_t misplaced; /* the first row that does not follow the one before it, or 0 */
    row_t first, last;
} survey_t;

static const char about[] =
    "Sorts a table of an int64 key and value, which is generated on the workers. By default the\n"
    "keys are distinct and scrambled. The clock covers submitting, sampling, the shuffle, the\n"
    "local sorts and the wait. Every run is checked.";

static gdrt_status_t make_chunk(gdrt_task_t *task)
{
    return keyed_return_chunk(task, keyed_fill_to_sort);
}

static gdrt_status_t expect_chunk(gdrt_task_t *task)
{
    const digest_t digest = keyed_expected_rows(chunk_shape(task), chunk_index(task));
    return gdrt_task_return(task, &digest, sizeof digest);
}

static gdrt_table_t *sort_table(const table_inputs_t *inputs)
{
    return gdrt_table_sort(inputs->tables[0], &GDRT_SORT_DESC(.keys = GDRT_NAMES("key")));
}

static bool precedes(row_t a, row_t b)
{
    return a.key != b.key ? a.key < b.key : a.position < b.position;
}

static void survey_batch(void *findings, const gdrt_batch_t *rows)
{
    survey_t *survey = findings;
    const int64_t *keys = rows->data[0], *positions = rows->data[1];
    for (uint64_t i = 0; i < rows->n_rows; i++) {
        const row_t row = {keys[i], positions[i]};
        if (!survey->digest.rows)
            survey->first = row;
        else if (!survey->misplaced && !precedes(survey->last, row))
            survey->misplaced = survey->digest.rows;
        survey->last = row;
        survey->digest =
            digest_sum(survey->digest, digest_of_row((uint64_t)row.key, (uint64_t)row.position, 0));
    }
}

static gdrt_status_t survey_partition(gdrt_task_t *task)
{
    survey_t survey = {0};
    const gdrt_status_t status = chunk_scan(task, GDRT_INT64, 2, survey_batch, &survey);
    return status == GDRT_OK ? gdrt_task_return(task, &survey, sizeof survey) : status;
}

/* `last` is the last of the rows that `findings` has so far. */
static void add_partition(table_findings_t *findings, row_t *last, uint32_t index,
                          const survey_t *survey)
{
    if (!survey->digest.rows)
        return;
    const bool overlaps = findings->digest.rows && !precedes(*last, survey->first);
    if (!*findings->flaw && (overlaps || survey->misplaced))
        text_append(findings->flaw, sizeof findings->flaw,
                    "row %" PRIu64 " of partition %u is out of order",
                    overlaps ? 0 : survey->misplaced, index);
    findings->digest = digest_sum(findings->digest, survey->digest);
    *last = survey->last;
}

static bool examine(gdrt_t *rt, const gdrt_table_t *result, table_findings_t *findings)
{
    futures_t surveys;
    bool ok = chunks_examine(rt, result, "sort.survey", &surveys);
    row_t last = {0};
    for (uint32_t i = 0; ok && i < surveys.count; i++) {
        survey_t survey = {0};
        ok = console_check(gdrt_get(surveys.at[i], &survey, sizeof survey), "checking the result");
        add_partition(findings, &last, i, &survey);
    }
    futures_release(&surveys);
    return ok;
}

void sort_register_tasks(void)
{
    gdrt_register("sort.make", make_chunk);
    gdrt_register("sort.expect", expect_chunk);
    gdrt_register("sort.survey", survey_partition);
}

int sort_main(int argc, char **argv)
{
    const table_bench_t bench = {.title = "Sort benchmark",
                                 .about = about,
                                 .doing = "sorting the table",
                                 .checks = "row count, a checksum of whole rows, and their order",
                                 .operate = sort_table,
                                 .examine = examine};
    const keyed_shape_t defaults = {.scramble_keys = true};
    sort_register_tasks();
    return keyed_main(bench, defaults, "sort.make", "sort.expect", argc, argv);
}
