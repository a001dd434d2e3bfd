/* A program whose first argument names one of its commands. */
#ifndef GDRT_TERMINAL_COMMANDS_H
#define GDRT_TERMINAL_COMMANDS_H

/* A table ends with a command that has no name. */
typedef struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} command_t;

/* Gives the exit status. `noun` is what the messages call a command. */
int commands_run(const command_t *commands, const char *noun, int argc, char **argv);

#endif
