#include "terminal/commands.h"

#include "terminal/console.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_help(const command_t *commands, const char *noun)
{
    char slot[32] = "";
    for (const char *letter = noun; *letter; letter++)
        text_append(slot, sizeof slot, "%c", toupper(*letter));
    printf("Usage: [srun -n RANKS | mpirun -n RANKS] %s %s [FLAG]...\n\n", console_program, slot);
    for (const command_t *command = commands; command->name; command++)
        printf("  %-10s%s\n", command->name, command->summary);
    printf("\n'%s %s --help' lists a %s's flags, and '%s --version' gives the version.\n",
           console_program, slot, noun, console_program);
}

static int run_named(const command_t *commands, const char *noun, int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    char offered[128] = "";
    for (const command_t *command = commands; command->name; command++) {
        if (strcmp(name, command->name) == 0)
            return command->main(argc, argv);
        text_append(offered, sizeof offered, "%s%s", *offered ? ", " : "", command->name);
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        if (console_is_first_rank())
            print_help(commands, noun);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        if (console_is_first_rank())
            printf("%s %s\n", console_program, GDRT_VERSION_TEXT);
        return EXIT_SUCCESS;
    }
    if (*name)
        console_refuse("'%.100s' is not a %s; start with one of %s", name, noun, offered);
    else
        console_refuse("name a %s: one of %s", noun, offered);
    return console_refusal_status();
}

int commands_run(const command_t *commands, const char *noun, int argc, char **argv)
{
    const int status = run_named(commands, noun, argc, argv);
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        console_fail("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
