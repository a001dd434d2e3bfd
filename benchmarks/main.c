/* gdrt-bench: benchmarks that use libgdrt as any application would, through its public API. */
#include "exchange/exchange.h"
#include "keyed/keyed.h"
#include "merge/merge.h"
#include "save/save.h"
#include "shuffle/shuffle.h"
#include "tasks/tasks.h"
#include "terminal/commands.h"
#include "terminal/console.h"

const char console_program[] = "gdrt-bench";

static const command_t benchmarks[] = {
    {"merge", merge_main, "an inner join of two distributed tables"},
    {"groupby", groupby_main, "a count and a sum for each key of a distributed table"},
    {"sort", sort_main, "a global sort of a distributed table"},
    {"shuffle", shuffle_main, "an all-to-all exchange of bytes, beside MPI_Alltoallv"},
    {"exchange", exchange_main, "inside an MPI program: exchanges, routing and task phases"},
    {"tasks", tasks_main, "what a task costs: throughput, round trip, chain and METG"},
    {"save", save_main, "what saving results to a checkpoint adds to tasks of 10 ms"},
    {0},
};

int main(int argc, char **argv)
{
    return commands_run(benchmarks, "benchmark", argc, argv);
}
