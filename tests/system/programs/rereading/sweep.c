/* Each operation is made and read again and again, with an upheaval at another moment each time. */
#include "rereading.h"

#include <gdrt/arrow.h>

typedef struct summary {
    uint64_t rows, digest;
} summary_t;

static uint64_t mix(uint64_t word)
{
    word = (word ^ word >> 32) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return (word ^ word >> 29) * UINT64_C(0xd6e8feb86659fd93);
}

/* A column has strings, or values of eight bytes. */
static uint64_t digest_value(const struct ArrowArray *column, const char *format, int64_t row)
{
    const uint8_t *validity = column->buffers[0];
    const int64_t *words = column->buffers[1];
    row += column->offset;
    if (validity && !(validity[row / 8] >> row % 8 & 1))
        return 0;
    if (column->n_buffers == 2)
        return mix((uint64_t)words[row]);
    REQUIRE(strcmp(format, "U") == 0);
    uint64_t digest = 1;
    for (int64_t at = words[row]; at < words[row + 1]; at++)
        digest = mix(digest + ((const uint8_t *)column->buffers[2])[at]);
    return digest;
}

/* The order counts only for the column that the rows are ordered by. */
static void add_batch(summary_t *summary, const struct ArrowSchema *schema,
                      const struct ArrowArray *batch, const char *ordered_by)
{
    for (int64_t row = 0; row < batch->length; row++, summary->rows++) {
        uint64_t digest = 0;
        for (int64_t i = 0; i < batch->n_children; i++) {
            const struct ArrowSchema *field = schema->children[i];
            const uint64_t value = digest_value(batch->children[i], field->format, row);
            digest = mix(digest + value);
            if (ordered_by && strcmp(field->name, ordered_by) == 0)
                summary->digest += mix(value + summary->rows);
        }
        summary->digest += digest;
    }
}

/* False if a partition was lost in mid-read, and came back in another order. */
static bool summarise(const operation_t *operation, const setting_t *setting, summary_t *summary)
{
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    gdrt_table_t *table = operation->make(setting);
    REQUIRE_OK(gdrt_table_to_arrow_stream(table, &stream));
    gdrt_table_release(table);
    REQUIRE(stream.get_schema(&stream, &schema) == 0);
    *summary = (summary_t){0};
    int error;
    for (struct ArrowArray batch; !(error = stream.get_next(&stream, &batch)) && batch.release;) {
        add_batch(summary, &schema, &batch, operation->ordered_by);
        batch.release(&batch);
    }
    if (error)
        say("refused: %s: %s", operation->name, stream.get_last_error(&stream));
    schema.release(&schema);
    stream.release(&stream);
    return !error;
}

static void run_once(const operation_t *operation, const setting_t *setting, stage_t *stage,
                     upheaval_t upheaval, uint64_t moment)
{
    static const char *const names[] = {"death", "arrival", "departure", "cancellation"};
    summary_t summary;
    upheaval_plan(stage, upheaval, moment);
    const bool is_whole = summarise(operation, setting, &summary);
    const bool was_in_time = upheaval_finish(stage);
    if (is_whole)
        say("result operation=%s upheaval=%s moment=%d in_time=%d rows=%d digest=x%llx",
            operation->name, names[upheaval], (int)moment, was_in_time, (int)summary.rows,
            (unsigned long long)summary.digest);
}

/* Gives the number of messages that it takes. */
static uint64_t run_in_peace(const operation_t *operation, const setting_t *setting)
{
    summary_t summary;
    const uint64_t before = count_messages();
    REQUIRE(summarise(operation, setting, &summary));
    say("result operation=%s upheaval=none rows=%d digest=x%llx", operation->name,
        (int)summary.rows, (unsigned long long)summary.digest);
    return count_messages() - before;
}

/* There is one moment in each of `n_moments` equal stretches of the operation. */
static void sweep_one(const operation_t *operation, const setting_t *setting, stage_t *stage,
                      uint32_t n_moments, uint64_t *random)
{
    const uint64_t messages = run_in_peace(operation, setting);
    for (uint64_t i = 0; i < n_moments; i++) {
        *random = mix(*random);
        const uint64_t moment = 1 + (i * messages + (*random >> 32) % (messages + 1)) / n_moments;
        if (!getenv("GDRT_SCHEDULER_FILE")) {
            run_once(operation, setting, stage, UPHEAVAL_DEATH, moment);
            continue;
        }
        run_once(operation, setting, stage, UPHEAVAL_ARRIVAL, moment);
        run_once(operation, setting, stage,
                 *random >> 63 ? UPHEAVAL_DEPARTURE : UPHEAVAL_CANCELLATION, moment);
    }
}

/* The arguments are how the rows change, the number of moments, a seed, and perhaps the start of
 * the operations' names. In a published job guests come and go, and in any other workers die. */
int sweep(gdrt_t *rt)
{
    const setting_t setting = {rt, change_argument(0)};
    uint64_t random = number_argument(2);
    stage_t stage;
    stage_open(&stage, rt);
    for (const operation_t *each = operations; each->name; each++)
        if (strstr(each->name, argument(3)) == each->name)
            sweep_one(each, &setting, &stage, number_argument(1), &random);
    return 0;
}
