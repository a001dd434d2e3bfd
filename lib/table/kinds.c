#include "table/kinds.h"

#include "table/tasks/operator.h"

/* A kind's state is its operator. */
#define OPERATOR(kind, function)                                                                   \
    {                                                                                              \
        .name = (kind), .host = operator_run, .state = &(operator_fn){function},                   \
    }

const kind_t table_kinds[TABLE_KIND_COUNT] = {
    {.name = KIND_TABLE_UPLOAD, .host = upload_task, .pin = PIN_LOOSE},
    {.name = KIND_TABLE_MEASURE, .host = measure_task},
    OPERATOR(KIND_TABLE_SELECT, select_operator),
    OPERATOR(KIND_TABLE_SPLIT, split_operator),
    OPERATOR(KIND_TABLE_CONCAT, concat_operator),
    OPERATOR(KIND_TABLE_CHOOSE, choose_operator),
    OPERATOR(KIND_TABLE_JOIN, join_operator),
    OPERATOR(KIND_TABLE_GROUP, group_operator),
    OPERATOR(KIND_TABLE_GROUP_PART, group_part_operator),
    OPERATOR(KIND_TABLE_GROUP_MERGE, group_merge_operator),
    {.name = KIND_TABLE_SAMPLE,
     .host = operator_run,
     .state = &(operator_fn){sample_operator},
     .output_varies = true},
    OPERATOR(KIND_TABLE_RANGES, ranges_operator),
    OPERATOR(KIND_TABLE_CUT, cut_operator),
    OPERATOR(KIND_TABLE_SORT, sort_operator),
    OPERATOR(KIND_TABLE_DIGEST, digest_operator),
    OPERATOR(KIND_TABLE_VERIFY, verify_operator),
};

/* A partition's size depends on its frames, and so on its worker's budget. */
uint64_t table_measure_output(const kind_t *kind, const wire_object_t *output)
{
    uint64_t rows;
    if (kind->output_varies)
        return 0;
    return frames_count_rows(output, &rows) ? 2 * rows + 1 : 2 * output->size + 2;
}
