/* Stages a data set into the job's folder on each node, and reads it on every worker.
 *
 * folder return OUTSIDE STATUS   and returns STATUS
 * folder hold OUTSIDE            and reads it again after the flag "go"
 * folder kill OUTSIDE            and kills every rank
 * folder ask                     only asks for the folder, after the flag "go"
 *
 * The data set has read-only parts, and links to the folder OUTSIDE and to the file "file" there.
 */
#include "scenario.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATA_FILE "set/part/data"

enum { DATA_SIZE = 10000 };

static int open_folder(gdrt_task_t *task, const char **path)
{
    REQUIRE_OK(gdrt_task_folder(task, path));
    const int folder = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(folder >= 0);
    return folder;
}

static pattern_t data_of(const gdrt_task_t *task)
{
    return pattern_of(gdrt_task_node(task), DATA_SIZE);
}

static void link_to_outside(int folder)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/file", argument(0));
    REQUIRE(symlinkat(argument(0), folder, "outside-folder") == 0);
    REQUIRE(symlinkat(argument(0), folder, "set/outside-folder") == 0);
    REQUIRE(symlinkat(file, folder, "set/part/outside-file") == 0);
    REQUIRE(symlinkat("nowhere", folder, "dangling") == 0);
}

/* Each step fails if another worker has taken it. */
static gdrt_status_t stage(gdrt_task_t *task)
{
    const char *path;
    const int folder = open_folder(task, &path);
    REQUIRE(mkdirat(folder, "set", 0700) == 0 && mkdirat(folder, "set/part", 0700) == 0);
    REQUIRE(mkdirat(folder, "set/closed", 0700) == 0 && mkdirat(folder, "set/closed/in", 0) == 0);
    uint8_t data[DATA_SIZE];
    pattern_fill(data_of(task), data);
    const int file = openat(folder, DATA_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    REQUIRE(file >= 0 && write(file, data, sizeof data) == sizeof data && close(file) == 0);
    link_to_outside(folder);
    REQUIRE(fchmodat(folder, "set/closed", 0, 0) == 0);
    REQUIRE(fchmodat(folder, "set/part", 0500, 0) == 0 && fchmodat(folder, "set", 0500, 0) == 0);
    close(folder);
    say("staged host=%s", own_host());
    return GDRT_OK;
}

static gdrt_status_t read_staged(gdrt_task_t *task)
{
    const char *path;
    const int folder = open_folder(task, &path);
    uint8_t data[DATA_SIZE];
    const int file = openat(folder, DATA_FILE, O_RDONLY | O_CLOEXEC);
    REQUIRE(file >= 0 && read(file, data, sizeof data) == sizeof data && close(file) == 0);
    REQUIRE(pattern_match(data_of(task), data) == sizeof data);
    struct stat status;
    REQUIRE(fstat(folder, &status) == 0 && close(folder) == 0);
    say("read host=%s mode=%o path=%s", own_host(), status.st_mode & ALLPERMS, path);
    return GDRT_OK;
}

static void read_everywhere(gdrt_t *rt)
{
    REQUIRE(finish(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "read_staged"))));
}

static void stage_and_read(gdrt_t *rt)
{
    REQUIRE(finish(gdrt_run_per_node(rt, &GDRT_TASK_DESC(.kind = "stage"))));
    read_everywhere(rt);
}

static void hold(void)
{
    say("holding");
    REQUIRE(flag_await("go"));
}

static int stage_and_return(gdrt_t *rt)
{
    stage_and_read(rt);
    return (int)number_argument(1);
}

static int stage_and_hold(gdrt_t *rt)
{
    stage_and_read(rt);
    hold();
    read_everywhere(rt);
    return EXIT_SUCCESS;
}

static int stage_and_die(gdrt_t *rt)
{
    stage_and_read(rt);
    kill_every_rank(rt);
}

static gdrt_status_t ask(gdrt_task_t *task)
{
    const char *path;
    return gdrt_task_folder(task, &path);
}

static int ask_for_the_folder(gdrt_t *rt)
{
    hold();
    gdrt_future_t *asked = gdrt_call(rt, "ask", NULL, 0);
    const gdrt_status_t status = gdrt_wait(asked, GDRT_FOREVER);
    say("status %d: %s", status, gdrt_last_error());
    gdrt_release(asked);
    return !finish(submit_identify(rt, ANY_WORKER));
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"return", stage_and_return},
                                           {"hold", stage_and_hold},
                                           {"kill", stage_and_die},
                                           {"ask", ask_for_the_folder}};
    gdrt_register("stage", stage);
    gdrt_register("read_staged", read_staged);
    gdrt_register("ask", ask);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
