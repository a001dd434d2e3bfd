/* One example of each table operation and plan, and of a shuffle of the application's own. */
#include "rereading.h"

enum { N_SOURCES = 5, ROWS = 12000, N_KEYS = 9000, N_PARTITIONS = 4 };

#define KEY GDRT_NAMES("key")
#define IDS(...)                                                                                   \
    GDRT_BATCH(.n_columns = 1, .names = GDRT_NAMES("id"), .types = (gdrt_type_t[]){GDRT_INT64},    \
               __VA_ARGS__)

static gdrt_table_t *large(const setting_t *on)
{
    return make_rows(on->rt, (recipe_t){N_SOURCES, ROWS, N_KEYS, on->change, true});
}

/* Its ids are two thirds of the large table's keys. */
static gdrt_table_t *small(const setting_t *on)
{
    return make_rows(on->rt, (recipe_t){3, 2 * N_KEYS / 9, 5, on->change, true});
}

static gdrt_table_t *load(const setting_t *on)
{
    static int64_t ids[N_SOURCES * ROWS];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = (int64_t)i;
    return gdrt_table_from_batch(
        on->rt, &IDS(.n_rows = COUNT_OF(ids), .data = (const void *[]){ids}), N_PARTITIONS);
}

static gdrt_table_t *choose_columns(const setting_t *on)
{
    gdrt_table_t *rows = large(on);
    return after(gdrt_table_select(rows, GDRT_NAMES("name", "id"), NULL), rows);
}

static gdrt_table_t *hashed(gdrt_table_t *rows, const char *key)
{
    return after(gdrt_table_repartition(rows, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES(key),
                                                                     .n_partitions = N_PARTITIONS)),
                 rows);
}

static gdrt_table_t *by_hash(const setting_t *on)
{
    return hashed(large(on), "name");
}

static gdrt_table_t *by_range(const setting_t *on)
{
    gdrt_table_t *rows = large(on);
    return after(gdrt_table_repartition(rows, &GDRT_REPARTITION_DESC(.keys = KEY,
                                                                     .n_partitions = N_PARTITIONS,
                                                                     .by_range = true)),
                 rows);
}

static gdrt_table_t *sorted(gdrt_table_t *rows, const char *key)
{
    return after(gdrt_table_sort(rows, &GDRT_SORT_DESC(.keys = GDRT_NAMES(key))), rows);
}

static gdrt_table_t *sort(const setting_t *on)
{
    return sorted(large(on), "name");
}

static gdrt_table_t *joined(gdrt_table_t *left, gdrt_table_t *right, gdrt_join_type_t type,
                            gdrt_join_plan_t plan)
{
    const gdrt_join_desc_t desc =
        GDRT_JOIN_DESC(.keys = KEY, .right_keys = GDRT_NAMES("id"), .type = type, .plan = plan);
    return after(after(gdrt_table_join(left, right, &desc), left), right);
}

static gdrt_table_t *join_by_shuffle(const setting_t *on)
{
    return joined(large(on), small(on), GDRT_JOIN_FULL, GDRT_PLAN_SHUFFLE);
}

static gdrt_table_t *join_by_broadcast(const setting_t *on)
{
    return joined(large(on), small(on), GDRT_JOIN_LEFT, GDRT_PLAN_BROADCAST_RIGHT);
}

static gdrt_table_t *join_by_choice(const setting_t *on)
{
    return joined(large(on), small(on), GDRT_JOIN_INNER, GDRT_PLAN_AUTO);
}

static gdrt_table_t *join_one_side(const setting_t *on)
{
    return joined(hashed(large(on), "key"), small(on), GDRT_JOIN_ANTI, GDRT_PLAN_SHUFFLE);
}

static gdrt_table_t *join_in_place(const setting_t *on)
{
    return joined(hashed(large(on), "key"), hashed(small(on), "id"), GDRT_JOIN_RIGHT,
                  GDRT_PLAN_SHUFFLE);
}

/* None depends on the order of the rows. */
static gdrt_table_t *grouped(gdrt_table_t *rows, const char *const *keys)
{
    const gdrt_aggregate_t aggregates[] = {{GDRT_COUNT, NULL, "count"},
                                           {GDRT_SUM, "id", NULL},
                                           {GDRT_MEAN, "id", NULL},
                                           {GDRT_MIN, "weight", NULL},
                                           {GDRT_MAX, "name", NULL}};
    const gdrt_group_by_desc_t desc = GDRT_GROUP_BY_DESC(.keys = keys, .aggregates = aggregates,
                                                         .n_aggregates = COUNT_OF(aggregates));
    return after(gdrt_table_group_by(rows, &desc), rows);
}

static gdrt_table_t *group(const setting_t *on)
{
    return grouped(large(on), KEY);
}

static gdrt_table_t *total(const setting_t *on)
{
    return grouped(large(on), NULL);
}

