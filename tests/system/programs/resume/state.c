/* The driver's named state. */
#include "resumer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { HISTORY_SIZE = 3000 };

static gdrt_status_t save_in_task(gdrt_task_t *task)
{
    return gdrt_save_state(gdrt_task_runtime(task), "task", "x", 1);
}

void register_state_kinds(void)
{
    gdrt_register("save_in_task", save_in_task);
}

static void save_step(gdrt_t *rt, uint64_t step)
{
    uint8_t history[HISTORY_SIZE];
    pattern_fill(pattern_of(step, sizeof history), history);
    REQUIRE_OK(gdrt_save_state(rt, "history", history, sizeof history));
    REQUIRE_OK(gdrt_save_state(rt, "step", &step, sizeof step));
}

/* Takes two steps from wherever the last run stopped. */
int drive_state(gdrt_t *rt)
{
    uint8_t history[HISTORY_SIZE];
    uint64_t step = 0;
    size_t size;
    REQUIRE_OK(gdrt_load_state(rt, "step", &step, sizeof step, &size));
    REQUIRE(size == (step ? sizeof step : 0));
    REQUIRE_OK(gdrt_load_state(rt, "history", history, sizeof history, &size));
    /* A run can end between the two saves. */
    REQUIRE(size ? pattern_match(pattern_of(step, size), history) == sizeof history ||
                       pattern_match(pattern_of(step + 1, size), history) == sizeof history
                 : !step);
    say("state step=%" PRIu64, step);
    save_step(rt, step + 1);
    save_step(rt, step + 2);
    if (option("forget", 0)) {
        REQUIRE_OK(gdrt_save_state(rt, "step", NULL, 0));
        REQUIRE_OK(gdrt_save_state(rt, "history", NULL, 0));
    }
    if (option("die", 0))
        raise(SIGKILL);
    return 0;
}

int drive_bad_state(gdrt_t *rt)
{
    char text[4] = "---";
    size_t size;
    REQUIRE(gdrt_save_state(NULL, "name", text, 1) == GDRT_ERR_INVALID);
    REQUIRE(gdrt_save_state(rt, NULL, text, 1) == GDRT_ERR_INVALID);
    REQUIRE(gdrt_save_state(rt, "", text, 1) == GDRT_ERR_INVALID);
    REQUIRE(gdrt_save_state(rt, "name", NULL, 1) == GDRT_ERR_INVALID);
    REQUIRE(gdrt_save_state(rt, "name", text, SIZE_MAX) == GDRT_ERR_INVALID);
    REQUIRE(gdrt_load_state(NULL, "name", text, 1, &size) == GDRT_ERR_INVALID);
    REQUIRE(gdrt_load_state(rt, "name", text, 1, NULL) == GDRT_ERR_INVALID);

    REQUIRE_OK(gdrt_save_state(rt, "../a name\n", "abc", sizeof text));
    REQUIRE(gdrt_load_state(rt, "../a name\n", text, 3, &size) == GDRT_ERR_OVERFLOW);
    REQUIRE(size == sizeof text && strcmp(text, "---") == 0);
    REQUIRE(gdrt_load_state(rt, "../a name\n", NULL, 0, &size) == GDRT_ERR_OVERFLOW);
    REQUIRE_OK(gdrt_load_state(rt, "../a name\n", text, size, &size));
    REQUIRE(strcmp(text, "abc") == 0);

    gdrt_future_t *future = gdrt_call(rt, "save_in_task", NULL, 0);
    REQUIRE(gdrt_wait(future, GDRT_FOREVER) != GDRT_OK && strstr(gdrt_last_error(), "rank 0"));
    gdrt_release(future);
    return 0;
}
