/* gdrt: what a job would get, and whether it would run. */
#include "terminal/commands.h"
#include "terminal/console.h"

const char console_program[] = "gdrt";

static const command_t commands[] = {
    {0},
};

int main(int argc, char **argv)
{
    return commands_run(commands, "command", argc, argv);
}
