/* Errors, as one line on stderr for the whole job. */
#ifndef GDRT_TERMINAL_CONSOLE_H
#define GDRT_TERMINAL_CONSOLE_H

#include <gdrt/types.h>
#include <stdbool.h>

/* The program's name, which its main file defines. */
extern const char console_program[];

/* Whether the launcher numbered this process 0, or there is no launcher. Needs no MPI. */
bool console_is_first_rank(void);

/* For the driver, which only one rank runs. Returns false. */
__attribute__((format(printf, 1, 2))) bool console_fail(const char *format, ...);

/* Whether a call succeeded. If not, prints the library's message after what we were `doing`. */
bool console_check(gdrt_status_t status, const char *doing);

/* For a command line, which every rank finds fault with: only the first one prints. Returns false.
 */
__attribute__((format(printf, 1, 2))) bool console_refuse(const char *format, ...);

/* The exit status after a refusal. It is 0 on the silent ranks, or their launcher would kill the
 * first one before it has printed. */
int console_refusal_status(void);

/* Takes a byte from the text, or a control character, for which it gives "?". */
char console_take_harmless(const char **text);

#endif
