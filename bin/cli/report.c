#include "cli/report.h"

#include "base/text.h"
#include "observe/facts.h"
#include "observe/trace.h"
#include "observe/web_page.h"
#include "terminal/console.h"
#include "terminal/flags.h"

#include <errno.h>
#include <sys/stat.h>

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* For free(). NULL once it has said why. */
static char *read_facts(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        console_fail("cannot open the trace %s: %s; a job writes one where GDRT_TRACE says", path,
                     strerror(errno));
        return NULL;
    }
    fault_t fault;
    picture_t *picture = trace_read(file, &fault);
    (void)fclose(file);
    char *facts = picture ? facts_dump(facts_of(picture, true)) : NULL;
    if (!facts)
        console_fail("%s %s", path, picture ? "needs more memory than there is" : fault.text);
    picture_free(picture);
    return facts;
}

static bool write_report(const char *facts, bool json, const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    bool ok = file && fprintf(file, "%s%s%s", json ? "" : (const char *)web_page_head, facts,
                              json ? "\n" : (const char *)web_page_tail) >= 0;
    if (file)
        ok &= (file == stdout ? fflush(file) : fclose(file)) == 0;
    return ok ||
           console_fail("cannot write %s: %s; name another file with -o", path, strerror(errno));
}

static bool make_report(const char *trace, bool json, const char *output)
{
    if (is_same_file(trace, output))
        return console_fail("%s is the trace itself; name another file with -o", output);
    char *facts = read_facts(trace);
    const bool ok = facts && write_report(facts, json, output);
    free(facts);
    if (ok && strcmp(output, "-") != 0)
        printf("wrote %s\n", output);
    return ok;
}

int report_main(int argc, char **argv)
{
    const char *output = NULL;
    bool json = false;
    const flag_t flags[] = {
        {"--output", 'o', FLAG_TEXT, &output, "FILE",
         .help = "report.html if not given; - is stdout"},
        {"--json", 0, FLAG_ON, &json, .help = "write the facts as JSON, by default to stdout"},
        {0}};
    const flag_t *const tables[] = {flags, NULL};
    int trace = argc;
    flags_outcome_t outcome = flags_read_leading(tables, argc, argv, &trace);
    if (outcome == FLAGS_READ && trace == argc) {
        console_refuse(
            "report needs the file that GDRT_TRACE named: gdrt report TRACE -o report.html");
        return console_refusal_status();
    }
    const char *path = outcome == FLAGS_READ ? argv[trace] : NULL;
    if (path) {
        argv[trace] = argv[1]; /* so that the flags after it are read as the command's */
        outcome = flags_read(tables, argc - trace + 1, argv + trace - 1);
    }
    if (outcome == FLAGS_REFUSED || !console_is_first_rank())
        return console_refusal_status();
    if (outcome == FLAGS_READ && path)
        return make_report(path, json,
                           output ? output
                           : json ? "-"
                                  : "report.html")
                   ? EXIT_SUCCESS
                   : EXIT_FAILURE;
    puts("Usage: gdrt report TRACE [FLAG]...\n\n"
         "Makes one page with the dashboard's views from the file that GDRT_TRACE named.\n"
         "The job may have been killed, or may still be running.");
    flags_print_help(tables);
    return EXIT_SUCCESS;
}
