/* gdrt-bench: benchmarks that use libgdrt as any application would, through its public API. */
#include "exchange/exchange.h"
#include "harness/console.h"
#include "merge/merge.h"
#include "shuffle/shuffle.h"
#include "tasks/tasks.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>

typedef struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} command_t;

static const command_t commands[] = {
    {"merge", merge_main, "an inner join of two distributed tables"},
    {"shuffle", shuffle_main, "an all-to-all exchange of bytes, beside MPI_Alltoallv"},
    {"exchange", exchange_main, "inside an MPI program: exchanges, routing and task phases"},
    {"tasks", tasks_main, "what a task costs: throughput, round trip, chain and METG"},
};

static void print_help(void)
{
    puts("Usage: [srun -n RANKS | mpirun -n RANKS] gdrt-bench BENCHMARK [FLAG]...\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-10s%s\n", commands[i].name, commands[i].summary);
    puts("\n'gdrt-bench BENCHMARK --help' lists a benchmark's flags.");
}

static int run_command(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    char offered[128] = "";
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].main(argc, argv);
        text_append(offered, sizeof offered, "%s%s", i ? ", " : "", commands[i].name);
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        if (console_is_first_rank())
            print_help();
        return EXIT_SUCCESS;
    }
    if (*name)
        console_refuse("'%.100s' is not a benchmark; start with one of %s", name, offered);
    else
        console_refuse("name a benchmark: one of %s", offered);
    return console_refusal_status();
}

int main(int argc, char **argv)
{
    const int status = run_command(argc, argv);
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        console_fail("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
