#include "harness/attach.h"

#include "terminal/console.h"

#include <gdrt/gdrt.h>
#include <stdlib.h>
#include <string.h>

typedef struct version {
    char text[32];
} version_t;

static gdrt_status_t tell_version(gdrt_task_t *task)
{
    return gdrt_task_return(task, &(version_t){GDRT_VERSION_TEXT}, sizeof(version_t));
}

void attach_register_tasks(void)
{
    gdrt_register("bench.version", tell_version);
}

/* The tasks' arguments are structs, which another version may lay out differently. */
static bool check_kinds(gdrt_t *rt)
{
    version_t version = {""};
    gdrt_future_t *answer = gdrt_call(rt, "bench.version", NULL, 0);
    const gdrt_status_t status = gdrt_get(answer, &version, sizeof version);
    gdrt_release(answer);
    if (status == GDRT_ERR_INVALID)
        return console_fail("that job does not have the benchmark's kinds; start it with `gdrt "
                            "cluster --load libgdrt-bench.so`, beside any other --load");
    return console_check(status, "asking the cluster for its version") &&
           (strncmp(version.text, GDRT_VERSION_TEXT, sizeof version.text) == 0 ||
            console_fail("the cluster has the kinds of gdrt-bench %.31s, and this is %s; use the "
                         "gdrt-bench that was installed with its gdrt",
                         version.text, GDRT_VERSION_TEXT));
}

int attach_and_drive(const char *scheduler_file, int argc, char **argv, gdrt_driver_fn driver)
{
    gdrt_t *rt;
    if (!console_is_first_rank())
        return EXIT_SUCCESS;
    if (!console_check(gdrt_attach(scheduler_file, &rt), "--scheduler-file"))
        return EXIT_FAILURE;
    const int status = check_kinds(rt) ? driver(rt, argc, argv) : EXIT_FAILURE;
    const gdrt_status_t parting = gdrt_detach(rt);
    return status ? status : console_check(parting, "detaching") ? EXIT_SUCCESS : EXIT_FAILURE;
}
