// Adds up orders by their customer's region, from Parquet files to a Parquet file.
//
//     srun -n 64 ./parquet ORDERS_FOLDER CUSTOMERS_FOLDER totals.parquet
//
// Orders have the columns `customer` and `amount`, and customers `id` and `region`. Arrow C++ reads
// each file on a worker, so the folders must be on a file system that the workers share.
// Build with: c++ -std=c++20 parquet.cpp $(pkg-config --cflags --libs gdrt parquet)
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <gdrt/gdrt.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <vector>

using arrow::Result, arrow::Status;
using Table = std::shared_ptr<gdrt_table_t>;

static Table own(gdrt_table_t *table)
{
    return Table(table, gdrt_table_release);
}

static Status check(gdrt_status_t status)
{
    return status == GDRT_OK ? Status::OK() : Status::Invalid(gdrt_last_error());
}

static Status return_file(gdrt_task_t *task, const char *path)
{
    ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(path));
    ARROW_ASSIGN_OR_RAISE(auto reader,
                          parquet::arrow::OpenFile(file, arrow::default_memory_pool()));
    ARROW_ASSIGN_OR_RAISE(auto batches, reader->GetRecordBatchReader());
    ArrowArrayStream stream;
    ARROW_RETURN_NOT_OK(arrow::ExportRecordBatchReader(std::move(batches), &stream));
    return check(gdrt_task_output_arrow_stream(task, 0, &stream));
}

// On a worker: one file becomes one partition.
static gdrt_status_t read_parquet(gdrt_task_t *task)
{
    const char *path = static_cast<const char *>(gdrt_task_args(task));
    const Status status = return_file(task, path);
    return status.ok() ? GDRT_OK : gdrt_task_fail(task, "%s: %s", path, status.message().c_str());
}

static Result<Table> read_folder(gdrt_t *rt, const char *folder)
{
    std::vector<gdrt_future_t *> partitions;
    std::error_code error;
    for (const auto &entry : std::filesystem::directory_iterator(folder, error)) {
        const std::string path = std::filesystem::absolute(entry.path());
        if (path.ends_with(".parquet"))
            partitions.push_back(gdrt_call(rt, "read_parquet", path.c_str(), path.size() + 1));
    }
    if (partitions.empty())
        return Status::IOError(folder, ": ", error ? error.message() : "no .parquet files here");

    // With no schema given, the table has the first file's columns.
    Table table = own(gdrt_table_from_futures(rt, nullptr, partitions.data(), partitions.size()));
    for (gdrt_future_t *partition : partitions)
        gdrt_release(partition);
    return table;
}

// Nothing here waits, and an error in any step is carried along to the result.
static Table add_up(const Table &orders, const Table &customers)
{
    const char *customer[] = {"customer", nullptr}, *id[] = {"id", nullptr};
    gdrt_join_desc_t join = {};
    join.struct_size = sizeof join;
    join.keys = customer;
    join.right_keys = id;
    const Table sales = own(gdrt_table_join(orders.get(), customers.get(), &join));

    const char *region[] = {"region", nullptr};
    const gdrt_aggregate_t sums[] = {{GDRT_COUNT, nullptr, "orders"},
                                     {GDRT_SUM, "amount", "total"}};
    gdrt_group_by_desc_t group = {};
    group.struct_size = sizeof group;
    group.keys = region;
    group.aggregates = sums;
    group.n_aggregates = std::size(sums);
    const Table totals = own(gdrt_table_group_by(sales.get(), &group));

    gdrt_sort_desc_t sort = {};
    sort.struct_size = sizeof sort;
    sort.keys = region;
    return own(gdrt_table_sort(totals.get(), &sort));
}

static Status write_parquet(const Table &table, const char *path)
{
    ARROW_RETURN_NOT_OK(check(gdrt_table_wait(table.get(), GDRT_FOREVER)));
    ArrowArrayStream stream;
    ARROW_RETURN_NOT_OK(check(gdrt_table_to_arrow_stream(table.get(), &stream)));
    ARROW_ASSIGN_OR_RAISE(auto batches, arrow::ImportRecordBatchReader(&stream));
    ARROW_ASSIGN_OR_RAISE(auto rows, batches->ToTable());
    ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::FileOutputStream::Open(path));
    ARROW_RETURN_NOT_OK(parquet::arrow::WriteTable(*rows, arrow::default_memory_pool(), file));
    return file->Close();
}

static Status run(gdrt_t *rt, int argc, char **argv)
{
    if (argc != 4)
        return Status::Invalid("give a folder of orders, one of customers, and a file to write");
    ARROW_ASSIGN_OR_RAISE(Table orders, read_folder(rt, argv[1]));
    ARROW_ASSIGN_OR_RAISE(Table customers, read_folder(rt, argv[2]));
    return write_parquet(add_up(orders, customers), argv[3]);
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    const Status status = run(rt, argc, argv);
    if (!status.ok())
        std::fprintf(stderr, "parquet: %s\n", status.message().c_str());
    return status.ok() ? 0 : 1;
}

int main(int argc, char **argv)
{
    gdrt_register("read_parquet", read_parquet);
    return gdrt_main(argc, argv, drive);
}
