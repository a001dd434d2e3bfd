/* gdrt: what a job would get, and whether it would run. */
#include "cli/config.h"
#include "cli/doctor/doctor.h"
#include "cli/plan/plan.h"
#include "terminal/commands.h"
#include "terminal/console.h"

const char console_program[] = "gdrt";

static const command_t commands[] = {
    {"plan", plan_main, "show the GPU, cores, memory and NIC that each rank gets"},
    {"config", config_main, "show every setting, its value and where that came from"},
    {"doctor", doctor_main, "start a job, check it, and say what to fix"},
    {0},
};

int main(int argc, char **argv)
{
    return commands_run(commands, "command", argc, argv);
}
