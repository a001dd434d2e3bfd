/* Tables whose partitions come out differently each time that they are made. */
#include "rereading.h"

enum { LARGEST_BATCH = 8192, NAME_SIZE = 8 };

typedef struct order {
    recipe_t recipe;
    uint32_t table, partition;
} order_t;

typedef struct columns {
    int64_t ids[LARGEST_BATCH], keys[LARGEST_BATCH], offsets[LARGEST_BATCH + 1];
    double weights[LARGEST_BATCH];
    char names[LARGEST_BATCH * NAME_SIZE + 1];
    uint8_t named[LARGEST_BATCH / 8];
} columns_t;

static const char *const names[] = {"id", "key", "weight", "name"};
static const gdrt_type_t types[] = {GDRT_INT64, GDRT_INT64, GDRT_FLOAT64, GDRT_STRING};

int64_t key_of(int64_t id, uint32_t n_keys)
{
    return (int64_t)(((uint64_t)id * UINT64_C(0x9e3779b97f4a7c15) >> 20) % n_keys);
}

double weight_of(int64_t id)
{
    return 1 / (double)(id % 1000 + 3);
}

static void add_row(columns_t *to, uint32_t row, int64_t id, uint32_t n_keys, uint64_t run)
{
    const bool is_null = id % 7 == 0;
    to->ids[row] = id;
    to->keys[row] = key_of(id, n_keys);
    to->weights[row] = weight_of(id);
    to->named[row / 8] |= (uint8_t)(!is_null << row % 8);
    to->offsets[row + 1] =
        to->offsets[row] + snprintf(to->names + to->offsets[row], NAME_SIZE + 1, "%u",
                                    (unsigned)(is_null ? run : (uint64_t)id) % 10000000);
}

static uint64_t count_run(const order_t *order)
{
    char name[64];
    snprintf(name, sizeof name, "runs.%u.%u", order->table, order->partition);
    ++*shared_counter("makings");
    return (*shared_counter(name))++;
}

static gdrt_status_t make_partition(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    const recipe_t *recipe = &order->recipe;
    const uint64_t run = count_run(order);
    const uint64_t rows = recipe->rows - (recipe->change == CHANGE_COUNT ? run : 0);
    const uint64_t turn = recipe->change == CHANGE_ORDER ? run * (rows / 3 + 1) : 0;
    const uint32_t most = recipe->change == CHANGE_FRAMES && run ? 5003 : LARGEST_BATCH;
    columns_t *made = malloc(sizeof *made);
    REQUIRE(made);
    gdrt_status_t status = GDRT_OK;
    for (uint64_t done = 0; status == GDRT_OK && done < rows; done += most) {
        memset(made, 0, sizeof *made);
        uint32_t count = 0;
        for (; count < most && done + count < rows; count++)
            add_row(made, count, (int64_t)(order->partition * rows + (done + count + turn) % rows),
                    recipe->n_keys, run);
        status = gdrt_task_append_batch(
            task, 0,
            &GDRT_BATCH(.n_rows = count, .n_columns = N_COLUMNS, .names = names, .types = types,
                        .data = (const void *[]){made->ids, made->keys, made->weights, made->names},
                        .validity = (const uint8_t *[]){NULL, NULL, NULL, made->named},
                        .offsets = (const int64_t *[]){NULL, NULL, NULL, made->offsets}));
    }
    free(made);
    return status;
}

gdrt_table_t *make_rows(gdrt_t *rt, recipe_t recipe)
{
    static uint32_t n_tables;
    gdrt_future_t **partitions = calloc(recipe.n_partitions, sizeof(gdrt_future_t *));
    REQUIRE(partitions);
    n_tables++;
    for (uint32_t i = 0; i < recipe.n_partitions; i++) {
        const uint32_t where =
            recipe.is_loose ? ANY_WORKER : GDRT_ON_WORKER(i % gdrt_worker_count(rt));
        partitions[i] = submit_one(rt, "make_partition", where, NULL,
                                   &(order_t){recipe, n_tables, i}, sizeof(order_t));
    }
    gdrt_table_t *table = gdrt_table_from_futures(
        rt, &GDRT_BATCH(.n_columns = N_COLUMNS, .names = names, .types = types), partitions,
        recipe.n_partitions);
    for (uint32_t i = 0; i < recipe.n_partitions; i++)
        gdrt_release(partitions[i]);
    free(partitions);
    return table;
}

gdrt_table_t *after(gdrt_table_t *result, gdrt_table_t *used)
{
    gdrt_table_release(used);
    return result;
}

uint64_t count_makings(void)
{
    return *shared_counter("makings");
}

change_t change_argument(int index)
{
    static const char *const words[] = {"same", "reframed", "reordered", "shorter"};
    size_t change = 0;
    while (change < COUNT_OF(words) && !argument_is(index, words[change]))
        change++;
    REQUIRE(change < COUNT_OF(words));
    return (change_t)change;
}

uint64_t count_rows(const gdrt_table_t *table)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    REQUIRE_OK(gdrt_table_describe(table, &batch));
    return batch.n_rows;
}

void *read_column(const gdrt_table_t *table, const char *name)
{
    const size_t size = count_rows(table) * 8;
    void *values = malloc(size + 1);
    REQUIRE(values);
    REQUIRE_OK(gdrt_table_read(table, name, values, size));
    return values;
}

void register_rows(void)
{
    gdrt_register("make_partition", make_partition);
}
