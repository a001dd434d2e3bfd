/* The tasks that table operations are made of. */
#ifndef GDRT_TABLE_KINDS_H
#define GDRT_TABLE_KINDS_H

#include "client/kinds.h"

#define KIND_TABLE_UPLOAD "gdrt.table.upload"
#define KIND_TABLE_SELECT "gdrt.table.select"
#define KIND_TABLE_SPLIT "gdrt.table.split"
#define KIND_TABLE_CONCAT "gdrt.table.concat"
#define KIND_TABLE_MEASURE "gdrt.table.measure"
#define KIND_TABLE_CHOOSE "gdrt.table.choose"
#define KIND_TABLE_JOIN "gdrt.table.join"
#define KIND_TABLE_GROUP "gdrt.table.group"
#define KIND_TABLE_GROUP_PART "gdrt.table.group-part"
#define KIND_TABLE_GROUP_MERGE "gdrt.table.group-merge"
#define KIND_TABLE_SAMPLE "gdrt.table.sample"
#define KIND_TABLE_RANGES "gdrt.table.ranges"
#define KIND_TABLE_CUT "gdrt.table.cut"
#define KIND_TABLE_SORT "gdrt.table.sort"
#define KIND_TABLE_DIGEST "gdrt.table.digest"
#define KIND_TABLE_VERIFY "gdrt.table.verify"

enum { TABLE_KIND_COUNT = 16 };
extern const kind_t table_kinds[TABLE_KIND_COUNT];

/* A number on which two runs of a task must agree, or 0 where they need not. */
uint64_t table_measure_output(const kind_t *kind, const wire_object_t *output);

#endif
