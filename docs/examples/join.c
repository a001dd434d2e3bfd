/* Joins orders to their customers, and prints what was spent in each region.
 *
 *     mpirun -n 5 ./join          srun -n 64 ./join          ./join
 */
#include <gdrt/gdrt.h>
#include <stdio.h>
#include <stdlib.h>

enum { N_CUSTOMERS = 1000, N_ORDERS = 100000, N_REGIONS = 4 };

static gdrt_table_t *make_customers(gdrt_t *rt)
{
    static int64_t id[N_CUSTOMERS];
    static uint8_t region[N_CUSTOMERS];
    for (int i = 0; i < N_CUSTOMERS; i++) {
        id[i] = i;
        region[i] = i % N_REGIONS;
    }
    const char *names[] = {"id", "region"};
    const gdrt_type_t types[] = {GDRT_INT64, GDRT_UINT8};
    const void *data[] = {id, region};
    const gdrt_batch_t batch = GDRT_BATCH(.n_rows = N_CUSTOMERS, .n_columns = 2, .names = names,
                                          .types = types, .data = data);
    return gdrt_table_from_batch(rt, &batch, 0); /* 0: one partition for each worker */
}

static gdrt_table_t *make_orders(gdrt_t *rt)
{
    static int64_t customer[N_ORDERS];
    static double amount[N_ORDERS];
    for (int i = 0; i < N_ORDERS; i++) {
        customer[i] = i % (2 * N_CUSTOMERS); /* half of them match no customer */
        amount[i] = 0.25 * (i % 100);
    }
    const char *names[] = {"customer", "amount"};
    const gdrt_type_t types[] = {GDRT_INT64, GDRT_FLOAT64};
    const void *data[] = {customer, amount};
    const gdrt_batch_t batch = GDRT_BATCH(.n_rows = N_ORDERS, .n_columns = 2, .names = names,
                                          .types = types, .data = data);
    return gdrt_table_from_batch(rt, &batch, 0);
}

static gdrt_status_t print_totals(const gdrt_table_t *sales)
{
    /* This is the first wait, so an error in any earlier step shows here. */
    gdrt_batch_t shape = {.struct_size = sizeof shape};
    gdrt_status_t status = gdrt_table_describe(sales, &shape);
    if (status != GDRT_OK)
        return status;

    static uint8_t region[N_ORDERS];
    static double amount[N_ORDERS];
    const size_t n_rows = shape.n_rows;
    status = gdrt_table_read(sales, "region", region, n_rows * sizeof *region);
    if (status == GDRT_OK)
        status = gdrt_table_read(sales, "amount", amount, n_rows * sizeof *amount);
    if (status != GDRT_OK)
        return status;

    double totals[N_REGIONS] = {0};
    for (size_t row = 0; row < n_rows; row++)
        totals[region[row]] += amount[row];
    printf("%zu orders have a customer\n", n_rows);
    for (int i = 0; i < N_REGIONS; i++)
        printf("region %d: %.2f\n", i, totals[i]);
    return GDRT_OK;
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    gdrt_table_t *orders = make_orders(rt);
    gdrt_table_t *customers = make_customers(rt);
    gdrt_table_t *sales = gdrt_table_join(
        orders, customers,
        &GDRT_JOIN_DESC(.keys = GDRT_NAMES("customer"), .right_keys = GDRT_NAMES("id")));
    gdrt_table_release(orders);
    gdrt_table_release(customers);

    const gdrt_status_t status = print_totals(sales);
    if (status != GDRT_OK)
        fprintf(stderr, "%s\n", gdrt_last_error());
    gdrt_table_release(sales);
    return status == GDRT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    return gdrt_main(argc, argv, drive);
}