static gdrt_table_t *rank_groups(const setting_t *on)
{
    return sorted(grouped(join_by_shuffle(on), KEY), "count");
}

/* Appends the ids of a partition to its outputs, by their remainders. */
static gdrt_status_t deal_ids(gdrt_task_t *task)
{
    const uint32_t n_outputs = gdrt_task_output_count(task);
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    do {
        TRY(gdrt_task_next_batch(task, 0, GDRT_MEMORY_HOST, &batch));
        const int64_t *ids = batch.data[COLUMN_ID];
        int64_t *dealt = allocate(batch.n_rows + 1, sizeof *dealt);
        for (uint32_t output = 0; output < n_outputs; output++) {
            uint64_t count = 0;
            for (uint64_t row = 0; row < batch.n_rows; row++)
                if (ids[row] % n_outputs == output)
                    dealt[count++] = ids[row];
            REQUIRE_OK(gdrt_task_append_batch(
                task, output, &IDS(.n_rows = count, .data = (const void *[]){dealt})));
        }
        free(dealt);
    } while (batch.n_rows);
    return GDRT_OK;
}

static gdrt_status_t collect_ids(gdrt_task_t *task)
{
    for (uint32_t source = 0; source < gdrt_task_input_count(task); source++) {
        gdrt_batch_t batch = {.struct_size = sizeof batch};
        do {
            TRY(gdrt_task_next_batch(task, source, GDRT_MEMORY_HOST, &batch));
            const int64_t *ids = batch.data[COLUMN_ID];
            for (uint64_t row = 0; row < batch.n_rows; row++)
                REQUIRE(ids[row] / ROWS == source &&
                        ids[row] % N_PARTITIONS == gdrt_task_index(task));
            TRY(gdrt_task_append_batch(task, 0, &batch));
        } while (batch.n_rows);
    }
    return GDRT_OK;
}

static gdrt_table_t *map(const setting_t *on)
{
    gdrt_table_t *rows = by_hash(on);
    return after(gdrt_table_map(rows, &GDRT_TASK_DESC(.kind = "deal_ids"), &IDS()), rows);
}

static gdrt_table_t *table_of_ids(gdrt_t *rt, gdrt_future_t **partitions, uint32_t count)
{
    gdrt_table_t *table = gdrt_table_from_futures(rt, &IDS(), partitions, count);
    gdrt_release_all(partitions, count);
    return table;
}

static void make_sources(const setting_t *on, gdrt_future_t **sources)
{
    gdrt_table_t *rows = large(on);
    for (uint32_t i = 0; i < N_SOURCES; i++)
        sources[i] = gdrt_table_partition(rows, i);
    gdrt_table_release(rows);
}

static gdrt_table_t *shuffle(const setting_t *on)
{
    gdrt_future_t *sources[N_SOURCES], *outputs[N_PARTITIONS];
    make_sources(on, sources);
    REQUIRE_OK(gdrt_shuffle(on->rt,
                            &GDRT_SHUFFLE_DESC(.split = "deal_ids", .combine = "collect_ids",
                                               .inputs = sources, .n_inputs = N_SOURCES,
                                               .n_partitions = N_PARTITIONS),
                            outputs));
    gdrt_release_all(sources, N_SOURCES);
    return table_of_ids(on->rt, outputs, N_PARTITIONS);
}

/* Each task makes two partitions, and runs again for either. */
static gdrt_table_t *halve(const setting_t *on)
{
    gdrt_future_t *sources[N_SOURCES], *outputs[2 * N_SOURCES];
    make_sources(on, sources);
    REQUIRE_OK(gdrt_map_futures(on->rt, &GDRT_TASK_DESC(.kind = "deal_ids", .n_outputs = 2),
                                sources, N_SOURCES, outputs));
    gdrt_release_all(sources, N_SOURCES);
    return table_of_ids(on->rt, outputs, COUNT_OF(outputs));
}

const operation_t operations[] = {{"load", load, "id"},
                                  {"select", choose_columns, NULL},
                                  {"map", map, NULL},
                                  {"halve", halve, NULL},
                                  {"shuffle", shuffle, NULL},
                                  {"hash", by_hash, NULL},
                                  {"range", by_range, NULL},
                                  {"sort", sort, "name"},
                                  {"join-shuffle", join_by_shuffle, NULL},
                                  {"join-broadcast", join_by_broadcast, NULL},
                                  {"join-choice", join_by_choice, NULL},
                                  {"join-one-side", join_one_side, NULL},
                                  {"join-in-place", join_in_place, NULL},
                                  {"group", group, NULL},
                                  {"total", total, NULL},
                                  {"rank", rank_groups, "count"},
                                  {NULL, NULL, NULL}};

void register_operations(void)
{
    gdrt_register("deal_ids", deal_ids);
    gdrt_register("collect_ids", collect_ids);
}
