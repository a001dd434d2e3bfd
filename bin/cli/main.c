/* gdrt: what a job would get, whether it would run, and ways to run it. */
#include "cli/cluster/cluster.h"
#include "cli/config.h"
#include "cli/doctor/doctor.h"
#include "cli/plan/plan.h"
#include "cli/report.h"
#include "cli/run/run.h"
#include "cli/status/status.h"
#include "terminal/commands.h"
#include "terminal/console.h"

const char console_program[] = "gdrt";

static const command_t commands[] = {
    {"plan", plan_main, "show the GPU, cores, memory and NIC that each rank gets"},
    {"config", config_main, "show every setting, its value and where that came from"},
    {"doctor", doctor_main, "start a job, check it, and say what to fix"},
    {"run", run_main, "run a program so that it survives the death of a worker"},
    {"cluster", cluster_main, "run a standing cluster, for clients to attach to"},
    {"status", status_main, "show what a running job is doing"},
    {"report", report_main, "make a page from a job's trace"},
    {0},
};

int main(int argc, char **argv)
{
    return commands_run(commands, "command", argc, argv);
}
