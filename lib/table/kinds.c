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
    OPERATOR(KIND_TABLE_SAMPLE, sample_operator),
    OPERATOR(KIND_TABLE_RANGES, ranges_operator),
    OPERATOR(KIND_TABLE_CUT, cut_operator),
    OPERATOR(KIND_TABLE_SORT, sort_operator),
};
