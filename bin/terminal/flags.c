#include "terminal/flags.h"

#include "terminal/console.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Takes no unit, since "50M" rows could be decimal or binary. */
static bool read_count(const flag_t *flag, const char *text)
{
    uint64_t count = 0;
    do {
        if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(count, 10, &count) ||
            __builtin_add_overflow(count, *text - '0', &count))
            return false;
        text += text[1] == '_' && text[2] ? 2 : 1;
    } while (*text);
    *(uint64_t *)flag->value = count;
    return count >= flag->min && count <= flag->max;
}

static bool read_fraction(const char *text, double *fraction)
{
    char *end;
    *fraction = strtod(text, &end);
    return end != text && !*end && *fraction >= 0 && *fraction <= 1;
}

static bool is_one_of(const char *text, const char *words)
{
    while (*words) {
        const size_t length = strcspn(words, "|");
        if (strlen(text) == length && strncmp(text, words, length) == 0)
            return true;
        words += length + (words[length] == '|');
    }
    return false;
}

static bool keep_text(const flag_t *flag, const char *text)
{
    if (flag->kind != FLAG_LIST) {
        *(const char **)flag->value = text;
        return true;
    }
    flag_list_t *list = flag->value;
    if (list->count == FLAG_LIST_MAX)
        return console_refuse("%s can be given at most %d times", flag->name, FLAG_LIST_MAX);
    list->items[list->count++] = text;
    return true;
}

static bool refuse_value(const flag_t *flag, const char *text, const char *expected)
{
    return console_refuse("%s is '%.100s', but must be %s", flag->name, text, expected);
}

static bool read_amount(const flag_t *flag, const char *text)
{
    amount_t amount;
    if (!text_to_amount(text, &amount))
        return refuse_value(flag, text, "a size above zero, such as 38GB, 512MiB or 80%");
    return keep_text(flag, text);
}

static bool read_value(const flag_t *flag, const char *text)
{
    char expected[128] = "";
    amount_t amount = {0};
    switch (flag->kind) {
    case FLAG_COUNT:
        text_append(expected, sizeof expected, "a whole number from %" PRIu64 " to %" PRIu64,
                    flag->min, flag->max);
        return read_count(flag, text) || refuse_value(flag, text, expected);
    case FLAG_FRACTION:
        return read_fraction(text, flag->value) || refuse_value(flag, text, "a number from 0 to 1");
    case FLAG_BYTES:
        if (!text_is_word(text, "0") && (!text_to_amount(text, &amount) || !amount.bytes))
            return refuse_value(flag, text, "a size, such as 256MiB or 1GB");
        *(uint64_t *)flag->value = amount.bytes;
        return true;
    case FLAG_AMOUNT:
        return read_amount(flag, text);
    case FLAG_LIMIT:
        return text_is_word(text, "auto") || text_is_word(text, "0") ? keep_text(flag, NULL)
                                                                     : read_amount(flag, text);
    case FLAG_CHOICE:
        text_append(expected, sizeof expected, "one of %s", flag->value_name);
        return is_one_of(text, flag->value_name) ? keep_text(flag, text)
                                                 : refuse_value(flag, text, expected);
    default:
        text_append(expected, sizeof expected, "given a value: %s %s", flag->name,
                    flag->value_name);
        return *text ? keep_text(flag, text) : refuse_value(flag, text, expected);
    }
}

/* Whether `word` names `flag`. `attached` is the value in "--flag=value", "-f=value" or "-fvalue".
 */
static bool names_flag(const char *word, const flag_t *flag, const char **attached)
{
    const size_t length = strlen(flag->name);
    const char *rest;
    if (strncmp(word, flag->name, length) == 0 && (!word[length] || word[length] == '='))
        rest = word + length;
    else if (flag->letter && word[0] == '-' && word[1] == flag->letter)
        rest = word + 2;
    else
        return false;
    *attached = *rest ? rest + (*rest == '=') : NULL;
    return true;
}

static const flag_t *find_flag(const flag_t *const *tables, const char *word, const char **attached)
{
    for (; *tables; tables++)
        for (const flag_t *flag = *tables; flag->name; flag++)
            if (names_flag(word, flag, attached))
                return flag;
    return NULL;
}

static bool refuse_unknown(const flag_t *const *tables, const char *command, const char *word)
{
    enum { FARTHEST_TYPO = 2 };
    char name[64] = "";
    text_append(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    for (; *tables; tables++)
        for (const flag_t *flag = *tables; flag->name; flag++)
            if (text_distance(name, flag->name) <= FARTHEST_TYPO)
                return console_refuse("%s has no flag '%s'; did you mean %s?", command, name,
                                      flag->name);
    return console_refuse("%s has no flag '%s'; see '%s %s --help'", command, name, console_program,
                          command);
}

/* Reads the flag at `*next`, and moves past it and its value. */
static bool read_flag(const flag_t *const *tables, int argc, char **argv, int *next)
{
    const char *word = argv[(*next)++], *text = NULL;
    const flag_t *flag = find_flag(tables, word, &text);
    if (!flag)
        return refuse_unknown(tables, argv[1], word);
    if (flag->kind == FLAG_ON || flag->kind == FLAG_OFF) {
        *(bool *)flag->value = flag->kind == FLAG_ON;
        return !text || console_refuse("%s takes no value; remove '=%.100s'", flag->name, text);
    }
    if (!text && *next < argc && strncmp(argv[*next], "--", 2) != 0)
        text = argv[(*next)++];
    if (!text)
        return console_refuse("%s needs a value: %s %s", flag->name, flag->name, flag->value_name);
    return read_value(flag, text);
}

static flags_outcome_t read_next(const flag_t *const *tables, int argc, char **argv, int *next)
{
    if (strcmp(argv[*next], "--help") == 0 || strcmp(argv[*next], "-h") == 0)
        return FLAGS_WANT_HELP;
    return read_flag(tables, argc, argv, next) ? FLAGS_READ : FLAGS_REFUSED;
}

flags_outcome_t flags_read(const flag_t *const *tables, int argc, char **argv)
{
    flags_outcome_t outcome = FLAGS_READ;
    for (int next = 2; next < argc && outcome == FLAGS_READ;)
        outcome = read_next(tables, argc, argv, &next);
    return outcome;
}

flags_outcome_t flags_read_leading(const flag_t *const *tables, int argc, char **argv, int *rest)
{
    flags_outcome_t outcome = FLAGS_READ;
    for (*rest = 2; *rest < argc && outcome == FLAGS_READ && argv[*rest][0] == '-';) {
        if (strcmp(argv[*rest], "--") == 0) {
            ++*rest;
            break;
        }
        outcome = read_next(tables, argc, argv, rest);
    }
    return outcome;
}

static void print_flag(const flag_t *flag)
{
    char usage[64] = "";
    if (flag->letter)
        text_append(usage, sizeof usage, "-%c, ", flag->letter);
    text_append(usage, sizeof usage, "%s %s", flag->name, flag->value_name ? flag->value_name : "");
    printf("  %-28s%s\n", usage, flag->help);
}

void flags_print_help(const flag_t *const *tables)
{
    for (; *tables; tables++) {
        putchar('\n');
        for (const flag_t *flag = *tables; flag->name; flag++)
            if (flag->help)
                print_flag(flag);
    }
}
