/* Command-line flags. Tables of them drive both parsing and help. */
#ifndef GDRT_TERMINAL_FLAGS_H
#define GDRT_TERMINAL_FLAGS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum flag_kind {
    FLAG_ON,       /* bool; takes no value */
    FLAG_OFF,      /* bool; takes no value */
    FLAG_COUNT,    /* uint64_t, from `min` to `max` */
    FLAG_FRACTION, /* double, from 0 to 1 */
    FLAG_BYTES,    /* uint64_t */
    FLAG_AMOUNT,   /* const char *: a size or a share, as typed */
    FLAG_LIMIT,    /* the same, or NULL for "auto" or 0, which set no limit in Dask */
    FLAG_CHOICE,   /* const char *: one of the words in `value_name`, which "|" separates */
    FLAG_TEXT,     /* const char * */
    FLAG_LIST      /* flag_list_t: the text of each time that it is given */
} flag_kind_t;

enum { FLAG_LIST_MAX = 64 };

typedef struct flag_list {
    unsigned count;
    const char *items[FLAG_LIST_MAX];
} flag_list_t;

/* A table ends with a flag that has no name. */
typedef struct flag {
    const char *name; /* with its dashes */
    char letter;      /* of the short form, if there is one */
    flag_kind_t kind;
    void *value;
    const char *value_name;
    const char *help; /* NULL leaves the flag out of the help */
    uint64_t min, max;
} flag_t;

typedef enum flags_outcome { FLAGS_READ, FLAGS_WANT_HELP, FLAGS_REFUSED } flags_outcome_t;

/* Reads what follows the command's name in `argv`; of a repeated flag, the last one counts.
 * `tables` ends with NULL. A refusal has been printed on return. */
flags_outcome_t flags_read(const flag_t *const *tables, int argc, char **argv);
/* Likewise, as far as "--" or the first word that is no flag. `rest` is the index of what is left.
 */
flags_outcome_t flags_read_leading(const flag_t *const *tables, int argc, char **argv, int *rest);

void flags_print_help(const flag_t *const *tables);

#endif
