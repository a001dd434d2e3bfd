#include "terminal/console.h"

#include "base/memory.h"
#include "base/utf8.h"

#include <stdarg.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

bool console_is_first_rank(void)
{
    /* Slurm's comes last: the ranks of an mpirun inside a Slurm job inherit it. */
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "PALS_RANKID", "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *rank = getenv(variables[i]);
        if (rank && *rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}

char console_take_harmless(const char **text)
{
    const char *at = *text;
    const size_t control_size = utf8_control_size(at);
    *text += control_size ? control_size : 1;
    return (char)(control_size ? '?' : *at);
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list args)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, args);
    char *end = line;
    for (const char *rest = line; *rest;)
        *end++ = console_take_harmless(&rest);
    *end = '\0';
    fprintf(stderr, "%s: %s\n", console_program, line);
}

bool console_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(format, args);
    va_end(args);
    return false;
}

bool console_check(gdrt_status_t status, const char *doing)
{
    return status == GDRT_OK || console_fail("%s: %s", doing, gdrt_last_error());
}

bool console_refuse(const char *format, ...)
{
    if (!console_is_first_rank())
        return false;
    va_list args;
    va_start(args, format);
    print_line(format, args);
    va_end(args);
    return false;
}

int console_refusal_status(void)
{
    return console_is_first_rank() ? EXIT_USAGE : EXIT_SUCCESS;
}
